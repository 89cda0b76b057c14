//! What is done for a batch task whose nodes cannot see its files. Wardens have the binary do it, as the user.

use std::path::{Path, PathBuf};
use std::process::Command;

use muster_batch::{Staging, TaskId, Text};
use serde::{Deserialize, Serialize};

use crate::{Error, Home};

/// The first argument by which the binary fills the task's copies. The script's own words follow.
pub const STAGE_IN_WORD: &str = "--job-stage-in";
/// That by which it puts one node's results away. The node's name and the user's data folder follow.
pub const STAGE_OUT_WORD: &str = "--job-stage-out";
/// Holds the [`Stage`] for both. Other users can read a process's arguments.
pub const STAGE_VARIABLE: &str = "MUSTER_JOB_STAGE";
/// Where the workspaces are of a task whose nodes' scratch folders have different paths.
pub const COMMON_SCRATCH: &str = "/tmp";

/// One attempt at such a task.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Stage {
    pub task: TaskId,
    pub staging: Staging,
    pub pool: String,
    pub is_pool_shared: bool,
    /// The pool's folder on the first node. The task's variables might lead to another.
    pub pool_folder: Text,
    /// Its workspace, which has this path on every node.
    pub workspace: Text,
    /// Where in that the script starts.
    pub start: Text,
    /// What the script reads, once the copy is there.
    pub input: Option<Text>,
    /// Its logs on the first node that are results too, each with its path from `start`.
    pub logs: Vec<(Text, Text)>,
    /// The node that has those.
    pub first_node: String,
}

impl Stage {
    /// The one that this process was started for.
    pub fn given() -> Result<Stage, Error> {
        let text = std::env::var(STAGE_VARIABLE).unwrap_or_default();
        serde_json::from_str(&text).map_err(|_| Error::Refused("only a pool starts this".into()))
    }

    pub(crate) fn tell(&self, command: &mut Command) {
        command.env(STAGE_VARIABLE, serde_json::to_string(self).expect("it is plain data"));
    }

    /// The pool's files on the first node.
    pub fn home(&self) -> Home {
        let folder = self.pool_folder.as_os_str().into();
        Home { name: self.pool.clone(), is_shared: self.is_pool_shared, folder }
    }
}

/// How the names start of a task's workspaces, or of those after so many `restarts`. By this, `fetch`
/// finds results that were not put away.
pub fn workspace_prefix((task, token): (TaskId, u64), restarts: Option<u32>) -> String {
    let attempt = restarts.map_or(String::new(), |count| format!("{count}-"));
    format!("muster-work-{task}-{:x}-{attempt}", token as u32)
}

/// Where `node` keeps a task's results until they are fetched, in its user's `data` folder.
///
/// A new store counts from 1 again, so the name has the submission's token too.
pub fn results_folder(
    data: &Path,
    pool: &str,
    (task, token): (TaskId, u64),
    node: &str,
) -> PathBuf {
    data.join("results-v1").join(pool).join(format!("{task}-{token:x}-{}", node.replace('/', "_")))
}
