//! The files that a source includes, as far as its text tells.
//!
//! A Fortran compiler lists them only when it preprocesses, which would change what some programs mean.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// `source`, and each file that it includes at any depth, from its own folder or the includer's.
pub fn with_included(source: &Path) -> Vec<PathBuf> {
    let (mut files, mut next) = (vec![source.to_owned()], 0);
    // A path can be spelled in endless ways, so files are told apart by their real ones.
    let mut seen = std::collections::HashSet::new();
    while let Some(file) = files.get(next).cloned() {
        next += 1;
        let text = fs::read(&file).unwrap_or_default();
        for name in text.split(|&byte| byte == b'\n').filter_map(included) {
            let places =
                [source, &file].map(|beside| beside.with_file_name(OsStr::from_bytes(name)));
            let is_new = |place: &PathBuf| {
                place.is_file() && place.canonicalize().is_ok_and(|real| seen.insert(real))
            };
            files.extend(places.into_iter().filter(is_new));
        }
    }
    files
}

/// Whether any of those files includes one of `headers`, from whatever folder.
pub fn reaches(source: &Path, headers: &[&str]) -> bool {
    let is_wanted = |name: &[u8]| {
        headers.iter().any(|header| Path::new(OsStr::from_bytes(name)).ends_with(header))
    };
    let mut texts = with_included(source).into_iter().filter_map(|file| fs::read(file).ok());
    texts.any(|text| text.split(|&byte| byte == b'\n').filter_map(included).any(is_wanted))
}

/// The name in `include 'NAME'`, `#include "NAME"` or `#include <NAME>`.
fn included(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let (before, rest) = line.split_at(line.iter().position(|byte| b"'\"<".contains(byte))?);
    // The fixed form allows blanks anywhere, and `!$` starts a line for OpenMP.
    let letters = before.iter().filter(|byte| !b" \t#!$".contains(byte));
    letters.map(u8::to_ascii_lowercase).eq(*b"include").then_some(())?;
    let closing = if rest[0] == b'<' { b'>' } else { rest[0] };
    rest[1..].split(|byte| *byte == closing).next()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_include_line_is_found_however_it_was_saved() {
        for line in [
            "      include 'a b.h'",
            "\u{feff}\tINCLUDE\"a b.h\" ! why\r",
            "#  include \"a b.h\"",
            "#include<a b.h>",
        ] {
            assert_eq!(super::included(line.as_bytes()), Some(&b"a b.h"[..]), "{line:?}");
        }
        assert_eq!(super::included(b"print *, 'include'"), None);
    }
}
