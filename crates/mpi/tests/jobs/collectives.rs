//! Collectives against their definitions, at rank counts and lengths that reach every algorithm.

use crate::{job_on_hosts, pattern, seeded};
use muster_mpi::{Buffer, BufferMut, Datatype, ErrorClass, Op, Operation, UserFunction};
use proptest::collection::vec;
use proptest::prelude::*;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// Each rank's host: one for all, one for each, or uneven hosts whose ranks are adjacent or mingled.
fn hosts() -> impl Strategy<Value = Vec<u32>> {
    let mingled = || (2..9u32).prop_flat_map(|hosts| vec(0..hosts, 2..=14));
    let adjacent = mingled().prop_map(|mut hosts| {
        hosts.sort();
        hosts
    });
    let alone = (2..=11u32).prop_map(|ranks| (0..ranks).collect());
    prop_oneof![3 => vec(Just(0), 1..=13), 1 => alone, 2 => adjacent, 2 => mingled()]
}

/// Each rank's host, elements for each, and a root.
fn shape() -> impl Strategy<Value = (Vec<u32>, usize, i32)> {
    let few_ranks = (hosts(), prop_oneof![0..70usize, 70..4000usize, 8000..90_000usize]);
    let many_ranks = (1..4u32).prop_flat_map(|hosts| (vec(0..hosts, 60..=75), 0..70usize));
    prop_oneof![12 => few_ranks, 1 => many_ranks].prop_flat_map(|(hosts, count)| {
        let roots = 0..hosts.len() as i32;
        (Just(hosts), Just(count), roots)
    })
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

fn data<'a>(blocks: &'a [Vec<u8>], datatype: &'a Datatype) -> Vec<Buffer<'a>> {
    let stride = datatype.extent() as usize;
    blocks
        .iter()
        .map(|block| Buffer::typed(block, block.len() / stride, datatype).unwrap())
        .collect()
}

fn rooms<'a>(blocks: &'a mut [Vec<u8>], datatype: &'a Datatype) -> Vec<BufferMut<'a>> {
    let room = |block: &'a mut Vec<u8>| {
        let count = block.len() / datatype.extent() as usize;
        BufferMut::typed(block, count, datatype).unwrap()
    };
    blocks.iter_mut().map(room).collect()
}

