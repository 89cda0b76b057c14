//! Parts POE's flags from a program's arguments, and joins them with the variables.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::table::{Effect, MAX_TASKS, SETTINGS, Setting, Values};
use super::{CHILD_VARIABLE, Error, Level, Note};
use crate::pse;
use muster_job::Variables;

/// What chooses and reaches a job's hosts, and how much is told about that.
const HOST_SETTINGS: [&str; 9] = [
    "MP_PROCS",
    "MP_NODES",
    "MP_TASKS_PER_NODE",
    "MP_HOSTFILE",
    "MP_RESD",
    "MP_RMPOOL",
    "SP_NAME",
    "MP_PULSE",
    "MP_INFOLEVEL",
];

/// What a command line and its environment ask for.
pub struct Request {
    /// Valid, and by the names of their variables.
    values: BTreeMap<&'static str, OsString>,
    /// Those of them that flags have given.
    typed: BTreeSet<&'static str>,
    /// Variables that look like POE's, and are not.
    unknown: Vec<String>,
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// PSE's options. Those that have a like among POE's settings have become those.
    pub pse: pse::Options,
}

impl Request {
    /// Reads the `arguments` after the command's own name. A flag beats its variable.
    pub fn parse(arguments: &[OsString], variables: &Variables) -> Result<Request, Error> {
        let variable = |name: &str| variables.get(OsStr::new(name));
        let mut given = BTreeMap::new();
        for setting in SETTINGS {
            let counts =
                |it: &&OsString| !it.is_empty() || matches!(setting.values, Values::Any(_));
            if let Some(value) = variable(setting.variable).filter(counts) {
                given.insert(setting.variable, (setting, setting.variable.to_owned(), value));
            }
        }

        let fence = variable("MP_FENCE").filter(|fence| !fence.is_empty());
        let (open, fenced) = match arguments.iter().position(|word| Some(word) == fence) {
            _ if variable("MP_NOARGLIST").is_some_and(|it| is(it, "yes")) => (&[][..], arguments),
            Some(fence) => (&arguments[..fence], &arguments[fence + 1..]),
            None => (arguments, &[][..]),
        };
        let (open, mut words) = (join_quoted(open), Vec::new());
        let mut open = open.iter();
        while let Some((word, was_quoted)) = open.next() {
            let Some(setting) = setting_of(word).filter(|_| !was_quoted) else {
                words.push((word.clone(), *was_quoted));
                continue;
            };
            let flag = word.to_string_lossy().into_owned();
            let (value, _) = open.next().ok_or_else(|| Error::NoValue(flag.clone()))?;
            given.insert(setting.variable, (setting, flag, value));
        }
        let pse = pse::Options::take(&mut words, variables).map_err(Error::Pse)?;
        let words = words.into_iter().map(|(word, _)| word).chain(fenced.iter().cloned()).collect();

        let (mut values, mut typed) = (BTreeMap::new(), BTreeSet::new());
        for (setting, name, value) in given.into_values() {
            let text = value.to_string_lossy();
            if !setting.values.admit(text.trim()) {
                let (value, expected) = (text.into_owned(), setting.values.to_string());
                return Err(Error::Value { name, value, expected });
            }
            values.insert(setting.variable, value.clone());
            typed.extend((name != setting.variable).then_some(setting.variable));
        }
        let names = variables.keys().map(|name| name.to_string_lossy().into_owned());
        let is_known =
            |name: &str| name == CHILD_VARIABLE || SETTINGS.iter().any(|it| it.variable == name);
        let unknown = names.filter(|name| name.starts_with("MP_") && !is_known(name)).collect();
        let mut request = Request { values, typed, unknown, words, pse };
        request.adopt_pse(variables)?;
        Ok(request)
    }

    /// A flag of either system beats a variable of the other, and POE's variable beats PSE's.
    fn adopt_pse(&mut self, variables: &Variables) -> Result<(), Error> {
        let counts = ["MP_PROCS", "MP_NODES", "MP_TASKS_PER_NODE"];
        let listed = || match &self.pse.on {
            Some(list) => pse::hosts_in_turn(list, None).map(|hosts| Some(hosts.len() as u32)),
            None => Ok(None),
        };
        let peers = match self.pse.peers {
            _ if self.pse.is_local => {
                self.values.retain(|name, _| !counts.contains(name));
                Some(1)
            }
            Some(peers) if self.typed("MP_PROCS").is_some() => {
                if self.parsed("MP_PROCS") != Some(peers) {
                    return Err(Error::Counts("-peers and -procs differ; give one of them".into()));
                }
                Some(peers)
            }
            None if counts.iter().any(|name| self.get(name).is_some()) => None,
            None => {
                let usual = pse::usual_peers(variables).map_err(Error::Counts)?;
                usual.map_or_else(listed, |it| Ok(Some(it))).map_err(Error::Counts)?
            }
            peers => peers,
        };
        if let Some(peers) = peers {
            if peers > MAX_TASKS {
                let text = format!("{peers} peers are more than the {MAX_TASKS} that poe takes");
                return Err(Error::Counts(text));
            }
            self.values.insert("MP_PROCS", peers.to_string().into());
            // Under PSE the first peer alone does the input.
            self.values.entry("MP_STDINMODE").or_insert("0".into());
        }
        if self.pse.binds && self.typed("MP_TASK_AFFINITY").is_none() {
            self.values.insert("MP_TASK_AFFINITY", "core".into());
        }
        Ok(())
    }

