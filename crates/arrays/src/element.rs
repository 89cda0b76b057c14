//! The types that an array can hold.

use muster_hpf::Kind;
use num_complex::Complex;

/// Signed integers, floats, complex numbers and `bool`.
pub trait Element: Copy + Default + 'static + Sealed {}

pub trait Sealed {
    const KIND: Kind;
}

macro_rules! elements {
    ($($type:ty => $kind:ident),*) => {$(
        impl Element for $type {}

        impl Sealed for $type {
            const KIND: Kind = Kind::$kind;
        }
    )*};
}

elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, f32 => F32, f64 => F64);
elements!(Complex<f32> => C32, Complex<f64> => C64, bool => Bool);

pub fn bytes<T: Element>(values: &[T]) -> &[u8] {
    // SAFETY: none of these types has padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// # Safety
/// Only elements of the same type may be written there.
pub unsafe fn bytes_mut<T: Element>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: as above.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}
