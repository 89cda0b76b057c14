//! Generates the exports and the constants from the table, and names the library.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use muster_abi_table::{Bodies, Target, rust_constants, rust_exports};

fn main() -> Result<(), Box<dyn Error>> {
    let pointer_bits = env::var("CARGO_CFG_TARGET_POINTER_WIDTH")?.parse()?;
    let target = Target::new(&env::var("CARGO_CFG_TARGET_ARCH")?, pointer_bits);
    let bodies = Bodies::find(Path::new("src/calls"))?;
    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("constants.rs"), rust_constants(target))?;
    fs::write(output.join("exports.rs"), rust_exports(&bodies))?;
    println!("cargo::rerun-if-changed=src/calls");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12");
    // Its handlers of fatal signals must outlast a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
