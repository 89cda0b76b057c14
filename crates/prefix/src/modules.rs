//! Fortran's modules, which each compiler must build for itself.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::unpack::{self, Expected, READABLE};
use crate::{Error, ModuleSource, Prefix, fingerprint};

/// Build systems record the folders in this one, so they outlast upgrades and are never pruned.
const FOLDER: &str = "fortran-v1";
/// A link to the folder of the latest compiler to be used, for pkg-config.
const LATEST: &str = "latest";
/// Says which source the folder's modules are from. It is written last.
const STAMP: &str = "source.txt";
const MODULES: [&str; 3] = ["mpi_f08_types.mod", "mpi.mod", "mpi_f08.mod"];

/// The modules for one compiler.
pub(crate) struct Modules {
    pub folder: PathBuf,
    /// Whether the compiler is gfortran 10 or later. That refuses two calls that give one procedure
    /// different types, as most users of `mpif.h` do, and it has descriptors that the library knows.
    pub is_current_gfortran: bool,
}

impl Modules {
    /// Finds or builds them. `did_not_start` makes the error for a compiler that cannot be run.
    pub fn provide(
        prefix: &Prefix,
        source: &ModuleSource,
        compiler: &OsStr,
        did_not_start: impl Fn(io::Error) -> Error,
    ) -> Result<Self, Error> {
        let run = |arguments: &[&str], folder: &Path| {
            let mut command = Command::new(compiler);
            command.args(arguments).current_dir(folder).stdin(Stdio::null());
            // Were it to name `mpifort` itself, there would be no end of processes.
            command.env_remove("MUSTER_FC").output().map_err(&did_not_start)
        };
        // The compiler's file will not do: it may be a wrapper, or differ between hosts of one home.
        let Output { stdout, stderr, .. } = run(&["--version"], prefix.path())?;
        let answer = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
        let version = answer.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let name = format!("{:016x}", fingerprint(version));
        let all = prefix.library_dir().join(FOLDER);
        let modules = Self {
            folder: all.join(&name),
            is_current_gfortran: gfortran_release(version).is_some_and(|release| release >= 10),
        };

        let stamp = format!("{version}\n{:016x}\n", source.fingerprint);
        let (length, fingerprint) = (stamp.len() as u64, source.fingerprint);
        let expected = Expected { length, fingerprint, mode: READABLE };
        let has = |file: &&str| modules.folder.join(file).is_file();
        if !expected.is_at(&modules.folder.join(STAMP)) || !MODULES.iter().all(has) {
            let workshop = fs::create_dir_all(&modules.folder)
                .and_then(|()| tempfile::tempdir_in(&modules.folder))
                .map_err(Error::writing(&modules.folder))?;
            let file = workshop.path().join("modules.f90");
            let text = (source.text)(modules.is_current_gfortran);
            fs::write(&file, text).map_err(Error::writing(&file))?;
            let output = run(&["-c", "modules.f90"], workshop.path())?;
            if !output.status.success() {
                let messages = String::from_utf8_lossy(&output.stderr);
                let messages = messages.lines().take(12).collect::<Vec<_>>().join("\n");
                return Err(Error::Modules { compiler: compiler.into(), messages });
            }
            // Others may be doing the same. Their files are as good as these.
            for module in MODULES {
                unpack::move_to(&workshop.path().join(module), &modules.folder.join(module))?;
            }
            expected.put(&modules.folder.join(STAMP), stamp.as_bytes())?;
        }
        unpack::link(&all.join(LATEST), name)?;
        Ok(modules)
    }

    /// The folder of the latest compiler's modules, in pkg-config's words.
    pub fn package_folder() -> String {
        format!("${{libdir}}/{FOLDER}/{LATEST}")
    }
}

/// The first number of the version in `GNU Fortran (VENDOR) VERSION ...`.
fn gfortran_release(version: &str) -> Option<u32> {
    let (_, rest) = version.strip_prefix("GNU Fortran")?.split_once(") ")?;
    rest.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn gfortrans_release_is_read_from_any_vendors_line() {
        let releases = [
            "GNU Fortran (Debian 12.2.0-14+deb12u1) 12.2.0",
            "GNU Fortran (GCC) 8.5.0 20210514 (Red Hat 8.5.0-22)",
            "ifx (IFX) 2025.0.4 20241205",
        ];
        assert_eq!(releases.map(super::gfortran_release), [Some(12), Some(8), None]);
    }
}
