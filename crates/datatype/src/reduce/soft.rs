//! IEEE's binary16 and binary128, which Rust has no stable types for. They are computed in software.

use std::cmp::Ordering;

use rustc_apfloat::{Float, ieee};

use super::routine::Plain;
use super::rules::Arithmetic;

macro_rules! soft {
    ($($name:ident: $bits:ty),*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($bits);

        impl $name {
            fn value(self) -> ieee::$name {
                ieee::$name::from_bits(self.0.into())
            }

            fn of(value: ieee::$name) -> Self {
                let value = if value.is_nan() { ieee::$name::NAN } else { value };
                Self(value.to_bits() as $bits)
            }
        }

        // SAFETY: it is an integer.
        unsafe impl Plain for $name {}

        // They are long, so the loops call them.
        impl Arithmetic for $name {
            #[inline(never)]
            fn plus(self, other: Self) -> Self {
                Self::of((self.value() + other.value()).value)
            }

            fn minus(self, other: Self) -> Self {
                self.plus(Self(other.0 ^ (1 << (<$bits>::BITS - 1))))
            }

            #[inline(never)]
            fn times(self, other: Self) -> Self {
                Self::of((self.value() * other.value()).value)
            }
        }

        impl From<bool> for $name {
            fn from(truth: bool) -> Self {
                // One has every bit of the exponent but the highest.
                let one = (ieee::$name::MAX_EXP as $bits) << (ieee::$name::PRECISION - 1);
                Self(if truth { one } else { 0 })
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.partial_cmp(other) == Some(Ordering::Equal)
            }
        }

        impl PartialOrd for $name {
            #[inline(never)]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.value().partial_cmp(&other.value())
            }
        }
    )*};
}

soft!(Half: u16, Quad: u128);
