//! The two binary interfaces that the libraries have.

/// A binary interface of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// MPICH's, which `libmpi.so.12` has.
    Mpich,
    /// MPI 5.0's, which `libmpi_abi.so.1` has.
    Standard,
}

impl Abi {
    /// Its library's name, as the linker's `-l` takes it.
    pub fn library(self) -> &'static str {
        match self {
            Self::Mpich => "mpi",
            Self::Standard => "mpi_abi",
        }
    }

    /// The folder of the prefix that holds its `mpi.h`.
    pub(crate) fn include_dir(self) -> &'static str {
        match self {
            Self::Mpich => "include",
            Self::Standard => "include/mpi_abi",
        }
    }

    /// The interface of the library, or the stand-in for one, that has this name.
    pub(crate) fn of_file(name: &str) -> Self {
        if name.contains(Self::Standard.library()) { Self::Standard } else { Self::Mpich }
    }
}
