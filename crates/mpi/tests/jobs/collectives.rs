//! Collectives against their definitions, at rank counts and lengths that reach every algorithm.

use crate::{job, pattern, seeded};
use muster_mpi::{Buffer, Op, Operation, UserFunction};
use proptest::prelude::*;

/// Ranks, elements for each, and a root.
fn shape() -> impl Strategy<Value = (i32, usize, i32)> {
    let few_ranks = (1..=13, prop_oneof![0..70usize, 70..4000usize, 20_000..70_000usize]);
    prop_oneof![6 => few_ranks, 1 => (60..=75, 0..70usize)]
        .prop_flat_map(|(ranks, count)| (Just(ranks), Just(count), 0..ranks))
}

/// Composes the maps x ↦ ax + b that two words hold. It is associative, and does not commute.
fn compose(first: u64, second: u64) -> u64 {
    let split = |word: u64| ((word >> 32) as u32, word as u32);
    let ((a, b), (c, d)) = (split(first), split(second));
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(b.wrapping_mul(c).wrapping_add(d))
}

fn input_of(rank: i32, count: usize) -> Vec<u64> {
    (0..count as u64)
        .map(|index| {
            (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(rank as u32) | 1 << 32
        })
        .collect()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn reductions_combine_in_rank_order((ranks, count, root) in shape(), is_sum: bool, in_place: bool) {
        let combine = if is_sum { u64::wrapping_add } else { compose };
        let mut prefixes = vec![input_of(0, count)];
        for rank in 1..ranks {
            let below = &prefixes[rank as usize - 1];
            prefixes.push(below.iter().zip(input_of(rank, count)).map(|(&left, right)| combine(left, right)).collect());
        }
        job(ranks as u32, move |universe| {
            let world = universe.world();
            let function = UserFunction::new(|left: &[u64], right| left.iter().zip(right).for_each(|(left, right)| *right = compose(*left, *right)));
            let op = if is_sum { Operation::Sum.into() } else { Op::User { function: &function, commutes: false } };
            let (rank, total) = (world.rank() as usize, prefixes.last().unwrap());
            let own = input_of(world.rank(), count);
            let input = (!in_place).then(|| Buffer::from(&own));
            let fresh = || if in_place { own.clone() } else { vec![0; count] };

            let mut output = fresh();
            world.allreduce(input, &mut output, op)?;
            assert!(output == *total);

            let (mut output, is_root) = (fresh(), world.rank() == root);
            world.reduce(if is_root { input } else { Some((&own).into()) }, Some((&mut output).into()), op, root)?;
            assert!(output == if is_root { total.clone() } else { fresh() });

            let mut output = fresh();
            world.scan(input, &mut output, op)?;
            assert!(output == prefixes[rank]);

            let mut output = fresh();
            world.exclusive_scan(input, &mut output, op)?;
            assert!(output == if rank == 0 { fresh() } else { prefixes[rank - 1].clone() });

            let edge = |rank: usize| count * rank * rank / prefixes.len().pow(2);
            let counts: Vec<usize> = (0..prefixes.len()).map(|rank| edge(rank + 1) - edge(rank)).collect();
            let mut output = fresh();
            world.reduce_scatter(input, &mut output, &counts, op)?;
            assert!(output[..counts[rank]] == total[edge(rank)..edge(rank + 1)]);
            Ok(())
        });
    }

    #[test]
    fn every_rank_gets_the_same_floating_point_bits((ranks, count, _) in shape()) {
        job(ranks as u32, move |universe| {
            let world = universe.world();
            let mut sums: Vec<f64> = input_of(world.rank(), count).iter().map(|&word| (word % 999) as f64 / (word >> 50) as f64).collect();
            world.allreduce(None, &mut sums, Operation::Sum)?;
            let mut at_first = sums.clone();
            world.broadcast(&mut at_first, 0)?;
            assert!(sums.iter().zip(at_first).all(|(own, first)| own.to_bits() == first.to_bits()));
            Ok(())
        });
    }

    #[test]
    fn blocks_land_where_they_belong((ranks, count, root) in shape(), in_place: bool) {
        job(ranks as u32, move |universe| {
            // Reversed ranks and unlike context ids, so that neither can be taken for granted.
            let _extra = (0..universe.world().rank() % 3).map(|_| universe.alone().duplicate()).collect::<Result<Vec<_>, _>>()?;
            let comm = universe.world().split(Some(0), -universe.world().rank())?.unwrap();
            assert_eq!(comm.rank(), ranks - 1 - universe.world().rank());
            let (rank, size) = (comm.rank() as usize, ranks as usize);
            let joined = |seed: &dyn Fn(usize) -> usize| (0..size).flat_map(|other| pattern(seed(other), count)).collect::<Vec<u8>>();
            let (own, all) = (pattern(rank, count), joined(&|other| other));

            let mut copy = if comm.rank() == root { all.clone() } else { vec![0; all.len()] };
            comm.broadcast(&mut copy, root)?;
            assert!(copy == all);

            let mut room = vec![0u8; count];
            comm.scatter(Some((&all).into()), Some((&mut room).into()), root)?;
            assert!(room == own);

            copy.fill(0);
            comm.gather(Some((&own).into()), Some((&mut copy).into()), root)?;
            assert!(copy == if comm.rank() == root { all.clone() } else { vec![0; all.len()] });

            copy.fill(0);
            if in_place {
                copy[rank * count..][..count].copy_from_slice(&own);
            }
            comm.allgather((!in_place).then(|| (&own).into()), &mut copy)?;
            assert!(copy == all);

            let outgoing = joined(&|other| rank * 3 + other);
            let mut incoming = outgoing.clone();
            comm.alltoall((!in_place).then(|| (&outgoing).into()), &mut incoming)?;
            assert!(incoming == joined(&|other| other * 3 + rank));
            Ok(())
        });
    }
}
