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
    let own = if output.len() == 0 { Region::EMPTY } else { Region::scratch(output.len()) };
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
        let member = |place: usize| first + place * stride;
        let mut sending: [Option<Pending<'_>>; RADIX] = Default::default();
        if is_top {
            // The sum is written while this is still being sent.
            own.copy_from(output);
            for other in (1..count).map(|distance| (place + distance) % count) {
                sending[other] = Some(team.send(member(other), &own));
            }
        }
        if place != 0 {
            team.receive(first, output).await;
        }
        for other in 1..count {
            match reducer {
                Some(reducer) if other == place => {
                    reducer.combine(output, output, &own, Side::Right)
                }
                Some(reducer) => {
                    team.receive_combined(member(other), Side::Right, reducer, output, output).await
                }
                None if other == place => {}
                None => team.receive(member(other), output).await,
            }
        }
        for send in sending.iter_mut().flatten() {
            send.await;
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
