//! `PvmMax`, `PvmMin`, `PvmSum` and `PvmProduct`, which Fortran passes under names of its own.

use std::ffi::c_char;

use muster_datatype::{Basic, Kernel, Operation, Primitive};

use super::*;

/// Complex numbers are ordered by their moduli, and bytes only ordered.
unsafe fn combine(
    operation: Operation,
    kind: c_int,
    into: *mut c_void,
    from: *const c_void,
    count: c_int,
) -> Result<()> {
    let (kind, count) = (Kind::numbered(kind)?, usize::try_from(count).or(Err(Code::BadParam))?);
    let orders = matches!(operation, Operation::Maximum | Operation::Minimum);
    // SAFETY: the program has so many in each.
    let (into, from) = unsafe {
        let bytes = count * kind.bytes();
        (
            std::slice::from_raw_parts_mut(into.cast::<u8>(), bytes),
            std::slice::from_raw_parts(from.cast::<u8>(), bytes),
        )
    };
    let primitive = match kind {
        Kind::BYTE if orders && c_char::MIN == 0 => Primitive::U8,
        Kind::BYTE if orders => Primitive::I8,
        Kind::BYTE => return Err(Code::BadParam),
        Kind::COMPLEX | Kind::DOUBLE_COMPLEX if orders => {
            for (own, other) in
                into.chunks_exact_mut(kind.bytes()).zip(from.chunks_exact(kind.bytes()))
            {
                let excess = modulus(other) - modulus(own);
                if if operation == Operation::Maximum { excess > 0.0 } else { excess < 0.0 } {
                    own.copy_from_slice(other);
                }
            }
            return Ok(());
        }
        Kind::COMPLEX => Primitive::ComplexF32,
        Kind::DOUBLE_COMPLEX => Primitive::ComplexF64,
        Kind(primitive, _) => primitive,
    };
    Kernel::for_basic(operation, Basic::Single(primitive))
        .or(Err(Code::BadParam))?
        .fold_into_left(into, from);
    Ok(())
}

fn modulus(number: &[u8]) -> f64 {
    match (number.as_chunks().0, number.as_chunks().0) {
        (&[real, imaginary], _) => {
            f64::from(f32::from_ne_bytes(real)).hypot(f32::from_ne_bytes(imaginary).into())
        }
        (_, &[real, imaginary]) => f64::from_ne_bytes(real).hypot(f64::from_ne_bytes(imaginary)),
        _ => unreachable!("a complex number has 8 or 16 bytes"),
    }
}

macro_rules! operations {
    ($($($name:ident)* = $operation:ident,)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(kind: &c_int, into: *mut c_void, from: *const c_void, count: &c_int, error: &mut c_int) {
            // SAFETY: these are the arguments of a reduction's function.
            *error = unsafe { combine(Operation::$operation, *kind, into, from, *count) }.map_or_else(|it| it as c_int, |()| 0);
        }
    )*)*};
}

operations! {
    PvmMax pvmmax_ = Maximum,
    PvmMin pvmmin_ = Minimum,
    PvmSum pvmsum_ = Sum,
    PvmProduct pvmproduct_ = Product,
}
