//! The limits and promises that C programs cannot easily see.

use crate::{job, pattern};
use muster_mpi::{
    Buffer, BufferMut, Datatype, Destination, EAGER_LIMIT, Element, ErrorClass, SendMode,
    UNEXPECTED_LIMIT, Universe,
};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn senders_keep_their_bytes_once_the_receiver_holds_its_limit() {
    const MESSAGES: usize = 2 * UNEXPECTED_LIMIT / EAGER_LIMIT;
    job(2, |universe| {
        let world = universe.world();
        let data = pattern(1, EAGER_LIMIT);
        if world.rank() == 1 {
            // This takes in every envelope, and receives none.
            world.barrier()?;
            world.barrier()?;
            let mut room = vec![0u8; EAGER_LIMIT];
            for _ in 0..MESSAGES {
                world.receive(&mut room, 0, 0)?;
                assert!(room == data);
            }
            return Ok(());
        }
        world.scope(|scope| {
            let sends =
                (0..MESSAGES).map(|_| scope.send(&data, 1, 0)).collect::<Result<Vec<_>, _>>()?;
            world.barrier()?;
            let left = sends.iter().filter(|send| send.test().is_some()).count() * EAGER_LIMIT;
            assert!(
                (UNEXPECTED_LIMIT - EAGER_LIMIT..=UNEXPECTED_LIMIT + (2 << 20)).contains(&left),
                "{left} bytes left"
            );
            world.barrier()
        })
    });
}

#[test]
fn ranks_that_stay_away_cannot_hold_up_messages_to_another() {
    const ABSENT: i32 = 40;
    let delivered = Barrier::new(ABSENT as usize + 1);
    job(ABSENT as u32 + 2, move |universe| {
        let world = universe.world();
        let data = pattern(2, EAGER_LIMIT);
        match world.rank() {
            0 => {
                return world.scope(|scope| {
                    (1..world.size())
                        .rev()
                        .try_for_each(|rank| scope.send(&data, rank, 0).map(drop))
                });
            }
            1 => {}
            _ => drop(delivered.wait()),
        }
        let mut room = vec![0u8; EAGER_LIMIT];
        world.receive(&mut room, 0, 0)?;
        assert!(room == data);
        if world.rank() == 1 {
            delivered.wait();
        }
        Ok(())
    });
}

#[test]
fn a_send_that_waits_for_its_match_can_be_cancelled() {
    job(2, |universe| {
        let world = universe.world();
        let long = pattern(3, EAGER_LIMIT + 1);
        if world.rank() == 0 {
            world.scope(|scope| {
                for send in [
                    scope.send(&long, 1, 0)?,
                    scope.send_with(SendMode::Synchronous, &long[..9], 1, 0)?,
                ] {
                    send.cancel();
                    assert!(send.wait()?.cancelled);
                }
                Ok(())
            })?;
        }
        world.barrier()?;
        assert_eq!(world.try_probe(0, 0)?, None);
        Ok(())
    });
}

#[test]
fn a_scope_that_fails_calls_off_its_receives() {
    job(1, |universe| {
        let world = universe.world();
        let (mut abandoned, mut wanted) = ([0], [0]);
        let failed = world.scope(|scope| {
            scope.receive(&mut abandoned, 0, 0)?;
            scope.send(&[1], 5, 0).map(drop)
        });
        assert_eq!(
            failed.unwrap_err().to_string(),
            "the destination is rank 5, but the communicator has only rank 0"
        );
        world.send_receive(&[9], 0, 0, &mut wanted, 0, 0)?;
        assert_eq!((abandoned, wanted), ([0], [9]));
        Ok(())
    });
}

#[test]
fn a_typed_buffer_must_lie_inside_its_slice() -> muster_mpi::Result<()> {
    let column = Datatype::vector(3, 1, 2, i32::datatype())?;
    let (matrix, mut copy) = ([1, 2, 3, 4, 5], [0; 5]);
    let universe = Universe::init()?;
    universe.world().send_receive(
        Buffer::typed(&matrix, 1, &column)?,
        0,
        0,
        BufferMut::typed(&mut copy, 1, &column)?,
        0,
        0,
    )?;
    assert_eq!(copy, [1, 0, 3, 0, 5]);
    assert_eq!(
        Buffer::typed(&matrix[1..], 1, &column).err().map(|error| error.class()),
        Some(ErrorClass::Buffer)
    );
    universe.finalize()
}

#[test]
fn buffered_sends_move_the_earlier_ones() {
    let arrived = AtomicBool::new(false);
    job(2, move |universe| {
        let (world, mut data) = (universe.world(), pattern(4, 4 * EAGER_LIMIT));
        if world.rank() == 1 {
            world.receive(&mut data, 0, 0)?;
            arrived.store(true, Ordering::Release);
            return Ok(());
        }
        universe.send_buffer().attach(usize::MAX)?;
        world.send_with(SendMode::Buffered, &data, 1, 0)?;
        while !arrived.load(Ordering::Acquire) {
            world.send_with(SendMode::Buffered, &data[..0], 0, 1)?;
            std::thread::yield_now();
        }
        Ok(())
    });
}

/// Rank 9 owes more replies than a ring holds, to a rank that is not its neighbour in the last barrier.
#[test]
fn a_job_ends_while_replies_to_freed_sends_are_owed() {
    const SENDS: usize = 5000;
    let (sent, received) = (Barrier::new(2), Barrier::new(2));
    job(10, move |universe| {
        let world = universe.world();
        if world.rank() == 1 {
            for _ in 0..SENDS {
                // SAFETY: the data is static.
                drop(unsafe {
                    world.start_send(SendMode::Synchronous, (&[7]).into(), Destination::Rank(9), 0)
                }?);
            }
            world.send(&[0], 9, 1)?;
            sent.wait();
            received.wait();
        } else if world.rank() == 9 {
            world.receive(&mut [0], 1, 1)?;
            sent.wait();
            (0..SENDS).try_for_each(|_| world.receive(&mut [0], 1, 0).map(drop))?;
            received.wait();
        }
        Ok(())
    });
}
