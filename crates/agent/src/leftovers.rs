//! Removes the files that another MPI leaves in `/dev/shm` when its ranks do not end well.
//!
//! MPICH 5 unlinks its shared memory only in `MPI_Finalize`. It names the file after a hash of the
//! job's PMI name, so the job's file is known even once no process maps it.

use std::path::Path;

pub const FOLDER: &str = "/dev/shm";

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
