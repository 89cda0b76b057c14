//! The ranks' processes: starting, signalling and collecting them.

use std::collections::HashMap;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use muster_job::{StdinMode, program_numbers};
use muster_wire::{Assignment, Ending, StartFailure};
use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, getpgid, getrlimit, kill_process,
    kill_process_group, setrlimit, wait,
};

use crate::binding::{self, Bindings};
use crate::environment::{Environment, Identity, Variables};
use crate::executable::Executable;
use crate::lifeline::Lifeline;
use crate::slurm::{self, Shares};
use crate::spawn::{self, Failure, Recipe};
use crate::{CannotStart, PROTOCOL_VARIABLE, RankNumbers};

/// Scripts redirect the descriptors up to 9 as they please, so PMI's is above those.
const LOWEST_PMI_DESCRIPTOR: i32 = 10;

/// Room for the agent's own descriptors and for inherited ones.
const SPARE_DESCRIPTORS: u64 = 32;

/// A rank's ends of its connections to the agent.
pub struct Connections {
    pub stdin: Option<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    pub pmi: OwnedFd,
}

struct Prepared {
    executable: Executable,
    folder: Option<CString>,
    environment: Environment,
    slurm_shares: Option<Shares>,
    is_held: bool,
    /// The environment, once it is complete.
    encoded: Vec<CString>,
}

/// The ranks of this host, each known by its index here.
pub struct Ranks {
    numbers: RankNumbers,
    host_name: String,
    /// That of the rank that was started last.
    identity: Identity,
    /// The program of each rank.
    app_numbers: Vec<u32>,
    /// The programs that this host runs.
    programs: HashMap<u32, Prepared>,
    bindings: Bindings,
    /// `/dev/null`, at a number that no inherited descriptor has. In a rank that number is PMI's.
    null: OwnedFd,
    original_open_files: Rlimit,
    /// `None` when the limit on open files leaves no room for them.
    lifelines: Option<Vec<Lifeline>>,
    started_count: usize,
    cancelled: bool,
    running: HashMap<Pid, usize>,
}

impl Ranks {
    /// Finds the programs and the processors, so that a job that cannot run starts no rank.
    pub fn prepare(assignment: &Assignment, numbers: RankNumbers) -> Result<Ranks, CannotStart> {
        let app_numbers = program_numbers(&assignment.programs, &numbers);
        let (mut programs, mut thread_count) = (HashMap::new(), 1);
        for run in app_numbers.chunk_by(u32::eq) {
            let program = &assignment.programs[run[0] as usize];
            let mut environment = Environment::new(std::env::vars_os(), &program.environment);
            let slurm_shares = slurm::take_over(
                &mut environment,
                &assignment.host_names,
                &assignment.layout,
                assignment.host,
            );
            let executable = Executable::find(program, environment.get("PATH"))?;
            thread_count = environment.thread_count().max(thread_count);
            let folder = program.folder.as_ref().map(|it| CString::new(it.as_encoded_bytes()));
            let folder = folder.transpose().map_err(io::Error::from)?;
            programs.insert(
                run[0],
                Prepared {
                    executable,
                    folder,
                    environment,
                    slurm_shares,
                    is_held: program.is_debugged,
                    encoded: Vec::new(),
                },
            );
        }

        let enclosing_pmi = std::env::var("PMI_FD").ok().and_then(|text| text.parse().ok());
        enclosing_pmi.into_iter().for_each(spawn::withhold);
        let original_open_files = getrlimit(Resource::Nofile);
        let spare =
            reserve_descriptors(numbers.len() as u64, assignment.stdin, original_open_files)?;
        let neighbour_count =
            assignment.spawned.as_ref().map_or(0, |it| it.neighbour_count as usize);
        let bindings = binding::bind(
            assignment.binding,
            app_numbers.len(),
            thread_count,
            neighbour_count,
            spare,
        );
        let lifelines_need = Lifeline::DESCRIPTORS * app_numbers.len() as u64;
        let null = fcntl_dupfd_cloexec(File::open("/dev/null")?, LOWEST_PMI_DESCRIPTOR);
        let null = null.map_err(io::Error::from)?;
        let identity = Identity {
            size: assignment.layout.size(),
            local_size: app_numbers.len() as u32,
            host: assignment.host as u32,
            host_count: assignment.layout.host_count() as u32,
            pmi_descriptor: null.as_raw_fd(),
            ..Default::default()
        };
        Ok(Ranks {
            numbers,
            host_name: assignment.host_names.get(assignment.host).cloned().unwrap_or_default(),
            identity,
            app_numbers,
            programs,
            lifelines: (bindings.descriptor_count() + lifelines_need <= spare).then(Vec::new),
            bindings,
            null,
            original_open_files,
            started_count: 0,
            cancelled: false,
            running: HashMap::new(),
        })
    }

