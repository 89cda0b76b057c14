//! A batch task's own copy of its inputs on one node, from its start until its results are set aside.
//!
//! ```text
//! FOLDER/files/          the copy
//!        made-on-NODE    what was in it at the start
//! ```
//!
//! Nodes may share the folder. It is then filled and cleared by the one that has made it.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{Packer, Unpacker};
use crate::Error;
use crate::host::pattern;
use crate::stamps::{Stamps, is_unchanged, prune, stamps_in, visit};

/// A copy that this node has made.
pub struct Workspace {
    folder: PathBuf,
    record: PathBuf,
}

impl Workspace {
    /// Where the copy lies in `folder`.
    pub fn files_in(folder: &Path) -> PathBuf {
        folder.join("files")
    }

    /// `None` if another of this user's nodes has made it.
    pub fn make(folder: &Path, node: &str) -> Result<Option<Workspace>, Error> {
        let is_own = |found: fs::Metadata| {
            let is_private = found.is_dir() && found.mode() & 0o077 == 0;
            is_private && found.uid() == rustix::process::geteuid().as_raw()
        };
        match DirBuilder::new().mode(0o700).create(folder) {
            Err(_) if fs::symlink_metadata(folder).is_ok_and(is_own) => return Ok(None),
            outcome => outcome.map_err(Error::writing(folder))?,
        }
        let workspace = Workspace::at(folder, node);
        if let Err(cause) = fs::write(&workspace.record, "") {
            discard(folder);
            return Err(Error::writing(folder)(cause));
        }
        Ok(Some(workspace))
    }

    /// The one in `folder`, if this user has made it on `node`.
    pub fn find(folder: &Path, node: &str) -> Option<Workspace> {
        let owner = fs::symlink_metadata(folder).ok()?.uid();
        let workspace = Workspace::at(folder, node);
        (owner == rustix::process::geteuid().as_raw() && workspace.record.exists())
            .then_some(workspace)
    }

    /// Those of this user's on `node` that lie in `scratch`, and whose names start with `prefix`.
    pub fn find_all(scratch: &Path, prefix: &str, node: &str) -> Vec<Workspace> {
        let entries = fs::read_dir(scratch).into_iter().flatten().flatten();
        let named = entries.filter(|it| it.file_name().as_bytes().starts_with(prefix.as_bytes()));
        named.filter_map(|entry| Workspace::find(&entry.path(), node)).collect()
    }

    fn at(folder: &Path, node: &str) -> Workspace {
        let record = folder.join(format!("made-on-{}", node.replace('/', "_")));
        Workspace { folder: folder.to_owned(), record }
    }

    /// The copy.
    pub fn files(&self) -> PathBuf {
        Workspace::files_in(&self.folder)
    }

    /// From now on, any change is the job's.
    pub fn seal(&self) -> Result<(), Error> {
        let stamps = muster_wire::encode(&stamps_in(&self.files()));
        fs::write(&self.record, stamps).map_err(Error::writing(&self.record))
    }

    /// Removes all but what the job has written. If there are `patterns`, one must also match it, a
    /// folder above it, or a link that leads to it.
    pub fn keep_only(&self, patterns: &[&Path]) {
        let record = fs::read(&self.record).unwrap_or_default();
        // Until it is sealed, the job has not started.
        let (stamps, files) = (muster_wire::decode::<Stamps>(&record).ok(), self.files());
        let is_named = |path: &Path| {
            let mut names = path.strip_prefix(&files).unwrap_or(path).ancestors();
            patterns.is_empty()
                || names.any(|name| patterns.iter().any(|it| pattern::is_match(it, name)))
        };
        let (top, mut linked) = (files.canonicalize().unwrap_or_default(), HashSet::new());
        visit(&files, true, &mut |path, found| {
            let target = (found.is_symlink() && is_named(path)).then(|| path.canonicalize().ok());
            let inside = |target: PathBuf| Some(files.join(target.strip_prefix(&top).ok()?));
            linked.extend(target.flatten().and_then(inside));
        });
        prune(&files, |path, found| {
            let is_wanted = is_named(path) || path.ancestors().any(|it| linked.contains(it));
            !is_wanted || stamps.as_ref().is_none_or(|it| is_unchanged(it, path, found))
        });
        visit(&files, true, &mut |path, found| {
            if found.is_file() && found.mode() & 0o400 == 0 {
                let _ = fs::set_permissions(path, Permissions::from_mode(found.mode() | 0o400));
            }
        });
    }

    /// Moves what is left to `results`, in the place of an earlier attempt's. On a failure all stays.
    pub fn move_to(self, results: &Path) -> Result<(), Error> {
        let (files, parent) = (self.files(), results.parent().unwrap_or(results));
        discard(results);
        if files.exists() {
            let private = DirBuilder::new().recursive(true).mode(0o700).create(parent);
            private.map_err(Error::writing(parent))?;
            if fs::rename(&files, results).is_err() {
                copy(&files, results).inspect_err(|_| discard(results))?;
            }
        }
        self.remove();
        Ok(())
    }

    /// It cannot be found from the first step on, so half of one is never taken for a whole.
    pub fn remove(self) {
        let _ = fs::remove_file(&self.record);
        discard(&self.folder);
    }
}

fn copy(source: &Path, target: &Path) -> Result<(), Error> {
    let (mut packer, mut unpacker) = (Packer::of_contents(source)?, Unpacker::new(target)?);
    packer.try_for_each(|bytes| unpacker.take(&bytes))?;
    unpacker.finish()?;
    packer.outcome().errors.listed.first().map_or(Ok(()), |it| Err(io::Error::other(&**it).into()))
}

/// Removes a folder, though the job may have made some of it read-only.
pub fn discard(folder: &Path) {
    prune(folder, |_, _| true);
}
