//! The rows for jobs that start over ssh, on test hosts.
//!
//! `host1` only launches, so each launcher logs in to every host of its job. Both use the one `ssh`
//! and its one configuration. All hosts share this machine's cores, so a time here is nearer to the
//! sum of the hosts' work than to its longest chain.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use muster_test_hosts::{Cluster, Plan, Process};
use xshell::Shell;

use super::contender::{Contender, Name};
use super::table::{Table, figure};
use super::{take_turns, timed};
use crate::{peers, system};

pub const SHORT_JOB: &str = "bench/short_job.c";
const RACE_HOSTS: usize = 16;
const SCALES: [usize; 3] = [8, 32, 128];

/// Rounds at each scale, where one may take many seconds.
const MOST_SCALE_ROUNDS: u16 = 3;

/// Races muster and MPICH through a whole MPI job, and returns how many of them dropped out.
pub fn race(
    shell: &Shell,
    contenders: &[Contender],
    rounds: u16,
    table: &mut Table,
) -> Result<usize> {
    let runners = contenders.iter().filter(|one| matches!(one.name, Name::Muster | Name::Mpich));
    let runners: Vec<_> = runners.collect();
    let Some(first) = runners.first() else { return Ok(0) };
    let cluster = start(shell, RACE_HOSTS, first)?;
    let row = format!("ssh, {RACE_HOSTS} hosts");
    eprintln!("Measuring {row}");
    runners.iter().try_for_each(|one| one.compile(shell, SHORT_JOB, &short_job(one)))?;
    // MPICH is installed on every host, so muster gets to be too.
    if first.name == Name::Muster {
        mpi_job(&cluster, first)?;
    }
    Ok(take_turns(runners, rounds, |contender| {
        table.record(&row, contender.name, mpi_job(&cluster, contender)? * 1e6);
        Ok(())
    }))
}

/// Prints how muster's start and its controller grow with the hosts.
pub fn print_scales(shell: &Shell, muster: &Contender, rounds: u16) -> Result<()> {
    muster.compile(shell, SHORT_JOB, &short_job(muster))?;
    let rounds = rounds.min(MOST_SCALE_ROUNDS);
    println!(
        "Whole jobs over ssh with a rank on each host, the best of {rounds} rounds. The controller is \
         `muster run` and its relay;\nmemory is private memory, while the job runs.\n\n\
         | hosts | /bin/true, first copy | /bin/true | MPI job | controller's memory | its sockets \
         | its ssh processes | their memory | their sockets |\n|{}",
        "--:|".repeat(9)
    );
    for count in SCALES {
        let cluster = start(shell, count, muster)?;
        let plain_job = || seconds(launcher(&cluster, muster).arg("/bin/true"));
        let best = |job: &dyn Fn() -> Result<f64>| -> Result<String> {
            let times = (0..rounds).map(|_| job()).collect::<Result<Vec<_>>>()?;
            Ok(format!("{} s", figure(times.into_iter().fold(f64::MAX, f64::min))))
        };
        let cold = best(&|| {
            cluster.all().iter().try_for_each(|host| shell.remove_path(host.path(".cache")))?;
            plain_job()
        })?;
        let (warm, mpi) = (best(&plain_job)?, best(&|| mpi_job(&cluster, muster))?);
        println!("| {count} | {cold} | {warm} | {mpi} | {} |", weigh_controller(&cluster, muster)?);
    }
    println!();
    Ok(())
}

/// Hosts that see the benchmark and the peers. Only the launching one sees `launching`'s launcher.
pub fn start(shell: &Shell, count: usize, launching: &Contender) -> Result<Cluster> {
    system::install(shell, &[system::FOR_HOSTS])?;
    let programs = launching.benchmark.parent().context("the benchmark has no folder")?;
    let mut plan = Plan::new(count + 1).share(shell.create_dir(peers::folder())?);
    if launching.name == Name::Muster {
        let usual = launching.launcher(1, true, false);
        plan = plan.show_to_first(Path::new(usual.get_program()).parent().context("no folder")?);
    }
    plan.share(programs).work_in(programs).start()
}

/// The contender's command line on `host1`, up to the program, for a rank on each other host.
fn launcher(cluster: &Cluster, contender: &Contender) -> Command {
    let hosts: Vec<_> = cluster.all()[1..].iter().map(|host| host.name()).collect();
    let usual = contender.launcher(hosts.len(), true, false);
    let mut command = cluster.host(1).command(usual.get_program());
    // Each host keeps muster's files in its own home.
    let variables = usual.get_envs().filter(|(name, _)| *name != "MUSTER_HOME");
    command.envs(variables.filter_map(|(name, value)| Some((name, value?)))).args(usual.get_args());
    match contender.name {
        Name::Muster => command.arg("--hosts"),
        // UCX starts sooner when it need not look for other networks.
        _ => command.env("UCX_TLS", "tcp,self").env("UCX_NET_DEVICES", "eth0").arg("-hosts"),
    };
    command.arg(hosts.join(","));
    command
}

fn mpi_job(cluster: &Cluster, contender: &Contender) -> Result<f64> {
    seconds(launcher(cluster, contender).arg(short_job(contender)))
}

pub fn short_job(contender: &Contender) -> PathBuf {
    contender.benchmark.with_extension("short")
}

fn seconds(command: &mut Command) -> Result<f64> {
    Ok(timed::run(command)?.took.as_secs_f64())
}

/// The last five cells of a row.
fn weigh_controller(cluster: &Cluster, muster: &Contender) -> Result<String> {
    let mut command = launcher(cluster, muster);
    command.args(["--timeout", "60s", "--stdin", "all", "cat"]);
    let mut job = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = job.stdin.take().zip(job.stdout.take()).context("no pipes")?;
    writeln!(input, "here")?;
    let mut lines = BufReader::new(output).lines();
    let count = cluster.all().len() - 1;
    ensure!(lines.by_ref().take(count).count() == count, "not every host answered");

    let processes = cluster.host(1).processes();
    let (logins, own): (Vec<_>, Vec<_>) = processes.into_iter().partition(|one| one.name == "ssh");
    let cells = format!("{} | {} | {}", weigh(&own)?, logins.len(), weigh(&logins)?);
    drop(input);
    ensure!(job.wait()?.success(), "the job that was weighed failed");
    Ok(cells)
}

/// Their private memory and their sockets, as two cells.
fn weigh(processes: &[Process]) -> Result<String> {
    let (mut mebibytes, mut sockets) = (0.0, std::collections::BTreeSet::new());
    for Process { id, .. } in processes {
        mebibytes += memory_mebibytes(*id, "RssAnon")?;
        let files = std::fs::read_dir(format!("/proc/{id}/fd"))?.flatten();
        let targets = files.filter_map(|file| file.path().read_link().ok());
        sockets.extend(targets.filter(|target| target.to_string_lossy().starts_with("socket:")));
    }
    Ok(format!("{} MiB | {}", figure(mebibytes), sockets.len()))
}

/// One of the sizes in a process's `status` file.
pub fn memory_mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let size = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    let size = size.with_context(|| format!("no {field}"))?;
    Ok(size.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
