//! What a batch task's script is told of its nodes, so that runs inside it use exactly those.

mod folder;
mod launchers;

use std::path::{Path, PathBuf};

use muster_batch::TaskId;
use muster_sched::Endpoint;
use muster_seal::Credential;
use serde::{Deserialize, Serialize};

use crate::{Error, home};
pub(crate) use folder::lead_to;
pub use launchers::script_only_variables;

/// Names a task's own folder on its first node, which is removed when it ends.
pub const FOLDER_VARIABLE: &str = "MUSTER_JOB_FOLDER";

/// The name of the command that runs a line of shell on one of a task's nodes.
pub const REMOTE_SHELL: &str = "muster-rsh";

pub(crate) const ALLOCATION_FILE: &str = "allocation";

/// One of these is set for a rank, whichever launcher has started it.
const RANK_VARIABLES: [&str; 3] = ["MUSTER_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_SIZE"];

/// The file `allocation` in that folder. Only the task's user can read it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Allocation {
    /// Whose it is.
    pub id: TaskId,
    /// Each node with the ticket that leads to its warden. The script runs on the first.
    pub nodes: Vec<(Endpoint, Credential)>,
    /// Positions in `nodes`, each with how many of the next ranks it has. One may recur.
    pub turns: Vec<(usize, u32)>,
    /// How many slots each rank has.
    pub threads: u32,
}

impl Allocation {
    /// That of the task whose script has started this process. A rank has only its own share.
    pub fn enclosing() -> Result<Option<Allocation>, Error> {
        let is_rank = RANK_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
        let folder = std::env::var_os(FOLDER_VARIABLE).filter(|it| !it.is_empty() && !is_rank);
        let Some(folder) = folder else { return Ok(None) };
        let path = Path::new(&folder).join(ALLOCATION_FILE);
        let absent = format!("its job has ended, or runs elsewhere; unset {FOLDER_VARIABLE}");
        home::read(&path)?.map(Some).ok_or(Error::File(path, absent))
    }

    /// Each rank's node.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let names = |&(node, ranks): &(usize, u32)| {
            std::iter::repeat_n(&*self.nodes[node].0.name, ranks as usize)
        };
        self.turns.iter().flat_map(names)
    }
}

/// A user's data folder in a shared pool, whose daemons do not know that user's variables.
pub fn shared_data_folder(account: &muster_machine::Account) -> PathBuf {
    account.home.join(".local/share/muster")
}

/// Where a task that names no file has its output, in its user's `data` folder on its first node.
pub fn log_file(data: &Path, pool: &str, task: TaskId) -> PathBuf {
    data.join("logs-v1").join(pool).join(format!("{task}.out"))
}

/// Where a task with a [`Stage`](crate::Stage) has its errors, if they are to be a result of their own.
pub fn error_log_file(data: &Path, pool: &str, task: TaskId) -> PathBuf {
    log_file(data, pool, task).with_extension("err")
}
