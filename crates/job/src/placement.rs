//! Which host runs which ranks.

use std::ops::Range;

/// The hosts of a job. Ranks are numbered host by host.
#[derive(Debug, Clone)]
pub struct Placement {
    hosts: Vec<(String, Range<u32>)>,
}

impl Placement {
    /// Places as many ranks on each named host as it is paired with.
    pub fn new(hosts: impl IntoIterator<Item = (String, u32)>) -> Placement {
        let mut next_rank = 0;
        let place = |(name, rank_count)| {
            next_rank += rank_count;
            (name, next_rank - rank_count..next_rank)
        };
        Placement { hosts: hosts.into_iter().map(place).collect() }
    }

    /// How many ranks there are.
    pub fn size(&self) -> u32 {
        self.hosts.last().map_or(0, |(_, ranks)| ranks.end)
    }

    /// How many ranks each host runs.
    pub fn ranks_per_host(&self) -> Vec<u32> {
        self.hosts.iter().map(|(_, ranks)| ranks.end - ranks.start).collect()
    }

    /// The name of each host.
    pub fn names(&self) -> Vec<String> {
        self.hosts.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The ranks of the host at this position.
    pub fn ranks(&self, host: usize) -> Range<u32> {
        self.hosts[host].1.clone()
    }

    /// The name of the host at this position.
    pub fn name(&self, host: usize) -> &str {
        &self.hosts[host].0
    }

    /// The position of the host that runs `rank`.
    pub fn host_of(&self, rank: u32) -> usize {
        self.hosts.partition_point(|(_, ranks)| ranks.end <= rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_numbered_host_by_host() {
        let placement = Placement::new([("a".to_owned(), 2), ("b".to_owned(), 3)]);
        let names: String = (0..5).map(|rank| placement.name(placement.host_of(rank))).collect();
        assert_eq!(names, "aabbb");
        assert_eq!((placement.size(), placement.ranks(1)), (5, 2..5));
    }
}
