//! The rows for pools: a run beside `srun`, an idle node daemon, and a manager with very many nodes.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use muster_test_hosts::{Cluster, Host, SLURM_CONFIGURATION};
use xshell::{Shell, cmd};

use super::contender::Contender;
use super::hosts::{self, SHORT_JOB, memory_mebibytes, short_job};
use super::table::{figure, verdict};
use super::timed;
use crate::{system, workspace};

const RATIO_TARGET: f64 = 0.5;
const IDLE_MEBIBYTES_TARGET: f64 = 15.0;
const IDLE_PERCENT_TARGET: f64 = 0.1;
/// Each of these is a whole number of the nodes' periods between reports.
const IDLE_TIME: Duration = Duration::from_secs(30);
const REPORTING_TIME: Duration = Duration::from_secs(10);
const NODE_COUNTS: [u32; 3] = [100, 1000, 10_000];

/// Races muster and `srun` from `host1` to two nodes, and then watches an idle node daemon.
pub fn race(shell: &Shell, muster: &Contender, rounds: u16) -> Result<()> {
    system::install(shell, &[system::FOR_HOST_TESTS])?;
    muster.compile(shell, SHORT_JOB, &short_job(muster))?;
    let cluster = hosts::start(shell, 2, muster)?;
    cluster.start_slurm()?;
    let own = || cluster.host(1).command(&muster.installation);
    timed::run(own().args(["up", "--hosts", "host2,host3"]))?;

    println!(
        "Whole jobs with a rank on each of 2 nodes, in milliseconds: the best of {rounds} rounds \
         (the median).\n\n| | muster | srun | ratio | target | |\n|---|--:|--:|--:|--:|---|"
    );
    for (name, program) in [("/bin/true", Path::new("/bin/true")), ("MPI job", &short_job(muster))]
    {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            ours.push(milliseconds(own().args(["run", "--nodes", "2"]).arg(program))?);
            let mut srun = cluster.host(1).command("srun");
            srun.env("SLURM_CONF", SLURM_CONFIGURATION).args(["-N2", "-n2"]);
            srun.args((name == "MPI job").then_some("--mpi=pmi2")).arg(program);
            theirs.push(milliseconds(&mut srun)?);
            // Slurm goes on tidying after srun has returned, which is not to slow either's next turn.
            wait_for_slurm(&cluster)?;
        }
        let ratio = best(&mut ours) / best(&mut theirs);
        let (ours, theirs) = (cell(&mut ours), cell(&mut theirs));
        let verdict = verdict(ratio, RATIO_TARGET);
        println!("| {name} | {ours} | {theirs} | {ratio:.2} | {RATIO_TARGET} | {verdict} |");
    }
    let entries = (0..rounds).map(|_| milliseconds(&mut cluster.host(1).command("true")));
    let entry = cell(&mut entries.collect::<Result<Vec<_>>>()?);
    println!("\nEach time includes {entry} for entering the test host.\n");
    print_idle(cluster.host(2))
}

