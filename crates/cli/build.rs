//! Builds the files that the binary carries, and writes `carried.rs`, which includes them.

#[path = "build/man_pages.rs"]
mod man_pages;
#[path = "build/poe_start.rs"]
mod poe_start;
#[path = "build/release.rs"]
mod release;

use std::env;
use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::Command;

use muster_abi_table::{
    C_EXTENSIONS_HEADER, Target, c_header, fortran_header, fortran_modules, standard,
};

/// Each library's package, the name that cargo gives its file, and the name that programs load.
const LIBRARIES: &[(&str, &str, &str)] = &[
    ("muster-abi", "libmpi", "libmpi.so.12"),
    ("muster-abi-standard", "libmpi_abi", "libmpi_abi.so.1"),
    ("muster-fortran", "libmpifort", "libmpifort.so.12"),
    ("muster-hpf-abi", "libhpf", "libhpf.so.1"),
    ("muster-pvm", "libpvm3", "libpvm3.so.3"),
    ("muster-recorder", "libmuster_recorder", "libmuster-recorder.so"),
    ("muster-sentry", "libmuster_sentry", "libmuster-sentry.so"),
];

/// Other names that programs load, each with the library that serves it.
const ALIASES: &[(&str, &str)] = &[
    ("libmpich.so.12", "libmpi.so.12"),
    ("libmpichfort.so.12", "libmpifort.so.12"),
    // MPI 3 removed the C++ classes, but MPICH's wrappers still link programs to their library.
    ("libmpicxx.so.12", "libmpi.so.12"),
    ("libmpichcxx.so.12", "libmpi.so.12"),
    ("libgpvm3.so.3", "libpvm3.so.3"),
    ("libfpvm3.so.3", "libpvm3.so.3"),
    ("libpgpvm2.so.2", "libpvm3.so.3"),
];

fn main() {
    // Hosts tell builds apart by this, and not every linker adds it unasked.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id");
    let out = PathBuf::from(variable("OUT_DIR"));
    fetch_libraries(&out);
    let libraries = Vec::from_iter(LIBRARIES.iter().map(|&(_, _, name)| name).chain([door(&out)]));
    for (alias, library) in ALIASES {
        link_empty(&out, alias, alias, &[library, "-Wl,--enable-new-dtags,-rpath,$ORIGIN"]);
    }
    let served = libraries
        .iter()
        .filter(|name| !name.starts_with("libmuster") && !name.starts_with("libhpf"))
        .map(|&name| (name, name))
        .chain(ALIASES.iter().copied());
    let stand_ins: Vec<_> = served.map(|(name, library)| stand_in(&out, name, library)).collect();

    let pointer_bits = variable("CARGO_CFG_TARGET_POINTER_WIDTH").parse().unwrap();
    let target = Target::new(&variable("CARGO_CFG_TARGET_ARCH"), pointer_bits);
    let headers = [
        ("mpi.h", c_header(target.pointer_bytes, target.long_double_bytes)),
        ("mpif.h", fortran_header(target)),
        ("mpi-ext.h", C_EXTENSIONS_HEADER.to_owned()),
        ("mpi_abi/mpi.h", standard::c_header()),
        ("muster_trace.h", include_str!("carried/muster_trace.h").to_owned()),
        ("mpi_abi/muster_trace.h", "#include \"../muster_trace.h\"\n".to_owned()),
        ("mp_marker.h", include_str!("carried/mp_marker.h").to_owned()),
        ("hpf.h", include_str!("carried/hpf.h").to_owned()),
        ("pvm3.h", include_str!("carried/pvm3.h").to_owned()),
        ("fpvm3.h", include_str!("carried/fpvm3.h").to_owned()),
        ("pgpvm2.h", include_str!("carried/pgpvm2.h").to_owned()),
    ];
    let python = ("python/muster_trace.py", include_str!("carried/muster_trace.py").to_owned());
    for (name, text) in headers.iter().chain([&python]) {
        let path = out.join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    let code = [
        format!("const RELEASE: &str = {:?};\n", release::name()),
        format!("const TARGET: &str = {:?};\n", variable("TARGET")),
        format!("const SIZES: muster_abi_table::Target = muster_abi_table::{target:?};\n"),
        format!("const MODULES_FINGERPRINT: u64 = {};\n", hash(fortran_modules(target, true))),
        carry(&out, "HEADERS", headers.iter().map(|(name, _)| *name)),
        carry(&out, "LIBRARIES", libraries),
        carry(&out, "ALIASES", ALIASES.iter().map(|(name, _)| *name)),
        carry(&out, "OBJECTS", [poe_start::compile(&out), python.0]),
        man_pages::constant(),
        carry(&out, "STAND_INS", stand_ins.iter().map(String::as_str)),
    ];
    fs::write(out.join("carried.rs"), code.concat()).unwrap();
}

fn hash(contents: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(contents)
}

/// A constant that lists these files of `out`. Each gets a section, by which a muster of another
/// architecture can take it out.
fn carry<'a>(out: &Path, constant: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let file = |name| {
        let path = out.join(name);
        let bytes = fs::read(&path).unwrap();
        let (length, hash) = (bytes.len(), hash(bytes));
        format!(
            "{{ #[unsafe(link_section = \".muster.{name}\")] \
             static BYTES: [u8; {length}] = *include_bytes!({path:?}); \
             CarriedFile {{ name: {name:?}, bytes: &BYTES, fingerprint: {hash} }} }},"
        )
    };
    let files: String = names.into_iter().map(file).collect();
    format!("const {constant}: &[CarriedFile] = &[{files}];\n")
}

