//! Reads the lists that say how each of MPICH's tests is run.

use anyhow::{Context, Result, bail};

/// The types from which the suite's own configuration has random datatypes built.
const POOL_TYPES: [&str; 2] = ["MPI_INT", "MPI_INT:4+MPI_DOUBLE:8"];
/// From this count on, a run tries only a few datatypes.
const LARGE_POOL_COUNT: u32 = 2000;
/// Counts above this are left out of the sample of random datatypes.
const LARGEST_POOL_COUNT: u32 = 262_144;
/// The status with which muster ends a job that has run out of time.
const TIMED_OUT: i32 = 124;

/// One run of a test.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub folder: String,
    pub program: String,
    pub ranks: u32,
    pub arguments: Vec<String>,
    pub memory_gib: f64,
    /// It asks for neither more memory nor more time than usual.
    pub is_light: bool,
    pub ending: Ending,
}

/// How a test ends when it passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    NoErrors,
    /// With a failure, which the launcher must pass on.
    Failure,
    /// By the launcher's time limit.
    Stopped,
}

impl Ending {
    pub fn fits(self, status: Option<i32>, output: &str) -> bool {
        match self {
            Self::NoErrors => {
                let is_verdict = |line: &str| line.trim().eq_ignore_ascii_case("no errors");
                status == Some(0) && !output.is_empty() && output.lines().all(is_verdict)
            }
            Self::Failure => status.is_some_and(|status| (1..TIMED_OUT).contains(&status)),
            Self::Stopped => status == Some(TIMED_OUT),
        }
    }
}

#[derive(Default)]
pub struct List {
    pub entries: Vec<Entry>,
    pub folders: Vec<String>,
}

/// Reads lines of `PROGRAM RANKS [KEY=VALUE]...` or `FOLDER`.
pub fn parse(folder: &str, text: &str) -> Result<List> {
    let mut list = List::default();
    for line in text.lines().filter_map(|line| line.split('#').next()) {
        match Vec::from_iter(line.split_whitespace())[..] {
            [] => {}
            [inner] => list.folders.push(format!("{folder}/{inner}")),
            [program, ranks, ref settings @ ..] => {
                let entry = entry(folder, program, ranks, settings);
                let entry = entry.with_context(|| format!("{folder}/testlist has `{line}`"))?;
                // Some lines differ only in MPICH's own tuning variables.
                if !list.entries.contains(&entry) {
                    list.entries.push(entry);
                }
            }
        }
    }
    Ok(list)
}

fn entry(folder: &str, program: &str, ranks: &str, settings: &[&str]) -> Result<Entry> {
    let values = |key| settings.iter().filter_map(move |setting| setting.strip_prefix::<&str>(key));
    Ok(Entry {
        folder: folder.into(),
        program: program.into(),
        ranks: ranks.parse()?,
        arguments: values("arg=").map(Into::into).collect(),
        memory_gib: values("mem=").next().map_or(Ok(0.0), str::parse)?,
        is_light: values("mem=").chain(values("timeLimit=")).next().is_none(),
        ending: match (values("resultTest=").next(), values("timeLimit=").next()) {
            (None, _) => Ending::NoErrors,
            (Some(_), None) => Ending::Failure,
            (Some(_), Some(_)) => Ending::Stopped,
        },
    })
}

/// A sample of the tests of random datatypes: one run for each count, with the types taking turns.
///
/// Reads lines of `FOLDER/PROGRAM::COUNTS:LIMITS:RANKS:...`.
pub fn pool_entries(text: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let fields = Vec::from_iter(line.split(':'));
        let (Some((folder, program)), [_, _, counts, _, ranks, ..]) =
            (fields[0].rsplit_once('/'), &fields[..])
        else {
            bail!("the list of datatype tests has `{line}`");
        };
        for count in counts.split_whitespace() {
            let count: u32 = count.parse()?;
            let datatypes = match count {
                ..LARGE_POOL_COUNT => 16,
                LARGE_POOL_COUNT..=LARGEST_POOL_COUNT => 2,
                _ => continue,
            };
            let seed = entries.len() + 1;
            // The longer type would not fit the largest counts' buffers.
            let kind =
                POOL_TYPES[if count < LARGE_POOL_COUNT { seed % POOL_TYPES.len() } else { 0 }];
            let counts = match folder {
                "pt2pt" | "part" => {
                    format!("-sendcnt={count} -recvcnt={}", count << (seed / 2 % 2))
                }
                _ => format!("-count={count}"),
            };
            let arguments = format!("-type={kind} {counts} -seed={seed} -testsize={datatypes}");
            let arguments = arguments.split(' ').map(Into::into).collect();
            entries.push(Entry {
                arguments,
                is_light: count < LARGE_POOL_COUNT,
                ..entry(folder, program, ranks, &[])?
            });
        }
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::{Ending, parse};

    #[test]
    fn a_list_gives_folders_and_each_distinct_run_once() {
        let text =
            "inner\n# off 2\nbig 3 arg=-n=1 mem=6.5 env=A=1\nbig 3 arg=-n=1 mem=6.5 env=A=2\n";
        let list = parse("top", text).unwrap();
        assert_eq!(list.folders, ["top/inner"]);
        let [entry] = &list.entries[..] else { panic!("{:?}", list.entries) };
        assert_eq!(
            (entry.ranks, entry.memory_gib, &entry.arguments[..]),
            (3, 6.5, &["-n=1".into()][..])
        );
    }

    #[test]
    fn a_pass_takes_the_verdict_alone_and_a_hang_or_a_crash_is_no_wanted_failure() {
        assert!(Ending::NoErrors.fits(Some(0), " No Errors\n"));
        for (status, output) in [(0, ""), (1, " No Errors\n"), (0, "bad sum\n No Errors\n")] {
            assert!(!Ending::NoErrors.fits(Some(status), output), "{status} {output}");
        }
        assert!(Ending::Failure.fits(Some(1), ""));
        assert!([0, 124, 139].iter().all(|&status| !Ending::Failure.fits(Some(status), "")));
    }
}
