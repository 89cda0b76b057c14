//! The way into each call, and the reporting of its error.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use muster_pvm_talk::Code;

use crate::{Result, library, recording};

/// Exports functions that return a number or an error. Those that are `local` only touch buffers and settings,
/// and are left out of traces.
macro_rules! export {
    ($($kind:ident fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        // The module puts the function's name into profiles and stack traces.
        pub mod $name {
            use super::*;

            pub unsafe extern "C-unwind" fn body($($parameter: $type,)* site: f64) -> c_int {
                let call = crate::entry::Call { name: stringify!($name), site: site.to_bits() as usize };
                // SAFETY: these are the arguments of the call now running.
                #[allow(unused_unsafe)]
                call.$kind(|| unsafe { $body })
            }
            symbol!($name, ($($parameter: $type),*) -> c_int);
        }
    )*};
}

#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
pub static pvm_errno: AtomicI32 = AtomicI32::new(0);

/// The option `PvmAutoErr`.
pub static ON_ERROR: AtomicI32 = AtomicI32::new(1);
/// 0 unless it is enrolled.
pub static OWN_TID: AtomicI32 = AtomicI32::new(0);
/// Whether the program has called `pvm_getfds`.
pub static HAS_BEACON: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Call> = const { Cell::new(Call { name: "", site: 0 }) };
}

#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    /// Its return address, or 0.
    pub site: usize,
}

impl Call {
    /// The innermost that is not local.
    pub fn current() -> Call {
        CURRENT.get()
    }

    #[inline(always)]
    pub fn local(self, work: impl FnOnce() -> Result<c_int>) -> c_int {
        work().unwrap_or_else(|code| self.fail(code))
    }

    /// For one that needs the machine, which it joins if need be.
    #[inline(always)]
    pub fn enrolled(self, work: impl FnOnce() -> Result<c_int>) -> c_int {
        self.recorded(|| crate::life::enrol().and_then(|()| work()))
    }

    #[inline(always)]
    pub fn recorded(self, work: impl FnOnce() -> Result<c_int>) -> c_int {
        let outer = CURRENT.replace(self);
        recording::begin(self);
        let outcome = work();
        recording::end(Some(outer).filter(|it| !it.name.is_empty()));
        CURRENT.set(outer);
        if HAS_BEACON.load(Relaxed) {
            let _ = library::with(library::Library::arm_beacon);
        }
        self.local(|| outcome)
    }

    /// As in PVM, nothing is printed for what is only an answer.
    #[cold]
    fn fail(self, code: Code) -> c_int {
        use Code::*;
        let is_answer = match code {
            NoParent | ParentNotSet | NoTask | Denied => true,
            NotFound => self.name != "pvm_archcode",
            NullGroup | DupGroup | NoGroup | NotInGroup | NoInst => {
                !["pvm_reduce", "pvm_gather", "pvm_scatter"].contains(&self.name)
            }
            NoHost => self.name == "pvm_mstat",
            Mismatch => self.name == "pvm_barrier",
            _ => false,
        };
        pvm_errno.store(code as c_int, Relaxed);
        if is_answer { code as c_int } else { report(self.name, code as c_int) }
    }
}

/// Does what `PvmAutoErr` says.
pub fn report(name: &str, code: c_int) -> c_int {
    pvm_errno.store(code, Relaxed);
    let setting = ON_ERROR.load(Relaxed);
    if setting != 0 {
        print_error(&format!("{name}()"));
    }
    match setting {
        2 => std::process::exit(code.abs()),
        3 => std::process::abort(),
        _ => code,
    }
}

pub fn print_error(subject: &str) {
    let text = Code::text_of(pvm_errno.load(Relaxed)).to_string_lossy();
    // In one piece, since other tasks may write there too.
    let line = format!("libpvm [{}]: {subject}: {text}\n", title());
    eprint!("{line}");
}

pub fn title() -> String {
    match OWN_TID.load(Relaxed) {
        0 => format!("pid{}", std::process::id()),
        tid => format!("t{tid:x}"),
    }
}
