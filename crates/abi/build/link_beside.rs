//! For the build scripts of libraries that call `libmpi.so.12`, and lie beside it.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

pub fn name_library(soname: &str) -> Result<(), Box<dyn Error>> {
    // The linker wants only the C library's name, so an empty one will do, and both build at once.
    let name_only = PathBuf::from(env::var("OUT_DIR")?).join("libmpi.so");
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostdlib", "-Wl,-soname,libmpi.so.12", "-x", "c", "/dev/null", "-o"])
        .arg(&name_only)
        .status()?;
    assert!(status.success(), "the linker ended with {status}");
    let flags = format!("-Wl,-soname,{soname},--enable-new-dtags,-rpath,$ORIGIN,--no-as-needed");
    println!("cargo::rustc-cdylib-link-arg={flags}");
    println!("cargo::rustc-cdylib-link-arg={}", name_only.display());
    Ok(())
}
