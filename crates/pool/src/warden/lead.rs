//! What the warden on a batch task's first node does in the place of a client: it holds the other
//! nodes, runs the script, and keeps the time limit.

use std::ffi::OsString;
use std::fs::File;
use std::io::BufReader;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use muster_batch::TimeLimit;
use muster_job::JOB_VARIABLE;
use muster_job::status::{self, OWN_FAILURE};
use muster_prefix::Folders;
use muster_sched::{Dispatch, Reason};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use super::{KILL_GRACE, Warden, chore, script, surroundings};
use crate::allocation::{Allocation, log_file};
use crate::doors::ToWarden;
use crate::lease::Holds;
use crate::log;

/// How long the task's nodes may be silent to each other.
const HOST_TIMEOUT: Duration = Duration::from_secs(15);
/// How often the other nodes' lines are looked at.
const WATCH_PERIOD: Duration = Duration::from_secs(1);

pub struct Lead {
    /// `None` once it has ended.
    script: Option<Pid>,
    started: Instant,
    limit: TimeLimit,
    is_warned: bool,
    holds: Option<Holds>,
    after_job: Option<Command>,
    _folder: TempDir,
}

impl Lead {
    /// Sends the script's process group a signal.
    pub fn signal(&self, signal: i32) {
        let known = self.script.zip(Signal::from_named_raw(signal));
        known.map(|(script, signal)| kill_process_group(script, signal));
    }

    pub fn set_limit(&mut self, limit: TimeLimit) {
        (self.limit, self.is_warned) = (limit, self.is_warned && limit == self.limit);
    }

    pub fn deadline(&self) -> Option<Instant> {
        let soft = self.limit.soft_seconds.filter(|_| !self.is_warned);
        let limits =
            soft.into_iter().chain(self.limit.hard_seconds).filter_map(|it| self.time_of(it));
        let watch = self.holds.as_ref().map(|_| Instant::now() + WATCH_PERIOD);
        limits.chain(watch).min()
    }

    fn time_of(&self, seconds: u64) -> Option<Instant> {
        self.started.checked_add(Duration::from_secs(seconds))
    }

    pub fn free_other_nodes(&mut self, status: Option<u8>) {
        self.holds.iter_mut().for_each(|holds| holds.release(status.unwrap_or(OWN_FAILURE)));
    }

    /// Runs the site's script.
    pub fn finish(mut self, status: Option<u8>) {
        if let Some(hook) = &mut self.after_job {
            let status = status.unwrap_or(OWN_FAILURE).to_string();
            chore::run(hook.env("MUSTER_JOB_STATUS", status))
                .unwrap_or_else(|it| log(format!("after_job {it}")));
        }
    }
}

impl Warden {
    /// `file` has the task's [`Dispatch`].
    pub(super) fn launch(&mut self, file: OwnedFd) {
        let dispatch = serde_json::from_reader(BufReader::new(File::from(file)));
        let unstarted =
            |cause: serde_json::Error| (None, Reason::Unstarted { cause: cause.to_string() });
        match dispatch.map_err(unstarted).and_then(|mut dispatch| self.lead_task(&mut dispatch)) {
            Ok(()) => self.end_at = None,
            Err((status, reason)) => {
                (self.status, self.reason, self.end_at) =
                    (status, Some(reason), Some(Instant::now()))
            }
        }
    }

