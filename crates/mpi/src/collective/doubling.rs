//! Recursive doubling: in step k a rank talks to one that is 2ᵏ places away. Operands keep rank order.
//!
//! Cost for p ranks and n bytes: ⌈log₂ p⌉(α + nβ); an allreduce adds one more such step where p
//! is no power of two. For an allgather of n bytes in all, ⌈log₂ p⌉α + nβ and a local copy.

use super::blocks::Blocks;
use super::team::Team;
use crate::reducer::Reducer;
use crate::region::{Region, Side};

pub async fn allreduce(team: &Team<'_>, reducer: &Reducer<'_>, input: &Region, output: &Region) {
    // The first ranks pair up, and the odd one of each pair sits out, which leaves a power of two.
    let steps = team.size.ilog2();
    let pairs = team.size - (1 << steps);
    let is_paired = team.rank < 2 * pairs;
    if is_paired && team.rank % 2 == 1 {
        team.send(team.rank - 1, input).await;
        return team.receive(team.rank - 1, output).await;
    }
    let mut sum = input;
    if is_paired {
        team.receive_combined(team.rank + 1, Side::Right, reducer, input, output).await;
        sum = output;
    }
    // A sum cannot be overwritten while it is being sent, so two buffers take turns.
    let spare = if steps > 1 || sum.is_same(output) {
        Region::scratch(output.len())
    } else {
        Region::EMPTY
    };
    let place = if is_paired { team.rank / 2 } else { team.rank - pairs };
    for step in 0..steps {
        let other_place = place ^ (1 << step);
        let partner = other_place + other_place.min(pairs);
        let is_spares_turn = sum.is_same(output) || (step == 0 && steps.is_multiple_of(2));
        let target = if is_spares_turn { &spare } else { output };
        let sending = team.send(partner, sum);
        team.receive_combined(partner, Side::of(partner, team.rank), reducer, sum, target).await;
        sending.await;
        sum = target;
    }
    output.copy_from(sum);
    if is_paired {
        team.send(team.rank + 1, output).await;
    }
}

/// As [`super::select::scan`].
pub async fn scan(team: &Team<'_>, reducer: &Reducer<'_>, sum: &Region, below: Option<&Region>) {
    let incoming = Region::scratch(sum.len());
    for distance in (0..team.size.next_power_of_two().ilog2()).map(|step| 1 << step) {
        let receiving =
            team.rank.checked_sub(distance).map(|from| team.start_receive(from, &incoming));
        if team.rank + distance < team.size {
            team.send(team.rank + distance, sum).await;
        }
        let Some(receiving) = receiving else { continue };
        receiving.await;
        reducer.combine(sum, sum, &incoming, Side::Left);
        match below {
            Some(below) if distance == 1 => below.copy_from(&incoming),
            Some(below) => reducer.combine(below, below, &incoming, Side::Left),
            None => {}
        }
    }
}

/// Bruck's allgather. Each rank starts with its own block, and ends with all.
pub async fn allgather(team: &Team<'_>, blocks: &Blocks) {
    // Scratch holds the blocks in order round the ring from this rank's own.
    let in_order = |place: usize| blocks.get(team.after(team.rank, place));
    let mut starts = vec![0];
    for place in 0..team.size {
        starts.push(starts[place] + in_order(place).len());
    }
    let scratch = Region::scratch(starts[team.size]);
    let span = |first: usize, count: usize| scratch.slice(starts[first]..starts[first + count]);
    span(0, 1).copy_from(&in_order(0));
    let mut held = 1;
    while held < team.size {
        let count = held.min(team.size - held);
        team.send_receive(
            team.before(team.rank, held),
            &span(0, count),
            team.after(team.rank, held),
            &span(held, count),
        )
        .await;
        held += count;
    }
    for place in 1..team.size {
        in_order(place).copy_from(&span(place, 1));
    }
}
