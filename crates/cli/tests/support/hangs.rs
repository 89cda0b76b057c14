//! What the tests of deadlocks, crashes and stacks share.

use std::io::Write;
use std::ops::Range;
use std::process::Command;

use super::{Run, Running, line_of};

/// Tries every case on a thread of its own, since they mostly sleep.
pub fn at_once<Case: Sync>(cases: &[Case], check: impl Fn(&Case) + Sync) {
    std::thread::scope(|scope| cases.iter().for_each(|case| _ = scope.spawn(|| check(case))));
}

/// In what is expected, `{words}` stands for the file and the line of `program` that has those words.
#[track_caller]
pub fn assert_lines(text: &str, program: &str, expected: &[&str]) {
    for pattern in expected {
        let place = |(words, rest): (&str, &str)| {
            format!("{}:{}{rest}", program.rsplit('/').next().unwrap(), line_of(program, words))
        };
        let piece = |piece: &str| piece.split_once('}').map_or(piece.to_owned(), place);
        let wanted = String::from_iter(pattern.split('{').map(piece));
        assert!(text.contains(&wanted), "{wanted:?} is not in:\n{text}");
    }
}

/// Gives a job a line of input.
pub fn release(running: &mut Running) {
    running.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
}

/// Runs `hangs/random.c` sound and faulty. `job` gives the command for a seed, up to the program's arguments.
///
/// `MUSTER_SEED=100..140` replaces the seeds.
pub fn assert_fates(seeds: Range<u64>, job: impl Fn(u64) -> Command + Sync) {
    let chosen = std::env::var("MUSTER_SEED").ok().and_then(|text| {
        let (first, end) = text.split_once("..")?;
        Some(first.parse().ok()?..end.parse().ok()?)
    });
    let cases = chosen.unwrap_or(seeds).flat_map(|seed| [(seed, "sound"), (seed, "faulty")]);
    for some in Vec::from_iter(cases).chunks(24) {
        at_once(some, |&(seed, kind)| {
            let run = job(seed).args([&seed.to_string(), kind]).finish();
            let doomed =
                Vec::from_iter(run.text().split(' ').filter_map(|it| it.parse::<u32>().ok()));
            let case = format!("{seed} {kind}, which dooms {doomed:?}: {}", run.stderr);
            assert_eq!(run.code(), Some(if doomed.is_empty() { 0 } else { 125 }), "{case}");
            assert!(kind == "faulty" || doomed.is_empty(), "{case}");
            // Others may still have been on their way to their doom.
            let named =
                run.stderr.strip_prefix("deadlock: ").map(|it| it.split(' ').nth(1).unwrap());
            assert_eq!(named.is_none(), doomed.is_empty(), "{case}");
            for range in named.into_iter().flat_map(|it| it.split(',')) {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let mut ranks = first.parse().unwrap()..=last.parse::<u32>().unwrap();
                assert!(ranks.all(|rank| doomed.contains(&rank)), "{case}");
            }
        });
    }
}
