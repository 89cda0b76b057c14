//! The conversation with one rank's gdb. It does no I/O.
//!
//! gdb reads nothing while its program runs. So each command is followed by a question for the stack,
//! whose answer says that the command is over, and where it has left the rank.

mod stops;

use crate::command::{ForGdb, Kind, is_motion};
use crate::mi::{self, Record, Value};
use crate::place::{MAX_FRAMES, Place, Stack};
use crate::program::{FAILED_EVENT, FOUND_EVENT, NO_PROGRAM};

const STACK_TOKEN: u32 = 1;
/// An answer is cut short here, and a line of gdb's.
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// The first of these that exists is where a rank is stopped at its start.
const ENTRIES: [&str; 3] = ["MAIN__", "main", "__libc_start_main"];

const SETUP: [&str; 10] = [
    "set confirm off",
    "set pagination off",
    "set width 0",
    "set breakpoint pending on",
    "set unwindonsignal on",
    "set print thread-events off",
    "set print inferior-events off",
    "set filename-display basename",
    "handle SIGSTOP stop nopass",
    "handle SIGCONT nostop noprint pass",
];

/// What a rank wants done.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Errand {
    Say(String),
    Break,
    Halt(u32),
    Wake(u32),
}

/// What gdb has answered to a question of its machine interface, or its error.
pub type Reply = Result<Value, String>;

/// How a command has ended.
#[derive(Debug, Default)]
pub struct Outcome {
    pub text: String,
    pub is_error: bool,
    pub has_run: bool,
    /// Whether it was stopped from outside, short of where it was going.
    pub is_halted: bool,
    pub is_completion: bool,
    pub completions: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum State {
    /// Its gdb has not begun.
    Sought,
    Busy,
    Stopped,
    /// As the words say.
    Ended(String),
    /// It could have no gdb, as the sentence says.
    Lost(String),
}

/// What the next answer about the stack ends.
#[derive(Clone, Copy, Default, PartialEq)]
enum Step {
    #[default]
    Attaching,
    /// Asking whether there is the entry at this position, and setting a breakpoint there.
    Probing(usize),
    Trapping(usize),
    Entering,
    Command,
    /// On the way back to the line that a `next` was interrupted in.
    Returning,
    ChoosingThread,
    Describing,
    /// Questions of muster's own, of which the user sees nothing.
    Inquiring,
}

/// All that belongs to one command.
#[derive(Default)]
struct Work {
    command: ForGdb,
    step: Step,
    /// What gdb has printed in this step.
    text: String,
    error: Option<String>,
    stop: Option<Value>,
    /// The lines that gdb has yet to ask for.
    body: Option<String>,
    /// The line that is being stepped over.
    origin: Option<Place>,
    /// The crash that it was continued from. A handler that only reports one has it happen again.
    crash: Option<(u8, Place)>,
    is_running: bool,
    is_halt_wanted: bool,
    /// What has stopped it, as the start of a sentence.
    cause: String,
    replies: Vec<Reply>,
    outcome: Outcome,
}

pub struct Rank {
    pub state: State,
    pub place: Place,
    /// The exit status that the job deserves for where this rank has stopped or how it has ended.
    pub fault: Option<u8>,
    pub errands: Vec<Errand>,
    pub outcome: Option<Outcome>,
    process: u32,
    is_held: bool,
    thread: String,
    /// Whether it is in a library, and the program's own frame has been selected for the user.
    is_in_callee: bool,
    remarks: String,
    unread: Vec<u8>,
    work: Work,
}

impl Rank {
    pub fn new() -> Rank {
        Rank {
            state: State::Sought,
            place: Place::default(),
            fault: None,
            errands: Vec::new(),
            outcome: None,
            process: 0,
            is_held: false,
            thread: "1".to_owned(),
            is_in_callee: false,
            remarks: String::new(),
            unread: Vec::new(),
            work: Work::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.state, State::Sought | State::Busy)
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.state, State::Ended(_) | State::Lost(_))
    }

    /// Whether it is busy with a command that has let its program run.
    pub fn is_moving(&self) -> bool {
        self.state == State::Busy && self.work.outcome.has_run
    }

