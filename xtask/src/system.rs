//! Installs the system packages that a task lacks.

use anyhow::{Result, ensure};
use muster_test_hosts::Architecture;
use xshell::{Shell, cmd};

/// A Debian package, and how to tell on any distribution that its contents are here.
pub struct Package(&'static str, Sign);

enum Sign {
    /// Only Debian's own package will do.
    Debian,
    Program(&'static str),
    File(&'static str),
    PkgConfig(&'static str),
    PythonModule(&'static str),
}

pub const FOR_LINT: &[Package] = &[
    Package("cppcheck", Sign::Program("cppcheck")),
    Package("flake8", Sign::Program("flake8")),
    Package("g++", Sign::Program("c++")),
    Package("gfortran", Sign::Program("gfortran")),
    Package("git", Sign::Program("git")),
    Package("shellcheck", Sign::Program("shellcheck")),
];

pub const FOR_JUDGES: &[Package] = &[
    Package("binutils", Sign::Program("readelf")),
    Package("cmake", Sign::Program("cmake")),
    Package("g++", Sign::Program("c++")),
    Package("gdb", Sign::Program("gdb")),
    Package("gfortran", Sign::Program("gfortran")),
    Package("git", Sign::Program("git")),
    Package("hostname", Sign::Program("hostname")),
    Package("iproute2", Sign::Program("ip")),
    Package("libmpich-dev", Sign::PkgConfig("mpich")),
    Package("libopenmpi-dev", Sign::PkgConfig("ompi-c")),
    Package("make", Sign::Program("make")),
    Package("meson", Sign::Program("meson")),
    Package("mount", Sign::Program("mount")),
    Package("mpich", Sign::Program("mpicc.mpich")),
    Package("netpipe-mpich2", Sign::Program("NPmpich2")),
    Package("ninja-build", Sign::Program("ninja")),
    Package("nodejs", Sign::Program("node")),
    Package("nsd", Sign::Program("nsd")),
    Package("otf2-tools", Sign::Program("otf2-print")),
    Package("pkg-config", Sign::Program("pkg-config")),
    Package("pvm", Sign::Debian),
    Package("pvm-examples", Sign::Debian),
    Package("python3-venv", Sign::PythonModule("ensurepip")),
    Package("rsync", Sign::Program("rsync")),
    Package("tmux", Sign::Program("tmux")),
    Package("util-linux", Sign::Program("unshare")),
    Package("valgrind", Sign::Program("valgrind")),
];

pub const FOR_HOSTS: &[Package] = &[
    Package("hostname", Sign::Program("hostname")),
    Package("iproute2", Sign::Program("ip")),
    Package("mount", Sign::Program("mount")),
    Package("openssh-client", Sign::Program("ssh")),
    Package("openssh-server", Sign::Program("sshd")),
    Package("util-linux", Sign::Program("nsenter")),
];

pub const FOR_HOST_TESTS: &[Package] = &[
    Package("fish", Sign::Program("fish")),
    Package("gdb", Sign::Program("gdb")),
    Package("libfabric-dev", Sign::PkgConfig("libfabric")),
    Package("libmpich-dev", Sign::PkgConfig("mpich")),
    Package("libopenmpi-dev", Sign::PkgConfig("ompi-c")),
    Package("mpich", Sign::Program("mpicc.mpich")),
    Package("munge", Sign::Program("munged")),
    Package("make", Sign::Program("make")),
    Package("slurm-client", Sign::Program("srun")),
    Package("slurmctld", Sign::Program("slurmctld")),
    Package("slurmd", Sign::Program("slurmd")),
    Package("nftables", Sign::Program("nft")),
    Package("pkg-config", Sign::Program("pkg-config")),
    Package("python3-venv", Sign::PythonModule("ensurepip")),
    Package("tcsh", Sign::Program("tcsh")),
    Package("zsh", Sign::Program("zsh")),
];

pub const FOR_PAGES: &[Package] = &[
    Package("chromium", Sign::Program("chromium")),
    Package("nodejs", Sign::Program("node")),
    Package("npm", Sign::Program("npm")),
];

pub const FOR_PYPI: &[Package] = &[Package("python3-venv", Sign::PythonModule("ensurepip"))];

pub const FOR_MPICH_TESTS: &[Package] = &[
    Package("binutils", Sign::Program("ar")),
    Package("gfortran", Sign::Program("gfortran")),
    Package("perl", Sign::Program("perl")),
    Package("xz-utils", Sign::Program("xz")),
];

pub const FOR_TRACING_BENCHMARK: &[Package] = &[
    Package("eztrace", Sign::Program("eztrace")),
    Package("libopenmpi-dev", Sign::Program("mpicc.openmpi")),
    Package("time", Sign::File("/usr/bin/time")),
];

pub const FOR_PVM_BENCHMARK: &[Package] = &[Package("pvm", Sign::Debian)];

pub const FOR_SCALAPACK: &[Package] = &[Package("scalapack-mpi-test", Sign::Debian)];

pub const FOR_HDF5: &[Package] = &[Package("libhdf5-mpich-dev", Sign::Program("h5pcc.mpich"))];

pub const FOR_RSMPI: &[Package] =
    &[Package("libclang-dev", Sign::Debian), Package("make", Sign::Program("make"))];

pub const FOR_DIST: &[Package] =
    &[Package("binutils", Sign::Program("readelf")), Package("dpkg", Sign::Program("dpkg-deb"))];

pub const FOR_EMULATION: &[Package] =
    &[Package("qemu-user-static", Sign::Program("qemu-s390x-static"))];

pub const FOR_FOREIGN_TESTS: &[Package] =
    &[Package("gfortran-s390x-linux-gnu", Sign::Program("s390x-linux-gnu-gfortran"))];

/// The C compiler and the C library for building for that processor on another.
pub fn for_cross_compiling(architecture: Architecture) -> [Package; 2] {
    macro_rules! packages {
        ($compiler:literal, $library:literal, $system:literal) => {
            [
                Package($compiler, Sign::Program(concat!($system, "-gcc"))),
                Package($library, Sign::File(concat!("/usr/", $system, "/lib/libc.so"))),
            ]
        };
    }
    match architecture {
        Architecture::X86_64 => {
            packages!("gcc-x86-64-linux-gnu", "libc6-dev-amd64-cross", "x86_64-linux-gnu")
        }
        Architecture::Aarch64 => {
            packages!("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "aarch64-linux-gnu")
        }
        Architecture::S390x => {
            packages!("gcc-s390x-linux-gnu", "libc6-dev-s390x-cross", "s390x-linux-gnu")
        }
        Architecture::I686 => {
            packages!("gcc-i686-linux-gnu", "libc6-dev-i386-cross", "i686-linux-gnu")
        }
    }
}

/// Whether `program` is on the `PATH`, or among root's programs.
pub fn has_program(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.any(|folder| folder.join(program).is_file())
}

/// Says which of the packages are lacking, then installs those.
pub fn install(shell: &Shell, lists: &[&[Package]]) -> Result<()> {
    let is_here = |Package(name, sign): &Package| match *sign {
        Sign::Debian => {
            let status = cmd!(shell, "dpkg-query --status {name}").ignore_stderr().read();
            status.is_ok_and(|status| status.contains("ok installed"))
        }
        Sign::Program(program) => has_program(program),
        Sign::File(path) => shell.path_exists(path),
        Sign::PkgConfig(library) => {
            cmd!(shell, "pkg-config --exists {library}").quiet().run().is_ok()
        }
        Sign::PythonModule(module) => {
            let import = format!("import {module}");
            cmd!(shell, "python3 -c {import}").quiet().ignore_stderr().run().is_ok()
        }
    };
    let packages = lists.iter().copied().flatten().filter(|package| !is_here(package));
    let lacking: std::collections::BTreeSet<_> = packages.map(|Package(name, _)| *name).collect();
    if lacking.is_empty() {
        return Ok(());
    }

    let names = Vec::from_iter(lacking.iter().copied()).join(" ");
    ensure!(has_program("apt-get"), "install your system's equivalents of Debian's: {names}");
    eprintln!("These system packages are lacking, and will now be installed: {names}");
    let as_root = if rustix::process::geteuid().is_root() { "env" } else { "sudo" };
    let apt = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120"];
    cmd!(shell, "{as_root} {apt...} update").run()?;
    let install = ["install", "--yes", "--no-install-recommends"];
    cmd!(shell, "{as_root} sh -c {WITHOUT_SERVICES} sh env {apt...} {install...} {lacking...}")
        .quiet()
        .run()?;
    Ok(())
}

/// Runs its arguments under a policy by which packages start no daemon, unless the system has a
/// policy of its own. The tests start their own sshd and Slurm.
const WITHOUT_SERVICES: &str = r#"
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'rm $policy' EXIT
        trap 'exit 1' HUP INT TERM
        printf '#!/bin/sh\nexit 101\n' > $policy
        chmod +x $policy
    fi
    "$@""#;