    pub fn app_numbers(&self) -> &[u32] {
        &self.app_numbers
    }

    /// The environment of this host's first program, which has the settings of the whole job.
    pub fn settings(&self) -> &Environment {
        &self.programs[&self.app_numbers[0]].environment
    }

    /// Tells the ranks which protocols they are offered; `pmix` leads to that one's server.
    pub fn offer(&mut self, pmi1: bool, pmix: &Variables) {
        (self.identity.pmi1, self.identity.pmix) = (pmi1, !pmix.is_empty());
        for program in self.programs.values_mut() {
            // The choice is this job's, and would be wrong for one that a rank starts.
            program.environment.remove([PROTOCOL_VARIABLE]);
            program.environment.set(pmix);
        }
    }

    /// Leads the ranks' recorders to the collector.
    pub fn record_at(&mut self, setting: String) {
        for program in self.programs.values_mut() {
            program.environment.remove([muster_trace::MODE_VARIABLE]);
            program.environment.set(&vec![(muster_trace::SOCKET_VARIABLE, setting.clone())]);
        }
    }

    /// Leads the ranks' libraries to the inspector, and PVM's to its service.
    pub fn lead_to(&mut self, inspector: String, pvm: String) {
        let variables = vec![
            (muster_witness::AGENT_VARIABLE, inspector),
            (muster_pvm_talk::SOCKET_VARIABLE, pvm),
        ];
        self.programs.values_mut().for_each(|program| program.environment.set(&variables));
    }

    /// The number and the process of each rank that runs.
    pub fn running(&self) -> impl Iterator<Item = (u32, Pid)> {
        self.running.iter().map(|(&process, &index)| (self.numbers[index], process))
    }

    /// Completes the ranks' environment, which must be done before any starts.
    pub fn set_defaults(&mut self, defaults: &Variables) -> io::Result<()> {
        for program in self.programs.values_mut() {
            program.environment.set_defaults(defaults);
            program.encoded = program.environment.encode()?;
        }
        Ok(())
    }

    /// The index of the next rank to start, if any is left.
    pub fn next_to_start(&self) -> Option<usize> {
        Some(self.started_count).filter(|&index| index < self.app_numbers.len() && !self.cancelled)
    }

    pub fn cancel_starts(&mut self) {
        self.cancelled = true;
    }

    pub fn started_count(&self) -> usize {
        self.started_count
    }

    /// That of a rank that has started and not ended.
    pub fn process(&self, index: usize) -> Option<Pid> {
        self.running.iter().find(|&(_, &other)| other == index).map(|(&process, _)| process)
    }

    pub fn all_started(&self) -> bool {
        self.started_count == self.app_numbers.len()
    }

    pub fn all_ended(&self) -> bool {
        self.running.is_empty() && self.next_to_start().is_none()
    }

