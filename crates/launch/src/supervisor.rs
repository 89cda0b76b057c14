//! Decides what the ranks' fates and the user's signals mean for the run. It does no I/O, and
//! time is an argument, counted from the run's start.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use muster_job::{Conventions, RankId};
use muster_wire::{Addressee, Ending, Order, RankEvent};

use crate::verdict::{Cause, Fault};

/// Ranks that fail together get this long to say why: often only rank 0 prints the usage.
const NOTICE: Duration = Duration::from_millis(100);

/// The same after a signal from the user, which the others may be answering with a checkpoint.
const NOTICE_AFTER_SIGNAL: Duration = Duration::from_secs(10);

/// How long the reading of the ranks' stacks may prolong a job that has run out of time.
const STACKS_TIME: Duration = Duration::from_secs(5);

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// From SIGKILL to leaving. Only a process that is stuck in the kernel takes this long to die.
const GIVE_UP: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Silent,
    Joined,
    Finalized,
    Ended,
}

impl Phase {
    fn is_needy(self) -> bool {
        matches!(self, Phase::Silent | Phase::Joined)
    }
}

/// The steps by which a job is brought down, each with the time of the next.
#[derive(Clone, Copy)]
enum Stage {
    Running,
    Doomed { terminate_at: Duration },
    Terminated { kill_at: Duration },
    Killed { give_up_at: Duration },
    GivenUp,
}

struct Job {
    phases: Vec<Phase>,
    barrier_count: u32,
    /// A rank that has ended, after which no barrier can complete.
    departed: Option<(RankId, Phase)>,
}

/// Jobs may be connected, so a rank's failure in any of them ends all.
pub struct Supervisor {
    jobs: BTreeMap<u32, Job>,
    running_count: u32,
    /// Running ranks that have not called `MPI_Finalize`, and so may need any other.
    needy_count: u32,
    timeout: Option<Duration>,
    conventions: Conventions,
    /// The signals that have been passed on, as bits.
    forwarded: u64,
    stage: Stage,
    cause: Option<Cause>,
    /// Counts only if nothing ends the job: a bad status that is tolerated, or after `MPI_Finalize`.
    lesser_cause: Option<Cause>,
    /// A host that was lost when the job had failed already.
    later_loss: Option<String>,
    stopped_count: u32,
    /// Whether a rank's failure leaves the others to a debugger.
    puts_off_failure: bool,
    wants_stacks: bool,
    /// Whether a rank that is outside MPI may end in any way, as PVM's tasks may.
    outlives_ranks: bool,
    /// Whether the ranks are being stopped though nothing has failed.
    is_halted: bool,
    orders: VecDeque<(Addressee, Order)>,
}

impl Supervisor {
    pub fn new(size: u32, timeout: Option<Duration>) -> Supervisor {
        let mut supervisor = Supervisor {
            jobs: BTreeMap::new(),
            running_count: 0,
            needy_count: 0,
            timeout,
            conventions: Conventions::Own,
            forwarded: 0,
            stage: Stage::Running,
            cause: None,
            lesser_cause: None,
            later_loss: None,
            stopped_count: 0,
            puts_off_failure: false,
            wants_stacks: false,
            outlives_ranks: false,
            is_halted: false,
            orders: VecDeque::new(),
        };
        supervisor.add_job(0, size);
        supervisor
    }

    pub fn following(self, conventions: Conventions) -> Supervisor {
        Supervisor { conventions, ..self }
    }

    pub fn add_job(&mut self, job: u32, size: u32) {
        let phases = vec![Phase::Silent; size as usize];
        self.jobs.insert(job, Job { phases, barrier_count: 0, departed: None });
        self.running_count += size;
        self.needy_count += size;
    }

    /// Forgets a job. Nothing that its ranks do from now on counts.
    pub fn remove_job(&mut self, job: u32) {
        for phase in self.jobs.remove(&job).into_iter().flat_map(|job| job.phases) {
            self.running_count -= u32::from(phase != Phase::Ended);
            self.needy_count -= u32::from(phase.is_needy());
        }
    }

    /// Kills a spawned job that could not be started whole, and blames nobody.
    pub fn cancel_job(&mut self, job: u32) {
        self.remove_job(job);
        self.orders.push_back((Addressee::Job(job), Order::Kill));
    }

    pub fn outlive_ranks(&mut self) {
        self.outlives_ranks = true;
    }

