//! Chooses and loads a libpmix.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

/// The library's name on every system, from version 2 to 6.
pub const SYSTEM_LIBRARY: &str = "libpmix.so.2";

/// Where to get it.
pub const INSTALL_ADVICE: &str =
    "install it there: libpmix2 (Debian, Ubuntu), pmix (Fedora, RHEL) or libpmix (conda-forge)";

/// Loads the copy that a rank of the job has loaded, or else the system's.
///
/// The ranks' own copy is sure to understand them, and under conda it may be the only one.
pub fn load(namespace: &str) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: loading runs the library's own set-up, in a process that exists only to hold it.
    // Its plug-ins expect to find its symbols.
    let open = |file: &Path| unsafe { Library::open(Some(file), RTLD_NOW | RTLD_GLOBAL) };
    let ranks_own = loaded_by_a_rank(namespace).and_then(|file| open(&file).ok());
    ranks_own.map_or_else(|| open(SYSTEM_LIBRARY.as_ref()), Ok).map(Into::into)
}

/// Whether the system's copy loads. It then stays loaded, and unused.
pub fn system_library_loads() -> bool {
    // SAFETY: loading runs the library's own set-up, which starts nothing.
    unsafe { Library::open(Some(SYSTEM_LIBRARY), RTLD_NOW) }.map(std::mem::forget).is_ok()
}

fn loaded_by_a_rank(namespace: &str) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let (mark, user) = (format!("PMIX_NAMESPACE={namespace}"), rustix::process::geteuid());
    let is_rank = |process: &PathBuf| {
        process.metadata().is_ok_and(|folder| folder.uid() == user.as_raw())
            && fs::read(process.join("environ")).is_ok_and(|variables| {
                variables.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes())
            })
    };
    let processes = fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path());
    processes.filter(is_rank).find_map(|rank| mapped_library(&fs::read(rank.join("maps")).ok()?))
}

/// Finds libpmix in the text of proc_pid_maps(5), where a path ends its line.
fn mapped_library(maps: &[u8]) -> Option<PathBuf> {
    let mut files = maps.split(|&byte| byte == b'\n').filter_map(|line| {
        Some(Path::new(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..])))
    });
    let is_library = |name: &OsStr| name.as_bytes().starts_with(SYSTEM_LIBRARY.as_bytes());
    files.find(|file| file.file_name().is_some_and(is_library)).map(Path::to_owned)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_library_is_found_under_its_full_version_in_any_folder() {
        let maps = b"10-20 r--p 0 fe:00 7    /opt/libpmix.so.2/plugin.so\n30-40 rw-p 0 00:00 0\n\
            50-60 r--p 0 fe:00 8    /my envs/lib/libpmix.so.2.13.8\n";
        assert_eq!(super::mapped_library(maps), Some("/my envs/lib/libpmix.so.2.13.8".into()));
    }
}
