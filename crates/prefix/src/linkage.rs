//! Finds out which MPI or PVM library a program would load if it were left alone.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RUNPATH};
use elf::endian::AnyEndian;
use muster_job::Architecture;

use crate::{
    ARRAYS_LIBRARY, Abi, DEBIAN_LIBRARY, FORTRAN_LIBRARY, LANGUAGE_LIBRARIES, LIBRARY, OWN_BINARY,
    PVM_EXTRAS, PVM_LIBRARY, Prefix, Runtime, STANDARD_LIBRARY, foreign_architecture,
    own_architecture, pvm, search,
};

/// How many of a wrapper's arguments are tried as the program that it runs.
const ARGUMENTS_TRIED: usize = 16;
/// Open MPI's library from version 3 on, and in version 2.
const OPEN_MPI: [&str; 2] = ["libmpi.so.40", "libmpi.so.20"];
/// Where the loader keeps the names of the system's libraries.
const LOADER_CACHE: &str = "/etc/ld.so.cache";
const SET_ID_BITS: u32 = 0o6000;
const GLIBC: &str = "libc.so.6";
/// Libraries that are known to bring no MPI with them.
const RUNTIMES: [&str; 7] = [
    GLIBC,
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libgcc_s.so.1",
    "libstdc++.so.6",
];

pub(crate) type Variables = [(OsString, OsString)];

/// A program's tie to an MPI library, or else to PVM's.
#[derive(Debug, PartialEq, Eq)]
pub enum Linkage {
    /// It was built against muster's library.
    Muster,
    /// It needs a library with an ABI that muster has, and finds none.
    Missing,
    /// It finds another library with that ABI.
    Compatible {
        /// Which ABI.
        abi: Abi,
        /// Those of that ABI's further libraries, such as Fortran's, that it does without.
        unneeded: Vec<&'static str>,
    },
    /// It needs the library of this name, which has another ABI.
    Incompatible(String),
    /// It shows none: it is a script, uses no MPI, loads one later, is static, or does not exist.
    Unseen,
}

impl Linkage {
    /// Whether the library is Open MPI's, whose ranks need PMIx to find each other.
    pub fn is_open_mpi(&self) -> bool {
        matches!(self, Self::Incompatible(library) if OPEN_MPI.contains(&library.as_str()))
    }
}

/// A program's linkage, and the processor that its library must be for.
pub struct Tie {
    /// Which library it would load.
    pub linkage: Linkage,
    /// What it was built for, unless that is what this binary was.
    pub foreign: Option<Architecture>,
    /// Whether its file says which line each instruction is of, and it lets a library be preloaded.
    pub can_show_lines: bool,
}

impl Tie {
    const NONE: Tie = Tie { linkage: Linkage::Unseen, foreign: None, can_show_lines: false };

    /// That of `program` itself, when it gets `variables` on top of this process's.
    pub fn of(program: &OsStr, variables: &Variables) -> Tie {
        let Some(program) = DynamicProgram::find(program, variables) else { return Tie::NONE };
        let linkage = inspect(&program, || program.list_libraries(variables));
        // AddressSanitizer must come first, and has a backtrace of its own.
        let is_sanitized = program.needed.iter().any(|it| it.contains("asan"));
        let can_show_lines = program.has_lines && !is_sanitized;
        Tie {
            linkage: linkage.unwrap_or(Linkage::Unseen),
            foreign: program.foreign,
            can_show_lines,
        }
    }

    /// That of the first MPI program among a wrapper's arguments, as in `valgrind ./solver`.
    pub fn among(arguments: &[OsString], variables: &Variables) -> Tie {
        // An argument may be mere data, so the loader that it names is run only if it is ours too.
        let has_our_loader = |program: &DynamicProgram| {
            let own = DynamicProgram::read(OWN_BINARY.into());
            program.foreign.is_none() && own.is_some_and(|own| own.loader == program.loader)
        };
        let tie = |word: &OsString| {
            let program = DynamicProgram::find(word, variables)?;
            let list = || has_our_loader(&program).then(|| program.list_libraries(variables))?;
            Some(Tie { linkage: inspect(&program, list)?, foreign: program.foreign, ..Tie::NONE })
        };
        arguments.iter().take(ARGUMENTS_TRIED).find_map(tie).unwrap_or(Tie::NONE)
    }
}

/// Whether `file` is a program that `muster cc` or its like has linked.
pub fn is_built_with_muster(file: &Path) -> bool {
    search::is_executable(file)
        && DynamicProgram::read(file.into()).is_some_and(|it| it.is_musters())
}

