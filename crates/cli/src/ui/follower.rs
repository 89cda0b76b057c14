//! Keeps a line to each run that a page shows, and what was last heard on it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use muster_hangs::{Scene, waits_in};
use muster_job::RankId;
use muster_wire::{Glimpse, Request, Usage};
use rustix::event::{Timespec, poll};
use serde::Serialize;

use super::job::Subject;
use super::transcript::Transcript;
use crate::visit::Line;
use crate::watch::{Board, PERIOD, Picture};

const MOST_FOLLOWED: usize = 32;
const OUTPUT_PERIOD: Duration = Duration::from_millis(250);
/// A run is asked nothing once no page has looked for this long, and then is left.
const ATTENTION_TIME: Duration = Duration::from_secs(5);
const LEAVING_TIME: Duration = Duration::from_secs(600);
/// A batch job's script may start a run at any time.
const CALLING_PAUSE: Duration = Duration::from_secs(2);
/// A controller answers for its output at once, unless it is stopped.
const SILENCE_TIME: Duration = Duration::from_secs(5);
/// Naming a large program's lines takes the hosts long, so they get a rest of so many times their answer's.
const REST_FACTOR: u32 = 3;

#[derive(Default)]
pub struct Followers(Mutex<BTreeMap<Subject, Arc<Mutex<Heard>>>>);

pub struct Heard {
    pub live: Live,
    pub transcript: Transcript,
    wanted_at: Instant,
    /// When the last call was over. There is none while a thread is on the line.
    may_call_at: Option<Instant>,
}

#[derive(Clone, Default, Serialize)]
pub struct Live {
    pub state: Contact,
    pub problem: Option<String>,
    status: Option<u8>,
    /// As `muster watch --json` has it.
    watch: Picture,
    pub ranks: Vec<RankEntry>,
    pub silent_hosts: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Contact {
    #[default]
    Calling,
    Running,
    Silent,
    Ended,
    NotFound,
}

#[derive(Clone, Default, Serialize)]
pub struct RankEntry {
    pub rank: Option<String>,
    pub node: String,
    pub pid: u32,
    pub name: String,
    pub state: char,
    pub cpu_seconds: f64,
    pub elapsed_seconds: f64,
    pub memory_bytes: u64,
    pub waits_in: Option<String>,
    pub waits_for: Option<String>,
}

/// One round of answers to [`Request::Waits`].
struct Round {
    asked_at: Instant,
    scene: Scene,
    ranks: BTreeMap<RankId, RankEntry>,
}

pub fn locked<Value>(mutex: &Mutex<Value>) -> MutexGuard<'_, Value> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Followers {
    /// Gives what `read` makes of all that has been heard of `subject`, and sees that more will be.
    pub fn look<Value>(
        &self,
        pool: Option<&str>,
        subject: &Subject,
        read: impl FnOnce(&Heard) -> Value,
    ) -> Result<Value> {
        let (mut all, now) = (locked(&self.0), Instant::now());
        if all.len() >= MOST_FOLLOWED && !all.contains_key(subject) {
            let oldest =
                all.iter().min_by_key(|(_, it)| locked(it).wanted_at).map(|it| it.0.clone());
            all.retain(|key, _| Some(key) != oldest.as_ref());
        }
        let shared = all.entry(subject.clone()).or_insert_with(|| {
            let (live, transcript) = Default::default();
            Arc::new(Mutex::new(Heard { live, transcript, wanted_at: now, may_call_at: Some(now) }))
        });
        let mut heard = locked(shared);
        heard.wanted_at = now;
        if heard.may_call_at.is_some_and(|it| it <= now) {
            let (pool, subject, shared) =
                (pool.map(str::to_owned), subject.clone(), Arc::downgrade(shared));
            std::thread::Builder::new()
                .spawn(move || follow(subject.call(pool.as_deref()), &shared))?;
            heard.may_call_at = None;
        }
        Ok(read(&heard))
    }
}

