//! muster on other processors, under qemu. `cargo xtask foreign` builds for them and runs this.

#[path = "../support/mod.rs"]
mod support;

mod arrays;
mod conversion;
mod each_build;
mod hangs;
mod lam;
mod mixed_hosts;
mod pvm;
mod tracing;
