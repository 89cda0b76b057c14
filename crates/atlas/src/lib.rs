//! An index of a trace, from which any stretch of it can be had at any scale in a time that does not grow with it.
//!
//! Each thread's time is cut into segments, each in one context: a place in the tree of regions and calls. Runs of
//! segments are the leaves of a tree, whose every node sums up what is beneath it. A query descends only as far as
//! it can be seen, and to the leaves at its two ends, so its sums are exact.
//!
//! The file is a cache, and one of another version is made anew. `docs/viewer.md` describes the JSON.

mod build;
mod contexts;
mod description;
mod gatherers;
mod node;
mod rows;
mod traffic;
mod tree;

use std::fs::File;
use std::io;

use memmap2::Mmap;
use serde::{Deserialize, Serialize};

pub use build::write;
use node::{Link, Node};
pub use rows::{Piece, Rows, Window};
pub use traffic::{Arrow, Flow, Queued};

/// It opens and closes the file. The last byte rises with any change to what is stored.
const MARK: &[u8; 8] = b"musterA1";

/// An open index. Its times are nanoseconds from the start of the run.
pub struct Atlas {
    bytes: Mmap,
    contents: Contents,
}

/// It lies at the end, before its own offset and the mark.
#[derive(Serialize, Deserialize)]
struct Contents {
    /// The JSON of all that does not depend on a stretch of time.
    description: String,
    duration_ns: u64,
    event_count: u64,
    /// Each thread's rank, and its tree unless it did nothing.
    lanes: Vec<(u32, Option<Link>)>,
    path: Vec<Leg>,
}

/// A stretch of the critical path: its start, its end and its lane.
pub type Leg = (u64, u64, u32);

/// A segment that was looked for: its start, its end and its lane.
pub type Find = (u64, u64, u32);

impl Atlas {
    /// It fails if the file is not a whole index of this version.
    pub fn open(file: &File) -> io::Result<Atlas> {
        // SAFETY: an index is never changed once it has been written.
        let bytes = unsafe { Mmap::map(file) }?;
        let read = || {
            let (rest, offset) =
                bytes.strip_prefix(MARK)?.strip_suffix(MARK)?.split_last_chunk()?;
            let start = usize::try_from(u64::from_le_bytes(*offset)).ok()?;
            postcard::from_bytes(rest.get(start.checked_sub(MARK.len())?..)?).ok()
        };
        let contents = read().ok_or(io::ErrorKind::InvalidData)?;
        Ok(Atlas { bytes, contents })
    }

    /// As JSON: the report, the lanes, the contexts, the hosts and the samples.
    pub fn description(&self) -> &str {
        &self.contents.description
    }

    /// When the last thread ended.
    pub fn duration_ns(&self) -> u64 {
        self.contents.duration_ns
    }

    /// How many calls, and starts and ends of regions, it has.
    pub fn event_count(&self) -> u64 {
        self.contents.event_count
    }

    /// How many threads it has.
    pub fn lane_count(&self) -> usize {
        self.contents.lanes.len()
    }

    /// The legs of the critical path in that time. Of more than `most`, it gives the longest of each few.
    pub fn path(&self, from: u64, to: u64, most: usize) -> Vec<Leg> {
        let legs = &self.contents.path;
        let legs = &legs[legs.partition_point(|leg| leg.1 <= from)..];
        let legs = &legs[..legs.partition_point(|leg| leg.0 < to)];
        let longest = |few: &[Leg]| few.iter().copied().max_by_key(|leg| leg.1 - leg.0);
        legs.chunks(legs.len().div_ceil(most.max(1)).max(1)).filter_map(longest).collect()
    }

    /// The first entry into one of these contexts after that time and lane, or the last before.
    pub fn find(&self, contexts: &[u32], mark: (u64, u32), backwards: bool) -> Option<Find> {
        let finds = self.roots().filter_map(|(lane, _, root)| {
            let is_beyond =
                |start| if backwards { (start, lane) < mark } else { (start, lane) > mark };
            let (start, end) = self.find_within(root, contexts, &is_beyond, backwards)?;
            Some((start, lane, end))
        });
        let (start, lane, end) = if backwards { finds.max() } else { finds.min() }?;
        Some((start, end, lane))
    }

    fn find_within(
        &self,
        link: Link,
        contexts: &[u32],
        is_beyond: &dyn Fn(u64) -> bool,
        backwards: bool,
    ) -> Option<(u64, u64)> {
        let node = self.node(link).filter(|_| is_beyond(link.start) || is_beyond(link.end()))?;
        node.uses().find(|it| it.count > 0 && contexts.contains(&it.context))?;
        let mut entries = Vec::new();
        node.segments(link, |segment, _| {
            let is_it =
                segment.is_entry && is_beyond(segment.start) && contexts.contains(&segment.context);
            entries.extend(is_it.then_some((segment.start, segment.end)));
        });
        let mut children = Vec::from_iter(node.children(link));
        if backwards {
            entries.reverse();
            children.reverse();
        }
        let deeper =
            || children.iter().find_map(|&it| self.find_within(it, contexts, is_beyond, backwards));
        entries.first().copied().or_else(deeper)
    }

    /// Each lane that has a tree, with its rank.
    fn roots(&self) -> impl Iterator<Item = (u32, u32, Link)> {
        (0..)
            .zip(&self.contents.lanes)
            .filter_map(|(lane, &(rank, root))| Some((lane, rank, root?)))
    }

    fn node(&self, link: Link) -> Option<Node<'_>> {
        Node::read(self.bytes.get(usize::try_from(link.offset).ok()?..)?)
    }
}

/// Shares the items out among the processors, and keeps their order.
fn in_parallel<Item: Sync, Out: Send>(
    items: &[Item],
    work: impl Fn(&[Item]) -> Vec<Out> + Sync,
) -> Vec<Out> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads).max(1));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| work(share))));
        threads.into_iter().flat_map(|thread| thread.join().expect("no query panics")).collect()
    })
}

#[cfg(test)]
mod tests;
