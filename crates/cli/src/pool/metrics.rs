//! `muster metrics`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use muster_pool::METRICS_PURPOSE;
use muster_sched::{Answer, Ask};

use super::PoolFlag;
use crate::shell::print;

#[derive(Args)]
pub struct Metrics {
    /// Print the bearer token with which Prometheus can fetch them from the manager
    #[arg(long)]
    token: bool,

    #[command(flatten)]
    pool: PoolFlag,
}

impl Metrics {
    pub fn run(self) -> Result<ExitCode> {
        let mut manager = self.pool.find()?.connect_to_manager()?;
        let ask = match self.token {
            true => Ask::Sign { purpose: METRICS_PURPOSE.to_owned(), text: String::new() },
            false => Ask::Metrics,
        };
        match manager.ask(&ask)? {
            Answer::Signature(token) => print(format!("{token}\n").as_bytes()),
            Answer::Metrics { text, complaint } => {
                complaint.inspect(|complaint| eprintln!("warning: {complaint}"));
                print(text.as_bytes())
            }
            _ => Err(manager.unexpected().into()),
        }
    }
}
