//! `muster run --hosts`, through real ssh.

mod copies;
mod environment;
mod faults;
mod logins;
mod promises;
pub mod terminal;

use std::process::Command;

use crate::support::{Finished, Hosts, On, binary};

/// Hosts that all see the binary, so that none has to be sent it.
pub fn cluster(count: usize) -> Hosts {
    Hosts::with(count, |plan| plan.share(binary().parent().unwrap()))
}

/// Lines of shell on `host1`, in which `$RUN` is `muster run`, and `$DEEP` the same through a tree
/// where each host logs in to one more.
fn shell(hosts: &Hosts, lines: &str) -> Command {
    let lines = lines.replace("$DEEP", "env MUSTER_FAN_OUT=1 $RUN");
    hosts.host(1).shell(&lines.replace("$RUN", r#""$0" run --bind none"#))
}

#[track_caller]
fn assert_failure(finished: &Finished, status: i32, phrases: &[&str]) {
    assert_eq!(finished.code(), Some(status), "{finished:?}");
    assert_eq!(finished.stderr.matches("error: ").count(), 1, "{finished:?}");
    for phrase in phrases {
        assert!(finished.stderr.contains(phrase), "no {phrase:?} in {finished:?}");
    }
}
