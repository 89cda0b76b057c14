//! `mpiexec`, `mpirun` and `lamexec`: the command lines that other MPIs' users and scripts know.

mod fetching;
mod pooled;
mod surroundings;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Error, Result, anyhow, bail};
use clap::ValueEnum;
use muster_classic::lam::Nodes;
use muster_classic::mpiexec::{Command, Deal, Launcher, Part, Pool, Request, parse};
use muster_job::{Host, Listing, Program, belongs_to_one_machine};
use muster_tree::may_be_here;

use crate::enclosure::Enclosure;
use crate::hosts::{Arrangement, HostFlags, Machines};
use crate::lam::{self, session};
use crate::launch::Launch;
use crate::program::MpiChoice;
use crate::shell;
use surroundings::ThisProcess;

/// The status that clap, and so `muster run`, gives a wrong command line.
const USAGE_FAILURE: u8 = 2;

/// Does what `arguments` ask of the command called `name`.
pub fn run(name: &str, arguments: &[OsString]) -> Result<ExitCode> {
    let booted = session::load();
    let surroundings = ThisProcess { name, is_booted: matches!(booted, Ok(Some(_))) };
    match parse(arguments, &surroundings) {
        Ok(Request::Job(command)) => {
            let mpi = command.mpi.as_ref().map(|choice| MpiChoice::from_str(choice, false));
            match mpi.transpose() {
                Ok(mpi) => start(&command, mpi.unwrap_or_default(), booted),
                Err(_) => Ok(refuse(name, "-mpi takes auto, muster or own")),
            }
        }
        Ok(Request::Help) => {
            shell::print(format!("Usage: {name} {}", include_str!("help.txt")).as_bytes())
        }
        Ok(Request::Version) => {
            shell::print(format!("{name} (muster) {}\n", env!("CARGO_PKG_VERSION")).as_bytes())
        }
        Err(problem) => Ok(refuse(name, &problem)),
    }
}

/// Reports a wrong command line.
pub fn refuse(name: &str, problem: &str) -> ExitCode {
    eprintln!("error: {problem}; see `{name} -help`");
    ExitCode::from(USAGE_FAILURE)
}

fn start(command: &Command, mpi: MpiChoice, booted: Result<Option<Nodes>>) -> Result<ExitCode> {
    if command.merges_outputs {
        rustix::stdio::dup2_stderr(std::io::stdout())?;
    }
    if !command.unanswered.is_empty() {
        eprintln!(
            "muster: ignoring {}, as muster makes no such report",
            command.unanswered.join(", ")
        );
    }
    let named = match &command.hosts {
        None if command.boots => Some(lam::read_schema(None)?),
        named => named.clone(),
    };
    let booted = match named {
        Some(_) => None,
        None if command.names_all_hosts() => booted.unwrap_or_default(),
        None => booted?,
    };
    // Hosts that were booted outside a batch job are not its own.
    let enclosure = Enclosure::find()?;
    let booted =
        booted.filter(|it| enclosure.is_none_or(|job| job.subset(&it.listing.hosts).is_ok()));
    let is_open = booted.is_none() && command.suits_a_pool();
    let uses_booted = booted.is_some() && !command.names_all_hosts();
    if is_open && let Some(pool) = HostFlags::default().pool()? {
        let (arrangement, counts) = pooled::arrange(command, &pool)?;
        let shipped = command.sent_programs().map(|number| (number, None)).collect();
        return launch(command, arrangement, counts, shipped, mpi);
    }
    let outcome = deal(command, named, booted).and_then(|deal| {
        let Deal { hosts, mut shares, counts, shipped } = deal;
        let machines = reach(command, hosts);
        if let Machines::Here = machines {
            shares = vec![(0, counts.iter().sum())];
        }
        if let Some(enclosure) = enclosure.filter(|_| is_open) {
            shares = in_order_of(enclosure, &machines, shares)?;
        }
        launch(command, Arrangement { machines, shares }, counts, shipped, mpi)
    });
    outcome.map_err(|error| match error.downcast_ref() {
        Some(muster_tree::Error::Lost(_)) if uses_booted => {
            anyhow!("{error:#}\n  the hosts are those of an earlier lamboot, which lamhalt undoes")
        }
        _ => error,
    })
}

/// Ranks that just fill all of a batch job's nodes take the job's own order.
fn in_order_of(
    enclosure: &Enclosure,
    machines: &Machines,
    shares: Vec<(usize, u32)>,
) -> Result<Vec<(usize, u32)>> {
    let own = enclosure.ranks(&Default::default())?;
    let filled = own.machines.slots().into_iter().flatten().enumerate();
    let fills_all = machines.names() == own.machines.names() && filled.eq(shares.iter().copied());
    Ok(if fills_all { own.shares } else { shares })
}

