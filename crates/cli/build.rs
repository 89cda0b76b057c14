//! Builds the files that the binary carries, and writes `carried.rs`, which includes them.

use std::env;
use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use muster_abi_table::{Target, c_header};

fn main() {
    // Hosts tell builds apart by this, and not every linker adds it unasked.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id");
    let out = PathBuf::from(variable("OUT_DIR"));
    fs::copy(build_library(&out), out.join("library")).unwrap();

    // The loader expands $ORIGIN in a needed name too, and the linker takes that name from a soname.
    link_empty(&out, "by_path", "$ORIGIN/libmpi.so.12", &[]);
    link_empty(&out, "stand_in", "libmpi.so.12", &["by_path"]);
    let beside_itself = "-Wl,--enable-new-dtags,-rpath,$ORIGIN";
    link_empty(&out, "debian_alias", "libmpich.so.12", &["library", beside_itself]);

    let pointer_bits = variable("CARGO_CFG_TARGET_POINTER_WIDTH").parse().unwrap();
    let target = Target::new(&variable("CARGO_CFG_TARGET_ARCH"), pointer_bits);
    fs::write(out.join("header"), c_header(target.pointer_bytes, target.long_double_bytes))
        .unwrap();

    let mut code = format!("const TARGET: &str = {:?};\n", variable("TARGET"));
    for name in ["header", "library", "debian_alias", "stand_in"] {
        let (constant, path) = (name.to_uppercase(), out.join(name));
        let hash =
            BuildHasherDefault::<DefaultHasher>::default().hash_one(fs::read(&path).unwrap());
        let value =
            format!("CarriedFile {{ bytes: include_bytes!({path:?}), fingerprint: {hash} }}");
        writeln!(code, "const {constant}: CarriedFile = {value};").unwrap();
    }
    fs::write(out.join("carried.rs"), code).unwrap();
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} ended with {status}");
}

/// Runs a second cargo, since stable Rust cannot depend on a cdylib, and returns the library's path.
fn build_library(out: &Path) -> PathBuf {
    // OUT_DIR is PROFILE/build/PACKAGE/out. A folder beside the profiles lets check, clippy, test and
    // release builds share this slow one; the outer cargo holds a lock on the profile's own.
    let build_folder = out.ancestors().nth(4).unwrap().join("carried");
    let target = variable("TARGET");
    run(Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package", "muster-abi", "--profile", "library"])
        .args(["--target", &target, "--target-dir"])
        .arg(&build_folder)
        .env("CARGO_BUILD_BUILD_DIR", &build_folder)
        // Under `cargo clippy`, this would make the inner build a different one.
        .env_remove("RUSTC_WORKSPACE_WRAPPER"));

    let products = build_folder.join(target).join("library");
    watch_sources(&fs::read_to_string(products.join("libmpi.d")).unwrap(), &build_folder);
    products.join("libmpi.so")
}

/// Tells cargo to run this again when a file in the library's `make` rule changes, or a manifest.
fn watch_sources(rule: &str, build_folder: &Path) {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let (_, sources) = rule.split_once(": ").unwrap();
    // A blank inside a name has a backslash before it.
    let sources = sources.replace("\\ ", "\0");
    let sources = sources.split_whitespace().map(|name| PathBuf::from(name.replace('\0', " ")));
    // Generated sources are younger than this run's start, so they would cause a needless second one.
    let sources = sources.filter(|source| !source.starts_with(build_folder));

    let mut watched = std::collections::BTreeSet::from([workspace.join("Cargo.lock")]);
    for source in sources {
        let folders = source.ancestors().take_while(|folder| folder.starts_with(workspace));
        watched
            .extend(folders.map(|folder| folder.join("Cargo.toml")).filter(|file| file.exists()));
        watched.insert(source);
    }
    for file in watched {
        println!("cargo::rerun-if-changed={}", file.display());
    }
}

/// Links a shared library with no code, which has a name and needs what `inputs` names.
fn link_empty(out: &Path, file: &str, soname: &str, inputs: &[&str]) {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| OsString::from("cc"));
    run(Command::new(linker)
        .current_dir(out)
        .args(["-shared", "-nostdlib", "-s", "-Wl,-z,noexecstack,--no-as-needed", "-o", file])
        .arg(format!("-Wl,-soname,{soname}"))
        .args(inputs)
        .args(["-x", "c", "/dev/null"]));
}
