//! The options that Digital's Parallel Software Environment took from a program's own command line.

mod signs;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use muster_job::{Host, Listing, MAX_RANKS, Variables};

pub use signs::{PEERS_FLAG, PEERS_VARIABLE, VARIABLES};

/// What `-c` may list. With any other value it is the program's, as in `sh -c`.
const TRANSPORTS: [&str; 6] = ["shm", "mc", "atm", "fddi", "udp", "tcp"];

/// The flags that do nothing, each with its variable, and why.
const IDLE: [(&str, Option<&str>, &str); 4] = [
    ("-loadserver", Some("PSE_LOADSERVER"), "the pool's definition names its load servers"),
    ("-login", Some("PSE_LOGIN"), "this shell's variables follow the job"),
    ("-c", Some("HPF_COMM"), "peers share memory within a host, and use TCP between hosts"),
    ("-connections", None, "muster makes no such report"),
];

/// What PSE's flags and variables ask for. A pool reads the variables that choose its nodes itself.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// `-peers`
    pub peers: Option<u32>,
    /// `-farm`: a pool.
    pub farm: Option<String>,
    /// `-partition`
    pub partition: Option<String>,
    /// `-on`: the hosts of the peers, in their order.
    pub on: Option<String>,
    /// `-use`: the nodes to choose among.
    pub only: Option<String>,
    /// `-exclude`
    pub exclude: Option<String>,
    /// `-local`: one process, on this machine.
    pub is_local: bool,
    /// `-bind_to_cpu`
    pub binds: bool,
    /// `-debug`
    pub debugs: bool,
    /// A warning for each option that does nothing, by its flag.
    idle: BTreeMap<&'static str, String>,
}

impl Options {
    /// Takes them out of `words`, which are a program and its arguments, each with whether it is
    /// quoted.
    ///
    /// They are common words, which a program may have a use for. So they count only if one comes
    /// before the program, or `-peers` is there, or one of PSE's variables is set.
    pub fn take(
        words: &mut Vec<(OsString, bool)>,
        variables: &Variables,
    ) -> Result<Options, String> {
        let is_meant = VARIABLES.iter().any(|name| value_of(name, variables).is_some())
            || words.iter().any(|(word, is_quoted)| word == PEERS_FLAG && !is_quoted)
            || words.first().is_some_and(|(word, _)| word.as_encoded_bytes().starts_with(b"-"));
        if !is_meant {
            return Ok(Options::default());
        }
        let mut options = Options::of_variables(variables);
        let mut rest = std::mem::take(words).into_iter().peekable();
        while let Some((word, is_quoted)) = rest.next() {
            let next = rest.peek().map(|(next, _)| next.as_os_str());
            match if is_quoted { 0 } else { options.read_flag(&word, next)? } {
                0 => words.push((word, is_quoted)),
                1 => {}
                _ => drop(rest.next()),
            }
        }
        Ok(options)
    }

    fn of_variables(variables: &Variables) -> Options {
        let is_on = |name| {
            let is_off = |text: &str| ["0", "no", "false", "off"].contains(&&*text.to_lowercase());
            value_of(name, variables).is_some_and(|text| !is_off(&text))
        };
        let warning = |(flag, variable, reason): (_, Option<_>, _)| {
            let name = variable.filter(|name| is_on(*name))?;
            Some((flag, format!("{name} has no effect: {reason}")))
        };
        Options {
            is_local: is_on("PSE_LOCAL"),
            binds: is_on("HPF_BIND_TO_CPU"),
            idle: IDLE.into_iter().filter_map(warning).collect(),
            ..Options::default()
        }
    }

    /// Reads `word` if it is one of PSE's flags, and says how many words that took: 0, 1 or 2.
    pub fn read_flag(&mut self, word: &OsStr, next: Option<&OsStr>) -> Result<usize, String> {
        let flag = word.to_str().unwrap_or_default();
        let next = next.map(|next| next.to_string_lossy().trim().to_owned());
        let value = || {
            let value = next.clone().filter(|text| !text.is_empty() && !text.starts_with('-'));
            value.ok_or_else(|| format!("{flag} lacks a value"))
        };
        match flag {
            PEERS_FLAG => self.peers = Some(parse_peers(flag, &value()?)?),
            "-farm" => self.farm = Some(value()?),
            "-partition" => self.partition = Some(value()?),
            "-on" => self.on = Some(value()?),
            "-use" => self.only = Some(value()?),
            "-exclude" => self.exclude = Some(value()?),
            "-loadserver" => drop(value()?),
            "-c" if next.as_deref().is_some_and(lists_transports) => {}
            "-local" => self.is_local = true,
            "-bind_to_cpu" => self.binds = true,
            "-nologin" => drop(self.idle.remove("-login")),
            "-debug" => self.debugs = true,
            "-login" | "-connections" => {}
            _ => return Ok(0),
        }
        if let Some((flag, _, reason)) = IDLE.into_iter().find(|(its, ..)| *its == flag) {
            self.idle.insert(flag, format!("{flag} has no effect: {reason}"));
        }
        let stands_alone =
            ["-local", "-bind_to_cpu", "-nologin", "-login", "-connections", "-debug"];
        Ok(if stands_alone.contains(&flag) { 1 } else { 2 })
    }

    /// Whether a flag says that only a pool will do.
    pub fn need_a_pool(&self) -> bool {
        [&self.farm, &self.partition, &self.only, &self.exclude].iter().any(|it| it.is_some())
    }

    /// A sentence on each option that does nothing.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.idle.values()
    }
}

/// The count in `PSE_PEERS`, if that is set.
pub fn usual_peers(variables: &Variables) -> Result<Option<u32>, String> {
    value_of(PEERS_VARIABLE, variables).map(|text| parse_peers(PEERS_VARIABLE, &text)).transpose()
}

/// The host of each of `count` peers, which go round `list`. With no count they go round it once.
pub fn hosts_in_turn(list: &str, count: Option<u32>) -> Result<Vec<Host>, String> {
    let Listing { hosts, turns, .. } =
        Listing::of_list(list).map_err(|error| format!("-on: {error}"))?;
    let round = turns.iter().flat_map(|&(host, slots)| std::iter::repeat_n(host, slots as usize));
    let count = count.map_or(turns.iter().map(|&(_, slots)| u64::from(slots)).sum(), u64::from);
    if count > MAX_RANKS.into() {
        return Err(format!("-on names more than {MAX_RANKS} peers"));
    }
    let peers = round.cycle().take(count as usize);
    Ok(peers.map(|host| Host { slots: None, ..hosts[host].clone() }).collect())
}

fn value_of(name: &str, variables: &Variables) -> Option<String> {
    let text = variables.get(OsStr::new(name))?.to_string_lossy().trim().to_owned();
    Some(text).filter(|text| !text.is_empty())
}

fn parse_peers(name: &str, text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or_else(|| format!("{name} cannot be {text:?}; it takes 1 to {MAX_RANKS}"))
}

fn lists_transports(text: &str) -> bool {
    text.split(',').all(|name| TRANSPORTS.iter().any(|it| it.eq_ignore_ascii_case(name)))
}

#[cfg(test)]
mod tests;
