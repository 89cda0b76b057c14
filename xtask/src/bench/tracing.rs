//! What a trace and a profile cost, and how fast `muster report` reads.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::contender::Contender;
use super::table::{figure, verdict};
use super::timed;
use crate::system;

const TRIPS: &str = "500000";
/// Each is four events.
const TRIPS_FOR_READING: &str = "25000000";
const HEAT_SIZE: &str = "-DSIZE=2048";

pub fn print(shell: &Shell, muster: &Contender, folder: &Path, rounds: u16) -> Result<()> {
    system::install(shell, &[system::FOR_TRACING_BENCHMARK])?;
    let scratch = tempfile::tempdir_in(folder)?;
    let [own, other, heat] =
        ["round-trips", "round-trips-open-mpi", "heat"].map(|it| scratch.path().join(it));
    muster.compile_with(shell, "bench/round_trips.c", &own, &["-g".into()])?;
    muster.compile_with(shell, "examples/heat.c", &heat, &["-g".into(), HEAT_SIZE.into()])?;
    cmd!(shell, "mpicc.openmpi -O2 -g -o {other} bench/round_trips.c").quiet().run()?;
    let run = |before: &[&str], program: &Path, arguments: &[&str]| {
        let mut command = muster.launcher(2, false, false);
        command.current_dir(scratch.path()).args(before).arg(program).args(arguments);
        timed::run(command.envs([("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self,vader")]))
    };

    let (traced, eztraced) = (&["--trace", "t"][..], &["eztrace", "-t", "openmpi"][..]);
    let ways =
        [(&[][..], &own), (traced, &own), (&[], &other), (traced, &other), (eztraced, &other)];
    let [plain, ours, open_mpi, ours_there, theirs] =
        best_of(rounds, ways, |(before, program)| {
            // EZTrace refuses to replace its last one.
            shell.remove_path(scratch.path().join("round-trips-open-mpi_trace"))?;
            let printed = run(before, program, &[TRIPS])?.stdout;
            printed.lines().find_map(|line| line.parse().ok()).context("it printed no time")
        })?;
    println!(
        "One way of an 8-byte message, in nanoseconds: the best of {rounds} rounds.\n\n\
         | | untraced | traced | added | of EZTrace's | target |\n|---|--:|--:|--:|--:|---|"
    );
    let rows = [
        ("muster", plain, ours),
        ("muster, on Open MPI", open_mpi, ours_there),
        ("EZTrace, on Open MPI", open_mpi, theirs),
    ];
    for (name, without, with) in rows {
        let (cells, ratio) = (
            [without, with, with - without].map(figure).join(" | "),
            (with - without) / (theirs - open_mpi),
        );
        let judged = if name.starts_with("muster") {
            format!("{ratio:.2} | 0.3: {}", verdict(ratio, 0.3))
        } else {
            " | ".into()
        };
        println!("| {name} | {cells} | {judged} |");
    }

    let whole_job = |before| Ok(run(before, &heat, &[])?.took.as_secs_f64());
    let [unprofiled, profiled] = best_of(rounds, [&[][..], &["--profile", "p"]], whole_job)?;
    run(&["--trace", "t", "--no-source"], &heat, &[])?;
    let (_, of_heat, ..) = read(muster, &scratch.path().join("t"))?;
    run(traced, &own, &[TRIPS_FOR_READING])?;
    let (count, of_trips, seconds, kibibytes) = read(muster, &scratch.path().join("t"))?;
    let (slowdown, rate, mebibytes) =
        (100.0 * (profiled / unprofiled - 1.0), count / seconds / 1e6, kibibytes / 1024.0);
    println!("\n| | measured | target |\n|---|--:|---|");
    for (name, value, target, judged) in [
        ("bytes an event, of those messages".to_owned(), of_trips, 6.0, verdict(of_trips, 6.0)),
        (
            "bytes an event, of the heat example, without its source".to_owned(),
            of_heat,
            6.0,
            verdict(of_heat, 6.0),
        ),
        (
            format!("percent that `--profile` adds to its {} s", figure(unprofiled)),
            slowdown,
            2.0,
            verdict(slowdown, 2.0),
        ),
        (
            format!("millions of events a second, in a report of {:.0} million", count / 1e6),
            rate,
            10.0,
            verdict(10.0, rate),
        ),
        ("MiB of that report".to_owned(), mebibytes, 1024.0, verdict(mebibytes, 1024.0)),
    ] {
        println!("| {name} | {value:.2} | {target}: {judged} |");
    }
    println!();
    Ok(())
}

/// They take turns.
fn best_of<Way: Copy, const N: usize>(
    rounds: u16,
    ways: [Way; N],
    measure: impl Fn(Way) -> Result<f64>,
) -> Result<[f64; N]> {
    let mut best = [f64::INFINITY; N];
    for _ in 0..rounds {
        for (best, way) in best.iter_mut().zip(ways) {
            *best = best.min(measure(way)?);
        }
    }
    Ok(best)
}

/// The events, the file's bytes for each, and the report's seconds and peak KiB.
fn read(muster: &Contender, trace: &Path) -> Result<(f64, f64, f64, f64)> {
    let mut command = Command::new("/usr/bin/time");
    let run = timed::run(
        command.args(["-f", "%M"]).arg(&muster.installation).args(["report", "--json"]).arg(trace),
    )?;
    let count =
        serde_json::from_str::<Value>(&run.stdout)?["event_count"].as_f64().context("no count")?;
    Ok((
        count,
        trace.metadata()?.len() as f64 / count,
        run.took.as_secs_f64(),
        run.stderr.trim().parse()?,
    ))
}
