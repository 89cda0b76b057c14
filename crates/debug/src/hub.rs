//! The loop between a session, its seats and the job's controller.

mod desk;

use std::fs::File;
use std::io::{IsTerminal, stdin};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use muster_agent::signals::SignalQueue;
use muster_wire::{Channel, GdbNews, GdbOrder, Glimpse, Request};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::console::{FromConsole, ToConsole};
use crate::own_run::OwnRun;
use crate::session::{Effect, MAIN, Parting, Session};
use crate::{Options, windows};
use desk::{Desk, Input, is_attended};

type Line = Channel<Request, Glimpse>;

/// How long a run may take to greet its caller, and its gdbs to leave.
const PATIENCE: Duration = Duration::from_secs(10);

/// That of a run that has been killed at the debugger's wish.
const KILLED: u8 = 128 + libc::SIGKILL as u8;

struct Hub<'a> {
    options: &'a Options,
    /// `None` once the run has ended.
    line: Option<Line>,
    run: Option<OwnRun>,
    signals: SignalQueue,
    /// How many gdbs have yet to end.
    gdb_count: usize,
}

/// Debugs the job that `run` starts, in a copy of this process. It returns the status to exit with.
///
/// # Safety
///
/// The process must have no other thread.
pub unsafe fn launch(options: &Options, run: impl FnOnce() -> u8) -> Result<u8> {
    options.has_windows.then(windows::check).transpose()?;
    let is_input_taken = !options.is_unattended || stdin().is_terminal();
    let input = options.input.as_deref().or(is_input_taken.then_some("/dev/null".as_ref()));
    let open = |path| {
        File::open(path).with_context(|| format!("cannot read {}", std::path::Path::display(path)))
    };
    // SAFETY: the caller vouches for it.
    let mut run = unsafe { OwnRun::fork(input.map(open).transpose()?, is_attended(options), run) }?;
    match run.call()? {
        Some(line) => Hub::new(options, line, Some(run))?.run(),
        None => Ok(run.status().unwrap_or_default()),
    }
}

/// Debugs the running job at the end of `line`. It returns the status to exit with.
pub fn attach(options: &Options, line: Line) -> Result<u8> {
    options.has_windows.then(windows::check).transpose()?;
    Hub::new(options, line, None)?.run()
}

impl<'a> Hub<'a> {
    fn new(options: &'a Options, line: Line, run: Option<OwnRun>) -> Result<Hub<'a>> {
        let heeded = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGCHLD];
        let heeded = heeded
            .into_iter()
            .filter(|&it| it != libc::SIGHUP || !muster_agent::signals::is_ignored(it));
        let signals = SignalQueue::new(&Vec::from_iter(heeded))?;
        Ok(Hub { options, line: Some(line), run, signals, gdb_count: 0 })
    }

    fn run(mut self) -> Result<u8> {
        let (parting, verdict) =
            self.debug().unwrap_or_else(|error| (Parting::Failed(format!("{error:#}")), 0));
        let kills = match parting {
            Parting::Quit(_) | Parting::Failed(_) => self.run.is_some(),
            Parting::Detach | Parting::RunOut => false,
            Parting::Kill => true,
        };
        self.send(if kills { Request::Kill } else { Request::Gdb(GdbOrder::Detach) });
        if parting == Parting::Detach {
            let sequel = if self.run.is_some() {
                "here, until it ends or Ctrl-C ends it"
            } else {
                "without gdb"
            };
            eprintln!("muster: the job runs on {sequel}");
        }
        let status = self.see_out().filter(|&status| status != 0 && !(kills && status == KILLED));
        match parting {
            Parting::Failed(sentence) => Err(anyhow!(sentence)),
            Parting::Quit(Some(status)) => Ok(status),
            _ => Ok(status.unwrap_or(verdict)),
        }
    }

    /// Gives the status that a script would have too.
    fn debug(&mut self) -> Result<(Parting, u8)> {
        let Some(size) = self.hear_size()? else { return Ok((Parting::RunOut, 0)) };
        let ranks = Session::choose(size, &self.options.ranks).map_err(anyhow::Error::msg)?;
        let mut desk = Desk::open(self.options, &ranks)?;
        let mut session =
            Session::new(size, &ranks, self.options.gdb.clone(), self.options.has_windows);
        session.has_begun = self.run.is_none();
        self.gdb_count = ranks.len();
        let started = Instant::now();
        loop {
            let deadline = session.turn(started.elapsed());
            while let Some(effect) = session.poll() {
                match effect {
                    Effect::Order(order) => self.send(Request::Gdb(order)),
                    Effect::Show(seat, text) => desk.show(seat, text.into()),
                    Effect::Prompt(seat, prompt) => desk.prompt(seat, prompt),
                    Effect::Completions(seat, lines) => {
                        desk.send(seat, &ToConsole::Completions(lines))
                    }
                }
            }
            if let Some(parting) = session.parting.take() {
                let fault = session.fault().filter(|_| parting != Parting::Detach);
                let verdict = fault.unwrap_or(session.has_erred.into());
                return Ok((parting, if is_attended(self.options) { 0 } else { verdict }));
            }
            let timeout = deadline.map(|time| time.saturating_sub(started.elapsed()));
            self.wait(Some(&desk), if desk.has_input() { Some(Duration::ZERO) } else { timeout });
            self.serve(&mut session, &mut desk, started.elapsed())?;
        }
    }

