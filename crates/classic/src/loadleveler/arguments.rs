//! The commands' names and arguments.

use std::ffi::OsString;

use muster_batch::{Hold, TaskView};

use super::{Column, Format, Name, machines, steps};
use crate::words::{Words, is_flag};

const MAX_PRIORITY: u8 = 100;

/// One of the commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tool {
    Submit,
    Queue,
    Status,
    Class,
    Cancel,
    Hold,
    Priority,
}

/// A command line.
#[derive(Debug, PartialEq, Eq)]
pub struct Call {
    /// What `-X` or `--pool` names.
    pub pool: Option<String>,
    /// `-q`: whether to say nothing of a success.
    pub is_quiet: bool,
    /// What is to be done.
    pub request: Request,
}

/// What a command is to do.
#[derive(Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Request {
    Help,
    Version,
    /// The file `-` is standard input.
    Submit(OsString),
    Steps {
        selection: Selection,
        format: Format,
        explains: bool,
    },
    Machines {
        names: Vec<String>,
        format: Format,
    },
    Classes {
        names: Vec<String>,
        is_long: bool,
    },
    Change {
        selection: Selection,
        action: Action,
    },
}

/// What to do to some steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Action {
    Cancel,
    Hold(Hold),
    /// Takes off those of these holds that are there.
    Release(Hold),
    SetPriority(u8),
    AddToPriority(i16),
}

/// Some steps. An empty list leaves none out.
#[derive(Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Selection {
    pub names: Vec<Name>,
    pub users: Vec<String>,
    pub classes: Vec<String>,
}

impl Selection {
    /// Whether it has this task.
    pub fn has(&self, view: &TaskView) -> bool {
        let Selection { names, users, classes } = self;
        (names.is_empty() || names.iter().any(|name| name.covers(view)))
            && (users.is_empty() || users.contains(&view.user))
            && (classes.is_empty() || classes.iter().any(|it| it.eq_ignore_ascii_case(&view.class)))
    }
}

/// The flags of any command, as they are gathered.
#[derive(Default)]
struct Given {
    selection: Selection,
    format: Format,
    operands: Vec<OsString>,
    /// `-s`
    has_s: bool,
    releases: bool,
    priority: Option<Action>,
}

impl Tool {
    /// The command that a link of this name is, and the pool that the rest of the name is.
    pub fn named(link: &str) -> Option<(Tool, Option<&str>)> {
        use Tool::*;
        [Submit, Queue, Status, Class, Cancel, Hold, Priority].into_iter().find_map(|tool| {
            let suffix = link.strip_prefix(tool.name())?;
            Some((tool, Some(suffix).filter(|it| !it.is_empty())))
        })
    }

