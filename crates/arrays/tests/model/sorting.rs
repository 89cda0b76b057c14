//! Sorting and grading.

use std::cmp::Ordering;
use std::fmt::Debug;

use fastrand::Rng;
use muster_arrays::ndarray::{ArrayD, Dimension, indices};
use muster_arrays::{Array, Dim, Element, Operation, Order};

use crate::case::{Case, assert_holds, flat, for_each_case, lanes, on_ranks};

fn check<T: Element + Debug + PartialOrd>(case: &mut Case, value: impl Fn(&mut Rng) -> T) {
    let shape = case.shape();
    let pool =
        Vec::from_iter((0..[1, 3, 200][case.random.usize(..3)]).map(|_| value(&mut case.random)));
    let (values, dimension) =
        (case.values(&shape, |it| pool[it.usize(..pool.len())]), case.maybe_dimension(&shape));
    let (array, order) =
        (case.spread(&values), if case.random.bool() { Order::Up } else { Order::Down });
    let is_nan = |it: T| it.partial_cmp(&it).is_none();
    let compare = |a: T, b: T| match a.partial_cmp(&b) {
        Some(ordering) if order == Order::Up => ordering,
        ordering => ordering.map_or(is_nan(a).cmp(&is_nan(b)), Ordering::reverse),
    };
    let (mut sorted, mut grades) = (values.clone(), ArrayD::<i64>::zeros(&*shape));
    for lane in lanes(&shape, dimension) {
        let mut ranking = Vec::from_iter(0..lane.len());
        ranking.sort_by(|&a, &b| compare(flat(&values)[lane[a]], flat(&values)[lane[b]]));
        for (&at, from) in lane.iter().zip(ranking) {
            sorted.as_slice_mut().unwrap()[at] = flat(&values)[lane[from]];
            grades.as_slice_mut().unwrap()[at] = from as i64;
        }
    }
    if dimension.is_none() {
        let all = Vec::from_iter(indices(&*shape));
        let coordinates =
            grades.iter().flat_map(|&it| all[it as usize].slice()).map(|&it| it as i64).collect();
        grades = ArrayD::from_shape_vec(vec![values.len(), shape.len()], coordinates).unwrap();
    }
    assert_holds(&array.sort(order, dimension).unwrap(), &sorted);
    assert_holds(&array.grade(order, dimension).unwrap(), &grades);
}

#[test]
fn sorts_and_grades_are_stable() {
    let real = |it: &mut Rng| match it.usize(..20) {
        special @ ..5 => [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0][special],
        _ => it.f64() - 0.5,
    };
    for_each_case(40, |case| match case.random.usize(..6) {
        0 => check(case, |it| it.i8(..)),
        1 => check(case, |it| it.i16(..)),
        2 => check(case, |it| it.i32(..)),
        3 => check(case, |it| [i64::MIN, i64::MAX, it.i64(..), it.i64(..)][it.usize(..4)]),
        4 => check(case, |it| real(it) as f32),
        _ => check(case, real),
    });
}

#[test]
fn long_arrays_are_sorted_however_their_keys_are_spread() {
    const LENGTH: usize = 200_000;
    let patterns: [fn(&mut Rng, i64) -> i64; 5] = [
        |it, _| it.i64(..),
        |it, _| it.i64(..) >> it.u8(..64),
        |it, _| it.i64(-3..3),
        |_, at| -at,
        |it, at| if at % 999 == 0 { it.i64(..) } else { 7 },
    ];
    for pattern in patterns {
        let mut random = Rng::with_seed(5);
        let values = Vec::from_iter((0..LENGTH as i64).map(|at| pattern(&mut random, at)));
        let mut grades = Vec::from_iter(0..LENGTH as i64);
        grades.sort_by_key(|&it| values[it as usize]);
        let outcomes = on_ranks(3, |case| {
            let mut array = Array::new(&case.ranks, &[Dim::block(LENGTH)]).unwrap();
            array.fill_with(|index| values[index[0] as usize]);
            let [sorted, graded] =
                [array.sort(Order::Up, None), array.grade(Order::Up, Some(0))].map(Result::unwrap);
            assert_eq!(sorted.reduce(Operation::Sum, None), array.reduce(Operation::Sum, None));
            [sorted, graded].map(|it| Vec::from_iter(it.local().iter().copied()))
        });
        assert!(
            outcomes.iter().flat_map(|it| &it[0]).eq(grades.iter().map(|&it| &values[it as usize]))
        );
        assert!(outcomes.iter().flat_map(|it| &it[1]).eq(&grades));
    }
}
