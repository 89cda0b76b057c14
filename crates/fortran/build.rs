//! Generates the exports from the table, names the library, and makes it need the C library.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use muster_abi_table::{Target, fortran_exports};

fn main() -> Result<(), Box<dyn Error>> {
    let pointer_bits = env::var("CARGO_CFG_TARGET_POINTER_WIDTH")?.parse()?;
    let target = Target::new(&env::var("CARGO_CFG_TARGET_ARCH")?, pointer_bits);
    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("exports.rs"), fortran_exports(target))?;

    // The linker wants only the C library's name, so an empty one will do, and both build at once.
    let name_only = output.join("libmpi.so");
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostdlib", "-Wl,-soname,libmpi.so.12", "-x", "c", "/dev/null", "-o"])
        .arg(&name_only)
        .status()?;
    assert!(status.success(), "the linker ended with {status}");
    let flags = "-Wl,-soname,libmpifort.so.12,--enable-new-dtags,-rpath,$ORIGIN,--no-as-needed";
    println!("cargo::rustc-cdylib-link-arg={flags}");
    println!("cargo::rustc-cdylib-link-arg={}", name_only.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
