//! Tells a definition's forms apart.

use crate::{Definition, Error, from_pse, pse};

/// How a definition is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// muster's own.
    Toml,
    /// The database of Digital's Parallel Software Environment.
    Pse,
}

impl Format {
    /// Judges by the first line that is not a comment. What is neither counts as TOML.
    pub fn of(text: &str) -> Format {
        let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        if first.is_some_and(pse::is_its_line) { Format::Pse } else { Format::Toml }
    }

    /// Reads and checks `text`, and says what in it has no effect.
    pub fn read(self, text: &str) -> Result<(Definition, Vec<String>), Error> {
        match self {
            Format::Toml => Ok((Definition::parse(text)?, Vec::new())),
            Format::Pse => from_pse(text),
        }
    }
}