/// What the first file of a command that names a library like muster's was built for. The
/// files' paths start from `base`, and nothing is run.
pub fn architecture_of_mpi_program(
    program: &Path,
    arguments: &[OsString],
    base: &Path,
) -> Option<Architecture> {
    let words = [program].into_iter().chain(arguments.iter().take(ARGUMENTS_TRIED).map(Path::new));
    let files = words.map(|word| base.join(word));
    let mut programs =
        files.filter(|it| search::is_executable(it)).filter_map(DynamicProgram::read);
    Some(
        programs.find(|it| it.needed_library().is_some())?.foreign.unwrap_or_else(own_architecture),
    )
}

/// Whether a command is a PVM program that uses no MPI, its source, or a wrapper of one. Nothing
/// is run.
pub fn is_pvm_program(program: &OsStr, arguments: &[OsString], variables: &Variables) -> bool {
    let words = [program].into_iter().chain(arguments.iter().take(ARGUMENTS_TRIED).map(|it| &**it));
    let mut programs = words.filter_map(|word| DynamicProgram::find(word, variables));
    let is_parallel = |name: &String| name.starts_with("libmpi") || is_pvm_library(name);
    pvm::is_source(program.as_ref())
        || programs
            .find(|it| it.needed.iter().any(is_parallel))
            .is_some_and(|it| !it.needed.iter().any(|name| name.starts_with("libmpi")))
}

fn is_pvm_library(name: &str) -> bool {
    name == PVM_LIBRARY || PVM_EXTRAS.contains(&name)
}

/// Whether a program that asks the loader for MPI by name, as mpi4py does, finds one.
pub fn loader_knows_mpi(library_path: &OsStr) -> bool {
    let names = || OPEN_MPI.into_iter().chain([LIBRARY]);
    let mut folders = std::env::split_paths(library_path);
    folders.any(|folder| names().any(|name| folder.join(name).exists()))
        || std::fs::read(LOADER_CACHE).is_ok_and(|cache| {
            // A name may be stored only as the end of a path.
            let mut strings = cache.split(|&byte| byte == 0 || byte == b'/');
            strings.any(|string| names().any(|name| name.as_bytes() == string))
        })
}

fn inspect(program: &DynamicProgram, list: impl Fn() -> Option<Output>) -> Option<Linkage> {
    if program.is_musters() {
        return Some(Linkage::Muster);
    }
    if program.needed.iter().all(|needed| RUNTIMES.contains(&needed.as_str())) {
        return None;
    }
    let list = list().map(|output| output.stdout).unwrap_or_default();
    let list = String::from_utf8_lossy(&list);
    let listed =
        list.lines().find_map(|line| listed_mpi(line, &list)).or_else(|| listed_pvm(&list));
    listed.or_else(|| program.foreign.is_some().then(|| program.guess_linkage())?)
}

/// Reads a line of the loader's `list`: `NAME => PATH (ADDRESS)` or `NAME => not found`.
fn listed_mpi(line: &str, list: &str) -> Option<Linkage> {
    let (name, found) = line.trim().split_once(" => ")?;
    if ![LIBRARY, DEBIAN_LIBRARY, STANDARD_LIBRARY].contains(&name)
        && !LANGUAGE_LIBRARIES.contains(&name)
    {
        let is_mpi = name.starts_with("libmpi.so.") || name.starts_with("libmpi_abi.so.");
        return is_mpi.then(|| Linkage::Incompatible(name.to_owned()));
    }
    Some(match Path::new(found).parent() {
        _ if found == "not found" => Linkage::Missing,
        Some(folder) if !name.starts_with("libmpich") && Prefix::is_library_dir(folder) => {
            Linkage::Muster
        }
        _ => Linkage::Compatible {
            abi: Abi::of_file(name),
            unneeded: LANGUAGE_LIBRARIES.into_iter().filter(|it| !list.contains(it)).collect(),
        },
    })
}

/// Reads the whole list, since another PVM's libraries cannot work with one of muster's.
fn listed_pvm(list: &str) -> Option<Linkage> {
    let lines = list.lines().filter_map(|line| line.trim().split_once(" => "));
    let found = Vec::from_iter(lines.filter(|(name, _)| is_pvm_library(name)).map(|it| it.1));
    let is_foreign = |file: &&str| {
        let folder = Path::new(file).parent().filter(|_| *file != "not found");
        folder.is_some_and(|it| !Prefix::is_library_dir(it) && !Runtime::holds(it))
    };
    let unneeded = PVM_EXTRAS.into_iter().filter(|it| !list.contains(it)).collect();
    (!found.is_empty()).then(|| match found.iter().all(is_foreign) {
        true => Linkage::Compatible { abi: Abi::Pvm, unneeded },
        false => Linkage::Missing,
    })
}

