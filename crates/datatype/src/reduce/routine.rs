//! The loop that applies a rule to arrays, compiled for the best instructions that the processor
//! has.
//!
//! It takes raw pointers so that one piece of machine code serves whether the result replaces the
//! left operand, the right one or neither. Three safe loops would triple the code.

use super::rules::{Located, Rule};

/// A type that can be read from any bytes and written as bytes.
///
/// # Safety
///
/// It has no padding, and every bit pattern is a valid value.
pub(super) unsafe trait Plain: Copy {
    #[inline(always)]
    fn has_nan(self) -> bool {
        false
    }

    /// The same, with the positive quiet NaN in place of any other.
    fn with_one_nan(self) -> Self {
        self
    }
}

macro_rules! plain {
    ($($number:ty),*) => {$(
        // SAFETY: Rust's numbers have no padding and no invalid values.
        unsafe impl Plain for $number {}
    )*};
}

plain!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128);

macro_rules! real {
    ($($number:ty = $nan:expr),*) => {$(
        // SAFETY: as for integers.
        unsafe impl Plain for $number {
            #[inline(always)]
            fn has_nan(self) -> bool {
                self.is_nan()
            }

            fn with_one_nan(self) -> Self {
                Self::from_bits(if self.is_nan() { $nan } else { self.to_bits() })
            }
        }
    )*};
}

real!(f32 = 0x7fc0 << 16, f64 = 0x7ff8 << 48);

// SAFETY: an array adds no padding to its items.
unsafe impl<T: Plain> Plain for [T; 2] {
    #[inline(always)]
    fn has_nan(self) -> bool {
        self[0].has_nan() | self[1].has_nan()
    }

    fn with_one_nan(self) -> Self {
        self.map(T::with_one_nan)
    }
}

// SAFETY: the struct is packed, and holds only its two plain fields.
unsafe impl<V: Plain, I: Plain> Plain for Located<V, I> {}

/// An instance of [`apply`] that this processor can run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Routine(unsafe fn(*const u8, *const u8, *mut u8, *mut u8, usize));

impl Routine {
    /// The loop that applies `R` to `LANES` values at a time.
    #[inline]
    pub fn vectorised<T: Plain, R: Rule<T>, const LANES: usize>() -> Routine {
        #[cfg(target_arch = "x86_64")]
        if LANES > 1 && is_x86_feature_detected!("avx2") {
            return Routine(apply_with_avx2::<T, R, LANES>);
        }
        Routine(apply::<T, R, LANES>)
    }

    /// `out = left op right`, where an operand that is `None` is `out` itself.
    #[inline]
    pub fn run(self, left: Option<&[u8]>, right: Option<&[u8]>, out: &mut [u8]) {
        let (bytes, out) = (out.len(), out.as_mut_ptr());
        let start = |operand: Option<&[u8]>| {
            operand.map_or(out.cast_const(), |operand| {
                assert!(operand.len() == bytes, "a reduction's operands differ in length");
                operand.as_ptr()
            })
        };
        // SAFETY: all three point at `bytes` borrowed bytes, `out` exclusively, and the routine
        // uses only instructions that were detected when it was chosen.
        unsafe { self.0(start(left), start(right), out, std::ptr::null_mut(), bytes) }
    }

    /// `left` and `out` both become `left op right`, where a `right` that is `None` is `out` itself.
    #[inline]
    pub fn run_into_both(self, left: &mut [u8], right: Option<&[u8]>, out: &mut [u8]) {
        let bytes = out.len();
        assert!(
            left.len() == bytes && right.is_none_or(|right| right.len() == bytes),
            "a reduction's operands differ in length"
        );
        let (left, out) = (left.as_mut_ptr(), out.as_mut_ptr());
        // SAFETY: as in `run`; the slices are of one length, and the two that are written are borrowed mutably.
        unsafe { self.0(left, right.map_or(out.cast_const(), <[u8]>::as_ptr), out, left, bytes) }
    }
}

/// # Safety
///
/// As [`apply`], on a processor with AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn apply_with_avx2<T: Plain, R: Rule<T>, const LANES: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    also: *mut u8,
    bytes: usize,
) {
    // SAFETY: the caller's promises are the same.
    unsafe { apply::<T, R, LANES>(left, right, out, also, bytes) }
}

/// # Safety
///
/// `bytes` bytes can be read at `left` and `right`, and written at `out`.
#[inline(always)]
unsafe fn apply<T: Plain, R: Rule<T>, const LANES: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    also: *mut u8,
    bytes: usize,
) {
    let (left, right, out) = (left.cast::<T>(), right.cast::<T>(), out.cast::<T>());
    let also = |done: usize| (!also.is_null()).then(|| also.cast::<T>().wrapping_add(done));
    let count = bytes / size_of::<T>();
    let mut done = 0;
    while count - done >= LANES {
        // SAFETY: `done + LANES` values fit in `bytes`.
        unsafe {
            apply_once::<T, R, LANES>(left.add(done), right.add(done), out.add(done), also(done))
        };
        done += LANES;
    }
    while done < count {
        // SAFETY: `done + 1` values fit in `bytes`.
        unsafe {
            apply_once::<T, R, 1>(left.add(done), right.add(done), out.add(done), also(done))
        };
        done += 1;
    }
}

/// Reads all of its operands before it writes, so the compiler can use vector instructions without
/// knowing whether `out` is one of them.
///
/// # Safety
///
/// `LANES` values can be read at `left` and `right`, and written at `out` and `also`, at any alignment.
#[inline(always)]
unsafe fn apply_once<T: Plain, R: Rule<T>, const LANES: usize>(
    left: *const T,
    right: *const T,
    out: *mut T,
    also: Option<*mut T>,
) {
    // SAFETY: the caller vouches for the memory, and any bytes are a valid `T`.
    let [mut values, others] = unsafe {
        [left.cast::<[T; LANES]>().read_unaligned(), right.cast::<[T; LANES]>().read_unaligned()]
    };
    for lane in 0..LANES {
        values[lane] = R::apply(values[lane], others[lane]);
    }
    // SAFETY: the caller vouches for the memory.
    unsafe {
        out.cast::<[T; LANES]>().write_unaligned(values);
        also.inspect(|also| also.cast::<[T; LANES]>().write_unaligned(values));
    }
    // A branch, since choosing each value would delay its store.
    if R::COMPUTES && values.iter().fold(false, |any, value| any | value.has_nan()) {
        // SAFETY: as above.
        unsafe { unify_nans(out, also, LANES) }
    }
}

/// Which NaN comes out of an instruction depends on the processor, and on the order in which the
/// compiler gave it its operands, which may differ between a vector loop and its tail.
///
/// # Safety
///
/// `count` values can be read at `out`, and written there and at `also`, at any alignment.
#[cold]
#[inline(never)]
unsafe fn unify_nans<T: Plain>(out: *mut T, also: Option<*mut T>, count: usize) {
    for index in 0..count {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let value = out.add(index).read_unaligned().with_one_nan();
            out.add(index).write_unaligned(value);
            also.inspect(|also| also.add(index).write_unaligned(value));
        }
    }
}