    /// Stops all ranks, and lets the run have the status that it would have without them.
    pub fn halt(&mut self, now: Duration) {
        self.is_halted |= self.is_running();
        self.doom(now + NOTICE);
    }

    /// Counts a rank as ended, without blame. Says whether it ran.
    pub fn write_off(&mut self, rank: RankId) -> bool {
        let ran = self.runs(rank);
        self.enter(rank, Phase::Ended);
        ran
    }

    pub fn runs(&self, rank: RankId) -> bool {
        self.jobs.get(&rank.job).is_some_and(|job| job.phases[rank.rank as usize] != Phase::Ended)
    }

    pub fn running_count(&self) -> u32 {
        self.running_count
    }

    pub fn has_job(&self, job: u32) -> bool {
        self.jobs.contains_key(&job)
    }

    /// Whether the run's message may come to name a rank of this job.
    pub fn blames(&self, job: u32) -> bool {
        matches!(self.cause(), Some(Cause::Rank(rank, _)) if rank.job == job)
    }

    /// Whether nothing has begun to bring the run down.
    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running)
    }

    pub fn handle_rank(&mut self, rank: RankId, event: RankEvent, now: Duration) {
        let Some(job) = self.jobs.get_mut(&rank.job) else { return };
        let phase = job.phases[rank.rank as usize];
        match event {
            // Its script has gone on to another program, while others still wait for the last one.
            RankEvent::Joined if phase == Phase::Joined && self.needy_count > 1 => {
                self.blame(rank, Fault::SkippedFinalize, now);
            }
            RankEvent::Joined => self.enter(rank, Phase::Joined),
            RankEvent::Finalized => self.enter(rank, Phase::Finalized),
            RankEvent::EnteredBarrier => job.barrier_count += 1,
            RankEvent::Aborted(code, text) => self.blame(rank, Fault::Aborted(code, text), now),
            RankEvent::Violation(what) => self.blame(rank, Fault::Violation(what), now),
            RankEvent::Ended(ending) => {
                job.departed.get_or_insert((rank, phase));
                self.handle_ending(rank, phase, ending, now);
            }
        }
        let Some(job) = self.jobs.get_mut(&rank.job) else { return };
        if job.barrier_count as usize == job.phases.len() {
            job.barrier_count = 0;
            self.orders.push_back((Addressee::Job(rank.job), Order::Release));
        } else if let (1.., Some((absent, phase))) = (job.barrier_count, job.departed) {
            let (rank, fault) = match (&self.lesser_cause, phase) {
                // A status that was tolerated tells more than the call that it led to skip.
                (Some(Cause::Rank(rank, fault)), Phase::Silent)
                    if self.conventions == Conventions::Poe =>
                {
                    (*rank, fault.clone())
                }
                (_, Phase::Joined) => (absent, Fault::SkippedFinalize),
                _ => (absent, Fault::SkippedInit),
            };
            self.blame(rank, fault, now);
        }
    }

    /// The run's exit status, if it ends for `cause`.
    pub fn status_for(&self, cause: &Cause) -> u8 {
        if self.conventions == Conventions::Poe && cause.is_finding() { 1 } else { cause.status() }
    }

    /// Takes a signal that was sent to the launcher.
    pub fn handle_signal(&mut self, signal: i32, now: Duration) {
        if signal == libc::SIGINT && self.has_forwarded(signal) {
            self.cause.get_or_insert(Cause::Quiet(signal));
            self.kill(now);
        } else {
            self.forwarded |= 1 << signal;
            self.orders.push_back((Addressee::All, Order::Signal(signal)));
        }
    }

    /// The same for a first Ctrl-C that spawned jobs are not to see.
    pub fn interrupt_first_job(&mut self) {
        self.forwarded |= 1 << libc::SIGINT;
        self.orders.push_back((Addressee::Job(0), Order::Signal(libc::SIGINT)));
    }

    /// Whether any rank of the first job has yet to end.
    pub fn first_job_runs(&self) -> bool {
        self.jobs.get(&0).is_some_and(|job| job.phases.iter().any(|&it| it != Phase::Ended))
    }

    /// Until [`let_fail`](Self::let_fail), a rank's failure is noted and stops no other.
    pub fn put_off_failure(&mut self) {
        self.puts_off_failure = true;
    }

    pub fn let_fail(&mut self, now: Duration) {
        if std::mem::take(&mut self.puts_off_failure) && !self.is_running() {
            self.doom(now);
        }
    }

    /// Kills the job, and blames nobody who has not failed already.
    pub fn end(&mut self, now: Duration) {
        self.cause.get_or_insert(Cause::Quiet(libc::SIGKILL));
        self.count_stopped();
        self.kill(now);
    }

    /// Ends the job because nobody reads its output. One that is about to end anyway has not failed.
    pub fn handle_reader_gone(&mut self, now: Duration) {
        self.doom(now + NOTICE);
    }

    /// Ends the job for a reason that is no rank's doing.
    pub fn handle_failure(&mut self, cause: Cause, now: Duration) {
        self.cause.get_or_insert(cause);
        self.doom(now);
    }

    /// Ends the job because a host is lost. That outranks a rank's failure of a moment ago, since
    /// ranks on other hosts may notice it first.
    pub fn handle_loss(&mut self, message: String, now: Duration) {
        match (&self.cause, self.stage) {
            (None, _) | (Some(Cause::Rank(..)), Stage::Doomed { .. }) => {
                self.cause = Some(Cause::Lost(message));
            }
            (Some(Cause::Lost(_)), _) => {}
            _ => self.later_loss = self.later_loss.take().or(Some(message)),
        }
        self.doom(now);
    }

    /// True once, when the job has run out of time. It ends after [`Self::handle_stacks_read`], or soon in any case.
    pub fn take_wish_for_stacks(&mut self) -> bool {
        std::mem::take(&mut self.wants_stacks)
    }

    pub fn handle_stacks_read(&mut self, now: Duration) {
        self.doom(now);
    }

    /// Whether the ranks have been told to end.
    pub fn is_stopping_ranks(&self) -> bool {
        !matches!(self.stage, Stage::Running | Stage::Doomed { .. })
    }

    /// Takes the next step if its time has come.
    pub fn handle_time(&mut self, now: Duration) {
        if let Some(limit) = self.pending_timeout().filter(|&limit| limit <= now) {
            self.timeout = None;
            self.wants_stacks = self.cause.is_none();
            self.cause.get_or_insert(Cause::TimedOut(limit));
            self.doom(if self.wants_stacks { now + STACKS_TIME } else { now });
        }
        match self.stage {
            Stage::Doomed { terminate_at } if terminate_at <= now => {
                self.count_stopped();
                self.stage = Stage::Terminated { kill_at: now + GRACE };
                self.orders.push_back((Addressee::All, Order::Terminate));
            }
            Stage::Terminated { kill_at } if kill_at <= now => self.kill(now),
            Stage::Killed { give_up_at } if give_up_at <= now => self.stage = Stage::GivenUp,
            _ => {}
        }
    }

    /// When [`handle_time`](Self::handle_time) next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        let step = match self.stage {
            Stage::Running | Stage::GivenUp => None,
            Stage::Doomed { terminate_at: time }
            | Stage::Terminated { kill_at: time }
            | Stage::Killed { give_up_at: time } => Some(time),
        };
        step.into_iter().chain(self.pending_timeout()).min()
    }

    /// The next order, and the agents that it is for.
    pub fn poll_order(&mut self) -> Option<(Addressee, Order)> {
        self.orders.pop_front()
    }

    /// Whether the ranks have had their time to die, and are no longer to be waited for.
    pub fn has_given_up(&self) -> bool {
        matches!(self.stage, Stage::GivenUp)
    }

    /// Why the job failed, if it did.
    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_ref().or(self.lesser_cause.as_ref())
    }

    /// The message about a host whose loss was not the cause.
    pub fn later_loss(&self) -> Option<&str> {
        self.later_loss.as_deref()
    }

    /// How many ranks muster had to stop, not counting one that is to blame.
    pub fn stopped_count(&self) -> u32 {
        self.stopped_count
    }

    pub fn has_forwarded(&self, signal: i32) -> bool {
        self.forwarded.checked_shr(signal as u32).is_some_and(|bits| bits & 1 == 1)
    }

    /// Whether the user has signalled that the job should end.
    pub fn is_asked_to_end(&self) -> bool {
        let endings = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
        endings.into_iter().any(|signal| self.has_forwarded(signal))
    }

    fn pending_timeout(&self) -> Option<Duration> {
        self.timeout.filter(|_| self.running_count > 0)
    }

    fn enter(&mut self, rank: RankId, phase: Phase) {
        let Some(job) = self.jobs.get_mut(&rank.job) else { return };
        let before = job.phases[rank.rank as usize];
        // A helper's news of a rank may come after that of its end.
        if before != Phase::Ended {
            job.phases[rank.rank as usize] = phase;
            self.needy_count =
                self.needy_count + u32::from(phase.is_needy()) - u32::from(before.is_needy());
            self.running_count -= u32::from(phase == Phase::Ended);
        }
    }

    fn handle_ending(&mut self, rank: RankId, phase: Phase, ending: Ending, now: Duration) {
        self.enter(rank, Phase::Ended);
        let is_forwarded = matches!(ending, Ending::Signal(signal) if self.has_forwarded(signal));
        match (ending, phase) {
            (Ending::Signal(libc::SIGTERM | libc::SIGKILL), _) if self.is_halted => {}
            (_, Phase::Silent | Phase::Ended) if self.outlives_ranks && !is_forwarded => {
                let has_failed = rank.job == 0 && ending != Ending::Exit(0);
                let cause = has_failed.then_some(Cause::Rank(rank, Fault::Ended(ending)));
                self.lesser_cause = self.lesser_cause.take().or(cause);
            }
            (Ending::Exit(0), Phase::Joined) if self.needy_count > 0 => {
                self.blame(rank, Fault::SkippedFinalize, now);
            }
            // The job that spawned it waits for it.
            (Ending::Exit(0), Phase::Silent) if rank.job > 0 && self.needy_count > 0 => {
                self.blame(rank, Fault::SkippedInit, now);
            }
            (Ending::Exit(0), _) => {}
            // Nobody needs it, and another rank may still be writing the results.
            (Ending::Exit(status), Phase::Finalized) => self.note_status(rank, status),
            (Ending::Exit(status), Phase::Silent)
                if rank.job == 0 && self.conventions.tolerate(status) =>
            {
                self.note_status(rank, status);
            }
            (Ending::Signal(signal), _) if is_forwarded => {
                self.blame(rank, Fault::Forwarded(signal), now);
            }
            _ => self.blame(rank, Fault::Ended(ending), now),
        }
    }

    /// The first such status counts. For POE it is the largest, but one that ends the steps comes first.
    fn note_status(&mut self, rank: RankId, status: u8) {
        let weight = |status| (!self.conventions.tolerate(status), status);
        let outweighs = |earlier: &Cause| {
            self.conventions == Conventions::Poe && weight(status) > weight(earlier.status())
        };
        if self.lesser_cause.as_ref().is_none_or(outweighs) {
            self.lesser_cause = Some(Cause::Rank(rank, Fault::Ended(Ending::Exit(status))));
        }
    }

    fn blame(&mut self, rank: RankId, fault: Fault, now: Duration) {
        self.cause.get_or_insert(match fault {
            Fault::Forwarded(libc::SIGINT) => Cause::Quiet(libc::SIGINT),
            _ => Cause::Rank(rank, fault),
        });
        self.doom(match self.is_asked_to_end() {
            true => now + NOTICE_AFTER_SIGNAL,
            false if self.puts_off_failure => Duration::MAX,
            false => now + NOTICE,
        });
    }

    fn doom(&mut self, at: Duration) {
        match &mut self.stage {
            Stage::Running => self.stage = Stage::Doomed { terminate_at: at },
            Stage::Doomed { terminate_at } => *terminate_at = at.min(*terminate_at),
            _ => {}
        }
    }

    fn kill(&mut self, now: Duration) {
        if !matches!(self.stage, Stage::Killed { .. } | Stage::GivenUp) {
            self.stage = Stage::Killed { give_up_at: now + GIVE_UP };
            self.orders.push_back((Addressee::All, Order::Kill));
        }
    }

    fn count_stopped(&mut self) {
        let blamed_runs = match self.cause {
            Some(Cause::Rank(rank, _)) => self.runs(rank),
            _ => false,
        };
        self.stopped_count = self.running_count.saturating_sub(blamed_runs.into());
        if self.running_count > 0 && !self.is_halted {
            // Only a reader that has gone dooms a job without a cause.
            self.cause.get_or_insert(Cause::Quiet(libc::SIGPIPE));
        }
    }
}

#[cfg(test)]
mod tests;
