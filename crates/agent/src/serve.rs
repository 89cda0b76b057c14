//! The agent's event loop.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use muster_job::StdinMode;
use muster_pvm_talk::{Answer, Code, Word};
use muster_trace::Mode;
use muster_wire::{
    Assignment, Ending, Error, Notice, Order, PvmOrder, RankEvent, Report, StartFailure, Stream,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::Signal;

use crate::debuggers::Debuggers;
use crate::environment::Variables;
use crate::input::InputRelay;
use crate::inspection::Inspection;
use crate::leftovers::JobFolder;
use crate::output::OutputRelay;
use crate::pmi::PmiService;
use crate::pmix::PmixService;
use crate::pvm::PvmService;
use crate::ranks::{Connections, Ranks};
use crate::recording::{self, Recording};
use crate::rendezvous::Rendezvous;
use crate::signals::SignalQueue;
use crate::{
    CannotStart, PROTOCOL_VARIABLE, Protocol, RankNumbers, Uplink, descendants, leftovers,
};

/// How many ranks are started before the agent looks at its orders again.
const START_BATCH: usize = 16;

/// How long a process that holds a rank's output may outlive the last rank. A script's `tee`
/// needs a moment to finish, while a daemon must not hold the job up.
const LINGER: Duration = Duration::from_millis(250);

/// Runs the job that arrives on `socket`, until it has ended or the controller has gone.
pub fn serve(
    socket: OwnedFd,
    folder: &JobFolder,
    prepare: impl FnOnce(&mut Assignment) -> Result<(), String>,
) -> io::Result<()> {
    match converse(&mut Uplink::new(socket), folder, prepare) {
        Ok(()) | Err(Error::Closed) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

fn converse(
    uplink: &mut Uplink,
    folder: &JobFolder,
    prepare: impl FnOnce(&mut Assignment) -> Result<(), String>,
) -> Result<(), Error> {
    let mut assignment = loop {
        match uplink.receive()? {
            Some(Order::Start(assignment)) => break assignment,
            Some(_) => return Err(Error::Damaged),
            None => exchange(uplink)?,
        }
    };
    let prepared =
        prepare(&mut assignment).map_err(|it| CannotStart(StartFailure::NotExecutable, it));
    match prepared.and_then(|()| Agent::new(&assignment, folder, uplink)) {
        Ok(agent) => agent.run(uplink)?,
        Err(CannotStart(kind, sentence)) => uplink.send(&Report::CannotStart(kind, sentence)),
    }
    folder.remove();
    uplink.send(&Report::Finished);
    uplink.flush();
    while uplink.backlog_bytes() > 0 {
        exchange(uplink)?;
        while uplink.receive()?.is_some() {}
    }
    Ok(())
}

/// Waits until the channel can move some bytes, and moves them.
fn exchange(uplink: &mut Uplink) -> Result<(), Error> {
    wait(&mut [uplink.interest()], None)?;
    uplink.flush();
    uplink.fill()
}

fn wait(interests: &mut [PollFd], timeout: Option<Duration>) -> Result<(), Error> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let outcome = retry_on_intr(|| poll(interests, timeout.as_ref()));
    outcome.map(drop).map_err(|error| Error::Socket(error.into()))
}

fn finish_recording(mut recording: Recording, uplink: &mut Uplink) -> Result<(), Error> {
    recording.stop(uplink);
    loop {
        while let Some(order) = uplink.receive()? {
            if let Order::Time(asked_ns, controller_ns) = order {
                recording.hear_time(asked_ns, controller_ns, uplink);
            }
        }
        recording.turn(uplink);
        if recording.is_finished() {
            return Ok(());
        }
        uplink.flush();
        let mut interests = Vec::from_iter(recording.interest(uplink));
        interests.push(uplink.interest());
        wait(&mut interests, recording.patience())?;
        uplink.fill()?;
    }
}

struct Agent<'a> {
    assignment: &'a Assignment,
    numbers: RankNumbers,
    stdin: StdinMode,
    ranks: Ranks,
    child_signals: SignalQueue,
    input: InputRelay,
    outputs: [OutputRelay; 2],
    pmi: PmiService,
    pmix: PmixService,
    pvm: PvmService,
    rendezvous: Rendezvous,
    recording: Option<Recording>,
    debuggers: Debuggers,
    inspection: Inspection,
    /// The defaults for the ranks' environment, until the rendezvous has added its own.
    defaults: Option<Variables>,
    /// Signals to pass on once every rank has started, so that none misses them.
    pending_signals: Vec<Signal>,
    /// Whether the rank that spawned this job waits to hear that all here have started.
    is_awaited: bool,
    suspended: bool,
    killed: bool,
    linger_until: Option<Instant>,
}

impl<'a> Agent<'a> {
    fn new(
        assignment: &'a Assignment,
        folder: &JobFolder,
        uplink: &mut Uplink,
    ) -> Result<Agent<'a>, CannotStart> {
        let numbers = RankNumbers::from(assignment.ranks());
        let mut ranks = Ranks::prepare(assignment, numbers.clone())?;
        let protocol = Protocol::from_setting(ranks.settings().get(PROTOCOL_VARIABLE))
            .map_err(|sentence| CannotStart(StartFailure::Resources, sentence))?;
        let mut pmix = PmixService::new(assignment, &folder.0);
        let (pmix_variables, defaults) = pmix.offer(protocol);
        ranks.offer(protocol != Protocol::Pmix, &pmix_variables);
        let rendezvous = Rendezvous::open(assignment, ranks.settings(), uplink)?;
        let mode = ranks.settings().get(muster_trace::MODE_VARIABLE);
        let mode = mode.and_then(|text| text.to_string_lossy().parse().ok());
        let recording = mode.map(|mode| Recording::start(mode, assignment, uplink)).transpose()?;
        recording.iter().for_each(|recording| ranks.record_at(recording.setting()));
        let inspection = Inspection::open()?;
        let pvm = PvmService::open(numbers.clone())?;
        ranks.lead_to(inspection.setting(), pvm.setting());
        let app_numbers = ranks.app_numbers().to_vec();
        let window = muster_wire::output_window_bytes(assignment.layout.host_count());
        let [stdout, stderr] =
            Stream::BOTH.map(|stream| OutputRelay::new(stream, numbers.clone(), window));
        Ok(Agent {
            assignment,
            numbers: numbers.clone(),
            debuggers: Debuggers::new(assignment, numbers.clone()),
            stdin: assignment.stdin,
            ranks,
            child_signals: SignalQueue::new(&[libc::SIGCHLD])?,
            input: InputRelay::default(),
            outputs: [stdout?, stderr?],
            pmi: PmiService::new(assignment, numbers, app_numbers, protocol != Protocol::Pmix)?,
            pmix,
            pvm,
            rendezvous,
            recording,
            inspection,
            defaults: Some(defaults),
            pending_signals: Vec::new(),
            is_awaited: assignment.spawned.is_some(),
            suspended: false,
            killed: false,
            linger_until: None,
        })
    }

    fn run(mut self, uplink: &mut Uplink) -> Result<(), Error> {
        let outcome = self.supervise(uplink);
        self.ranks.signal(Signal::KILL);
        self.ranks.release();
        descendants::kill_all();
        leftovers::remove(leftovers::FOLDER.as_ref(), self.pmi.job_name());
        for index in 0..self.ranks.app_numbers().len() {
            self.outputs.iter_mut().for_each(|output| output.drain(index, uplink));
        }
        outcome?;
        self.inspection.finish(uplink);
        self.recording.map_or(Ok(()), |recording| finish_recording(recording, uplink))
    }

    fn supervise(&mut self, uplink: &mut Uplink) -> Result<(), Error> {
        loop {
            while let Some(order) = uplink.receive()? {
                self.obey(order, uplink)?;
            }
            if let Err(CannotStart(kind, sentence)) = self.start_some() {
                self.ranks.cancel_starts();
                uplink.send(&Report::CannotStart(kind, sentence));
            }
            self.debuggers.start_some(&self.ranks, uplink);
            if self.ranks.all_started() && std::mem::take(&mut self.is_awaited) {
                uplink.send(&Report::Started);
            }
            while let Some((index, line)) = self.pmi.take_remark() {
                self.outputs[Stream::Stderr as usize].append(index, line, uplink);
            }
            if self.ranks.next_to_start().is_none() {
                self.pending_signals.drain(..).for_each(|signal| self.ranks.signal(signal));
                self.input.feed(uplink).map_err(Error::Socket)?;
            }
            let timeout = if self.ranks.all_ended() {
                let Some(remaining) = self.lingering() else { return Ok(()) };
                Some(remaining)
            } else {
                self.next_to_start().map(|_| Duration::ZERO)
            };
            self.recording.iter_mut().for_each(|recording| recording.turn(uplink));
            let patience = self.recording.as_ref().and_then(Recording::patience);
            uplink.flush();
            self.handle_events(timeout.into_iter().chain(patience).min(), uplink)?;
        }
    }

    /// How much longer to wait for the output of processes that the ranks left, if at all.
    fn lingering(&mut self) -> Option<Duration> {
        if self.killed || !self.outputs.iter().any(OutputRelay::any_open) {
            return None;
        }
        let now = Instant::now();
        self.linger_until.get_or_insert(now + LINGER).checked_duration_since(now)
    }

    fn handle_events(
        &mut self,
        timeout: Option<Duration>,
        uplink: &mut Uplink,
    ) -> Result<(), Error> {
        let mut interests = vec![
            uplink.interest(),
            PollFd::new(&self.child_signals, PollFlags::IN),
            self.outputs[0].interest(),
            self.outputs[1].interest(),
            self.pmi.interest(uplink),
        ];
        let optional = [self.pmix.interest(), self.inspection.interest(uplink)].map(|interest| {
            interests.push(interest?);
            Some(interests.len() - 1)
        });
        interests.extend(self.input.interests());
        interests.extend(self.debuggers.interests(uplink));
        interests.extend(self.recording.as_ref().and_then(|it| it.interest(uplink)));
        let first_task = interests.len();
        interests.extend(self.pvm.interests(uplink));
        wait(&mut interests, timeout)?;
        let is_ready = |position: usize| !interests[position].revents().is_empty();
        let [pmix, evidence] = optional.map(|position| position.is_some_and(is_ready));
        let [orders, endings, stdout, stderr, requests] = std::array::from_fn(is_ready);
        let tasks = Vec::from_iter((first_task..interests.len()).map(is_ready));

        self.debuggers.relay(uplink);
        self.pvm.serve(&tasks, &self.pmi.interpreter, uplink);
        // Endings come first: a rank that aborts because another died is not the one to blame.
        if endings {
            self.collect_ranks(uplink);
        }
        for (output, ready) in self.outputs.iter_mut().zip([stdout, stderr]) {
            if ready {
                output.relay_ready(uplink);
            }
        }
        if requests {
            self.pmi.serve_ready(uplink);
        }
        if pmix {
            self.pmix.serve_ready(uplink);
        }
        if evidence {
            self.inspection.relay(uplink);
        }
        while let Some(index) = self.pmi.take_runaway() {
            self.ranks.kill(index);
        }
        if orders { uplink.fill() } else { Ok(()) }
    }

    /// The index of the rank that can be started now, if any.
    fn next_to_start(&self) -> Option<usize> {
        self.ranks.next_to_start().filter(|_| !self.suspended && self.defaults.is_none())
    }

    fn start_some(&mut self) -> Result<(), CannotStart> {
        if let Some(defaults) = &self.defaults
            && let Some(meeting_place) = self.rendezvous.variables(self.ranks.settings())
        {
            self.ranks.set_defaults(&[&defaults[..], &meeting_place].concat())?;
            self.defaults = None;
        }
        for _ in 0..START_BATCH {
            let Some(index) = self.next_to_start() else { break };
            let reads_input = self.stdin.includes(self.numbers[index]);
            let connections = Connections {
                stdin: reads_input.then(|| self.input.connect(index)).transpose()?,
                stdout: self.outputs[0].connect()?,
                stderr: self.outputs[1].connect()?,
                pmi: self.pmi.connect()?,
            };
            self.ranks.start_next(&connections)?;
        }
        Ok(())
    }

    fn collect_ranks(&mut self, uplink: &mut Uplink) {
        self.child_signals.take();
        while let Some((index, ending)) = self.ranks.collect() {
            self.outputs.iter_mut().for_each(|output| output.drain(index, uplink));
            self.pmi.disconnect(index, uplink);
            self.pmix.catch_up(uplink);
            if matches!(ending, Ending::Exit(1..))
                && let Some(line) = self.pmix.explain_failure()
            {
                self.outputs[Stream::Stderr as usize].append(index, line, uplink);
            }
            self.input.disconnect(index);
            uplink.send(&Report::Rank(self.numbers[index], RankEvent::Ended(ending)));
        }
    }

    fn obey(&mut self, order: Order, uplink: &mut Uplink) -> Result<(), Error> {
        match order {
            Order::Start(_) => return Err(Error::Damaged),
            Order::Input(chunk) => self.input.push(chunk),
            Order::InputAwaited => self.input.hurry(),
            Order::Credit(stream, bytes) => self.outputs[stream as usize].credit(bytes),
            Order::Share(entries) => self.pmi.share(entries),
            Order::Hear(Notice::Fence(host, data)) => self.pmix.hear_fence(host, &data),
            Order::Hear(Notice::Invitation(sent)) => self.rendezvous.hear_invitation(&sent, uplink),
            Order::Hear(Notice::Reached(address)) => self.rendezvous.hear_reached(address),
            Order::Answer(rank, answer) => self.pmi.answer(rank, &answer, uplink),
            Order::Inspect(round, inquiry) => {
                self.inspection.ask(round, inquiry, self.ranks.running(), uplink)
            }
            Order::Pvm(PvmOrder::Tell(line, word)) => self.pvm.tell(line, word, &self.ranks),
            Order::Pvm(PvmOrder::Signal { rank, line, signal }) => {
                self.pvm.signal(rank, line, signal, &self.ranks)
            }
            Order::Pvm(PvmOrder::Record(line)) => self.record_task(line, uplink),
            Order::ReadClock => {}
            Order::Look => recording::report_vitals(uplink),
            Order::Time(asked_ns, controller_ns) => self
                .recording
                .iter_mut()
                .for_each(|it| it.hear_time(asked_ns, controller_ns, uplink)),
            Order::Release => {
                self.pmi.release(uplink);
                self.pmix.release(uplink);
            }
            Order::Gdb(order) => self.debuggers.obey(order),
            Order::Signal(number) => {
                // Under gdb, a signal that is to end the job would only stop it.
                if ![libc::SIGUSR1, libc::SIGUSR2].contains(&number) {
                    self.debuggers.dismiss();
                }
                self.pending_signals.extend(Signal::from_named_raw(number));
            }
            Order::Suspend => {
                self.set_suspended(true);
                uplink.send(&Report::Suspended);
            }
            Order::Resume => self.set_suspended(false),
            Order::Terminate => {
                self.ranks.cancel_starts();
                self.debuggers.dismiss();
                self.ranks.signal(Signal::TERM);
                self.ranks.signal(Signal::CONT);
            }
            Order::Kill => {
                self.killed = true;
                self.ranks.cancel_starts();
                self.ranks.signal(Signal::KILL);
                self.debuggers.kill();
            }
        }
        Ok(())
    }

    /// PGPVM2 starts a trace while the job runs.
    fn record_task(&mut self, line: u32, uplink: &mut Uplink) {
        let mode = Mode { traces: true, ..Mode::default() };
        self.recording =
            self.recording.take().or_else(|| Recording::start(mode, self.assignment, uplink).ok());
        let answer =
            self.recording.as_ref().map(|it| Answer::Recorder(it.setting())).ok_or(Code::OutOfRes);
        self.pvm.tell(line, Word::Answer(answer), &self.ranks);
    }

    fn set_suspended(&mut self, suspended: bool) {
        self.suspended = suspended;
        let signal = if suspended { Signal::STOP } else { Signal::CONT };
        self.ranks.signal(signal);
        descendants::signal_all(signal);
    }
}
