//! A node's wardens, and the files by which a later daemon finds them again.
//!
//! `NAME.charge` is there while a job's warden should be, and `NAME.end` from its end until the
//! manager has noted that.

use std::collections::BTreeMap;
use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use muster_batch::TimeLimit;
use muster_cluster::{Grant, Process};
use muster_machine::Fences;
use muster_sched::{Dispatch, Holding, JobId, Ledger, Reason, ShareEnd};
use muster_seal::{Key, Knock, Tag};
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Resource, getrlimit};

use crate::charge::{Brief, Charge, LastWord, Order};
use crate::home::{self, failure};
use crate::packets::{self, Packets};
use crate::{Error, WARDEN_WORD, log, wall_ms};

/// Visits take no slot, so these are what bounds them. One user must not keep all others out.
const MAX_VISITS: usize = 128;
const MAX_VISITS_PER_USER: usize = 32;
/// How long after its last word a warden is expected to have exited.
const DEPARTURE_TIME: Duration = Duration::from_millis(50);
/// How long one is kept for another task. Hanging up on it ends it.
const IDLE_TIME: Duration = Duration::from_secs(1);

pub struct Wards {
    folder: PathBuf,
    node: String,
    /// The limit that the daemon started with, before it raised that to be a load server.
    open_files: Option<u64>,
    all: BTreeMap<Tag, Ward>,
    /// Wardens that have said their last word, and are about to exit.
    departing: Vec<Child>,
    /// Those that wait for another batch task, each until its time. The latest is last.
    idle: Vec<(Warden, Instant)>,
}

/// One that this daemon has started.
struct Warden {
    child: Child,
    /// The name that it listens on.
    socket: String,
    packets: Packets,
}

struct Ward {
    charge: Charge,
    packets: Packets,
    /// `None` if an earlier daemon started it.
    child: Option<Child>,
    /// Whose visit it is, if this daemon of a shared pool started one.
    visitor: Option<String>,
}

/// What a warden is started with.
pub struct Admission {
    pub tag: Tag,
    pub holding: Option<Holding>,
    pub grant: Grant,
    pub fences: Fences,
    pub secret: Key,
    pub user: Option<String>,
    pub scratch: Option<String>,
    pub pool: String,
    /// For the first node of a batch task.
    pub dispatch: Option<Box<Dispatch>>,
}

impl Wards {
    /// Finds what an earlier daemon left, and enters it in `ledger`.
    pub fn recover(folder: PathBuf, ledger: &mut Ledger) -> Result<Wards, Error> {
        home::create_private(&folder)?;
        let node = ledger.profile().endpoint.name.clone();
        let open_files = getrlimit(Resource::Nofile).current;
        let mut wards = Wards {
            folder,
            node,
            open_files,
            all: BTreeMap::new(),
            departing: Vec::new(),
            idle: Vec::new(),
        };
        let mut lost = Vec::new();
        for charge in wards.read_all::<Charge>("charge")? {
            match Packets::connect(&charge.socket) {
                Ok(packets) => {
                    charge
                        .holding
                        .iter()
                        .for_each(|it| ledger.restore(it.clone(), charge.grant.clone()));
                    wards
                        .all
                        .insert(charge.tag, Ward { charge, packets, child: None, visitor: None });
                }
                Err(_) => lost.extend(wards.conclude(&charge, None)),
            }
        }
        let mut ends = BTreeMap::new();
        for end in wards.read_all::<ShareEnd>("end")?.into_iter().chain(lost) {
            ends.insert(end.holding.job.id.clone(), end);
        }
        // A warden that was just ending has a file and a line too, and is heard of on the line.
        ledger.holdings().for_each(|(holding, _)| drop(ends.remove(&holding.job.id)));
        for end in ends.into_values() {
            ledger.end(end).iter().for_each(|forgotten| wards.forget(forgotten));
        }
        Ok(wards)
    }