    fn lead_task(&mut self, dispatch: &mut Dispatch) -> Result<(), (Option<u8>, Reason)> {
        let unstarted = |cause: String| (None, Reason::Unstarted { cause });
        let mut holds = match &dispatch.nodes[1..] {
            [] => None,
            others => {
                match Holds::claim(others, HOST_TIMEOUT).map_err(|it| unstarted(it.to_string()))? {
                    (holds, refusals) if refusals.is_empty() => Some(holds),
                    (_, refusals) => {
                        return Err(unstarted(format!(
                            "{} does not take it: {}",
                            refusals[0].0, refusals[0].1
                        )));
                    }
                }
            }
        };
        let hook = |text: &String| {
            let mut shell = Command::new("/bin/sh");
            // What it prints goes to the daemon's log.
            shell.args(["-c", text]).stdout(std::io::stderr());
            shell.env(JOB_VARIABLE, dispatch.id.to_string());
            shell
                .env("MUSTER_JOB_USER", &dispatch.user)
                .env("MUSTER_JOB_NODES", dispatch.task.nodes.join(" "));
            shell
        };
        let before = dispatch.before_job.as_ref().map(|text| chore::run(&mut hook(text)));
        before.transpose().map_err(|cause| unstarted(format!("before_job {cause}")))?;
        let after_job = dispatch.after_job.as_ref().map(hook);

        let (nodes, turns) = (dispatch.nodes.clone(), dispatch.turns.clone());
        let allocation = Allocation {
            id: dispatch.id,
            nodes,
            turns,
            threads: dispatch.step.threads.unwrap_or(1),
        };
        let usual = Some(std::env::temp_dir()).filter(|folder| folder.is_dir());
        let scratch =
            self.brief.scratch.as_ref().map(PathBuf::from).or(usual).unwrap_or("/tmp".into());
        let folder = allocation
            .make_folder(dispatch.script.as_ref(), &scratch, self.account.as_ref())
            .map_err(|cause| {
                unstarted(format!("cannot write in {}: {cause}", scratch.display()))
            })?;
        let words = script::words(dispatch, &folder.path().join("script"), &self.login_shell());
        let log = log_file(&self.data_folder(), &self.brief.pool, dispatch.id);
        let mut places = script::Places::of(dispatch, log);
        self.stage = self.plan_stage(dispatch, &scratch, &mut places);
        let mut command = script::command(words, self.stage.is_some());
        self.enclose(&mut command);
        surroundings::set_variables(&mut command, dispatch, &allocation, folder.path());
        if let Some(stage) = &self.stage {
            stage.tell(&mut command);
            let order = ToWarden::Stage(Box::new(stage.clone()));
            holds.iter_mut().for_each(|holds| holds.tell_all(&order));
        }
        let outcome = script::start(command, dispatch, places);
        self.lead = Some(Lead {
            script: outcome.as_ref().ok().copied(),
            started: Instant::now(),
            limit: dispatch.task.limit,
            is_warned: false,
            holds,
            after_job,
            _folder: folder,
        });
        outcome.map(drop).map_err(|(status, cause)| {
            (
                Some(status),
                Reason::CannotStart { cause: format!("on {}: {cause}", self.brief.node) },
            )
        })
    }

    fn login_shell(&self) -> OsString {
        let own = || std::env::var_os("SHELL").filter(|shell| Path::new(shell).is_file());
        self.account
            .as_ref()
            .map(|it| it.shell.clone().into())
            .or_else(own)
            .unwrap_or("/bin/sh".into())
    }

    pub(super) fn data_folder(&self) -> PathBuf {
        let own = || Folders::from_environment().map(|folders| folders.data).unwrap_or_default();
        self.account.as_ref().map_or_else(own, crate::shared_data_folder)
    }

    /// A child of this process has been collected.
    pub(super) fn handle_death(&mut self, child: Pid, how: ExitStatus) {
        let Some(lead) = self.lead.as_mut().filter(|lead| lead.script == Some(child)) else {
            return;
        };
        let status = status::of_ended(how);
        lead.script = None;
        let warning = lead
            .limit
            .soft_seconds
            .filter(|_| lead.is_warned && i32::from(status) == 128 + libc::SIGXCPU);
        // A script that has failed may have done so because another node did.
        let elsewhere = lead
            .holds
            .as_mut()
            .filter(|_| status != 0 && self.reason.is_none())
            .and_then(Holds::call_roll);
        self.reason = self
            .reason
            .take()
            .or(elsewhere)
            .or(warning.map(|it| Reason::TimedOut { limit_seconds: it }));
        if status != 0 {
            self.check_memory();
        }
        // One that was ended for the loss of a node has not finished, whatever it says.
        self.status = Some(status).filter(|_| !matches!(self.reason, Some(Reason::Lost { .. })));
        (self.end_at, self.is_in_grace) = (Some(Instant::now()), false);
    }

    /// Ends a task whose time is up, or that has lost a node.
    pub(super) fn watch_task(&mut self) {
        let Some(lead) = self.lead.as_mut().filter(|lead| lead.script.is_some()) else { return };
        let has_passed =
            |seconds: &u64| lead.time_of(*seconds).is_some_and(|time| time <= Instant::now());
        let (soft, hard) = (
            lead.limit.soft_seconds.filter(has_passed),
            lead.limit.hard_seconds.filter(has_passed),
        );
        if hard.is_none() && soft.is_some() && !lead.is_warned {
            lead.signal(libc::SIGXCPU);
        }
        lead.is_warned |= soft.is_some();
        let loss = lead.holds.as_mut().and_then(Holds::find_loss);
        if let Some(reason) = hard.map(|limit_seconds| Reason::TimedOut { limit_seconds }).or(loss)
        {
            lead.limit = TimeLimit::default();
            self.cut_short(reason, libc::SIGTERM, KILL_GRACE);
        }
    }
}
