//! A visited node's side of `muster fetch`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use muster_batch::TaskId;
use muster_files::{Packer, Workspace};
use muster_pool::{COMMON_SCRATCH, workspace_prefix};
use muster_tree::Link;
use serde::{Deserialize, Serialize};

use crate::batch::logs::Shelf;

/// About one task's results on one node.
#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub shelf: Shelf,
    pub task: (TaskId, u64),
    pub restarts: u32,
    pub patterns: Vec<OsString>,
    pub node: String,
    /// If not, they are sent.
    pub discards: bool,
}

/// Some of an archive. An empty one or an error is the last.
pub type Part = Result<Vec<u8>, String>;

pub fn serve(link: &mut Link) -> Result<()> {
    let errand: Errand = link.receive()?;
    let outcome = if errand.discards { errand.discard() } else { errand.send(link) };
    let last: Part = outcome.map(|()| Vec::new()).map_err(|error| format!("{error:#}"));
    Ok(link.send(&last)?)
}

impl Errand {
    fn send(&self, link: &mut Link) -> Result<()> {
        let left = self.left_in_scratch(Some(self.restarts));
        let patterns = Vec::from_iter(self.patterns.iter().map(Path::new));
        left.iter().for_each(|workspace| workspace.keep_only(&patterns));
        // Beside a workspace that still has its files, the shelf has at most a part of them.
        let shelved = self.shelf.results(self.task, &self.node)?;
        let mut folders = left.iter().map(Workspace::files).chain([shelved]);
        let Some(folder) = folders.find(|folder| folder.exists()) else { return Ok(()) };
        let mut packer = Packer::of_contents(&folder)?;
        packer.try_for_each(|bytes| link.send(&Part::Ok(bytes)))?;
        if let Some(problem) = packer.outcome().errors.listed.first() {
            bail!("{problem}");
        }
        Ok(())
    }

    fn discard(&self) -> Result<()> {
        self.left_in_scratch(None).into_iter().for_each(Workspace::remove);
        let folder = self.shelf.results(self.task, &self.node)?;
        muster_files::discard(&folder);
        ensure!(!folder.exists(), "cannot remove {}", folder.display());
        Ok(())
    }

    /// The workspaces that were not put away, since a node went down, a disk was full or it took too long.
    fn left_in_scratch(&self, restarts: Option<u32>) -> Vec<Workspace> {
        let (prefix, own) = (workspace_prefix(self.task, restarts), std::env::temp_dir());
        let mut folders = vec![&*own, Path::new(COMMON_SCRATCH)];
        folders.dedup();
        folders.iter().flat_map(|it| Workspace::find_all(it, &prefix, &self.node)).collect()
    }
}
