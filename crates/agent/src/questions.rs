//! Puts what a rank asks through PMI into the controller's terms.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use muster_job::{Lookup, Program, Universe, Wish};
use muster_pmi::{NameRequest, SpawnCommand, SpawnRequest};
use muster_pvm_talk::Spawning;
use muster_wire::{Assignment, Question};

use crate::read_host_file;

/// What this host knows that the controller does not.
pub struct Interpreter {
    universe: Universe,
    /// This host's paths for programs of the first job, each with its number there.
    first_programs: Vec<(OsString, u32)>,
}

impl Interpreter {
    pub fn new(assignment: &Assignment) -> Interpreter {
        let executables = assignment.programs.iter().map(|program| program.executable.clone());
        let first_programs = match &assignment.spawned {
            None => executables.zip(0..).collect(),
            Some(spawned) => {
                let own = executables.zip(&spawned.lookups);
                let own = own.filter_map(|(path, lookup)| Some((path, lookup.first_program?)));
                own.chain(spawned.first_programs.iter().cloned().zip(0..)).collect()
            }
        };
        Interpreter { universe: assignment.universe, first_programs }
    }

    pub fn universe_size(&self) -> u32 {
        match self.universe {
            Universe::Exactly(size) => size,
            Universe::Cpus(least) => cpu_count().max(least),
        }
    }

    pub fn spawn(&self, mut request: SpawnRequest) -> Result<Question, String> {
        let folder = PathBuf::from(request.folder.unwrap_or_default());
        for command in &mut request.commands {
            command.info.retain(|(key, value)| key != "wdir" || folder != Path::new(value));
        }
        let folder = within_run(&folder);
        let wishes = request.commands.into_iter().map(|command| self.wish(command, folder));
        Ok(Question::Spawn(wishes.collect::<Result<_, _>>()?, request.preput))
    }

    /// The controller chooses its hosts.
    pub fn wish_of_task(&self, spawning: &Spawning) -> Wish {
        let caller_folder = within_run(spawning.caller_folder.as_ref());
        let folder = Path::new(caller_folder).join(spawning.folder.as_deref().unwrap_or_default());
        let program = Program {
            executable: spawning.program.clone(),
            arguments: spawning.arguments.clone(),
            environment: spawning.variables.clone(),
            rank_count: spawning.count,
            folder: Some(folder.into_os_string()).filter(|it| !it.is_empty()),
            ..Default::default()
        };
        let lookup = Lookup {
            caller_folder: caller_folder.into(),
            search_path: None,
            first_program: self.number_of(&spawning.program),
            beside_task: Some(within_run(spawning.beside.as_ref()).into()),
        };
        Wish { program, lookup, ..Wish::default() }
    }

    /// Which program of the first job lies at this path, if any.
    fn number_of(&self, executable: &OsStr) -> Option<u32> {
        let is_it =
            |(path, _): &&(OsString, u32)| Path::new(path).is_absolute() && path == executable;
        self.first_programs.iter().find(is_it).map(|&(_, number)| number)
    }

    fn wish(&self, command: SpawnCommand, folder: &OsStr) -> Result<Wish, String> {
        let SpawnCommand { program: executable, arguments, count: rank_count, info } = command;
        let first_program = self.number_of(&executable);
        let program = Program { executable, arguments, rank_count, ..Default::default() };
        let mut wish = Wish::new(program, folder, &info)?;
        wish.lookup.first_program = first_program;
        if let Some((_, file)) = info.iter().find(|(key, _)| key == "hostfile") {
            let path = Path::new(folder).join(file);
            // A pipe would hold the agent up.
            if path.metadata().is_ok_and(|file| !file.is_file()) {
                return Err(format!("the host file {} is not a regular file", path.display()));
            }
            wish.hosts.extend(read_host_file(&path)?);
        }
        Ok(wish)
    }
}

/// The run's folder has another path on each host if it was shipped.
fn within_run(folder: &Path) -> &OsStr {
    let within = std::env::current_dir().ok().and_then(|own| folder.strip_prefix(own).ok());
    within.unwrap_or(folder).as_os_str()
}

pub fn about_name(request: NameRequest) -> Question {
    match request {
        NameRequest::Publish(service, port) => Question::Publish(service, port),
        NameRequest::Lookup(service) => Question::Lookup(service),
        NameRequest::Unpublish(service) => Question::Unpublish(service),
    }
}

/// How many CPUs this process may use, by its mask and its cgroup's quota.
pub fn cpu_count() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}
