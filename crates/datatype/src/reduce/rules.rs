//! What each operation does to two values.

use std::ops::{Add, Mul, Sub};

/// An operation on two values of `T`.
pub(super) trait Rule<T> {
    /// Whether it computes its result, and so may make a NaN of its own.
    const COMPUTES: bool;

    fn apply(left: T, right: T) -> T;
}

/// Arithmetic that never traps: integers wrap.
pub(super) trait Arithmetic: Copy {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! arithmetic {
    ($plus:ident, $minus:ident, $times:ident: $($number:ty),*) => {$(
        impl Arithmetic for $number {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

arithmetic!(wrapping_add, wrapping_sub, wrapping_mul: u8, u16, u32, u64, u128);
arithmetic!(add, sub, mul: f32, f64);

/// C's truth: anything but zero is true, and a true result is one.
pub(super) trait Truth: Copy + PartialEq + From<bool> {
    #[inline(always)]
    fn is_true(self) -> bool {
        self != false.into()
    }
}

impl<T: Copy + PartialEq + From<bool>> Truth for T {}

/// The real part, then the imaginary part.
pub(super) type Complex<T> = [T; 2];

/// A value and its index as they are packed, with no padding.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Located<V, I> {
    value: V,
    index: I,
}

impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Located<V, I> {
    /// `other` if its value `beats` ours, or equals it at a lower index.
    #[inline(always)]
    fn or_better(self, other: Self, beats: impl Fn(&V, &V) -> bool) -> Self {
        let (ours, theirs) = (self.value, other.value);
        let earlier = { other.index } < { self.index };
        if beats(&theirs, &ours) | ((theirs == ours) & earlier) { other } else { self }
    }
}

macro_rules! rules {
    ($computes:literal; $($name:ident [$($generics:tt)*] ($left:tt, $right:tt): $value:ty => $result:expr;)*) => {$(
        pub(super) struct $name;

        impl<$($generics)*> Rule<$value> for $name {
            const COMPUTES: bool = $computes;

            #[inline(always)]
            fn apply($left: $value, $right: $value) -> $value {
                $result
            }
        }
    )*};
}

rules! {
    true;
    Sum[T: Arithmetic](left, right): T => left.plus(right);
    Product[T: Arithmetic](left, right): T => left.times(right);
    ComplexProduct[T: Arithmetic]([a, b], [c, d]): Complex<T> =>
        [a.times(c).minus(b.times(d)), a.times(d).plus(b.times(c))];
}

rules! {
    false;
    Left[](left, _): u8 => left;
    Right[](_, right): u8 => right;
    BitAnd[](left, right): u8 => left & right;
    BitOr[](left, right): u8 => left | right;
    BitXor[](left, right): u8 => left ^ right;
    Minimum[T: PartialOrd](left, right): T => if right < left { right } else { left };
    Maximum[T: PartialOrd](left, right): T => if right > left { right } else { left };
    LogicalAnd[T: Truth](left, right): T => (left.is_true() & right.is_true()).into();
    LogicalOr[T: Truth](left, right): T => (left.is_true() | right.is_true()).into();
    LogicalXor[T: Truth](left, right): T => (left.is_true() ^ right.is_true()).into();
    MinimumLocation[V: Copy + PartialOrd, I: Copy + PartialOrd](left, right): Located<V, I> =>
        left.or_better(right, V::lt);
    MaximumLocation[V: Copy + PartialOrd, I: Copy + PartialOrd](left, right): Located<V, I> =>
        left.or_better(right, V::gt);
}
