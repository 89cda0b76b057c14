//! What the lanes did in a stretch of time, in about as many pieces as can be seen.

use serde::{Deserialize, Serialize, Serializer};

use crate::gatherers::{Gatherer, Grid, Row};
use crate::node::{Link, Segment, Use};
use crate::{Atlas, in_parallel};

/// A query looks no closer than to have this many cells in all its lanes, which bounds its time.
const MOST_CELLS: u64 = 64_000;

/// A stretch of some lanes.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Its start.
    pub from: u64,
    /// Its end.
    pub to: u64,
    /// The first lane.
    pub first: usize,
    /// How many lanes.
    pub count: usize,
    /// So many lanes, or ranks, are summed into each row.
    pub group: usize,
    /// Into how many cells the stretch is cut. What is shorter than one is summed up.
    pub cells: u64,
    /// Whether every cell is to be looked into, however long that takes.
    #[serde(skip)]
    pub is_thorough: bool,
}

impl Default for Window {
    fn default() -> Window {
        Window {
            from: 0,
            to: u64::MAX,
            first: 0,
            count: usize::MAX,
            group: 1,
            cells: 1,
            is_thorough: false,
        }
    }
}

impl Window {
    /// Within the run, and of a size that can be answered.
    pub(crate) fn within(self, atlas: &Atlas) -> Window {
        let (from, first) =
            (self.from.min(atlas.duration_ns()), self.first.min(atlas.lane_count()));
        // The very end belongs to the last stretch.
        let to = self.to.min(atlas.duration_ns() + 1).max(from + 1);
        let count = self.count.min(atlas.lane_count() - first);
        Window {
            from,
            to,
            first,
            count,
            group: self.group.max(1),
            cells: self.cells.max(1),
            ..self
        }
    }

    pub(crate) fn cell_ns(&self) -> u64 {
        (self.to - self.from).div_ceil(self.cells)
    }

    /// A node that is no longer is not looked into.
    pub(crate) fn finest_ns(&self) -> u64 {
        let cells = if self.is_thorough { u64::MAX } else { MOST_CELLS / self.count.max(1) as u64 };
        self.cell_ns().max((self.to - self.from) / cells.max(1))
    }

    pub(crate) fn holds(&self, start: u64, end: u64) -> bool {
        self.from <= start && end < self.to
    }

    pub(crate) fn has_lane(&self, lane: u32) -> bool {
        (self.first..self.first + self.count).contains(&(lane as usize))
    }

    /// Each cell that a time overlaps, with its share of that time.
    pub(crate) fn shares(&self, start: u64, end: u64) -> impl Iterator<Item = (u64, f64)> + use<> {
        let (Window { from, to, .. }, width) = (*self, self.cell_ns());
        let (first, last) =
            (start.clamp(from, to - 1), end.saturating_sub(1).max(start).clamp(from, to - 1));
        ((first - from) / width..=(last - from) / width).map(move |cell| {
            let (left, right) = (from + cell * width, to.min(from + (cell + 1) * width));
            let overlap = end.min(right).saturating_sub(start.max(left));
            (cell, if start == end { 1.0 } else { overlap as f64 / (end - start) as f64 })
        })
    }

    pub(crate) fn span_of(&self, cell: u64) -> (u64, u64) {
        (self.from + cell * self.cell_ns(), self.to.min(self.from + (cell + 1) * self.cell_ns()))
    }
}

/// A part of a row.
#[derive(Debug, PartialEq)]
pub enum Piece {
    /// One segment, whole even if it reaches beyond the window.
    Exact(Segment),
    /// The sums of a time.
    Summary(u64, u64, Vec<Use>),
}

/// As its start, its end and four numbers for each context. A segment adds the rank that it waited for, or -1.
impl Serialize for Piece {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let numbers =
            |it: Use| [it.context.into(), it.ns as i64, it.wait_ns as i64, it.count as i64];
        match self {
            Piece::Exact(it) => {
                let cause = it.cause.map_or(-1, i64::from);
                let head = [it.start as i64, it.end as i64].into_iter();
                serializer.collect_seq(head.chain(numbers(it.as_use())).chain([cause]))
            }
            Piece::Summary(start, end, uses) => {
                let head = [*start as i64, *end as i64].into_iter();
                serializer.collect_seq(head.chain(uses.iter().copied().flat_map(numbers)))
            }
        }
    }
}

/// The answer to a window.
#[derive(Serialize)]
pub struct Rows {
    /// The first lane of the first row.
    pub first: usize,
    /// How many lanes each row sums up.
    pub group: usize,
    /// Each in the order of time.
    pub rows: Vec<Vec<Piece>>,
}

impl Atlas {
    /// What each lane, or each group of lanes, did.
    pub fn rows(&self, window: Window) -> Rows {
        let window = window.within(self);
        let roots = Vec::from_iter(
            self.contents.lanes[window.first..][..window.count].iter().map(|it| it.1),
        );
        let grid_of = |roots: &[Option<Link>]| self.gather_all(roots, &window, Grid::new(window));
        let rows = if window.group == 1 {
            let row = |root| self.gather_all(&[root], &window, Row::new(window)).finish();
            in_parallel(&roots, |roots| roots.iter().copied().map(row).collect())
        } else if window.group >= window.count {
            let grids = in_parallel(&roots, |roots| vec![grid_of(roots)]);
            Vec::from_iter(grids.into_iter().reduce(Grid::merged).map(Grid::finish))
        } else {
            let groups = Vec::from_iter(roots.chunks(window.group));
            in_parallel(&groups, |groups| {
                groups.iter().map(|roots| grid_of(roots).finish()).collect()
            })
        };
        Rows { first: window.first, group: window.group, rows }
    }

    fn gather_all<G: Gatherer>(
        &self,
        roots: &[Option<Link>],
        window: &Window,
        mut gatherer: G,
    ) -> G {
        roots
            .iter()
            .flatten()
            .for_each(|&root| self.gather(root, window, window.finest_ns(), &mut gatherer));
        gatherer
    }

    fn gather(&self, link: Link, window: &Window, finest_ns: u64, gatherer: &mut impl Gatherer) {
        let Some(node) = self.node(link) else { return };
        if link.length <= finest_ns && window.holds(link.start, link.end()) {
            return gatherer.take_summary(link.start, link.end(), node.uses());
        }
        let seen = node.children(link).filter(|it| it.start < window.to && it.end() >= window.from);
        seen.for_each(|child| self.gather(child, window, finest_ns, gatherer));
        node.segments(
            link,
            #[inline(always)]
            |segment, _| {
                if segment.start < window.to
                    && (segment.end > window.from || segment.start >= window.from)
                {
                    gatherer.take_segment(segment);
                }
            },
        );
    }
}
