//! Short data through a wide tree, whose few top ranks all tell each other. Operands keep rank order.
//!
//! Every step makes a rank wait, which is dear when ranks share cores, and a wide tree has few.
//! Cost for p ranks, n bytes and radix k: 2⌈log_k p⌉ - 1 steps of (k - 1)(α + nβ). It connects
//! about 2p pairs.

use super::team::{Pending, Team};
use crate::reducer::Reducer;
use crate::region::{Region, Side};

pub const RADIX: usize = 8;

/// With no reducer and empty regions, this is a barrier.
pub async fn allreduce(
    team: &Team<'_>,
    reducer: Option<&Reducer<'_>>,
    input: &Region,
    output: &Region,
) {
    let length = output.len();
    let scratch = if length == 0 { Region::EMPTY } else { Region::scratch(RADIX * length) };
    let slot = |place: usize| scratch.slice(place * length..(place + 1) * length);
    output.copy_from(input);

    // A circle is up to RADIX ranks, `stride` apart. Only the first of each goes on to the next level.
    let mut stride = 1;
    loop {
        let (is_top, place) = (stride * RADIX >= team.size, team.rank / stride % RADIX);
        let first = team.rank - place * stride;
        if !is_top && place != 0 {
            team.send(first, output).await;
            team.receive(first, output).await;
            break;
        }
        let count = RADIX.min((team.size - first).div_ceil(stride));
        let others = || (0..count).filter(|&other| other != place);
        let mut pending: [Option<Pending<'_>>; 2 * RADIX] = Default::default();
        if is_top {
            others().for_each(|other| {
                pending[RADIX + other] = Some(team.send(first + other * stride, output))
            });
        }
        others().for_each(|other| {
            pending[other] = Some(team.receive(first + other * stride, &slot(other)))
        });
        for transfer in pending.iter_mut().flatten() {
            transfer.await;
        }
        if let Some(reducer) = reducer {
            if place != 0 {
                slot(place).copy_from(output);
                output.copy_from(&slot(0));
            }
            (1..count).for_each(|other| reducer.combine(output, output, &slot(other), Side::Right));
        }
        if is_top {
            break;
        }
        stride *= RADIX;
    }
    while stride > 1 {
        stride /= RADIX;
        for child in (1..RADIX)
            .map(|place| team.rank + place * stride)
            .take_while(|&child| child < team.size)
        {
            team.send(child, output).await;
        }
    }
}
