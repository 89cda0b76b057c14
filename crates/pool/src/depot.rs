//! The archives of batch jobs' inputs, which the manager keeps until those jobs have ended.
//!
//! Each is a file `TOKEN-USER`. It arrives in pieces that can be sent twice, so a restart loses nothing.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_cluster::shown_bytes;
use muster_sched::Archive;

use crate::home;
use crate::store::Store;

/// The longest that one job's archive may be.
pub const MAX_ARCHIVE_BYTES: u64 = 8 << 30;
/// How much of one travels at a time. The manager waits for the disk after each.
pub const PIECE_BYTES: usize = 1 << 20;
const MAX_USER_BYTES: u64 = 64 << 30;
/// Left free for the store, without which no job could end and no archive go.
const RESERVE_BYTES: u64 = 64 << 20;
/// What even the shortest counts as, which bounds their number.
const LEAST_BYTES: u64 = 256 << 10;
/// One that has no job yet goes when it has not been added to for this long.
const SWEEP_PERIOD: Duration = Duration::from_secs(3600);

/// A user, and a submission's token.
type Name = (String, u64);

pub struct Depot {
    folder: PathBuf,
    lengths: HashMap<Name, u64>,
    sweep_at: Instant,
}

impl Depot {
    pub fn open(folder: PathBuf) -> Depot {
        let entry = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (token, user) = name.split_once('-')?;
            Some(((user.to_owned(), token.parse().ok()?), entry.metadata().ok()?.len()))
        };
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        Depot { lengths: entries.filter_map(entry).collect(), folder, sweep_at: Instant::now() }
    }

    /// An error is a sentence for the user. The archive is then given up.
    pub fn write(&mut self, name: Name, offset: u64, piece: &str) -> Result<(), String> {
        let outcome = self.store_piece(&name, offset, piece);
        outcome.map_err(|cause| {
            self.remove(&name);
            format!("the manager cannot store the job's files: {cause}")
        })
    }

    fn store_piece(&mut self, name: &Name, offset: u64, piece: &str) -> io::Result<()> {
        let bytes = BASE64_STANDARD.decode(piece).map_err(io::Error::other)?;
        if offset > self.lengths.get(name).copied().unwrap_or(0) {
            return Err(io::Error::other("some are missing; submit the job again"));
        }
        let end = offset + bytes.len() as u64;
        let others = self.lengths.iter().filter(|(other, _)| other.0 == name.0 && *other != name);
        let held: u64 = others.map(|(_, &length)| length.max(LEAST_BYTES)).sum();
        if end > MAX_ARCHIVE_BYTES || held + end.max(LEAST_BYTES) > MAX_USER_BYTES {
            let [job, user] = [MAX_ARCHIVE_BYTES, MAX_USER_BYTES].map(shown_bytes);
            return Err(io::Error::other(format!(
                "it takes {job} for a job, and {user} of a user's"
            )));
        }
        home::create_private(&self.folder).map_err(io::Error::other)?;
        let disk = rustix::fs::statvfs(&self.folder)?;
        let [free, all] = [disk.f_bavail, disk.f_blocks].map(|count| count * disk.f_frsize);
        if free < RESERVE_BYTES.min(all / 20) + bytes.len() as u64 {
            return Err(io::Error::other("its disk is nearly full"));
        }
        self.lengths.insert(name.clone(), end);
        let file =
            File::options().write(true).create(true).truncate(false).open(self.file(name))?;
        file.write_all_at(&bytes, offset)?;
        file.set_len(end)?;
        file.sync_data()?;
        if offset == 0 { File::open(&self.folder)?.sync_all() } else { Ok(()) }
    }

    /// In base64.
    pub fn read(&self, name: &Name, offset: u64) -> Result<String, String> {
        let attempt = || {
            let (mut file, mut piece) = (File::open(self.file(name))?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.take(PIECE_BYTES as u64).read_to_end(&mut piece)?;
            Ok(BASE64_STANDARD.encode(piece))
        };
        attempt().map_err(|cause: io::Error| format!("the manager cannot read its copy: {cause}"))
    }

    /// Removes those of the jobs that have just been `closed`, and now and then those that have no job.
    pub fn tidy(&mut self, closed: &[u64], store: &Store) {
        if self.lengths.is_empty() {
            return;
        }
        for filing in closed.iter().filter_map(|&job| store.filing(job)) {
            self.remove(&(filing.caller.name, filing.token));
        }
        if self.sweep_at <= Instant::now() {
            self.sweep_at = Instant::now() + SWEEP_PERIOD;
            let age =
                |name: &Name| fs::metadata(self.file(name)).ok()?.modified().ok()?.elapsed().ok();
            let is_left =
                |name: &&Name| age(name) > Some(SWEEP_PERIOD) && !store.has_open_filing(name.1);
            for name in Vec::from_iter(self.lengths.keys().filter(is_left).cloned()) {
                self.remove(&name);
            }
        }
    }

    fn remove(&mut self, name: &Name) {
        if self.lengths.remove(name).is_some() {
            let _ = fs::remove_file(self.file(name));
        }
    }

    fn file(&self, (user, token): &Name) -> PathBuf {
        self.folder.join(format!("{token}-{}", user.replace('/', "_")))
    }
}
