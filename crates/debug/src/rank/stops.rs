//! What follows once gdb has answered: another step, or the words for the user.

use muster_launch::signal_name;
use muster_wire::Ending;

use super::{ENTRIES, Errand, Rank, State, Step};
use crate::array;
use crate::command::Kind;
use crate::fold::is_source;
use crate::mi::{self, Value};
use crate::place::{Place, Stack};

/// A rank that is stopped at one of these has crashed.
const FATAL_SIGNALS: [i32; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT, libc::SIGSYS];

/// An abort or a fatal error of MPI's would leave no stack to look at, so the rank is stopped at these.
const LAST_CALLS: [&str; 3] = ["MPI_Abort", "PMPI_Abort", "_exit"];

const YAMA_ADVICE: &str = "another tracer has it, or Yama forbids it: then have a script `exec` the \
    program, or set kernel.yama.ptrace_scope to 0";

impl Rank {
    /// Takes the end of its process, which may be a wrapper's.
    pub fn handle_ending(&mut self, ending: Ending) {
        let (words, status) = match ending {
            Ending::Exit(status) => (format!("exited with status {status}"), status),
            Ending::Signal(signal) => {
                (format!("died of {}", signal_name(signal)), 128 + signal as u8)
            }
        };
        self.fault = Some(status).filter(|&status| status != 0);
        self.leave(State::Ended(words));
    }

    pub(super) fn handle_stack(&mut self, stack: &Stack) {
        self.place = stack.place();
        let (error, stop) = (self.work.error.take(), self.work.stop.take());
        let text = std::mem::take(&mut self.work.text);
        match (self.work.step, error, stop) {
            (Step::Attaching, Some(error), _) => {
                let advice = if error.contains("not permitted") { YAMA_ADVICE } else { "" };
                let error = error.trim_end_matches('.');
                let sentence = format!("gdb cannot attach: {error}; {advice}");
                self.leave(State::Lost(sentence.trim_end_matches("; ").to_owned()));
            }
            (Step::Attaching, ..) if self.is_held => {
                self.errands.push(Errand::Wake(self.process));
                self.probe(0);
            }
            (Step::Attaching, ..) => self.settle_in(),
            (Step::Probing(position), Some(_), _) if position + 1 < ENTRIES.len() => {
                self.probe(position + 1);
            }
            (Step::Probing(position), ..) => {
                self.ask(Step::Trapping(position), &hidden_breakpoint(ENTRIES[position]));
            }
            (Step::Trapping(position), error, _) => {
                let plain = error.map(|_| mi::console(&format!("tbreak {}", ENTRIES[position])));
                self.ask(Step::Entering, &(plain.unwrap_or_default() + "-exec-continue\n"));
            }
            (Step::Inquiring, ..) => self.state = State::Stopped,
            (Step::ChoosingThread, ..) => self.describe("stopped"),
            (Step::Describing, ..) => {
                let source = text.lines().last().filter(|it| is_source(it));
                // That is how gdb says that it lacks the file.
                let source = source.filter(|it| !it.contains("\tin ")).unwrap_or_default();
                self.finish(format!("{} {}\n{source}", self.work.cause, self.place.shown()));
            }
            (_, None, Some(stop)) => self.handle_stop(&stop, text, stack),
            (_, Some(error), _) => {
                self.work.outcome.is_error = true;
                self.finish(if text.contains(&error) { text } else { text + &error });
            }
            (_, None, None) if self.work.command.kind == Kind::Backtrace => {
                self.finish(self.trimmed_backtrace(&text));
            }
            (_, None, None) => {
                let hint = array::hint(&self.work.command.line, &text).unwrap_or_default();
                self.finish(text + &hint);
            }
        }
    }

    fn probe(&mut self, position: usize) {
        let question = mi::console(&format!("info address {}", ENTRIES[position]));
        self.ask(Step::Probing(position), &question);
    }

    fn settle_in(&mut self) {
        self.errands.push(Errand::Say(LAST_CALLS.map(hidden_breakpoint).concat()));
        self.describe("stopped");
    }

