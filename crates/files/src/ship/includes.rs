//! Finds the headers that lie with a source file.
//!
//! It reads the text and asks no compiler: there may be none here, and another host's may take
//! other branches of an `#if`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::Error;
use crate::source::Item;

/// More than this means a loop of links.
const MAX_FILES: usize = 10_000;

/// `source` first, and then all that it includes, named so that they lie to each other as here.
pub fn with_headers(source: &Path) -> Result<Vec<Item>, Error> {
    let absolute = std::path::absolute(source).map_err(Error::reading(source))?;
    // Each file's place in the copy, in which no folder is a link, and its path here.
    let mut files = vec![(without_dots(&absolute), source.to_owned())];
    let mut seen = HashSet::from([files[0].0.clone()]);
    let mut next = 0;
    while let Some((place, path)) = files.get(next).cloned() {
        next += 1;
        let text = fs::read(&path).map_err(Error::reading(&path))?;
        for name in quoted_includes(&text).filter(|name| name.is_relative()) {
            let place = without_dots(&place.with_file_name(name));
            let path = path.with_file_name(name);
            if path.is_file() && seen.insert(place.clone()) {
                files.push((place, path));
            }
        }
        if files.len() > MAX_FILES {
            let problem = format!("it includes more than {MAX_FILES} files");
            return Err(Error::reading(source)(std::io::Error::other(problem)));
        }
    }

    let holds_all = |folder: &&Path| files.iter().all(|(place, _)| place.starts_with(folder));
    let depth = files[0].0.ancestors().skip(1).find(holds_all).map_or(0, |top| top.iter().count());
    let item = |(place, path): &(PathBuf, PathBuf)| {
        Ok(Item { name: place.iter().skip(depth).collect(), ..Item::named(path)? })
    };
    files.iter().map(item).collect()
}

fn quoted_includes(text: &[u8]) -> impl Iterator<Item = &Path> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    text.split(|byte| matches!(byte, b'\n' | b'\r')).filter_map(|line| {
        let (before, rest) = line.split_at(line.iter().position(|byte| b"'\"".contains(byte))?);
        // Fortran's fixed form allows blanks anywhere, and `!$` starts a line for OpenMP.
        let letters = before.iter().filter(|byte| !b" \t#!$".contains(byte));
        let word = Vec::from_iter(letters.map(u8::to_ascii_lowercase));
        matches!(&word[..], b"include" | b"embed").then_some(())?;
        let name = rest[1..].split(|byte| *byte == rest[0]).next()?;
        Some(Path::new(OsStr::from_bytes(name)))
    })
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_found_through_each_other_and_keep_their_places() {
        let scratch = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("src/main.c", "\u{feff}#include \"a.h\"\r\n#include <b.h>\n#include \"mpi.h\""),
            ("src/a.h", "#if 0\n\t#  include\"../include/my c.h\" // \"b.h\"\n#endif"),
            ("src/b.h", ""),
            ("src/main.f", "      IN CLUDE 'b.h'\n      print *, 'a.h'"),
            ("include/my c.h", "#include \"../src/a.h\"\n// #include \"../src/b.h\""),
        ] {
            let path = scratch.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let names = |source| {
            let items = with_headers(&scratch.path().join(source)).unwrap();
            items.iter().map(|item| item.name.display().to_string()).collect::<Vec<_>>()
        };
        assert_eq!(names("src/main.c"), ["src/main.c", "src/a.h", "include/my c.h"]);
        assert_eq!(names("src/b.h"), ["b.h"]);
        assert_eq!(names("src/main.f"), ["main.f", "b.h"]);
    }
}
