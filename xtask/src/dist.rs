//! `cargo xtask dist`: the tarball and the .deb.
//!
//! Both hold one binary and its documentation. The classic names stay in each user's prefix, so
//! nothing clashes with another MPI's packages.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{system, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run(shell: &Shell) -> Result<()> {
    system::install(shell, &[system::FOR_DIST])?;
    let muster = workspace::build_release(shell)?;
    let output = workspace::target().join("dist");
    shell.remove_path(&output)?;
    shell.create_dir(&output)?;
    let stage = shell.create_temp_dir()?;
    for package in [tarball, debian_package] {
        println!("{}", package(shell, &muster, stage.path(), &output)?.display());
    }
    Ok(())
}

fn tarball(shell: &Shell, muster: &Path, stage: &Path, output: &Path) -> Result<PathBuf> {
    let name = format!("muster-{VERSION}-{}-linux", std::env::consts::ARCH);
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
        "muster is under {}, at your option; both texts are in this folder.\n\n{}",
        env!("CARGO_PKG_LICENSE"),
        shell.read_file("LICENSE-MIT")?
    );
    shell.write_file(root.join("usr/share/doc/muster/copyright"), copyright)?;

    let architecture = cmd!(shell, "dpkg --print-architecture").read()?;
    let depends = dependencies(shell, muster, stage)?;
    let usage = cmd!(shell, "du -sk {root}").read()?;
    let kibibytes = usage.split_whitespace().next().context("du printed nothing")?;
    let control = format!(
        "Package: muster\nVersion: {VERSION}\nArchitecture: {architecture}\n\
         Maintainer: The muster authors\nInstalled-Size: {kibibytes}\nDepends: {depends}\n\
         Recommends: gcc | c-compiler, libc6-dev\nSuggests: g++\nSection: science\nPriority: optional\n\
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

/// The packages that the binary needs, and that the library inside it needs.
fn dependencies(shell: &Shell, muster: &Path, stage: &Path) -> Result<String> {
    let prefix = cmd!(shell, "{muster} prefix").env("MUSTER_HOME", stage.join("home")).read()?;
    // dpkg-shlibdeps insists on being inside a source package.
    let _inside = shell.push_dir(stage);
    shell.write_file("debian/control", "")?;
    let line =
        cmd!(shell, "dpkg-shlibdeps --warnings=0 -O {muster} {prefix}/lib/libmpi.so.12").read()?;
    Ok(line.strip_prefix("shlibs:Depends=").context("dpkg-shlibdeps named no package")?.to_owned())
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
    let sources = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "examples"];
    cmd!(shell, "cp -r {sources...} {documents}").quiet().run()?;
    Ok(cmd!(shell, "chmod -R u=rwX,go=rX {root}").quiet().run()?)
}
