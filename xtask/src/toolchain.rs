//! Building the binary for a named processor, which may be another than this machine's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use muster_test_hosts::Architecture;
use xshell::{Cmd, Shell, cmd};

use crate::{peers, system};

/// All that it takes to build for one processor.
pub struct Toolchain {
    architecture: Architecture,
    /// For rustc, on what is built for that processor but not on build scripts.
    pub flags: Vec<String>,
    /// For the C compiler, on the C that some dependencies bring.
    pub c_flags: Vec<String>,
}

impl Toolchain {
    /// Installs what is lacking of it, and the emulator that runs its programs.
    pub fn install(shell: &Shell, architecture: Architecture) -> Result<Self> {
        let mut flags = Vec::new();
        if !architecture.is_native() {
            let compiler = system::for_cross_compiling(architecture);
            system::install(shell, &[system::FOR_EMULATION, &compiler])?;
            let own_build = standard_library(shell, &architecture.triple())?;
            flags.extend(own_build.map(|sysroot| format!("--sysroot={}", sysroot.display())));
        }
        Ok(Self { architecture, flags, c_flags: Vec::new() })
    }
}

/// The one command that builds the binary with each of them, in `target/TRIPLE`.
pub fn cargo_build<'a>(shell: &'a Shell, toolchains: &[Toolchain]) -> Result<Cmd<'a>> {
    let mut cargo = cmd!(shell, "cargo build --locked --bin muster");
    for Toolchain { architecture, flags, c_flags } in toolchains {
        let triple = architecture.triple();
        cargo = cargo.args(["--target", &triple]);
        if !architecture.is_native() {
            // As a variable, it also reaches the cargo that builds the libraries.
            let linker = format!("CARGO_TARGET_{}_LINKER", triple.to_uppercase().replace('-', "_"));
            cargo = cargo.env(linker, architecture.tool("gcc"));
            cargo = cargo.env(format!("CC_{triple}"), architecture.tool("gcc"));
        }
        cargo = cargo.env(format!("CFLAGS_{triple}"), c_flags.join(" "));
        if !flags.is_empty() {
            let setting = format!("target.{triple}.rustflags={}", serde_json::to_string(flags)?);
            // Either variable would take the setting's place.
            cargo = cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
            cargo = cargo.args(["--config", &setting]);
        }
    }
    Ok(cargo)
}

/// Gets Rust's standard library for a target. If that had to be built, it returns its sysroot.
fn standard_library(shell: &Shell, triple: &str) -> Result<Option<PathBuf>> {
    let folder = cmd!(shell, "rustc --print target-libdir --target {triple}").read()?;
    let is_here = || shell.path_exists(&folder);
    let version = cmd!(shell, "rustc --version").read()?;
    let version = version.split(' ').nth(1).context("rustc did not give its version")?;
    let name = format!("rust-{version}-{triple}");
    if !is_here() && !peers::folder().join(&name).exists() && system::has_program("rustup") {
        // It has said why, and there is another way.
        let _ = cmd!(shell, "rustup target add {triple}").run();
    }
    if is_here() {
        return Ok(None);
    }
    let build = |sysroot: &Path| build_standard_library(shell, version, triple, sysroot);
    let sysroot = peers::install_once(shell, &name, build);
    sysroot.map(Some).with_context(|| format!("cannot get Rust's standard library for {triple}"))
}

/// Has cargo build it for an empty crate, and moves the result to where rustc looks.
fn build_standard_library(
    shell: &Shell,
    version: &str,
    triple: &str,
    sysroot: &Path,
) -> Result<()> {
    let work = shell.create_temp_dir()?;
    let source = work.path().join("source");
    peers::from_conda(shell, &source, &[&format!("rust-src={version}"), "--no-deps"])?;
    let _inside = shell.push_dir(work.path());
    cmd!(shell, "cargo init --quiet --lib --vcs none --name empty").run()?;
    cmd!(shell, "cargo build --release -Zbuild-std --target {triple} --target-dir built")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source.join("lib/rustlib/src/rust/library"))
        // Else its dependencies would be mistaken for the project's crates of the same names.
        .env("CARGO_ENCODED_RUSTFLAGS", "-Zforce-unstable-if-unmarked")
        .run()?;
    let libraries = shell.create_dir(sysroot.join(format!("lib/rustlib/{triple}/lib")))?;
    let built = shell.read_dir(format!("built/{triple}/release/deps"))?;
    Ok(built.iter().try_for_each(|file| shell.copy_file(file, &libraries))?)
}
