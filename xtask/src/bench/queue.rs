//! The rows for batch jobs: muster's queue beside Slurm's and HyperQueue's.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use muster_test_hosts::SLURM_CONFIGURATION;
use xshell::{Shell, cmd};

use super::contender::Contender;
use super::table::{figure, verdict};
use super::{hosts, timed};
use crate::peers::Peer;
use crate::{system, workspace};

const DRIVER: &str = include_str!("../../../bench/queues.py");
/// All hosts see this folder.
const FIFO: &str = "/run/cluster/started";
/// A round of Slurm's takes half a minute.
const MOST_SLURM_ROUNDS: u16 = 3;
const WAITING_JOBS: &str = "100000";

pub fn race(shell: &Shell, muster: &Contender, rounds: u16) -> Result<()> {
    system::install(shell, &[system::FOR_HOST_TESTS])?;
    let python = Peer::HyperQueue.install(shell)?.join("bin/python");
    cmd!(shell, "cargo build --package muster-pool --example waiting_jobs").run()?;
    let filler = muster.benchmark.with_file_name("waiting_jobs");
    shell.copy_file(workspace::target().join("debug/examples/waiting_jobs"), &filler)?;
    let cluster = hosts::start(shell, 2, muster)?;
    cluster.start_slurm()?;
    cluster.host(1).install(&muster.installation);
    // The hosts' own homes are in memory, where the manager's durable writes would cost nothing.
    let home = tempfile::tempdir_in(muster.benchmark.parent().context("no folder")?)?;
    let muster_command = |words: &[&str]| {
        let mut command = cluster.host(1).command(&muster.installation);
        command.env("MUSTER_HOME", home.path()).args(words);
        command
    };
    timed::run(&mut muster_command(&["up", "--hosts", "host2,host3", "--slots", "8"]))?;

    let time = |name, rounds| {
        let mut driver = cluster.host(1).command_in("/tmp", &python);
        driver.env("MUSTER_HOME", home.path()).env("SLURM_CONF", SLURM_CONFIGURATION);
        milliseconds(driver, name, rounds)
    };
    let (ours, hyperqueue) = (time("muster", rounds)?, time("hyperqueue", rounds)?);
    let slurm = time("slurm", rounds.min(MOST_SLURM_ROUNDS))?;
    println!(
        "From submitting until every job has started, on 2 nodes of 8 slots, in milliseconds.\n\n\
         | | muster | Slurm | HyperQueue | ratio | target | |\n|---|--:|--:|--:|--:|---|---|"
    );
    let rows = [
        ("one job", slurm, "Slurm", 1.0 / 30.0),
        ("200 separate jobs", slurm, "Slurm", 0.1),
        ("an array of 200", hyperqueue, "HyperQueue", 1.0),
    ];
    for (row, (name, theirs, peer, target)) in rows.into_iter().enumerate() {
        let cells = [ours, slurm, hyperqueue].map(|times| figure(times[row])).join(" | ");
        let ratio = ours[row] / theirs[row];
        let verdict = verdict(ratio, target);
        println!("| {name} | {cells} | {ratio:.3} | {target:.3} of {peer}'s | {verdict} |");
    }

    // One node is full and has a long queue. The timed jobs go to the other.
    let blocker =
        ["--time", "9h", "-n", "8", "--require", "Machine == \"host3\"", "--", "sleep", "9h"];
    timed::run(muster_command(&["submit"]).args(blocker))?;
    let empty = time("muster", rounds)?;
    let mut filler = cluster.host(1).command(&filler);
    timed::run(filler.env("MUSTER_HOME", home.path()).args([WAITING_JOBS, "host3"]))?;
    let full = time("muster", rounds)?;
    println!(
        "\nThe same on one node, while the other is full.\n\n\
         | | none waiting | {WAITING_JOBS} waiting | ratio | target | |\n|---|--:|--:|--:|---|---|"
    );
    for (row, (name, ..)) in rows.into_iter().enumerate() {
        let (cells, ratio) = ([empty, full].map(|it| figure(it[row])), full[row] / empty[row]);
        println!("| {name} | {} | {ratio:.2} | 2 | {} |", cells.join(" | "), verdict(ratio, 2.0));
    }
    println!();
    Ok(())
}

fn milliseconds(mut python: Command, name: &str, rounds: u16) -> Result<[f64; 3]> {
    let output = python.args(["-c", DRIVER, name, FIFO, &rounds.to_string()]).output()?;
    ensure!(output.status.success(), "{name} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    let words = text.lines().last().unwrap_or_default().split(' ');
    let times = words.map(|word| Ok(word.parse::<f64>()? * 1e3)).collect::<Result<Vec<_>>>()?;
    times.try_into().ok().with_context(|| format!("{name} gave no three times: {text}"))
}
