//! Errors and warnings, and users' text within them.

use std::collections::BTreeMap;
use std::fmt;

use muster_batch::Text;

const MAX_WARNINGS: usize = 100;
const MAX_SHOWN_CHARACTERS: usize = 200;

/// Why a file cannot be read.
#[derive(Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The number of the line at fault, from 1, if it is one line.
    pub line: Option<usize>,
    /// That line, safe for a terminal.
    pub text: String,
    /// What is wrong, and what would be right.
    pub cause: String,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "line {line}: {}\n  {}", self.cause, self.text),
            None => formatter.write_str(&self.cause),
        }
    }
}

/// An error that still lacks its line's text.
pub(super) struct Problem {
    pub line: Option<usize>,
    pub cause: String,
}

impl Problem {
    pub fn at(line: usize, cause: impl Into<String>) -> Problem {
        Problem { line: Some(line), cause: cause.into() }
    }
}

/// Each warning once, with the first line that called for it.
#[derive(Default)]
pub(super) struct Warnings {
    lines: BTreeMap<String, usize>,
    has_more: bool,
}

impl Warnings {
    pub fn add(&mut self, line: usize, text: impl Into<String>) {
        let text = text.into();
        if self.lines.len() < MAX_WARNINGS {
            self.lines.entry(text).or_insert(line);
        } else {
            self.has_more |= !self.lines.contains_key(&text);
        }
    }

    /// Whether it is no longer worth the time to word another.
    pub fn is_full(&self) -> bool {
        self.has_more
    }

    pub fn sorted(self) -> Vec<String> {
        let mut all = Vec::from_iter(self.lines);
        all.sort_by_key(|(_, line)| *line);
        let more = self.has_more.then(|| "more warnings are not shown".to_owned());
        all.into_iter().map(|(text, line)| format!("line {line}: {text}")).chain(more).collect()
    }
}

/// As a string, with the marks for a task's numbers spelled out.
pub(super) fn spelled(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(Text::JOB, "$(jobid)").replace(Text::INDEX, "$(index)")
}

/// With no character that a terminal would obey.
pub(super) fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        match character {
            '\t' => safe.push(' '),
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

/// The start of a user's text, made safe for a terminal.
pub(super) fn printable(text: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(text.as_ref().trim_ascii());
    match text.char_indices().nth(MAX_SHOWN_CHARACTERS) {
        Some((end, _)) => escaped(&text[..end]) + "...",
        None => escaped(&text),
    }
}

/// The refusal of `text`, which should have been `wanted`.
pub(super) fn is_not(text: impl AsRef<[u8]>, wanted: &str) -> String {
    format!("`{}` is not {wanted}", printable(text))
}

/// The end of a message about an unknown name, or nothing.
pub(super) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let nearest = muster_cluster::nearest(name, known);
    nearest.map_or(String::new(), |near| format!("; did you mean {}?", printable(near)))
}

/// What `text` stands for among `choices`, in either case.
pub(super) fn choose<Meaning: Copy>(
    text: &str,
    choices: &[(&str, Meaning)],
) -> Result<Meaning, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    found.map(|(_, meaning)| *meaning).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
        is_not(text, &format!("one of {}", names.join(", "))) + &suggestion(text, names)
    })
}
