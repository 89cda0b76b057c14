//! Compiles a source file once, and again only when something that went into it has changed.
//!
//! The cache has two kinds of folder. One is named for the request (source, compiler, flags) and
//! lists the files that the compiler read the last time. The other is named for the request and the
//! state of those files, and holds the program. So a path, once handed out, never changes meaning.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::SystemTime;

use crate::{Compiler, Error, Folders, Language, fingerprint, includes, pvm, search, unpack};

const FOLDER: &str = "programs-v1";
/// A program takes two folders, so this is room for 100.
const FOLDERS_KEPT: usize = 200;
const FLAGS: [&str; 3] = ["-O2", "-g", "-lm"];
const DEBUGGING_FLAGS: [&str; 3] = ["-O0", "-g", "-lm"];
/// A source that is run has no makefile to give these.
const PVM_FLAGS: [&str; 2] = ["-DUSE_PGTRACE", "-lpvm3"];
/// The variables that change which files a compiler reads.
const SEARCH_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];
/// The compiler's list of the files that it read, as a rule for `make`.
const INPUTS: &str = "inputs.d";

/// The program built from `source`. The compiler's messages go to standard error.
pub fn compile_cached(
    folders: &Folders,
    compiler: &Compiler,
    source: &Path,
    is_for_debugger: bool,
) -> Result<PathBuf, Error> {
    let flags = if is_for_debugger { DEBUGGING_FLAGS } else { FLAGS };
    let compiler_file =
        search::executable(compiler.program()).and_then(|file| file.metadata().ok());
    let compiler_file =
        compiler_file.ok_or_else(|| compiler.did_not_start(ErrorKind::NotFound.into()))?;
    let search_paths = SEARCH_PATHS.map(std::env::var_os);
    // The list of inputs may then have paths relative to the working folder.
    let folder_matters = source.is_relative() || search_paths.iter().any(Option::is_some);
    // Before the search, since a module that is built anew makes the program stale.
    let arrays = compiler.prepare_arrays(&[source.into()])?;
    let request = fingerprint((
        (std::env::current_dir().ok().filter(|_| folder_matters), source),
        // On a file system that keeps whole seconds, times alone could miss a quick edit.
        fs::read(source).ok(),
        (compiler.program(), state(&compiler_file)),
        (flags, compiler.compile_flags(), compiler.link_flags(), search_paths),
    ));
    let entry = Entry { cache: folders.cache.join(FOLDER), request, source, flags, arrays };
    entry.find().map_or_else(|| entry.build(compiler), Ok)
}

struct Entry<'a> {
    cache: PathBuf,
    request: u64,
    source: &'a Path,
    flags: [&'static str; 3],
    /// The flags that link the distributed arrays, if it may use them.
    arrays: Vec<OsString>,
}

