//! One job's own copy of a shipped folder on one host.

use std::collections::HashMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::protocol::{Attributes, Time};
use crate::sink::{Folder, Name};
use crate::temporary::Token;

const FOLDER: &str = "work-v1";

/// When this is dropped, what was shipped goes and what the job wrote stays.
pub struct WorkingCopy {
    path: PathBuf,
    /// What was there before the job started. Until that is known, nothing is the job's.
    shipped: Option<HashMap<PathBuf, Stamp>>,
}

/// What changes whenever a file is written to or replaced. A folder has none.
type Stamp = Option<(u64, u64, Time, Time)>;

fn stamp(file: &Metadata) -> Stamp {
    let changed = (file.ctime(), file.ctime_nsec() as u32);
    (!file.is_dir()).then(|| (file.ino(), file.len(), Attributes::of(file).modified, changed))
}

impl WorkingCopy {
    pub fn make(data: &Path) -> io::Result<Self> {
        Folder::make(data)?
            .enter(Name::new(FOLDER.as_ref()).expect("it is a plain name"), 0o700)?;
        let path = data.join(FOLDER).join(Token::new().text());
        fs::create_dir(&path)?;
        Ok(Self { path, shipped: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// From now on, any change is the job's.
    pub fn seal(&mut self) {
        let mut shipped = HashMap::new();
        visit(&self.path, false, &mut |path, found| {
            shipped.insert(path.into(), stamp(found));
        });
        self.shipped = Some(shipped);
    }

    /// Removes all that is as it was shipped, but for the folders that lead to anything else.
    pub fn remove_unchanged(&self) {
        visit(&self.path, true, &mut |path, found| {
            if self.shipped.as_ref().is_none_or(|all| all.get(path) == Some(&stamp(found))) {
                let _ = if found.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
            }
        });
    }

    /// Removes what the job wrote too.
    pub fn discard(mut self) {
        self.shipped = None;
    }
}

impl Drop for WorkingCopy {
    fn drop(&mut self) {
        self.remove_unchanged();
    }
}

/// Calls `action` on all beneath `path` and then on `path`, and follows no link.
fn visit(path: &Path, will_remove: bool, action: &mut dyn FnMut(&Path, &Metadata)) {
    let Ok(found) = fs::symlink_metadata(path) else { return };
    if found.is_dir() {
        if will_remove && found.mode() & 0o700 != 0o700 {
            let _ = fs::set_permissions(path, Permissions::from_mode(found.mode() | 0o700));
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.iter().for_each(|entry| visit(entry, will_remove, action));
    }
    action(path, &found);
}
