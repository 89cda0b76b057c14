//! `libmuster-sentry.so`, which does for any other program what muster's MPI library does when it crashes.
//!
//! `muster run` preloads `door.c`, which loads this.

use muster_witness::crash::{self, DOOR};

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    crash::catch();
    // What the program starts is not the rank, and may be built for something else.
    let Some(preloads) = std::env::var_os("LD_PRELOAD") else { return };
    let others = std::env::split_paths(&preloads).filter(|it| !it.ends_with(DOOR));
    // SAFETY: the program has yet to start, and so have its threads.
    unsafe {
        match std::env::join_paths(others).ok().filter(|it| !it.is_empty()) {
            Some(others) => std::env::set_var("LD_PRELOAD", others),
            None => std::env::remove_var("LD_PRELOAD"),
        }
    }
}
