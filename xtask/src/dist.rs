//! `cargo xtask dist`: the binary, the tarball and the .deb, for any of the processors.
//!
//! Both packages hold one binary, its documentation and systemd's units. The classic names stay in each
//! user's prefix, so nothing clashes with another MPI's packages.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use muster_test_hosts::Architecture;
use xshell::{Cmd, Shell, cmd};

use crate::toolchain::{self, Toolchain};
use crate::{notices, peers, system, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The glibc to link against, where conda-forge has it.
const OLD_GLIBC: &str = "2.28";

#[derive(clap::Args, Default)]
pub struct Options {
    /// The processor, as `uname -m` prints it: x86_64, aarch64, s390x or i686. It may be repeated
    /// [default: this machine's]
    #[arg(long)]
    arch: Vec<Architecture>,
}

/// A binary to be packaged.
struct Build {
    architecture: Architecture,
    file: PathBuf,
}

impl Build {
    /// The command that runs it here.
    fn muster<'a>(&self, shell: &'a Shell) -> Cmd<'a> {
        let words = self.architecture.emulate(&self.file, None);
        shell.cmd(&words[0]).args(&words[1..]).quiet()
    }
}

pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    make(shell, options, &[], "dist")
}

/// This machine's packages, for judges that ask what is in them and not how fast it is. The libraries
/// are as in a release, since the other tests use them too.
pub fn for_judges(shell: &Shell) -> Result<()> {
    let settings = [
        "profile.release.opt-level=0",
        "profile.release.lto=false",
        "profile.release.codegen-units=16",
        "profile.release.package.libsqlite3-sys.opt-level=0",
    ];
    make(shell, &Options::default(), &settings, "tmp/dist")
}

fn make(shell: &Shell, options: &Options, settings: &[&str], folder: &str) -> Result<()> {
    let chosen = match &options.arch[..] {
        [] => vec![
            Architecture::native()
                .context("no package is made for this processor; name one with --arch")?,
        ],
        named => named.to_vec(),
    };
    system::install(shell, &[system::FOR_DIST])?;
    let toolchains: Result<Vec<_>> = chosen.iter().map(|&it| toolchain_for(shell, it)).collect();
    let settings = settings.iter().flat_map(|setting| ["--config", setting]);
    toolchain::cargo_build(shell, &toolchains?)?.arg("--release").args(settings).run()?;

    let output = shell.create_dir(workspace::target().join(folder))?;
    for architecture in chosen {
        let file = output.join(architecture.name()).join("muster");
        // The last one may be running, and could not be overwritten.
        shell.remove_path(&file)?;
        shell.create_dir(output.join(architecture.name()))?;
        let built = workspace::target().join(architecture.triple()).join("release/muster");
        shell.copy_file(built, &file)?;
        println!("{}", file.display());
        let (build, stage) = (Build { architecture, file }, shell.create_temp_dir()?);
        for package in [tarball, debian_package] {
            println!("{}", package(shell, &build, stage.path(), &output)?.display());
        }
    }
    Ok(())
}

/// Installs the [`OLD_GLIBC`] for that processor, and returns its sysroot.
pub fn old_glibc(shell: &Shell, architecture: Architecture) -> Result<Option<PathBuf>> {
    let platform = match architecture {
        Architecture::X86_64 => "64",
        Architecture::Aarch64 => "aarch64",
        Architecture::S390x | Architecture::I686 => return Ok(None),
    };
    let name =
        if architecture.is_native() { "glibc".into() } else { format!("glibc-{architecture}") };
    // The judges run the binary on that glibc alone, which takes a libgcc as old.
    let packages = [&format!("sysroot_linux-{platform}={OLD_GLIBC}"), "libgcc"];
    let prefix = peers::install_once(shell, &name, |it| peers::from_conda(shell, it, &packages))?;
    Ok(Some(prefix.join(format!("{architecture}-conda-linux-gnu/sysroot"))))
}

