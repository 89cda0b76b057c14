//! Tells what a job has written in a folder from what was there before.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::protocol::{Attributes, Time};

/// What changes whenever a file is written to or replaced. A folder has none.
pub type Stamp = Option<(u64, u64, Time, Time)>;

pub type Stamps = HashMap<OsString, Stamp>;

pub fn stamp(file: &Metadata) -> Stamp {
    let changed = (file.ctime(), file.ctime_nsec() as u32);
    (!file.is_dir()).then(|| (file.ino(), file.len(), Attributes::of(file).modified, changed))
}

pub fn stamps_in(folder: &Path) -> Stamps {
    let mut stamps = HashMap::new();
    visit(folder, false, &mut |path, found| {
        stamps.insert(path.into(), stamp(found));
    });
    stamps
}

pub fn is_unchanged(stamps: &Stamps, path: &Path, found: &Metadata) -> bool {
    stamps.get(path.as_os_str()) == Some(&stamp(found))
}

/// Removes all at `path` that is `unwanted`, but for the folders that lead to anything else.
pub fn prune(path: &Path, unwanted: impl Fn(&Path, &Metadata) -> bool) {
    visit(path, true, &mut |path, found| {
        if unwanted(path, found) {
            let _ = if found.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
        }
    });
}

/// Calls `action` on all beneath `path` and then on `path`, and follows no link.
pub fn visit(path: &Path, will_remove: bool, action: &mut dyn FnMut(&Path, &Metadata)) {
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
