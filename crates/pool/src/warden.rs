//! The process that keeps one job on one node: it starts its relays as the user, holds it to its
//! share, and leaves nothing of it behind. It needs the node daemon only to be handed new callers.

mod chore;
mod lead;
mod script;
mod staging;
mod surroundings;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use muster_agent::signals::{self, SignalQueue};
use muster_job::JOB_VARIABLE;
use muster_machine::{Account, Fence};
use muster_sched::{Reason, ShareEnd};
use muster_seal::{Door, Event, Knock, Line, Pump, Switchboard};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{
    Resource, Rlimit, WaitOptions, getpid, getrlimit, set_child_subreaper, setrlimit, setsid, wait,
};

use crate::charge::{Brief, LastWord, Order};
use crate::doors::{self, FromWarden, ToWarden};
use crate::neighbours::claim_cpu;
use crate::packets::Packets;
use crate::{Error, RELAY_WORD, Stage, VISIT_VARIABLE, home, log};

/// How long the client has, after its claim, to take hold.
const HOLD_PATIENCE: Duration = Duration::from_secs(15);
/// How long ranks have after SIGTERM.
const KILL_GRACE: Duration = Duration::from_secs(5);
/// How long the client has to collect the last output of ranks that got SIGKILL.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// How long the processes of a job that has lost its client have to tidy up.
const TIDYING_TIME: Duration = Duration::from_secs(2);
const FIRST_CHECK: Duration = Duration::from_millis(100);
/// How often the memory of a job with no limit is looked at, for its peak.
const SAMPLE_PERIOD: Duration = Duration::from_secs(10);
const MAX_RELAYS: usize = 256;

struct Warden {
    brief: Brief,
    account: Option<Account>,
    fence: Fence,
    cpu_claims: Vec<OwnedFd>,
    daemon: Option<Packets>,
    board: Switchboard,
    /// The lines that have knocked for a relay, and are not yet proved.
    relay_callers: Vec<Line>,
    hold: Option<Line>,
    pumps: Vec<Pump>,
    /// On the first node of a batch task, once that has come.
    lead: Option<lead::Lead>,
    /// Where a batch task has its own copy of its files.
    stage: Option<Stage>,
    /// It tells of the script's end.
    deaths: Option<SignalQueue>,
    /// The socket of the first relay, which starts while the client is still on its way.
    first_relay: Option<OwnedFd>,
    check_at: Instant,
    end_at: Option<Instant>,
    /// Whether the ranks have been asked to end, and are still to be made to.
    is_in_grace: bool,
    status: Option<u8>,
    reason: Option<Reason>,
}

/// The daemon has connected to `listener` and sent a brief before it started this process.
///
/// Starting it costs more than a short task does. So after a batch task it waits for another brief,
/// until the daemon hangs up.
pub fn run(listener: OwnedFd) -> Result<(), Error> {
    let _ = rustix::thread::set_name(c"muster-warden");
    let _ = setsid();
    let _ = set_child_subreaper(Some(getpid()));
    let mut daemon = Some(Packets::accept(&listener)?);
    while let Some((brief, packets)) = daemon.take().and_then(await_brief) {
        daemon = keep(brief, packets, &listener)?;
    }
    Ok(())
}

/// It passes over the orders that came too late for the last job.
fn await_brief(daemon: Packets) -> Option<(Brief, Packets)> {
    loop {
        let _ = poll(&mut [PollFd::new(&daemon, PollFlags::IN)], None);
        if let Some((brief, _)) = daemon.receive().ok()? {
            return Some((brief, daemon));
        }
    }
}

/// Keeps one job to its end, and gives the line on which another brief may come.
fn keep(brief: Brief, daemon: Packets, listener: &OwnedFd) -> Result<Option<Packets>, Error> {
    let limit = Rlimit { current: brief.open_files, ..getrlimit(Resource::Nofile) };
    let _ = setrlimit(Resource::Nofile, limit);
    let mut warden = Warden {
        cpu_claims: brief.charge.grant.cpus.iter().filter_map(|&cpu| claim_cpu(cpu)).collect(),
        account: brief.user.as_deref().map(Account::named).transpose()?,
        board: Switchboard::new(None)?,
        fence: brief.charge.fences.raise(&brief.charge.name, &brief.charge.grant),
        deaths: brief.leads.then(|| SignalQueue::new(&[libc::SIGCHLD])).transpose()?,
        lead: None,
        stage: None,
        brief,
        daemon: Some(daemon),
        relay_callers: Vec::new(),
        hold: None,
        pumps: Vec::new(),
        first_relay: None,
        check_at: Instant::now() + FIRST_CHECK,
        end_at: Some(Instant::now() + HOLD_PATIENCE),
        is_in_grace: false,
        status: None,
        reason: None,
    };
    while warden.end_at.is_none_or(|time| Instant::now() < time) || warden.end_grace() {
        warden.turn(listener);
    }
    warden.finish()
}