    /// What its messages start with, whatever its link is called.
    pub fn name(self) -> &'static str {
        self.synopsis().0
    }

    fn synopsis(self) -> (&'static str, &'static str) {
        match self {
            Tool::Submit => ("llsubmit", "[-q] FILE | -"),
            Tool::Queue => (
                "llq",
                "[-l | -f %FIELD... | -r %FIELD...] [-s] [-x] [-u USER...] [-c CLASS...] [[-j] ID...]",
            ),
            Tool::Status => ("llstatus", "[-l | -f %FIELD... | -r %FIELD...] [HOST...]"),
            Tool::Class => ("llclass", "[-l] [CLASS...]"),
            Tool::Cancel => ("llcancel", "[-q] [-u USER...] [ID...]"),
            Tool::Hold => ("llhold", "[-q] [-r] [-s] [-u USER...] [ID...]"),
            Tool::Priority => ("llprio", "[-q] +N | -N | -p N  ID..."),
        }
    }

    /// One line on its arguments.
    pub fn usage(self) -> String {
        format!("usage: {} [-H] [-v] [-X POOL] {}", self.name(), self.synopsis().1)
    }

    /// Reads its arguments, on the machine called `host`.
    pub fn parse(self, arguments: &[OsString], host: &str) -> Result<Call, String> {
        let (mut words, mut given) = (Words::new(arguments), Given::default());
        let mut call = Call { pool: None, is_quiet: false, request: Request::Help };
        while let Some(word) = words.peek().map(|word| word.to_string_lossy().into_owned()) {
            let is_change = self == Tool::Priority && word.starts_with(['+', '-']);
            if let Some(amount) = word.parse().ok().filter(|_| is_change) {
                given.priority = Some(Action::AddToPriority(amount));
                words.take();
                continue;
            }
            match if word == "-" { None } else { words.flag()? }.as_deref() {
                None => given.operands.extend(words.take()),
                Some("H" | "?" | "help") => return Ok(call),
                Some("v" | "version") => return Ok(Call { request: Request::Version, ..call }),
                Some("X" | "pool") => call.pool = Some(words.text()?),
                Some("q") => call.is_quiet = true,
                Some(flag) => self.read_flag(flag, &mut words, &mut given, host)?,
            }
        }
        Ok(Call { request: self.request(given, host)?, ..call })
    }

    fn read_flag(
        self,
        flag: &str,
        words: &mut Words,
        given: &mut Given,
        host: &str,
    ) -> Result<(), String> {
        use Tool::*;
        let is_no_id = |word: &str| Name::parse(word, host).is_none();
        match (self, flag) {
            (Queue | Status | Class, "l") => given.format = Format::Long,
            (Queue | Status, "f") => given.format = Format::Chosen(self.columns(words)?),
            (Queue | Status, "r") => given.format = Format::Raw(self.columns(words)?),
            (Queue | Cancel | Hold, "u") => given.selection.users.extend(list(words, is_no_id)?),
            (Queue, "c") => given.selection.classes.extend(list(words, is_no_id)?),
            (Queue, "j") => given.operands.push(words.value()?),
            // It asks the job's own machine for more, and here the manager knows all.
            (Queue, "x") => {}
            (Queue | Hold, "s") => given.has_s = true,
            (Hold, "r") => given.releases = true,
            (Priority, "p") => {
                let read = |text: &str| text.parse().ok().filter(|it| *it <= MAX_PRIORITY);
                let priority = words.read(|text| read(text).ok_or("it goes from 0 to 100"))?;
                given.priority = Some(Action::SetPriority(priority));
            }
            _ => return Err(words.unknown()),
        }
        Ok(())
    }

    fn columns(self, words: &mut Words) -> Result<Vec<Column>, String> {
        let known: &[Column] =
            if self == Tool::Queue { &steps::COLUMNS } else { &machines::COLUMNS };
        let find = |word: &str| {
            known.iter().find(|it| word.strip_prefix('%') == Some(it.code)).copied().ok_or_else(
                || {
                    let codes = Vec::from_iter(known.iter().map(|it| it.code)).join(" %");
                    format!("{word} is not a field; these are: %{codes}")
                },
            )
        };
        list(words, |word| word.starts_with('%'))?.iter().map(|word| find(word)).collect()
    }

    fn request(self, given: Given, host: &str) -> Result<Request, String> {
        let Given { mut selection, format, mut operands, has_s, releases, priority } = given;
        let names = Vec::from_iter(operands.iter().map(|it| it.to_string_lossy().into_owned()));
        let action = match self {
            Tool::Submit if operands.len() == 1 => return Ok(Request::Submit(operands.remove(0))),
            Tool::Submit => return Err("name one job file, or - for standard input".to_owned()),
            Tool::Status => return Ok(Request::Machines { names, format }),
            Tool::Class => return Ok(Request::Classes { names, is_long: format == Format::Long }),
            Tool::Queue => None,
            Tool::Cancel => Some(Action::Cancel),
            Tool::Hold if releases => Some(Action::Release(Hold { user: !has_s, system: true })),
            Tool::Hold => Some(Action::Hold(Hold { user: !has_s, system: has_s })),
            Tool::Priority => Some(priority.ok_or("give a priority with -p N, +N or -N")?),
        };
        for word in names {
            let wrong = || format!("{word} is not an id, such as host.17, host.17.0 or 17");
            selection.names.push(Name::parse(&word, host).ok_or_else(wrong)?);
        }
        match action {
            None if has_s => Ok(Request::Steps { selection, format: Format::Long, explains: true }),
            None => Ok(Request::Steps { selection, format, explains: false }),
            Some(_) if selection == Selection::default() => {
                Err("no job is named; llq lists them".to_owned())
            }
            Some(action) => Ok(Request::Change { selection, action }),
        }
    }
}

impl Action {
    /// What the command prints when it is done.
    pub fn confirmation(self) -> String {
        let (tool, word) = match self {
            Action::Cancel => (Tool::Cancel, "Cancel"),
            Action::Hold(_) | Action::Release(_) => (Tool::Hold, "Hold"),
            Action::SetPriority(_) | Action::AddToPriority(_) => (Tool::Priority, "Priority"),
        };
        format!("{}: {word} command has been sent to the central manager.", tool.name())
    }
}

/// A flag's value, and the words after it for as long as they `belong`. One word may hold several.
fn list(words: &mut Words, belongs: impl Fn(&str) -> bool) -> Result<Vec<String>, String> {
    let mut text = String::new();
    let is_next = |words: &Words, belongs: &dyn Fn(&str) -> bool| {
        words.peek().is_some_and(|it| !is_flag(it) && belongs(&it.to_string_lossy()))
    };
    while is_next(words, &|word| text.is_empty() || belongs(word)) {
        text = text + " " + &words.text()?;
    }
    let items = Vec::from_iter(text.split_whitespace().map(str::to_owned));
    if items.is_empty() { Err(format!("{} lacks a value", words.written())) } else { Ok(items) }
}
