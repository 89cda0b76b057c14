//! The files that this binary carries, and the commands that tell where they are.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use muster_prefix::{
    Abi, CarriedFile, Compiler, Folders, Language, ModuleSource, Payload, Prefix, ReleaseNote,
};

use crate::shell::{print, quoted};

include!(concat!(env!("OUT_DIR"), "/carried.rs"));

#[used]
#[unsafe(link_section = ".note.muster")]
static RELEASE_NOTE: ReleaseNote = ReleaseNote::new(RELEASE);

pub static PAYLOAD: Payload = Payload {
    target: TARGET,
    version: env!("CARGO_PKG_VERSION"),
    commands: &[
        "mpicc",
        "mpicxx",
        "mpic++",
        "mpiCC",
        "mpicc_abi",
        "mpicxx_abi",
        "mpifort",
        "mpif90",
        "mpif77",
        "lamboot",
        "lamclean",
        "lamexec",
        "lamhalt",
        "laminfo",
        "lamnodes",
        "lamwipe",
        "recon",
        "llsubmit",
        "llq",
        "llstatus",
        "llclass",
        "llcancel",
        "llhold",
        "llprio",
        "llsubmit2",
        "llq2",
        "llstatus2",
        "llclass2",
        "llcancel2",
        "llhold2",
        "llprio2",
        "llsubmit3",
        "llq3",
        "llstatus3",
        "llclass3",
        "llcancel3",
        "llhold3",
        "llprio3",
        "lspart",
        "pspart",
        "mpiexec",
        "mpirun",
        "poe",
        "poekill",
        "pdbx",
        "vt",
        "xprofiler",
        "pmarray",
        "poestat",
        "psemon",
        "xloadl",
        "psedbedit",
        "farmd",
        "pse_remote_install",
        "mcp",
        "mcpscat",
        "mcpgath",
        "mprcp",
        "mpcc",
        "mpcc_r",
        "mpCC",
        "mpCC_r",
        "mpxlc",
        "mpxlc_r",
        "mpxlC",
        "mpxlC_r",
        "mpxlf",
        "mpxlf_r",
        "mpxlf90",
        "mpxlf90_r",
        "mpxlf95",
        "mpxlf95_r",
        "aimk",
        "pvmgetarch",
        "PGSORT",
        "PG",
    ],
    headers: HEADERS,
    libraries: LIBRARIES,
    objects: OBJECTS,
    aliases: ALIASES,
    stand_ins: STAND_INS,
    modules: ModuleSource {
        text: |takes_descriptors| muster_abi_table::fortran_modules(SIZES, takes_descriptors),
        fingerprint: MODULES_FINGERPRINT,
        arrays: muster_hpf_fortran::sources,
    },
};

pub fn unpack() -> Result<Prefix> {
    Ok(Prefix::unpack(&Folders::from_environment()?, &PAYLOAD)?)
}

/// The user's compiler for `language`, ready to build against the prefix.
pub fn compiler(abi: Abi, language: Language) -> Result<Compiler> {
    let mut prefix = unpack()?;
    prefix.abi = abi;
    Ok(Compiler::new(language, prefix, &PAYLOAD)?)
}

/// `muster prefix`
pub fn print_path() -> Result<ExitCode> {
    print(&[unpack()?.path().as_os_str().as_bytes(), b"\n"].concat())
}

/// The variables by which build systems find the prefix, each with the folder to put first in it.
///
/// `LD_LIBRARY_PATH` is not among them: there `lib/` would capture MPICH's programs.
pub fn search_entries(prefix: &Prefix) -> [(&'static str, PathBuf); 3] {
    // pkg-config will point at Fortran's modules, and cannot have them built. Most have no compiler.
    let _ = compiler(Abi::Mpich, Language::Fortran);
    [
        ("PATH", prefix.path().join("bin")),
        ("PKG_CONFIG_PATH", prefix.library_dir().join("pkgconfig")),
        ("CMAKE_PREFIX_PATH", prefix.path().to_owned()),
    ]
}

/// `muster env`
pub fn print_environment() -> Result<ExitCode> {
    let prefix = unpack()?;
    let mut lines = Vec::new();
    for (name, folder) in search_entries(&prefix) {
        write!(lines, "export {name}=")?;
        lines.extend(quoted(folder.as_os_str()));
        writeln!(lines, "\"${{{name}:+:${name}}}\"")?;
    }
    print(&lines)
}
