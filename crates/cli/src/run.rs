//! `muster run`.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use muster_job::{
    Binding, JobSpec, MAX_RANKS, OnDeadlock, OutputMode, Program, StdinMode, parse_timeout,
};
use muster_network::{NETWORK_VARIABLE, PORTS_VARIABLE, PortRange, Selection, TRANSPORT_VARIABLE};

use crate::hosts::HostFlags;
use crate::launch::Launch;
use crate::pool::Needs;
use crate::program::MpiChoice;
use crate::recording::RecordFlags;
use crate::shipping::ShipFlags;

#[derive(Args)]
pub struct Run {
    /// How many ranks to start [default: one for each of the named hosts' slots, or else 1; 1 for PVM]
    #[arg(short = 'n', value_name = "N", value_parser = parse_rank_count)]
    rank_count: Option<u32>,

    /// Start this many ranks on each host, whatever its slots
    #[arg(long, value_name = "K", value_parser = parse_rank_count)]
    per_node: Option<u32>,

    /// What PSE's `-on` becomes
    #[arg(long, hide = true, value_name = "LIST")]
    #[arg(conflicts_with_all = ["machines", "per_node", "nodes", "only"])]
    on: Option<String>,

    /// Run this in your shell on each host first, such as 'conda activate sim', and keep its variables
    #[arg(long, value_name = "COMMAND")]
    setup: Option<OsString>,

    #[command(flatten)]
    shipping: ShipFlags,

    /// Run the program once, such as a shell, on a terminal of the first host; runs in it use the slots
    #[arg(long, conflicts_with_all = ["label", "output", "stdin", "ship", "ship_dir", "bind", "mpi", "trace", "profile"])]
    pub pty: bool,

    /// Start each line of output with its rank
    #[arg(long)]
    label: bool,

    /// Show standard output as it comes, rank after rank, or from one rank
    #[arg(long, value_name = "unordered|ordered|RANK", default_value = "unordered")]
    output: OutputMode,

    /// Which ranks read standard input
    #[arg(long, value_name = "all|none|RANK", default_value = "0")]
    stdin: StdinMode,

    /// Tie each rank to a share of the free cores, to a core, to a socket, or to nothing
    #[arg(long, value_name = "auto|core|socket|none", default_value = "auto")]
    bind: Binding,

    /// Which MPI or PVM library the program runs on
    #[arg(long, value_enum, default_value_t)]
    mpi: MpiChoice,

    /// How the ranks learn of each other: by what the program needs, by PMI-1, or by PMIx
    #[arg(long, value_parser = ["auto", "pmi1", "pmix"])]
    pmi: Option<String>,

    /// What carries messages: shared memory and TCP, TCP alone, libfabric between hosts, or the fastest present
    #[arg(long, value_parser = ["auto", "tcp", "ofi", "fastest"])]
    transport: Option<String>,

    /// Send messages between hosts only over these interfaces or subnets, such as eth1,10.1.0.0/16
    #[arg(long, value_name = "LIST")]
    network: Option<Selection>,

    /// Let ranks listen only on these TCP ports, such as 50000-50999
    #[arg(long, value_name = "FIRST-LAST")]
    ports: Option<PortRange>,

    /// End the job after this long, such as 90s or 1h30m, with its stacks and status 124
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,

    /// If ranks can never go on: end the job with status 125, keep it for a debugger, or do not look [default: end]
    #[arg(long, value_name = "end|keep|off")]
    deadlock: Option<OnDeadlock>,

    /// A program, or a C, C++ or Fortran file to compile first; all that follows is its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    hosts: HostFlags,

    #[command(flatten)]
    needs: Needs,

    #[command(flatten)]
    recording: RecordFlags,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        if self.pty { self.into_launch()?.run_on_terminal() } else { self.into_launch()?.run() }
    }

    pub fn into_launch(mut self) -> Result<Launch> {
        if let [first, _, ..] = &self.command[..]
            && self.needs.wait == Some(Duration::MAX)
            && let Some(time) = first.to_str().filter(|it| parse_timeout(it).is_ok())
        {
            bail!("{time} would be taken for the program; to wait that long, write --wait={time}");
        }
        let is_counted = self.rank_count.or(self.per_node).or(self.needs.nodes).is_some();
        // A rank has inherited the count of its own job.
        if !is_counted && self.hosts.are_open() && std::env::var_os("MUSTER_RANK").is_none() {
            let peers = muster_classic::pse::usual_peers(&std::env::vars_os().collect());
            self.rank_count = peers.map_err(anyhow::Error::msg)?;
        }
        let settings = [
            ("MUSTER_PMI", self.pmi),
            (TRANSPORT_VARIABLE, self.transport),
            (NETWORK_VARIABLE, self.network.map(|it| it.to_string())),
            (PORTS_VARIABLE, self.ports.map(|it| it.to_string())),
        ];
        let given = |(name, value): (&str, Option<String>)| Some((name.into(), value?.into()));
        let program = Program {
            executable: self.command.remove(0),
            arguments: self.command,
            environment: settings.into_iter().filter_map(given).collect(),
            rank_count: self.rank_count.unwrap_or(1),
            ..Default::default()
        };
        let spec = JobSpec {
            programs: vec![program],
            label: self.label,
            output: self.output,
            stdin: self.stdin,
            binding: self.bind,
            timeout: self.timeout,
            on_deadlock: self.deadlock,
            ..Default::default()
        };
        Ok(Launch {
            spec,
            size_is_given: self.rank_count.is_some(),
            per_node: self.per_node,
            hosts: self.hosts,
            in_turn: self.on,
            needs: self.needs,
            mpi: self.mpi,
            setup: self.setup,
            shipping: self.shipping,
            recording: self.recording,
            ..Default::default()
        })
    }
}

pub fn parse_rank_count(text: &str) -> Result<u32, String> {
    // That is how `-np` reads here.
    if text == "p" {
        return Err("write -n N; only mpiexec and mpirun take -np".to_owned());
    }
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_RANKS}"))
}
