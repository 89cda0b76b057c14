//! What a program says of itself: regions, pauses, markers, and the routines that its compiler has marked.

use std::ffi::c_void;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use muster_trace::{EventKind, LIGHTS_VARIABLE, Notice, now_ns};

use crate::agent;
use crate::thread::{IS_PAUSED, Lane, State, Thread};

/// What POE's display showed of a marker's text, and its last colour.
const MARKER_CHARACTERS: usize = 80;
const LAST_COLOUR: i32 = 102;

/// The one way in for `muster_trace.h` and its kin, which look it up by name. Programs have `kind`'s numbers built in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn muster_recorder_note(
    kind: i32,
    text: *const u8,
    length: usize,
    light: i32,
    colour: i32,
) {
    // SAFETY: the caller has so many bytes there.
    let text = if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text, length) } };
    if kind == 4 {
        return mark(light, colour, text);
    }
    let Some((_, mut state)) = Thread::enter() else { return };
    let State { calls, sites, .. } = &mut *state;
    match kind {
        0 => calls.begin(sites.of_region(text)),
        1 => calls.end(),
        2 | 3 => set_paused(calls, kind == 2),
        _ => {}
    }
}

pub fn set_paused(calls: &mut Lane, is_paused: bool) {
    if IS_PAUSED.swap(is_paused, Relaxed) != is_paused {
        calls.record_skipped(now_ns());
        calls.record_now(if is_paused { EventKind::Pause } else { EventKind::Resume }, 0);
    }
}

fn mark(light: i32, colour: i32, text: &[u8]) {
    static LIGHTS: LazyLock<i32> = LazyLock::new(|| {
        std::env::var(LIGHTS_VARIABLE).ok().and_then(|it| it.trim().parse().ok()).unwrap_or(0)
    });
    let is_shown = light < 0 || (light < *LIGHTS && (0..=LAST_COLOUR).contains(&colour));
    if is_shown && agent::mode().is_some() {
        let text = String::from_utf8_lossy(text).chars().take(MARKER_CHARACTERS).collect();
        agent::tell(&Notice::Marker { time_ns: now_ns(), light: light.max(-1), colour, text });
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(routine: *mut c_void, _caller: *mut c_void) {
    with_routines(|State { routines, sites, .. }| {
        routines.begin(sites.of_routine(routine as usize))
    });
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(_routine: *mut c_void, _caller: *mut c_void) {
    with_routines(|state| state.routines.end());
}

fn with_routines(action: impl FnOnce(&mut State)) {
    if agent::mode().is_some_and(|mode| mode.profiles)
        && let Some((_, mut state)) = Thread::enter()
    {
        action(&mut state);
    }
}