/// One that links the binary, and the libraries that it carries, against the oldest glibc to be had.
fn toolchain_for(shell: &Shell, architecture: Architecture) -> Result<Toolchain> {
    let mut toolchain = Toolchain::install(shell, architecture)?;
    if let Some(sysroot) = old_glibc(shell, architecture)? {
        let sysroot = sysroot.display();
        // Debian's compiler looks in the system's own folders first, whatever the sysroot.
        toolchain.flags.extend([
            format!("-Clink-arg=--sysroot={sysroot}"),
            format!("-Clink-arg=-B{sysroot}/usr/lib64"),
            format!("-Clink-arg=-L{sysroot}/usr/lib64"),
            // The system's libgcc_s asks for a newer glibc; an old system brings its own.
            "-Clink-arg=-Wl,--allow-shlib-undefined".to_owned(),
        ]);
        toolchain
            .c_flags
            .extend([format!("--sysroot={sysroot}"), format!("-isystem{sysroot}/usr/include")]);
    }
    Ok(toolchain)
}

/// The newest version of glibc that the binary or one of its libraries asks for.
fn glibc_needed(shell: &Shell, build: &Build, stage: &Path) -> Result<String> {
    let prefix = build.muster(shell).arg("prefix").env("MUSTER_HOME", stage.join("home")).read()?;
    let mut files = shell.read_dir(Path::new(&prefix).join("lib"))?;
    files.retain(|file| file.is_file() && file.to_string_lossy().contains(".so"));
    let report = cmd!(shell, "readelf --version-info --wide {files...}").arg(&build.file).read()?;
    let minors = report.split("Name: GLIBC_2.").skip(1);
    let minors = minors.filter_map(|rest| rest.split(['.', ' ']).next()?.parse::<u32>().ok());
    Ok(format!("2.{}", minors.max().context("readelf found no version of glibc in the binary")?))
}

fn tarball(shell: &Shell, build: &Build, stage: &Path, output: &Path) -> Result<PathBuf> {
    let name = format!("muster-{VERSION}-{}-linux", build.architecture);
    lay_out(shell, build, &stage.join(&name), "site-functions")?;
    let file = output.join(format!("{name}.tar.gz"));
    let neutral = ["--owner=0", "--group=0", "--numeric-owner", "--sort=name"];
    cmd!(shell, "tar -czf {file} {neutral...} -C {stage} {name}").quiet().run()?;
    Ok(file)
}

fn debian_package(shell: &Shell, build: &Build, stage: &Path, output: &Path) -> Result<PathBuf> {
    let root = stage.join("deb");
    lay_out(shell, build, &root.join("usr"), "vendor-completions")?;
    cmd!(shell, "gzip -9 --no-name --recursive {root}/usr/share/man").quiet().run()?;
    let copyright = format!(
        "muster is under {}, at your option; both texts are in this folder.\n\
         THIRD-PARTY-NOTICES covers the code of others that is compiled into it.\n\n{}",
        env!("CARGO_PKG_LICENSE"),
        shell.read_file("LICENSE-MIT")?
    );
    shell.write_file(root.join("usr/share/doc/muster/copyright"), copyright)?;

    let architecture = build.architecture.debian_name();
    let depends = format!("libc6 (>= {}), libgcc-s1 | libgcc1", glibc_needed(shell, build, stage)?);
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

/// Fills `root` with `bin/`, `lib/` and `share/`. Debian's zsh looks in another folder than zsh's own.
fn lay_out(shell: &Shell, build: &Build, root: &Path, zsh_folder: &str) -> Result<()> {
    shell.copy_file(&build.file, shell.create_dir(root.join("bin"))?)?;
    let share = root.join("share");
    build.muster(shell).arg("manual").arg(share.join("man/man1")).run()?;
    for (language, file) in [
        ("bash", "bash-completion/completions/muster"),
        ("fish", "fish/vendor_completions.d/muster.fish"),
        ("zsh", &format!("zsh/{zsh_folder}/_muster")),
    ] {
        let script = build.muster(shell).args(["completions", language]).output()?.stdout;
        shell.write_file(share.join(file), script)?;
    }
    let units = shell.create_dir(root.join("lib/systemd/system"))?;
    for unit in shell.read_dir("crates/pool/systemd")? {
        shell.copy_file(unit, &units)?;
    }
    let documents = shell.create_dir(share.join("doc/muster"))?;
    let notices = notices::gather(shell, &build.architecture.triple())?;
    shell.write_file(documents.join("THIRD-PARTY-NOTICES"), notices)?;
    let sources = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "examples"];
    cmd!(shell, "cp -r {sources...} {documents}").quiet().run()?;
    Ok(cmd!(shell, "chmod -R u=rwX,go=rX {root}").quiet().run()?)
}
