//! The description of a job, and the text forms of its settings.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The most ranks that a job may have, which turns a slip of the finger into an error.
pub const MAX_RANKS: u32 = 100_000;

/// A setting that makes no sense.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Text that is none of the forms listed.
    #[error("expected {0}")]
    Expected(&'static str),
    /// Too few or too many ranks.
    #[error("a program needs at least 1 rank, and a job can have at most {MAX_RANKS}")]
    RankCount,
    /// More ranks than `--per-node` allows.
    #[error("{size} ranks do not fit: with {per_node} on each host, there is room for {room}")]
    TooFewHosts {
        /// How many ranks there are.
        size: u32,
        /// How many the hosts take.
        room: u64,
        /// The most that one may run.
        per_node: u32,
    },
    /// A flag names a rank beyond the job's last.
    #[error("{flag} names rank {rank}, but the job's last rank is {}", size - 1)]
    NoSuchRank {
        /// The flag, with its dashes.
        flag: &'static str,
        /// The rank that it names.
        rank: u32,
        /// How many ranks there are.
        size: u32,
    },
}

/// A job, whichever front end it came from.
#[derive(Debug, Clone, Default)]
pub struct JobSpec {
    /// What to run. Ranks are numbered through these in order.
    pub programs: Vec<Program>,
    /// Whether each line of output starts with its rank.
    pub label: bool,
    /// Whose standard output is shown, and in what order.
    pub output: OutputMode,
    /// Who reads standard input.
    pub stdin: StdinMode,
    /// How ranks are tied to processors.
    pub binding: Binding,
    /// How long the ranks may run.
    pub timeout: Option<Duration>,
    /// Whose labels and exit statuses it has.
    pub conventions: Conventions,
    /// Where its trace and its profile go, if it has either.
    pub recording: Option<Recording>,
    /// Whether its use of MPI is checked.
    pub is_checked: bool,
    /// What becomes of it if ranks can never go on. `None` leaves that to the variable.
    pub on_deadlock: Option<OnDeadlock>,
}

/// What follows a deadlock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnDeadlock {
    /// It is reported, and the job ends.
    #[default]
    End,
    /// It is reported, and the job is left for a debugger.
    Keep,
    /// Nobody looks for one.
    Ignore,
}

impl std::str::FromStr for OnDeadlock {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "end" => Ok(Self::End),
            "keep" => Ok(Self::Keep),
            "off" => Ok(Self::Ignore),
            _ => Err("expected end, keep or off"),
        }
    }
}

/// Names the file of a run's trace. Its ranks do not see it, so a run that one starts leaves the file alone.
pub const TRACE_VARIABLE: &str = "MUSTER_TRACE";
/// And of its profile.
pub const PROFILE_VARIABLE: &str = "MUSTER_PROFILE";

/// What is kept of a run.
#[derive(Debug, Clone, Default)]
#[allow(missing_docs)]
pub struct Recording {
    pub trace: Option<PathBuf>,
    pub profile: Option<PathBuf>,
    /// No event is written past this.
    pub limit_bytes: u64,
    pub withholds_source: bool,
    /// The first program and its arguments, as the user gave them.
    pub command: Vec<String>,
}

impl Recording {
    /// The limit, unless the user gives another.
    pub const USUAL_LIMIT_BYTES: u64 = 4 << 30;
}

/// The form of a job's labels, and what its ranks' exit statuses mean.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Conventions {
    /// muster's.
    #[default]
    Own,
    /// Labels are padded, and have no blank. A status from 2 to 127 stops no other rank, and the
    /// largest is the job's. The launcher's own failures give 1.
    Poe,
}

impl Conventions {
    /// Whether a rank that exits with `status` lets the job, and any further steps, go on.
    pub fn tolerate(self, status: u8) -> bool {
        status == 0 || (self == Self::Poe && (2..128).contains(&status))
    }
}

/// One program of a job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// A path, or a name to look up on the host that runs it.
    pub executable: OsString,
    /// Its arguments, without its own name.
    pub arguments: Vec<OsString>,
    /// Variables to set on top of the inherited ones. Of two with one name, the later wins.
    pub environment: Vec<(OsString, OsString)>,
    /// How many ranks run it.
    pub rank_count: u32,
    /// Where they start, if not in the run's folder.
    pub folder: Option<OsString>,
    /// Whether they start in the folder that holds the program's file, wherever a host finds that.
    pub starts_beside_file: bool,
    /// Folders to look for it in before `PATH`, parted by colons.
    pub search_path: Option<OsString>,
    /// Whether they wait for a debugger before their first instruction, and a source file is not optimised.
    pub is_debugged: bool,
}

impl JobSpec {
    /// How many ranks the job has.
    pub fn size(&self) -> u32 {
        self.programs.iter().fold(0, |sum, program| sum.saturating_add(program.rank_count))
    }

