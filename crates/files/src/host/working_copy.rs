//! One job's own copy of a shipped folder on one host.
//!
//! Beside it lies a record of what was shipped, which the job keeps locked. If the host goes down,
//! the next job there finds the record free, and tidies up by it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{FlockOperation, flock};

use crate::sink::{Folder, Name};
use crate::stamps::{Stamps, is_unchanged, prune, stamps_in, visit};
use crate::temporary::Token;

const FOLDER: &str = "work-v1";

/// How an ELF file starts, and an archive of them.
const BINARY_STARTS: [&[u8; 4]; 2] = [b"\x7fELF", b"!<ar"];

/// Some build tools take the very first second for a missing file's.
const LONG_AGO: Duration = Duration::from_secs(86_400);

/// When this is dropped, what was shipped goes and what the job wrote stays.
pub struct WorkingCopy {
    path: PathBuf,
    /// What was there before the job started. Until that is known, nothing is the job's.
    shipped: Option<Stamps>,
    /// What was there before the addition that is under way.
    before: Option<Stamps>,
    record: Option<File>,
}

impl WorkingCopy {
    pub fn make(data: &Path) -> io::Result<Self> {
        Folder::make(data)?
            .enter(Name::new(FOLDER.as_ref()).expect("it is a plain name"), 0o700)?;
        let entries = fs::read_dir(data.join(FOLDER))?.flatten();
        entries.for_each(|entry| drop(Self::abandoned(&entry.path())));
        let path = data.join(FOLDER).join(Token::new().text());
        fs::create_dir(&path)?;
        Ok(Self { path, shipped: None, before: None, record: None })
    }

    /// The copy at `path`, if it is this host's and its job has gone.
    fn abandoned(path: &Path) -> Option<Self> {
        let mut record = File::options().read(true).write(true).open(record_of(path)).ok()?;
        flock(&record, FlockOperation::NonBlockingLockExclusive).ok()?;
        let mut bytes = Vec::new();
        record.read_to_end(&mut bytes).ok()?;
        // Without a whole record, any file may be the job's.
        let shipped = muster_wire::decode(&bytes).ok()?;
        Some(Self {
            path: path.to_owned(),
            shipped: Some(shipped),
            before: None,
            record: Some(record),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// From now on, any change is the job's.
    pub fn seal(&mut self) {
        self.shipped = Some(stamps_in(&self.path));
        // The job does not depend on the record.
        self.record = File::create_new(record_of(&self.path)).ok();
        self.write_record();
    }

    /// Until [`end_addition`](Self::end_addition), any change is muster's own.
    pub fn begin_addition(&mut self) {
        self.before = Some(stamps_in(&self.path));
    }

    /// Counts what has been made or changed meanwhile as shipped, and gives its paths.
    pub fn end_addition(&mut self) -> HashSet<PathBuf> {
        let Some(before) = self.before.take() else { return HashSet::new() };
        let mut changed = stamps_in(&self.path);
        changed.retain(|path, stamp| before.get(path) != Some(stamp));
        let paths = changed.keys().map(PathBuf::from).collect();
        self.shipped.get_or_insert_default().extend(changed);
        self.write_record();
        paths
    }

    /// Has `make` and its like remake what was built on another machine.
    pub fn outdate_binaries(&mut self) {
        self.begin_addition();
        visit(&self.path, false, &mut |path, found| {
            let mut start = [0; 4];
            if found.is_file()
                && let Ok(mut file) = File::open(path)
                && file.read_exact(&mut start).is_ok()
                && BINARY_STARTS.contains(&&start)
            {
                let _ = file.set_modified(UNIX_EPOCH + LONG_AGO);
            }
        });
        self.end_addition();
    }

    fn write_record(&self) {
        if let (Some(record), Some(shipped)) = (&self.record, &self.shipped)
            && flock(record, FlockOperation::LockExclusive).is_ok()
        {
            let _ = record.write_all_at(&muster_wire::encode(shipped), 0);
        }
    }

    /// Removes all that is as it was shipped, but for the folders that lead to anything else.
    pub fn remove_unchanged(&self) {
        let shipped = self.shipped.as_ref();
        prune(&self.path, |path, found| shipped.is_none_or(|it| is_unchanged(it, path, found)));
    }

    /// Removes what the job wrote too.
    pub fn discard(mut self) {
        self.shipped = None;
    }
}

impl Drop for WorkingCopy {
    fn drop(&mut self) {
        self.end_addition();
        self.remove_unchanged();
        if self.record.is_some() {
            let _ = fs::remove_file(record_of(&self.path));
        }
    }
}

/// It bears the host's name, since hosts that share a home may not see each other's locks.
fn record_of(copy: &Path) -> PathBuf {
    let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "-");
    let mut path = copy.as_os_str().to_owned();
    path.push(format!(".shipped-to-{host}"));
    path.into()
}
