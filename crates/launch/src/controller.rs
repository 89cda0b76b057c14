//! The controller's event loop.

mod checking;
mod debugging;
mod dynamic;
mod inspecting;
mod observing;
mod pvm;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::{Duration, Instant};

use muster_agent::signals::{self, Received, SignalQueue};
use muster_job::{JobSpec, Layout, StdinMode};
use muster_wire::{Addressee, GdbNews, Glimpse, Order, RankEvent, Stream, Written};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::agents::{Agents, News};
use crate::carrier::Carrier;
use crate::input::Input;
use crate::names::Names;
use crate::output::{Output, Trouble};
use crate::recording::Files;
use crate::roster::{Grounds, Roster};
use crate::supervisor::Supervisor;
use crate::verdict::{Aftermath, Cause};
use crate::visitors::{VisitorId, Visitors};
use crate::wakeup::Wakeup;
use checking::Checking;
use dynamic::Spawns;
use inspecting::Inspection;
use pvm::Pvm;

/// If the ranks outlive Ctrl-C by this long, the user is told what to do.
const HINT_DELAY: Duration = Duration::from_secs(1);

/// How long a job that was told to end waits for a reader that takes nothing.
const STALL_PATIENCE: Duration = Duration::from_secs(2);

/// How a job has ended.
pub struct Outcome {
    status: u8,
    /// False if an agent did not end when told to.
    pub(crate) agents_ended: bool,
    by_terminal_interrupt: bool,
}

impl Outcome {
    /// The job's exit status.
    pub fn status(&self) -> u8 {
        self.status
    }

    /// Gives the job `status` if it has not failed otherwise.
    pub fn fail_with(&mut self, status: u8) {
        self.status = if self.status == 0 { status } else { self.status };
    }

    /// The status to exit with.
    ///
    /// If Ctrl-C ended the job, this process dies of it instead, so that a shell loop around it stops.
    pub fn conclude(self) -> u8 {
        if self.by_terminal_interrupt {
            signals::suffer(libc::SIGINT);
        }
        self.status
    }
}

/// What can end a wait.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Signal,
    Wakeup,
    Input,
    ReaderGone,
    Visitors,
    Agents,
}

pub struct Controller<'a> {
    roster: Roster,
    spawns: Spawns,
    names: Names,
    pvm: Pvm,
    agents: Agents<'a>,
    supervisor: Supervisor,
    output: Output,
    input: Input,
    signals: SignalQueue,
    wakeup: Wakeup,
    started: Instant,
    /// The signal to stop with once the agents have stopped the ranks.
    suspending: Option<i32>,
    hint_at: Option<Duration>,
    /// The last signal that asked for the job to end.
    last_ending_signal: Option<Received>,
    files: Option<Files>,
    is_traced: bool,
    checking: Option<Checking>,
    visitors: Visitors,
    inspection: Inspection,
    debugger: Option<VisitorId>,
    /// Whether a debugger has started it.
    is_debugged: bool,
    /// When the hosts are next asked for their vitals.
    look_at: Option<Duration>,
}

