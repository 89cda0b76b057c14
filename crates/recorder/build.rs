//! Generates the hooks from the table.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use muster_abi_table::{Target, recorder_hooks};

fn main() -> Result<(), Box<dyn Error>> {
    let pointer_bits = env::var("CARGO_CFG_TARGET_POINTER_WIDTH")?.parse()?;
    let target = Target::new(&env::var("CARGO_CFG_TARGET_ARCH")?, pointer_bits);
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("hooks.rs"), recorder_hooks(target))?;
    // A signal's handler must not be the first to call a function, which would enter the loader.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,now");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
