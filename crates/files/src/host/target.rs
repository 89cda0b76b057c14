//! Opens the place that a copy goes to.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Error;
use crate::protocol::{Landing, Opened};
use crate::sink::{Folder, Sink, Top};
use crate::temporary::{Temporary, Token};

/// The user named `target`, so symbolic links in it are followed, up to its last part.
pub fn open(
    target: &Path,
    is_folder: bool,
    landing: Landing,
    token: Token,
    host: usize,
) -> Result<(Sink, Option<Temporary>, Opened), Error> {
    let real = target.canonicalize().unwrap_or_else(|_| target.to_owned());
    let (path, top, file_name) = match (landing, real.parent(), real.file_name()) {
        (Landing::AsFile, Some(folder), Some(name)) => {
            (folder, Top::Renamed(name.into()), Some(name.into()))
        }
        (Landing::AsFolder, ..) => (target, Top::Root { is_new: !is_folder }, None),
        _ => (target, Top::Inside, None),
    };
    let folder = Folder::make(path).map_err(Error::writing(path))?;
    // Without a marker every host writes for itself, which is slower but as safe.
    let marker = token.mark(path, host).ok();
    let has_mounts = file_name.is_none() && has_mounts(&real);
    let opened = Opened { marked_by: token.mark_on(path), has_mounts, file_name };
    Ok((Sink::new(folder, path, top), marker, opened))
}

fn has_mounts(folder: &Path) -> bool {
    let table = fs::read("/proc/self/mounts").unwrap_or_default();
    is_above_a_mount(folder.as_os_str().as_bytes(), &table)
}

fn is_above_a_mount(folder: &[u8], table: &[u8]) -> bool {
    let quoted = |byte: &u8| match byte {
        b' ' | b'\t' | b'\n' | b'\\' => format!("\\{byte:03o}").into_bytes(),
        _ => vec![*byte],
    };
    let mut start: Vec<u8> = folder.iter().flat_map(quoted).collect();
    if !start.ends_with(b"/") {
        start.push(b'/');
    }
    let lines = table.split(|byte| *byte == b'\n');
    let mut points = lines.filter_map(|line| line.split(|byte| *byte == b' ').nth(1));
    points.any(|point| point.starts_with(&start))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_mounts_beneath_a_folder_count() {
        let table = b"nas:/home /home nfs rw 0 0\n/dev/sdb /home/my\\040self/scratch xfs rw 0 0\n";
        let is_above = |folder: &str| super::is_above_a_mount(folder.as_bytes(), table);
        assert!(is_above("/") && is_above("/home") && is_above("/home/my self"));
        assert!(!is_above("/home/my") && !is_above("/home/my self/scratch"));
    }
}
