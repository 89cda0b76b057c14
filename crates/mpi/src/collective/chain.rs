//! A long scan whose pieces follow each other from the first rank to the last. Operands keep rank order.
//!
//! Cost for p ranks, n bytes and pieces of m: (p - 2 + n/m)(α + mβ). Each rank sends n bytes.

use super::team::{Pending, Team};
use crate::reducer::Reducer;
use crate::region::{Region, Side};

pub const PIECE_BYTES: usize = 64 << 10;

/// As [`super::select::scan`].
pub async fn scan(team: &Team<'_>, reducer: &Reducer<'_>, sum: &Region, below: Option<&Region>) {
    let piece_bytes = PIECE_BYTES.next_multiple_of(reducer.unit_bytes());
    let mut sending: Option<Pending<'_>> = None;
    for start in (0..sum.len()).step_by(piece_bytes) {
        let piece = start..sum.len().min(start + piece_bytes);
        let sum = sum.slice(piece.clone());
        match (team.rank.checked_sub(1), below.map(|below| below.slice(piece))) {
            (Some(previous), Some(below)) => {
                team.receive(previous, &below).await;
                reducer.combine(&sum, &sum, &below, Side::Left);
            }
            (Some(previous), None) => {
                team.receive_combined(previous, Side::Left, reducer, &sum, &sum).await
            }
            (None, _) => {}
        }
        if team.rank + 1 < team.size
            && let Some(earlier) = sending.replace(team.send(team.rank + 1, &sum))
        {
            earlier.await;
        }
    }
    if let Some(last) = sending {
        last.await;
    }
}
