//! One thing to send, and the name that it travels under.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::protocol::Attributes;
use crate::temporary::is_temporary;

#[derive(Debug, Clone)]
pub struct Item {
    pub path: PathBuf,
    /// Relative, and perhaps with folders before it.
    pub name: PathBuf,
    pub metadata: Metadata,
}

/// Whether `path` stands for what is in a folder, as `data/.` does, and has no name to give.
pub fn means_contents(path: &Path) -> bool {
    let text = path.as_os_str().as_bytes();
    path.file_name().is_none() || text.ends_with(b"/.") || text.ends_with(b"/./")
}

impl Item {
    /// What the user means by `path`. A symbolic link stands for what it leads to.
    pub fn named(path: &Path) -> Result<Self, Error> {
        let metadata = fs::metadata(path).map_err(Error::reading(path))?;
        if !metadata.is_dir() && !metadata.is_file() {
            return Err(Error::reading(path)(io::Error::other("it is not a file or a folder")));
        }
        let name = path.file_name().unwrap_or("contents".as_ref()).into();
        Ok(Self { path: path.to_owned(), name, metadata })
    }

    /// An entry of a folder. A symbolic link stands for itself.
    pub fn found(path: PathBuf, name: PathBuf) -> Result<Self, Error> {
        let metadata = fs::symlink_metadata(&path).map_err(Error::reading(&path))?;
        Ok(Self { path, name, metadata })
    }

    /// What `folder` holds, in the order of the names.
    pub fn inside(folder: &Path) -> Result<Vec<Self>, Error> {
        let names = sorted_names(folder).map_err(Error::reading(folder))?;
        names.into_iter().map(|name| Self::found(folder.join(&name), name)).collect()
    }

    /// The one item that `path` names, or all inside it if it [`means_contents`].
    pub fn all_of(path: &Path) -> Result<Vec<Self>, Error> {
        if means_contents(path) { Self::inside(path) } else { Ok(vec![Self::named(path)?]) }
    }

    pub fn attributes(&self) -> Attributes {
        Attributes::of(&self.metadata)
    }

    /// The folder that it would have to be sent to, to land on itself.
    pub fn origin(&self) -> &Path {
        let folder = self.path.ancestors().nth(self.name.components().count());
        folder.filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }
}

pub fn sorted_names(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = entries.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !is_temporary(name));
    names.sort_unstable();
    Ok(names.into_iter().map(PathBuf::from).collect())
}

/// Refuses two items of which one would replace the other.
pub fn check_names(items: &[Item]) -> Result<(), Error> {
    let mut paths = HashMap::new();
    for item in items {
        if let Some(first) = paths.insert(&item.name, &item.path).filter(|old| **old != item.path) {
            return Err(Error::SameName(first.clone(), item.path.clone()));
        }
    }
    Ok(())
}
