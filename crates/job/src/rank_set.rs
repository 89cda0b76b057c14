//! Sets of ranks, kept and shown as ranges.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::RankId;

/// It shows as `0-3,7`, with a spawned job's ranks as `1.0-3`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RankSet {
    /// The job, the first rank and the last. They rise, and no two touch.
    runs: Vec<(u32, u32, u32)>,
}

impl RankSet {
    /// The set of these runs, each a job with a first rank and a last one.
    pub fn of_runs(runs: impl IntoIterator<Item = (u32, u32, u32)>) -> RankSet {
        let mut runs = Vec::from_iter(runs.into_iter().filter(|run| run.1 <= run.2));
        runs.sort_unstable();
        runs.dedup_by(|next, run| {
            let touches = next.0 == run.0 && next.1 <= run.2.saturating_add(1);
            run.2 = if touches { run.2.max(next.2) } else { run.2 };
            touches
        });
        RankSet { runs }
    }

    /// As [`Self::of_runs`] takes them.
    pub fn runs(&self) -> &[(u32, u32, u32)] {
        &self.runs
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = RankId> + '_ {
        let ranks = |&(job, first, last)| (first..=last).map(move |rank| RankId { job, rank });
        self.runs.iter().flat_map(ranks)
    }

    /// How many ranks it has.
    pub fn len(&self) -> usize {
        self.runs.iter().map(|&(_, first, last)| (last - first) as usize + 1).sum()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Whether it has this rank.
    pub fn contains(&self, RankId { job, rank }: RankId) -> bool {
        let position = self.runs.partition_point(|run| (run.0, run.2) < (job, rank));
        self.runs.get(position).is_some_and(|run| run.0 == job && run.1 <= rank)
    }

    /// `rank 3`, or `ranks 0-3,7`.
    pub fn titled(&self) -> String {
        format!("{} {self}", if self.len() == 1 { "rank" } else { "ranks" })
    }
}

impl FromIterator<RankId> for RankSet {
    fn from_iter<T: IntoIterator<Item = RankId>>(ranks: T) -> RankSet {
        RankSet::of_runs(ranks.into_iter().map(|RankId { job, rank }| (job, rank, rank)))
    }
}

/// Of the job that the user started.
impl FromIterator<u32> for RankSet {
    fn from_iter<T: IntoIterator<Item = u32>>(ranks: T) -> RankSet {
        ranks.into_iter().map(|rank| RankId { job: 0, rank }).collect()
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (position, &(job, rank, last)) in self.runs.iter().enumerate() {
            write!(formatter, "{}{}", if position > 0 { "," } else { "" }, RankId { job, rank })?;
            if last > rank {
                write!(formatter, "-{last}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_in_any_order_become_ranges_within_their_jobs() {
        let ranks = [(0, 7), (1, 8), (0, 2), (0, 0), (0, 1), (1, 9), (0, 1)];
        let set = RankSet::from_iter(ranks.map(|(job, rank)| RankId { job, rank }));
        assert_eq!((set.titled().as_str(), set.len()), ("ranks 0-2,7,1.8-9", 6));
        let has = |job, rank| set.contains(RankId { job, rank });
        assert!(has(0, 1) && has(0, 7) && has(1, 9) && !has(0, 3) && !has(0, 8) && !has(1, 7));
    }
}
