//! The HPF library's procedures.

use std::ffi::c_int;

use muster_hpf::{Bits, MAX_DIMENSIONS, Operation, Order, Scan};

use crate::arguments::{Handle, agreed, dimension, list, operand, operation, optional_dimension};
use crate::errors::{made, or_else, status};

/// For a message that comes before the operation's own checks.
fn name(number: c_int) -> &'static str {
    Operation::ALL.get(number as usize).map_or("hpf_op", |it| it.name())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_reduce(op: c_int, array: Handle, mask: Handle, result: *mut u8) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe {
        let array = operand(name(op), array)?;
        let bytes = array.reduce(operation(array, op)?, mask.as_ref())?;
        if !result.is_null() {
            result.copy_from(bytes.as_ptr(), bytes.len());
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_reduce_dim(
    op: c_int,
    array: Handle,
    number: c_int,
    mask: Handle,
) -> Handle {
    // SAFETY: the header asks for it.
    made(|| unsafe {
        let array = operand(name(op), array)?;
        array.reduce_along(operation(array, op)?, dimension(array, number), mask.as_ref())
    })
}

macro_rules! scans {
    ($($function:ident $ending:literal $is_suffix:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(op: c_int, array: Handle, number: c_int, mask: Handle, segment: Handle, exclusive: c_int) -> Handle {
            // SAFETY: the header asks for it.
            made(|| unsafe {
                let (array, mask, segment) = (operand(&[name(op), $ending].concat(), array)?, mask.as_ref(), segment.as_ref());
                let dimension = optional_dimension(array, number);
                let scan = Scan { is_suffix: $is_suffix, dimension, mask, segment, is_exclusive: exclusive != 0 };
                array.scan(operation(array, op)?, scan)
            })
        }
    )*};
}

scans!(hpf_prefix "_PREFIX" false, hpf_suffix "_SUFFIX" true);

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_scatter(
    op: c_int,
    array: Handle,
    base: Handle,
    count: c_int,
    indices: *const Handle,
    mask: Handle,
) -> Handle {
    // SAFETY: the header asks for it.
    made(|| unsafe {
        let call = &[name(op), "_SCATTER"].concat();
        let array = operand(call, array)?;
        let base = agreed(call, array, base.as_ref(), "BASE has not been made")?;
        let indices =
            (count as usize <= MAX_DIMENSIONS).then(|| list(indices, count as usize)).flatten();
        let indices =
            indices.and_then(|all| all.iter().map(|it| it.as_ref()).collect::<Option<Vec<_>>>());
        let indices = agreed(
            call,
            array,
            indices,
            "it needs an array of indices for each dimension of BASE",
        )?;
        array.scatter(
            operation(array, op)?,
            base,
            &base.layout().style.ordered(indices),
            mask.as_ref(),
        )
    })
}

macro_rules! sorts {
    ($($function:ident $name:literal $method:ident $order:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(array: Handle, number: c_int) -> Handle {
            // SAFETY: the header asks for it.
            made(|| unsafe { operand($name, array) }.and_then(|it| it.$method(Order::$order, optional_dimension(it, number))))
        }
    )*};
}

sorts!(hpf_sort_up "SORT_UP" sort Up, hpf_sort_down "SORT_DOWN" sort Down);
sorts!(hpf_grade_up "GRADE_UP" grade Up, hpf_grade_down "GRADE_DOWN" grade Down);

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_bits(function: c_int, array: Handle) -> Handle {
    made(|| {
        // SAFETY: the header asks for it.
        let array = unsafe { operand("hpf_bits", array) }?;
        array.bits(*agreed(
            "hpf_bits",
            array,
            Bits::ALL.get(function as usize),
            "there is no such function",
        )?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hpf_bits_of(function: c_int, value: i64, width: c_int) -> c_int {
    let function = Bits::ALL.get(function as usize).filter(|_| (1..=64).contains(&width));
    or_else(-1, || {
        Ok(function
            .ok_or("hpf_bits_of: it needs one of the four functions, and 1 to 64 bits")?
            .of(value, width as u32))
    })
}
