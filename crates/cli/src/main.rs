//! The `muster` binary: arguments in, text out.

mod aimk;
mod batch;
mod builds;
mod compile;
mod debug;
mod doctor;
mod enclosure;
mod export;
mod hosts;
mod job_service;
mod lam;
mod launch;
mod manual;
mod mpiexec;
mod pgpvm;
mod poe;
mod pool;
mod prefix;
mod program;
mod provider;
mod pse;
mod pvm;
mod recording;
mod remote_shell;
mod report;
mod run;
mod services;
mod serving;
mod settings;
mod shell;
mod shipping;
mod simulate;
mod singleton;
mod spawned;
mod stacks;
mod table;
mod terminal;
mod text_file;
mod tips;
mod traces;
mod transfer;
mod ui;
mod view;
mod visit;
mod watch;
mod workshop;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use muster_job::status::{NOT_FOUND, OWN_FAILURE, TIMED_OUT};
use muster_prefix::{Abi, Language, Prefix};

/// Runs parallel programs, with an MPI library of its own.
#[derive(Parser)]
#[command(name = "muster", bin_name = "muster", version)]
#[command(
    help_template = "{about}\n\nStart with: muster run -n 4 program.c\n\n{usage-heading} {usage}\n\n{all-args}{after-help}"
)]
#[command(
    after_help = "muster keeps its files in ~/.local/share/muster and ~/.cache/muster, or in MUSTER_HOME."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

// Building every command's flags would take longer than a submission.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run a program as a parallel job
    Run(Box<run::Run>),
    /// Run a program, or attach to a job, with gdb under every rank behind one prompt
    Debug(Box<debug::Debug>),
    /// Say where the time went in a trace or a profile, or compare two
    Report(report::ReportCommand),
    /// Show a trace or a profile in a browser, or write it as one page
    View(view::View),
    /// Show the pool, or this machine's runs, live in a browser
    Ui(ui::Ui),
    /// Write a trace or a profile as Perfetto, OTF2, PICL, pprof or CSV
    Export(export::Export),
    /// Show where each rank of a running job is, as one tree, and let it run on
    Stacks(stacks::Stacks),
    /// Show a running job's hosts and its ranks' markers, live
    Watch(watch::Watch),
    /// Start a pool of machines, add to it, or start again what has stopped
    Up(pool::Up),
    /// Stop a pool, or take machines out of it
    Down(pool::Down),
    /// Print a token with which other machines can join a pool
    Token(pool::NewToken),
    /// Make this machine a node of the pool whose token is on standard input
    Join(pool::Join),
    /// Be one of a pool's daemons in the foreground, for a service manager
    Daemon(pool::Foreground),
    /// Show, edit, check or apply a pool's definition
    Config(pool::Config),
    /// Print a pool's figures for Prometheus
    Metrics(pool::Metrics),
    /// Copy a pool's store, while jobs go on
    Backup(pool::Backup),
    /// List a pool's nodes
    Nodes(pool::Nodes),
    /// List a pool's jobs
    Ps(pool::Ps),
    /// End jobs of a pool, or send their ranks a signal
    Kill(pool::Kill),
    /// Keep new jobs off some of a pool's nodes
    Drain(pool::Drain),
    /// Let drained nodes take jobs again
    Resume(pool::Resume),
    /// Watch a pool's nodes, jobs and ranks
    Top(pool::Top),
    /// List the pools that this machine knows
    Pools(pool::Pools),
    /// Replay a trace of jobs through the batch scheduler
    Simulate(simulate::Simulate),
    /// Queue a job file, a script or a command, and print the job's id
    Submit(Box<batch::Submit>),
    /// List the batch jobs that wait or run
    Queue(batch::Selection),
    /// Say what a batch job waits for, and when it should start
    Why(batch::Why),
    /// Print a batch job's output
    Logs(batch::Logs),
    /// Wait until batch jobs have ended, and exit with their status
    Wait(batch::Wait),
    /// Collect the results of a batch job that had --ship-dir or --fetch
    Fetch(batch::staging::Fetch),
    /// End batch jobs, or take them out of the queue
    Cancel(batch::Cancel),
    /// Keep batch jobs from starting
    Hold(batch::Holding),
    /// Let held jobs start
    Release(batch::Holding),
    /// Add to a batch job's time limit, as an administrator
    Extend(batch::Extend),
    /// List the batch jobs that have ended, with their status and what they used
    History(batch::History),
    /// List the queue's classes, with their limits and free slots
    Classes(batch::Classes),
    /// Copy files and folders to every host
    Cp(transfer::Copy),
    /// Deal files and folders out to the hosts in turn
    Scatter(transfer::Scatter),
    /// Fetch files and folders from every host
    Gather(transfer::Gather),
    /// Find what would break or slow a run, and say how to mend it
    Doctor(doctor::Doctor),
    /// List the builds of muster that hosts of other architectures are sent, or add some
    Builds(builds::BuildsCommand),
    /// Compile and link C against muster's MPI library
    Cc(compile::Arguments),
    /// Compile and link C++ against muster's MPI library
    #[command(name = "c++")]
    Cxx(compile::Arguments),
    /// Compile and link Fortran against muster's MPI library
    Fc(compile::Arguments),
    /// Print a folder with bin/, include/ and lib/, laid out as any MPI's
    Prefix,
    /// Print the shell lines that put that folder on the paths
    Env,
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the man pages into a folder
    Manual(manual::Manual),
}

