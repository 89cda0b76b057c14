//! The table of routines, and the symbols that programs link to.

use crate::call;
use crate::routine::{Role, Routine, Step, Style};
use crate::word::Word;

macro_rules! routine {
    ($name:ident, $twin:ident, $role:ident, $reports:literal, $($step:ident)*) => {{
        #[allow(clashing_extern_declarations)]
        unsafe extern "C" {
            fn $name();
            fn $twin();
        }
        Routine::new([$name, $twin], Role::$role, $reports, &[$(Step::$step),*])
    }};
}

/// Exports one of the few routines that return a value. Their arguments are all addresses.
macro_rules! function {
    ($symbol:ident, $name:ident($($parameter:ident),*) -> $result:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($($parameter: &isize),*) -> $result {
            unsafe extern "C" {
                safe fn $name($($parameter: isize),*) -> $result;
            }
            $name($(*$parameter),*)
        }
    };
}

/// Packs a symbol's meaning into one number.
const fn key(index: u32, style: Style, is_twin: bool) -> u32 {
    index << 3 | (style as u32) << 1 | is_twin as u32
}

/// Defines a function that takes the longest list of arguments that any routine has. The words past
/// the end of a shorter list are whatever lay there, and nothing uses them.
macro_rules! with_all_arguments {
    ($(#[$attribute:meta])* $name:ident($($extra:ident),*) |$words:ident| $body:expr) => {
        $(#[$attribute])*
        unsafe extern "C" fn $name(
            a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word,
            h: Word, i: Word, j: Word, k: Word, l: Word, m: Word, n: Word, $($extra: f64),*
        ) {
            let $words = [a, b, c, d, e, f, g, h, i, j, k, l, m, n];
            // SAFETY: these are the arguments of the MPI call now running.
            unsafe { $body }
        }
    };
}

/// Exports `$symbol` as a way into [`dispatch`]. There are thousands, so each is two instructions.
macro_rules! subroutine {
    ($symbol:ident, $index:literal, $style:ident, $is_twin:literal) => {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $symbol() {
            std::arch::naked_asm!(
                load_key_and_jump!(),
                const key($index, Style::$style, $is_twin),
                sym trampoline
            );
        }

        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        with_all_arguments!(
            #[unsafe(no_mangle)]
            $symbol() |words| dispatch(key($index, Style::$style, $is_twin), words, 0.0)
        );
    };
}

#[cfg(target_arch = "x86_64")]
macro_rules! load_key_and_jump {
    () => {
        "mov eax, {}\njmp {}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! load_key_and_jump {
    () => {
        "mov w9, {}\nb {}"
    };
}

/// Puts the call site and the key into floating-point registers, where no routine has an argument.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[unsafe(naked)]
unsafe extern "C" fn trampoline() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("movq xmm0, qword ptr [rsp]", "movq xmm1, rax", "jmp {}", sym enter);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("fmov d0, x30", "fmov d1, x9", "b {}", sym enter);
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
with_all_arguments!(enter(site, key) | words | dispatch(key.to_bits() as u32, words, site));

unsafe fn dispatch(key: u32, words: call::Words, site: f64) {
    let routine = &ROUTINES[key as usize >> 3];
    let style = [Style::Classic, Style::Modern, Style::Described][key as usize >> 1 & 3];
    // SAFETY: the key came from the symbol that was called with these words.
    unsafe { call::run(routine, routine.functions[key as usize & 1], style, words, site) }
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
