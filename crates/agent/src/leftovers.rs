//! Removes the files that another MPI leaves in `/dev/shm` when its ranks do not end well.
//!
//! MPICH 5 unlinks its shared memory only in `MPI_Finalize`. It names the file after a hash of the
//! job's PMI name, so the job's file is known even once no process maps it. Open MPI can be told
//! where to put its files, and gets a folder of the job's own.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

pub const FOLDER: &str = "/dev/shm";

/// A folder that is made only if a rank speaks PMIx. Whoever holds a copy of this removes it.
pub struct JobFolder(pub PathBuf);

impl JobFolder {
    /// Picks a name that nobody can guess, and that tells nothing of the job's.
    pub fn choose() -> JobFolder {
        let has_room = access(FOLDER, Access::WRITE_OK).is_ok();
        let parent = if has_room { FOLDER.into() } else { std::env::temp_dir() };
        JobFolder(parent.join(format!("muster-{:016x}", RandomState::new().hash_one(FOLDER))))
    }

    /// The job's processes must be gone.
    pub fn remove(&self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// Removes the files of that job from `folder`. Its processes must be gone.
pub fn remove(folder: &Path, job_name: &str) {
    let prefix = format!("mpich_shm_{:x}_", fnv_1a(job_name));
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// The 32-bit Fowler-Noll-Vo hash.
fn fnv_1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_jobs_own_file_goes() {
        let folder = tempfile::tempdir().unwrap();
        // MPICH 5.0.2 made the first in a job of this name.
        let names = ["mpich_shm_4ff71f3e_0", "mpich_shm_86189a60_0", "data_4ff71f3e_0"];
        let files = names.map(|name| folder.path().join(name));
        files.iter().for_each(|file| std::fs::write(file, "").unwrap());
        super::remove(folder.path(), "muster-5ffd783af24482d4");
        assert_eq!(files.map(|file| file.exists()), [false, true, true]);
    }
}
