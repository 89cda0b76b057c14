//! The other MPIs, and programs built with them.

use std::ffi::OsString;
use std::path::PathBuf;

use super::programs::build_once;
use super::{command, peer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherMpi {
    Mpich4,
    Mpich5,
    Intel,
    OpenMpi4,
    OpenMpi5,
}

impl OtherMpi {
    pub const OPEN_MPIS: [OtherMpi; 2] = [Self::OpenMpi4, Self::OpenMpi5];

    /// That source, built for this MPI.
    #[track_caller]
    pub fn program(self, name: &str) -> PathBuf {
        let compiler = match self {
            Self::Mpich4 => "mpicc.mpich",
            Self::OpenMpi4 => "mpicc.openmpi",
            _ => "cc",
        };
        let mut compiler = command(compiler);
        // Intel's package has no headers, but its library has MPICH's binary interface.
        if let Some((headers, library)) = match self {
            Self::Mpich4 | Self::OpenMpi4 => None,
            Self::Mpich5 => Some(("mpich", "mpich")),
            Self::Intel => Some(("mpich", "intel")),
            Self::OpenMpi5 => Some(("openmpi", "openmpi")),
        } {
            compiler.arg("-I").arg(peer(headers).join("include"));
            compiler.arg("-L").arg(peer(headers).join("lib"));
            compiler.arg(format!("-Wl,-rpath,{}", peer(library).join("lib").display()));
            compiler.args(["-Wl,--allow-shlib-undefined,--no-as-needed", "-lmpi"]);
        }
        build_once(name, &format!("{self:?}"), &mut compiler)
    }

    /// What its own set-up script would put in the environment.
    pub fn variables(self) -> Vec<(&'static str, OsString)> {
        match self {
            Self::Intel => vec![
                ("I_MPI_ROOT", peer("intel").into()),
                ("LD_LIBRARY_PATH", peer("intel").join("lib").into()),
            ],
            _ => Vec::new(),
        }
    }

    /// How its description of itself starts.
    pub fn description(self) -> &'static str {
        match self {
            Self::Mpich4 => "MPICH Version:\t4.",
            Self::Mpich5 => "MPICH Version:      5.",
            Self::Intel => "Intel",
            Self::OpenMpi4 => "Open MPI v4.",
            Self::OpenMpi5 => "Open MPI v5.",
        }
    }
}
