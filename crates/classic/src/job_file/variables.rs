//! The keywords in force at a `queue` line, with `$(name)` spelled out.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use muster_batch::Text;

use super::messages::{Problem, Warnings, printable, spelled};
use super::{MAX_EXPANDED_BYTES, MAX_NESTING, Setting, Sources, base_name};

/// What each use of a value counts for, so that empty ones cannot be used without end.
const LEAST_COST_BYTES: usize = 16;

/// A keyword's value as it was written.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub line: usize,
    /// The step in which it was written.
    pub step: usize,
    pub value: &'a [u8],
}

pub(super) struct Keywords<'a> {
    pub setting: &'a Setting<'a>,
    pub warnings: &'a mut Warnings,
    pub entries: HashMap<&'a str, Entry<'a>>,
    /// The number of the step that is being read.
    pub step: usize,
    pub sources: Sources,
    spent_bytes: usize,
}

impl<'a> Keywords<'a> {
    pub fn new(setting: &'a Setting<'a>, warnings: &'a mut Warnings) -> Self {
        let (entries, sources) = Default::default();
        Keywords { setting, warnings, entries, step: 0, sources, spent_bytes: 0 }
    }

    /// Whether this step has `keyword` of its own, and did not inherit it.
    pub fn is_own(&self, keyword: &str) -> bool {
        self.entries.get(keyword).is_some_and(|entry| entry.step == self.step)
    }

    pub fn warn(&mut self, keyword: &str, text: impl Into<String>) {
        if let Some(entry) = self.entries.get(keyword) {
            self.warnings.add(entry.line, text);
        }
    }

    pub fn problem(&self, keyword: &str, cause: impl Into<String>) -> Problem {
        Problem { line: self.entries.get(keyword).map(|entry| entry.line), cause: cause.into() }
    }

    /// Notes that `keyword` has set `field`.
    pub fn credit(&mut self, keyword: &str, field: &'static str) {
        self.sources.extend(self.entries.get(keyword).map(|entry| (field, entry.line)));
    }

    /// The value of `keyword`, which sets `field`.
    pub fn bytes(
        &mut self,
        keyword: &str,
        field: &'static str,
    ) -> Result<Option<Vec<u8>>, Problem> {
        let Some(&Entry { line, value, .. }) = self.entries.get(keyword) else { return Ok(None) };
        self.sources.entry(field).or_insert(line);
        let mut expanded = Vec::new();
        self.expand(value, line, 0, &mut expanded).map_err(|cause| Problem::at(line, cause))?;
        Ok(Some(expanded).filter(|it| !it.is_empty()))
    }

    /// The same, without quotes around it, and with the home folder for a `~` at its start.
    pub fn path(&mut self, keyword: &str, field: &'static str) -> Result<Option<Text>, Problem> {
        let home = self.setting.home.as_os_str().as_bytes();
        Ok(self.bytes(keyword, field)?.and_then(|value| match unquoted(&value) {
            [] => None,
            [b'~', rest @ ..] if matches!(rest, [] | [b'/', ..]) => {
                Some(Text([home, rest].concat()))
            }
            path => Some(Text(path.to_vec())),
        }))
    }

    /// The same, without quotes around it, as `parse` reads it.
    pub fn parsed<Value>(
        &mut self,
        keyword: &str,
        field: &'static str,
        parse: impl FnOnce(&str) -> Result<Value, String>,
    ) -> Result<Option<Value>, Problem> {
        let value = self.bytes(keyword, field)?.map(|value| spelled(unquoted(&value)));
        let parsed = value.filter(|it| !it.is_empty()).map(|value| parse(&value)).transpose();
        parsed.map_err(|cause| self.problem(keyword, format!("{keyword}: {cause}")))
    }

    pub fn string(
        &mut self,
        keyword: &str,
        field: &'static str,
    ) -> Result<Option<String>, Problem> {
        self.parsed(keyword, field, |text| Ok(text.to_owned()))
    }

    /// Counts `bytes` toward what a job may come to.
    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.spent_bytes += bytes + LEAST_COST_BYTES;
        if self.spent_bytes <= MAX_EXPANDED_BYTES {
            return Ok(());
        }
        let most = MAX_EXPANDED_BYTES >> 20;
        Err(format!("with their variables spelled out, the steps come to more than {most} MiB"))
    }

    fn expand(
        &mut self,
        mut rest: &[u8],
        line: usize,
        depth: usize,
        expanded: &mut Vec<u8>,
    ) -> Result<(), String> {
        self.spend(rest.len())?;
        while let Some(start) = rest.windows(2).position(|pair| pair == b"$(") {
            expanded.extend_from_slice(&rest[..start]);
            rest = &rest[start..];
            let Some(end) = rest.iter().position(|&byte| byte == b')') else { break };
            let name = String::from_utf8_lossy(rest[2..end].trim_ascii()).to_ascii_lowercase();
            if let Some(value) = self.built_in(&name) {
                self.spend(value.len())?;
                expanded.extend(value);
            } else if let Some(value) = self.written(&name) {
                if depth == MAX_NESTING {
                    let name = printable(name);
                    return Err(format!(
                        "$({name}) refers to itself, or variables nest more than {MAX_NESTING} deep"
                    ));
                }
                let start = expanded.len();
                self.expand(unquoted(value), line, depth + 1, expanded)?;
                if name == "base_executable" {
                    let whole = expanded.split_off(start);
                    expanded.extend_from_slice(base_name(OsStr::from_bytes(&whole)).as_bytes());
                }
            } else if let Some(value) = self.default(&name) {
                self.spend(value.len())?;
                expanded.extend(value);
            } else {
                self.spend(0)?;
                let text = format!("{} has no value, and stays as it is", printable(&rest[..=end]));
                self.warnings.add(line, text);
                expanded.extend_from_slice(&rest[..=end]);
            }
            rest = &rest[end + 1..];
        }
        expanded.extend_from_slice(rest);
        Ok(())
    }

    fn built_in(&self, name: &str) -> Option<Vec<u8>> {
        let Setting { host, user, home, .. } = *self.setting;
        let (short_host, domain) = host.split_once('.').unwrap_or((host, ""));
        Some(match name {
            "jobid" | "cluster" => Text::JOB.into(),
            "stepid" | "process" => self.step.to_string().into(),
            "host" | "schedd_host" => short_host.into(),
            "hostname" | "schedd_hostname" => host.into(),
            "domain" => domain.into(),
            "user" => user.into(),
            "home" => Text::from(home).0,
            _ => return None,
        })
    }

    fn written(&self, name: &str) -> Option<&'a [u8]> {
        let keyword = if name == "base_executable" { "executable" } else { name };
        self.entries.get(keyword).map(|entry| entry.value)
    }

    fn default(&self, name: &str) -> Option<Vec<u8>> {
        let Setting { file_name, folder, .. } = *self.setting;
        Some(match name {
            "step_name" => self.step.to_string().into(),
            "executable" => Text::from(file_name).0,
            "job_name" | "base_executable" => Text::from(base_name(file_name)).0,
            "initialdir" => Text::from(folder).0,
            _ => return None,
        })
    }
}

/// Without the one pair of quotes that encloses all of it.
pub(super) fn unquoted(text: &[u8]) -> &[u8] {
    match text {
        [open @ (b'"' | b'\''), inner @ .., close] if open == close && !inner.contains(open) => {
            inner
        }
        _ => text,
    }
}
