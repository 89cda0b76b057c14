//! Options, contexts and errors, and the few of PVM's inner symbols that programs are known to use.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::*;
use crate::entry::{self, pvm_errno};
use crate::options::Options;

const ROUTE: c_int = 1;
const AUTO_ERROR: c_int = 3;
const ERROR_COUNT: usize = 37;

fn set_option(what: c_int, value: c_int) -> Result<c_int> {
    // A task inherits some as it enrols.
    if what != AUTO_ERROR {
        crate::life::enrol()?;
    }
    let (before, sink) =
        library::with(|it| Ok((it.options.set(what, value)?, it.options.own_output())))?;
    if Options::is_own_output(what) {
        ask(Request::Redirect(sink))?;
    }
    Ok(before)
}

export! {
    recorded fn pvm_setopt(what: c_int, value: c_int) {
        set_option(what, value)
    }

    recorded fn pvm_getopt(what: c_int) {
        if what != AUTO_ERROR {
            crate::life::enrol()?;
        }
        library::with(|library| library.options.get(what))
    }

    recorded fn pvm_advise(route: c_int) {
        set_option(ROUTE, route).and(Ok(0))
    }

    local fn pvm_serror(setting: c_int) {
        set_option(AUTO_ERROR, setting)
    }

    local fn pvm_gettmask(who: c_int, mask: *mut [u8; 36]) {
        library::with(|it| it.options.trace_masks.get(who as usize).map(|it| give(mask, *it)).ok_or(Code::BadParam))?;
        Ok(0)
    }

    local fn pvm_settmask(who: c_int, mask: *const [u8; 36]) {
        let mask = *mask.as_ref().ok_or(Code::BadParam)?;
        library::with(|it| it.options.trace_masks.get_mut(who as usize).map(|it| *it = mask).ok_or(Code::BadParam))?;
        Ok(0)
    }

    enrolled fn pvm_newcontext() {
        ask_number(Request::NewContext)
    }

    enrolled fn pvm_freecontext(context: c_int) {
        ask_number(Request::FreeContext(context))
    }

    enrolled fn pvm_getcontext() {
        library::with(|library| Ok(library.context))
    }

    enrolled fn pvm_setcontext(context: c_int) {
        require(context >= 0)?;
        pvmmyctx.store(context, Relaxed);
        library::with(|library| Ok(std::mem::replace(&mut library.context, context)))
    }

    local fn pvm_perror(subject: Text) {
        entry::print_error(&String::from_utf8_lossy(text(subject).unwrap_or(b"(null)")));
        Ok(0)
    }

    local fn lpvmerr(function: Text, code: c_int) {
        Ok(entry::report(&String::from_utf8_lossy(text(function).unwrap_or_default()), code))
    }

    local fn pvmsleep(seconds: c_int) {
        Ok(libc::sleep(seconds.max(0) as u32) as c_int)
    }

    local fn pvmgetclock(time: *mut libc::timeval) {
        Ok(libc::gettimeofday(time, std::ptr::null_mut()))
    }

    local fn pvmdisplaymhfinfo(caller: Text, subject: Text) {
        let [caller, subject] = [caller, subject].map(|it| String::from_utf8_lossy(text(it).unwrap_or_default()));
        let mut lines = format!("{caller} {}: {subject}\n", entry::title());
        for (number, handler) in library::with(|library| Ok(library.handlers.clone()))?.into_iter().enumerate() {
            lines.extend(handler.map(|it| {
                format!("  handler {number}: source {:#x}, tag {}, context {}\n", it.0.source, it.0.tag, it.0.context)
            }));
        }
        libc::printf(c"%s".as_ptr(), CString::new(lines).unwrap_or_default().as_ptr());
        Ok(0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn pvm_version() -> Text {
    c"3.4.6".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn pvm_strerror() -> Text {
    Code::text_of(pvm_errno.load(Relaxed)).as_ptr()
}

/// Only the tags of PVM's own daemon have names.
#[unsafe(no_mangle)]
unsafe extern "C" fn pvmnametag(tag: c_int, has_name: *mut c_int) -> Text {
    // SAFETY: it is null, or a place for the answer.
    unsafe { give(has_name, 0) };
    let lend = |library: &mut library::Library| {
        library.loans.tag = Texts::default();
        Ok(library.loans.tag.lend(tag.to_string()))
    };
    library::with(lend).unwrap_or(c"".as_ptr())
}

#[repr(transparent)]
struct ErrorList([Text; ERROR_COUNT]);

// SAFETY: they point at constants.
unsafe impl Sync for ErrorList {}

#[unsafe(no_mangle)]
static pvm_errlist: ErrorList = {
    let (mut texts, mut number) = ([std::ptr::null(); ERROR_COUNT], 0);
    while number < ERROR_COUNT {
        texts[number] = Code::text_of(-(number as c_int)).as_ptr();
        number += 1;
    }
    ErrorList(texts)
};

#[unsafe(no_mangle)]
static pvm_nerr: c_int = ERROR_COUNT as c_int;

/// A resource manager, such as the one among PVM's examples, must load before it can hear that `pvm_reg_rm` is missing.
#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static pvmmyctx: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static mut pvmctrc: [c_int; 17] = [0; 17];
