//! What each flag means.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::rc::Rc;

use muster_job::{Listing, StdinMode, parse_listing, parse_timeout};
use regex_lite::Regex;

use super::mapping::parse_count;
use super::reading::{Draft, Reader};
use super::{Launcher, Request};
use crate::lam::Location;
use crate::words::{Words, is_flag, words_of_file};

/// Flags that ask for what muster does anyway, or that steer parts which it does not have.
const NEEDLESS: &[&str] = &[
    "allow-run-as-root",
    "use-hwthread-cpus",
    "q",
    "quiet",
    "noprefix",
    "enable-orterun-prefix-by-default",
    "disable-x",
    "disable-hostname-propagation",
    "O",
    "w",
    "ger",
    "nger",
    "sigs",
    "nsigs",
    "pty",
    "npty",
    "nx",
    "c2c",
    "lamd",
];
const NEEDLESS_WITH_VALUE: &[&str] = &["prefix", "demux", "topolib", "rmk"];

/// Flags that ask for a report and change nothing else.
const REPORTS: &[&str] = &[
    "report-bindings",
    "display-allocation",
    "display-topo",
    "print-all-exitcodes",
    "timestamp-output",
    "sa",
    "sf",
    "t",
    "ton",
    "toff",
];
const REPORTS_WITH_VALUE: &[&str] = &["display", "p"];

/// Flags that muster cannot obey, and what to do in their place.
const REFUSED: [(&[&str], &str); 8] = [
    (&["nw"], "end the command with & to go on while the job runs"),
    (
        &["rankfile", "rf", "rankmap"],
        "name each rank's host on a line of a file, and give that with -f",
    ),
    (&["npersocket"], "give the ranks for each host with -npernode"),
    (&["cpu-set", "cpu-list"], "start the command with taskset"),
    (
        &["output-filename", "output", "outfile-pattern", "errfile-pattern"],
        "label the lines with -l, or start the program as sh -c 'exec PROGRAM >out.$MUSTER_RANK'",
    ),
    (&["prepend-pattern"], "label the lines with -l"),
    (&["launcher-exec", "bootstrap-exec"], "muster logs in with the ssh on your PATH"),
    (&["disable-auto-cleanup", "enable-recovery", "continuous"], "a rank that fails ends its job"),
];

