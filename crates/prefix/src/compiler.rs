//! The system's compiler, with the flags that point it at the prefix.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::modules::Modules;
use crate::{Error, Payload, Prefix, pvm};

/// A language that MPI programs are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Language {
    /// C.
    C,
    /// C++, which calls MPI's C functions.
    Cxx,
    /// Fortran, in either source form.
    Fortran,
}

impl Language {
    /// All of them, the commonest first.
    pub const ALL: [Language; 3] = [Self::C, Self::Cxx, Self::Fortran];

    /// The language of a source file, by its extension.
    pub fn of_source(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cpp" | "cc" | "cxx" | "c++" | "C" => Some(Self::Cxx),
            "f" | "for" | "ftn" | "f90" | "f95" | "f03" | "f08" => Some(Self::Fortran),
            "F" | "FOR" | "FTN" | "F90" | "F95" | "F03" | "F08" | "fpp" => Some(Self::Fortran),
            _ => None,
        }
    }

    /// The variable that names its compiler, and the default. `CC` will not do: a build that sets
    /// `CC=mpicc` would call itself for ever.
    fn variable_and_default(self) -> (&'static str, &'static str) {
        match self {
            Self::C => ("MUSTER_CC", "cc"),
            Self::Cxx => ("MUSTER_CXX", "c++"),
            Self::Fortran => ("MUSTER_FC", "gfortran"),
        }
    }

    /// The variable that names its compiler, and the compiler that is in force.
    pub fn compiler(self) -> (&'static str, OsString) {
        let (variable, default) = self.variable_and_default();
        let named = std::env::var_os(variable).filter(|program| !program.is_empty());
        (variable, named.unwrap_or_else(|| default.into()))
    }

    /// Whether this machine has that compiler.
    pub fn has_compiler(self) -> bool {
        crate::search::executable(&self.compiler().1).is_some()
    }

    fn no_compiler(self, program: &OsStr, reason: io::Error) -> Error {
        let (variable, _) = self.variable_and_default();
        Error::NoCompiler { program: program.into(), variable, reason }
    }
}

/// The compiler for one language.
pub struct Compiler {
    pub(crate) language: Language,
    program: OsString,
    pub(crate) modules: Option<Modules>,
    pub(crate) array_sources: fn() -> Vec<Vec<String>>,
    /// The prefix that it builds against.
    pub prefix: Prefix,
}

impl Compiler {
    /// The one that the language's variable names, or else the usual one. For Fortran this builds
    /// the modules, if that compiler has not yet.
    pub fn new(language: Language, prefix: Prefix, payload: &Payload) -> Result<Self, Error> {
        let (_, mut program) = language.compiler();
        let mut modules = None;
        if language == Language::Fortran {
            // It is also run in other folders than this.
            if program.as_bytes().contains(&b'/') {
                program = std::path::absolute(&program).map_or(program, Into::into);
            }
            let did_not_start = |reason| language.no_compiler(&program, reason);
            modules = Some(Modules::provide(&prefix, &payload.modules, &program, did_not_start)?);
        }
        Ok(Self { language, program, modules, array_sources: payload.modules.arrays, prefix })
    }

    /// Its name or path.
    pub fn program(&self) -> &OsStr {
        &self.program
    }

    /// The folders of the headers and the modules.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let modules = self.modules.iter().map(|modules| modules.folder.clone());
        [self.prefix.include_dir()].into_iter().chain(modules).collect()
    }

    /// The files of muster's that a Fortran program may be built from.
    pub(crate) fn own_inputs(&self) -> Vec<PathBuf> {
        let modules = self.modules.iter().map(|modules| modules.folder.join("mpi.mod"));
        modules.chain(["mpif.h", "fpvm3.h"].map(|it| self.prefix.include_dir().join(it))).collect()
    }

    /// The flags that find the headers and the modules, and let old Fortran pass.
    pub fn compile_flags(&self) -> Vec<OsString> {
        let mut flags: Vec<_> =
            self.include_folders().iter().map(|folder| joined("-I", folder)).collect();
        if self.modules.as_ref().is_some_and(|modules| modules.is_current_gfortran) {
            // The modules do not need it, but any source may get `mpif.h` from a module of its own.
            flags.push("-fallow-argument-mismatch".into());
        }
        flags
    }

    /// The libraries, as `-l` names them.
    pub fn libraries(&self) -> impl Iterator<Item = &'static str> {
        let for_fortran = (self.language == Language::Fortran).then_some("mpifort");
        for_fortran.into_iter().chain([self.prefix.abi.library()])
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
        flags.extend(self.libraries().map(|name| format!("-l{name}").into()));
        flags
    }

    /// The compiler with the user's `arguments`, and with the link flags if it `links`.
    pub fn command(&self, arguments: &[OsString], links: bool) -> Command {
        let mut link_flags = if links { self.link_flags() } else { Vec::new() };
        if links && pvm::is_linked_by(arguments) {
            // A PVM program that needed MPI's library would be taken for an MPI program.
            let first_library = link_flags.len() - self.libraries().count();
            link_flags.insert(first_library, "-Wl,--push-state,--as-needed".into());
            link_flags.push("-Wl,--pop-state".into());
        }
        // The folder goes first, lest a folder of the user's offer another libmpi.so. The library
        // goes last, after all that calls it.
        let (folder, rest) = link_flags.split_at(link_flags.len().min(1));
        let mut command = Command::new(&self.program);
        // The program may be one of muster's own wrappers, which must not call itself in turn.
        command.env_remove(self.language.variable_and_default().0);
        command.args(self.compile_flags()).args(folder).args(arguments).args(rest);
        command
    }

    /// The error for a [`command`](Self::command) that did not start.
    pub fn did_not_start(&self, reason: io::Error) -> Error {
        self.language.no_compiler(&self.program, reason)
    }
}

fn joined(flag: &str, folder: &Path) -> OsString {
    [flag.as_ref(), folder.as_os_str()].join(OsStr::new(""))
}
