//! Debian's prebuilt testers of ScaLAPACK, PBLAS and BLACS, which check their own results.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::Shell;

use super::job::{Job, Transport};
use super::{Case, Checks};
use crate::system;

/// What their input files ask for.
const RANKS: u32 = 4;
const SAMPLE: [(&str, Transport); 6] = [
    ("xdls", Transport::Memory),
    ("xzqr", Transport::Memory),
    ("xssep", Transport::Memory),
    ("dpb3tst", Transport::Memory),
    ("xdsvd", Transport::Tcp),
    ("xcinv", Transport::Tcp),
];

pub fn cases(shell: &Shell) -> Result<Vec<Case>> {
    system::install(shell, &[system::FOR_SCALAPACK])?;
    let root = PathBuf::from(format!("/usr/lib/{ARCH}-linux-gnu/scalapack/mpich-tests"));
    let mut files = shell.read_dir(&root)?;
    files.extend(shell.read_dir(root.join("PBLAS"))?);
    let inputs = [files.clone(), shell.read_dir(root.join("BLACS"))?].concat();
    let inputs = Vec::from_iter(inputs.into_iter().filter(|file| file.extension().is_some()));

    let testers = files.into_iter().filter(|file| file.is_file() && file.extension().is_none());
    let case = |tester: PathBuf| {
        let name = tester.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let sample = SAMPLE.iter().find(|(sampled, _)| *sampled == name).map(|&(_, on)| on);
        let inputs = inputs.clone();
        let case =
            Case::new(&format!("scalapack/{name}"), RANKS, move |job| run(job, &tester, &inputs));
        Case { sample, ..case }
    };
    Ok(testers.map(case).collect())
}

fn run(job: &Job, tester: &Path, inputs: &[PathBuf]) -> Result<Checks> {
    for input in inputs {
        std::fs::copy(input, job.folder().join(input.file_name().unwrap_or_default()))?;
    }
    let finished = job.finish_on_muster(job.muster_run("muster").arg(tester))?;
    // BLACS's last test is of its abort.
    let aborts = finished.stdout.contains("The final auxiliary test is for BLACS_ABORT");
    let ended_well = if aborts {
        finished.stderr.contains("aborted with code -1")
    } else {
        finished.status.success()
    };
    let [passed, failed] = verdicts(&finished.stdout);
    ensure!(
        ended_well && passed > 0 && failed == 0,
        "{passed} passed and {failed} failed; {finished}"
    );
    Ok(Checks { passed, skipped: 0 })
}

/// How many checks a tester's report says have passed, and how many have failed.
fn verdicts(report: &str) -> [u32; 2] {
    let (mut rows, mut summed) = ([0; 2], [0; 2]);
    let number = |word: &str| word.parse().unwrap_or(0);
    for line in report.lines() {
        match Vec::from_iter(line.split_whitespace())[..] {
            // ScaLAPACK's summary, PBLAS's table, and the two forms of BLACS's.
            [count, "tests", "completed", "and", "passed", ..] => summed[0] += number(count),
            [count, "tests", "completed", "and", ..] => summed[1] += number(count),
            ["|", _, _, passed, failed, _]
            | [.., passed, "PASSED,", _, "SKIPPED,", failed, "FAILED."] => {
                summed = [summed[0] + number(passed), summed[1] + number(failed)];
            }
            [.., "PASSED", "ALL", count, "TESTS."] => summed[0] += number(count),
            ref words => {
                let says = |verdicts: [&str; 2]| {
                    u32::from(words.iter().any(|word| verdicts.contains(word)))
                };
                if !line.contains("TOTAL TESTS") {
                    rows = [
                        rows[0] + says(["PASSED", "Passed"]),
                        rows[1] + says(["FAILED", "Failed"]),
                    ];
                }
            }
        }
    }
    // Some testers print only rows.
    [if summed[0] > 0 { summed[0] } else { rows[0] }, summed[1].max(rows[1])]
}

#[cfg(test)]
mod tests {
    use super::verdicts;

    #[test]
    fn a_failure_counts_in_each_form_of_report() {
        for (report, counts) in [
            (
                "4 tests completed and passed residual checks.\n 2 tests completed and failed.",
                [4, 2],
            ),
            ("NAME TOTAL TESTS PASSED FAILED SKIPPED\n| PDX 9 5 0 4", [5, 0]),
            ("| PDX 9 5 3 1", [5, 3]),
            ("SUM TESTS: 9 TESTS; 6 PASSED, 2 SKIPPED, 1 FAILED.", [6, 1]),
            ("50 2 PASSED\nFailed 0.1 80\nRESULT : passed; or which test failed", [1, 1]),
        ] {
            assert_eq!(verdicts(report), counts, "{report}");
        }
    }
}
