//! `muster daemon`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use muster_pool::{DEFAULT_NAME, Daemon, Home};

/// The units name this status as one after which the daemon is not started again.
const NOT_SET_UP: u8 = 6;

#[derive(Args)]
pub struct Foreground {
    /// Which one. `muster up` or `muster join` must have set it up on this machine
    #[arg(value_parser = ["manager", "node"])]
    daemon: String,

    /// The pool's name
    #[arg(long, value_name = "NAME", default_value = DEFAULT_NAME)]
    pool: String,

    /// The pool is a shared one
    #[arg(long)]
    shared: bool,
}

impl Foreground {
    pub fn run(self) -> Result<ExitCode> {
        let daemon =
            if self.daemon == Daemon::Node.name() { Daemon::Node } else { Daemon::Manager };
        let home = Home::new(&self.pool, self.shared)?;
        if home.setup(daemon)?.is_none() {
            let (kind, name) = (&self.daemon, &home.name);
            eprintln!("error: this machine has no {kind} of the pool {name}");
            eprintln!("  `muster up` or `muster join` sets one up");
            return Ok(NOT_SET_UP.into());
        }
        daemon.serve_for_systemd(home)?;
        Ok(ExitCode::SUCCESS)
    }
}
