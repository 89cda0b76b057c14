//! The way of each call through the recorder.

use std::sync::atomic::Ordering::Relaxed;

use crate::exports::HOOKS;
use crate::hook::{Role, Words};
use crate::library::{Abi, pass_on};
use crate::thread::{IS_PAUSED, State, Thread};
use crate::{agent, check, notes, weak};

/// `key` is twice the hook's number, and one more for its `PMPI_` name.
#[inline(never)]
pub unsafe fn run(key: usize, words: &mut Words, caller: usize) -> i32 {
    if matches!(HOOKS[key / 2].role, Role::Init | Role::SessionInit) {
        weak::clear_missing(caller);
    }
    // SAFETY: these are the call's own words.
    unsafe {
        match agent::mode() {
            Some(mode) if mode.checks => check::run(key, words, caller, mode),
            _ => record(key, words, caller),
        }
    }
}

/// Passes it on, and writes its event if that is wanted.
#[inline(never)]
pub unsafe fn record(key: usize, words: &mut Words, caller: usize) -> i32 {
    let hook = &HOOKS[key / 2];
    // SAFETY: these are the call's own words.
    let Some((thread, mut state)) = Thread::enter() else { return unsafe { pass_on(key, words) } };
    let State { calls, sites, workbench, .. } = &mut *state;
    if hook.role == Role::Control && matches!(words[0] as i32, 0 | 1) {
        notes::set_paused(calls, words[0] as i32 == 0);
    }
    // SAFETY: the hook says what each word is.
    unsafe { workbench.prepare(hook, words) };
    let is_recorded = !IS_PAUSED.load(Relaxed);
    let open = is_recorded.then(|| {
        let site = sites.of_call(key / 2, caller, words.as_ptr());
        let start_ns = calls.clock.now_ns();
        thread.open_site.store(site + 1, Relaxed);
        calls.ring().iter().for_each(|ring| ring.set_open_call(Some((site, start_ns))));
        (site, start_ns)
    });
    // SAFETY: only statuses have been put in, where the program wanted none.
    let code = unsafe { pass_on(key, words) };
    let end_ns = if is_recorded { calls.clock.now_ns() } else { 0 };
    let receives = matches!(hook.role, Role::Message | Role::Complete);
    let has_acted = code == 0 || (receives && Abi::get().has_taken_message(code));
    // SAFETY: MPI has taken the arguments, so they can be asked about.
    let parts = if has_acted { unsafe { workbench.describe(hook, words) } } else { &[] };
    match open {
        Some((site, start_ns)) => {
            calls.record_call(site, (start_ns, end_ns), parts);
            calls.ring().iter().for_each(|ring| ring.set_open_call(None));
            thread.open_site.store(0, Relaxed);
        }
        None => calls.skip(parts),
    }
    code
}
