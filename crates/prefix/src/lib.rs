//! Unpacks the files that the binary carries, compiles against them, and picks a program's MPI
//! library.
//!
//! There are two unpacked forms. The [`Prefix`] has a path that outlasts upgrades, so programs
//! record it. The [`Runtime`] belongs to one build, so the launcher can give every rank that build's
//! library whatever another build does to the prefix meanwhile.
//!
//! Nothing here relies on a lock: every file appears by a rename, and is checked again before each use.
#![forbid(unsafe_code)]

mod abi;
mod arrays;
mod build;
mod builds;
mod cache;
mod compiler;
mod error;
mod folders;
mod includes;
mod linkage;
mod modules;
mod prefix;
mod processor;
mod pvm;
mod runtime;
mod search;
mod unmet;
mod unpack;

pub use abi::Abi;
pub use build::{Build, OWN_BINARY, RELEASE_MARK, ReleaseNote};
pub use builds::{BUILDS_VARIABLE, Builds, Reject};
pub use cache::compile_cached;
pub use compiler::{Compiler, Language};
pub use error::Error;
pub use folders::Folders;
pub use linkage::{
    Linkage, Tie, architecture_of_mpi_program, is_built_with_muster, is_pvm_program,
    loader_knows_mpi,
};
pub use prefix::Prefix;
pub use processor::{architecture_of, foreign_architecture, own_architecture};
pub use runtime::{Runtime, SearchEntries};
pub use search::{find_program, is_executable};
pub use unmet::Unmet;
pub use unpack::prune;

/// One file that the binary carries.
#[derive(Clone, Copy)]
pub struct CarriedFile {
    /// Its path within the folder for its kind.
    pub name: &'static str,
    /// Its contents.
    pub bytes: &'static [u8],
    /// A hash of them, made at build time so that no run has to read them.
    pub fingerprint: u64,
}

/// All that the binary carries.
pub struct Payload {
    /// The target triple of the libraries.
    pub target: &'static str,
    /// muster's version.
    pub version: &'static str,
    /// The classic commands that the binary answers to.
    pub commands: &'static [&'static str],
    /// The files of `include/`.
    pub headers: &'static [CarriedFile],
    /// The libraries that hold code, such as `libmpi.so.12`.
    pub libraries: &'static [CarriedFile],
    /// Object files that some of the compiler commands link into programs, and Python's module.
    pub objects: &'static [CarriedFile],
    /// Empty libraries with other names, such as Debian's `libmpich.so.12`, that need one of those.
    pub aliases: &'static [CarriedFile],
    /// For each of all those names, an empty library that claims it and needs the real one by path.
    pub stand_ins: &'static [CarriedFile],
    /// Fortran's modules.
    pub modules: ModuleSource,
}

/// The source of Fortran's modules. It is large, so it is generated when it is needed.
#[derive(Clone, Copy)]
pub struct ModuleSource {
    /// Its text, with gfortran's array descriptors or without.
    pub text: fn(bool) -> String,
    /// A hash of that.
    pub fingerprint: u64,
    /// The files of `hpf_library`, in stages. Those of one stage need only earlier stages'.
    pub arrays: fn() -> Vec<Vec<String>>,
}

/// The library's name under MPICH's ABI.
const LIBRARY: &str = "libmpi.so.12";
/// Its name under the standard ABI.
const STANDARD_LIBRARY: &str = "libmpi_abi.so.1";
/// Debian's name for the first.
const DEBIAN_LIBRARY: &str = "libmpich.so.12";
/// The library of the Fortran routines.
const FORTRAN_LIBRARY: &str = "libmpifort.so.12";
/// What programs in Fortran and C++ need besides, under Debian's names too.
const LANGUAGE_LIBRARIES: [&str; 4] =
    [FORTRAN_LIBRARY, "libmpichfort.so.12", "libmpicxx.so.12", "libmpichcxx.so.12"];
/// The library of the distributed arrays, which needs MPI's.
const ARRAYS_LIBRARY: &str = "libhpf.so.1";
/// The library of all PVM's calls.
const PVM_LIBRARY: &str = "libpvm3.so.3";
/// What a program may need besides, for groups, Fortran and PGPVM2.
const PVM_EXTRAS: [&str; 3] = ["libgpvm3.so.3", "libfpvm3.so.3", "libpgpvm2.so.2"];

/// A hash for naming files. It may change with the Rust release, which costs one more unpacking.
pub fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
