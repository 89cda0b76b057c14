//! The rows for muster alone: how its memory and CPU time grow with a job.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::contender::Contender;
use super::table::{figure, verdict};
use super::timed;

const PRIVATE_MEBIBYTES_TARGET: f64 = 3.0;
const HELD_MICROSECONDS_TARGET: f64 = 1000.0;

/// Measures each row once and prints it.
pub fn print(shell: &Shell, muster: &Contender, folder: &Path) -> Result<()> {
    println!("| muster alone | measured | target |\n|---|--:|---|");
    library_rows(shell, muster, &folder.join("footprint"))?;
    launcher_rows(shell, muster, &folder.join("streams"))
}

fn library_rows(shell: &Shell, muster: &Contender, program: &Path) -> Result<()> {
    muster.compile(shell, "bench/footprint.c", program)?;
    let run = |ranks, arguments: &[&str]| {
        timed::run(muster.launcher(ranks, true, false).arg(program).args(arguments))
    };

    let large = run(256, &["private"])?;
    row("256 ranks start, allreduce and finish", large.took.as_secs_f64() * 1e3, "ms");
    let private = number(&large.stdout)?;
    println!(
        "| private memory of the largest of those ranks | {} MiB | {PRIVATE_MEBIBYTES_TARGET} MiB: {} |",
        figure(private),
        verdict(private, PRIVATE_MEBIBYTES_TARGET)
    );
    for (mode, partners) in [("ring", "the next"), ("all", "every other")] {
        let name = format!("shared memory, 64 ranks that each send 64 KiB to {partners}");
        row(&name, number(&run(64, &[mode])?.stdout)?, "MiB");
    }
    row("CPU time of a rank that waits 1 s", number(&run(2, &["idle"])?.stdout)?, "ms");
    for count in ["20000", "200000"] {
        let name = format!("receiver's peak memory, {count} unexpected messages of 4 KiB");
        row(&name, number(&run(2, &["flood", count])?.stdout)?, "MiB");
    }
    for (share, percent) in [("median", "50"), ("99th percentile", "99")] {
        let held =
            timed::run(muster.launcher(2, false, true).arg(program).args(["held", percent]))?;
        let delay = number(&held.stdout)?;
        println!(
            "| TCP: a gathered message's delay while its sender computes, {share} | {} µs | {HELD_MICROSECONDS_TARGET} µs: {} |",
            figure(delay),
            verdict(delay, HELD_MICROSECONDS_TARGET)
        );
    }
    Ok(())
}

fn launcher_rows(shell: &Shell, muster: &Contender, streams: &Path) -> Result<()> {
    cmd!(shell, "cc -O2 -o {streams} bench/streams.c").quiet().run()?;
    // In a pipeline, $0 is the streams program and "$@" is the launcher.
    let pipelines = [
        (1, "stdin to a slow reader", r#""$0" write $MB | "$0" peak "$@" "$0" read $MB"#),
        (
            4,
            "ordered output from 4 ranks",
            r#""$0" peak "$@" --output ordered "$0" write $((MB / 4)) | "$0" read $MB"#,
        ),
    ];
    for (ranks, traffic, pipeline) in pipelines {
        for megabytes in ["20", "200"] {
            let launcher = muster.launcher(ranks, true, false);
            let mut command = Command::new("sh");
            command.args(["-c", pipeline]).arg(streams).env("MB", megabytes);
            command.arg(launcher.get_program()).args(launcher.get_args());
            let peak = number(&timed::run(&mut command)?.stderr)?;
            row(&format!("launcher's peak memory, {megabytes} MB of {traffic}"), peak, "MiB");
        }
    }
    Ok(())
}

fn row(name: &str, value: f64, unit: &str) {
    println!("| {name} | {} {unit} | |", figure(value));
}

fn number(output: &str) -> Result<f64> {
    output.trim().parse().with_context(|| format!("expected one figure, but got: {output}"))
}
