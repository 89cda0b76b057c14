//! The distributed arrays: which programs use them, and their Fortran module.
//!
//! The module has code, and takes seconds to compile, so it is built only when a program needs it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use elf::ElfStream;
use elf::endian::AnyEndian;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::modules::Modules;
use crate::unpack::{self, Expected, READABLE};
use crate::{Abi, Compiler, Error, Language, fingerprint, includes};

const MODULE: &str = "hpf_library";
/// The module's code is linked statically, so that a program needs no compiler's files to run.
const ARCHIVE: &str = "libhpf_library.a";
/// Says which source the module is from. It is written last.
const STAMP: &str = "hpf_library.txt";
const LOCK: &str = "hpf_library.lock";
/// By their names the recorder tells the module's frames from the program's own.
const EXPORT_NAMES: &str = "-Wl,--export-dynamic";

/// The flags that link the latest compiler's module, in pkg-config's words.
pub(crate) fn package_libraries() -> String {
    format!("{EXPORT_NAMES} -L{} -l{MODULE} -lhpf -lmpifort ", Modules::package_folder())
}

impl Compiler {
    /// What must follow `arguments` when they are linked, in case they use the arrays.
    /// If Fortran plainly does, it builds the module, unless this compiler has before.
    pub fn prepare_arrays(&self, arguments: &[OsString]) -> Result<Vec<OsString>, Error> {
        if self.prefix.abi != Abi::Mpich {
            return Ok(Vec::new());
        }
        let (is_used, mut flags) = (arguments.iter().any(|word| uses_arrays(word)), Vec::new());
        match &self.modules {
            Some(modules) if is_used => {
                self.provide_module(&modules.folder)?;
                flags.push(EXPORT_NAMES.into());
            }
            // A use may hide in a library or in another module, and what is not called is not linked.
            Some(modules) if modules.folder.join(ARCHIVE).is_file() => {}
            None if is_used => {}
            _ => return Ok(flags),
        }
        if let Some(modules) = &self.modules {
            flags.push([OsStr::new("-L"), modules.folder.as_ref()].join(OsStr::new("")));
            flags.push(format!("-l{MODULE}").into());
        }
        // The program may have an `hpf.h` of its own, and then needs no library for it.
        flags.extend(["-Wl,--push-state,--as-needed", "-lhpf", "-Wl,--pop-state"].map(Into::into));
        Ok(flags)
    }

    /// The file that changes when the module does.
    pub(crate) fn arrays_archive(&self) -> Option<PathBuf> {
        Some(self.modules.as_ref()?.folder.join(ARCHIVE))
    }

    fn provide_module(&self, folder: &Path) -> Result<(), Error> {
        let stages = (self.array_sources)();
        let fingerprint = fingerprint(&stages);
        let stamp = format!("{fingerprint:016x}\n");
        let expected = Expected { length: stamp.len() as u64, fingerprint, mode: READABLE };
        let has = |file: &str| folder.join(file).is_file();
        let is_built =
            || expected.is_at(&folder.join(STAMP)) && has(ARCHIVE) && has(&format!("{MODULE}.mod"));
        if is_built() {
            return Ok(());
        }
        let _turn = wait_for_turn(folder);
        if is_built() {
            return Ok(());
        }
        tell(&format!("building the module {MODULE}, which is done once for each compiler"));
        let workshop = tempfile::tempdir_in(folder).map_err(Error::writing(folder))?;
        let (workshop, mut objects) = (workshop.path(), Vec::new());
        for stage in stages {
            let mut commands = Vec::new();
            for text in stage {
                let source = format!("{MODULE}_{}.f90", objects.len());
                fs::write(workshop.join(&source), text).map_err(Error::writing(workshop))?;
                objects.push(Path::new(&source).with_extension("o"));
                let mut command = Command::new(self.program());
                command.args(["-c", "-fPIC", &source]).env_remove("MUSTER_FC");
                commands.push(command);
            }
            run_at_once(commands, workshop)?;
        }
        let mut archiver = Command::new("ar");
        archiver.args(["rcs", ARCHIVE]).args(objects);
        run_at_once(vec![archiver], workshop)?;

        // Where locks do not work, others may be doing the same. Their files are as good as these.
        for entry in fs::read_dir(workshop).map_err(Error::writing(workshop))?.flatten() {
            if entry.path().extension().is_some_and(|it| it == "mod" || it == "a") {
                unpack::move_to(&entry.path(), &folder.join(entry.file_name()))?;
            }
        }
        expected.put(&folder.join(STAMP), stamp.as_bytes()).map(drop)
    }
}

/// The lock only saves work, since `make -j` would build the module many times over.
fn wait_for_turn(folder: &Path) -> Option<File> {
    let lock = File::create(folder.join(LOCK)).ok()?;
    if flock(&lock, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
        tell(&format!("waiting for another process that builds the module {MODULE}"));
        flock(&lock, FlockOperation::LockExclusive).ok()?;
    }
    Some(lock)
}

/// In one piece, since other compilers write theirs.
fn tell(sentence: &str) {
    let _ = io::stderr().write_all(format!("muster: {sentence}\n").as_bytes());
}

fn run_at_once(commands: Vec<Command>, folder: &Path) -> Result<(), Error> {
    let run = |mut command: Command| {
        let messages = match command.current_dir(folder).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => {
                Vec::from_iter(String::from_utf8_lossy(&output.stderr).lines().take(12)).join("\n")
            }
            Err(reason) => reason.to_string(),
        };
        Err(Error::ArraysModule { program: command.get_program().into(), messages })
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(commands.into_iter().map(|it| scope.spawn(move || run(it))));
        threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
    })
}

/// Whether a compiler's argument is `-lhpf`, or a source or an object file that uses the arrays.
fn uses_arrays(argument: &OsStr) -> bool {
    let file = Path::new(argument);
    match Language::of_source(file) {
        _ if !file.is_file() => argument == "-lhpf",
        Some(Language::Fortran) => includes::with_included(file).iter().any(|it| names_module(it)),
        Some(_) => includes::reaches(file, &["hpf.h"]),
        None => file.extension().is_some_and(|it| it == "o") && calls_arrays(file) == Some(true),
    }
}

fn names_module(source: &Path) -> bool {
    let text = fs::read(source).unwrap_or_default();
    text.windows(MODULE.len()).any(|word| word.eq_ignore_ascii_case(MODULE.as_bytes()))
}

fn calls_arrays(object: &Path) -> Option<bool> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(File::open(object).ok()?).ok()?;
    let (symbols, names) = elf.symbol_table().ok()??;
    let needed = symbols.iter().filter(|symbol| symbol.is_undefined());
    let mut needed = needed.filter_map(|symbol| names.get(symbol.st_name as usize).ok());
    Some(needed.any(|name| name.starts_with("hpf_") || name.contains(MODULE)))
}
