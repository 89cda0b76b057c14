//! Names the library, and has it need the MPI library that lies beside it.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let output = PathBuf::from(env::var("OUT_DIR")?);
    // The linker wants only the C library's name, so an empty one will do, and both build at once.
    let name_only = output.join("libmpi.so");
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostdlib", "-Wl,-soname,libmpi.so.12", "-x", "c", "/dev/null", "-o"])
        .arg(&name_only)
        .status()?;
    assert!(status.success(), "the linker ended with {status}");
    let flags = "-Wl,-soname,libhpf.so.1,--enable-new-dtags,-rpath,$ORIGIN,--no-as-needed";
    println!("cargo::rustc-cdylib-link-arg={flags}");
    println!("cargo::rustc-cdylib-link-arg={}", name_only.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
