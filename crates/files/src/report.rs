//! What became of a transfer.

use std::fmt::Display;
use std::io;
use std::iter::Sum;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// How many notes of one kind are kept for a host. The rest are only counted.
const NOTES_KEPT: usize = 20;
const NOTE_CHARACTERS: usize = 5000;

/// An amount of files. Symbolic links count as files, and folders do not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// How many.
    pub files: u64,
    /// Their sizes' sum.
    pub bytes: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, other: Tally) {
        self.files = self.files.saturating_add(other.files);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }

    pub(crate) fn add_file(&mut self, bytes: u64) {
        self.add(Tally { files: 1, bytes });
    }
}

impl Sum for Tally {
    fn sum<Tallies: Iterator<Item = Self>>(tallies: Tallies) -> Self {
        let mut sum = Self::default();
        tallies.for_each(|tally| sum.add(tally));
        sum
    }
}

/// Sentences for the user, safe to show on a terminal whoever wrote them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    /// The first few.
    pub listed: Vec<String>,
    /// How many there were.
    pub count: u64,
}

impl Notes {
    pub(crate) fn add(&mut self, text: &str) {
        self.count = self.count.saturating_add(1);
        if self.listed.len() < NOTES_KEPT {
            self.listed.push(text.split('\n').map(printable).collect::<Vec<_>>().join("\n"));
        }
    }

    pub(crate) fn add_about(&mut self, path: &Path, what: impl Display) {
        self.add(&format!("{}: {what}", shown(path)));
    }

    pub(crate) fn append(&mut self, other: &Notes) {
        other.listed.iter().for_each(|text| self.add(text));
        let unlisted = other.count.saturating_sub(other.listed.len() as u64);
        self.count = self.count.saturating_add(unlisted);
    }
}

/// What one end of a transfer did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// What is in place.
    pub copied: Tally,
    /// What was left out on purpose.
    pub skipped: Notes,
    /// What went wrong.
    pub errors: Notes,
}

impl Outcome {
    pub(crate) fn append_notes(&mut self, other: &Outcome) {
        self.skipped.append(&other.skipped);
        self.errors.append(&other.errors);
    }
}

/// One host's part in a transfer.
#[derive(Debug, Clone, Default)]
pub struct HostReport {
    /// Its name.
    pub host: String,
    /// What it got or gave.
    pub outcome: Outcome,
    /// How it was lost or not reached, as a whole message that names it.
    pub loss: Option<String>,
    /// The host that wrote the files for it, because the two share the target folder.
    pub written_by: Option<String>,
    /// Whether its target is the source itself, so that nothing had to be copied.
    pub shares_source: bool,
}

impl HostReport {
    /// Whether it did all of its part.
    pub fn succeeded(&self) -> bool {
        self.outcome.errors.count == 0 && self.loss.is_none()
    }
}

/// A whole transfer.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// Each host, in the order given.
    pub hosts: Vec<HostReport>,
    /// What was left out or failed on this machine, for all hosts alike.
    pub here: Outcome,
}

impl Report {
    /// Whether all that was asked for is in place.
    pub fn succeeded(&self) -> bool {
        self.here.errors.count == 0 && self.hosts.iter().all(HostReport::succeeded)
    }
}

/// How far a transfer has come.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    /// What has been sent or received.
    pub done: Tally,
    /// What there was to move at the start.
    pub total: Tally,
}

/// A path as one line of text.
pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// An error's text, without the number that the standard library appends.
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

fn printable(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars().take(NOTE_CHARACTERS) {
        match character.is_control() {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}