/// Links an empty library that claims `name` and needs `library` by its path. It returns the file's
/// name, which is muster's own, so that no folder on a program's RPATH can answer it first.
fn stand_in(out: &Path, name: &str, library: &str) -> String {
    let file = name.replacen("lib", "libmuster-swap-", 1);
    // The loader expands $ORIGIN in a needed name too, and the linker takes that name from a soname.
    link_empty(out, "by_path", &format!("$ORIGIN/{library}"), &[]);
    link_empty(out, &file, name, &["by_path"]);
    file
}

/// Builds the library that loads the sentry, and returns its name. It needs no other, not even the C library.
fn door(out: &Path) -> &'static str {
    let (source, name) = ("../sentry/door.c", "libmuster-door.so");
    println!("cargo::rerun-if-changed={source}");
    let flags =
        ["-shared", "-nostdlib", "-fPIC", "-s", "-Wl,-z,noexecstack,-z,noseparate-code", source];
    run(c_compiler().args(flags).arg("-o").arg(out.join(name)));
    name
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} ended with {status}");
}

/// Copies the libraries. `cargo xtask test` names the packages' build of them, which saves a second one.
fn fetch_libraries(out: &Path) {
    println!("cargo::rerun-if-env-changed=MUSTER_BUILT_LIBRARIES");
    let build_folder =
        env::var_os("MUSTER_BUILT_LIBRARIES").map_or_else(|| build_libraries(out), PathBuf::from);
    let products = build_folder.join(variable("TARGET")).join("library");
    for (_, stem, name) in LIBRARIES {
        let product = products.join(stem);
        watch_sources(&fs::read_to_string(product.with_extension("d")).unwrap(), &build_folder);
        fs::copy(product.with_extension("so"), out.join(name)).unwrap();
    }
}

/// Runs a second cargo, since stable Rust cannot depend on a cdylib, and returns its build folder.
fn build_libraries(out: &Path) -> PathBuf {
    // OUT_DIR is PROFILE/build/PACKAGE/out. A folder beside the profiles lets check, clippy, test and
    // release builds share this slow one; the outer cargo holds a lock on the profile's own.
    let build_folder = out.ancestors().nth(4).unwrap().join("carried");
    let target = variable("TARGET");
    run(Command::new(variable("CARGO"))
        .args(["build", "--locked", "--profile", "library"])
        .args(LIBRARIES.iter().flat_map(|(package, ..)| ["--package", package]))
        .args(["--target", &target, "--target-dir"])
        .arg(&build_folder)
        .env("CARGO_BUILD_BUILD_DIR", &build_folder)
        // Under `cargo clippy`, this would make the inner build a different one.
        .env_remove("RUSTC_WORKSPACE_WRAPPER"));
    build_folder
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

/// The target's, which is also its linker.
fn c_compiler() -> Command {
    Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| OsString::from("cc")))
}

/// Links a shared library with no code, which has a name and needs what `inputs` names.
fn link_empty(out: &Path, file: &str, soname: &str, inputs: &[&str]) {
    run(c_compiler()
        .current_dir(out)
        .args(["-shared", "-nostdlib", "-s", "-Wl,-z,noexecstack,--no-as-needed", "-o", file])
        // Without these it would be padded to several pages.
        .arg("-Wl,-z,noseparate-code,-z,norelro")
        .arg(format!("-Wl,-soname,{soname}"))
        .args(inputs)
        .args(["-x", "c", "/dev/null"]));
}
