//! PVM's rows, beside Debian's PVM. Both run on test hosts, where its daemons reach no network.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use muster_test_hosts::Cluster;
use xshell::{Shell, cmd};

use super::contender::Contender;
use super::table::{figure, verdict};
use super::{hosts, timed};
use crate::system;

const SOURCE: &str = "bench/pvm.c";
const ACROSS: &str = ", across hosts";

/// Starts a daemon on `host1`, which starts the other through `DAEMON`, and waits for both.
const START: &str = r#"
    printf 'host1 ep=/usr/bin\nhost2 dx=%s\n' "$0" > /tmp/hostfile
    PVM_RSH=ssh "$0" /tmp/hostfile > /dev/null 2>&1 &
    until ls /tmp/pvmd.* > /dev/null 2>&1; do sleep 0.1; done
    until echo conf | pvm | grep -q '2 hosts'; do sleep 0.1; done"#;
const DAEMON: &str = "#!/bin/sh\nPVM_ALLOW_ROOT=1 exec pvmd \"$@\"\n";

/// The most that muster's time may be of PVM's.
fn target(row: &str) -> Option<f64> {
    [(ACROSS, 1.0), ("-8B", 0.2), ("-1MiB", 0.5)]
        .into_iter()
        .find_map(|(end, target)| row.ends_with(end).then_some(target))
}

pub fn race(shell: &Shell, muster: &Contender, rounds: u16) -> Result<()> {
    system::install(shell, &[system::FOR_PVM_BENCHMARK])?;
    let ours = muster.program("pvm");
    let theirs = ours.with_file_name("pvm-Debian");
    muster.compile_with(shell, SOURCE, &ours, &["-lpvm3".into()])?;
    let libraries = ["-l:libgpvm3.so.3", "-l:libpvm3.so.3"];
    cmd!(shell, "cc -O2 -idirafter crates/cli/carried -o {theirs} {SOURCE} {libraries...}")
        .quiet()
        .run()?;
    let cluster = hosts::start(shell, 1, muster)?;
    start_daemons(shell, &cluster, &ours.with_file_name("pvmd.sh"))?;

    eprintln!("Measuring PVM");
    let mut order = Vec::new();
    let mut times = BTreeMap::<String, [Vec<f64>; 2]>::new();
    for (suffix, partner) in [("", None), (ACROSS, Some("host2"))] {
        for round in 0..usize::from(rounds) {
            // So that nobody always goes first.
            for turn in [round % 2, 1 - round % 2] {
                let mut command = match turn {
                    0 => under_muster(&cluster, muster, &ours, partner.is_some()),
                    _ => on_first_host(&cluster, &theirs),
                };
                for line in timed::run(command.args(partner))?.stdout.lines() {
                    let (name, time) = line.split_once(' ').context("a row has no time")?;
                    let name = format!("{name}{suffix}");
                    order.extend((!times.contains_key(&name)).then(|| name.clone()));
                    times.entry(name).or_default()[turn].push(time.parse()?);
                }
            }
        }
    }

    println!(
        "PVM, in microseconds for a whole round trip: the best of {rounds} rounds (the median).\n\n\
         | | muster | PVM | ratio | target | |\n|---|--:|--:|--:|--:|---|"
    );
    for name in order {
        let [ours, theirs] = times[&name].clone().map(|mut times| {
            times.sort_by(f64::total_cmp);
            (times[0], format!("{} ({})", figure(times[0]), figure(times[times.len() / 2])))
        });
        let ratio = ours.0 / theirs.0;
        let judgement = target(&name)
            .map_or("|".into(), |target| format!("{target} | {}", verdict(ratio, target)));
        println!("| {name} | {} | {} | {ratio:.2} | {judgement} |", ours.1, theirs.1);
    }
    println!();
    Ok(())
}

/// They end with the cluster.
fn start_daemons(shell: &Shell, cluster: &Cluster, script: &Path) -> Result<()> {
    shell.write_file(script, DAEMON)?;
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755))?;
    timed::run(on_first_host(cluster, Path::new("sh")).args(["-ec", START]).arg(script)).map(drop)
}

fn on_first_host(cluster: &Cluster, program: &Path) -> Command {
    let mut command = cluster.host(1).command(program);
    command.env("PVM_ALLOW_ROOT", "1");
    command
}

fn under_muster(cluster: &Cluster, muster: &Contender, program: &Path, is_across: bool) -> Command {
    let mut command = cluster.host(1).command(&muster.installation);
    command.arg("run").args(["--hosts", "host1,host2"].iter().filter(|_| is_across)).arg(program);
    command
}