impl Warden {
    fn turn(&mut self, listener: &OwnedFd) {
        let mut interests = vec![PollFd::new(listener, PollFlags::IN)];
        interests.extend(self.daemon.as_ref().map(|it| PollFd::new(it, PollFlags::IN)));
        let own_count = interests.len();
        interests.extend(self.pumps.iter().flat_map(Pump::interests));
        interests.extend(self.deaths.as_ref().map(|it| PollFd::new(it, PollFlags::IN)));
        let of_task = self.lead.as_ref().and_then(lead::Lead::deadline);
        let deadline = self.end_at.into_iter().chain(of_task).fold(self.check_at, Instant::min);
        let timeout = deadline.saturating_duration_since(Instant::now());
        let ready = self.board.wait(interests, Some(timeout));

        if ready[1..own_count].contains(&true) {
            self.hear_daemon();
        }
        if ready[0] {
            self.daemon = Packets::accept(listener).ok().or(self.daemon.take());
        }
        self.board.events().into_iter().for_each(|event| self.handle(event));
        self.board.flush();
        self.pumps.retain_mut(Pump::turn);
        if self.check_at <= Instant::now() {
            self.check_memory();
        }
        while self.deaths.as_ref().and_then(SignalQueue::take).is_some() {}
        while let Some((child, how)) = self.fence.collect() {
            self.handle_death(child, how);
        }
        self.watch_task();
    }

    fn hear_daemon(&mut self) {
        match self.daemon.as_ref().map(Packets::receive) {
            Some(Ok(Some((Order::Caller { door }, Some(socket))))) => {
                let knock = Knock { door: Door(door), tag: self.brief.charge.tag };
                let line = self.board.adopt(socket, knock, &self.brief.node, &self.brief.secret);
                self.relay_callers.extend((knock.door == doors::RELAY).then_some(line));
            }
            Some(Ok(Some((Order::Kill { signal: Some(signal), .. }, _)))) => {
                self.signal(signal);
            }
            Some(Ok(Some((Order::Launch, Some(file))))) => self.launch(file),
            Some(Ok(Some((Order::Limit(limit), _)))) => {
                self.lead.iter_mut().for_each(|it| it.set_limit(limit))
            }
            Some(Ok(Some((Order::Kill { by, .. }, _)))) => {
                self.cut_short(Reason::Killed { by }, libc::SIGTERM, KILL_GRACE)
            }
            // A later daemon would not have the task to give.
            Some(Err(_)) if self.brief.leads && self.lead.is_none() => {
                self.end_at = Some(Instant::now())
            }
            Some(Err(_)) => self.daemon = None,
            _ => {}
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Proved(line, _) if self.relay_callers.contains(&line) => {
                self.relay_callers.retain(|&it| it != line);
                match self.join_relay(line) {
                    Ok(pump) => self.pumps.push(pump),
                    Err(error) => log(format!("job {}: no relay: {error}", self.brief.charge.name)),
                }
            }
            Event::Proved(line, _) if self.hold.is_none() && !self.brief.leads => {
                self.hold = Some(line);
                // If it fails, it will again when a caller can be told.
                self.first_relay = self.start_relay().ok();
            }
            Event::Proved(line, _) => self.board.close(line),
            Event::Heard(line) if self.hold == Some(line) => {
                while let Some(message) = self.board.receive(line) {
                    message.into_iter().for_each(|message| self.hear_client(line, message));
                }
            }
            Event::Closed(line, _) if self.hold == Some(line) => self.end_at = Some(Instant::now()),
            Event::Closed(line, _) => self.relay_callers.retain(|&it| it != line),
            _ => {}
        }
    }

    fn hear_client(&mut self, line: Line, message: ToWarden) {
        match message {
            ToWarden::Hold(patience) => {
                self.board.link(line).map(|link| link.expect_life_within(patience));
                self.end_at.take_if(|_| self.reason.is_none() && self.status.is_none());
            }
            ToWarden::Inquire => {
                self.check_memory();
                self.board.send(line, &self.reason as &FromWarden);
            }
            ToWarden::Stage(stage) => self.stage = Some(*stage),
            ToWarden::Release(status) => {
                (self.status, self.end_at) = (Some(status), Some(Instant::now()))
            }
        }
    }

    fn join_relay(&mut self, line: Line) -> io::Result<Pump> {
        let link = self.board.take(line).ok_or(io::ErrorKind::NotConnected)?;
        if self.pumps.len() >= MAX_RELAYS || self.reason.is_some() {
            return Err(io::Error::other("the job is ending, or has too many"));
        }
        Ok(Pump::new(link, self.first_relay.take().map_or_else(|| self.start_relay(), Ok)?))
    }

    fn start_relay(&self) -> io::Result<OwnedFd> {
        let (near, far) = UnixStream::pair()?;
        let mut command = muster_tree::own_binary(RELAY_WORD);
        command.stdin(OwnedFd::from(far)).stdout(Stdio::null()).stderr(Stdio::null());
        self.enclose(&mut command);
        match &self.brief.charge.holding {
            Some(holding) => command.env(JOB_VARIABLE, holding.job.id.to_string()),
            None => command.env(VISIT_VARIABLE, "1"),
        };
        // The loop collects it, with the orphans.
        drop(command.spawn()?);
        Ok(near.into())
    }

