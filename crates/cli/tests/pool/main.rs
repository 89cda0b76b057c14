//! Pools of this machine, checked through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod backup;
mod batch;
mod callers;
mod classic;
mod config;
mod definition;
mod doctor;
mod foreground;
mod life;
mod loadleveler;
mod metrics;
mod queue_core;
mod runs;
mod staging;
mod views;

use std::ops::Deref;
use std::process::Command;

use muster_pool::{Daemon, Home};
use support::{Account, Run, Running};

/// A fresh account with a pool of this machine, which ends with this.
struct Pool(Account);

impl Pool {
    fn with_slots(count: u32) -> Pool {
        let pool = Pool(Account::new());
        pool.muster(&["up", "--slots", &count.to_string()]).succeed();
        pool
    }

    /// The files of the account's pool of this name.
    fn files(&self, name: &str) -> Home {
        let folder = self.home().join("data/pools-v1").join(name);
        Home { name: name.to_owned(), is_shared: false, folder }
    }

    /// `muster run` with these flags, and every rank running `script`.
    fn run(&self, flags: &str, script: &str) -> Command {
        let mut run = self.muster(&["run"]);
        run.args(flags.split_whitespace()).args(["sh", "-c", script]);
        run
    }

    /// A job that has started, and runs until it is ended.
    fn occupy(&self, flags: &str) -> Running {
        let job = self.run(flags, "echo started; exec sleep 600").start();
        job.wait_for_output("started");
        job
    }
}

impl Deref for Pool {
    type Target = Account;

    fn deref(&self) -> &Account {
        &self.0
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let entries = std::fs::read_dir(self.home().join("data/pools-v1")).into_iter().flatten();
        for name in entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()) {
            let _ = self.muster(&["down", "--force", "--pool", &name]).output();
            for daemon in [Daemon::Manager, Daemon::Node] {
                let _ = daemon.stop(&self.files(&name));
            }
        }
    }
}