impl Reader<'_> {
    /// Takes `flag` and its values.
    pub(super) fn read_flag(
        &mut self,
        flag: &str,
        words: &mut Words,
        draft: &mut Draft,
    ) -> Result<(), String> {
        let is_known = self.read_program_flag(flag, words, draft)?
            || self.read_job_flag(flag, words)?
            || self.read_variable_flag(flag, words, draft)?
            || self.command.mapping.read_flag(flag, words)?;
        if is_known || NEEDLESS.contains(&flag) {
            return Ok(());
        }
        if REPORTS.contains(&flag) || REPORTS_WITH_VALUE.contains(&flag) {
            self.command.unanswered.push(words.written().to_owned());
            return if REPORTS.contains(&flag) { Ok(()) } else { words.value().map(drop) };
        }
        match REFUSED.iter().find(|(flags, _)| flags.contains(&flag)) {
            Some((_, advice)) => Err(format!("muster has no {}: {advice}", words.written())),
            None if NEEDLESS_WITH_VALUE.contains(&flag) => words.value().map(drop),
            None => Err(words.unknown()),
        }
    }

    fn read_program_flag(
        &mut self,
        flag: &str,
        words: &mut Words,
        draft: &mut Draft,
    ) -> Result<bool, String> {
        let part = &mut draft.part;
        match flag {
            "n" | "np" | "c" => part.count = Some(words.parsed()?),
            "soft" => part.soft = Some(words.parsed()?),
            "host" | "H" => {
                let list = draft.host_list.get_or_insert_default();
                part.hosts = Some(words.read(|more| {
                    *list += &format!(",{more}");
                    Listing::of_list(list).map(Rc::new)
                })?);
            }
            "arch" => part.architecture = Some(words.read(Regex::new)?),
            "wdir" | "wd" => {
                part.program.folder = Some(words.value()?);
                part.program.starts_beside_file &= !self.is_in_file;
            }
            "D" => part.program.starts_beside_file = true,
            "path" => part.program.search_path = Some(words.value()?),
            // LAM's is followed by a node, and Open MPI's by nothing.
            "s" | "preload-binary" => {
                let node = words.peek().filter(|_| flag == "s").and_then(Location::parse);
                part.source =
                    node.inspect(|_| drop(words.take())).or(Location::parse("h".as_ref()));
            }
            "f" if self.is_lams_f(words, draft) => self.command.spec.stdin = StdinMode::None,
            "file" | "configfile" | "app" if self.is_in_file || draft.has_read_flags => {
                return Err(format!("{} cannot follow -file, or be in a file", words.written()));
            }
            "file" => {
                let lines = self.read_file(words, words_of_file)?;
                words.insert(lines.into_iter().flat_map(|(_, line)| line).collect());
                draft.has_read_flags = true;
            }
            "configfile" | "app" => draft.programs_file = Some(words.value()?.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// LAM's `-f` has no value, and MPICH's names a file.
    fn is_lams_f(&self, words: &Words, draft: &Draft) -> bool {
        let is_no_file = |word: &OsStr| is_flag(word) || Location::parse(word).is_some();
        match self.surroundings.name() {
            "mpirun" if self.surroundings.is_booted() => {
                !draft.part.locations.is_empty() || words.peek().is_some_and(is_no_file)
            }
            name => name == "lamexec",
        }
    }

    fn read_job_flag(&mut self, flag: &str, words: &mut Words) -> Result<bool, String> {
        let command = &mut self.command;
        match flag {
            "hosts" | "hostlist" | "f" | "machinefile" | "hostfile" | "default-hostfile" => {
                command.mapping.is_mpichs |= !flag.ends_with("hostfile");
                let listing = match flag {
                    "hosts" | "hostlist" => words.read(Listing::of_list)?,
                    _ => self.read_file(words, parse_listing)?,
                };
                if self.command.hosts.replace(listing.clone()).is_some_and(|it| it != listing) {
                    return Err(
                        "the whole job has one list of hosts; give a program its own with -host"
                            .into(),
                    );
                }
            }
            // Messages advise it, whichever command has started the job.
            "ship" => self.shared.source = Location::parse("h".as_ref()),
            "boot" => command.boots = true,
            "launcher" | "bootstrap" => {
                command.launcher = words.read(|name| match name {
                    "ssh" => Ok(Launcher::Ssh),
                    "fork" => Ok(Launcher::Fork),
                    "slurm" => Ok(Launcher::Usual),
                    _ => Err("expected ssh, slurm or fork"),
                })?;
            }
            "usize" | "universe" => command.universe_size = Some(words.read(parse_count)?),
            "timeout" => command.spec.timeout = Some(words.read(parse_timeout)?),
            "stdin" => command.spec.stdin = words.parsed()?,
            "mpi" => command.mpi = Some(words.text()?),
            "l" | "prepend-rank" | "tag-output" => command.spec.label = true,
            "merge-stderr-to-stdout" => command.merges_outputs = true,
            "v" | "d" | "verbose" | "display-map" => command.is_verbose = true,
            "h" | "help" => self.answer = Some(Request::Help),
            "V" | "version" | "info" => self.answer = Some(Request::Version),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_variable_flag(
        &mut self,
        flag: &str,
        words: &mut Words,
        draft: &mut Draft,
    ) -> Result<bool, String> {
        let is_shared = flag.starts_with('g') || (flag == "x" && !self.is_in_file);
        let part = if is_shared { &mut self.shared } else { &mut draft.part };
        match flag {
            "env" | "genv" => part.program.environment.push(words.pair()?),
            "x" => part.exports.push(words.value()?),
            "envall" | "genvall" => (part.followers, part.takes_all_variables) = (None, true),
            "envnone" | "genvnone" => part.followers = Some(Vec::new()),
            "envlist" | "genvlist" => {
                part.followers
                    .get_or_insert_default()
                    .extend(words.text()?.split(',').map(Into::into));
            }
            "iface" => self.set("MUSTER_NETWORK".into(), words.value()?),
            "mca" | "gmca" | "omca" | "gomca" | "prtemca" => self.read_mca(words.pair()?)?,
            "pmixmca" | "gpmixmca" => {
                let (name, value) = words.pair()?;
                self.set(["PMIX_MCA_".into(), name].into_iter().collect(), value);
            }
            "ssi" => self.note_login_setting(&words.pair()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Open MPI's library reads its settings from variables. Those of its launcher are for muster.
    fn read_mca(&mut self, (name, value): (OsString, OsString)) -> Result<(), String> {
        self.note_login_setting(&(name.clone(), value.clone()));
        let (key, text) = (name.to_string_lossy(), value.to_string_lossy());
        match &*key {
            "rmaps_base_mapping_policy" | "rmaps_default_mapping_policy" => {
                self.command.mapping.map_by(&text).map_err(|error| format!("{key}: {error}"))?;
            }
            "rmaps_base_oversubscribe" if ["1", "true", "yes"].contains(&&*text) => {
                self.command.mapping.crowds = Some(true);
            }
            "mca_base_env_list" => self.shared.exports.extend(text.split(';').map(Into::into)),
            "orte_default_hostfile" | "prte_default_hostfile" => {
                return Err(format!("muster has no {key}: give the file with -hostfile"));
            }
            _ => self.set(format!("OMPI_MCA_{key}").into(), value),
        }
        Ok(())
    }

    fn note_login_setting(&mut self, setting: &(OsString, OsString)) {
        self.command.login_problem = self.command.login_problem.take().or(login_problem(setting));
    }

    fn set(&mut self, name: OsString, value: OsString) {
        self.shared.program.environment.push((name, value));
    }

    /// Parses the file that the flag's value names.
    fn read_file<T, E: ToString>(
        &self,
        words: &mut Words,
        parse: impl FnOnce(&[u8]) -> Result<T, E>,
    ) -> Result<T, String> {
        let file = words.value()?;
        let bytes = self.surroundings.read(Path::new(&file));
        let parsed = bytes.and_then(|bytes| parse(&bytes).map_err(|error| error.to_string()));
        parsed.map_err(|error| format!("{} {}: {error}", words.written(), file.display()))
    }
}

/// Why muster cannot obey a setting, if it would have hosts reached by other means than plain ssh.
pub fn login_problem((name, value): &(OsString, OsString)) -> Option<String> {
    let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
    let mut words = value.split_whitespace();
    if !["rsh_agent", "ssh_agent", "rsh_args", "ssh_args"].iter().any(|end| name.ends_with(end)) {
        return None;
    }
    let is_usual =
        name.ends_with("args") || words.next().is_some_and(|it| Path::new(it).ends_with("ssh"));
    match is_usual && words.all(|word| ["-x", "-q"].contains(&word)) {
        true => None,
        false => Some(format!(
            "muster cannot obey {name}: it logs in with the ssh on your PATH, so put your settings in ~/.ssh/config"
        )),
    }
}