#[test]
fn a_block_that_is_too_long_for_its_room_names_its_sender_on_another_host() {
    job_on_hosts(vec![0, 0, 1, 1, 2, 2], |universe| {
        let (world, mut all) = (universe.world(), [0u8; 12]);
        let own = vec![1u8; if world.rank() == 5 { 3 } else { 2 }];
        let outcome = world.gather(Some((&own).into()), Some((&mut all).into()), 1);
        if world.rank() != 1 {
            return outcome;
        }
        let error = outcome.unwrap_err();
        assert_eq!(error.class(), ErrorClass::Truncate);
        assert!(error.to_string().contains("rank 5 sent 3 bytes"), "{error}");
        Ok(())
    });
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn reductions_combine_in_rank_order((hosts, count, root) in shape(), is_sum: bool, in_place: bool) {
        let ranks = hosts.len() as i32;
        let combine = if is_sum { u64::wrapping_add } else { compose };
        let mut prefixes = vec![input_of(0, count)];
        for rank in 1..ranks {
            let below = &prefixes[rank as usize - 1];
            prefixes.push(below.iter().zip(input_of(rank, count)).map(|(&left, right)| combine(left, right)).collect());
        }
        job_on_hosts(hosts, move |universe| {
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
    fn every_rank_gets_the_same_floating_point_bits_every_time((hosts, count, _) in shape()) {
        job_on_hosts(hosts, move |universe| {
            let world = universe.world();
            // Sums that round, zeros of both signs, infinities that cancel, and NaNs with payloads.
            let number = |(index, &word): (usize, &u64)| match (index % 4, word >> 20 & 3) {
                (0, _) => (word % 999) as f64 / (word >> 50) as f64,
                (1, sign) => f64::from_bits(sign << 63),
                (2, sign) => f64::from_bits(sign << 63 | f64::INFINITY.to_bits()),
                (_, 0) => 1.0,
                _ => f64::from_bits(word | f64::NAN.to_bits()),
            };
            let own: Vec<f64> = input_of(world.rank(), count).iter().enumerate().map(number).collect();
            for operation in [Operation::Sum, Operation::Product, Operation::Minimum] {
                let (mut result, mut again) = (vec![0.0f64; count], own.clone());
                world.allreduce(Some((&own).into()), &mut result, operation)?;
                world.allreduce(None, &mut again, operation)?;
                world.broadcast(&mut again, world.size() - 1)?;
                assert!(result.iter().zip(again).all(|(own, last)| own.to_bits() == last.to_bits()));
            }
            Ok(())
        });
    }

    #[test]
    fn blocks_of_unlike_lengths_and_types_land_where_they_belong((hosts, count, root) in shape(), in_place: bool) {
        job_on_hosts(hosts, move |universe| {
            let (world, root_rank) = (universe.world(), root as usize);
            let (rank, size) = (world.rank() as usize, world.size() as usize);
            let length = |one: usize, other: usize| [count / 2, 0, 3, count / 8][(one * other + one + other) % 4];
            let block = |from: usize, to: usize| pattern(from * 5 + to, length(from, to));
            // Odd ranks keep a gap after every byte.
            let stride = 1 + rank % 2;
            let datatype = Datatype::resized(Datatype::byte(), 0, stride as isize)?;
            let spread = |bytes: Vec<u8>| bytes.iter().flat_map(|&byte| [byte, 7].into_iter().take(stride)).collect::<Vec<u8>>();
            let each = |block: &dyn Fn(usize) -> Vec<u8>| (0..size).map(|other| spread(block(other))).collect::<Vec<_>>();
            let blank = |block: &dyn Fn(usize) -> Vec<u8>| each(&|other| vec![0; block(other).len()]);
            let (to_root, from_root) = (|other| block(other, root_rank), |other| block(root_rank, other));

            let (mut all, own) = (blank(&to_root), each(&to_root));
            world.gather_varying(Some(data(&own, &datatype)[rank]), Some(&mut rooms(&mut all, &datatype)), root)?;
            assert!(rank != root_rank || all == own);

            let mut all = blank(&to_root);
            if in_place {
                all[rank].clone_from(&own[rank]);
            }
            world.allgather_varying((!in_place).then(|| data(&own, &datatype)[rank]), &mut rooms(&mut all, &datatype))?;
            assert!(all == own);

            let (mut all, dealt) = (blank(&from_root), each(&from_root));
            world.scatter_varying(Some(&data(&dealt, &datatype)), Some(rooms(&mut all, &datatype).remove(rank)), root)?;
            assert!(all[rank] == dealt[rank]);

            let outgoing = each(&|other| block(rank, other));
            let (mut incoming, blocks) = (outgoing.clone(), data(&outgoing, &datatype));
            world.alltoall_varying((!in_place).then_some(&blocks), &mut rooms(&mut incoming, &datatype))?;
            assert!(incoming == each(&|other| block(other, rank)));
            Ok(())
        });
    }

    #[test]
    fn no_rank_leaves_a_barrier_before_all_have_entered(hosts in hosts()) {
        let entries = AtomicI32::new(0);
        job_on_hosts(hosts, move |universe| {
            for round in 1..=5 {
                entries.fetch_add(1, SeqCst);
                universe.world().barrier()?;
                assert!(entries.load(SeqCst) >= round * universe.world().size());
            }
            Ok(())
        });
    }

    #[test]
    fn blocks_land_where_they_belong((hosts, count, root) in shape(), in_place: bool) {
        let ranks = hosts.len() as i32;
        job_on_hosts(hosts, move |universe| {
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
