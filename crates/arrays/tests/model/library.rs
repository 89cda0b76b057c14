//! The reductions, prefixes, suffixes and scatters.

use std::fmt::Debug;

use fastrand::Rng;
use muster_arrays::ndarray::{ArrayD, IxDyn};
use muster_arrays::num_complex::Complex;
use muster_arrays::{Array, Bits, Dim, Element, Operation, Scan, plain};

use crate::case::{Case, assert_holds, flat, for_each_case, lanes, lowers, on_ranks};

/// An operation, what it does, and its result where nothing contributes.
type Rule<T> = (Operation, fn(T, T) -> T, T);

macro_rules! integer_rules {
    ($type:ty) => {
        &[
            (Operation::Sum, <$type>::wrapping_add, 0),
            (Operation::Product, <$type>::wrapping_mul, 1),
            (Operation::Maxval, <$type>::max, <$type>::MIN),
            (Operation::Minval, <$type>::min, <$type>::MAX),
            (Operation::Iall, |a, b| a & b, -1),
            (Operation::Iany, |a, b| a | b, 0),
            (Operation::Iparity, |a, b| a ^ b, 0),
            (Operation::Copy, |a, _| a, 0),
        ]
    };
}

/// Calls a generic check with a type, its rules and its values. Floats are whole numbers, so any order gives one sum.
macro_rules! with_any_type {
    ($check:ident, $case:ident) => {{
        use Operation::*;
        let small = |random: &mut Rng| f64::from(random.i8(1..));
        match $case.random.usize(..8) {
            0 => $check::<i8>($case, integer_rules!(i8), |it| it.i8(..)),
            1 => $check::<i16>($case, integer_rules!(i16), |it| it.i16(..)),
            2 => $check::<i32>($case, integer_rules!(i32), |it| it.i32(..)),
            3 => $check::<i64>($case, integer_rules!(i64), |it| it.i64(..) | 1),
            4 => $check::<f32>(
                $case,
                &[(Sum, |a, b| a + b, 0.0), (Minval, f32::min, f32::MAX)],
                |it| small(it) as f32,
            ),
            5 => $check::<f64>(
                $case,
                &[(Sum, |a, b| a + b, 0.0), (Maxval, f64::max, f64::MIN)],
                small,
            ),
            6 => $check::<Complex<f64>>(
                $case,
                &[(Sum, |a, b| a + b, Complex::ZERO), (Copy, |a, _| a, Complex::ZERO)],
                |it| Complex::new(small(it), small(it)),
            ),
            _ => $check::<bool>(
                $case,
                &[
                    (All, |a, b| a & b, true),
                    (Any, |a, b| a | b, false),
                    (Parity, |a, b| a ^ b, false),
                ],
                Rng::bool,
            ),
        }
    }};
}

fn is_set(flags: &Option<ArrayD<bool>>, position: usize) -> bool {
    flags.as_ref().is_none_or(|it| flat(it)[position])
}

fn check_scan<T: Element + Debug>(
    case: &mut Case,
    rules: &[Rule<T>],
    value: impl Fn(&mut Rng) -> T,
) {
    let ((operation, apply, default), shape) =
        (rules[case.random.usize(..rules.len())], case.shape());
    let (values, dimension, is_suffix) =
        (case.values(&shape, value), case.maybe_dimension(&shape), case.random.bool());
    let (array, (segments, segment), is_copy) =
        (case.spread(&values), case.maybe_flags(&shape), operation == Operation::Copy);
    let ((flags, mask), is_exclusive) = if is_copy {
        ((None, None), false)
    } else {
        (case.maybe_flags(&shape), case.random.bool())
    };
    let mut expected = values.clone();
    for mut lane in lanes(&shape, dimension) {
        lane.sort_by_key(|&it| if is_suffix { !it } else { it });
        for segment in lane.chunk_by(|&a, &b| is_set(&segments, a) == is_set(&segments, b)) {
            let mut total = None;
            for &at in segment {
                let (before, value) = (total, flat(&values)[at]);
                total = if is_set(&flags, at) {
                    Some(total.map_or(value, |it| apply(it, value)))
                } else {
                    total
                };
                expected.as_slice_mut().unwrap()[at] =
                    if is_exclusive { before } else { total }.unwrap_or(default);
            }
        }
    }
    let scan = Scan { dimension, mask: mask.as_ref(), segment: segment.as_ref(), is_exclusive };
    assert_holds(
        &if is_suffix { array.suffix(operation, scan) } else { array.prefix(operation, scan) }
            .unwrap(),
        &expected,
    );
}

fn check_reduction<T: Element + Debug + PartialEq>(
    case: &mut Case,
    rules: &[Rule<T>],
    value: impl Fn(&mut Rng) -> T,
) {
    let ((operation, apply, default), mut shape) =
        (rules[case.random.usize(..rules.len())], case.shape());
    let (values, (flags, mask)) = (case.values(&shape, value), case.maybe_flags(&shape));
    let (array, dimension) =
        (case.spread(&values), case.maybe_dimension(&shape).filter(|_| shape.len() > 1));
    let total = |lane: Vec<usize>| {
        lane.into_iter().filter(|&it| is_set(&flags, it)).map(|it| flat(&values)[it]).reduce(apply)
    };
    let totals = Vec::from_iter(
        lanes(&shape, dimension).into_iter().map(|lane| total(lane).unwrap_or(default)),
    );
    match dimension {
        _ if operation == Operation::Copy => assert!(array.reduce(operation, None).is_err()),
        None => assert_eq!(array.reduce(operation, mask.as_ref()), Ok(totals[0])),
        Some(dimension) => {
            shape.remove(dimension);
            assert_holds(
                &array.reduce_along(operation, dimension, mask.as_ref()).unwrap(),
                &ArrayD::from_shape_vec(shape, totals).unwrap(),
            );
        }
    }
}

