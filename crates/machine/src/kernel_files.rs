//! Reads and writes the small text files of `/proc` and `/sys`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The file's text, or none if it cannot be read: a process or a feature may be absent.
pub fn read(file: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}

/// The number that is all of a file.
pub fn read_number(file: impl AsRef<Path>) -> Option<u64> {
    read(file).trim().parse().ok()
}

/// Gives the kernel `text` in one piece, as it demands.
pub fn write(file: impl AsRef<Path>, text: impl ToString) -> io::Result<()> {
    File::options().write(true).open(file)?.write_all(text.to_string().as_bytes())
}

/// The rest of the line that starts with `key` and then a colon or a blank.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix([':', ' '])?.trim()))
}

/// The number on such a line, in bytes if it has a unit.
pub fn amount(text: &str, key: &str) -> Option<u64> {
    let value = field(text, key)?;
    match value.strip_suffix(" kB") {
        Some(kibibytes) => kibibytes.parse::<u64>().ok()?.checked_mul(1024),
        None => value.parse().ok(),
    }
}

/// The folders in a folder.
pub fn folders_in(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

/// A made-up root, with these files beneath it.
#[cfg(test)]
pub fn tree(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = root.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    root
}
