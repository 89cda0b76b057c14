//! Whether a collective access goes through aggregators, and which of them handles which bytes. Pure.

use super::hints::{Buffering, Switch};
use std::collections::BTreeMap;
use std::ops::Range;

/// From this mean length on, a block costs less to access directly than to pass to another rank.
const LONG_BLOCK_BYTES: u64 = 32 << 10;

/// A window has this much for each rank, if the buffer allows: it then stays in the aggregator's
/// cache, and a rank's share is short enough to be sent before it is asked for.
const SHARE_BYTES: u64 = 128 << 10;

/// Every window costs a round, so accesses that use less than one part in this many go directly.
const SPARSEST: u64 = 64;

/// While one of a host's aggregators is in the kernel, the other assembles its next window.
const AGGREGATORS_PER_HOST: usize = 2;

/// What one rank accesses.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The offsets from its first byte to its last.
    pub span: Range<u64>,
    pub bytes: u64,
    /// About how many blocks those are, or none if they must be accessed directly.
    pub blocks: u64,
}

impl Claim {
    pub fn touches(&self, window: &Range<u64>) -> bool {
        self.span.start.max(window.start) < self.span.end.min(window.end)
    }
}

/// Windows of equal length tile the claims, and are dealt to the aggregators in turn.
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    span: Range<u64>,
    window_bytes: u64,
    pub aggregators: usize,
}

impl Plan {
    /// None if the ranks should access their blocks directly. `switch` is that for the direction.
    pub fn new(claims: &[Claim], buffering: &Buffering, switch: Switch) -> Option<Self> {
        let mut busy: Vec<&Claim> = claims.iter().filter(|claim| claim.bytes > 0).collect();
        busy.sort_unstable_by_key(|claim| claim.span.start);
        let span = busy.first()?.span.start..busy.iter().map(|claim| claim.span.end).max()?;
        let total = |measure: fn(&Claim) -> u64| {
            busy.iter().map(|claim| measure(claim)).fold(0, u64::saturating_add)
        };
        let (bytes, blocks) = (total(|claim| claim.bytes), total(|claim| claim.blocks));
        let is_possible = busy.iter().all(|claim| claim.blocks > 0)
            && (span.end - span.start) / SPARSEST <= bytes;
        let is_wanted = match switch {
            Switch::Automatic => {
                busy.windows(2).any(|pair| pair[1].span.start < pair[0].span.end)
                    && bytes / LONG_BLOCK_BYTES < blocks
                    && blocks > busy.len() as u64
            }
            other => other == Switch::Enable,
        };
        let Buffering { buffer_bytes, block_bytes, aggregators, .. } = *buffering;
        let ideal = (SHARE_BYTES * claims.len() as u64).next_multiple_of(block_bytes);
        let most = if buffer_bytes < block_bytes {
            buffer_bytes
        } else {
            buffer_bytes - buffer_bytes % block_bytes
        };
        (is_possible && is_wanted).then_some(Self {
            span,
            window_bytes: ideal.min(most),
            aggregators: aggregators as usize,
        })
    }

    pub fn rounds(&self) -> u64 {
        let windows =
            self.span.end.div_ceil(self.window_bytes) - self.span.start / self.window_bytes;
        windows.div_ceil(self.aggregators as u64)
    }

    /// The offsets that an aggregator handles in a round. There may be none.
    pub fn window(&self, round: u64, aggregator: usize) -> Range<u64> {
        let index = self.span.start / self.window_bytes
            + round * self.aggregators as u64
            + aggregator as u64;
        let edge = |index: u64| {
            index.saturating_mul(self.window_bytes).clamp(self.span.start, self.span.end)
        };
        edge(index)..edge(index + 1)
    }
}

/// From each rank's host, the order in which ranks become aggregators, which takes one from every
/// host before a second from any; and how many do unless a hint says otherwise.
pub fn candidates(hosts: impl Iterator<Item = u32>) -> (Vec<usize>, usize) {
    let mut seen = BTreeMap::new();
    let places: Vec<usize> =
        hosts.map(|host| *seen.entry(host).and_modify(|place| *place += 1).or_insert(0)).collect();
    let mut order: Vec<usize> = (0..places.len()).collect();
    order.sort_by_key(|&rank| places[rank]);
    (order, places.iter().filter(|&&place| place < AGGREGATORS_PER_HOST).count())
}

#[cfg(test)]
mod tests {
    use super::super::hints::Hints;
    use super::*;

    fn plan(claims: [(Range<u64>, u64, u64); 2], buffer_bytes: u64) -> Option<Plan> {
        let claims = claims.map(|(span, bytes, blocks)| Claim { span, bytes, blocks });
        Plan::new(
            &claims,
            &Buffering { buffer_bytes, ..Hints::new(2).buffering },
            Switch::Automatic,
        )
    }

    #[test]
    fn windows_cover_interleaved_claims_once_and_fit_the_buffer() {
        let plan =
            plan([(5000..99_000, 47_000, 900), (5050..99_050, 47_000, 900)], 10_000).unwrap();
        let windows =
            || (0..plan.rounds()).flat_map(|round| [0, 1].map(|index| plan.window(round, index)));
        assert!(windows().flatten().eq(5000..99_050));
        assert!(windows().all(|window| window.end - window.start <= 10_000));
    }

    #[test]
    fn separate_long_or_sparse_blocks_go_directly() {
        assert_eq!(plan([(0..900, 500, 50), (900..1800, 500, 50)], 4096), None);
        assert_eq!(plan([(0..3 << 20, 2 << 20, 2), (1 << 20..4 << 20, 2 << 20, 2)], 4096), None);
        assert_eq!(plan([(0..1 << 50, 800, 100), (8..1 << 50, 800, 100)], 4096), None);
    }

    #[test]
    fn every_host_gets_an_aggregator_before_any_gets_two() {
        assert_eq!(candidates([7, 7, 7, 3, 3, 9].into_iter()), (vec![0, 3, 5, 1, 4, 2], 5));
    }
}
