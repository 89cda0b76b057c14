//! Kernels against plain arithmetic, one value at a time.

use std::cmp::Ordering;
use std::ffi::c_char;

use muster_datatype::{Datatype, Element, Error, Kernel, Operation, Primitive};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use Operation::*;

const INTEGER_OPERATIONS: &[Operation] = &[
    Sum, Product, Minimum, Maximum, LogicalAnd, LogicalOr, LogicalXor, BitAnd, BitOr, BitXor,
    Replace, NoOp,
];

/// The result of all three forms, which must agree, on operands moved off their alignment.
fn reduce(operation: Operation, datatype: &Datatype, left: &[u8], right: &[u8]) -> Vec<u8> {
    let kernel = Kernel::find(operation, datatype).unwrap();
    let shifted = |bytes: &[u8], by: usize| [&vec![0; by], bytes].concat();
    let (mut out, mut into_left, mut into_right) =
        (vec![0; left.len() + 1], shifted(left, 3), shifted(right, 5));
    kernel.combine(&into_left[3..], &into_right[5..], &mut out[1..]);
    kernel.fold_into_left(&mut into_left[3..], right);
    kernel.fold_into_right(left, &mut into_right[5..]);
    assert_eq!(out[1..], into_left[3..]);
    assert_eq!(out[1..], into_right[5..]);
    out.split_off(1)
}

/// Checks a kernel against `rule`, on values that `encode` packs.
fn check<T: Copy>(
    operation: Operation,
    datatype: &Datatype,
    operands: &[(T, T)],
    encode: impl Fn(T) -> Vec<u8>,
    rule: impl Fn(T, T) -> T,
) {
    let pack = |pick: &dyn Fn(T, T) -> T| -> Vec<u8> {
        operands.iter().flat_map(|&(left, right)| encode(pick(left, right))).collect()
    };
    let found = reduce(operation, datatype, &pack(&|left, _| left), &pack(&|_, right| right));
    assert_eq!(found, pack(&rule), "{operation}");
}

fn integer_bytes(value: i128, size: usize) -> Vec<u8> {
    let mut bytes = value.to_le_bytes()[..size].to_vec();
    if cfg!(target_endian = "big") {
        bytes.reverse();
    }
    bytes
}

fn integer_rule(operation: Operation, left: i128, right: i128) -> i128 {
    match operation {
        Sum => left.wrapping_add(right),
        Product => left.wrapping_mul(right),
        Minimum => left.min(right),
        Maximum => left.max(right),
        LogicalAnd => (left != 0 && right != 0).into(),
        LogicalOr => (left != 0 || right != 0).into(),
        LogicalXor => ((left != 0) != (right != 0)).into(),
        BitAnd => left & right,
        BitOr => left | right,
        BitXor => left ^ right,
        Replace => right,
        NoOp => left,
        MinimumLocation | MaximumLocation => unreachable!(),
    }
}

/// A whole number in the x87's format, padded to a `long double`.
fn extended_bytes(value: i128) -> Vec<u8> {
    let mut bytes = vec![0; Primitive::LongDouble.size()];
    if let Some(exponent) = value.unsigned_abs().checked_ilog2() {
        let significand = (value.unsigned_abs() << (63 - exponent)) as u64;
        let top = (u16::from(value < 0) << 15) | (0x3fff + exponent as u16);
        bytes[..8].copy_from_slice(&significand.to_le_bytes());
        bytes[8..10].copy_from_slice(&top.to_le_bytes());
    }
    bytes
}

/// A whole number as `primitive` stores it.
fn whole_bytes(primitive: Primitive, value: i128) -> Vec<u8> {
    match primitive {
        Primitive::F32 => (value as f32).to_ne_bytes().into(),
        Primitive::F64 => (value as f64).to_ne_bytes().into(),
        Primitive::LongDouble => extended_bytes(value),
        _ => integer_bytes(value, primitive.size()),
    }
}

/// Those of `all` that have arithmetic here: the last is of `long double`s, which only x86 has.
fn built<T: Clone + std::fmt::Debug + 'static>(all: &[T]) -> impl Strategy<Value = T> + use<T> {
    let has_x87 = cfg!(any(target_arch = "x86", target_arch = "x86_64"));
    select(all[..all.len() - usize::from(!has_x87)].to_vec())
}

