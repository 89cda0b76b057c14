//! Starting a job, and the new job's way back to its parent.
//!
//! The parent's root opens a port and has the launcher start the children. They find the port's name in
//! their store, and connect to it while they join their job.

use super::{Jobs, SpawnCommand, hint, of_class};
use crate::error::{check_rank, refuse};
use crate::{Comm, Error, ErrorClass, Rank, Result};
use muster_transport::{Launcher, Port, own_host_name};
use std::sync::Arc;
use std::time::Duration;

const PARENT_PORT_KEY: &str = "PARENT_ROOT_PORT_NAME";

const MAX_PROCESSES: u64 = 1 << 20;

/// What became of a spawn.
pub struct Spawned {
    /// The intercommunicator with the new job.
    pub children: Result<Comm>,
    /// Whether each process that was asked for has started.
    pub started: Vec<bool>,
}

impl Jobs {
    /// Starts a job, with the `commands` that the root gives. Collective.
    pub fn spawn(&self, comm: &Comm, root: Rank, commands: Result<Vec<SpawnCommand>>) -> Spawned {
        let mut started = Vec::new();
        let children = self.spawn_and_meet(comm, root, commands, &mut started);
        Spawned { started: started.into_iter().map(|flag| flag != 0).collect(), children }
    }

    /// The intercommunicator with the job that spawned this one, the first time that it is asked for.
    pub fn take_parent(&self) -> Option<Comm> {
        self.parent.take()
    }

    /// Connects a spawned job to its parent. Collective over the `world`.
    pub(crate) fn meet_parent(&self, world: &Comm) -> Result<()> {
        if !self.launcher.client().as_ref().is_some_and(|client| client.is_spawned()) {
            return Ok(());
        }
        let parent = self.meet(world, 0, &mut || {
            self.call(&self.launcher.get(PARENT_PORT_KEY)?.unwrap_or_default(), Some(Duration::MAX))
        });
        let parent = parent.map_err(|error| {
            let message = format_args!(
                "cannot reach the program that spawned this one, which must run on muster's library too: {error}"
            );
            Error::new(ErrorClass::Spawn, message)
        })?;
        parent.connection().is_to_parent.set(true);
        self.parent.set(Some(parent));
        Ok(())
    }

    fn spawn_and_meet(
        &self,
        comm: &Comm,
        root: Rank,
        commands: Result<Vec<SpawnCommand>>,
        started: &mut Vec<u8>,
    ) -> Result<Comm> {
        comm.check_intra()?;
        let place = check_rank(root, comm.group().len(), ErrorClass::Root, "root", "communicator")?;
        let mut port = (comm.rank() == root).then(|| self.launch(commands?, started));
        let flags = Ok(std::mem::take(started));
        *started = self.runtime.block_on(comm.team().share_outcome(place, flags))?;
        self.meet(comm, root, &mut || {
            let port = port.take().expect("only the root opens a conversation, and once")?;
            self.answer(port, None)
        })
    }

    /// Returns the port that the children will call.
    fn launch(&self, commands: Vec<SpawnCommand>, started: &mut Vec<u8>) -> Result<Arc<Port>> {
        let total: u64 = commands.iter().map(|command| u64::from(command.count)).sum();
        if !(1..=MAX_PROCESSES).contains(&total) {
            refuse!(
                Argument,
                "{total} processes are to be spawned, but it must be 1 to {MAX_PROCESSES}"
            );
        }
        started.resize(total as usize, 0);
        self.need_launcher(ErrorClass::Spawn)?;
        let port = self.listen(&[], commands.iter().any(names_other_hosts))?;
        let preput = [(PARENT_PORT_KEY.to_owned(), port.name().to_owned())];
        let launcher = (*self.launcher).clone();
        let ask = move || launcher.ask(|client| client.spawn(&commands, &preput));
        let codes = self.runtime.run_errand(ask)?.map_err(of_class(ErrorClass::Spawn))?;
        started.iter_mut().zip(codes).for_each(|(flag, code)| *flag = u8::from(code == 0));
        if !started.contains(&1) {
            refuse!(Spawn, "the launcher has started none of the processes");
        }
        Ok(port)
    }
}

fn names_other_hosts(command: &SpawnCommand) -> bool {
    let own = own_host_name();
    let is_other = |entry: &str| {
        let name = entry.split(':').next().unwrap_or_default().trim();
        !["localhost", "127.0.0.1", &own].iter().any(|own| own.eq_ignore_ascii_case(name))
    };
    let lists = ["host", "hosts"].into_iter().filter_map(|key| hint(&command.info, key));
    hint(&command.info, "hostfile").is_some()
        || lists.flat_map(|list| list.split(',')).any(is_other)
}
