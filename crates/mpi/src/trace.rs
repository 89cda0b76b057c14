//! Names parts of a program in muster's traces and profiles. Without `muster run --trace` or `--profile`,
//! each call does nothing.

use std::marker::PhantomData;
use std::sync::LazyLock;

/// It ends when this is dropped. Regions nest, and each thread has its own.
#[must_use = "the region ends when this is dropped"]
pub struct Region(PhantomData<*const ()>);

/// Begins one.
pub fn region(name: &str) -> Region {
    note(0, name);
    Region(PhantomData)
}

impl Drop for Region {
    fn drop(&mut self) {
        note(1, "");
    }
}

/// Stops the recording of the whole process, as `MPI_Pcontrol(0)` does.
pub fn pause() {
    note(2, "");
}

/// Lets it go on.
pub fn resume() {
    note(3, "");
}

/// The kinds are those of `muster_trace.h`.
fn note(kind: i32, text: &str) {
    type Recorder = unsafe extern "C" fn(i32, *const u8, usize, i32, i32);
    // SAFETY: the name is a C string, and that is its function's type.
    static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| unsafe {
        std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"muster_recorder_note".as_ptr()))
    });
    if let Some(recorder) = *RECORDER {
        // SAFETY: the text has that length.
        unsafe { recorder(kind, text.as_ptr(), text.len(), 0, 0) };
    }
}