fn operands<S: Strategy + Clone>(value: S) -> impl Strategy<Value = Vec<(S::Value, S::Value)>> {
    vec((value.clone(), value), 0..150)
}

/// Small enough that every real type holds their products exactly, and never zero, which has a sign.
fn small() -> impl Strategy<Value = i128> + Clone {
    (-500..500_i128).prop_map(|value| value * 2 + 1)
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn integers_of_every_width_and_sign_wrap(
        (primitive, signed) in select(vec![
            (Primitive::Char, c_char::MIN != 0), (Primitive::I8, true), (Primitive::U8, false),
            (Primitive::I16, true), (Primitive::U16, false), (Primitive::I32, true),
            (Primitive::U32, false), (Primitive::I64, true), (Primitive::U64, false),
            (Primitive::I128, true), (Primitive::Long, true), (Primitive::UnsignedLong, false),
            (Primitive::Address, true),
        ]),
        operands in operands(prop_oneof![Just(0), any::<i128>()]),
    ) {
        let unused = 128 - 8 * primitive.size();
        let narrow = |value: i128| if signed { value >> unused } else { (value as u128 >> unused) as i128 };
        let operands: Vec<_> = operands.iter().map(|&(a, b)| (narrow(a), narrow(b))).collect();
        for &operation in INTEGER_OPERATIONS {
            let encode = |value| whole_bytes(primitive, value);
            let rule = |left, right| integer_rule(operation, left, right);
            check(operation, &Datatype::primitive(primitive), &operands, encode, rule);
        }
    }

    #[test]
    fn reals_agree_with_integers_on_whole_numbers(
        primitive in built(&[Primitive::F32, Primitive::F64, Primitive::LongDouble]),
        operands in operands(small()),
    ) {
        for operation in [Sum, Product, Minimum, Maximum, LogicalAnd, LogicalXor] {
            let encode = |value| whole_bytes(primitive, value);
            let rule = |left, right| integer_rule(operation, left, right);
            check(operation, &Datatype::primitive(primitive), &operands, encode, rule);
        }
    }

    #[test]
    fn complex_numbers_add_and_multiply(
        (complex, part) in built(&[
            (Primitive::ComplexF32, Primitive::F32),
            (Primitive::ComplexF64, Primitive::F64),
            (Primitive::ComplexLongDouble, Primitive::LongDouble),
        ]),
        operands in operands([small(), small()]),
    ) {
        let encode = |parts: [i128; 2]| parts.map(|value| whole_bytes(part, value)).concat();
        let datatype = Datatype::primitive(complex);
        check(Sum, &datatype, &operands, encode, |[a, b], [c, d]| [a + c, b + d]);
        check(Product, &datatype, &operands, encode, |[a, b], [c, d]| [a * c - b * d, a * d + b * c]);
    }

    #[test]
    fn locations_take_the_lowest_index_of_a_tie(
        (value, index) in built(&[
            (Primitive::I16, Primitive::I32), (Primitive::I32, Primitive::I32),
            (Primitive::Long, Primitive::I32), (Primitive::F32, Primitive::I32),
            (Primitive::F64, Primitive::I32), (Primitive::F32, Primitive::F32),
            (Primitive::F64, Primitive::F64), (Primitive::LongDouble, Primitive::I32),
        ]),
        operands in operands((-2..3_i128, -9..9_i128)),
    ) {
        let encode = |(at, place)| [whole_bytes(value, at), whole_bytes(index, place)].concat();
        let datatype = Datatype::pair(value, index);
        check(MinimumLocation, &datatype, &operands, encode, Ord::min);
        check(MaximumLocation, &datatype, &operands, encode, |left, right| {
            match left.0.cmp(&right.0) {
                Ordering::Equal => left.min(right),
                _ => left.max(right),
            }
        });
    }

    #[test]
    fn the_three_forms_agree_on_the_bits_of_a_nan(payloads in operands(1..u32::MAX)) {
        let nan = |payload: u32| (f64::NAN.to_bits() | u64::from(payload)).to_ne_bytes();
        let left: Vec<u8> = payloads.iter().flat_map(|&(payload, _)| nan(payload)).collect();
        let right: Vec<u8> = payloads.iter().flat_map(|&(_, payload)| nan(payload)).collect();
        for operation in [Sum, Product, Minimum, Maximum] {
            for bytes in reduce(operation, f64::datatype(), &left, &right).chunks(8) {
                let value = f64::from_ne_bytes(bytes.try_into().unwrap());
                prop_assert!(value.is_nan());
                prop_assert!(matches!(operation, Minimum | Maximum) || value.to_bits() == 0x7ff8 << 48);
            }
        }
    }
}

