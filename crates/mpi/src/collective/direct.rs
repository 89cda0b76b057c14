//! Each block goes straight from its owner to its user.
//!
//! Cost for p ranks and blocks of n bytes: one step, and (p - 1)(α + nβ) at the root, or at every
//! rank where all send. α is the cost of a message, and β of a byte.

use super::blocks::Blocks;
use super::team::{Team, all};
use crate::region::Region;

/// An exchange with many ranks has this many peers under way at a time.
const WINDOW: usize = 32;

fn others(team: &Team<'_>) -> impl Iterator<Item = usize> {
    (1..team.size).map(|distance| team.after(team.rank, distance))
}

/// With no `data`, the root's block is in place.
pub async fn gather(team: &Team<'_>, data: Option<&Region>, rooms: &Blocks, root: usize) {
    if team.rank != root {
        return team.send(root, data.unwrap_or(&Region::EMPTY)).await;
    }
    let receiving = others(team).map(|rank| team.start_receive(rank, &rooms.get(rank))).collect();
    if let Some(data) = data {
        team.copy(data, &rooms.get(root));
    }
    all(receiving).await;
}

/// With no `room`, the root's block stays in place.
pub async fn scatter(team: &Team<'_>, data: &Blocks, room: Option<&Region>, root: usize) {
    if team.rank != root {
        return team.receive(root, room.unwrap_or(&Region::EMPTY)).await;
    }
    let sending = others(team).map(|rank| team.send(rank, &data.get(rank))).collect();
    if let Some(room) = room {
        team.copy(&data.get(root), room);
    }
    all(sending).await;
}

/// Sends `data(rank)` to each other rank, and fills `rooms` from them. Both ends know which blocks
/// are empty; those are not sent, so that a sparse exchange connects only the pairs that talk.
pub async fn exchange(team: &Team<'_>, data: impl Fn(usize) -> Region, rooms: &Blocks) {
    for first in (1..team.size).step_by(WINDOW) {
        let distances = first..team.size.min(first + WINDOW);
        let mut pending = Vec::with_capacity(2 * distances.len());
        for to in distances.clone().map(|distance| team.after(team.rank, distance)) {
            pending.extend(
                Some(data(to)).filter(|block| block.len() > 0).map(|block| team.send(to, &block)),
            );
        }
        for from in distances.map(|distance| team.before(team.rank, distance)) {
            pending.extend(
                Some(rooms.get(from))
                    .filter(|room| room.len() > 0)
                    .map(|room| team.start_receive(from, &room)),
            );
        }
        all(pending).await;
    }
}

/// [`exchange`] between the two ranks of a team, which do `meanwhile` as the blocks travel.
#[inline(always)]
pub async fn pair(team: &Team<'_>, data: &Region, room: &Region, meanwhile: impl FnOnce()) {
    let other = 1 - team.rank;
    let sending = (data.len() > 0).then(|| team.send(other, data));
    meanwhile();
    if room.len() > 0 {
        team.receive(other, room).await;
    }
    if let Some(sending) = sending {
        sending.await;
    }
}

/// An exchange in which each block is replaced by the one that comes back. It holds one block aside
/// at a time, and takes p steps.
pub async fn swap(team: &Team<'_>, blocks: &Blocks) {
    for step in 0..team.size {
        let partner = team.before(step, team.rank);
        let block = blocks.get(partner);
        if partner != team.rank && block.len() > 0 {
            team.send_receive(partner, &block.duplicate(), partner, &block).await;
        }
    }
}

/// Sends and receives any blocks, each with its rank. Those of one pair of ranks match in order.
pub async fn transfer(
    team: &Team<'_>,
    sends: impl Iterator<Item = (usize, Region)>,
    receives: impl Iterator<Item = (usize, Region)>,
) {
    let mut pending: Vec<_> = sends.map(|(to, data)| team.send(to, &data)).collect();
    pending.extend(receives.map(|(from, room)| team.start_receive(from, &room)));
    all(pending).await;
}
