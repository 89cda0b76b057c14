//! The programs of `tests/programs/pvm`, and what real PVM prints for them.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::programs::build_once;
use super::{Architecture, Built, Finished, command, muster, peer, source};

/// They come before the source on the command line.
const LIBRARIES: [&str; 2] = ["-Wl,--no-as-needed", "-lpvm3"];

/// That C program, built with `muster cc`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    build_once(&format!("pvm/{name}.c"), "", muster().arg("cc").args(LIBRARIES))
}

/// The same, for that processor.
#[track_caller]
pub fn program_for(architecture: Architecture, name: &str) -> PathBuf {
    let mut compiler = architecture.muster();
    build_once(&format!("pvm/{name}.c"), architecture.name(), compiler.arg("cc").args(LIBRARIES))
}

/// That C program, built with Debian's header and libraries.
#[track_caller]
pub fn debians_program(name: &str) -> PathBuf {
    build_once(&format!("pvm/{name}.c"), "real-pvm", &mut debians_compiler("cc"))
}

/// A compiler that finds Debian's headers, and links its shared libraries.
pub fn debians_compiler(name: &str) -> Command {
    let mut compiler = command(name);
    compiler.arg("-I").arg(peer("pvm-dev").join("usr/include"));
    compiler.args(["-Wl,--no-as-needed", "-l:libgpvm3.so.3", "-l:libpvm3.so.3"]);
    compiler
}

/// What real PVM prints for that program.
pub fn expected(name: &str) -> String {
    std::fs::read_to_string(source(&format!("pvm/{name}.expected"))).unwrap()
}

/// Insists that a run of that program succeeded, and printed what it does on real PVM.
#[track_caller]
pub fn assert_expected(name: &str, finished: &Finished) {
    let (expected, printed) = (expected(name), finished.text());
    for (number, (wanted, got)) in expected.lines().zip(printed.lines()).enumerate() {
        assert_eq!(got, wanted, "line {} of {name}.expected\n{finished:?}", number + 1);
    }
    assert!(printed == expected && finished.status.success(), "{finished:?}");
}

/// A command in namespaces of its own, in `folder`. A daemon of real PVM may be there too.
pub fn apart(folder: &Path, with_daemon: bool) -> Command {
    let mut shell = command("sh");
    shell.arg(source("pvm/apart.sh")).arg(folder).arg(if with_daemon { "pvmd" } else { "plain" });
    shell.current_dir(folder);
    shell
}
