//! The receiving end: from pieces to files.
//!
//! The sender is not trusted. A piece can name only an entry of the folder that is open, a folder
//! is never entered through a symbolic link, and a file is never opened for writing by its name.

mod folder;
mod incoming;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

pub use folder::{Folder, Name};
pub use incoming::Incoming;

use crate::protocol::{Attributes, MAX_DEPTH, Piece};
use crate::report::{Outcome, reason, shown};

/// Pieces that no muster sends. The stream is of no more use.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("it sent the name \"{}\", which is not that of a file in the folder", shown(.0))]
    Name(PathBuf),
    #[error("it sent folders nested more than {MAX_DEPTH} deep")]
    Depth,
    #[error("it sent the parts of a file out of order")]
    Order,
}

/// What becomes of the stream's outermost entries.
pub enum Top {
    /// They go into the root, under their names.
    Inside,
    /// They take this name.
    Renamed(OsString),
    /// They are the root, which takes their attributes only if it `is_new`.
    Root { is_new: bool },
}

pub struct Sink {
    root: Folder,
    top: Top,
    /// The innermost open folder, for messages.
    path: PathBuf,
    levels: Vec<Level>,
    /// The file that has begun. Its contents are dropped once it has failed.
    file: Option<(OsString, Option<Incoming>)>,
    pub outcome: Outcome,
}

struct Level {
    /// If it could not be opened, all inside it is dropped.
    folder: Option<Folder>,
    attributes: Option<Attributes>,
    is_root: bool,
}

/// Also when the stream breaks off, so that no folder stays more open than it was.
impl Drop for Level {
    fn drop(&mut self) {
        if let (Some(folder), Some(attributes)) = (&self.folder, self.attributes) {
            folder.set_attributes(attributes);
        }
    }
}

impl Sink {
    pub fn new(root: Folder, path: &Path, top: Top) -> Self {
        let (path, outcome) = (path.to_owned(), Outcome::default());
        Self { root, top, path, levels: Vec::new(), file: None, outcome }
    }

    pub fn take(&mut self, piece: Piece) -> Result<(), Violation> {
        match (piece, self.file.take()) {
            (Piece::Enter(name, attributes), None) => self.enter(&name, attributes)?,
            (Piece::Leave, None) => {
                if !self.levels.pop().ok_or(Violation::Order)?.is_root {
                    self.path.pop();
                }
            }
            (Piece::Link { name, target, modified }, None) => {
                let name = checked(&name)?;
                let put = self.folder().map(|folder| folder.put_link(name, &target, modified));
                if self.noted(name.text(), put).is_some() {
                    self.outcome.copied.add_file(0);
                }
            }
            (Piece::Begin(header), None) => {
                let name = match &self.top {
                    Top::Renamed(name) if self.levels.is_empty() => name.clone(),
                    _ => header.name,
                };
                let entry = checked(&name)?;
                let begin = |folder| Incoming::begin(folder, entry, header.attributes, header.size);
                let incoming = self.noted(&name, self.folder().map(begin));
                self.file = Some((name, incoming));
            }
            (Piece::Data(data), Some((name, incoming))) => {
                let written = incoming.map(|mut file| file.write(&data).map(|()| file));
                let incoming = self.noted(&name, written);
                self.file = Some((name, incoming));
            }
            (Piece::End(checksum), Some((name, incoming))) => {
                if let Some(size) = self.noted(&name, incoming.map(|file| file.finish(checksum))) {
                    self.outcome.copied.add_file(size);
                }
            }
            (Piece::Abandon, Some(_)) => {}
            _ => return Err(Violation::Order),
        }
        Ok(())
    }

    /// Whether the stream may end here.
    pub fn check_whole(&self) -> Result<(), Violation> {
        (self.file.is_none() && self.levels.is_empty()).then_some(()).ok_or(Violation::Order)
    }

    /// The folder that pieces go into now, unless it could not be opened.
    pub fn folder(&self) -> Option<&Folder> {
        self.levels.last().map_or(Some(&self.root), |level| level.folder.as_ref())
    }

    /// The path of an entry of that folder.
    pub fn path_of(&self, name: &OsStr) -> PathBuf {
        self.path.join(name)
    }

    /// The name of the file that has begun.
    pub fn file_name(&self) -> Option<&OsStr> {
        self.file.as_ref().map(|(name, _)| name.as_os_str())
    }

    fn enter(&mut self, name: &OsStr, attributes: Option<Attributes>) -> Result<(), Violation> {
        let entry = checked(name)?;
        if self.levels.len() >= MAX_DEPTH {
            return Err(Violation::Depth);
        }
        let level = match self.top {
            Top::Root { is_new } if self.levels.is_empty() => {
                let attributes = attributes.filter(|_| is_new);
                // At once, so that what is private is never on show.
                attributes.inspect(|attributes| self.root.set_attributes(*attributes));
                Level { folder: Some(self.root.clone()), attributes, is_root: true }
            }
            _ => {
                let mode = attributes.map_or(0o777, |attributes| attributes.mode);
                let folder = self.noted(name, self.folder().map(|outer| outer.enter(entry, mode)));
                self.path.push(name);
                Level { folder, attributes, is_root: false }
            }
        };
        if let (Some(folder), Some(_)) = (&level.folder, level.attributes) {
            folder.make_writable();
        }
        self.levels.push(level);
        Ok(())
    }

    /// The value, if something was tried for the entry `name` and it worked.
    fn noted<T>(&mut self, name: &OsStr, tried: Option<io::Result<T>>) -> Option<T> {
        let note = |error: io::Error| {
            let problem = format!("cannot write it: {}", reason(&error));
            self.outcome.errors.add_about(&self.path.join(name), problem);
        };
        tried?.map_err(note).ok()
    }
}

pub fn checked(name: &OsStr) -> Result<Name<'_>, Violation> {
    Name::new(name).ok_or_else(|| Violation::Name(name.into()))
}