    fn read_all<Content: serde::de::DeserializeOwned>(
        &self,
        kind: &str,
    ) -> Result<Vec<Content>, Error> {
        let entries = fs::read_dir(&self.folder).map_err(failure(&self.folder))?.flatten();
        let paths =
            entries.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == kind));
        paths.filter_map(|path| super::read_or_discard(&path).transpose()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn start(&mut self, admission: Admission) -> Result<(), Error> {
        let Admission { tag, holding, grant, fences, secret, user, scratch, pool, dispatch } =
            admission;
        let file = dispatch.map(|dispatch| in_memory(&dispatch)).transpose()?;
        let visit_count = self.all.values().filter(|ward| ward.charge.holding.is_none()).count();
        if self.all.contains_key(&tag) || (holding.is_none() && visit_count >= MAX_VISITS) {
            return Err(Error::Refused("it has too many visitors".to_owned()));
        }
        let visitor = user.clone().filter(|_| holding.is_none());
        let own_visits = self.all.values().filter(|it| visitor.is_some() && it.visitor == visitor);
        if own_visits.count() >= MAX_VISITS_PER_USER {
            let refusal =
                format!("you have {MAX_VISITS_PER_USER} commands there, which is the most");
            return Err(Error::Refused(refusal));
        }
        let name = holding.as_ref().map_or(format!("visit-{tag}"), |it| it.job.id.key());
        let end_file = self.file(&name, "end");
        let charge =
            Charge { name, tag, holding, grant, fences, socket: String::new(), warden_pid: 0 };
        let brief = Brief {
            charge,
            node: self.node.clone(),
            pool,
            leads: file.is_some(),
            secret,
            user,
            scratch,
            open_files: self.open_files,
            end_file,
        };
        let Warden { mut child, socket, packets } = self.engage(&brief)?;
        let charge = Charge { socket, warden_pid: child.id(), ..brief.charge };
        // Until the client has its answer, the warden has nothing that a later daemon would need to find.
        if let Err(error) = home::write_passing(&self.file(&charge.name, "charge"), &charge) {
            let _ = child.kill().and_then(|()| child.wait());
            charge.fences.sweep(&charge.name);
            return Err(error);
        }
        // A warden that does not get it gives the task back.
        file.map(|file| packets.send(&Order::Launch, Some(file.as_fd())));
        self.all.insert(tag, Ward { charge, packets, child: Some(child), visitor });
        Ok(())
    }

    /// Gives the brief to an idle warden, or else to a new one.
    fn engage(&mut self, brief: &Brief) -> Result<Warden, Error> {
        while let Some((warden, _)) = self.idle.pop_if(|_| brief.leads) {
            match warden.packets.send(brief, None) {
                Ok(()) => return Ok(warden),
                Err(_) => self.departing.push(warden.child),
            }
        }
        let socket = format!("muster/warden/{:016x}", muster_seal::random_number());
        let (listener, packets) = (packets::listen(&socket)?, Packets::connect(&socket)?);
        packets.send(brief, None)?;
        let mut command = Command::new(muster_prefix::OWN_BINARY);
        let shown = if brief.leads { "batch" } else { &brief.charge.name };
        command.arg0("muster").args([WARDEN_WORD, shown]).stdin(listener);
        Ok(Warden { child: command.stdout(Stdio::null()).spawn()?, socket, packets })
    }

    /// When to [`collect`](Self::collect) even if no warden has spoken.
    pub fn deadline(&self) -> Option<Instant> {
        let of_departing = self.departing.first().map(|_| Instant::now() + DEPARTURE_TIME);
        of_departing.into_iter().chain(self.idle.first().map(|(_, time)| *time)).min()
    }

    /// One for each warden, in the order that [`collect`](Self::collect) expects.
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.all.values().map(|ward| PollFd::new(&ward.packets, PollFlags::IN))
    }

    /// The ends of the jobs whose wardens have spoken or gone.
    pub fn collect(&mut self, ready: &[bool]) -> Vec<ShareEnd> {
        self.departing.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        let expired = self.idle.extract_if(.., |(_, time)| *time <= Instant::now());
        self.departing.extend(expired.map(|(warden, _)| warden.child));
        let tags = self.all.keys().zip(ready).filter(|(_, is_ready)| **is_ready).map(|it| *it.0);
        let mut ends = Vec::new();
        for tag in Vec::from_iter(tags) {
            let (said, stays) = match self.all[&tag].packets.receive() {
                Ok(None) => continue,
                Ok(Some((LastWord { end, stays }, _))) => (Some(end), stays),
                Err(_) => (None, false),
            };
            let Ward { charge, child, packets, .. } =
                self.all.remove(&tag).expect("it was just there");
            ends.extend(self.conclude(&charge, said));
            match child {
                Some(child) if stays => {
                    let warden = Warden { child, socket: charge.socket, packets };
                    self.idle.push((warden, Instant::now() + IDLE_TIME));
                }
                child => self.departing.extend(child),
            }
        }
        ends
    }

    fn conclude(&self, charge: &Charge, said: Option<ShareEnd>) -> Option<ShareEnd> {
        let end_file = self.file(&charge.name, "end");
        let end = said.or_else(|| home::read(&end_file).ok()?).or_else(|| {
            super::orphans::end(charge.warden_pid);
            charge.fences.sweep(&charge.name);
            let (holding, ended_at_ms) = (charge.holding.clone()?, wall_ms());
            log(format!("job {} is lost: its warden has died", charge.name));
            let reason = Some(Reason::Lost { node: self.node.clone() });
            let end = ShareEnd { holding, reason, ended_at_ms, ..ShareEnd::default() };
            home::write_passing(&end_file, &end).unwrap_or_else(log);
            Some(end)
        });
        let _ = fs::remove_file(self.file(&charge.name, "charge"));
        end
    }

    pub fn forget(&self, job: &JobId) {
        let _ = fs::remove_file(self.file(&job.key(), "end"));
    }

    /// If there is no such warden, or it takes nothing in, the caller is hung up on.
    pub fn hand_over(&self, socket: OwnedFd, knock: Knock) {
        let order = Order::Caller { door: knock.door.0 };
        self.all.get(&knock.tag).map(|ward| ward.packets.send(&order, Some(socket.as_fd())));
    }

    /// Ends or signals one job, or else all jobs and visits.
    pub fn kill(&self, job: Option<&JobId>, by: &str, signal: Option<i32>) {
        let is_meant = |ward: &&Ward| job.is_none_or(|job| ward.charge.name == job.key());
        for ward in self.all.values().filter(is_meant) {
            let _ = ward.packets.send(&Order::Kill { by: by.to_owned(), signal }, None);
        }
    }

    pub fn set_limit(&self, job: &JobId, limit: TimeLimit) {
        let ward = self.all.values().find(|ward| ward.charge.name == job.key());
        ward.map(|ward| ward.packets.send(&Order::Limit(limit), None));
    }

    pub fn processes(&self) -> Vec<(JobId, Vec<Process>)> {
        let list = |Ward { charge, .. }: &Ward| {
            let (job, warden) =
                (&charge.holding.as_ref()?.job, Pid::from_raw(charge.warden_pid as i32)?);
            Some((job.id.clone(), muster_machine::processes_beneath(warden)))
        };
        self.all.values().filter_map(list).collect()
    }

    fn file(&self, name: &str, kind: &str) -> PathBuf {
        self.folder.join(format!("{name}.{kind}"))
    }
}

/// A script may be larger than a packet.
fn in_memory(dispatch: &Dispatch) -> std::io::Result<fs::File> {
    let file = fs::File::from(rustix::fs::memfd_create("task", rustix::fs::MemfdFlags::CLOEXEC)?);
    std::os::unix::fs::FileExt::write_all_at(&file, &serde_json::to_vec(dispatch)?, 0)?;
    Ok(file)
}
