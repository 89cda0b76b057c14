//! The flags that say which machines a command works on.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use muster_job::{Host, MAX_HOST_FILE_BYTES, parse_host_file, parse_host_list};

#[derive(Args)]
#[group(multiple = false)]
pub struct HostFlags {
    /// Use these hosts, such as a,me@b:4,node[01-16]; a number after a colon counts slots
    #[arg(long, value_name = "LIST", value_hint = ValueHint::Hostname)]
    hosts: Option<String>,

    /// Use the hosts in this file, one on a line, as `a:4` or `a slots=4`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    hostfile: Option<PathBuf>,

    /// Use this machine alone
    #[arg(long)]
    pub local: bool,
}

impl HostFlags {
    /// The hosts that the user named, if any.
    pub fn named(&self) -> Result<Option<Vec<Host>>> {
        match (&self.hosts, &self.hostfile) {
            (Some(list), _) => parse_host_list(list).context("--hosts").map(Some),
            (_, Some(file)) => read_host_file(file).map(Some),
            _ => Ok(None),
        }
    }
}

pub fn read_host_file(path: &Path) -> Result<Vec<Host>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_HOST_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the host file {}", path.display()))?;
    parse_host_file(&bytes).with_context(|| format!("host file {}", path.display()))
}
