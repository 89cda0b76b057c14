//! The checked-in list of the tests that fail, each with its reason.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// The test asks for something that the standard does not promise.
    NotStandard,
    Ours,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub blame: Blame,
    /// It passes now and then, so a pass is no news.
    pub depends_on_timing: bool,
}

pub struct Expected(BTreeMap<String, Entry>);

impl Expected {
    /// Reads lines of `NAME not-standard|ours[,timing] REASON`.
    pub fn parse(text: &str) -> Result<Self> {
        let mut entries = BTreeMap::new();
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let mut words = line.split_whitespace();
            let Some(name) = words.next().filter(|name| !name.starts_with('#')) else { continue };
            let entry = entry(words).with_context(|| format!("line {number}"))?;
            let is_new = entries.insert(name.to_owned(), entry).is_none();
            ensure!(is_new, "line {number}: {name} is listed twice");
        }
        Ok(Self(entries))
    }

    pub fn of(&self, test: &str) -> Option<Entry> {
        self.0.get(test).copied()
    }
}

fn entry<'a>(mut words: impl Iterator<Item = &'a str>) -> Result<Entry> {
    let kind = words.next().unwrap_or_default().to_ascii_lowercase();
    let steady = kind.trim_end_matches(",timing");
    let blame = match steady {
        "not-standard" => Blame::NotStandard,
        "ours" => Blame::Ours,
        _ => bail!("the second word must be not-standard or ours, with ,timing if it may pass"),
    };
    ensure!(words.next().is_some(), "the reason is missing");
    Ok(Entry { blame, depends_on_timing: steady != kind })
}

#[cfg(test)]
mod tests {
    use super::{Blame, Entry, Expected};

    #[test]
    fn a_list_reads_the_same_however_an_editor_saved_it() {
        let list = Expected::parse("\u{feff}# why\r\n\r\n a/b\tOurs,Timing  it races\r\n").unwrap();
        assert_eq!(list.of("a/b"), Some(Entry { blame: Blame::Ours, depends_on_timing: true }));
        assert_eq!(list.of("a"), None);
    }

    #[test]
    fn an_entry_needs_a_kind_a_reason_and_a_name_of_its_own() {
        for (text, complaint) in [
            ("a ours", "line 1: the reason is missing"),
            ("\na slow and bad", "line 2: the second word"),
            ("a ours x\na ours y", "line 2: a is listed twice"),
        ] {
            let error = format!("{:#}", Expected::parse(text).err().unwrap());
            assert!(error.starts_with(complaint), "{error}");
        }
    }
}
