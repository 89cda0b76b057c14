//! A warden's part in a batch task that has its own copy of its files.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use muster_batch::Text;
use muster_files::Workspace;
use muster_sched::Dispatch;

use super::Warden;
use super::script::Places;
use crate::allocation::{error_log_file, log_file};
use crate::{COMMON_SCRATCH, Home, STAGE_OUT_WORD, Stage, workspace_prefix};

impl Warden {
    /// If the task is to have a copy, moves its folder there. What it prints goes to its logs, so that
    /// it can be read before and after the results are fetched.
    pub(super) fn plan_stage(
        &self,
        dispatch: &mut Dispatch,
        scratch: &Path,
        places: &mut Places,
    ) -> Option<Stage> {
        let (staging, task, pool) = (dispatch.staging.clone()?, dispatch.id, &self.brief.pool);
        // Ranks start at one path on all nodes.
        let scratch = if dispatch.has_unlike_scratch { Path::new(COMMON_SCRATCH) } else { scratch };
        let name = workspace_prefix((task, staging.token), Some(dispatch.task.restarts));
        let workspace = scratch.join(format!("{name}{:x}", muster_seal::random_number()));
        let folder = std::mem::replace(&mut places.folder, "/".into());
        let start = Workspace::files_in(&workspace).join(folder);
        dispatch.command.folder = Text::from(start.components().as_path());

        let (data, mut logs) = (self.data_folder(), Vec::new());
        let streams = [
            (Some(&mut places.output), log_file(&data, pool, task)),
            (places.error.as_mut(), error_log_file(&data, pool, task)),
        ];
        for (path, log) in streams {
            if let Some(path) = path.filter(|path| Path::new(path).is_relative()) {
                let name = std::mem::replace(path, OsString::from(&log));
                logs.push((Text::from(&log), Text::from(&name)));
                places.log = Some(log);
            }
        }
        let is_pool_shared = self.account.is_some();
        let home = Home::new(pool, is_pool_shared).map(|home| home.folder).unwrap_or_default();
        Some(Stage {
            task,
            staging,
            pool: pool.clone(),
            is_pool_shared,
            pool_folder: Text::from(&home),
            workspace: Text::from(&workspace),
            start: dispatch.command.folder.clone(),
            input: places.input.take().as_ref().map(Text::from),
            logs,
            first_node: self.brief.node.clone(),
        })
    }

    /// What puts this node's results away.
    pub(super) fn stage_out(&self, stage: &Stage) -> Command {
        let mut command = Command::new(muster_prefix::OWN_BINARY);
        command.args([STAGE_OUT_WORD, &self.brief.node]).arg(self.data_folder());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        self.entrust(&mut command);
        stage.tell(&mut command);
        command
    }
}
