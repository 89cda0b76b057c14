//! What a user types: muster's own commands, and what it has to know of gdb's.

use std::str::FromStr;
use std::time::Duration;

use muster_job::RankSet;
use muster_wire::MAX_GDB_INPUT_BYTES;

use crate::array::Request;

/// It leaves room for the quoting.
const MAX_COMMAND_BYTES: usize = MAX_GDB_INPUT_BYTES / 2 - 256;

/// A stack that has overflowed would take minutes.
const PLAIN_BACKTRACE: &str = "backtrace 100";

pub const HELP: &str = "\
Any command of gdb's goes to the chosen ranks, and equal answers are shown once.
  ranks 0-3,7            choose these ranks; `ranks all` chooses every one
  ranks 0-3,7 COMMAND    give one command to these ranks
  status                 say where each rank is
  array u(1:4, 7)        show a section of a distributed array; or `array a[0:3][2]`
  continue &             let the ranks run, and keep the prompt
  wait                   wait until they have stopped by themselves
  interrupt              stop them; Ctrl-C stops all
  patience SECONDS       how long busy ranks may run on once another has stopped
  detach                 leave the job running
  kill                   end the job
  quit [STATUS]          end a job that muster debug started, or else detach
`help WORD` is gdb's help.
";

/// Some ranks, as in `0-3,7`, or `all`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice(pub(crate) Option<RankSet>);

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Nothing,
    Choose,
    Status,
    Array(Request),
    Help,
    Interrupt,
    Wait,
    Patience(Duration),
    Detach,
    Kill,
    Quit(Option<u8>),
    /// gdb's `run` or, if it is not to go on, `start`.
    Run {
        goes_on: bool,
    },
    Gdb(ForGdb),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ForGdb {
    pub line: String,
    /// The further lines of `commands` or its like, through the last `end`.
    pub body: String,
    pub kind: Kind,
    pub is_in_background: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Continue,
    /// A plain `next` or `step`.
    Step,
    /// A plain `backtrace`.
    Backtrace,
    /// It prints numbers in a format that the user chose.
    Exact,
    #[default]
    Other,
}

/// Gathers lines into commands.
#[derive(Default)]
pub struct Reader {
    lines: Vec<String>,
    /// For each `end` that is due, whether it ends a text in another language.
    open_blocks: Vec<bool>,
    is_continued: bool,
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Choice, String> {
        let run = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last).then_some((0, first, last))
        };
        match text.split(',').map(run).collect::<Option<Vec<_>>>() {
            _ if text.eq_ignore_ascii_case("all") => Ok(Choice(None)),
            Some(runs) => Ok(Choice(Some(RankSet::of_runs(runs)))),
            None => Err(format!("{text:?} names no ranks; write all, or a list such as 0-3,7")),
        }
    }
}

/// The lines of a script, or why it is none.
pub fn script_lines(bytes: &[u8]) -> Result<Vec<String>, &'static str> {
    if bytes.contains(&0) {
        return Err("it is not text in UTF-8; save it so");
    }
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    Ok(text
        .trim_start_matches('\u{feff}')
        .split_terminator(['\n', '\r'])
        .map(str::to_owned)
        .collect())
}

impl Reader {
    pub fn wants_more(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Gives a command once `line` completes one, with the ranks that it names.
    pub fn take(&mut self, line: &str) -> Option<Result<(Option<Choice>, Command), String>> {
        let start = std::mem::take(&mut self.is_continued).then(|| self.lines.pop()).flatten();
        let mut line = start.unwrap_or_default() + line.trim_start_matches('\u{feff}').trim_end();
        self.is_continued = line.ends_with('\\') && !line.trim_start().starts_with('#');
        if self.is_continued {
            line.pop();
        } else {
            self.follow_blocks(&line);
        }
        self.lines.push(line);
        if self.lines.iter().map(|line| line.len() + 1).sum::<usize>() > MAX_COMMAND_BYTES {
            *self = Reader::default();
            return Some(Err(format!(
                "a command can have at most {MAX_COMMAND_BYTES} bytes; put it in a file, and `source` that"
            )));
        }
        let is_whole = !self.is_continued && self.open_blocks.is_empty();
        is_whole.then(|| parse(&std::mem::take(&mut self.lines)))
    }

    fn follow_blocks(&mut self, line: &str) {
        let line = if self.lines.is_empty() { split_choice(line).1 } else { line };
        match first_word(line) {
            ("end", "") => drop(self.open_blocks.pop()),
            _ if self.open_blocks.last() == Some(&true) => {}
            ("python" | "py" | "guile", "") | ("document", _) => self.open_blocks.push(true),
            ("define" | "if" | "while", _) => self.open_blocks.push(false),
            (word, _) if abbreviates(word, "commands", 4) => self.open_blocks.push(false),
            _ => {}
        }
    }
}

fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word, rest.trim_start())
}

fn abbreviates(word: &str, command: &str, shortest: usize) -> bool {
    word.len() >= shortest && command.starts_with(word)
}