/// What an ELF executable tells its loader.
pub(crate) struct DynamicProgram {
    file: PathBuf,
    loader: PathBuf,
    needed: Vec<String>,
    run_path: String,
    has_lines: bool,
    foreign: Option<Architecture>,
}

impl DynamicProgram {
    /// Only the loader knows its cache, and what each library needs in turn. This is what ldd does.
    pub fn list_libraries(&self, variables: &Variables) -> Option<Output> {
        // Another C library's loader would ignore the request for a list, and run the program.
        self.needed.iter().find(|needed| *needed == GLIBC)?;
        let file = self.file.canonicalize().ok()?;
        let mut loader = Command::new(if self.foreign.is_some() { &file } else { &self.loader });
        if self.foreign.is_none() {
            loader.arg(file);
        } else if file.metadata().ok()?.mode() & SET_ID_BITS != 0 {
            // Only the kernel knows who would load a foreign program, and such a one would really run.
            return None;
        }
        loader.envs(variables.iter().cloned()).env("LD_TRACE_LOADED_OBJECTS", "1");
        loader.stdin(Stdio::null()).output().ok()
    }

    fn is_musters(&self) -> bool {
        let needs = |name: &str| self.needed.iter().any(|needed| needed == name);
        [LIBRARY, STANDARD_LIBRARY, FORTRAN_LIBRARY, ARRAYS_LIBRARY, PVM_LIBRARY]
            .into_iter()
            .any(needs)
            && std::env::split_paths(&self.run_path).any(|folder| Prefix::is_library_dir(&folder))
    }

    /// The first library that it needs of those that muster has.
    fn needed_library(&self) -> Option<&str> {
        let names =
            [LIBRARY, DEBIAN_LIBRARY, STANDARD_LIBRARY].into_iter().chain(LANGUAGE_LIBRARIES);
        names
            .chain([ARRAYS_LIBRARY, PVM_LIBRARY])
            .chain(PVM_EXTRAS)
            .find(|name| self.needed.iter().any(|needed| needed == name))
    }

    /// For a program that needs an emulator, whose loader may not be there to ask.
    fn guess_linkage(&self) -> Option<Linkage> {
        let name = self.needed_library()?;
        Some(match std::env::split_paths(&self.run_path).any(|it| it.join(name).exists()) {
            true => Linkage::Compatible { abi: Abi::of_file(name), unneeded: Vec::new() },
            false => Linkage::Missing,
        })
    }

    pub fn find(command: &OsStr, variables: &Variables) -> Option<Self> {
        let given = variables.iter().rfind(|(name, _)| name == "PATH");
        let search_path = given.map(|(_, path)| path.clone()).or_else(|| std::env::var_os("PATH"));
        let file = search::find_program(command, search_path.as_deref());
        Self::read(file.filter(|file| search::is_executable(file))?)
    }

    fn read(file: PathBuf) -> Option<Self> {
        let mut elf = ElfStream::<AnyEndian, _>::open_stream(File::open(&file).ok()?).ok()?;
        let loader = *elf.section_header_by_name(".interp").ok()??;
        let loader =
            OsStr::from_bytes(elf.section_data(&loader).ok()?.0.strip_suffix(b"\0")?).into();
        let has_lines = elf.section_header_by_name(".debug_line").ok()?.is_some();
        let entries: Vec<_> = elf.dynamic().ok()??.iter().collect();
        let strings = *elf.section_header_by_name(".dynstr").ok()??;
        let strings = elf.section_data_as_strtab(&strings).ok()?;
        let values = |tag| {
            let tagged = entries.iter().filter(move |entry| entry.d_tag == tag);
            let values = tagged.filter_map(|entry| strings.get_raw(entry.d_val() as usize).ok());
            values.map(|value| String::from_utf8_lossy(value).into_owned())
        };
        let run_path = values(DT_RUNPATH).next().unwrap_or_default();
        let foreign = foreign_architecture(&file);
        Some(Self {
            file,
            loader,
            needed: values(DT_NEEDED).collect(),
            run_path,
            has_lines,
            foreign,
        })
    }
}
