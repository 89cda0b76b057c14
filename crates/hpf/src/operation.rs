//! HPF's twelve ways of combining two elements, and the types that each takes.

use bytemuck::Pod;

use crate::kernel::{Generic, Kernel, Rule};
use crate::{Kind, Result, Style};

/// The numbers are those of `hpf.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    All,
    Any,
    Copy,
    Count,
    Iall,
    Iany,
    Iparity,
    Maxval,
    Minval,
    Parity,
    Product,
    Sum,
}

impl Operation {
    /// In the order of their numbers.
    pub const ALL: [Operation; 12] = {
        use Operation::*;
        [All, Any, Copy, Count, Iall, Iany, Iparity, Maxval, Minval, Parity, Product, Sum]
    };

    /// HPF's.
    pub fn name(self) -> &'static str {
        [
            "ALL", "ANY", "COPY", "COUNT", "IALL", "IANY", "IPARITY", "MAXVAL", "MINVAL", "PARITY",
            "PRODUCT", "SUM",
        ][self as usize]
    }

    /// That of its result, for elements of `kind`. A count is of the language's usual integer.
    pub fn result_kind(self, kind: Kind, style: Style) -> Kind {
        match (self, style) {
            (Operation::Count, Style::Fortran) => Kind::I32,
            (Operation::Count, Style::C) => Kind::I64,
            _ => kind,
        }
    }

    /// For elements of `kind` that have been made [numbers](crate::logical::as_numbers) of `result`.
    pub(crate) fn kernel(self, kind: Kind, result: Kind) -> Result<&'static dyn Kernel> {
        use Kind::*;
        use Operation::*;
        macro_rules! among {
            ($rule:ident: $($kinds:pat => $type:ty),*) => {
                match result {
                    $($kinds => Some(&Generic::<$type, $rule>::KERNEL as &dyn Kernel),)*
                    _ => None,
                }
            };
        }
        macro_rules! integers {
            ($rule:ident $($more:tt)*) => { among!($rule: I8 => i8, I16 => i16, I32 => i32, I64 => i64 $($more)*) };
        }
        let kernel = match self {
            Count if !kind.is_logical() => None,
            Count => integers!(Add),
            Sum => integers!(Add, F32 => f32, F64 => f64, C32 => [f32; 2], C64 => [f64; 2]),
            Product => {
                integers!(Multiply, F32 => f32, F64 => f64, C32 => [f32; 2], C64 => [f64; 2])
            }
            Maxval => integers!(Greatest, F32 => f32, F64 => f64),
            Minval => integers!(Least, F32 => f32, F64 => f64),
            Iall => integers!(And),
            Iany => integers!(Or),
            Iparity => integers!(Xor),
            All => among!(Both: Bool => i8, Logical => i32),
            Any => among!(Or: Bool => i8, Logical => i32),
            Parity => among!(Xor: Bool => i8, Logical => i32),
            Copy => {
                [1, 2, 4, 8, 16].iter().position(|&it| it == kind.bytes()).map(|size| COPIES[size])
            }
        };
        kernel.ok_or_else(|| match self {
            Count if kind.is_logical() => format!("BASE is {}, and not of integers", result.name()),
            _ => format!("it does not take an array that is {}", kind.name()),
        })
    }
}

const COPIES: [&dyn Kernel; 5] = [
    &Generic::<[u8; 1], First>::KERNEL,
    &Generic::<[u8; 2], First>::KERNEL,
    &Generic::<[u8; 4], First>::KERNEL,
    &Generic::<[u8; 8], First>::KERNEL,
    &Generic::<[u8; 16], First>::KERNEL,
];

struct First;

impl<const BYTES: usize> Rule<[u8; BYTES]> for First
where
    [u8; BYTES]: Pod,
{
    const NEUTRAL: Option<[u8; BYTES]> = None;
    const DEFAULT: [u8; BYTES] = [0; BYTES];

    fn apply(earlier: [u8; BYTES], _: [u8; BYTES]) -> [u8; BYTES] {
        earlier
    }
}

macro_rules! rules {
    ($($rule:ident { $([$($type:ty),*]: $neutral:expr, $default:expr, |$a:ident, $b:ident| $result:expr;)* })*) => {$(
        struct $rule;
        $($(const _: () = {
            type T = $type;
            impl Rule<T> for $rule {
                const NEUTRAL: Option<T> = Some($neutral);
                const DEFAULT: T = $default;

                #[inline(always)]
                fn apply($a: T, $b: T) -> T {
                    $result
                }
            }
        };)*)*
    )*};
}

// A NaN is the greatest or the least only among NaNs. Where nothing contributes, Fortran has the largest finite number.
rules! {
    Add {
        [i8, i16, i32, i64]: 0, 0, |a, b| a.wrapping_add(b);
        [f32, f64]: 0.0, 0.0, |a, b| a + b;
        [[f32; 2], [f64; 2]]: [0.0; 2], [0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]];
    }
    Multiply {
        [i8, i16, i32, i64]: 1, 1, |a, b| a.wrapping_mul(b);
        [f32, f64]: 1.0, 1.0, |a, b| a * b;
        [[f32; 2], [f64; 2]]: [1.0, 0.0], [1.0, 0.0], |a, b| [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]];
    }
    Greatest {
        [i8, i16, i32, i64]: T::MIN, T::MIN, |a, b| a.max(b);
        [f32, f64]: T::NAN, T::MIN, |a, b| if b > a || a.is_nan() { b } else { a };
    }
    Least {
        [i8, i16, i32, i64]: T::MAX, T::MAX, |a, b| a.min(b);
        [f32, f64]: T::NAN, T::MAX, |a, b| if b < a || a.is_nan() { b } else { a };
    }
    And { [i8, i16, i32, i64]: -1, -1, |a, b| a & b; }
    Or { [i8, i16, i32, i64]: 0, 0, |a, b| a | b; }
    Xor { [i8, i16, i32, i64]: 0, 0, |a, b| a ^ b; }
    Both { [i8, i32]: 1, 1, |a, b| a & b; }
}
