//! Matching order from end to end, across every protocol.

use crate::{job, job_on_hosts, pattern, seeded};
use muster_mpi::{EAGER_LIMIT, SendMode, Source, TagFilter};
use proptest::prelude::*;

#[derive(Clone, Debug)]
struct Message {
    sender: i32,
    tag: i32,
    length: usize,
    mode: SendMode,
}

fn message() -> impl Strategy<Value = Message> {
    let length =
        prop_oneof![8 => 0..50usize, 4 => 50..20_000usize, 1 => EAGER_LIMIT - 2..EAGER_LIMIT + 3];
    let mode = prop_oneof![4 => Just(SendMode::Standard), 1 => Just(SendMode::Synchronous)];
    (0..3, 0..3, length, mode).prop_map(|(sender, tag, length, mode)| Message {
        sender,
        tag,
        length,
        mode,
    })
}

proptest! {
    #![proptest_config(seeded(32))]

    /// Ranks 0 to 2 send to rank 3. Each receive is aimed at some message that is left, and must get
    /// the oldest one that it fits from whichever sender it matched.
    #[test]
    fn no_message_overtakes_another_from_its_sender(
        plan in prop::collection::vec((message(), any::<prop::sample::Index>(), any::<[bool; 2]>()), 1..300),
        hosts in prop::collection::vec(0..2u32, 4),
    ) {
        job_on_hosts(hosts, move |universe| {
            let world = universe.world();
            let mut left: Vec<(usize, &Message)> = plan.iter().map(|step| &step.0).enumerate().collect();
            if world.rank() != 3 {
                left.retain(|(_, message)| message.sender == world.rank());
                let data: Vec<_> = left.iter().map(|(number, message)| pattern(*number, message.length)).collect();
                return world.scope(|scope| {
                    let mut sends = left.iter().zip(&data);
                    sends.try_for_each(|((_, message), data)| scope.send_with(message.mode, data, 3, message.tag).map(drop))
                });
            }
            let mut room = vec![0u8; EAGER_LIMIT + 3];
            for (_, aim, [any_source, any_tag]) in &plan {
                let aim = aim.get(&left).1;
                let from = if *any_source { Source::Any } else { Source::Rank(aim.sender) };
                let tag = if *any_tag { TagFilter::Any } else { TagFilter::Exactly(aim.tag) };
                let status = world.receive(&mut room, from, tag)?;
                assert!(*any_source || status.source == from);
                let fits = |message: &Message| status.source == message.sender.into() && (*any_tag || message.tag == aim.tag);
                let (number, oldest) = left.remove(left.iter().position(|(_, message)| fits(message)).unwrap());
                assert_eq!((status.tag, status.bytes), (oldest.tag.into(), oldest.length));
                assert!(room[..status.bytes] == pattern(number, oldest.length));
            }
            Ok(())
        });
    }

    /// All receives are posted before any send, so the n-th with a tag must get the n-th message with it.
    #[test]
    fn posted_receives_are_filled_in_their_order(
        (messages, posting_order) in prop::collection::vec(message(), 1..300).prop_flat_map(|messages| {
            let tags: Vec<i32> = messages.iter().map(|message| message.tag).collect();
            (Just(messages), Just(tags).prop_shuffle())
        }),
    ) {
        job(2, move |universe| {
            let world = universe.world();
            if world.rank() == 0 {
                world.barrier()?;
                let mut sends = messages.iter().enumerate();
                return sends.try_for_each(|(number, message)| world.send_with(message.mode, &pattern(number, message.length), 1, message.tag));
            }
            let mut left: Vec<_> = messages.iter().enumerate().collect();
            let next_with = |tag: &i32| left.remove(left.iter().position(|(_, message)| message.tag == *tag).unwrap());
            let expected: Vec<_> = posting_order.iter().map(next_with).map(|(number, message)| pattern(number, message.length)).collect();
            let mut rooms: Vec<_> = expected.iter().map(|data| vec![0u8; data.len()]).collect();
            world.scope(|scope| {
                for (room, &tag) in rooms.iter_mut().zip(&posting_order) {
                    scope.receive(room, if tag == 0 { Source::Any } else { Source::Rank(0) }, tag)?;
                }
                world.barrier()
            })?;
            assert!(rooms == expected);
            Ok(())
        });
    }
}