    fn serve(&mut self, session: &mut Session, desk: &mut Desk, now: Duration) -> Result<()> {
        if desk.has_room() {
            self.run.iter_mut().for_each(|run| desk.show(MAIN, run.read()));
            self.hear()?.into_iter().for_each(|glimpse| {
                if let Glimpse::Gdb(news) = glimpse {
                    session.handle_news(news, now);
                }
            });
        }
        if self.line.is_none() {
            session.parting.get_or_insert(Parting::RunOut);
        }
        while let Some(received) = self.signals.take() {
            match received.signal {
                libc::SIGCHLD => {}
                libc::SIGINT if is_attended(self.options) && !self.options.has_windows => {
                    desk.cancel_commands();
                    // The terminal has shown ^C.
                    desk.show(MAIN, b"\n".into());
                    session.handle_interrupt(MAIN, false, now);
                }
                signal => session.parting = Some(Parting::Quit(Some(128 + signal as u8))),
            }
        }
        for input in desk.take()? {
            match input {
                Input::Scripted(line) => session.handle_line(MAIN, &line, false, now),
                Input::Console(seat, FromConsole::Line(line)) => {
                    session.handle_line(seat, &line, true, now)
                }
                Input::Console(seat, FromConsole::Interrupt(ends_prompt)) => {
                    desk.cancel_commands();
                    session.handle_interrupt(seat, ends_prompt, now);
                }
                Input::Console(seat, FromConsole::Complete(start)) => {
                    session.handle_completion(seat, &start, now)
                }
                Input::Console(MAIN, FromConsole::End) => session.handle_end_of_lines(),
                Input::Console(seat, FromConsole::End) => desk.close(seat),
                Input::Console(_, FromConsole::Seat(_)) => {}
            }
        }
        Ok(())
    }

    /// How many ranks the job has, unless it has ended.
    fn hear_size(&mut self) -> Result<Option<u32>> {
        let give_up_at = Instant::now() + PATIENCE;
        while self.line.is_some() {
            if let Some(Glimpse::Run(_, size)) = self.hear()?.first() {
                return Ok(Some(*size));
            }
            let Some(left) = give_up_at.checked_duration_since(Instant::now()) else {
                bail!(
                    "the run does not answer; if it has been suspended, resume it with `fg` or `bg`"
                );
            };
            let interests = self.line.iter().map(Channel::interest);
            let _ = poll(&mut Vec::from_iter(interests), Timespec::try_from(left).ok().as_ref());
        }
        Ok(None)
    }

    /// Waits for the end of its own run, and gives that one's status. Of another it awaits only the gdbs' leaving.
    fn see_out(&mut self) -> Option<u8> {
        let give_up_at = Instant::now() + PATIENCE;
        loop {
            let _ = self.hear();
            let signal = self.signals.take().map(|it| it.signal).filter(|&it| it != libc::SIGCHLD);
            let Some(run) = &mut self.run else {
                let is_due = self.line.is_some() && self.gdb_count > 0 && signal.is_none();
                self.wait(
                    None,
                    Some(give_up_at.checked_duration_since(Instant::now()).filter(|_| is_due)?),
                );
                continue;
            };
            signal.into_iter().for_each(|signal| run.signal(signal));
            let status = run.status();
            run.pass_output_on();
            if status.is_some() {
                return status;
            }
            self.wait(None, None);
        }
    }

    fn hear(&mut self) -> Result<Vec<Glimpse>> {
        let Some(line) = &mut self.line else { return Ok(Vec::new()) };
        line.flush();
        let is_open = line.fill().is_ok();
        let glimpses =
            Result::<Vec<_>, _>::from_iter(std::iter::from_fn(|| line.receive().transpose()));
        self.line.take_if(|_| !is_open || glimpses.is_err());
        for glimpse in glimpses.iter().flatten() {
            self.gdb_count = match glimpse {
                Glimpse::Gdb(GdbNews::Taken) => 0,
                Glimpse::Gdb(GdbNews::Said(_, bytes)) if !bytes.is_empty() => continue,
                Glimpse::Gdb(GdbNews::Said(..) | GdbNews::Lacks(..) | GdbNews::Left(_)) => {
                    self.gdb_count.saturating_sub(1)
                }
                _ => continue,
            };
        }
        glimpses.context("cannot understand the run")
    }

    fn send(&mut self, request: Request) {
        if let Some(line) = &mut self.line {
            line.send(&request);
            line.flush();
        }
    }

    fn wait(&self, desk: Option<&Desk>, timeout: Option<Duration>) {
        let mut interests = vec![PollFd::new(&self.signals, PollFlags::IN)];
        interests.extend(desk.into_iter().flat_map(Desk::interests));
        if desk.is_none_or(Desk::has_room) {
            interests.extend(self.line.iter().map(Channel::interest));
            interests.extend(self.run.as_ref().and_then(OwnRun::interest));
        }
        let _ = poll(&mut interests, timeout.and_then(|it| Timespec::try_from(it).ok()).as_ref());
    }
}
