//! How the ranks of a collective call on a file come to one outcome.

use crate::collective::Team;
use crate::{Error, Result};

/// Gives every rank the words of all. If any rank has an error instead, all fail: each with its own
/// error, or else with that of the lowest rank that has one.
pub async fn share<const WORDS: usize>(
    team: &Team<'_>,
    own: Result<[u64; WORDS]>,
) -> Result<Vec<[u64; WORDS]>> {
    let words = own.map(|words| words.map(u64::to_le_bytes).as_flattened().to_vec());
    let all = share_bytes(team, words, WORDS * size_of::<u64>()).await?;
    let word = |entry: &[u8], index: usize| u64::from_le_bytes(entry.as_chunks().0[index]);
    Ok(all
        .chunks(all.len() / team.size)
        .map(|entry| std::array::from_fn(|index| word(entry, index)))
        .collect())
}

/// A barrier that shares failure.
pub async fn agree(team: &Team<'_>, own: Result<()>) -> Result<()> {
    share(team, own.map(|()| [])).await.map(drop)
}

/// Each rank's entry has one byte more, which says whether it failed.
async fn share_bytes(team: &Team<'_>, own: Result<Vec<u8>>, length: usize) -> Result<Vec<u8>> {
    let mut entry = own.clone().unwrap_or_else(|_| vec![0; length]);
    entry.push(own.is_err().into());
    let all = team.share(&entry).await?;
    let Some(rank) = all.chunks(length + 1).position(|entry| entry[length] != 0) else {
        return Ok(all);
    };
    let first = team.share_outcome(rank, own.clone()).await;
    own.and(
        first.map_err(|error| Error::new(error.class(), format_args!("on rank {rank}: {error}"))),
    )
}