    /// Whether it can be halted, and then [go on](Self::go_on) as if it had not been.
    pub fn can_pause(&self) -> bool {
        self.work.command.kind == Kind::Continue || self.work.origin.is_some()
    }

    /// It must be stopped.
    pub fn start(&mut self, command: &ForGdb) {
        let crash = self
            .fault
            .filter(|_| command.kind == Kind::Continue)
            .map(|it| (it, self.place.clone()));
        self.work = Work { command: command.clone(), crash, ..Work::default() };
        if command.kind == Kind::Step {
            let is_own_frame = self.place.level == 0 || self.is_in_callee;
            self.work.origin =
                Some(self.place.clone()).filter(|it| is_own_frame && it.depth.is_some());
        }
        if command.body.is_empty() {
            return self.go_on();
        }
        // If the first line is refused, the others would be taken for commands.
        (self.state, self.work.step) = (State::Busy, Step::Command);
        self.work.body = Some(command.body.clone());
        self.errands.push(Errand::Say(mi::console(&command.line)));
    }

    /// Asks how a line could be completed.
    pub fn complete(&mut self, start: &str) {
        self.work = Work::default();
        self.work.outcome.is_completion = true;
        self.ask(Step::Command, &format!("-complete {}\n", mi::quoted(start)));
    }

    /// It must be stopped. Once it is again, there is a [reply](Self::take_replies) for each question.
    pub fn inquire(&mut self, questions: &[String]) {
        self.work = Work::default();
        self.ask(Step::Inquiring, &(questions.join("\n") + "\n"));
    }

    pub fn take_replies(&mut self) -> Vec<Reply> {
        std::mem::take(&mut self.work.replies)
    }

    /// gdb's number for the selected one.
    pub fn thread(&self) -> &str {
        &self.thread
    }

    /// Runs the last command, or what a halt has left of it.
    pub fn go_on(&mut self) {
        (self.work.is_halt_wanted, self.work.outcome.is_halted) = (false, false);
        let depth = self.place.depth.map(|depth| depth + self.place.level);
        let is_in_callee = self.is_in_callee || self.work.outcome.has_run;
        match self.work.origin.as_ref().and_then(|origin| depth?.checked_sub(origin.depth? + 1)) {
            Some(level) if is_in_callee => self.return_from(level),
            _ => self.ask(Step::Command, &mi::console(&self.work.command.line)),
        }
    }

    /// Stops the program if it runs, or when it next does. It may take several calls.
    pub fn halt(&mut self) {
        self.work.is_halt_wanted = true;
        if self.state == State::Busy && self.work.is_running {
            self.errands.push(Errand::Halt(self.process));
        }
    }

    /// As [`halt`](Self::halt), and ends any other work too.
    pub fn interrupt(&mut self) {
        self.halt();
        let is_at_command = self.state == State::Busy && self.work.step == Step::Command;
        let may_run = self.is_moving() || is_motion(&self.work.command.line);
        if self.state == State::Sought || (is_at_command && !may_run) {
            self.errands.push(Errand::Break);
        }
    }

    pub fn has_crashed(&self) -> bool {
        self.state == State::Stopped && self.fault.is_some()
    }

    pub fn has_remarks(&self) -> bool {
        !self.remarks.is_empty() || self.end_of_remarks().is_some()
    }

    /// The whole lines that gdb has printed while the program runs, as for `dprintf`.
    pub fn take_remarks(&mut self) -> String {
        let end = self.end_of_remarks();
        self.remarks.extend(end.map(|end| self.work.text.drain(..=end)).into_iter().flatten());
        std::mem::take(&mut self.remarks)
    }

