//! C's `long double` on x86: the x87's 80-bit format, which Rust has no type for.

use std::arch::asm;
use std::cmp::Ordering;

use super::routine::Plain;
use super::rules::Arithmetic;
use crate::primitive::LONG_DOUBLE_BYTES;

/// Ten bytes of value, then bytes that mean nothing.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Extended([u8; LONG_DOUBLE_BYTES]);

// SAFETY: it is an array of bytes.
unsafe impl Plain for Extended {}

/// Runs instructions with `left` on top of the x87's stack and `right` under it. They must leave
/// the stack empty.
macro_rules! x87 {
    ($left:expr, $right:expr, [$($instruction:literal),*], $($operands:tt)*) => {
        asm!(
            "fld tbyte ptr [{right}]",
            "fld tbyte ptr [{left}]",
            $($instruction,)*
            left = in(reg) $left,
            right = in(reg) $right,
            $($operands)*
            out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
            out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
            options(nostack),
        )
    };
}

macro_rules! arithmetic {
    ($($method:ident: $instruction:literal),*) => {$(
        #[inline]
        fn $method(mut self, other: Self) -> Self {
            // SAFETY: it reads ten bytes of each local, writes ten of `self`, and pops both values.
            unsafe {
                x87!(&raw mut self, &raw const other, [$instruction, "fstp tbyte ptr [{left}]", "fstp st(0)"],);
            }
            self
        }
    )*};
}

impl Arithmetic for Extended {
    arithmetic!(plus: "fadd st, st(1)", minus: "fsub st, st(1)", times: "fmul st, st(1)");
}

impl From<bool> for Extended {
    #[inline]
    fn from(truth: bool) -> Self {
        let mut bytes = [0; LONG_DOUBLE_BYTES];
        if truth {
            // The explicit leading bit of the significand, and the exponent's bias.
            bytes[7..10].copy_from_slice(&[0x80, 0xff, 0x3f]);
        }
        Extended(bytes)
    }
}

impl PartialEq for Extended {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Extended {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let (below, equal): (u8, u8);
        // SAFETY: it reads ten bytes of each operand, and pops both values.
        unsafe {
            x87!(
                self,
                other,
                ["fucomip st, st(1)", "setb {below}", "sete {equal}", "fstp st(0)"],
                below = lateout(reg_byte) below,
                equal = lateout(reg_byte) equal,
            );
        }
        match (below, equal) {
            (0, 0) => Some(Ordering::Greater),
            (0, _) => Some(Ordering::Equal),
            (_, 0) => Some(Ordering::Less),
            _ => None,
        }
    }
}
