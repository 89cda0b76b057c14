//! One build's libraries, and the variables that make a rank load them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::unpack::{self, EXECUTABLE};
use crate::{Abi, Error, Folders, LIBRARY, Payload};

const FOLDER: &str = "libraries-v1";
const BUILDS_KEPT: usize = 8;

/// The loader's variables, each with what must come first in it.
pub type SearchEntries = Vec<(&'static str, OsString)>;

/// A folder that holds this build's library and never another's.
pub struct Runtime<'a> {
    folder: PathBuf,
    payload: &'a Payload,
}

impl<'a> Runtime<'a> {
    /// Creates or mends it.
    pub fn unpack(folders: &Folders, payload: &'a Payload) -> Result<Self, Error> {
        let builds = folders.cache.join(FOLDER);
        let files = [payload.libraries, payload.aliases, payload.stand_ins].into_iter().flatten();
        let build = crate::fingerprint(files.map(|file| file.fingerprint).collect::<Vec<_>>());
        let folder = builds.join(format!("{build:016x}"));
        if unpack::carried(&folder, payload.libraries, EXECUTABLE)? {
            unpack::prune(&builds, BUILDS_KEPT, &folder);
        }
        Ok(Self { folder, payload })
    }

    /// Whether `folder` is in any build's.
    pub fn holds(folder: &Path) -> bool {
        folder.iter().any(|name| name == FOLDER)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For a program that finds no library or finds muster's, and calls it `libmpi.so.12`.
    ///
    /// Debian's name is not on this path, so an MPICH program that the rank starts keeps MPICH.
    pub fn supply(&self) -> SearchEntries {
        vec![("LD_LIBRARY_PATH", self.folder.clone().into())]
    }

    /// For a program that finds no library, under either name.
    pub fn supply_both_names(&self) -> Result<SearchEntries, Error> {
        Ok(vec![("LD_LIBRARY_PATH", self.unpack_aliases()?.into())])
    }

    /// A folder for the end of the library path, for a program that may look for MPI as it runs.
    ///
    /// It holds only `libmpi.so`. mpi4py asks for that name first, and no linked program ever does,
    /// so one that a script starts keeps the library on its RUNPATH.
    pub fn offer(&self) -> Result<PathBuf, Error> {
        let folder = self.folder.join("unversioned");
        unpack::link(&folder.join("libmpi.so"), Path::new("..").join(LIBRARY))?;
        Ok(folder)
    }

    /// A folder for the library path that holds only this library.
    pub fn isolate(&self, name: &str) -> Result<PathBuf, Error> {
        let folder = self.folder.join("alone");
        unpack::link(&folder.join(name), Path::new("..").join(name))?;
        Ok(folder)
    }

    /// For a program that would find another library, and for everything that a script starts.
    ///
    /// Only a preloaded library beats an RPATH. But were the real one preloaded, it would come first
    /// in the search for symbols, bypass linked profiling tools and capture Open MPI's programs. So
    /// empty ones take the names, and the real one loads last, as their dependency.
    /// Only one `abi` gets them, since both of MPI's export the same symbols. Nor do the `unneeded`
    /// libraries, which would take time to load. The library path still offers every name.
    pub fn swap(&self, abi: Abi, unneeded: &[&str]) -> Result<SearchEntries, Error> {
        let aliases = self.unpack_aliases()?;
        // LD_PRELOAD splits at blanks, so such a folder can only be named on the library path.
        let has_blank = aliases.as_os_str().as_bytes().contains(&b' ');
        let folder = if has_blank { Path::new("") } else { &aliases };
        let is_spared =
            |name: &str| unneeded.iter().any(|library| name.ends_with(&library["lib".len()..]));
        let stand_ins = self.payload.stand_ins.iter();
        let stand_ins =
            stand_ins.filter(|file| Abi::of_file(file.name) == abi && !is_spared(file.name));
        let preloads: Vec<OsString> = stand_ins.map(|file| folder.join(file.name).into()).collect();
        Ok(vec![
            ("LD_LIBRARY_PATH", aliases.into()),
            ("LD_PRELOAD", preloads.join(OsStr::new(":"))),
        ])
    }

    fn unpack_aliases(&self) -> Result<PathBuf, Error> {
        let aliases = self.folder.join("aliases");
        for library in self.payload.libraries {
            unpack::link(&aliases.join(library.name), Path::new("..").join(library.name))?;
        }
        unpack::carried(&aliases, self.payload.aliases, EXECUTABLE)?;
        unpack::carried(&aliases, self.payload.stand_ins, EXECUTABLE)?;
        Ok(aliases)
    }
}
