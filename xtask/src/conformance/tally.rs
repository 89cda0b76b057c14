//! Counts the jobs' outcomes, and holds them against the list of expected failures.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;

use super::expected::{Blame, Expected};
use super::job::Transport;
use super::{Case, Checks};

/// How many lines of a failure are shown from its start, and as many from its end.
const LINES_SHOWN: usize = 6;
const COLUMNS_SHOWN: usize = 220;
/// The share of the standard tests of a whole suite that must pass.
const PERCENT_NEEDED: usize = 99;

pub struct Outcome<'a> {
    pub case: &'a Case,
    pub transport: Transport,
    pub result: Result<Checks>,
    pub time: Duration,
}

/// All the jobs of one test.
#[derive(Default)]
struct Record {
    jobs: usize,
    failed: bool,
    checks: Checks,
    time: Duration,
}

pub struct Tally<'a> {
    expected: &'a Expected,
    /// The tests of which some jobs are not run. A listed failure may lie in those.
    partial: BTreeSet<&'a str>,
    tests: BTreeMap<String, Record>,
}

impl<'a> Tally<'a> {
    pub fn new(expected: &'a Expected, partial: BTreeSet<&'a str>) -> Self {
        Self { expected, partial, tests: BTreeMap::new() }
    }

    /// Counts a job, and returns what there is to say of it.
    pub fn add(&mut self, outcome: Outcome, verbose: bool) -> String {
        let Outcome { case, transport, result, time } = outcome;
        let record = self.tests.entry(case.name.clone()).or_default();
        record.jobs += 1;
        record.time += time;
        let failed_before = record.failed;
        record.failed |= result.is_err();
        if let Ok(checks) = result {
            record.checks.passed += checks.passed;
            record.checks.skipped += checks.skipped;
        }
        let Case { name, ranks, variant, .. } = case;
        let job = format!("{name} -n {ranks} {variant} ({transport}, {:.1} s)", time.as_secs_f64());
        match result {
            Ok(_) if verbose => format!("ok   {job}\n"),
            Err(error) if verbose => format!("FAIL {job}\n{error:#}\n"),
            Ok(_) => String::new(),
            Err(_) if self.expected.of(name).is_some() => String::new(),
            Err(_) if failed_before => format!("FAIL {job}\n"),
            Err(error) => format!("FAIL {job}\n{}", excerpt(&format!("{error:#}"))),
        }
    }

    /// A row for each folder of each judge. A test has passed if all its jobs have.
    pub fn table(&self) -> String {
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for test @ (name, _) in &self.tests {
            let mut parts = name.split('/');
            parts.next_back();
            folders.entry(Vec::from_iter(parts.take(2)).join("/")).or_default().push(test);
        }
        folders.insert("total".into(), self.tests.iter().collect());
        let mut table = format!(
            "{:16} passed  failed  not standard   jobs  seconds  checks within (skipped)\n",
            "tests"
        );
        for (folder, tests) in folders {
            let [passed, failed, not_standard] = self.count(tests.iter().copied());
            let records = || tests.iter().map(|(_, record)| record);
            let jobs: usize = records().map(|record| record.jobs).sum();
            let seconds = records().map(|record| record.time).sum::<Duration>().as_secs();
            let checks: u32 = records().map(|record| record.checks.passed).sum();
            let skipped: u32 = records().map(|record| record.checks.skipped).sum();
            let _ = write!(
                table,
                "{folder:16} {passed:6} {failed:7} {not_standard:13} {jobs:6} {seconds:8}"
            );
            table += &if checks > 0 { format!("  {checks} ({skipped})\n") } else { "\n".into() };
        }
        table
    }

    /// How many passed, failed by muster's fault, and failed by their own.
    fn count<'b>(&self, tests: impl Iterator<Item = (&'b String, &'b Record)>) -> [usize; 3] {
        let mut counts = [0; 3];
        for (name, record) in tests {
            let blame = self.expected.of(name).map_or(Blame::Ours, |entry| entry.blame);
            match (record.failed, blame) {
                (false, _) => counts[0] += 1,
                (true, Blame::Ours) => counts[1] += 1,
                (true, Blame::NotStandard) => counts[2] += 1,
            }
        }
        counts
    }

    /// Each way in which the run differs from the list. A `whole` run must also pass enough tests.
    pub fn surprises(&self, whole: bool) -> Vec<String> {
        let differences = self.tests.iter().filter_map(|(name, record)| {
            match (self.expected.of(name), record.failed) {
                (None, true) => Some(format!("{name} failed")),
                (Some(entry), false)
                    if !entry.depends_on_timing && !self.partial.contains(&**name) =>
                {
                    Some(format!("{name} passed, so take it off the list"))
                }
                _ => None,
            }
        });
        let [passed, failed, _] = self.count(self.tests.iter());
        let too_few = whole && passed * 100 < (passed + failed) * PERCENT_NEEDED;
        let shortfall =
            too_few.then(|| format!("under {PERCENT_NEEDED}% of the standard tests passed"));
        differences.chain(shortfall).collect()
    }
}

fn excerpt(text: &str) -> String {
    // The ranks often say the same.
    let mut seen = BTreeSet::from([""]);
    let mut lines: Vec<_> = text.lines().filter(|line| seen.insert(line.trim())).collect();
    if lines.len() > 2 * LINES_SHOWN + 1 {
        lines.splice(LINES_SHOWN..lines.len() - LINES_SHOWN, ["..."]);
    }
    lines.iter().map(|line| format!("     {line:.COLUMNS_SHOWN$}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surprises(list: &str, jobs: &[(&str, bool)], whole: bool) -> Vec<String> {
        let expected = Expected::parse(list).unwrap();
        let mut tally = Tally::new(&expected, ["partial"].into());
        for &(name, passes) in jobs {
            let case = &Case::new(name, 1, |_| unreachable!());
            let result = if passes { Ok(Checks::default()) } else { Err(anyhow::anyhow!("no")) };
            tally.add(
                Outcome { case, transport: Transport::Tcp, result, time: Duration::ZERO },
                false,
            );
        }
        tally.surprises(whole)
    }

    #[test]
    fn the_list_is_enforced_both_ways_except_where_timing_decides() {
        let list = "mended ours x\nbroken ours x\nracy ours,timing x\nunrun ours x\npartial ours x";
        let jobs = [
            ("new", true),
            ("new", false),
            ("mended", true),
            ("broken", false),
            ("broken", true),
            ("racy", true),
            ("partial", true),
        ];
        assert_eq!(
            surprises(list, &jobs, false),
            ["mended passed, so take it off the list", "new failed"]
        );
    }

    #[test]
    fn only_our_own_faults_count_against_the_share_that_must_pass() {
        let jobs = [("good", true), ("bad", false)];
        assert!(surprises("bad not-standard x", &jobs, true).is_empty());
        assert_eq!(
            surprises("bad ours x", &jobs, true),
            ["under 99% of the standard tests passed"]
        );
    }
}
