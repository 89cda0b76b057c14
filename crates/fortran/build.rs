//! Generates the exports from the table, names the library, and makes it need the C library.

#[path = "../abi/build/link_beside.rs"]
mod link_beside;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use muster_abi_table::{Target, fortran_exports};

fn main() -> Result<(), Box<dyn Error>> {
    let pointer_bits = env::var("CARGO_CFG_TARGET_POINTER_WIDTH")?.parse()?;
    let target = Target::new(&env::var("CARGO_CFG_TARGET_ARCH")?, pointer_bits);
    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("exports.rs"), fortran_exports(target))?;
    println!("cargo::rerun-if-changed=build.rs");
    link_beside::name_library("libmpifort.so.12")
}
