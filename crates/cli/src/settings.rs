//! A user's settings. A flag beats a variable, and a variable beats the file.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use muster_slurm::handoff::{Class, Names};
use serde::Deserialize;

const FORMAT: i64 = 1;
const MOST_BYTES: usize = 1 << 20;
const DESTINATION_VARIABLE: &str = "MUSTER_SUBMIT_TO";

/// Which queue takes batch jobs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(try_from = "String")]
pub enum Destination {
    #[default]
    Pool,
    Slurm,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "format")]
    _format: i64,
    submit_to: Destination,
    slurm: Slurm,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Slurm {
    classes: BTreeMap<String, ClassForm>,
    accounts: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a partition's name, or { partition = \"NAME\", qos = \"NAME\" }")]
enum ClassForm {
    Partition(String),
    Both { partition: Option<String>, qos: Option<String> },
}

/// Read first, since a newer format's keys would be reported as unknown.
#[derive(Deserialize)]
struct Version {
    format: Option<i64>,
}

impl Settings {
    /// The defaults, if there is no file.
    pub fn read() -> Result<Settings> {
        let Some(path) = path() else { return Ok(Settings::default()) };
        let settings = match muster_agent::read_start(&path, MOST_BYTES + 1) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Settings::default()),
            bytes => bytes.map_err(Into::into).and_then(|bytes| Settings::parse(&bytes)),
        };
        settings.with_context(|| format!("cannot read the settings in {}", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Settings> {
        ensure!(bytes.len() <= MOST_BYTES, "the file is longer than 1 MiB");
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.context("it is not plain text: save it as UTF-8")?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let placed = |error: toml::de::Error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let number = before.iter().filter(|&&byte| byte == b'\n').count();
            let line = text.lines().nth(number).unwrap_or_default().trim();
            anyhow!("line {}, {line:.80?}: {}", number + 1, error.message())
        };
        match toml::from_str::<Version>(&text).map_err(placed)?.format {
            None | Some(FORMAT) => toml::from_str(&text).map_err(placed),
            Some(other) => bail!("its format is {other}, and this muster reads format {FORMAT}"),
        }
    }

    pub fn slurm_names(self) -> Names {
        let class = |form| match form {
            ClassForm::Partition(partition) => Class { partition, qos: String::new() },
            ClassForm::Both { partition, qos } => {
                Class { partition: partition.unwrap_or_default(), qos: qos.unwrap_or_default() }
            }
        };
        let classes = self.slurm.classes.into_iter().map(|(name, form)| (name, class(form)));
        Names { classes: classes.collect(), accounts: self.slurm.accounts }
    }
}

impl Destination {
    /// Where jobs go if no flag says.
    pub fn by_default() -> Result<Destination> {
        match std::env::var_os(DESTINATION_VARIABLE).filter(|word| !word.is_empty()) {
            Some(word) => Destination::try_from(word.to_string_lossy().into_owned())
                .map_err(|problem| anyhow!("{DESTINATION_VARIABLE}: {problem}")),
            None => Ok(Settings::read()?.submit_to),
        }
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(word: String) -> Result<Destination, String> {
        Destination::from_str(word.trim(), true)
            .map_err(|_| format!("jobs go to \"pool\" or \"slurm\", not to {word:?}"))
    }
}

fn path() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let folder = match variable("MUSTER_HOME") {
        Some(home) => home.join("config"),
        // The specification says to ignore a relative path.
        None => variable("XDG_CONFIG_HOME")
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(variable("HOME")?.join(".config")))?
            .join("muster"),
    };
    Some(folder.join("settings.toml"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_gives_the_queue_and_slurms_names() {
        let text = "\u{feff}format = 1\r\nsubmit_to = 'Slurm'\r\n[slurm.classes]\r\nshort = 'debug'\r\n\
                    long = { qos = 'week' }\r\n[slurm.accounts]\r\nold = 'new'";
        let settings = Settings::parse(text.as_bytes()).unwrap();
        assert_eq!(settings.submit_to, Destination::Slurm);
        let names = settings.slurm_names();
        assert_eq!(names.classes["short"], Class { partition: "debug".into(), qos: "".into() });
        assert_eq!(names.classes["long"], Class { partition: "".into(), qos: "week".into() });
        assert_eq!(names.accounts["old"], "new");
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, start, phrase) in [
            ("\nsubmit-to = 'slurm'", "line 2", "submit_to"),
            ("submit_to = 'pbs'", "line 1", "not to \"pbs\""),
            ("[slurm.classes]\n\na = { queue = 'b' }", "line 3", "a partition's name"),
            ("colour = 1\nformat = 2", "its format is 2", "reads format 1"),
        ] {
            let message = Settings::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(message.starts_with(start) && message.contains(phrase), "{message}");
        }
    }
}