/// The hosts are the named ones, or else the booted ones, an allocation's, or this machine.
fn deal(command: &Command, named: Option<Listing>, booted: Option<Nodes>) -> Result<Deal> {
    let flags = HostFlags::default();
    let as_nodes = |listing: Listing| {
        let here = command.needs_own_node().then(|| listing.hosts.iter().position(may_be_here));
        Nodes { listing, here: here.flatten() }
    };
    let mut pool = match (named, booted) {
        (Some(listing), _) => Pool::new(command, as_nodes(with_allocated_slots(listing)), false),
        (None, Some(nodes)) => Pool::new(command, nodes, true),
        (None, None) if command.names_all_hosts() => Pool::new(command, Nodes::default(), false),
        (None, None) => {
            flags.check_for_copies(command.size_is_given())?;
            match flags.machines()? {
                Machines::Named(hosts)
                | Machines::Allocated(hosts, _)
                | Machines::Pooled(hosts, _) => {
                    Pool::new(command, as_nodes(Listing::of_hosts(hosts)), false)
                }
                here => Pool::alone(command, here.names().remove(0), muster_agent::cpu_count),
            }
        }
    };
    if let Some(problem) = &command.login_problem
        && reach(command, pool.hosts().map(<[Host]>::to_vec)).need_ssh()
    {
        bail!("{problem}");
    }
    if let Some(hosts) = pool.hosts() {
        let bare = hosts.iter().map(|host| Host { slots: None, ..host.clone() });
        // These are the tasks of an enclosing allocation, if there is one.
        pool.set_usual_slots(Machines::named(bare.collect()).slots());
    }
    let mut triples = Vec::new();
    if command.needs_platforms() {
        let machines = reach(command, pool.hosts().map(<[Host]>::to_vec));
        let platforms = machines.platforms(&flags.settings()?)?;
        // This machine may stand for several hosts.
        let count = pool.hosts().map_or(1, <[Host]>::len);
        triples = platforms.iter().cycle().take(count).map(|it| it.triple()).collect();
    }
    pool.deal(&triples, may_be_here).map_err(Error::msg)
}

/// A node of the enclosing allocation has a slot for each of its tasks, unless the list says otherwise.
fn with_allocated_slots(mut listing: Listing) -> Listing {
    if let Machines::Allocated(nodes, _) | Machines::Pooled(nodes, _) =
        Machines::named(listing.hosts.clone())
    {
        for (host, slots) in
            listing.turns.iter_mut().filter(|it| listing.hosts[it.0].slots.is_none())
        {
            *slots = nodes[*host].slots.unwrap_or(1);
        }
        listing.hosts = nodes;
    }
    listing
}

fn reach(command: &Command, hosts: Option<Vec<Host>>) -> Machines {
    match (hosts, command.launcher) {
        (None, _) | (_, Launcher::Fork) => Machines::Here,
        (Some(hosts), Launcher::Ssh) => Machines::Named(hosts),
        (Some(hosts), Launcher::Usual) => Machines::named(hosts),
    }
}

/// `counts` and `shipped` are as in a [`Deal`].
fn launch(
    command: &Command,
    Arrangement { machines, shares }: Arrangement,
    counts: Vec<u32>,
    shipped: Vec<(usize, Option<Host>)>,
    mpi: MpiChoice,
) -> Result<ExitCode> {
    let mut launch = Launch {
        spec: command.spec.clone(),
        per_node: command.per_host(),
        mpi,
        universe_size: command.universe_size,
        withholds_variables: command.parts.iter().any(|part| part.followers.is_some()),
        ..Launch::default()
    };
    for (part, rank_count) in command.parts.iter().zip(counts) {
        let mut program = Program { rank_count, ..part.program.clone() };
        if launch.withholds_variables {
            program.environment.splice(..0, followers(part));
        }
        launch.spec.programs.push(program);
    }
    if command.is_verbose {
        eprint!("{}", describe(&launch.spec.programs, &machines.names(), &shares));
    }
    let fetched = fetching::fetch_all(&mut launch.spec.programs, &shipped)?;
    launch.shipping.programs = shipped.into_iter().map(|(number, _)| number).collect();

    // Hosts need not have this process's folder if no rank starts there.
    let programs = &mut launch.spec.programs;
    if programs.iter().all(|program| program.folder == programs[0].folder) {
        launch.folder = programs[0].folder.clone().map(Into::into);
        programs.iter_mut().for_each(|program| program.folder = None);
    }
    launch.arrangement = Some(Arrangement { machines, shares });
    let outcome = launch.finish()?;
    drop(fetched);
    Ok(outcome.conclude().into())
}

/// The variables of this process that follow a program to other hosts.
fn followers(part: &Part) -> Vec<(OsString, OsString)> {
    let follows = |(name, _): &(OsString, OsString)| match &part.followers {
        Some(names) => names.contains(name),
        None => !belongs_to_one_machine(name),
    };
    std::env::vars_os().filter(follows).collect()
}

/// A line for each rank, with its program and its host.
fn describe(programs: &[Program], names: &[String], shares: &[(usize, u32)]) -> String {
    let programs = programs.iter().flat_map(|it| std::iter::repeat_n(it, it.rank_count as usize));
    let hosts = shares.iter().flat_map(|&(host, count)| std::iter::repeat_n(host, count as usize));
    let line = |(rank, (program, host)): (usize, (&Program, usize))| {
        format!("muster: rank {rank} runs {} on {}\n", program.executable.display(), names[host])
    };
    programs.zip(hosts).enumerate().map(line).collect()
}