fn main() -> ExitCode {
    dispatch(std::env::args_os().collect()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        status_for(&error).into()
    })
}

fn status_for(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        _ if error.is::<program::Unrunnable>() => NOT_FOUND,
        Some(muster_tree::Error::Expired) => TIMED_OUT,
        _ => OWN_FAILURE,
    }
}

/// The classic commands are links to this binary, so the name that it was called by picks one.
fn dispatch(arguments: Vec<OsString>) -> Result<ExitCode> {
    if let Some(outcome) =
        muster_tree::enter(arguments.get(1..).unwrap_or_default(), services::serve)
    {
        return Ok(outcome?);
    }
    if let Some(outcome) = muster_slurm::enter(arguments.get(1..).unwrap_or_default()) {
        return Ok(outcome?);
    }
    if let Some(outcome) =
        // SAFETY: nothing has started a thread yet.
        unsafe {
            muster_pool::enter(arguments.get(1..).unwrap_or_default(), services::serve)
        }
    {
        return Ok(outcome?);
    }
    if let Some(outcome) = muster_debug::enter(arguments.get(1..).unwrap_or_default()) {
        return outcome;
    }
    match arguments.get(1).and_then(|word| word.to_str()) {
        Some(muster_launch::AGENT_WORD) => match spawned::run(&arguments[2..])? {},
        Some(muster_pmi::HELPER_WORD) => return singleton::serve(&arguments[2..]),
        Some(singleton::STAND_IN_WORD) => return singleton::stand_in(&arguments[2..]),
        Some(muster_pvm_talk::HELPER_WORD) => return singleton::serve_task(&arguments[2..]),
        Some(singleton::TASK_WORD) => return singleton::stand_in_for_task(&arguments[2..]),
        Some(muster_pool::STAGE_IN_WORD) => return batch::staging::stage_in(&arguments[2..]),
        Some(muster_pool::STAGE_OUT_WORD) => return batch::staging::stage_out(&arguments[2..]),
        Some(poe::KILL_WORD) => return poe::kill_as_task(&arguments[2..]),
        _ => {}
    }
    let called_as = arguments.first().and_then(|path| Path::new(path).file_name()?.to_str());
    let called_as = called_as.unwrap_or_default();
    if prefix::PAYLOAD.commands.contains(&called_as)
        && let Some(binary) = Prefix::upgraded_binary()
    {
        // This returns only if the upgrade cannot start, and then this build does the work.
        let _ = std::process::Command::new(binary).arg0(called_as).args(&arguments[1..]).exec();
    }
    if let Some(status) = poe::dispatch(called_as, arguments.get(1..).unwrap_or_default()) {
        return Ok(status);
    }
    if let Some(status) =
        batch::loadleveler::dispatch(called_as, arguments.get(1..).unwrap_or_default())
    {
        return Ok(status);
    }
    match called_as {
        muster_agent::PMIX_HELPER_NAME => match muster_agent::run_pmix_helper()? {},
        muster_pool::REMOTE_SHELL => remote_shell::run(&arguments[1..]),
        "psedbedit" => pool::psedbedit(&arguments[1..]),
        "lspart" => pool::lspart(&arguments[1..]),
        "pspart" => pool::pspart(&arguments[1..]),
        name if ui::OLD_NAMES.contains(&name) => ui::run_as(name, &arguments[1..]),
        "farmd" => pool::farmd(&arguments[1..]),
        "pse_remote_install" => pool::pse_remote_install(&arguments[1..]),
        "aimk" => aimk::run(&arguments[1..]),
        "pvmgetarch" => aimk::print_architecture(),
        "PGSORT" => pgpvm::sort(&arguments),
        "PG" => pgpvm::show(&arguments),
        "mpicc" => compile::run(Language::C, &arguments[1..]),
        "mpicxx" | "mpic++" | "mpiCC" => compile::run(Language::Cxx, &arguments[1..]),
        "mpicc_abi" => compile::run_for(Abi::Standard, Language::C, &arguments[1..]),
        "mpicxx_abi" => compile::run_for(Abi::Standard, Language::Cxx, &arguments[1..]),
        "mpifort" | "mpif90" | "mpif77" => compile::run(Language::Fortran, &arguments[1..]),
        "mpiexec" | "mpirun" | "lamexec" => mpiexec::run(called_as, &arguments[1..]),
        _ => match muster_classic::lam::Tool::named(called_as) {
            Some(tool) => lam::run(tool, called_as, &arguments[1..]),
            None => {
                let arguments = pse::translate(arguments)?;
                match Arguments::try_parse_from(&arguments) {
                    Ok(parsed) => subcommand(parsed.command),
                    Err(error) => tips::add_to(error, &arguments).exit(),
                }
            }
        },
    }
}