    /// Forgets every setting that is not about the hosts.
    pub fn keep_only_hosts(&mut self) {
        self.values.retain(|name, _| HOST_SETTINGS.contains(name));
    }

    /// The value of a setting, by the name of its variable.
    pub fn get(&self, variable: &str) -> Option<&OsStr> {
        debug_assert!(SETTINGS.iter().any(|it| it.variable == variable), "{variable}");
        self.values.get(variable).map(OsString::as_os_str)
    }

    /// The same, if a flag has given it.
    pub fn typed(&self, variable: &str) -> Option<&OsStr> {
        self.get(variable).filter(|_| self.typed.contains(variable))
    }

    /// Whether it is `word`, in any letter case.
    pub fn is(&self, variable: &str, word: &str) -> bool {
        self.get(variable).is_some_and(|value| is(value, word))
    }

    /// Its value as that type, if it has that form.
    pub fn parsed<T: std::str::FromStr>(&self, variable: &str) -> Option<T> {
        self.get(variable)?.to_str()?.trim().to_ascii_lowercase().parse().ok()
    }

    /// All that are set, as variables.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, &OsStr)> {
        self.values.iter().map(|(name, value)| (*name, value.as_os_str()))
    }

    /// Whether the user wants to hear what has this level.
    pub fn hears(&self, level: Level) -> bool {
        self.parsed("MP_INFOLEVEL").unwrap_or(Level::Warning as u8) >= level as u8
    }

    /// A note on each setting that has no effect.
    pub fn idle_settings(&self) -> Vec<Note> {
        let note = |setting: &Setting| {
            let (name, value) = (setting.variable, self.get(setting.variable)?);
            let (level, reason) = match setting.effect {
                Effect::Does(_) => return None,
                Effect::Lacking(reason, off) if !off.iter().any(|word| is(value, word)) => {
                    (Level::Warning, reason)
                }
                Effect::Lacking(reason, _) | Effect::Needless(reason) => {
                    (Level::Information, reason)
                }
            };
            Some(Note(level, format!("{name}={} has no effect: {reason}", value.display())))
        };
        let stranger = |name| Note(Level::Information, format!("{name} is not a setting of poe"));
        let pses = self.pse.warnings().map(|text| Note(Level::Warning, text.clone()));
        let own = SETTINGS.iter().filter_map(note).chain(self.unknown.iter().map(stranger));
        own.chain(pses).collect()
    }
}

fn is(value: &OsStr, word: &str) -> bool {
    value.as_bytes().trim_ascii().eq_ignore_ascii_case(word.as_bytes())
}

fn setting_of(word: &OsStr) -> Option<&'static Setting> {
    let flag = word.to_str()?.strip_prefix('-')?;
    SETTINGS.iter().find(|setting| setting.flags.contains(&flag))
}

/// POE's users write `\"two words\"` for one argument, since it parsed their line once more.
///
/// Each argument comes with whether it was written so.
fn join_quoted(mut words: &[OsString]) -> Vec<(OsString, bool)> {
    // A word with a blank in it has been quoted for the shell, as it would be today.
    let is_bare =
        |text: &[u8]| !text.iter().any(|byte| *byte == b'"' || byte.is_ascii_whitespace());
    let quoted_count = |words: &[OsString]| {
        let opened = words[0].as_bytes().strip_prefix(b"\"")?;
        if !is_bare(opened) {
            return opened.strip_suffix(b"\"").filter(|rest| is_bare(rest)).map(|_| 1);
        }
        let last = 1 + words[1..].iter().position(|word| !is_bare(word.as_bytes()))?;
        words[last].as_bytes().strip_suffix(b"\"").filter(|rest| is_bare(rest)).map(|_| last + 1)
    };
    let mut joined = Vec::new();
    while !words.is_empty() {
        let (count, was_quoted) = quoted_count(words).map_or((1, false), |count| (count, true));
        let mut text = words[..count].join(OsStr::new(" ")).into_vec();
        text.retain(|byte| !was_quoted || *byte != b'"');
        joined.push((OsString::from_vec(text), was_quoted));
        words = &words[count..];
    }
    joined
}
