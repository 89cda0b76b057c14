//! PVM's names for libraries and headers, and what makes the prefix a `PVM_ROOT`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{Error, Language, PVM_LIBRARY, includes, own_architecture, unpack};

/// As `-l` takes them. One library holds what all four did.
const LINKED_NAMES: [&str; 4] = ["pvm3", "gpvm3", "fpvm3", "pgpvm2"];
const HEADERS: [&str; 3] = ["pvm3.h", "fpvm3.h", "pgpvm2.h"];
const MPI_HEADERS: [&str; 2] = ["mpi.h", "mpif.h"];
/// Makefiles and scripts call these as `$PVM_ROOT/lib/NAME`.
const COMMANDS: [&str; 2] = ["aimk", "pvmgetarch"];
/// What `aimk` has `make` read first, but for the architecture's name.
const DEFINITIONS: &str = include_str!("pvm.def");

/// Whether a compiler's `arguments` name one of PVM's libraries.
pub fn is_linked_by(arguments: &[OsString]) -> bool {
    let mut names = arguments.iter().filter_map(|word| word.to_str());
    // The name may also be a word of its own, after `-l`.
    names.any(|word| LINKED_NAMES.contains(&word.strip_prefix("-l").unwrap_or(word)))
}

/// Whether `source` includes one of PVM's headers, itself or through files beside it.
pub fn is_included_by(source: &Path) -> bool {
    includes::reaches(source, &HEADERS)
}

/// Whether `file` is the source of a program that uses PVM and no MPI.
pub fn is_source(file: &Path) -> bool {
    Language::of_source(file).is_some()
        && file.is_file()
        && is_included_by(file)
        && !includes::reaches(file, &MPI_HEADERS)
}

/// The folder under `root` that PVM's makefiles link from.
pub fn library_dir(root: &Path) -> PathBuf {
    root.join("lib").join(own_architecture().pvm_name())
}

/// The file under `root` that tells those makefiles of this architecture.
pub fn definitions(root: &Path) -> PathBuf {
    root.join("conf").join(format!("{}.def", own_architecture().pvm_name()))
}

/// Adds all that to the prefix at `root`, in which `binary` is the way to muster's.
pub fn lay_out(root: &Path, binary: &str) -> Result<(), Error> {
    let (libraries, above) = (root.join("lib"), Path::new(".."));
    // Every name leads to the real library, so their order is free and a program needs no other.
    for name in LINKED_NAMES {
        unpack::link(&libraries.join(format!("lib{name}.so")), PVM_LIBRARY)?;
        // Makefiles name the archives by path, and a linker goes by a file's contents.
        for file in [format!("lib{name}.so"), format!("lib{name}.a")] {
            unpack::link(&library_dir(root).join(file), above.join(PVM_LIBRARY))?;
        }
    }
    for command in COMMANDS {
        unpack::link(&libraries.join(command), above.join(binary))?;
    }
    let text = format!("{DEFINITIONS}PVM_ARCH = {}\n", own_architecture().pvm_name());
    unpack::text(&definitions(root), text.as_bytes())
}
