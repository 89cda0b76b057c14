//! Puts several nodes' results into one folder, and loses none.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::source::checksum_of;

/// Fills one folder.
pub struct Merger {
    /// Whether a file that was there before may be replaced.
    replaces: bool,
    placed: HashSet<PathBuf>,
    /// Where files went whose own names were taken.
    pub renamed: Vec<PathBuf>,
}

impl Merger {
    /// Only if it `replaces` does a result take the name of a file that was there before.
    pub fn new(replaces: bool) -> Merger {
        Merger { replaces, placed: HashSet::new(), renamed: Vec::new() }
    }

    /// Moves all in `source` into `target`. Where something unlike has the name, `.NODE` is added.
    pub fn merge(&mut self, source: &Path, target: &Path, node: &str) -> Result<(), Error> {
        fs::create_dir_all(target).map_err(Error::writing(target))?;
        let entries = fs::read_dir(source).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for entry in entries.map_err(Error::reading(source))? {
            let (from, mut to) = (entry.path(), target.join(entry.file_name()));
            let is_folder = entry.file_type().map_err(Error::reading(&from))?.is_dir();
            let mut is_renamed = false;
            while !self.may_take(&from, &to, is_folder) {
                to.as_mut_os_string().push(format!(".{}", node.replace('/', "_")));
                is_renamed = true;
            }
            self.renamed.extend(is_renamed.then(|| to.clone()));
            match is_folder {
                true => {
                    let mode = entry.metadata().map_err(Error::reading(&from))?.mode();
                    // One that is there keeps its own permissions.
                    let _ = DirBuilder::new().mode(mode).create(&to);
                    self.merge(&from, &to, node)?
                }
                false => fs::rename(&from, &to).map_err(Error::writing(&to))?,
            }
            self.placed.insert(to);
        }
        Ok(())
    }

    fn may_take(&self, from: &Path, to: &Path, is_folder: bool) -> bool {
        let Ok(found) = fs::symlink_metadata(to) else { return true };
        let contents = |path: &Path| match fs::read_link(path) {
            Ok(target) => Some(Err(target)),
            Err(_) => File::open(path).and_then(|file| checksum_of(&file)).ok().map(Ok),
        };
        match found.file_type() {
            kind if kind.is_dir() || is_folder => kind.is_dir() && is_folder,
            kind if !kind.is_file() && !kind.is_symlink() => false,
            _ if self.replaces && !self.placed.contains(to) => true,
            _ => contents(from).is_some_and(|own| Some(own) == contents(to)),
        }
    }
}