    pub fn start_next(&mut self, connections: &Connections) -> Result<(), CannotStart> {
        let index = self.started_count;
        let identity = &mut self.identity;
        (identity.rank, identity.local_rank) = (self.numbers[index], index as u32);
        let program = self.programs.get_mut(&self.app_numbers[index]).expect("it was prepared");
        let mut own_variables = identity.encode(&program.environment)?;
        for (name, value) in program.slurm_shares.iter().flat_map(|it| it.variables(identity)) {
            own_variables.push(CString::new(format!("{name}={value}")).map_err(io::Error::from)?);
        }
        let process = loop {
            let recipe = Recipe {
                path: &program.executable.path,
                arguments: &program.executable.arguments,
                environment: [&program.encoded, &own_variables],
                descriptors: [
                    (connections.stdin.as_ref().unwrap_or(&self.null).as_fd(), 0),
                    (connections.stdout.as_fd(), 1),
                    (connections.stderr.as_fd(), 2),
                    (connections.pmi.as_fd(), identity.pmi_descriptor),
                ],
                folder: program.folder.as_deref(),
                cpus: self.bindings.cpus(index),
                open_files: self.original_open_files,
                is_held: program.is_held,
                may_be_refused: program.executable.foreign.is_some(),
            };
            match spawn::spawn(&recipe) {
                Ok(process) => break process,
                Err(Failure::Process(error)) => return Err(error.into()),
                Err(Failure::Program(error)) => {
                    program.executable.recover(&error, identity.rank, &self.host_name)?
                }
            }
        };
        self.started_count += 1;
        self.running.insert(process, index);
        if let Some(lifelines) = &mut self.lifelines {
            // It is the last of several defences, and no reason to refuse a job.
            lifelines.extend(Lifeline::new(process));
        }
        Ok(())
    }

    /// Signals each running rank and its process group, as a terminal would.
    pub fn signal(&self, signal: Signal) {
        self.running.keys().for_each(|&process| signal_rank(process, signal));
    }

    pub fn kill(&self, index: usize) {
        if let Some(process) = self.process(index) {
            signal_rank(process, Signal::KILL);
        }
    }

    /// Collects a rank that has ended, and any adopted orphans on the way.
    pub fn collect(&mut self) -> Option<(usize, Ending)> {
        loop {
            let (process, status) = wait(WaitOptions::NOHANG).ok()??;
            // A child that asked to be traced reports its stops too.
            let exit = status.exit_status().map(|code| Ending::Exit(code as u8));
            let Some(ending) = exit.or(status.terminating_signal().map(Ending::Signal)) else {
                continue;
            };
            if let Some(index) = self.running.remove(&process) {
                return Some((index, ending));
            }
        }
    }

    /// Kills what is left in the ranks' process groups, and gives up the job's cores.
    pub fn release(&mut self) {
        self.lifelines = None;
        self.bindings = Bindings::default();
    }
}

/// The rank must not have been collected: until then its id cannot be another group's.
fn signal_rank(process: Pid, signal: Signal) {
    // These fail only for a process that has ended or has become another user's.
    let _ = kill_process_group(process, signal);
    if getpgid(Some(process)) != Ok(process) {
        let _ = kill_process(process, signal);
    }
}

/// Raises the limit on open files as far as it goes, and returns how many the ranks leave unused.
fn reserve_descriptors(
    rank_count: u64,
    stdin: StdinMode,
    limit: Rlimit,
) -> Result<u64, CannotStart> {
    let raised = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let available = if raised.is_ok() { limit.maximum } else { limit.current }.unwrap_or(u64::MAX);
    let per_rank = if stdin == StdinMode::All { 4 } else { 3 };
    let needed = per_rank * rank_count + SPARE_DESCRIPTORS;
    available.checked_sub(needed).ok_or_else(|| {
        let sentence = format!(
            "{rank_count} ranks need {needed} open files, but the limit is {available}; \
             use fewer ranks, or raise the hard limit (ulimit -Hn)"
        );
        CannotStart(StartFailure::Resources, sentence)
    })
}
