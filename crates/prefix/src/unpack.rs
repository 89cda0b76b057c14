//! Makes a path hold what it should, with one system call when it already does.
//!
//! A file's modification time is set from the fingerprint of its contents. So one `stat` finds a
//! file that is missing, cut short, written to, or from another build.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use tempfile::{Builder, NamedTempFile};

use crate::{CarriedFile, Error};

pub const READABLE: u32 = 0o644;
pub const EXECUTABLE: u32 = 0o755;

/// What a file should look like from outside.
#[derive(Clone, Copy)]
pub struct Expected {
    pub length: u64,
    pub fingerprint: u64,
    pub mode: u32,
}

impl Expected {
    pub fn of(file: &CarriedFile, mode: u32) -> Self {
        Self { length: file.bytes.len() as u64, fingerprint: file.fingerprint, mode }
    }

    /// A time from 1990 to 2020: never in the future, which `make` would complain of, and an even
    /// second, which every file system can store.
    fn modified_seconds(self) -> u64 {
        (631_152_000 + self.fingerprint % 946_684_800) & !1
    }

    pub fn is_at(self, path: &Path) -> bool {
        let owner_needs = self.mode & 0o500;
        fs::metadata(path).is_ok_and(|found| {
            found.len() == self.length
                && found.mtime() as u64 == self.modified_seconds()
                && found.mode() & owner_needs == owner_needs
        })
    }

    /// Writes `contents` to `path` unless it is there, and says whether it did.
    pub fn put(self, path: &Path, mut contents: impl Read) -> Result<bool, Error> {
        if self.is_at(path) {
            return Ok(false);
        }
        replace(path, |builder, folder| {
            let mut file =
                builder.permissions(Permissions::from_mode(self.mode)).tempfile_in(folder)?;
            io::copy(&mut contents, file.as_file_mut())?;
            // Before the time is set, or a crash could leave the right time on the wrong contents.
            file.as_file().sync_data()?;
            file.as_file()
                .set_modified(UNIX_EPOCH + Duration::from_secs(self.modified_seconds()))?;
            Ok(file)
        })?;
        Ok(true)
    }
}

/// Makes `folder` hold copies of carried files, and says whether that took writing any.
pub fn carried(folder: &Path, files: &[CarriedFile], mode: u32) -> Result<bool, Error> {
    files.iter().try_fold(false, |wrote, file| {
        Ok(Expected::of(file, mode).put(&folder.join(file.name), file.bytes)? || wrote)
    })
}

/// Makes `path` a file that holds `text`.
pub fn text(path: &Path, text: &[u8]) -> Result<(), Error> {
    let (length, fingerprint) = (text.len() as u64, crate::fingerprint(text));
    Expected { length, fingerprint, mode: READABLE }.put(path, text).map(drop)
}

/// Makes `path` a symbolic link to `target`.
pub fn link(path: &Path, target: impl AsRef<Path>) -> Result<(), Error> {
    let target = target.as_ref();
    if fs::read_link(path).is_ok_and(|found| found == target) {
        return Ok(());
    }
    replace(path, |builder, folder| builder.make_in(folder, |name| symlink(target, name)))
}

/// Gives a finished file its place.
pub fn move_to(file: &Path, destination: &Path) -> Result<(), Error> {
    let folder = destination.parent().expect("the destination is inside one of muster's folders");
    let moved = File::open(file)
        .and_then(|contents| contents.sync_data())
        .and_then(|()| fs::create_dir_all(folder))
        .and_then(|()| fs::rename(file, destination));
    moved.map_err(Error::writing(destination))
}

/// Has `make` create the new entry beside `path`, and renames it over whatever is there.
fn replace<F>(
    path: &Path,
    make: impl FnOnce(&mut Builder, &Path) -> io::Result<NamedTempFile<F>>,
) -> Result<(), Error> {
    let folder = path.parent().expect("the path is inside one of muster's folders");
    fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    // Closed before the rename, because a file that is open for writing cannot be executed.
    let made = make(&mut Builder::new(), folder).map(NamedTempFile::into_temp_path);
    made.and_then(|made| Ok(made.persist(path)?)).map_err(Error::writing(path))
}

/// Leaves `keep` entries in `folder`: the one that holds `in_use`, and the most recently modified.
///
/// Errors are dropped: another muster may be pruning too, and what stays goes the next time.
pub fn prune(folder: &Path, keep: usize, in_use: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut dated: Vec<_> = entries
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    // Times alone will not do: they can tie, and machines that share a home have different clocks.
    dated.sort_unstable_by_key(|(modified, path)| (in_use.starts_with(path), *modified));
    for (_, path) in dated.iter().rev().skip(keep) {
        let _ = fs::remove_dir_all(path);
    }
}
