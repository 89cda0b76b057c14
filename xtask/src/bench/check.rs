//! How much slower `--check` makes a correct program.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::Shell;

use super::contender::Contender;
use super::table::{figure, verdict};
use super::timed;

const TARGET: f64 = 2.0;
/// Each prints rows of a name and microseconds, but the last, whose whole job is timed.
const SOURCES: [&str; 5] = [
    "bench/mpibench.c",
    "bench/in_flight.c",
    "bench/halo.c",
    "bench/collectives.c",
    "examples/heat.c",
];

pub fn print(shell: &Shell, muster: &Contender, folder: &Path, rounds: u16) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder)?;
    let program = scratch.path().join("program");
    println!(
        "Microseconds on 2 ranks: the median of {rounds} alternating rounds, and of their ratios.\n\n\
         | | unchecked | checked | ratio | target | |\n|---|--:|--:|--:|--:|---|"
    );
    for source in SOURCES {
        muster.compile_with(shell, source, &program, &["-g".into()])?;
        let run = |flags: &[&str]| -> Result<Vec<(String, f64)>> {
            let mut command = muster.launcher(2, false, false);
            // A finding would fail it.
            let run = timed::run(command.current_dir(&scratch).args(flags).arg(&program))?;
            let row = |line: &str| {
                let (name, time) = line.split_once(' ').context("a row has no time")?;
                Ok((name.to_owned(), time.parse()?))
            };
            match source.starts_with("bench/") {
                true => run.stdout.lines().map(row).collect(),
                false => Ok(vec![(source.to_owned(), run.took.as_secs_f64() * 1e6)]),
            }
        };
        // The two runs of a round are the likeliest to have their cores placed alike.
        let pairs =
            (0..rounds).map(|_| Ok([run(&[])?, run(&["--check"])?])).collect::<Result<Vec<_>>>()?;
        for (position, (name, _)) in pairs[0][0].iter().enumerate() {
            let median = |value: fn([f64; 2]) -> f64| {
                let times = pairs.iter().map(|pair| pair.each_ref().map(|rows| rows[position].1));
                let mut values = Vec::from_iter(times.map(value));
                values.sort_by(f64::total_cmp);
                values[values.len() / 2]
            };
            let [without, with] = [median(|it| it[0]), median(|it| it[1])].map(figure);
            let ratio = median(|it| it[1] / it[0]);
            println!(
                "| {name} | {without} | {with} | {ratio:.2} | {TARGET} | {} |",
                verdict(ratio, TARGET)
            );
        }
    }
    println!();
    Ok(())
}