    fn handle_stop(&mut self, stop: &Value, text: String, stack: &Stack) {
        let (reason, signal) = (stop.text("reason"), stop.text("signal-name"));
        if reason.starts_with("exited") || signal == "SIGSTOP" {
            let is_news = |line: &&str| {
                !line.contains(" signal SIG")
                    && !line.starts_with("[Inferior")
                    && !line.starts_with("[Switching")
            };
            if self.work.step == Step::Command {
                self.remarks += &tidied(text.lines().take_while(is_news));
            }
        }
        let thread = stop.text("thread-id");
        match reason {
            "exited-signalled" => {
                self.fault = fatal_status(signal);
                return self.leave(State::Ended(format!("died of {signal}")));
            }
            "exited" | "exited-normally" => {
                let status = u8::from_str_radix(stop.text("exit-code"), 8).unwrap_or(0);
                return self.handle_ending(Ending::Exit(status));
            }
            // It was sent for an earlier command, which ended by itself first.
            _ if signal == "SIGSTOP" && !self.work.is_halt_wanted => {
                return match self.work.step {
                    Step::Entering => self.ask(Step::Entering, "-exec-continue\n"),
                    _ => self.go_on(),
                };
            }
            _ if signal == "SIGSTOP" => {
                self.work.outcome.is_halted = true;
                // Any thread may take the signal, such as one of the library's.
                return match thread == self.thread {
                    true => self.describe("stopped"),
                    false => {
                        self.ask(Step::ChoosingThread, &format!("-thread-select {}\n", self.thread))
                    }
                };
            }
            _ if !thread.is_empty() => self.thread = thread.to_owned(),
            _ => {}
        }
        let number = stop.text("bkptno");
        match (reason, self.work.step) {
            ("signal-received", _) => {
                self.fault = fatal_status(signal);
                let is_same = |(fault, place): (u8, Place)| {
                    Some(fault) == self.fault && place.frame == self.place.frame
                };
                if self.work.crash.take().is_some_and(is_same) {
                    return self.go_on();
                }
                self.describe(&format!("received {signal} ({})", stop.text("signal-meaning")));
            }
            (_, Step::Entering) => self.settle_in(),
            ("breakpoint-hit", _) if number.starts_with('-') && !self.place.is_in_mpi => {
                let is_news = |line: &&str| !line.contains("reakpoint -");
                self.remarks += &tidied(text.lines().take_while(is_news));
                self.ask(Step::Command, "-exec-continue\n");
            }
            ("breakpoint-hit", _) if number.starts_with('-') => {
                self.fault = Some(1);
                self.describe("stopped");
            }
            _ if self.place.is_in_mpi && self.place.level > 0 && reason.contains("point-") => {
                let is_kept = |line: &&str| {
                    !is_source(line) && !line.contains(") from ") && !line.contains(") at ")
                };
                self.remarks += &tidied(text.lines().filter(is_kept));
                let is_watch = number.is_empty();
                self.describe(&if is_watch {
                    "stopped".into()
                } else {
                    format!("Breakpoint {number},")
                });
            }
            // gdb gives no reason after a function that has no debugging information.
            ("function-finished" | "", Step::Returning) => {
                let origin = self.work.origin.as_ref().map(|it| (it.frame.clone(), it.depth));
                // A call that is the last thing in its line returns to the next one.
                self.work.outcome.is_halted = origin == Some((stack.top(), stack.depth()));
                match self.work.outcome.is_halted && !self.work.is_halt_wanted {
                    true => self.go_on(),
                    false => self.describe("stopped"),
                }
            }
            ("end-stepping-range", _) if self.work.command.kind == Kind::Step => {
                // Ranks that reach a line by different ways are to report it alike.
                let mut lines = text.lines();
                let source = lines.find(|it| is_source(it)).unwrap_or_default();
                self.is_in_callee = false;
                self.finish(format!("stopped in {}\n{source}\n{}", stack.top(), tidied(lines)));
            }
            _ => {
                self.is_in_callee = false;
                self.finish(tidied(text.lines()));
            }
        }
    }

    /// Selects the program's own frame, and has gdb print its line.
    fn describe(&mut self, cause: &str) {
        (self.work.cause, self.is_in_callee) = (cause.to_owned(), self.place.level > 0);
        self.ask(Step::Describing, &mi::console(&format!("frame {}", self.place.level)));
    }

    fn finish(&mut self, text: String) {
        let has_run = self.work.outcome.has_run;
        let mut outcome = std::mem::take(&mut self.work.outcome);
        outcome.text = text;
        (self.state, self.outcome, self.work.outcome.has_run) =
            (State::Stopped, Some(outcome), has_run);
    }

    /// The frames inside MPI differ from moment to moment, so one line stands for them.
    fn trimmed_backtrace(&self, text: &str) -> String {
        let call = self
            .place
            .callee
            .as_ref()
            .filter(|_| self.place.is_in_mpi && self.fault.is_none_or(|it| it < 128));
        let first = format!("#{} ", self.place.level);
        let lines = text.lines().skip_while(|line| call.is_some() && !line.starts_with(&first));
        call.map(|call| format!("in {call}\n")).unwrap_or_default() + &tidied(lines)
    }
}

/// It takes no number from the user's, which only a gdb with Python can do.
fn hidden_breakpoint(function: &str) -> String {
    mi::console(&format!("python gdb.Breakpoint('{function}', internal=True, temporary=True)"))
}

fn fatal_status(name: &str) -> Option<u8> {
    FATAL_SIGNALS.iter().find(|&&it| signal_name(it) == name).map(|&it| 128 + it as u8)
}

/// Leaves out what gdb says of every motion, and addresses that a source line makes needless.
fn tidied<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let is_noise = |line: &str| {
        line.is_empty()
            || [
                "Continuing.",
                "Run till exit",
                "[Switching to",
                "[Thread debugging",
                "Using host libthread",
            ]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let tidy = |line: &str| {
        // Only ranks with several threads name one, and which have them is the library's affair.
        let hit = line.strip_prefix("Thread 1 ").and_then(|it| it.split_once("\" hit "));
        let line = hit.map_or(line, |(_, rest)| rest);
        let address = line
            .split_once("0x")
            .and_then(|(before, rest)| Some((before, rest.split_once(" in ")?)));
        match address.filter(|_| line.contains(") at ") && !is_source(line)) {
            Some((before, (digits, after))) if u64::from_str_radix(digits, 16).is_ok() => {
                format!("{before}{after}\n")
            }
            _ => format!("{line}\n"),
        }
    };
    lines.filter(|line| !is_noise(line)).map(tidy).collect()
}
