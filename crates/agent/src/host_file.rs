//! Reads a host file, for the command line or for a rank that spawns.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use muster_job::{Host, MAX_HOST_FILE_BYTES, parse_host_file};

/// The hosts that the file lists, or a sentence that names it and its fault.
pub fn read_host_file(path: &Path) -> Result<Vec<Host>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_HOST_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the host file {}: {error}", path.display()))?;
    parse_host_file(&bytes).map_err(|error| format!("host file {}: {error}", path.display()))
}
