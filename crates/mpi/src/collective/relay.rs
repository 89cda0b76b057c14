//! A long allreduce in which each piece goes twice round the ring: once to gather its sum, and once
//! to deliver it. A rank works on a piece where it lies in shared memory, and passes that memory on.
//!
//! Cost for p ranks and n bytes: 2nβ(p - 1)/p, with half the copying of `ring`'s two algorithms.

use super::blocks::Blocks;
use super::team::{Team, all};
use crate::engine::WHOLE_LIMIT;
use crate::region::Region;
use muster_datatype::Kernel;
use std::ops::Range;

/// `inputs` and `sums` may be the same.
pub async fn allreduce(team: &Team<'_>, kernel: Kernel, inputs: &Blocks, sums: &Blocks) {
    let (next, previous) = (team.after(team.rank, 1), team.before(team.rank, 1));
    let first = inputs.get(team.rank);
    let mut sending: Vec<_> =
        pieces(&first, kernel).map(|piece| team.send(next, &first.slice(piece))).collect();
    let (last_sum, last_step) = (team.size - 1, 2 * (team.size - 1));
    for step in 1..=last_step {
        let block = team.before(team.rank, step % team.size);
        let (input, sum) = (inputs.get(block), sums.get(block));
        for piece in pieces(&sum, kernel) {
            let (input, sum) = (input.slice(piece.clone()), sum.slice(piece));
            if step == last_step {
                team.receive(previous, &sum).await;
                continue;
            }
            let work = |passing: &mut [u8]| match step.cmp(&last_sum) {
                std::cmp::Ordering::Less => input.fold_into(passing, kernel, None),
                std::cmp::Ordering::Equal => input.fold_into(passing, kernel, Some(&sum)),
                std::cmp::Ordering::Greater => sum.write(0, passing),
            };
            sending.extend(team.relay(previous, next, sum.len(), work).await);
        }
    }
    all(sending).await;
}

fn pieces(block: &Region, kernel: Kernel) -> impl Iterator<Item = Range<usize>> + use<> {
    let (length, piece_bytes) = (block.len(), WHOLE_LIMIT - WHOLE_LIMIT % kernel.element_size());
    (0..length).step_by(piece_bytes).map(move |start| start..length.min(start + piece_bytes))
}
