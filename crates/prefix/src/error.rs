use std::io;
use std::path::{Path, PathBuf};

const CHOOSE_ANOTHER: &str = "set MUSTER_HOME to a folder that you can write to";

/// Why a program could not be built or given its library. The text says what to do next.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("muster needs a folder for its MPI library, but HOME is not set\n  {CHOOSE_ANOTHER}")]
    NoHome,

    #[error(
        "muster needs a folder for its MPI library, but HOME ({}) is not a folder\n  {CHOOSE_ANOTHER}",
        .0.display()
    )]
    MissingHome(PathBuf),

    #[error(
        "muster cannot keep its MPI library in {}: a library's path may not contain {character:?}\n  \
         set MUSTER_HOME to a folder without it",
        folder.display()
    )]
    UnusablePath { folder: PathBuf, character: char },

    #[error("cannot write {}: {reason}\n  {CHOOSE_ANOTHER}", path.display())]
    Write { path: PathBuf, reason: io::Error },

    #[error("cannot read muster's own binary: {0}\n  is /proc mounted?")]
    OwnBinary(io::Error),

    #[error(
        "cannot run the compiler {}: {reason}\n  install it, or name another in {variable}",
        program.display()
    )]
    NoCompiler { program: PathBuf, variable: &'static str, reason: io::Error },

    #[error(
        "{} could not build MPI's modules\n  \
         name a compiler for Fortran 2018 in MUSTER_FC; this one said:\n{messages}",
        compiler.display()
    )]
    Modules { compiler: PathBuf, messages: String },

    #[error(
        "{} could not build the module hpf_library\n  \
         it takes `ar` and a compiler for Fortran 2018, which MUSTER_FC can name:\n{messages}",
        program.display()
    )]
    ArraysModule { program: PathBuf, messages: String },

    #[error("{} did not compile", .0.display())]
    Compile(PathBuf),
}

impl Error {
    /// For `map_err` on anything that changes `path`.
    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |reason| Self::Write { path: path.to_owned(), reason }
    }
}
