//! Whatever a type is built from, it says what its type map says.

use std::ops::Range;

use muster_datatype::{Datatype, Element, Primitive, Run};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::model::recipes;

pub fn runs(datatype: &Datatype, count: usize, packed: Range<usize>) -> Vec<Run> {
    let mut runs = Vec::new();
    datatype.for_each_run(count, packed, |run| runs.push(run));
    runs
}

fn bytes(run: &Run) -> impl Iterator<Item = isize> {
    assert!(run.length > 0 && run.repeats > 0, "{run:?} is empty");
    let starts = (0..run.repeats as isize).map(|index| run.offset + index * run.stride);
    starts.flat_map(|start| start..start + run.length as isize)
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn sizes_and_bounds_are_the_type_maps(recipe in recipes()) {
        let (datatype, map) = recipe.build();
        let bytes = map.bytes(1);
        let lowest = bytes.iter().copied().min().unwrap_or(0);
        let end = bytes.iter().max().map_or(0, |highest| highest + 1);
        prop_assert_eq!(datatype.size(), bytes.len());
        prop_assert_eq!((datatype.lower_bound(), datatype.extent()), (map.lower(), map.extent()));
        prop_assert_eq!((datatype.true_lower_bound(), datatype.true_extent()), (lowest, end - lowest));
    }

    #[test]
    fn a_type_is_contiguous_when_its_bytes_follow_each_other(recipe in recipes(), count in 0..4_usize) {
        let (datatype, map) = recipe.build();
        let in_order = map.bytes(count).windows(2).all(|pair| pair[1] == pair[0] + 1);
        prop_assert_eq!(datatype.is_contiguous(count), in_order);
    }

    #[test]
    fn runs_give_the_packed_stream_wherever_it_is_cut(
        recipe in recipes(),
        count in 0..5_usize,
        cuts in vec(any::<Index>(), 0..6),
    ) {
        let (datatype, map) = recipe.build();
        let expected = map.bytes(count);
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(expected.len() + 1)).collect();
        cuts.extend([0, expected.len()]);
        cuts.sort_unstable();
        for piece in cuts.windows(2) {
            let runs = runs(&datatype, count, piece[0]..piece[1]);
            let found: Vec<_> = runs.iter().flat_map(bytes).collect();
            prop_assert_eq!(found, &expected[piece[0]..piece[1]]);
        }
    }

    #[test]
    fn the_signature_lists_and_counts_the_primitives(recipe in recipes()) {
        let (datatype, map) = recipe.build();
        let expected: Vec<_> = map.values().map(|(_, primitive)| primitive).collect();
        let mut found = Vec::new();
        datatype.for_each_primitive(|primitive, count| found.extend(vec![primitive; count]));
        prop_assert_eq!(&found, &expected);

        let mut bytes = 0;
        for (elements, primitive) in expected.iter().chain(&expected).enumerate() {
            prop_assert_eq!(datatype.elements_in(bytes), Some(elements));
            prop_assert_eq!(datatype.bytes_in(elements), Some(bytes));
            for inside in [1, primitive.size() / 2].into_iter().filter(|_| primitive.size() > 1) {
                prop_assert_eq!(datatype.elements_in(bytes + inside), None);
            }
            bytes += primitive.size();
        }
    }
}

#[test]
fn an_index_list_that_is_regular_is_one_run() {
    let places: Vec<isize> = (0..100).flat_map(|block| [block * 5, block * 5 + 1]).collect();
    let datatype = Datatype::indexed_block(1, &places, i32::datatype()).unwrap();
    let expected = Run { offset: 0, length: 8, stride: 20, repeats: 100 };
    assert_eq!(runs(&datatype, 1, 0..800), [expected]);
}

#[test]
fn an_array_of_padded_pairs_is_one_run() {
    let datatype = Datatype::pair(Primitive::F64, Primitive::Char);
    let expected = Run { offset: 0, length: 9, stride: datatype.extent(), repeats: 1000 };
    assert_eq!(runs(&datatype, 1000, 0..9000), [expected]);
}

#[test]
fn an_array_of_structs_with_one_hole_is_a_stride_between_its_ends() {
    let datatype = Datatype::pair(Primitive::I16, Primitive::I32);
    let runs = runs(&datatype, 1000, 0..6000);
    assert_eq!(runs.len(), 3);
    assert_eq!(runs[1], Run { offset: 4, length: 6, stride: 8, repeats: 999 });
}