impl Entry<'_> {
    fn inputs_list(&self) -> PathBuf {
        self.cache.join(format!("{:016x}", self.request)).join(INPUTS)
    }

    fn program(&self, inputs_state: u64) -> PathBuf {
        let name = self.source.file_stem().expect("a file with an extension has a stem");
        self.cache.join(format!("{:016x}-{inputs_state:016x}", self.request)).join(name)
    }

    fn find(&self) -> Option<PathBuf> {
        let list = self.inputs_list();
        let program = self.program(state_of_all(&inputs(&list)?));
        if !program.is_file() {
            return None;
        }
        // Pruning goes by these times. If they cannot be set, the program only goes sooner.
        for folder in [list.parent()?, program.parent()?] {
            let _ = File::open(folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        }
        Some(program)
    }

    fn build(&self, compiler: &Compiler) -> Result<PathBuf, Error> {
        let workshop =
            fs::create_dir_all(&self.cache).and_then(|()| tempfile::tempdir_in(&self.cache));
        let workshop = workshop.map_err(Error::writing(&self.cache))?;
        let (output, list) = (workshop.path().join("program"), workshop.path().join(INPUTS));
        let started = workshop.path().metadata().map_err(Error::writing(&self.cache))?;

        let mut arguments: Vec<OsString> = vec!["-o".into(), output.clone().into()];
        let mut flags = self.flags.to_vec();
        if pvm::is_included_by(self.source) {
            flags.extend(PVM_FLAGS);
        }
        let mut command = if compiler.language == Language::Fortran {
            let source = std::path::absolute(self.source).map_err(Error::writing(self.source))?;
            let mut files = includes::with_included(&source);
            files.extend(compiler.own_inputs());
            files.extend(compiler.arrays_archive().filter(|_| !self.arrays.is_empty()));
            fs::write(&list, rule(&files)).map_err(Error::writing(&list))?;
            arguments.extend([source.into()].into_iter().chain(flags.iter().map(OsString::from)));
            arguments.extend_from_slice(&self.arrays);
            // The program's own modules are written to the working folder.
            let mut command = compiler.command(&arguments, true);
            command.current_dir(workshop.path());
            command
        } else {
            let looks_like_a_flag = self.source.as_os_str().as_bytes().starts_with(b"-");
            arguments
                .push(Path::new(if looks_like_a_flag { "." } else { "" }).join(self.source).into());
            arguments
                .extend(flags.iter().chain(&["-MD", "-MT", "program", "-MF"]).map(OsString::from));
            arguments.push(list.clone().into());
            arguments.extend_from_slice(&self.arrays);
            compiler.command(&arguments, true)
        };
        let status = command.stdin(Stdio::null()).stdout(io::stderr()).status();
        if !status.map_err(|reason| compiler.did_not_start(reason))?.success() {
            return Err(Error::Compile(self.source.to_owned()));
        }

        // If a file was saved while the compiler ran, nobody knows which version it read. The
        // program then gets a name that no later run will look for.
        let settled = |file: &Metadata| changed_at(file) <= changed_at(&started);
        let inputs = inputs(&list).filter(|files| files.iter().all(settled));
        let name =
            inputs.map_or_else(|| fingerprint(workshop.path()), |files| state_of_all(&files));
        let program = self.program(name);
        unpack::move_to(&output, &program)?;
        if list.exists() {
            unpack::move_to(&list, &self.inputs_list())?;
        }
        drop(workshop);
        unpack::prune(&self.cache, FOLDERS_KEPT, &program);
        Ok(program)
    }
}

/// The time of the last change, which unlike the modification time no tool can set back.
fn changed_at(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

fn state(file: &Metadata) -> u64 {
    fingerprint((file.ino(), file.len(), changed_at(file)))
}

fn state_of_all(files: &[Metadata]) -> u64 {
    fingerprint(files.iter().map(state).collect::<Vec<_>>())
}

/// The files that `list` names, unless any is missing.
fn inputs(list: &Path) -> Option<Vec<Metadata>> {
    let rule = fs::read(list).ok()?;
    let names = prerequisites(rule.strip_prefix(b"program:")?);
    names.iter().map(|name| fs::metadata(name).ok()).collect()
}

/// The rule that a compiler would write for these inputs.
fn rule(files: &[PathBuf]) -> Vec<u8> {
    let mut rule = b"program:".to_vec();
    for file in files {
        rule.push(b' ');
        for &byte in file.as_os_str().as_bytes() {
            rule.extend(b" \t#".contains(&byte).then_some(b'\\'));
            rule.extend((byte == b'$').then_some(b'$'));
            rule.push(byte);
        }
    }
    rule
}

/// Splits the right side of a `make` rule into file names, and undoes the compiler's quoting.
fn prerequisites(mut rest: &[u8]) -> Vec<OsString> {
    let mut names = vec![Vec::new()];
    loop {
        let (literal, after) = match rest {
            [] => break,
            [b'\\', byte @ (b' ' | b'\t' | b'#'), after @ ..] | [b'$', byte @ b'$', after @ ..] => {
                (Some(*byte), after)
            }
            [b'\\', b'\n', after @ ..] | [b' ' | b'\n', after @ ..] => (None, after),
            [byte, after @ ..] => (Some(*byte), after),
        };
        match (literal, names.last_mut()) {
            (Some(byte), Some(name)) => name.push(byte),
            _ => names.push(Vec::new()),
        }
        rest = after;
    }
    names.into_iter().filter(|name| !name.is_empty()).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_gives_back_names_with_blanks_and_special_characters() {
        let names =
            super::prerequisites(b" my\\ file.c /usr/a.h \\\n cost$$\\#1.h back\\slash.h\n");
        assert_eq!(names, ["my file.c", "/usr/a.h", "cost$#1.h", "back\\slash.h"]);
    }
}