fn follow(line: Result<Line>, shared: &Weak<Mutex<Heard>>) {
    let outcome = line.and_then(|line| listen(line, shared));
    let Some(shared) = shared.upgrade() else { return };
    let Heard { live, may_call_at, .. } = &mut *locked(&shared);
    *may_call_at = Some(Instant::now() + CALLING_PAUSE);
    live.ranks.clear();
    match (outcome, live.state) {
        (Ok(()), _) => (live.state, *may_call_at) = (Contact::Calling, Some(Instant::now())),
        (Err(error), Contact::Calling | Contact::NotFound) => {
            (live.state, live.problem) = (Contact::NotFound, Some(format!("{error:#}")));
        }
        (Err(_), _) => live.state = Contact::Ended,
    }
}

/// Returns once nobody cares, and fails once the line does.
fn listen(mut line: Line, shared: &Weak<Mutex<Heard>>) -> Result<()> {
    let (mut board, mut round) = (Board::default(), None::<Round>);
    let [mut output_at, mut picture_at, mut round_at] = [Instant::now(); 3];
    let mut output_asked_at = None;
    line.send(&Request::Watch);
    loop {
        line.flush();
        let _ = poll(&mut [line.interest()], Timespec::try_from(OUTPUT_PERIOD / 2).ok().as_ref());
        let (outcome, now) = (line.fill(), Instant::now());
        let Some(shared) = shared.upgrade() else { return Ok(()) };
        let Heard { live, transcript, wanted_at, .. } = &mut *locked(&shared);
        while let Some(glimpse) = line.receive()? {
            match glimpse {
                Glimpse::Run(..) => {
                    (*live, *transcript) = (Live::default(), Transcript::new());
                    board.take(glimpse);
                }
                Glimpse::Output(pieces, total_bytes) => {
                    transcript.add(pieces, total_bytes);
                    // The lights have come before the first of these.
                    picture_at = if live.state == Contact::Running { picture_at } else { now };
                    (live.state, output_asked_at, output_at) =
                        (Contact::Running, None, now + OUTPUT_PERIOD);
                }
                Glimpse::Survey(job, host, mut survey) => {
                    let Some(Round { scene, ranks, .. }) = &mut round else { continue };
                    let entry = |it: Usage| RankEntry::of(RankId { job, rank: it.rank }, &host, it);
                    ranks.extend(survey.usages.drain(..).map(entry));
                    scene.add(job, &host, survey);
                }
                Glimpse::Surveyed(silent_hosts) => {
                    let Some(round) = round.take() else { continue };
                    round_at = now + PERIOD.max((now - round.asked_at) * REST_FACTOR);
                    (live.ranks, live.silent_hosts) = (round.entries(), silent_hosts);
                }
                Glimpse::Ended(status) => live.status = Some(status),
                other => board.take(other),
            }
        }
        if picture_at <= now || live.state == Contact::Calling || outcome.is_err() {
            (live.watch, picture_at) = (board.picture(), now + PERIOD);
        }
        outcome?;
        if output_asked_at.is_some_and(|it| now - it > SILENCE_TIME) {
            live.state = Contact::Silent;
        }
        match wanted_at.elapsed() {
            time if time > LEAVING_TIME => return Ok(()),
            time if time > ATTENTION_TIME => continue,
            _ => {}
        }
        if output_asked_at.is_none() && output_at <= now {
            line.send(&Request::Output);
            output_asked_at = Some(now);
        }
        if round.is_none() && round_at <= now {
            line.send(&Request::Waits);
            round = Some(Round { asked_at: now, scene: Scene::default(), ranks: BTreeMap::new() });
        }
    }
}

impl RankEntry {
    fn of(id: RankId, host: &str, usage: Usage) -> (RankId, RankEntry) {
        let entry = RankEntry {
            rank: Some(id.to_string()),
            node: host.to_owned(),
            pid: usage.process,
            name: usage.name,
            state: usage.state,
            cpu_seconds: usage.cpu_ms as f64 / 1000.0,
            elapsed_seconds: usage.age_ms as f64 / 1000.0,
            memory_bytes: usage.memory_bytes,
            ..RankEntry::default()
        };
        (id, entry)
    }
}

impl Round {
    fn entries(mut self) -> Vec<RankEntry> {
        for wait in waits_in(&self.scene, |_| true) {
            if let Some(entry) = self.ranks.get_mut(&wait.rank).filter(|it| it.waits_in.is_none()) {
                entry.waits_in = Some(wait.call);
                entry.waits_for = Some(wait.object).filter(|it| !it.is_empty());
            }
        }
        self.ranks.into_values().collect()
    }
}
