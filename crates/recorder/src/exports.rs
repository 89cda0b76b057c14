//! The symbols that take the place of MPI's.

use std::sync::atomic::AtomicUsize;

use muster_check_steps::Direction;
use muster_trace::Pattern;

use crate::calls;
use crate::check::duty::{Duty, Flow, Side, Task};
use crate::hook::{Data, Form, Holder, Hook, Role};

/// Defines a function that takes the longest list of arguments. The words past the end of a shorter
/// list are whatever lay there, and nothing uses them.
macro_rules! with_all_words {
    ($(#[$attribute:meta])* $name:ident($($extra:ident),*) |$words:ident| $body:expr) => {
        $(#[$attribute])*
        unsafe extern "C-unwind" fn $name(
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize,
            i: usize, j: usize, k: usize, l: usize, m: usize, n: usize, o: usize, p: usize,
            $($extra: f64),*
        ) -> i32 {
            let $words = &mut [0; 16];
            // Two words that are loaded as one would wait for all earlier stores, the library's to shared memory too.
            for (place, word) in $words.iter_mut().zip([a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p]) {
                // SAFETY: it is a reference.
                unsafe { std::ptr::write_volatile(place, word) };
            }
            // SAFETY: these are the arguments of the MPI call now running.
            unsafe { $body }
        }
    };
}

/// Exports `$symbol`. The caller's address and the key travel in floating-point registers, where no function
/// of MPI's has an argument. muster's Fortran library knows the first instruction, and enters after it.
macro_rules! hook {
    ($symbol:ident, $key:literal) => {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $symbol() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "movq xmm0, qword ptr [rsp]", "mov eax, {}", "movq xmm1, rax", "jmp {}",
                const $key, sym sort
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "fmov d0, x30", "mov w9, {}", "fmov d1, x9", "b {}", const $key, sym enter
            );
        }

        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        with_all_words!(#[unsafe(no_mangle)] $symbol() |words| calls::run($key, words, 0));
    };
}

/// By key, the functions whose calls the recorder has no use for in this run. Some take less time than entering it would.
pub static BYPASSES: [AtomicUsize; 2 * HOOKS.len()] =
    [const { AtomicUsize::new(0) }; 2 * HOOKS.len()];

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C-unwind" fn sort() {
    std::arch::naked_asm!(
        "lea r11, [rip + {}]", "mov r11, qword ptr [r11 + 8 * rax]", "test r11, r11", "jz {}", "jmp r11",
        sym BYPASSES, sym enter
    );
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
with_all_words!(
    enter(caller, key)
        | words
        | calls::run(key.to_bits() as usize, words, caller.to_bits() as usize)
);

include!(concat!(env!("OUT_DIR"), "/hooks.rs"));