fn wait_for_slurm(cluster: &Cluster) -> Result<()> {
    let is_busy = |host: &Host| host.processes().iter().any(|it| it.name.starts_with("slurmstepd"));
    let started = Instant::now();
    while cluster.all().iter().any(is_busy) {
        ensure!(started.elapsed() < IDLE_TIME, "Slurm's steps do not end");
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

fn print_idle(node: &Host) -> Result<()> {
    let find = |name: &str| {
        let process = node.processes().into_iter().find(|process| process.name == name);
        process.map(|process| process.id).with_context(|| format!("no {name} runs"))
    };
    let daemons = [find("muster-node")?, find("slurmd")?, find("munged")?];
    let percents = cpu_percents(&daemons, IDLE_TIME)?;
    println!(
        "| idle for {} s after those jobs | resident | of that, private | of a core | target |\n\
         |---|--:|--:|--:|---|",
        IDLE_TIME.as_secs()
    );
    for ((name, id), percent) in
        ["muster's node daemon", "slurmd", "munged"].iter().zip(daemons).zip(percents)
    {
        let (resident, private) =
            (memory_mebibytes(id, "VmRSS")?, memory_mebibytes(id, "RssAnon")?);
        let worst = f64::max(resident / IDLE_MEBIBYTES_TARGET, percent / IDLE_PERCENT_TARGET);
        let target =
            format!("{IDLE_MEBIBYTES_TARGET} MiB, {IDLE_PERCENT_TARGET}%: {}", verdict(worst, 1.0));
        let target = if id == daemons[0] { &target } else { "" };
        let (resident, private) = (figure(resident), figure(private));
        println!("| {name} | {resident} MiB | {private} MiB | {percent:.4}% | {target} |");
    }
    println!();
    Ok(())
}

/// Prints how the manager grows with its nodes. All but one are simulated, on real connections.
pub fn print_scales(shell: &Shell, muster: &Contender, rounds: u16) -> Result<()> {
    cmd!(shell, "cargo build --release --bin muster --example simulated_nodes").run()?;
    let examples = workspace::target().join("release/examples");
    let simulator = muster.benchmark.with_file_name("simulated_nodes");
    shell.copy_file(examples.join("simulated_nodes"), &simulator)?;
    println!(
        "A manager whose nodes each report every 5 s. Commands are the best of {rounds} rounds.\n\n\
         | nodes | all have joined | of a core | resident | of that, private | a run of /bin/true \
         | muster nodes |\n|{}",
        "--:|".repeat(7)
    );
    for count in NODE_COUNTS {
        let cluster = hosts::start(shell, 0, muster)?;
        let host = cluster.host(1);
        let own = || host.command(&muster.installation);
        timed::run(own().arg("up"))?;
        let manager = host.processes().into_iter().find(|process| process.name == "muster-manager");
        let manager = manager.context("no manager runs")?.id;

        let (mut command, started) = (host.command(&simulator), Instant::now());
        let command = command.arg(count.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut nodes = command.spawn()?;
        let line = BufReader::new(nodes.stdout.take().context("no pipe")?).lines().next();
        ensure!(line.is_some(), "the simulated nodes did not all join");
        let joining = figure(started.elapsed().as_secs_f64());
        let percent = cpu_percents(&[manager], REPORTING_TIME)?[0];
        let resident = figure(memory_mebibytes(manager, "VmRSS")?);
        let private = figure(memory_mebibytes(manager, "RssAnon")?);
        let time = |words: &[&str]| -> Result<String> {
            let times = (0..rounds).map(|_| milliseconds(own().args(words)));
            Ok(figure(best(&mut times.collect::<Result<Vec<_>>>()?)))
        };
        let (run, listing) = (time(&["run", "/bin/true"])?, time(&["nodes"])?);
        drop(nodes.stdin.take());
        ensure!(nodes.wait()?.success(), "a simulated node lost its line");
        println!(
            "| {count} | {joining} s | {percent:.3}% | {resident} MiB | {private} MiB | {run} ms | {listing} ms |"
        );
    }
    println!();
    Ok(())
}

/// What share of one core each process uses in the next `time`, with all its threads.
fn cpu_percents(processes: &[u32], time: Duration) -> Result<Vec<f64>> {
    let nanoseconds = |process: &u32| -> Result<f64> {
        let threads = std::fs::read_dir(format!("/proc/{process}/task"))?.flatten();
        let files =
            threads.filter_map(|it| std::fs::read_to_string(it.path().join("schedstat")).ok());
        Ok(files.filter_map(|text| text.split(' ').next()?.parse::<f64>().ok()).sum())
    };
    let before = processes.iter().map(nanoseconds).collect::<Result<Vec<_>>>()?;
    std::thread::sleep(time);
    let share =
        |(process, before)| Ok((nanoseconds(process)? - before) / time.as_nanos() as f64 * 100.0);
    processes.iter().zip(before).map(share).collect()
}

fn milliseconds(command: &mut Command) -> Result<f64> {
    Ok(timed::run(command)?.took.as_secs_f64() * 1e3)
}

fn best(times: &mut [f64]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[0]
}

fn cell(times: &mut [f64]) -> String {
    format!("{} ({})", figure(best(times)), figure(times[times.len() / 2]))
}
