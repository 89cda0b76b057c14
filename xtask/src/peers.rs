//! Installs the other MPIs that muster is measured and judged against, and an old glibc.

use std::env::consts::ARCH;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{system, workspace};

/// Names a folder to keep the peers in, in place of `target/peers`.
pub const FOLDER_VARIABLE: &str = "MUSTER_PEERS";

/// The oldest glibc that the packages run on.
pub const OLDEST_GLIBC: &str = "2.28";

/// Other people's software, at a fixed version.
#[derive(Clone, Copy)]
pub enum Peer {
    Mpich,
    OpenMpi,
    Intel,
    /// The [`OLDEST_GLIBC`], to link against and to run on.
    OldGlibc,
}

/// The folder that holds one prefix for each peer.
pub fn folder() -> PathBuf {
    std::env::var_os(FOLDER_VARIABLE)
        .map_or_else(|| workspace::target().join("peers"), |named| workspace::root().join(named))
}

impl Peer {
    /// Installs it unless it is there, and returns its prefix.
    pub fn install(self, shell: &Shell) -> Result<PathBuf> {
        let glibc = format!("sysroot_linux-{}={OLDEST_GLIBC}", ARCH.trim_start_matches("x86_"));
        let (name, packages) = match self {
            Self::Mpich => ("mpich", vec!["mpich=5.0.2"]),
            Self::OpenMpi => ("openmpi", vec!["openmpi=5.0.11"]),
            Self::Intel => ("intel", vec!["impi-rt==2021.19.3"]),
            Self::OldGlibc => ("glibc", vec![&*glibc, "libgcc"]),
        };
        let package = packages[0];
        let prefix = folder().join(name);
        // Neither installer's result can be renamed into place, so a marker tells of a broken-off run.
        let unfinished = folder().join(format!("{name}.unfinished"));
        if unfinished.exists() {
            shell.remove_path(&prefix)?;
        } else if prefix.exists() {
            return Ok(prefix);
        }

        eprintln!("Installing {package} into {}", prefix.display());
        shell.write_file(&unfinished, "")?;
        if let Self::Intel = self {
            cmd!(shell, "python3 -m venv {prefix}")
                .run()
                .context("Intel MPI comes from PyPI, which takes python3 with its venv module")?;
            cmd!(shell, "{prefix}/bin/pip install --quiet {package}").run()?;
        } else {
            ensure!(
                system::has_program("micromamba"),
                "{package} comes from conda-forge, which takes micromamba on the PATH; it is one \
                 file, see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
            );
            cmd!(
                shell,
                "micromamba create --yes --quiet --prefix {prefix} -c conda-forge {packages...}"
            )
            .run()?;
        }
        shell.remove_path(unfinished)?;
        Ok(prefix)
    }
}
