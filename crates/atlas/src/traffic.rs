//! The messages of a stretch of time: one by one, summed by pair, or as queues.

use foldhash::HashMap;

use crate::node::{Inflow, Link};
use crate::{Atlas, Window, in_parallel};

/// A search for single messages gives up after so many nodes, on top of those that it takes to find them.
const MOST_NODES: usize = 60_000;

/// One message: when it was sent and received, its sender's lane and its receiver's, its bytes and its tag.
pub type Arrow = (u64, u64, u32, u32, u64, u32);

/// The messages received in a time: its start and its end, the first ranks of the senders' group and of the
/// receivers', the power of 2 that their size is at most, their count and their bytes.
pub type Flow = (u64, u64, u32, u32, u8, u64, u64);

/// A time's start and its end, a group's first lane, and how long in that time messages to it were on their way in all.
pub type Queued = (u64, u64, u32, u64);

struct Search<'a> {
    window: Window,
    is_seen: &'a dyn Fn(u32, u32) -> bool,
    most: usize,
    nodes_left: usize,
    arrows: Vec<Arrow>,
}

impl Atlas {
    /// Those to or from the window's lanes that were on their way in its time, unless there are more than `most`.
    pub fn arrows(&self, window: Window, most: usize) -> Option<Vec<Arrow>> {
        let window = window.within(self);
        let is_seen = |sender, lane| window.has_lane(lane) || window.has_lane(sender);
        let nodes_left = MOST_NODES.saturating_add(most).saturating_add(64 * self.lane_count());
        let mut search = Search { window, is_seen: &is_seen, most, nodes_left, arrows: Vec::new() };
        self.roots().try_for_each(|(lane, _, root)| self.search(root, lane, &mut search))?;
        Some(search.arrows)
    }

    fn search(&self, link: Link, lane: u32, search: &mut Search) -> Option<()> {
        let Window { from, to, .. } = search.window;
        if link.earliest() >= to || link.end() < from {
            return Some(());
        }
        let node = self.node(link)?;
        if !node.inflows().any(|it| (search.is_seen)(it.sender, lane)) {
            return Some(());
        }
        search.nodes_left = search.nodes_left.checked_sub(1)?;
        node.children(link).try_for_each(|child| self.search(child, lane, search))?;
        node.segments(link, |segment, arrivals| {
            for it in arrivals.iter().filter(|it| (search.is_seen)(it.sender, lane)) {
                let (sent, received) = (segment.end.saturating_sub(it.travel_ns), segment.end);
                if sent < to && received >= from {
                    search.arrows.push((sent, received, it.sender, lane, it.bytes, it.tag));
                }
            }
        });
        (search.arrows.len() <= search.most).then_some(())
    }

    /// By cell, by groups of ranks and by size.
    pub fn flows(&self, window: Window) -> Vec<Flow> {
        let window = window.within(self);
        let rank_of = |lane: u32| self.contents.lanes.get(lane as usize).map_or(0, |it| it.0);
        let leader = |rank: u32| rank - (rank as usize % window.group) as u32;
        let roots = Vec::from_iter(self.roots().filter(|it| window.has_lane(it.0)));
        let mut flows = in_parallel(&roots, |roots| {
            let mut sums = HashMap::<_, Inflow>::default();
            for &(_, rank, root) in roots {
                self.visit_inflows(root, &window, &mut 0, &mut |_, received, inflow| {
                    if window.holds(received, received) {
                        let cell = (received - window.from) / window.cell_ns();
                        sums.entry((
                            cell,
                            leader(rank_of(inflow.sender)),
                            leader(rank),
                            inflow.class,
                        ))
                        .or_default()
                        .add(&inflow);
                    }
                });
            }
            let flow = |((cell, sender, receiver, class), sum): (_, Inflow)| {
                let (from, to) = window.span_of(cell);
                (from, to, sender, receiver, class, sum.count, sum.bytes)
            };
            sums.into_iter().map(flow).collect()
        });
        flows.sort_unstable();
        flows
    }

    /// By cell and by group of lanes. A message is in its receiver's queue from its send until its receive has ended.
    pub fn queues(&self, window: Window) -> Vec<Queued> {
        let window = window.within(self);
        let roots = Vec::from_iter(self.roots().filter(|it| window.has_lane(it.0)));
        let mut queues = in_parallel(&roots, |roots| {
            let mut sums = HashMap::<(u64, u32), f64>::default();
            for &(lane, _, root) in roots {
                let leader = lane - ((lane as usize - window.first) % window.group) as u32;
                // Neighbours mostly fall into one cell, and are summed here first.
                let mut cells = std::collections::BTreeMap::<u64, f64>::new();
                let mut later_nodes = (MOST_NODES / window.count).clamp(32, 4096);
                self.visit_inflows(
                    root,
                    &window,
                    &mut later_nodes,
                    &mut |sent, received, inflow| {
                        for (cell, share) in window.shares(sent, received) {
                            *cells.entry(cell).or_default() += inflow.travel_ns as f64 * share;
                        }
                    },
                );
                cells
                    .into_iter()
                    .for_each(|(cell, ns)| *sums.entry((cell, leader)).or_default() += ns);
            }
            let queued = |((cell, lane), ns): (_, f64)| {
                let (from, to) = window.span_of(cell);
                (from, to, lane, ns.round() as u64)
            };
            sums.into_iter().map(queued).filter(|it| it.3 > 0).collect()
        });
        queues.sort_unstable();
        queues
    }

    /// Gives single messages or sums, each with its first send and its last receive. Of the nodes after the
    /// window, whose messages may have been sent within it, it looks into `later_nodes`.
    fn visit_inflows(
        &self,
        link: Link,
        window: &Window,
        later_nodes: &mut usize,
        visit: &mut dyn FnMut(u64, u64, Inflow),
    ) {
        let is_seen = link.earliest() < window.to && link.end() >= window.from;
        let Some(node) = is_seen.then(|| self.node(link)).flatten() else { return };
        let is_summed = match link.start >= window.to {
            true => later_nodes.checked_sub(1).map(|left| *later_nodes = left).is_none(),
            false => link.length <= window.finest_ns() && window.holds(link.start, link.end()),
        };
        if is_summed || node.inflows().next().is_none() {
            return node.inflows().for_each(|inflow| visit(link.earliest(), link.end(), inflow));
        }
        node.children(link).for_each(|child| self.visit_inflows(child, window, later_nodes, visit));
        node.segments(link, |segment, arrivals| {
            for arrival in arrivals {
                visit(
                    segment.end.saturating_sub(arrival.travel_ns),
                    segment.end,
                    Inflow::of(arrival),
                );
            }
        });
    }
}