    /// Takes what its gdb wrote. No bytes mean that it has ended.
    pub fn handle_bytes(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            let last_words = self.work.text.trim().lines().last().map(|it| format!(": {it}"));
            return self
                .leave(State::Lost(format!("gdb has ended{}", last_words.unwrap_or_default())));
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = (4 * MAX_ANSWER_BYTES).saturating_sub(self.unread.len());
            self.unread.extend(piece.iter().take_while(|&&byte| byte != b'\n').take(room));
            if piece.ends_with(b"\n") {
                let record = mi::parse(&std::mem::take(&mut self.unread));
                if !self.is_gone() {
                    self.handle_record(record);
                }
            }
        }
    }

    /// Has it end or be lost. An end says more than the loss of its gdb.
    pub fn leave(&mut self, state: State) {
        let (State::Ended(words) | State::Lost(words)) = &state else { return };
        if !self.is_gone() {
            self.remarks = self.take_remarks();
            let text = words.clone();
            let is_error = matches!(state, State::Lost(_));
            self.outcome = Some(Outcome { text, is_error, has_run: true, ..Outcome::default() });
            self.state = state;
        }
    }

    /// The report of a stop begins with an empty line, and no other motion's is told from a remark.
    fn end_of_remarks(&self) -> Option<usize> {
        let Work { text, command, is_running, is_halt_wanted, .. } = &self.work;
        let is_plain = *is_running && !is_halt_wanted && command.kind == Kind::Continue;
        let end = text.find("\n\n").or(text.rfind('\n'));
        end.filter(|_| is_plain && !text.starts_with(['\n', '[']))
    }

    fn handle_record(&mut self, record: Record) {
        match record {
            Record::Console(text) if text.trim() == ">" && !self.work.command.body.is_empty() => {
                self.work.body.take().into_iter().for_each(|body| self.ask(Step::Command, &body));
            }
            Record::Console(text) | Record::Log(text) => self.note(&text),
            // An earlier debugger's gdb may have had something left to say.
            Record::Result(..) if self.state == State::Sought => {}
            Record::Result(Some(STACK_TOKEN), _, answer) => self.handle_stack(&Stack::new(&answer)),
            Record::Result(_, class, answer) if self.work.step == Step::Inquiring => {
                let error = (class == "error").then(|| answer.text("msg").to_owned());
                self.work.replies.push(error.map_or(Ok(answer), Err));
            }
            Record::Result(_, class, answer) => {
                self.work.error = (class == "error").then(|| answer.text("msg").to_owned());
                let matches = answer.get("matches").into_iter().flat_map(Value::items);
                self.work.outcome.completions = matches.map(|it| it.as_text().to_owned()).collect();
                self.work.body.take().into_iter().for_each(|_| self.ask(Step::Command, ""));
            }
            Record::Event(class, event) => self.handle_event(&class, event),
            Record::Prompt => {}
        }
    }

    fn handle_event(&mut self, class: &str, event: Value) {
        match class {
            FOUND_EVENT if self.state == State::Sought => {
                self.process = event.text("pid").parse().unwrap_or_default();
                self.is_held = event.text("held") == "true";
                let setup = String::from_iter(SETUP.map(mi::console));
                self.ask(Step::Attaching, &format!("{setup}-target-attach {}\n", self.process));
            }
            FAILED_EVENT => self.leave(match event.text("msg") {
                NO_PROGRAM => State::Ended(NO_PROGRAM.to_owned()),
                sentence => State::Lost(sentence.to_owned()),
            }),
            "running" => {
                self.work.text = self.work.text.replace("Continuing.\n", "");
                (self.work.is_running, self.work.outcome.has_run, self.fault) = (true, true, None);
                if self.work.is_halt_wanted {
                    self.halt();
                }
            }
            "stopped" => (self.work.is_running, self.work.stop) = (false, Some(event)),
            "thread-selected" => self.thread = event.text("id").to_owned(),
            _ => {}
        }
    }

    fn note(&mut self, text: &str) {
        let kept = &mut self.work.text;
        if kept.len() < MAX_ANSWER_BYTES {
            kept.push_str(text);
            if kept.len() >= MAX_ANSWER_BYTES {
                kept.push_str("\n(cut short at 1 MiB)\n");
            }
        }
    }

    fn ask(&mut self, step: Step, lines: &str) {
        (self.state, self.work.step) = (State::Busy, step);
        let question = format!("{STACK_TOKEN}-stack-list-frames 0 {}\n", MAX_FRAMES - 1);
        self.errands.push(Errand::Say(format!("{lines}{question}")));
    }

    fn return_from(&mut self, level: usize) {
        self.ask(
            Step::Returning,
            &format!("-exec-finish --thread {} --frame {level}\n", self.thread),
        );
    }
}
