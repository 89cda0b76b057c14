//! One file on its way in. Its name means the old file until the new one is whole and checked.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use super::folder::{Folder, Name, path_of, timestamps};
use crate::protocol::{Attributes, Checksum};
use crate::source::{BATCH_BYTES, checksum_of};
use crate::temporary::Temporary;

pub struct Incoming {
    /// Declared before the folder, because a draft's name is reached through that.
    state: State,
    folder: Folder,
    name: OsString,
    attributes: Attributes,
    replaces: bool,
    hasher: blake3::Hasher,
}

enum State {
    /// So far the file that is there has the same contents, and nothing has been written. It may
    /// well be the source itself.
    Matching(File),
    Writing(Draft),
}

struct Draft {
    file: File,
    /// A draft has no name where the file system allows that, so that even a crash leaves nothing.
    name: Option<Temporary>,
}

impl Incoming {
    pub fn begin(folder: &Folder, name: Name, sent: Attributes, size: u64) -> io::Result<Self> {
        // A program must not gain the receiver's rights by being sent.
        let attributes = Attributes { mode: sent.mode & 0o777, ..sent };
        let replaces = folder.has_replaceable(name)?;
        let state = match replaces.then(|| look_alike(folder, name, attributes, size)).flatten() {
            Some(old) => State::Matching(old),
            None => State::Writing(Draft::new(folder)?),
        };
        let (folder, name, hasher) = (folder.clone(), name.text().into(), blake3::Hasher::new());
        Ok(Self { state, folder, name, attributes, replaces, hasher })
    }

    pub fn write(&mut self, data: &[u8]) -> io::Result<()> {
        let matches = |old: &File| {
            let mut found = vec![0; data.len()];
            old.read_exact_at(&mut found, self.hasher.count()).is_ok() && found == data
        };
        match &mut self.state {
            State::Matching(old) if matches(old) => {}
            State::Matching(old) => {
                let draft = Draft::starting_as(&self.folder, old, &self.hasher)?;
                self.state = State::Writing(draft);
                return self.write(data);
            }
            State::Writing(draft) => draft.file.write_all(data)?,
        }
        self.hasher.update(data);
        Ok(())
    }

    /// Writes the rest of `source`, and finishes.
    pub fn copy(mut self, source: &File, checksum: Checksum) -> io::Result<u64> {
        let mut data = Vec::new();
        while source.take(BATCH_BYTES as u64).read_to_end(&mut data)? > 0 {
            self.write(&data)?;
            data.clear();
        }
        self.finish(checksum)
    }

    /// Puts the file in place if it has the `checksum`, and gives its size.
    pub fn finish(self, checksum: Checksum) -> io::Result<u64> {
        let size = self.hasher.count();
        if self.hasher.finalize() != checksum {
            return Err(io::Error::other("it was damaged on the way: the checksum differs"));
        }
        let draft = match self.state {
            State::Matching(old) if old.metadata()?.len() == size => return Ok(size),
            State::Matching(old) => Draft::starting_as(&self.folder, &old, &self.hasher)?,
            State::Writing(draft) => draft,
        };
        // Some file systems have no modes or times, and take the contents all the same.
        let _ = draft.file.set_permissions(Permissions::from_mode(self.attributes.mode));
        let _ = rustix::fs::futimens(&draft.file, &timestamps(self.attributes.modified));
        // Or a power cut could take both old and new. NFS also reports a full disk no sooner.
        if self.replaces || draft.name.is_some() {
            draft.file.sync_data()?;
        }

        let name = Name::new(&self.name).expect("it came from a name");
        let temporary = match draft.name {
            Some(temporary) => temporary,
            None if link(&draft.file, &self.folder, name.text()).is_ok() => return Ok(size),
            None => Temporary::make(&self.folder.path(), |to| link(&draft.file, CWD, to))?.0,
        };
        // A host that shares the folder may have been quicker, and be running the file by now.
        let rival = look_alike(&self.folder, name, self.attributes, size);
        if rival.is_none_or(|rival| checksum_of(&rival).ok() != Some(checksum)) {
            // Closed first, because a file that is open for writing cannot be executed.
            drop(draft.file);
            temporary.rename(&self.folder.entry(name))?;
        }
        Ok(size)
    }
}

impl Draft {
    fn new(folder: &Folder) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        match rustix::fs::openat(folder, ".", flags, Mode::RUSR | Mode::WUSR) {
            Ok(file) => Ok(Self { file: file.into(), name: None }),
            // NFS, for one.
            Err(Errno::OPNOTSUPP) => Self::named(folder),
            Err(error) => Err(error.into()),
        }
    }

    fn named(folder: &Folder) -> io::Result<Self> {
        let mut options = File::options();
        options.write(true).create_new(true).mode(0o600);
        let (name, file) = Temporary::make(&folder.path(), |path| options.open(path))?;
        Ok(Self { file, name: Some(name) })
    }

    /// A draft with as much of `old` as has `matched`.
    fn starting_as(folder: &Folder, old: &File, matched: &blake3::Hasher) -> io::Result<Self> {
        let mut draft = Self::new(folder)?;
        io::copy(&mut old.take(matched.count()), &mut draft.file)?;
        if matched.finalize() != checksum_of(&File::open(path_of(&draft.file))?)? {
            return Err(io::Error::other("something else is writing to it"));
        }
        Ok(draft)
    }
}

fn look_alike(folder: &Folder, name: Name, attributes: Attributes, size: u64) -> Option<File> {
    let (file, metadata) = folder.open_file(name)?;
    let found = Attributes::of(&metadata);
    let found = Attributes { mode: found.mode & 0o777, ..found };
    (metadata.len() == size && found == attributes).then_some(file)
}

fn link(
    file: &File,
    folder: impl std::os::fd::AsFd,
    name: impl rustix::path::Arg,
) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, path_of(file), folder, name, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_needs_a_name_leaves_none_behind() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::make(scratch.path()).unwrap();
        let begin = || {
            let attributes = Attributes { mode: 0o644, modified: (1, 0) };
            let name = Name::new("new".as_ref()).unwrap();
            let mut incoming = Incoming::begin(&folder, name, attributes, 2).unwrap();
            incoming.state = State::Writing(Draft::named(&folder).unwrap());
            incoming.write(b"hi").unwrap();
            incoming
        };
        let count = || scratch.path().read_dir().unwrap().count();
        let incoming = begin();
        assert_eq!(count(), 1);
        drop(incoming);
        assert!(begin().finish([0; 32]).is_err());
        assert_eq!(count(), 0);
        begin().finish(blake3::hash(b"hi").into()).unwrap();
        assert_eq!(
            (count(), std::fs::read(scratch.path().join("new")).unwrap()),
            (1, b"hi".into())
        );
    }
}
