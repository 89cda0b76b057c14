//! Names the library, and compiles the functions that Rust cannot define.

use std::path::PathBuf;
use std::process::Command;
use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    let (source, object) =
        ("src/c/formats.c", PathBuf::from(env::var("OUT_DIR")?).join("formats.o"));
    // The target's linker is its C compiler.
    let mut compiler = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    let status = compiler.args(["-c", "-Os", "-fPIC", source, "-o"]).arg(&object).status()?;
    assert!(status.success(), "{compiler:?} ended with {status}");
    println!("cargo::rerun-if-changed={source}");
    println!("cargo::rustc-link-arg={}", object.display());
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpvm3.so.3");
    // Its handlers of fatal signals, of exit and of fork must outlast a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
