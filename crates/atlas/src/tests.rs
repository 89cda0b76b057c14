use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::node::{Arrival, Segment};
use crate::tree::{Sink, Tree};

type Lane = Vec<(Segment, Vec<Arrival>)>;

fn lanes() -> impl Strategy<Value = Vec<Lane>> {
    let arrival = (0..3u32, 0..400u64, 0..5000u64);
    let length = prop_oneof![4 => 0..20u64, 1 => 0..600u64];
    let step = (length, 0..4u32, any::<bool>(), 0..30u64, prop::collection::vec(arrival, 0..3));
    let lane = (400..500u64, prop::collection::vec(step, 0..120)).prop_map(|(mut now, steps)| {
        Vec::from_iter(steps.into_iter().map(|(length, context, is_entry, wait_ns, arrivals)| {
            let (start, wait_ns) = (now, length.min(wait_ns));
            now += length;
            let arrival = |(sender, travel_ns, bytes)| Arrival { sender, travel_ns, bytes, tag: 7 };
            let segment = Segment { start, end: now, context, is_entry, wait_ns, cause: None };
            (segment, Vec::from_iter(arrivals.into_iter().map(arrival)))
        }))
    });
    prop::collection::vec(lane, 3)
}

fn atlas_of(lanes: &[Lane]) -> Atlas {
    let mut file = tempfile::tempfile().unwrap();
    let mut sink = Sink::new(&mut file);
    sink.write(MARK).unwrap();
    let roots = lanes.iter().map(|lane| {
        let mut tree = Tree::default();
        lane.iter()
            .for_each(|(segment, arrivals)| tree.push(segment, arrivals, &mut sink).unwrap());
        tree.finish(&mut sink).unwrap()
    });
    let (description, path) = Default::default();
    let contents = Contents {
        lanes: (0..).zip(roots).collect(),
        duration_ns: 100_000,
        event_count: 0,
        description,
        path,
    };
    build::finish(&contents, &mut sink).unwrap();
    Atlas::open(&file).unwrap()
}

fn all_arrows(lanes: &[Lane]) -> Vec<Arrow> {
    let of_lane = |(lane, segments): (u32, &Lane)| {
        let arrow =
            |end: u64, it: &Arrival| (end - it.travel_ns, end, it.sender, lane, it.bytes, it.tag);
        Vec::from_iter(segments.iter().flat_map(|(at, all)| all.iter().map(|it| arrow(at.end, it))))
    };
    (0..).zip(lanes).flat_map(of_lane).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn at_any_scale_each_contexts_time_is_what_the_segments_add_up_to(
        lanes in lanes(), from in 0..4000u64, length in 1..6000u64, cells in 1..200u64, group in 1..4usize,
    ) {
        let (to, mut expected, mut found) = (from + length, [0_i64; 4], [0_i64; 4]);
        let overlap = |it: &Segment| it.end.min(to).saturating_sub(it.start.max(from)) as i64;
        lanes.iter().flatten().for_each(|(it, _)| expected[it.context as usize] += overlap(it));
        for row in atlas_of(&lanes).rows(Window { from, to, cells, group, ..Window::default() }).rows {
            prop_assert!(row.len() as u64 <= 3 * cells + 2);
            for piece in row {
                match piece {
                    Piece::Exact(it) => found[it.context as usize] += overlap(&it),
                    Piece::Summary(.., uses) => uses.iter().for_each(|it| found[it.context as usize] += it.ns as i64),
                }
            }
        }
        let rounding = if group == 1 { 0 } else { cells as i64 };
        prop_assert!(found.iter().zip(expected).all(|(it, expected)| (it - expected).abs() <= rounding), "{found:?} {expected:?}");
    }

    #[test]
    fn arrows_flows_and_queues_agree_with_the_messages(lanes in lanes(), from in 0..4000u64, length in 1..6000u64) {
        let (atlas, to) = (atlas_of(&lanes), from + length);
        let window = Window { from, to, ..Window::default() };
        let mut flying = all_arrows(&lanes);
        flying.retain(|it| it.0 < to && it.1 >= from);
        prop_assert_eq!(atlas.arrows(window, flying.len()), Some(flying.clone()));
        prop_assert!(flying.is_empty() || atlas.arrows(window, flying.len() - 1).is_none());

        let mut sums = BTreeMap::<_, i64>::new();
        flying.iter().filter(|it| it.1 < to).for_each(|it| *sums.entry((it.2, it.3)).or_default() += it.4 as i64 + 1);
        atlas.flows(window).iter().for_each(|it| *sums.entry((it.2, it.3)).or_default() -= (it.6 + it.5) as i64);
        prop_assert!(sums.values().all(|&rest| rest == 0), "{sums:?}");

        let whole = atlas.queues(Window { cells: 50, ..Window::default() }).iter().map(|it| it.3).sum::<u64>();
        prop_assert!(whole.abs_diff(all_arrows(&lanes).iter().map(|it| it.1 - it.0).sum()) <= 150);
    }

    #[test]
    fn a_search_finds_the_nearest_entry(lanes in lanes(), time in 0..6000u64, lane in 0..3u32, context in 0..4u32) {
        let entries = (0..).zip(&lanes).flat_map(|(lane, it)| it.iter().map(move |(it, _)| (it, lane)));
        let entries = Vec::from_iter(entries.filter(|it| it.0.is_entry && it.0.context == context).map(|it| (it.0.start, it.1)));
        let find = |backwards| atlas_of(&lanes).find(&[context], (time, lane), backwards).map(|it| (it.0, it.2));
        prop_assert_eq!(find(false), entries.iter().copied().filter(|&it| it > (time, lane)).min());
        prop_assert_eq!(find(true), entries.iter().copied().filter(|&it| it < (time, lane)).max());
    }
}

#[test]
fn a_file_that_is_cut_short_is_no_index() {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, b"musterA1 and no more").unwrap();
    assert_eq!(Atlas::open(&file).err().map(|it| it.kind()), Some(io::ErrorKind::InvalidData));
}