fn subcommand(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(run) => run.run(),
        Command::Debug(debug) => debug.run(),
        Command::Report(report) => report.run(),
        Command::View(view) => view.run(),
        Command::Ui(ui) => ui.run(),
        Command::Export(export) => export.run(),
        Command::Stacks(stacks) => stacks.run(),
        Command::Watch(watch) => watch.run(),
        Command::Up(up) => up.run(),
        Command::Down(down) => down.run(),
        Command::Token(token) => token.run(),
        Command::Join(join) => join.run(),
        Command::Daemon(daemon) => daemon.run(),
        Command::Config(config) => config.run(),
        Command::Metrics(metrics) => metrics.run(),
        Command::Backup(backup) => backup.run(),
        Command::Nodes(nodes) => nodes.run(),
        Command::Ps(ps) => ps.run(),
        Command::Kill(kill) => kill.run(),
        Command::Drain(drain) => drain.run(),
        Command::Resume(resume) => resume.run(),
        Command::Top(top) => top.run(),
        Command::Pools(pools) => pools.run(),
        Command::Simulate(simulate) => simulate.run(),
        Command::Submit(submit) => submit.run(),
        Command::Queue(selection) => selection.list_queue(),
        Command::Why(why) => why.run(),
        Command::Logs(logs) => logs.run(),
        Command::Classes(classes) => classes.run(),
        Command::Wait(wait) => wait.run(),
        Command::Fetch(fetch) => fetch.run(),
        Command::Cancel(cancel) => cancel.run(),
        Command::Hold(holding) => holding.hold(),
        Command::Release(holding) => holding.release(),
        Command::Extend(extend) => extend.run(),
        Command::History(history) => history.run(),
        Command::Cp(copy) => copy.run(),
        Command::Scatter(scatter) => scatter.run(),
        Command::Gather(gather) => gather.run(),
        Command::Doctor(doctor) => doctor.run(),
        Command::Builds(builds) => builds.run(),
        Command::Cc(given) => compile::run(Language::C, &given.arguments),
        Command::Cxx(given) => compile::run(Language::Cxx, &given.arguments),
        Command::Fc(given) => compile::run(Language::Fortran, &given.arguments),
        Command::Prefix => prefix::print_path(),
        Command::Env => prefix::print_environment(),
        Command::Completions(completions) => completions.print(),
        Command::Manual(manual) => manual.write(),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_commands_flags_replace_its_summary() {
        for listed in super::Arguments::command().get_subcommands() {
            let mut built = listed.clone();
            built.build();
            assert_eq!(built.get_about(), listed.get_about(), "{}", listed.get_name());
        }
    }
}
