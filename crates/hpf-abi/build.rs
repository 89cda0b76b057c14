//! Names the library, and has it need the MPI library that lies beside it.

#[path = "../abi/build/link_beside.rs"]
mod link_beside;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    link_beside::name_library("libhpf.so.1")
}
