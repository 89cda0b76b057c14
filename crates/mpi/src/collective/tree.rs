//! A binomial tree to or from a root.
//!
//! Cost for p ranks and n bytes: ⌈log₂ p⌉(α + nβ). To scatter or gather shares of n bytes in all,
//! ⌈log₂ p⌉α + nβ(p - 1)/p.

use super::blocks::Shares;
use super::team::{Team, all};
use crate::reducer::Reducer;
use crate::region::{Region, Side};

/// The rank's parent, and its children from the nearest to the farthest.
pub fn relatives(
    team: &Team<'_>,
    root: usize,
) -> (Option<usize>, impl DoubleEndedIterator<Item = usize>) {
    let place = team.before(team.rank, root);
    let parent = (place != 0).then(|| team.after(root, place & (place - 1)));
    let levels =
        place.trailing_zeros().min((team.size - place).next_power_of_two().trailing_zeros());
    (parent, (0..levels).map(|level| team.after(team.rank, 1 << level)))
}

pub async fn broadcast(team: &Team<'_>, data: &Region, root: usize) {
    let (parent, children) = relatives(team, root);
    if let Some(parent) = parent {
        team.receive(parent, data).await;
    }
    all(children.rev().map(|child| team.send(child, data)).collect()).await;
}

/// Operands go in order round the ring from `root`, which alone has an `output`.
pub async fn reduce(
    team: &Team<'_>,
    reducer: &Reducer<'_>,
    input: &Region,
    output: Option<&Region>,
    root: usize,
) {
    let (parent, children) = relatives(team, root);
    let mut sum = None;
    for child in children {
        let own = sum.clone();
        let sum = sum
            .get_or_insert_with(|| output.cloned().unwrap_or_else(|| Region::scratch(input.len())));
        team.receive_combined(child, Side::Right, reducer, own.as_ref().unwrap_or(input), sum)
            .await;
    }
    let sum = sum.as_ref().unwrap_or(input);
    match (parent, output) {
        (Some(parent), _) => team.send(parent, sum).await,
        (None, Some(output)) => output.copy_from(sum),
        (None, None) => {}
    }
}

/// The shares of the ranks that hang from `rank`, its own included, when the root is rank 0.
fn branch(team: &Team<'_>, shares: &Shares, rank: usize) -> Region {
    shares.span(rank..team.size.min(rank + (1 << rank.trailing_zeros())))
}

/// Gives each rank its share from rank 0.
pub async fn scatter(team: &Team<'_>, shares: &Shares) {
    let (parent, children) = relatives(team, 0);
    if let Some(parent) = parent {
        team.receive(parent, &branch(team, shares, team.rank)).await;
    }
    all(children.rev().map(|child| team.send(child, &branch(team, shares, child))).collect()).await;
}

/// Gives rank 0 each rank's share.
pub async fn gather(team: &Team<'_>, shares: &Shares) {
    let (parent, children) = relatives(team, 0);
    all(children.map(|child| team.start_receive(child, &branch(team, shares, child))).collect())
        .await;
    if let Some(parent) = parent {
        team.send(parent, &branch(team, shares, team.rank)).await;
    }
}
