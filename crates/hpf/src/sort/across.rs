//! Sorts keys over all ranks: each sorts its own, all find the exact keys at which the shares part, and each merges
//! the pieces that it is sent. Equal keys are parted by their ranks, so every share is exact however they repeat.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::radix::{self, End};
use crate::network::{Combining, Team};
use crate::store::Store;
use crate::{Kind, Result};

/// Rank `r` gets the keys from position `bounds[r]` to the next.
pub fn sort<const WIDTH: usize>(team: &Team, mut store: Store, bounds: &[u64]) -> Result<Store>
where
    [u64; WIDTH]: Pod,
{
    let mut pieces = Store::new(store.len());
    if radix::sort::<WIDTH>(cast_slice_mut(&mut store), cast_slice_mut(&mut pieces), 0)
        == End::Spare
    {
        std::mem::swap(&mut pieces, &mut store);
    }
    if team.size() == 1 {
        return Ok(store);
    }
    let cuts = cuts::<WIDTH>(team, cast_slice(&store), bounds)?;
    let sent = Vec::from_iter(cuts.windows(2).map(|it| (it[1] - it[0]) * WIDTH));
    let received = team.swap_counts(&sent)?;
    pieces = pieces.reused(received.iter().sum::<usize>() * 8);
    team.exchange_in_turn(Kind::I64, &store, &sent, &mut pieces, &received)?;

    let mut lengths =
        Vec::from_iter(received.into_iter().filter(|&words| words > 0).map(|words| words / WIDTH));
    store = store.reused(pieces.len());
    while lengths.len() > 1 {
        let (mut from, mut to) =
            (cast_slice::<u8, [u64; WIDTH]>(&pieces), cast_slice_mut(&mut store));
        for pair in lengths.chunks(2) {
            let length = pair.iter().sum();
            let (first, second) =
                from.split_off(..length).expect("the lengths add up").split_at(pair[0]);
            merge(first, second, to.split_off_mut(..length).expect("the lengths add up"));
        }
        lengths = lengths.chunks(2).map(|pair| pair.iter().sum()).collect();
        std::mem::swap(&mut pieces, &mut store);
    }
    Ok(pieces)
}

/// Without a branch, which would be guessed wrong half the time.
#[inline(always)]
fn is_less<const WIDTH: usize>(a: &[u64; WIDTH], b: &[u64; WIDTH]) -> bool {
    a.iter().zip(b).rev().fold(false, |is_less, (a, b)| (a < b) | (a == b) & is_less)
}

/// Where this rank's sorted keys are cut, from 0 to their number.
fn cuts<const WIDTH: usize>(
    team: &Team,
    keys: &[[u64; WIDTH]],
    bounds: &[u64],
) -> Result<Vec<usize>> {
    // Bit by bit, the greatest key that has no more than its bound below it.
    let targets = &bounds[1..bounds.len() - 1];
    let mut splitters = vec![[0; WIDTH]; targets.len()];
    let below = |splitter: &[u64; WIDTH]| keys.partition_point(|key| is_less(key, splitter)) as u64;
    for (word, bit) in
        (0..WIDTH).flat_map(|word| (0..u64::BITS).rev().map(move |bit| (word, 1 << bit)))
    {
        splitters.iter_mut().for_each(|it| it[word] |= bit);
        let mut counts = Vec::from_iter(splitters.iter().map(below));
        team.allreduce(&mut counts, Combining::Sum)?;
        for (splitter, _) in
            splitters.iter_mut().zip(counts.iter().zip(targets)).filter(|(_, it)| it.0 > it.1)
        {
            splitter[word] &= !bit;
        }
    }
    let own_below = Vec::from_iter(splitters.iter().map(below));
    let up_to =
        splitters.iter().map(|splitter| keys.partition_point(|key| !is_less(splitter, key)) as u64);
    let own_equal = Vec::from_iter(up_to.zip(&own_below).map(|(up_to, below)| up_to - below));
    let (mut all_below, mut equal_so_far) = (own_below.clone(), own_equal.clone());
    team.allreduce(&mut all_below, Combining::Sum)?;
    team.running_sum(&mut equal_so_far)?;
    let cut = |it: usize| {
        let lacking =
            (targets[it] - all_below[it]).saturating_sub(equal_so_far[it] - own_equal[it]);
        (own_below[it] + lacking.min(own_equal[it])) as usize
    };
    Ok([0].into_iter().chain((0..targets.len()).map(cut)).chain([keys.len()]).collect())
}

/// From both ends at once while neither input can run out, since each step must wait for the one before it.
fn merge<const WIDTH: usize>(
    mut first: &[[u64; WIDTH]],
    mut second: &[[u64; WIDTH]],
    mut all: &mut [[u64; WIDTH]],
) {
    while let steps @ 1.. = first.len().min(second.len()) / 2 {
        let (front, rest) = all.split_at_mut(steps);
        let (middle, back) = rest.split_at_mut(rest.len() - steps);
        let (mut low, mut high) = ([0, 0], [first.len() - 1, second.len() - 1]);
        for (least, greatest) in front.iter_mut().zip(back.iter_mut().rev()) {
            let (a, b) = (first[low[0]], second[low[1]]);
            let takes_second = is_less(&b, &a);
            *least = std::hint::select_unpredictable(takes_second, b, a);
            low = [low[0] + usize::from(!takes_second), low[1] + usize::from(takes_second)];
            let (a, b) = (first[high[0]], second[high[1]]);
            let takes_first = is_less(&b, &a);
            *greatest = std::hint::select_unpredictable(takes_first, a, b);
            high = [high[0] - usize::from(takes_first), high[1] - usize::from(!takes_first)];
        }
        (first, second, all) = (&first[low[0]..high[0] + 1], &second[low[1]..high[1] + 1], middle);
    }
    // One has at most a single key left.
    let (few, many) = if first.len() < second.len() { (first, second) } else { (second, first) };
    let (before, after) =
        many.split_at(few.first().map_or(0, |only| many.partition_point(|key| is_less(key, only))));
    for part in [before, few, after] {
        all.split_off_mut(..part.len()).expect("it has room for both").copy_from_slice(part);
    }
}
