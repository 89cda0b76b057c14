//! `cargo xtask dist`: the tarball and the .deb.
//!
//! Both hold one binary and its documentation. The classic names stay in each user's prefix, so
//! nothing clashes with another MPI's packages.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::peers::{OLDEST_GLIBC, Peer};
use crate::{notices, system, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run(shell: &Shell) -> Result<()> {
    system::install(shell, &[system::FOR_DIST])?;
    let muster = build_for_old_glibc(shell)?;
    let output = workspace::target().join("dist");
    shell.remove_path(&output)?;
    shell.create_dir(&output)?;
    let stage = shell.create_temp_dir()?;
    for package in [tarball, debian_package] {
        println!("{}", package(shell, &muster, stage.path(), &output)?.display());
    }
    Ok(())
}

fn target_triple() -> String {
    format!("{ARCH}-unknown-linux-gnu")
}

/// Builds the binary, and with it the library that it carries, against the oldest glibc.
fn build_for_old_glibc(shell: &Shell) -> Result<PathBuf> {
    let sysroot = Peer::OldGlibc.install(shell)?.join(format!("{ARCH}-conda-linux-gnu/sysroot"));
    let sysroot = sysroot.display();
    // Debian's compiler looks in the system's own folders first, whatever the sysroot.
    let flags = [
        format!("-Clink-arg=--sysroot={sysroot}"),
        format!("-Clink-arg=-B{sysroot}/usr/lib64"),
        format!("-Clink-arg=-L{sysroot}/usr/lib64"),
        // The system's libgcc_s asks for a newer glibc; an old system brings its own.
        "-Clink-arg=-Wl,--allow-shlib-undefined".to_owned(),
    ];
    // With a target named, build scripts are spared the flags, and other builds stay fresh.
    let triple = target_triple();
    cmd!(shell, "cargo build --locked --release --bin muster --target {triple}")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .run()?;
    Ok(workspace::target().join(triple).join("release/muster"))
}

fn tarball(shell: &Shell, muster: &Path, stage: &Path, output: &Path) -> Result<PathBuf> {
    let name = format!("muster-{VERSION}-{ARCH}-linux");
    lay_out(shell, muster, &stage.join(&name), "site-functions")?;
    let file = output.join(format!("{name}.tar.gz"));
    let neutral = ["--owner=0", "--group=0", "--numeric-owner", "--sort=name"];
    cmd!(shell, "tar -czf {file} {neutral...} -C {stage} {name}").quiet().run()?;
    Ok(file)
}

fn debian_package(shell: &Shell, muster: &Path, stage: &Path, output: &Path) -> Result<PathBuf> {
    let root = stage.join("deb");
    lay_out(shell, muster, &root.join("usr"), "vendor-completions")?;
    cmd!(shell, "gzip -9 --no-name --recursive {root}/usr/share/man").quiet().run()?;
    let copyright = format!(
        "muster is under {}, at your option; both texts are in this folder.\n\
         THIRD-PARTY-NOTICES covers the code of others that is compiled into it.\n\n{}",
        env!("CARGO_PKG_LICENSE"),
        shell.read_file("LICENSE-MIT")?
    );
    shell.write_file(root.join("usr/share/doc/muster/copyright"), copyright)?;

    let architecture = cmd!(shell, "dpkg --print-architecture").read()?;
    let depends = format!("libc6 (>= {OLDEST_GLIBC}), libgcc-s1 | libgcc1");
    let usage = cmd!(shell, "du -sk {root}").read()?;
    let kibibytes = usage.split_whitespace().next().context("du printed nothing")?;
    let control = format!(
        "Package: muster\nVersion: {VERSION}\nArchitecture: {architecture}\n\
         Maintainer: The muster authors\nInstalled-Size: {kibibytes}\nDepends: {depends}\n\
         Recommends: gcc | c-compiler, libc6-dev, openssh-client\nSuggests: g++, gfortran, libfabric1, libpmix2\n\
         Section: science\nPriority: optional\n\
         Description: MPI launcher and library in one file\n \
         muster compiles and runs MPI programs. Its library has MPICH's binary\n \
         interface, and its launcher also starts other MPIs' programs.\n"
    );
    shell.write_file(root.join("DEBIAN/control"), control)?;
    cmd!(shell, "chmod -R u=rwX,go=rX {root}").quiet().run()?;
    let file = output.join(format!("muster_{VERSION}_{architecture}.deb"));
    cmd!(shell, "dpkg-deb --root-owner-group -Zxz --build {root} {file}")
        .quiet()
        .ignore_stdout()
        .run()?;
    Ok(file)
}

/// Fills `root` with `bin/` and `share/`. Debian's zsh looks in another folder than zsh's own.
fn lay_out(shell: &Shell, muster: &Path, root: &Path, zsh_folder: &str) -> Result<()> {
    shell.copy_file(muster, shell.create_dir(root.join("bin"))?)?;
    let share = root.join("share");
    cmd!(shell, "{muster} manual {share}/man/man1").quiet().run()?;
    for (language, file) in [
        ("bash", "bash-completion/completions/muster"),
        ("fish", "fish/vendor_completions.d/muster.fish"),
        ("zsh", &format!("zsh/{zsh_folder}/_muster")),
    ] {
        let script = cmd!(shell, "{muster} completions {language}").output()?.stdout;
        shell.write_file(share.join(file), script)?;
    }
    let documents = shell.create_dir(share.join("doc/muster"))?;
    let notices = notices::gather(shell, &target_triple())?;
    shell.write_file(documents.join("THIRD-PARTY-NOTICES"), notices)?;
    let sources = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "examples"];
    cmd!(shell, "cp -r {sources...} {documents}").quiet().run()?;
    Ok(cmd!(shell, "chmod -R u=rwX,go=rX {root}").quiet().run()?)
}