impl<'a> Controller<'a> {
    /// Starts the job on the agents behind `carrier`, one for each host of `layout`.
    pub fn new(
        spec: &JobSpec,
        layout: Layout,
        grounds: Grounds,
        carrier: &'a mut dyn Carrier,
        signals: SignalQueue,
        started: Instant,
    ) -> io::Result<Controller<'a>> {
        let stdin = if Input::is_null() { StdinMode::None } else { spec.stdin };
        let wakeup = Wakeup::new()?;
        let files = spec.recording.as_ref().map(Files::create).transpose()?;
        let is_traced = spec.recording.as_ref().is_some_and(|it| it.trace.is_some());
        let program =
            grounds.programs.first().map(|it| it.executable.to_string_lossy().into_owned());
        let visitors =
            Visitors::open(grounds.mark, Glimpse::Run(program.unwrap_or_default(), spec.size()));
        let roster = Roster::new(spec, layout, grounds);
        Ok(Controller {
            output: Output::new(spec, &wakeup)?,
            agents: Agents::start(roster.first_assignment(spec, stdin, new_job_id()), carrier),
            supervisor: Supervisor::new(spec.size(), spec.timeout).following(spec.conventions),
            input: Input::Unread,
            roster,
            spawns: Spawns::default(),
            names: Names::default(),
            pvm: Pvm::default(),
            signals,
            wakeup,
            started,
            suspending: None,
            hint_at: None,
            last_ending_signal: None,
            files,
            is_traced,
            checking: spec.is_checked.then(|| Checking::new(spec)),
            visitors,
            inspection: Inspection::new(spec.on_deadlock.unwrap_or_default()),
            debugger: None,
            is_debugged: spec.programs.iter().any(|program| program.is_debugged),
            look_at: is_traced.then_some(Duration::ZERO),
        })
    }

    pub fn run(mut self) -> io::Result<Outcome> {
        while !self.agents.all_done() && !self.supervisor.has_given_up() {
            self.turn(self.supervisor.deadline())?;
        }
        let agents_ended = self.agents.all_done();
        self.agents.abandon();
        self.names = Names::default();
        self.hint_at = None;
        self.output.close_all();
        let cause = self.supervisor.cause().cloned();
        // Deaths and losses are only the symptoms of a pool's kill.
        let may_be_symptom = matches!(cause, Some(Cause::Rank(..) | Cause::Lost(_)));
        if let Some(reason) = may_be_symptom.then(|| self.agents.inquire()).flatten() {
            self.output.say(format!("error: {reason}\n"));
        } else {
            self.explain(cause.as_ref());
            if let Some(message) = self.supervisor.later_loss() {
                self.output.say(format!("error: {message}\n"));
            }
        }
        if !agents_ended {
            self.output.say("error: some processes of the job did not die of SIGKILL\n".to_owned());
        }
        let cause = self.conclude_check(cause);
        if let Some(files) = self.files.take() {
            self.output
                .say(files.finish(cause.as_ref().map_or(0, |it| self.supervisor.status_for(it))));
        }
        let abandoned_for = self.drain(cause.as_ref())?;

        // Writing the last of the output can fail too.
        let late_cause = self.supervisor.cause().cloned().filter(|_| cause.is_none());
        if late_cause.is_some() {
            self.explain(late_cause.as_ref());
            self.drain(None)?;
        }
        let cause = cause.or(late_cause).or(abandoned_for.map(Cause::Quiet));
        let status = cause.as_ref().map_or(0, |cause| self.supervisor.status_for(cause));
        let by_terminal_interrupt = self.last_ending_signal.is_some_and(|last| {
            (last.signal, last.from_terminal) == (libc::SIGINT, true)
                && status == Cause::Quiet(libc::SIGINT).status()
        });
        self.visitors.tell_end(status);
        Ok(Outcome { status, agents_ended, by_terminal_interrupt })
    }

    fn explain(&mut self, cause: Option<&Cause>) {
        let blamed = if let Some(&Cause::Rank(rank, _)) = cause { Some(rank) } else { None };
        let aftermath = Aftermath {
            stopped_count: self.supervisor.stopped_count(),
            last_line: blamed.and_then(|rank| self.output.last_line(rank)),
            crash: blamed.and_then(|rank| self.inspection.crash_of(rank)),
            findings: &self.inspection.findings,
        };
        if let Some(text) = cause.and_then(|it| it.explain(&self.roster, aftermath)) {
            let bytes = text.clone().into_bytes();
            self.visitors.keep_output(Written { rank: None, stream: Stream::Stderr, bytes });
            self.output.say(text);
        }
    }

    /// Writes the rest of the output, or returns the signal for which some of it was dropped.
    ///
    /// A pager may take hours, so only a job that was told to end leaves a stalled reader behind.
    fn drain(&mut self, cause: Option<&Cause>) -> io::Result<Option<i32>> {
        let mut signal = self.last_ending_signal.take();
        let (mut progress, mut progressed_at) = (self.output.progress(), self.started.elapsed());
        self.output.flush();
        while !self.output.is_drained() && self.last_ending_signal.is_none() {
            let impatient = signal.is_some() || matches!(cause, Some(Cause::TimedOut(_)));
            let leave_at = impatient.then_some(progressed_at + STALL_PATIENCE);
            self.turn(leave_at)?;
            let now = self.started.elapsed();
            if std::mem::replace(&mut progress, self.output.progress()) != progress {
                progressed_at = now;
            } else if leave_at.is_some_and(|leave_at| leave_at <= now) {
                break;
            }
        }
        let drained = self.output.is_drained();
        self.handle_troubles(self.started.elapsed());
        signal = self.last_ending_signal.or(signal);
        self.last_ending_signal = signal;
        Ok(signal.filter(|_| !drained).map(|last| last.signal))
    }

    /// Waits for events until `deadline` at the latest, and does all that follows from them.
    fn turn(&mut self, deadline: Option<Duration>) -> io::Result<()> {
        if !self.agents.want_input() {
            self.input = Input::Unwanted;
        }
        let deadline = [
            deadline,
            self.output.deadline(),
            self.hint_at,
            self.look_at,
            self.checking.as_ref().map(|it| it.review_at),
            self.inspection.deadline(),
            self.pvm.machine.as_ref().and_then(|machine| machine.deadline()),
        ]
        .into_iter()
        .flatten()
        .min();
        let events = self.wait(deadline)?;
        let now = self.started.elapsed();
        self.output.handle_time(now);
        events.into_iter().for_each(|event| self.handle(event, now));
        self.serve_machine(now);

        if self.hint_at.take_if(|hint_at| *hint_at <= now).is_some() {
            self.output
                .say("muster: the ranks still run; press Ctrl-C again to kill them\n".into());
        }
        self.output.flush();
        self.handle_troubles(now);
        for stream in Stream::BOTH.into_iter().filter(|&stream| self.output.has_room(stream)) {
            self.agents.give_credit(stream);
        }
        self.forward_input(now);
        self.look(now);
        self.review(now);
        self.miss_debugger(now);
        if let Some(signal) = self.suspending.take_if(|_| self.agents.all_suspended()) {
            signals::suffer(signal);
            self.agents.resume();
        }
        if !self.agents.all_done() {
            self.supervisor.handle_time(now);
        }
        self.inspect(now);
        while let Some((addressee, order)) = self.supervisor.poll_order() {
            self.agents.send(addressee, &order);
        }
        self.agents.flush();
        Ok(())
    }

    fn wait(&self, deadline: Option<Duration>) -> io::Result<Vec<Event>> {
        let (events, mut interests): (Vec<_>, Vec<_>) = [
            (Event::Signal, PollFd::new(&self.signals, PollFlags::IN)),
            (Event::Wakeup, self.wakeup.interest()),
        ]
        .into_iter()
        .chain(self.input.interest().map(|interest| (Event::Input, interest)))
        .chain(self.output.reader_interest().map(|interest| (Event::ReaderGone, interest)))
        .chain(self.visitors.interests().map(|interest| (Event::Visitors, interest)))
        .chain(self.agents.interests().into_iter().map(|interest| (Event::Agents, interest)))
        .unzip();
        let has_news = self.agents.have_news();
        let deadline = if has_news { Some(Duration::ZERO) } else { deadline };
        let timeout = deadline.map(|deadline| deadline.saturating_sub(self.started.elapsed()));
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        retry_on_intr(|| poll(&mut interests, timeout.as_ref()))?;
        let ready = events.into_iter().zip(interests).filter(|(_, it)| !it.revents().is_empty());
        let mut events: Vec<_> =
            ready.map(|(event, _)| event).chain(has_news.then_some(Event::Agents)).collect();
        events.dedup();
        Ok(events)
    }

    fn handle(&mut self, event: Event, now: Duration) {
        match event {
            Event::Signal => {
                while let Some(received) = self.signals.take() {
                    self.handle_signal(received, now);
                }
            }
            Event::Wakeup => self.wakeup.clear(),
            Event::Input => match Input::start(self.wakeup.clone()) {
                Ok(input) => self.input = input,
                Err(error) => self.fail_input(&error, now),
            },
            Event::ReaderGone => self.output.handle_reader_gone(),
            Event::Visitors => self.handle_visitors(now),
            Event::Agents => {
                self.agents.receive().into_iter().for_each(|news| self.handle_news(news, now));
            }
        }
    }

    fn handle_news(&mut self, news: News, now: Duration) {
        match news {
            News::Output(rank, stream, bytes) => {
                let machine = self.pvm.machine.as_mut();
                if machine.is_some_and(|it| it.handle_output(pvm::rank_of(rank), &bytes)) {
                    return;
                }
                self.output.handle_bytes(rank, stream, &bytes);
                self.visitors.keep_output(Written { rank: Some(rank), stream, bytes });
            }
            News::Rank(rank, event) => {
                if let RankEvent::Ended(ending) = event {
                    self.roster.handle_ended(rank);
                    self.inspection.handle_ended(rank);
                    if rank.job == 0 {
                        self.tell_debugger(GdbNews::Ended(rank.rank, ending));
                    }
                }
                let (was_running, ran) = (self.supervisor.is_running(), self.supervisor.runs(rank));
                let ending = if let RankEvent::Ended(ending) = event { Some(ending) } else { None };
                self.supervisor.handle_rank(rank, event, now);
                ending.filter(|_| ran).into_iter().for_each(|it| self.handle_task_ended(rank, it));
                if was_running && !self.supervisor.is_running() {
                    self.tell_debugger_of_failure();
                }
            }
            News::Question(rank, question) => self.handle_question(rank, question, now),
            News::CannotStart(host, post, kind, text) => {
                self.handle_cannot_start(host, post, kind, text, now)
            }
            News::Begun(host, job) => {
                self.pvm.machine.iter_mut().for_each(|it| it.handle_started(job, host, Ok(())))
            }
            News::Started(job) => self.handle_started(job),
            News::Over(job) => self.handle_over(job),
            News::HostGone(host, message) => {
                self.roster.handle_gone(host, message);
                self.pvm.machine.iter_mut().for_each(|machine| machine.handle_lost(host));
            }
            News::HostReached(host, name, kind) => self.roster.handle_reached(host, name, kind),
            News::Provided(copies) => self.handle_provided(copies, now),
            News::Task(host, line, news) => self.handle_task(line, host, news, now),
            News::Clock(host, time) => {
                self.pvm.machine.iter_mut().for_each(|it| it.handle_clock(host, time))
            }
            News::Record(host, post, record) => self.handle_record(host, post, record),
            News::Evidence(host, post, evidence) => self.handle_evidence(host, post, evidence, now),
            News::Gdb(news) => self.tell_debugger(news),
            News::Lost(host, posts, message) => {
                if !self.bear_loss(host, &posts, &message) {
                    self.supervisor.handle_loss(message, now);
                }
            }
        }
    }

    fn handle_signal(&mut self, received: Received, now: Duration) {
        let Received { signal, from_terminal } = received;
        // `nohup` and a script's `&` shield a command from the terminal, though not from `kill`.
        if (from_terminal || signal == libc::SIGHUP) && signals::is_ignored(signal) {
            return;
        }
        match signal {
            libc::SIGTSTP if self.suspending.is_none() => {
                // The kernel drops SIGTSTP where no shell could resume us. That suits a key; whoever
                // sent the signal by hand can send SIGCONT too.
                self.suspending = Some(if from_terminal { signal } else { libc::SIGSTOP });
                self.agents.send(Addressee::All, &Order::Suspend);
            }
            libc::SIGTSTP => {}
            libc::SIGUSR1 | libc::SIGUSR2 => self.supervisor.handle_signal(signal, now),
            _ => {
                let is_first_interrupt =
                    signal == libc::SIGINT && !self.supervisor.has_forwarded(signal);
                self.hint_at = (is_first_interrupt && from_terminal).then_some(now + HINT_DELAY);
                self.last_ending_signal = Some(received);
                // PVM's spawned tasks have no terminal, and their master's handler may count on them.
                let has_master = self.pvm.machine.is_some() && self.supervisor.first_job_runs();
                if self.hint_at.is_some() && has_master {
                    return self.supervisor.interrupt_first_job();
                }
                self.supervisor.handle_signal(signal, now);
            }
        }
    }

    fn handle_troubles(&mut self, now: Duration) {
        while let Some(trouble) = self.output.poll_trouble() {
            match trouble {
                Trouble::ReaderGone => self.supervisor.handle_reader_gone(now),
                Trouble::Failed(sentence) => {
                    self.supervisor.handle_failure(Cause::Own(sentence), now)
                }
            }
        }
    }

    fn forward_input(&mut self, now: Duration) {
        while self.agents.have_room_for_input() {
            match self.input.take() {
                Some(Ok(chunk)) => self.agents.send_input(chunk),
                Some(Err(error)) => self.fail_input(&error, now),
                None => return,
            }
        }
    }

    /// Ends the job, since ranks would take input that is cut short for all of it.
    fn fail_input(&mut self, error: &io::Error, now: Duration) {
        self.input = Input::Unwanted;
        let sentence =
            format!("cannot read standard input: {error}; `--stdin none` leaves it alone");
        self.supervisor.handle_failure(Cause::Own(sentence), now);
    }
}

/// A number that tells a job from all others.
fn new_job_id() -> u64 {
    RandomState::new().hash_one(())
}
