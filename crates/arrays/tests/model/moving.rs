//! Redistribution, transposes, shifts, sections, shadows and files.

use muster_arrays::ndarray::{ArrayD, Dimension, Slice};

use crate::case::{Case, assert_holds, for_each_case, lowers};

fn numbers(case: &mut Case) -> ArrayD<i32> {
    let shape = case.shape();
    case.values(&shape, |it| it.i32(1..))
}

#[test]
fn each_element_has_an_owner_and_can_go_to_any_other_mapping() {
    for_each_case(80, |case| {
        let values = numbers(case);
        let (array, mut other) = (case.spread(&values), case.zeros(values.shape()));
        other.assign(&array).unwrap();
        assert_holds(&other, &values);
        let mut held = [array.local().len() as u64];
        case.world.allreduce(None, &mut held, muster_mpi::Operation::Sum).unwrap();
        assert_eq!(held[0], values.len() as u64 * u64::from(array.layout().copies()));
        let mut owners = array.like::<bool>().unwrap();
        owners.fill_with(|index| array.owner(index) == Some(case.world.rank() as u32));
        assert_eq!(owners.count(), Ok(values.len() as i64));
    });
}

#[test]
fn transposes_and_shifts() {
    for_each_case(60, |case| {
        let values = numbers(case);
        let (array, mut order) = (case.spread(&values), Vec::from_iter(0..values.ndim()));
        case.random.shuffle(&mut order);
        assert_holds(&array.permute(&order).unwrap(), &values.clone().permuted_axes(&*order));
        assert_holds(&array.transpose().unwrap(), &values.t().to_owned());
        let (along, extent) = (order[0], values.shape()[order[0]] as i64);
        let shift = case.random.i64(-extent - 2..extent + 3);
        let shifted = |is_circular: bool| {
            ArrayD::from_shape_fn(values.raw_dim(), |mut at| {
                let from = at[along] as i64 + shift;
                at[along] = if is_circular { from.rem_euclid(extent) } else { from } as usize;
                values.get(at).copied().unwrap_or(-7)
            })
        };
        assert_holds(&array.cshift(shift, along).unwrap(), &shifted(true));
        assert_holds(&array.eoshift(shift, along, -7).unwrap(), &shifted(false));
    });
}

#[test]
fn sections() {
    for_each_case(60, |case| {
        let mut values = numbers(case);
        let mut array = case.spread(&values);
        let ranges = Vec::from_iter(values.shape().iter().map(|&extent| {
            let start = case.random.usize(..=extent / 2);
            start..case.random.usize((start + 1).min(extent)..=extent)
        }));
        let start = Vec::from_iter(
            ranges.iter().zip(lowers(&array)).map(|(it, lower)| it.start as i64 + lower),
        );
        let mut section = values.slice_each_axis_mut(|it| Slice::from(ranges[it.axis.0].clone()));
        assert_eq!(array.get(&start, section.shape()).unwrap(), section);
        section.mapv_inplace(|it| -it);
        array.put(&start, &section).unwrap();
        assert_holds(&array, &values);
    });
}

#[test]
fn shadows_get_the_edges_as_they_were_at_the_start() {
    for_each_case(120, |case| {
        let values = numbers(case);
        let mut array = case.spread(&values);
        array.start_halo().unwrap();
        array.local_mut().fill(-1);
        array.finish_halo().unwrap();
        let own = Vec::from_iter((0..values.ndim()).map(|it| Vec::from_iter(array.indices(it))));
        for (at, &value) in
            array.with_shadows().indexed_iter().filter(|_| !array.local().is_empty())
        {
            let mut is_own = true;
            let source = Vec::from_iter(array.layout().axes.iter().zip(at.slice()).zip(&own).map(
                |((axis, &at), own)| {
                    let position = at as i64 - axis.shadow[0] as i64;
                    let index = own.get(position as usize).copied();
                    is_own &= index.is_some();
                    let index = index.unwrap_or(own[0] + position) - axis.lower;
                    (if axis.is_periodic { index.rem_euclid(axis.extent as i64) } else { index })
                        as usize
                },
            ));
            assert_eq!(
                value,
                if is_own { -1 } else { values.get(&*source).copied().unwrap_or(0) },
                "{at:?} of {:?}",
                array.layout()
            );
        }
    });
}

#[test]
fn a_file_has_the_elements_in_their_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("array");
    for_each_case(12, |case| {
        let (values, offset) = (numbers(case), case.random.usize(..9));
        let (array, mut other) = (case.spread(&values), case.zeros(values.shape()));
        array.write(&path, offset as u64).unwrap();
        assert_eq!(
            std::fs::read(&path).unwrap()[offset..],
            Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes()))
        );
        other.read(&path, offset as u64).unwrap();
        assert_holds(&other, &values);
    });
}

#[test]
fn long_cyclic_patterns_are_moved_and_shifted() {
    for_each_case(20, |case| {
        let length = case.random.usize(200..600);
        let values = case.values(&[length], |it| it.i32(..));
        let (source, mut target) = (case.spread(&values), case.zeros(&[length]));
        let shift = case.random.usize(..length);
        target.assign(&source.cshift(shift as i64, 0).unwrap()).unwrap();
        let expected =
            ArrayD::from_shape_fn(&[length][..], |at| values[[(at[0] + shift) % length]]);
        assert_holds(&target, &expected);
    });
}
