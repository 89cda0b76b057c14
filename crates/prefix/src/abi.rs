//! The binary interfaces that the libraries have.

/// A binary interface of MPI, or PVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// MPICH's, which `libmpi.so.12` has.
    Mpich,
    /// MPI 5.0's, which `libmpi_abi.so.1` has.
    Standard,
    /// PVM 3.4's, which `libpvm3.so.3` has.
    Pvm,
}

impl Abi {
    /// Its library's name, as the linker's `-l` takes it.
    pub fn library(self) -> &'static str {
        match self {
            Self::Mpich => "mpi",
            Self::Standard => "mpi_abi",
            Self::Pvm => "pvm3",
        }
    }

    /// The folder of the prefix that holds its headers.
    pub(crate) fn include_dir(self) -> &'static str {
        match self {
            Self::Mpich | Self::Pvm => "include",
            Self::Standard => "include/mpi_abi",
        }
    }

    /// The interface of the library, or the stand-in for one, that has this name.
    pub(crate) fn of_file(name: &str) -> Self {
        match name {
            _ if name.contains("pvm") => Self::Pvm,
            _ if name.contains(Self::Standard.library()) => Self::Standard,
            _ => Self::Mpich,
        }
    }
}