    /// Has `command` run inside the fence, as the job's user.
    fn enclose(&self, command: &mut Command) {
        self.fence.enclose(command);
        self.entrust(command);
    }

    /// Has `command` run as the job's user.
    fn entrust(&self, command: &mut Command) {
        self.account.iter().for_each(|account| account.assume(command));
        // SAFETY: it makes one system call.
        unsafe {
            command.pre_exec(|| {
                signals::unblock_all();
                Ok(())
            })
        };
        // That of the shell which started the pool may have gone with its login.
        if std::env::var_os("TMPDIR").is_some_and(|folder| !Path::new(&folder).is_dir()) {
            command.env_remove("TMPDIR");
        }
        command.envs(self.brief.scratch.as_ref().map(|folder| ("TMPDIR", folder)));
    }

    /// A script's runs are in its process group, and pass a signal on to their ranks.
    fn signal(&self, signal: i32) {
        match &self.lead {
            Some(lead) => lead.signal(signal),
            None => self.fence.signal_ranks(signal),
        }
    }

    fn check_memory(&mut self) {
        if self.fence.is_out_of_memory() {
            let limit_bytes = self.brief.charge.grant.memory_bytes.unwrap_or_default();
            let reason = Reason::OutOfMemory { node: self.brief.node.clone(), limit_bytes };
            self.cut_short(reason, libc::SIGKILL, LAST_WORDS);
        }
        self.check_at = Instant::now() + self.fence.patience().unwrap_or(SAMPLE_PERIOD);
    }

    /// The client learns of it from its ranks' deaths, ends the rest, and releases the job.
    fn cut_short(&mut self, reason: Reason, signal: i32, grace: Duration) {
        if self.reason.is_some() {
            return;
        }
        self.reason = Some(reason);
        let has_ranks = self.lead.is_some()
            || self.fence.processes().iter().any(|process| process.rank.is_some());
        let is_prompt = !has_ranks && signal == libc::SIGTERM;
        self.end_at = Some(Instant::now() + if is_prompt { Duration::ZERO } else { grace });
        self.signal(signal);
        // A rank that has been stopped would not act on the signal.
        self.signal(libc::SIGCONT);
        self.is_in_grace = has_ranks && signal == libc::SIGTERM;
    }

    /// Kills ranks that have ignored SIGTERM, and says whether to go on. The relay must outlive them,
    /// or the client would see a lost host.
    fn end_grace(&mut self) -> bool {
        let is_held =
            self.lead.is_some() || self.hold.is_some_and(|line| self.board.link(line).is_some());
        let goes_on = std::mem::take(&mut self.is_in_grace) && is_held && self.status.is_none();
        if goes_on {
            self.signal(libc::SIGKILL);
            self.end_at = Some(Instant::now() + LAST_WORDS);
        }
        goes_on
    }

    fn finish(mut self) -> Result<Option<Packets>, Error> {
        if let Some(line) = self.hold.filter(|_| self.reason.is_some()) {
            self.board.send(line, &self.reason as &FromWarden);
            self.board.flush();
        }
        (self.pumps, self.first_relay) = (Vec::new(), None);
        let deadline = Instant::now() + TIDYING_TIME;
        while self.status.is_none()
            && Instant::now() < deadline
            && let Ok(collected) = wait(WaitOptions::NOHANG)
        {
            std::thread::sleep(Duration::from_millis(collected.is_none().into()));
        }
        let stage_out = self.stage.as_ref().map(|stage| self.stage_out(stage));
        let usage = self.fence.clear();
        self.lead.iter_mut().for_each(|lead| lead.free_other_nodes(self.status));
        if let Some(Err(cause)) = stage_out.map(|mut command| chore::run(&mut command)) {
            let job = &self.brief.charge.name;
            log(format!("job {job}: its results stay in scratch, since moving them {cause}"));
        }
        let untold = match self.lead.map(|lead| lead.finish(self.status)) {
            None if self.brief.leads => {
                Reason::Unstarted { cause: "its node's daemon stopped".into() }
            }
            _ => Reason::Abandoned,
        };
        let Some(holding) = self.brief.charge.holding else { return Ok(None) };
        let reason = self.reason.or(self.status.is_none().then_some(untold));
        let end =
            ShareEnd { holding, status: self.status, reason, usage, ended_at_ms: crate::wall_ms() };
        // The daemon hears it this way even if the disk is full, and a later daemon by the file.
        let written = home::write_passing(&self.brief.end_file, &end);
        drop(self.cpu_claims);
        // What has become another user's could not be killed, and would count as the next task's.
        let stays = self.brief.leads && wait(WaitOptions::NOHANG).is_err();
        let word = LastWord { end, stays };
        let told = self.daemon.filter(|daemon| daemon.send(&word, None).is_ok() && stays);
        written.unwrap_or_else(log);
        Ok(told)
    }
}