#[test]
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
fn long_doubles_keep_the_bits_that_a_double_would_lose() {
    let datatype = Datatype::primitive(Primitive::LongDouble);
    let operands = [((1 << 62) + 1, 2), ((1 << 62) + 1, 1 << 62)];
    check(Sum, &datatype, &operands, extended_bytes, |left, right| left + right);
    check(Minimum, &datatype, &operands, extended_bytes, i128::min);
}

#[test]
fn a_derived_type_is_reduced_if_it_holds_one_kind_of_value() {
    let column = Datatype::vector(4, 1, 3, f64::datatype()).unwrap();
    let with = |other: &Datatype| {
        Datatype::structure(&[1, 2], &[0, 200], &[column.clone(), other.clone()]).unwrap()
    };
    assert_eq!(Kernel::find(Sum, &with(f64::datatype())).unwrap().element_size(), 8);
    let refusal = Kernel::find(Sum, &with(i64::datatype())).unwrap_err().to_string();
    assert!(refusal.contains("mixes basic types"), "{refusal}");

    let pairs = Datatype::contiguous(3, &Datatype::pair(Primitive::F64, Primitive::I32)).unwrap();
    assert_eq!(Kernel::find(MaximumLocation, &pairs).unwrap().element_size(), 12);
}

#[test]
fn a_refusal_says_what_the_operation_takes() {
    let refusal = |operation, primitive| {
        Kernel::find(operation, &Datatype::primitive(primitive)).unwrap_err()
    };
    assert_eq!(
        refusal(BitAnd, Primitive::F64).to_string(),
        "MPI_BAND cannot reduce double values; it takes integers and MPI_BYTE"
    );
    assert!(refusal(MinimumLocation, Primitive::F64).to_string().contains("MPI_DOUBLE_INT"));
    for (operation, primitive) in [
        (Sum, Primitive::Byte),
        (Sum, Primitive::Bool),
        (Maximum, Primitive::ComplexF64),
        (BitOr, Primitive::F128),
    ] {
        assert!(matches!(refusal(operation, primitive), Error::Undefined { .. }));
    }
}

#[test]
fn half_and_quadruple_precision_round_to_their_own_last_bit() {
    for (real, complex, fraction_bits) in [
        (Primitive::F16, Primitive::ComplexF16, 10),
        (Primitive::F128, Primitive::ComplexF128, 112),
    ] {
        let size = Datatype::primitive(real).size();
        let (sign, step) = (1i128 << (8 * size - 1), 1i128 << fraction_bits);
        let infinity = sign.wrapping_sub(step);
        let one = (infinity >> 1) & !(step - 1);
        let (two, last_bit) = (one + step, one - fraction_bits * step);
        let agrees = |operation, primitive, values: [&[i128]; 3]| {
            let [left, right, result] = values.map(|parts| -> Vec<u8> {
                parts.iter().flat_map(|&part| integer_bytes(part, size)).collect()
            });
            let found = reduce(operation, &Datatype::primitive(primitive), &left, &right);
            assert_eq!(found, result, "{operation} of {primitive}");
        };
        let (half_bit, nan) = (last_bit - step, infinity | step >> 1);
        agrees(
            Sum,
            real,
            [&[one, one, one + 1], &[last_bit, half_bit, half_bit], &[one + 1, one, one + 2]],
        );
        agrees(Sum, real, [&[infinity, nan | sign | 1], &[infinity | sign, one], &[nan, nan]]);
        agrees(Product, real, [&[one + 1], &[two | sign], &[(two + 1) | sign]]);
        agrees(Minimum, real, [&[one + 1, one], &[one, two | sign], &[one, two | sign]]);
        agrees(LogicalAnd, real, [&[two, two], &[1, sign], &[one, 0]]);
        // (1 + i)(1 - i) = 2
        agrees(Product, complex, [&[one, one], &[one, one | sign], &[two, 0]]);
    }
}
