//! Gives every contender the same ScaLAPACK and the same BLAS.
//!
//! Debian builds one release of ScaLAPACK for MPICH's binary interface and for Open MPI's. OpenBLAS
//! is linked ahead of it, and so takes the place of whichever BLAS the system has.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::contender::Name;
use crate::peers::Peer;
use crate::system;

/// Its name in `bench/`.
pub const PROGRAM: &str = "solve";

/// Keeps each rank's arithmetic on its own core.
pub const ONE_THREAD: (&str, &str) = ("OPENBLAS_NUM_THREADS", "1");

/// What to link a contender's program with. Its helper library goes in `folder`.
pub fn linker_flags(shell: &Shell, name: Name, folder: &Path) -> Result<Vec<String>> {
    system::install(shell, &[system::FOR_SCALAPACK])?;
    let blas = Peer::OpenBlas.install(shell)?.join("lib");
    let mut libraries = vec![blas.join("libopenblas.so.0")];
    if name != Name::Openmpi {
        // ScaLAPACK asks for Debian's name of MPICH. An empty library leaves its calls to the contender.
        let empty = shell.create_dir(folder.join("empty"))?.join("libmpich.so.12");
        cmd!(shell, "cc -shared -Wl,-soname,libmpich.so.12 -o {empty} -x c /dev/null")
            .quiet()
            .run()?;
        libraries.push(empty);
    }
    let mut flags = vec!["-Wl,--no-as-needed".to_owned()];
    for library in libraries {
        let parent = library.parent().expect("a file has a folder").display();
        flags.extend([library.display().to_string(), format!("-Wl,-rpath,{parent}")]);
    }
    let interface = if name == Name::Openmpi { "openmpi" } else { "mpich" };
    flags.extend([
        format!("-l:libscalapack-{interface}.so.2.2"),
        "-Wl,--allow-shlib-undefined".into(),
    ]);
    Ok(flags)
}