    /// Checks that the settings fit each other.
    pub fn validate(&self) -> Result<(), Error> {
        let size = self.size();
        if !(1..=MAX_RANKS).contains(&size) || self.programs.iter().any(|one| one.rank_count == 0) {
            return Err(Error::RankCount);
        }
        match (self.output, self.stdin) {
            (OutputMode::Only(rank), _) if rank >= size => {
                Err(Error::NoSuchRank { flag: "--output", rank, size })
            }
            (_, StdinMode::Only(rank)) if rank >= size => {
                Err(Error::NoSuchRank { flag: "--stdin", rank, size })
            }
            _ => Ok(()),
        }
    }
}

/// The position in `programs` of the one that each of `ranks` runs. The ranks must rise.
pub fn program_numbers(programs: &[Program], ranks: &[u32]) -> Vec<u32> {
    let (mut numbers, mut end) = (Vec::with_capacity(ranks.len()), 0);
    for (program, number) in programs.iter().zip(0..) {
        end += program.rank_count;
        numbers.resize(ranks.partition_point(|&rank| rank < end), number);
    }
    numbers
}

/// What becomes of the ranks' standard output. Standard error is always shown as it comes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OutputMode {
    /// Lines are shown as they come.
    #[default]
    Unordered,
    /// All of rank 0's, then all of rank 1's, and so on.
    Ordered,
    /// This rank's alone.
    Only(u32),
}

impl FromStr for OutputMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.parse()) {
            ("unordered", _) => Ok(Self::Unordered),
            ("ordered", _) => Ok(Self::Ordered),
            (_, Ok(rank)) => Ok(Self::Only(rank)),
            _ => {
                Err(Error::Expected("unordered, ordered or a rank; for a file, use the shell's >"))
            }
        }
    }
}

/// Which ranks get standard input. The others read an empty file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StdinMode {
    /// Each gets a copy.
    All,
    /// It is left unread.
    None,
    /// This rank alone.
    Only(u32),
}

impl StdinMode {
    /// Whether `rank` gets it.
    pub fn includes(self, rank: u32) -> bool {
        self == Self::All || self == Self::Only(rank)
    }
}

impl Default for StdinMode {
    fn default() -> Self {
        Self::Only(0)
    }
}

impl FromStr for StdinMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.parse()) {
            ("all", _) => Ok(Self::All),
            ("none", _) => Ok(Self::None),
            (_, Ok(rank)) => Ok(Self::Only(rank)),
            _ => Err(Error::Expected("all, none or a rank")),
        }
    }
}

/// How ranks are tied to processors.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Binding {
    /// Each to a share of the free cores, if there are enough.
    #[default]
    Auto,
    /// Each to one core for each of its threads.
    Core,
    /// Each to this many cores, whatever its threads.
    Cores(u32),
    /// Each to one socket.
    Socket,
    /// Not at all.
    None,
}

impl FromStr for Binding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "auto" => Ok(Self::Auto),
            "core" => Ok(Self::Core),
            "socket" => Ok(Self::Socket),
            "none" => Ok(Self::None),
            _ => Err(Error::Expected("auto, core, socket or none")),
        }
    }
}

/// Reads a time limit such as `90s`, `1h30m` or `1:30:00`. A bare number counts seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, Error> {
    let duration = match (text.parse(), &Vec::from_iter(text.split(':'))[..]) {
        (Ok(seconds), _) => Duration::try_from_secs_f64(seconds).ok(),
        (_, [hours, minutes, seconds]) => {
            humantime::parse_duration(&format!("{hours}h{minutes}m{seconds}s")).ok()
        }
        _ => humantime::parse_duration(text).ok(),
    };
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or(Error::Expected("a time above zero, such as 90s, 5m or 1h30m"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(rank_counts: &[u32]) -> JobSpec {
        let program = |&rank_count| Program { rank_count, ..Default::default() };
        JobSpec { programs: rank_counts.iter().map(program).collect(), ..Default::default() }
    }

    #[test]
    fn timeouts_take_units_or_count_seconds() {
        for (text, milliseconds) in [
            ("90s", 90_000),
            ("1.5", 1500),
            ("0.5s", 500),
            ("250ms", 250),
            ("1h30m", 5_400_000),
            ("1:30:02", 5_402_000),
        ] {
            assert_eq!(parse_timeout(text), Ok(Duration::from_millis(milliseconds)));
        }
        for text in ["", "0", "-1", "inf", "nan", "soon", "1e99"] {
            assert!(parse_timeout(text).is_err(), "{text}");
        }
    }

    #[test]
    fn rank_counts_are_bounded() {
        assert_eq!(job(&[1, MAX_RANKS - 1]).validate(), Ok(()));
        for counts in [&[][..], &[2, 0], &[MAX_RANKS, 1], &[u32::MAX, 2]] {
            assert_eq!(job(counts).validate(), Err(Error::RankCount));
        }
    }
}
