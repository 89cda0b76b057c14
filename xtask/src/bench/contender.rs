//! How each MPI builds and starts the benchmark, with the settings that make it fastest.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::peers::Peer;
use crate::workspace;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Name {
    Muster,
    Mpich,
    Openmpi,
    Intel,
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Muster => "muster",
            Self::Mpich => "MPICH",
            Self::Openmpi => "Open MPI",
            Self::Intel => "Intel MPI",
        })
    }
}

/// An installed MPI, and the benchmark built for it.
pub struct Contender {
    pub name: Name,
    pub benchmark: PathBuf,
    /// muster's binary, or a peer's prefix.
    pub installation: PathBuf,
    /// Keeps muster's state out of the user's own folders.
    home: PathBuf,
}

impl Contender {
    /// Installs or builds the MPI, and compiles the benchmark into `folder`.
    pub fn prepare(
        shell: &Shell,
        name: Name,
        folder: &Path,
        muster: Option<&Path>,
    ) -> Result<Self> {
        let installation = match (name, muster) {
            (Name::Muster, Some(binary)) => binary.to_owned(),
            (Name::Muster, None) => workspace::build_release(shell)?,
            (Name::Mpich, _) => Peer::Mpich.install(shell)?,
            (Name::Openmpi, _) => Peer::OpenMpi.install(shell)?,
            (Name::Intel, _) => Peer::Intel.install(shell)?,
        };
        let benchmark = folder.join(format!("mpibench-{name}").replace(' ', "-"));
        let contender = Self { name, benchmark, installation, home: folder.join("home") };
        contender.compile(shell, "bench/mpibench.c", &contender.benchmark)?;
        Ok(contender)
    }

    /// Where its build of another of the programs in `bench/` goes.
    pub fn program(&self, stem: &str) -> PathBuf {
        self.benchmark.with_file_name(format!("{stem}-{}", self.name).replace(' ', "-"))
    }

    /// Builds an MPI program. A peer's gets no run path, so only `launcher` can supply its library.
    pub fn compile(&self, shell: &Shell, source: &str, program: &Path) -> Result<()> {
        self.compile_with(shell, source, program, &[])
    }

    /// The same, with more flags for the linker.
    pub fn compile_with(
        &self,
        shell: &Shell,
        source: &str,
        program: &Path,
        flags: &[String],
    ) -> Result<()> {
        let prefix = match self.name {
            Name::Muster => {
                let muster = &self.installation;
                let compiler = cmd!(shell, "{muster} cc -O2 -o {program} {source} {flags...}");
                return Ok(compiler.env("MUSTER_HOME", &self.home).quiet().run()?);
            }
            // Intel's package has no header, and shares MPICH's ABI.
            Name::Intel => Peer::Mpich.install(shell)?,
            Name::Mpich | Name::Openmpi => self.installation.clone(),
        };
        let linker = ["-lmpi", "-Wl,--allow-shlib-undefined"];
        cmd!(
            shell,
            "cc -O2 -o {program} {source} -I{prefix}/include -L{prefix}/lib {linker...} {flags...}"
        )
        .quiet()
        .run()?;
        Ok(())
    }

    /// Builds a Fortran program with muster, which this must be.
    pub fn compile_fortran(&self, shell: &Shell, source: &str, program: &Path) -> Result<()> {
        let (muster, modules) = (&self.installation, &self.home);
        let compiler = cmd!(shell, "{muster} fc -O2 -J {modules} -o {program} {source} -lhpf");
        Ok(compiler.env("MUSTER_HOME", &self.home).quiet().run()?)
    }

    /// The launcher's command line, up to the program. `crowded` means more ranks than cores.
    pub fn launcher(&self, ranks: usize, crowded: bool, over_tcp: bool) -> Command {
        let mut command = if self.name == Name::Muster {
            let mut command = Command::new(&self.installation);
            // Cargo set the library path for xtask, and every folder on it slows a start.
            command.arg("run").env("MUSTER_HOME", &self.home).env_remove("LD_LIBRARY_PATH");
            command
        } else {
            let mut command = Command::new(self.installation.join("bin/mpiexec"));
            command.env("LD_LIBRARY_PATH", self.installation.join("lib"));
            command
        };
        let binding = if crowded { "none" } else { "core" };
        match self.name {
            Name::Muster => &mut command,
            Name::Mpich => command.args(["-bind-to", binding]),
            Name::Openmpi => command
                .args(["--allow-run-as-root", "--bind-to", binding])
                .args(crowded.then_some("--oversubscribe"))
                .args(["--mca", "pml", "ob1", "--mca", "btl"])
                .arg(if over_tcp { "self,tcp" } else { "self,sm" }),
            Name::Intel => command
                .args(["-bootstrap", "fork"])
                .env("I_MPI_ROOT", &self.installation)
                .env("I_MPI_FABRICS", "shm"),
        };
        if over_tcp {
            command.envs(self.tcp_variables().iter().copied());
        }
        command.arg("-n").arg(ranks.to_string());
        command
    }

    /// What keeps even one host's messages out of shared memory, and on loopback.
    fn tcp_variables(&self) -> &[(&str, &str)] {
        match self.name {
            Name::Muster => &[("MUSTER_TRANSPORT", "tcp")],
            Name::Mpich => {
                &[("MPIR_CVAR_NOLOCAL", "1"), ("UCX_TLS", "tcp,self"), ("UCX_NET_DEVICES", "lo")]
            }
            Name::Openmpi => &[("OMPI_MCA_btl_tcp_if_include", "lo")],
            Name::Intel => &[
                ("I_MPI_FABRICS", "ofi"),
                ("I_MPI_OFI_PROVIDER", "tcp"),
                ("I_MPI_COLL_INTRANODE", "pt2pt"),
                ("FI_TCP_IFACE", "lo"),
            ],
        }
    }
}
