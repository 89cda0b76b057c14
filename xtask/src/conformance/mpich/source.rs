//! Fetches the tests out of Debian's source package, and does what their `configure` would.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

const ARCHIVE: &str = "mpich_4.0.2.orig.tar.xz";

/// What `configure` finds on Linux with gcc and gfortran.
const FEATURES: &str = "HAVE_DOUBLE__COMPLEX HAVE_FLOAT__COMPLEX HAVE_LONG_DOUBLE__COMPLEX \
    HAVE_FORTRAN_BINDING HAVE_GETRUSAGE HAVE_H_ADDR_LIST HAVE_INTTYPES_H HAVE_LIMITS_H \
    HAVE_LONG_DOUBLE HAVE_LONG_LONG HAVE_MEMORY_H HAVE_MPI_INTEGER16 HAVE_MPI_IO HAVE_MPI_SPAWN \
    HAVE_MPI_WIN_CREATE HAVE_PTHREAD_H HAVE_STDARG_H HAVE_STDINT_H HAVE_STDLIB_H HAVE_STRDUP \
    HAVE_STRINGS_H HAVE_STRING_H HAVE_SYS_RESOURCE_H HAVE_SYS_TIME_H HAVE_SYS_TYPES_H \
    HAVE_UNISTD_H HAVE_USLEEP HAVE__BOOL STDC_HEADERS USE_LONG_DOUBLE_COMPLEX F77_NAME_LOWER_USCORE \
    MPIO_USES_MPI_REQUEST";
const VALUES: [(&str, &str); 8] = [
    ("POINTERINT_t", "long"),
    ("SIZEOF_INT", "__SIZEOF_INT__"),
    ("SIZEOF_LONG", "__SIZEOF_LONG__"),
    ("SIZEOF_LONG_LONG", "__SIZEOF_LONG_LONG__"),
    ("SIZEOF_MPI_OFFSET", "8"),
    ("SIZEOF_SHORT", "__SIZEOF_SHORT__"),
    ("SIZEOF_VOID_P", "__SIZEOF_POINTER__"),
    ("THREAD_PACKAGE_NAME", "THREAD_PACKAGE_POSIX"),
];
/// The words that stand between at signs in its templates. The empty ones switch tests on.
const SUBSTITUTIONS: [(&str, &str); 13] = [
    ("ALLOCMEMF", "allocmemf 1"),
    ("ALLOCMEMFC", "allocmemf90 1"),
    ("F03SPAWNARGTEST", ""),
    ("F77SPAWNARGTEST", ""),
    ("F77_MPI_ADDRESS", "integer*8"),
    ("F77_MPI_OFFSET", "integer*8"),
    ("comm_overlap", ""),
    ("iodir", "io"),
    ("largetest", ""),
    ("namepub_tests", ""),
    ("partdir", "part"),
    ("rmadir", "rma"),
    ("spawndir", "spawn"),
];

/// Makes `folder` the suite's `test/mpi`, ready to build.
pub fn install(shell: &Shell, folder: &Path) -> Result<()> {
    let downloads = shell.create_temp_dir()?;
    download(shell, downloads.path())?;
    let archive = downloads.path().join(ARCHIVE);
    shell.create_dir(folder)?;
    let _inside = shell.push_dir(folder);
    cmd!(shell, "tar -xf {archive} --no-same-owner --strip-components=3 --wildcards '*/test/mpi'")
        .run()
        .context("the tests are those of MPICH 4.0.2, which is Debian 12's")?;
    configure(shell)
}

/// apt gets a list of sources and a state of its own, so the machine's stay as they are.
fn download(shell: &Shell, folder: &Path) -> Result<()> {
    let _inside = shell.push_dir(folder);
    // "mpich | VERSION | ADDRESS SUITE/COMPONENT ARCHITECTURE Packages"
    let offers = cmd!(shell, "apt-cache madison mpich").read()?;
    let offer = offers.lines().next().and_then(|line| {
        let mut words = line.rsplit('|').next()?.split_whitespace();
        Some((words.next()?, words.next()?.rsplit_once('/')?))
    });
    let (address, (suite, component)) =
        offer.context("apt knows no mpich; run `apt-get update`")?;
    shell.write_file("sources.list", format!("deb-src {address} {suite} {component}\n"))?;
    shell.create_dir("lists/partial")?;
    let settings = [
        ("Etc::SourceList", "sources.list"),
        ("Etc::SourceParts", "lists/partial"),
        ("State::Lists", "lists"),
        ("Cache", ""),
    ];
    let settings =
        &settings.map(|(name, path)| format!("-oDir::{name}={}", folder.join(path).display()));
    cmd!(shell, "apt-get -qq {settings...} update").run()?;
    Ok(cmd!(shell, "apt-get -qq {settings...} source --download-only mpich").run()?)
}

fn configure(shell: &Shell) -> Result<()> {
    let definitions = FEATURES.split_whitespace().map(|name| (name, "1")).chain(VALUES);
    let header: String =
        definitions.map(|(name, value)| format!("#define {name} {value}\n")).collect();
    for template in cmd!(shell, "find . -name testlist.in -o -name '*.h.in'").read()?.lines() {
        let fill = |text: String, (name, value)| text.replace(&format!("@{name}@"), value);
        let text = SUBSTITUTIONS.into_iter().fold(shell.read_file(template)?, fill);
        let is_configuration = template.ends_with("conf.h.in");
        shell.write_file(
            template.trim_end_matches(".in"),
            if is_configuration { &header } else { &text },
        )?;
    }
    // Most of the Fortran tests of files are generated.
    for template in ["ioharness.defn", "ioharness.tlt"] {
        let lines = shell.read_file(format!("f77/io/{template}"))?;
        shell.write_file(
            format!("f90/io/{template}"),
            String::from_iter(lines.lines().map(with_module)),
        )?;
    }
    let generator = shell.read_file("maint/testmerge.in")?.replace("@PERL@", "perl");
    for language in ["f77", "f90", "f08"] {
        let _inside = shell.push_dir(format!("{language}/io"));
        shell.write_file("testmerge", &generator)?;
        let templates = ["-defn=../../maint/common.defn", "ioharness.defn", "ioharness.tlt"];
        cmd!(shell, "perl testmerge {templates...}").quiet().run()?;
    }
    Ok(())
}

/// A line of a Fortran 77 template, as the Fortran 90 tests have it.
fn with_module(line: &str) -> String {
    let includes = |file| line.contains("include") && line.contains(file);
    let line = match line.strip_prefix('C') {
        Some(comment) => format!("!{comment}"),
        None if includes("mpif") => "      use mpi".into(),
        None if includes("iooffset") => "      integer(kind=MPI_OFFSET_KIND) offset".into(),
        None if line.contains("implicit none") => String::new(),
        None => line.replace("f.f\"", "f90.f90\"").replace("fheader", "f90header"),
    };
    line + "\n"
}
