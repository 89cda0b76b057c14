//! Deadlocks, crashes and stacks across hosts, and links that hold messages up.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::support::hangs::{assert_fates, assert_lines, release};
use crate::support::{Hosts, Run, mpi_program, wait_until};

const PORTS: &str = "50000-50999";

fn install(hosts: &Hosts, name: &str) -> PathBuf {
    hosts.install(&mpi_program(&format!("hangs/{name}.c")))
}

fn job(hosts: &Hosts, places: &str, program: &PathBuf) -> Command {
    let mut command = hosts.muster(&["run", "--hosts", places, "--ports", PORTS]);
    command.arg(program);
    command
}

#[test]
fn reports_and_stacks_gather_every_host() {
    let hosts = Hosts::new(2);
    let stuck = job(&hosts, "host1,host2", &install(&hosts, "deadlocks")).arg("wrong_tag").finish();
    assert_eq!(stuck.code(), Some(125), "{}", stuck.stderr);
    let expected =
        ["at {for seven}", "which sent tag 8", "hosts: rank 0 on host1; rank 1 on host2"];
    assert_lines(&stuck.stderr, "hangs/deadlocks.c", &expected);

    let crashed =
        job(&hosts, "host1,host2", &install(&hosts, "crashes")).arg("null_pointer").finish();
    assert_lines(
        &crashed.stderr,
        "hangs/crashes.c",
        &["rank 1 on host2 died", "store at {the bad store}"],
    );

    let mut running =
        job(&hosts, "host2:2,host1:2", &install(&hosts, "reader")).stdin(Stdio::piped()).start();
    running.wait_for_output("reading");
    let look = || hosts.muster(&["stacks"]).succeed();
    wait_until("all have spoken", || look().contains("ranks 1-3 wait in"));
    assert_lines(
        &look(),
        "hangs/reader.c",
        &["rank 0: read_input at {the read}", "ranks 1-3: MPI_Barrier"],
    );
    release(&mut running);
    assert_eq!(running.finish().code(), Some(0));
}

#[test]
fn a_message_or_an_answer_that_a_link_holds_up_is_no_deadlock() {
    let hosts = Hosts::new(2);
    let (patience, deadlocks) = (install(&hosts, "patience"), install(&hosts, "deadlocks"));
    let mut running = job(&hosts, "host1,host2", &patience)
        .arg("crosses_a_slow_link")
        .stdin(Stdio::piped())
        .start();
    for cue in ["reading\n", "probed\nreading\n"] {
        running.wait_for_output(cue);
        // Only the ranks' own connections are held up, so that the controller hears from both.
        hosts.host(2).administer(&format!(
            "nft 'add table ip slow; add chain ip slow in {{ type filter hook input priority 0; }}; \
             add rule ip slow in tcp sport {PORTS} drop; add rule ip slow in tcp dport {PORTS} drop'"
        ));
        release(&mut running);
        // Real deadlocks show that there has been time for an alarm.
        for _ in 0..2 {
            let stuck = job(&hosts, "host1:2", &deadlocks).arg("receive_cycle").finish();
            assert_eq!(stuck.code(), Some(125));
        }
        hosts.host(2).administer("nft delete table ip slow");
    }
    let run = running.finish();
    assert_eq!((run.code(), run.stderr.as_str()), (Some(0), ""));
}

#[test]
fn random_programs_meet_their_fates_over_links_that_lose_packets() {
    let hosts = Hosts::new(2);
    let program = install(&hosts, "random");
    // Each loss delays a message by 0.2 s or more.
    hosts.host(2).administer(&format!(
        "nft 'add table ip lossy; add chain ip lossy in {{ type filter hook input priority 0; }}; \
         add rule ip lossy in tcp sport {PORTS} numgen inc mod 40 0 drop; \
         add rule ip lossy in tcp dport {PORTS} numgen inc mod 40 0 drop'"
    ));
    assert_fates(20..23, |_| job(&hosts, "host1:2,host2:2", &program));
}
