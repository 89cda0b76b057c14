//! Finds a program as a shell would, and says why one cannot be run.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use muster_job::{Architecture, Program};
use muster_prefix::{find_program, foreign_architecture, own_architecture};
use muster_wire::StartFailure;
use rustix::fs::{Access, access};

use crate::CannotStart;

const SHELL: &std::ffi::CStr = c"/bin/sh";

/// The kernel reads this much of a file to find its interpreter.
const HEAD_BYTES: u64 = 256;

/// A program that has been found, in the form that `exec` takes.
pub struct Executable {
    name: OsString,
    pub path: CString,
    pub arguments: Vec<CString>,
    /// What it was built for, if that is another processor. The kernel may start it all the same.
    pub foreign: Option<Architecture>,
}

impl Executable {
    /// Looks a name without a slash up on `search_path`, and then in the current folder.
    pub fn find(program: &Program, search_path: Option<&OsStr>) -> Result<Executable, CannotStart> {
        let name = &program.executable;
        let path = find_program(name, search_path).ok_or_else(|| {
            refusal(StartFailure::NotFound, name, "not found on PATH or in the current folder")
        })?;
        check(&path).map_err(|(kind, reason)| refusal(kind, name, &reason))?;
        let encode = |text: &OsStr| CString::new(text.as_bytes()).map_err(io::Error::from);
        let arguments = [name].into_iter().chain(&program.arguments).map(|text| encode(text));
        let arguments = arguments.collect::<io::Result<_>>()?;
        let foreign = foreign_architecture(&path);
        Ok(Executable { name: name.clone(), path: encode(path.as_os_str())?, arguments, foreign })
    }

    /// Deals with the kernel's refusal to execute it as `rank` on `host`. On `Ok`, another try is
    /// worthwhile.
    pub fn recover(&mut self, error: &io::Error, rank: u32, host: &str) -> Result<(), CannotStart> {
        if let (Some(its), Some(libc::ENOEXEC | libc::ENOENT)) =
            (&self.foreign, error.raw_os_error())
        {
            let is_known = error.raw_os_error() == Some(libc::ENOENT);
            let lack = if is_known { " and lacks its dynamic loader" } else { "" };
            let sentence = format!(
                "rank {rank} on {host}: {:?} is built for {its}, but the host is {own}{lack}; \
                 build it for {own} too and put {{arch}} in its path, or run its source file",
                self.shown(),
                own = own_architecture()
            );
            return Err(CannotStart(StartFailure::NotExecutable, sentence));
        }
        let head = self.head();
        let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let reason = match (error.raw_os_error(), first_line.strip_prefix(b"#!")) {
            (Some(libc::ENOEXEC), _) if !first_line.contains(&0) && *self.path != *SHELL => {
                // A script with no "#!" line, which shells run themselves.
                let script = std::mem::replace(&mut self.path, SHELL.into());
                self.arguments.splice(..1, [SHELL.into(), c"--".into(), script]);
                return Ok(());
            }
            (Some(libc::ENOEXEC), _) => "it is not a program for this kind of machine".to_owned(),
            (Some(libc::ENOENT), Some(line)) if line.ends_with(b"\r") => {
                "its lines end as on Windows; convert it with dos2unix".to_owned()
            }
            (Some(libc::ENOENT), Some(line)) => {
                let line = String::from_utf8_lossy(line);
                let interpreter = line.split_whitespace().next().unwrap_or_default();
                format!("its interpreter, {interpreter}, does not exist")
            }
            (Some(libc::ENOENT), None) => {
                "its dynamic loader does not exist; it was built for another system".to_owned()
            }
            _ => error.to_string(),
        };
        Err(refusal(StartFailure::NotExecutable, &self.name, &reason))
    }

    /// The path that a search led to, or else what the user would know it by.
    fn shown(&self) -> &OsStr {
        let name = Path::new(&self.name);
        // A shipped program has a long path that the user has never seen.
        let short = name.file_name().filter(|_| name.is_absolute());
        short.unwrap_or(OsStr::from_bytes(self.path.as_bytes()))
    }

    fn head(&self) -> Vec<u8> {
        let mut head = Vec::new();
        // It only refines a message, so a file that cannot be read has an empty head.
        let _ = File::open(OsStr::from_bytes(self.path.as_bytes()))
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        head
    }
}

fn check(path: &Path) -> Result<(), (StartFailure, String)> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let reason = match path.metadata() {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
            return Err((StartFailure::NotFound, "no such file".to_owned()));
        }
        Err(error) => error.to_string(),
        Ok(metadata) if metadata.is_dir() => "it is a folder".to_owned(),
        Ok(metadata) if !metadata.is_file() => "it is not a regular file".to_owned(),
        Ok(_) if access(path, Access::EXEC_OK).is_ok() => return Ok(()),
        Ok(_) if path.extension().is_some_and(|it| it == "py") => {
            "permission denied; put python before it".to_owned()
        }
        Ok(_) => "permission denied; if it is a program, allow it with chmod +x".to_owned(),
    };
    Err((StartFailure::NotExecutable, reason))
}

fn refusal(kind: StartFailure, name: &OsStr, reason: &str) -> CannotStart {
    CannotStart(kind, format!("cannot run {name:?}: {reason}"))
}