fn check_scatter<T: Element + Debug>(
    case: &mut Case,
    rules: &[Rule<T>],
    value: impl Fn(&mut Rng) -> T,
) {
    let ((operation, apply, _), shape) = (rules[case.random.usize(..rules.len())], case.shape());
    let base_shape = Vec::from_iter(case.shape().into_iter().map(|extent| extent.max(1)));
    let (mut values, mut expected) =
        (case.values(&shape, &value), case.values(&base_shape, &value));
    let targets = Vec::from_iter(
        base_shape.iter().map(|&extent| case.values(&shape, |it| it.usize(..extent))),
    );
    let target = |at: usize| IxDyn(&Vec::from_iter(targets.iter().map(|it| flat(it)[at])));
    if operation == Operation::Copy {
        // Which of several senders wins is open, so they send the same.
        let gifts = case.values(&base_shape, &value);
        values.iter_mut().enumerate().for_each(|(at, value)| *value = gifts[target(at)]);
    }
    let (array, base, (flags, mask)) =
        (case.spread(&values), case.spread(&expected), case.maybe_flags(&shape));
    let indices = Vec::from_iter(
        targets
            .iter()
            .zip(lowers(&base))
            .map(|(it, lower)| case.spread(&it.mapv(|it| it as i16 + lower as i16))),
    );
    for (at, &value) in values.iter().enumerate().filter(|it| is_set(&flags, it.0)) {
        expected[target(at)] = apply(value, expected[target(at)]);
    }
    assert_holds(
        &array.scatter(operation, &base, &Vec::from_iter(&indices), mask.as_ref()).unwrap(),
        &expected,
    );
}

#[test]
fn prefixes_and_suffixes() {
    for_each_case(150, |case| with_any_type!(check_scan, case));
}

#[test]
fn reductions() {
    for_each_case(100, |case| with_any_type!(check_reduction, case));
}

#[test]
fn scatters() {
    for_each_case(60, |case| with_any_type!(check_scatter, case));
}

#[test]
fn counts_are_sums_of_ones() {
    for_each_case(20, |case| {
        let shape = case.shape();
        let (flags, dimension) = (case.values(&shape, Rng::bool), case.maybe_dimension(&shape));
        let (array, ones, scan) =
            (case.spread(&flags), flags.mapv(i64::from), Scan { dimension, ..Scan::default() });
        let serial = plain(&ones).unwrap();
        assert_eq!(array.count(), Ok(ones.sum()));
        assert_holds(
            &array.count_prefix(scan).unwrap(),
            &serial.prefix(Operation::Sum, scan).unwrap().local().to_owned(),
        );
        assert_holds(
            &array.count_suffix(scan).unwrap(),
            &serial.suffix(Operation::Sum, scan).unwrap().local().to_owned(),
        );
        if let Some(dimension) = dimension.filter(|_| shape.len() > 1) {
            assert_holds(
                &array.count_along(dimension).unwrap(),
                &ones.sum_axis(muster_arrays::ndarray::Axis(dimension)),
            );
        }
        let (base, mut index) = (case.zeros::<i32>(&[1]), array.like::<i8>().unwrap());
        index.fill(lowers(&base)[0] as i8);
        assert_holds(
            &array.count_scatter(&base, &[&index]).unwrap(),
            &ArrayD::from_elem(&[1][..], ones.sum() as i32),
        );
    });
}

#[test]
fn bits() {
    for_each_case(10, |case| {
        let shape = case.shape();
        let values = case.values(&shape, |it| it.i16(..) >> it.u8(..16));
        let array = case.spread(&values);
        let length = |it: i16| {
            (0..16).find(|&bits| (-(1 << bits)..1 << bits).contains(&i32::from(it))).unwrap()
        };
        assert_holds(
            &array.bits(Bits::Leadz).unwrap(),
            &values.mapv(|it| it.leading_zeros() as i32),
        );
        assert_holds(&array.bits(Bits::Popcnt).unwrap(), &values.mapv(|it| it.count_ones() as i32));
        assert_holds(
            &array.bits(Bits::Poppar).unwrap(),
            &values.mapv(|it| it.count_ones() as i32 % 2),
        );
        assert_holds(&array.bits(Bits::Ilen).unwrap(), &values.mapv(length));
    });
}

#[test]
fn a_long_scatter_takes_many_rounds_and_a_late_mistake_is_every_ranks() {
    const LENGTH: i64 = 100_000;
    on_ranks(3, |case| {
        let array = |dim| Array::<i64>::new(&case.ranks, &[dim]).unwrap();
        let (mut values, base) = (array(Dim::block(LENGTH as usize)), array(Dim::cyclic(10, 3)));
        let mut indices = values.like::<i64>().unwrap();
        values.fill_with(|at| at[0]);
        indices.fill_with(|at| at[0] % 10);
        let sums = values.scatter(Operation::Sum, &base, &[&indices], None).unwrap();
        let expected = (0..10).map(|first| (first..LENGTH).step_by(10).sum::<i64>());
        assert!(sums.get(&[0], &[10]).unwrap().into_iter().eq(expected));

        indices.put(&[LENGTH / 2], &[10]).unwrap();
        let error = values.scatter(Operation::Sum, &base, &[&indices], None).unwrap_err();
        assert!(error.to_string().starts_with("SUM_SCATTER: on rank 1"), "{error}");
    });
}
