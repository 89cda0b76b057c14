//! The system's compiler, with the flags that point it at the prefix.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use crate::{Error, Prefix};

/// A language that MPI programs are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C.
    C,
    /// C++, which calls MPI's C functions.
    Cxx,
}

impl Language {
    /// The language of a source file, by its extension.
    pub fn of_source(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cpp" | "cc" | "cxx" | "c++" | "C" => Some(Self::Cxx),
            _ => None,
        }
    }

    /// The variable that names its compiler, and the default. `CC` will not do: a build that sets
    /// `CC=mpicc` would call itself for ever.
    fn variable_and_default(self) -> (&'static str, &'static str) {
        match self {
            Self::C => ("MUSTER_CC", "cc"),
            Self::Cxx => ("MUSTER_CXX", "c++"),
        }
    }
}

/// The compiler for one language.
pub struct Compiler {
    language: Language,
    program: OsString,
    /// The prefix that it builds against.
    pub prefix: Prefix,
}

impl Compiler {
    /// The one that `MUSTER_CC` or `MUSTER_CXX` names, or else `cc` or `c++`.
    pub fn new(language: Language, prefix: Prefix) -> Self {
        let (variable, default) = language.variable_and_default();
        let named = std::env::var_os(variable).filter(|program| !program.is_empty());
        Self { language, program: named.unwrap_or_else(|| default.into()), prefix }
    }

    /// Its name or path.
    pub fn program(&self) -> &OsStr {
        &self.program
    }

    /// The flags that find `mpi.h`.
    pub fn compile_flags(&self) -> Vec<OsString> {
        vec![joined("-I", &self.prefix.include_dir())]
    }

    /// The flags that link the library, and record where it is.
    pub fn link_flags(&self) -> Vec<OsString> {
        let libraries = self.prefix.library_dir();
        let mut flags = vec![joined("-L", &libraries)];
        // Build systems know -Wl best, but it splits its argument at commas.
        if libraries.as_os_str().as_bytes().contains(&b',') {
            flags.extend(["-Xlinker", "-rpath", "-Xlinker"].map(OsString::from));
            flags.push(libraries.into());
        } else {
            flags.extend(["-Wl,-rpath".into(), joined("-Wl,", &libraries)]);
        }
        // A RUNPATH, which unlike an RPATH lets LD_LIBRARY_PATH supply another library.
        flags.push("-Wl,--enable-new-dtags".into());
        flags.push(format!("-l{}", self.prefix.abi.library()).into());
        flags
    }

    /// The compiler with the user's `arguments`, and with the link flags if it `links`.
    pub fn command(&self, arguments: &[OsString], links: bool) -> Command {
        let link_flags = if links { self.link_flags() } else { Vec::new() };
        // The folder goes first, lest a folder of the user's offer another libmpi.so. The library
        // goes last, after all that calls it.
        let (folder, rest) = link_flags.split_at(link_flags.len().min(1));
        let mut command = Command::new(&self.program);
        command.args(self.compile_flags()).args(folder).args(arguments).args(rest);
        command
    }

    /// The error for a [`command`](Self::command) that did not start.
    pub fn did_not_start(&self, reason: io::Error) -> Error {
        let (variable, _) = self.language.variable_and_default();
        Error::NoCompiler { program: self.program.clone().into(), variable, reason }
    }
}

fn joined(flag: &str, folder: &Path) -> OsString {
    [flag.as_ref(), folder.as_os_str()].join(OsStr::new(""))
}
