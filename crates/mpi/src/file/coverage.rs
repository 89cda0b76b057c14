//! Which bytes of a window some rank has filled, so that the holes between are never written. Pure.

use std::ops::Range;

/// A bit for each byte.
#[derive(Default)]
pub struct Coverage(Vec<u64>);

impl Coverage {
    /// Starts again with `bytes` that are all holes.
    pub fn reset(&mut self, bytes: usize) {
        self.0.clear();
        // A spare word, so that every stretch ends in a hole.
        self.0.resize(bytes / 64 + 1, 0);
    }

    /// Marks blocks that are not empty.
    pub fn mark(&mut self, blocks: impl Iterator<Item = Range<usize>>) {
        for block in blocks {
            let (first, last) = (block.start / 64, (block.end - 1) / 64);
            let (head, tail) =
                (u64::MAX << (block.start % 64), u64::MAX >> (63 - (block.end - 1) % 64));
            if first == last {
                self.0[first] |= head & tail;
            } else {
                self.0[first] |= head;
                self.0[first + 1..last].fill(u64::MAX);
                self.0[last] |= tail;
            }
        }
    }

    /// The longest stretches without a hole, in order.
    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.next_unlike(end, 0)?;
            end = self.next_unlike(start, u64::MAX)?;
            Some(start..end)
        })
    }

    /// The first bit at or after `from` that differs from those of `pattern`.
    fn next_unlike(&self, from: usize, pattern: u64) -> Option<usize> {
        let first = (self.0[from / 64] ^ pattern) >> (from % 64);
        if first != 0 {
            return Some(from + first.trailing_zeros() as usize);
        }
        let rest = from / 64 + 1;
        let index = rest + self.0[rest..].iter().position(|&word| word != pattern)?;
        Some(index * 64 + (self.0[index] ^ pattern).trailing_zeros() as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stretches_are_exactly_the_marked_bytes() {
        let (mut coverage, edges) =
            (Coverage::default(), [0, 1, 62, 63, 64, 65, 128, 200, 255, 256]);
        let all = || {
            edges
                .iter()
                .flat_map(|&end| edges.map(|start| start..end))
                .filter(|block| !block.is_empty())
        };
        for (one, other) in all().flat_map(|one| all().map(move |other| (one.clone(), other))) {
            coverage.reset(256);
            coverage.mark([one.clone(), other.clone()].into_iter());
            let found: Vec<_> = coverage.stretches().collect();
            assert!(found.windows(2).all(|pair| pair[0].end < pair[1].start));
            let marked = (0..256).filter(|at| one.contains(at) || other.contains(at));
            assert!(found.into_iter().flatten().eq(marked), "{one:?} and {other:?}");
        }
    }
}
