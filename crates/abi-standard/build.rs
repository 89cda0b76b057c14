//! Generates the translations from the table, and names the library.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use muster_abi_table::{Target, standard};

fn main() -> Result<(), Box<dyn Error>> {
    let pointer_bits = env::var("CARGO_CFG_TARGET_POINTER_WIDTH")?.parse()?;
    let target = Target::new(&env::var("CARGO_CFG_TARGET_ARCH")?, pointer_bits);
    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("constants.rs"), standard::rust_constants(target))?;
    fs::write(output.join("kinds.rs"), standard::rust_kinds(target))?;
    fs::write(output.join("translated.rs"), standard::rust_translations())?;
    fs::write(output.join("exports.rs"), standard::rust_exports())?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
    Ok(())
}
