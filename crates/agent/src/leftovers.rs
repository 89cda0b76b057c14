//! Removes the files that another MPI leaves in `/dev/shm` when its ranks are killed.
//!
//! MPICH 5 unlinks its shared memory only in `MPI_Finalize`. A file is the job's if it has such a
//! name and a process of the job maps it; any other file there may be a user's data.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::descendants;

const FOLDER: &str = "/dev/shm";
const NAME_PREFIX: &str = "mpich_shm_";

#[derive(Default)]
pub struct Leftovers(BTreeSet<PathBuf>);

impl Leftovers {
    /// Learns the job's files. Call it before doing what may kill the processes that map them.
    pub fn note(&mut self) {
        let entries = std::fs::read_dir(FOLDER).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let candidates: BTreeSet<PathBuf> = names
            .filter(|name| name.starts_with(NAME_PREFIX))
            .map(|name| Path::new(FOLDER).join(name))
            .collect();
        if candidates.is_empty() {
            return;
        }
        descendants::visit_all(|process, _| {
            let maps = std::fs::read(format!("/proc/{}/maps", process.as_raw_pid()));
            let maps = maps.unwrap_or_default();
            // A mapping's path ends its line, and nothing before it holds a slash.
            for line in String::from_utf8_lossy(&maps).lines() {
                let file = line.find('/').and_then(|at| candidates.get(Path::new(&line[at..])));
                self.0.extend(file.cloned());
            }
        });
    }

    /// Removes those that are still there. The job's processes must be gone.
    pub fn remove(self) {
        for file in self.0 {
            let _ = std::fs::remove_file(file);
        }
    }
}
