//! A private Slurm on test hosts.

use std::ops::Deref;
use std::process::Command;

use muster_test_hosts::SLURM_CONFIGURATION;

use super::{Hosts, On, binary, wait_until};

/// `host1` is the login node, and the others are the nodes.
pub struct Slurm(Hosts);

impl Slurm {
    /// Its nodes have no muster.
    #[track_caller]
    pub fn new(node_count: usize) -> Self {
        Self::on(Hosts::new(node_count + 1))
    }

    /// Its nodes see the binary, as batch scripts need.
    #[track_caller]
    pub fn with_muster(node_count: usize) -> Self {
        Self::on(Hosts::with(node_count + 1, |plan| plan.share(binary().parent().unwrap())))
    }

    #[track_caller]
    pub fn on(hosts: Hosts) -> Self {
        hosts.start_slurm().unwrap();
        Self(hosts)
    }

    /// Lines of shell on the login node, with `muster` on the `PATH`.
    pub fn shell(&self, lines: &str) -> Command {
        let mut command = self.host(1).shell(lines);
        let path = format!("{}:/usr/bin:/bin", binary().parent().unwrap().display());
        command.env("SLURM_CONF", SLURM_CONFIGURATION).env("PATH", path);
        command
    }

    /// The same, inside an allocation that salloc makes with `flags`.
    pub fn allocate(&self, flags: &str, lines: &str) -> Command {
        let mut command = self.shell(&format!(r#"exec salloc --quiet {flags} sh -ec "$1""#));
        command.arg(lines);
        command
    }

    /// Returns once no host runs anything but daemons.
    #[track_caller]
    pub fn wait_until_no_job_is_left(&self) {
        wait_until("only daemons are left", || {
            let mut processes = self.all().iter().flat_map(|host| host.processes());
            processes
                .all(|it| ["munged", "slurmctld", "slurmd", "slurmscriptd"].contains(&&*it.name))
        });
    }
}

impl Deref for Slurm {
    type Target = Hosts;

    fn deref(&self) -> &Hosts {
        &self.0
    }
}