/// The list of ranks that a line starts with, and the rest.
fn split_choice(line: &str) -> (Option<&str>, &str) {
    let ("rank" | "ranks" | "focus" | "on", rest) = first_word(line) else { return (None, line) };
    let is_listed = |it: char| it.is_ascii_digit() || ",- ".contains(it);
    let (list, rest) = match rest.find(|it| !is_listed(it)).unwrap_or(rest.len()) {
        0 => first_word(rest),
        length => rest.split_at(length),
    };
    (Some(list.trim()), rest.trim_start_matches(':'))
}

fn parse(lines: &[String]) -> Result<(Option<Choice>, Command), String> {
    let (list, line) = split_choice(&lines[0]);
    let choice = list.filter(|list| !list.is_empty()).map(str::parse).transpose()?;
    let (word, rest) = first_word(line);
    let is = |command, shortest| abbreviates(word, command, shortest);
    let command = match word {
        "" if choice.is_some() => Command::Choose,
        "" if list.is_some() => Command::Status,
        _ if word.is_empty() || word.starts_with('#') => Command::Nothing,
        "status" => Command::Status,
        "array" => Command::Array(rest.parse()?),
        "interrupt" | "halt" => Command::Interrupt,
        "wait" => Command::Wait,
        "patience" => {
            let seconds = rest.trim_end_matches('s').parse().ok().filter(|&it: &f64| it <= 1e6);
            let time = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
            Command::Patience(
                time.ok_or("patience takes 0 to 1000000 seconds, as in `patience 30`")?,
            )
        }
        _ if is("help", 1) && rest.is_empty() => Command::Help,
        _ if is("quit", 1) || word == "exit" => {
            let status = Some(rest).filter(|it| !it.is_empty()).map(str::parse).transpose();
            Command::Quit(status.or(Err("quit takes a status from 0 to 255"))?)
        }
        _ if choice.is_some() && (is("detach", 3) || is("kill", 1)) => {
            return Err(format!("{word} is for the whole job, so it takes no ranks"));
        }
        _ if is("detach", 3) => Command::Detach,
        _ if is("kill", 1) => Command::Kill,
        _ if (is("run", 1) || word == "start") && !rest.is_empty() => {
            return Err("the program has its arguments already; give them to muster debug".into());
        }
        _ if is("run", 1) || word == "start" => Command::Run { goes_on: word != "start" },
        _ if is("attach", 2) || is("target", 3) || is("disconnect", 4) || word == "starti" => {
            return Err(format!("each gdb stays with its rank, so there is no `{word}`"));
        }
        _ if ["tui", "layout", "edit", "pi", "python-interactive"].contains(&word)
            || (is("shell", 3) || word == "!") && rest.is_empty() =>
        {
            return Err(format!("`{word}` needs a terminal, which a rank's gdb does not have"));
        }
        _ => Command::Gdb(for_gdb(line.trim(), &lines[1..])),
    };
    Ok((choice, command))
}

fn for_gdb(whole: &str, body: &[String]) -> ForGdb {
    let (word, rest) = first_word(whole);
    if let Some(script) = whole.strip_prefix('!').or(abbreviates(word, "shell", 3).then_some(rest))
    {
        // Its input would be the commands that follow.
        let line = format!("shell exec </dev/null; {script}");
        return ForGdb { line, kind: Kind::Exact, ..ForGdb::default() };
    }
    let foreground = whole.strip_suffix('&').map(str::trim_end).filter(|it| is_motion(it));
    let line = foreground.unwrap_or(whole);
    let kind = match first_word(line) {
        (word, "") if word == "c" || word == "fg" || abbreviates(word, "continue", 4) => {
            Kind::Continue
        }
        ("n" | "next" | "s" | "step", "") => Kind::Step,
        ("bt" | "backtrace" | "where", "") => Kind::Backtrace,
        ("x" | "printf" | "echo" | "python", _) => Kind::Exact,
        (word, rest) if word.contains('/') || rest.starts_with('/') => Kind::Exact,
        ("i" | "info", rest) if abbreviates(first_word(rest).0, "registers", 1) => Kind::Exact,
        _ => Kind::Other,
    };
    let body = body.iter().flat_map(|line| [line, "\n"]).collect();
    let line = if kind == Kind::Backtrace { PLAIN_BACKTRACE } else { line };
    ForGdb { line: line.to_owned(), body, kind, is_in_background: foreground.is_some() }
}

/// A line's command, without the ranks that it is for.
pub fn without_ranks(line: &str) -> &str {
    let command = split_choice(line).1.trim();
    // Blanks at the end count for completion.
    &line[line.trim_end().len() - command.len()..]
}

/// Whether a line lets the program run.
pub fn is_motion(line: &str) -> bool {
    let word = first_word(split_choice(line).1).0;
    let motions =
        [("continue", 4), ("next", 4), ("step", 4), ("finish", 3), ("until", 3), ("advance", 3)];
    ["c", "fg", "n", "s", "u", "ni", "si", "nexti", "stepi"].contains(&word)
        || motions.iter().any(|&(command, shortest)| abbreviates(word, command, shortest))
}

#[cfg(test)]
mod tests;
