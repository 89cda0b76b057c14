//! Names the library.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpvm3.so.3");
}
