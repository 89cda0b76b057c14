//! What the lanes did in a stretch of time, in about as many pieces as can be seen.

use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::node::{Link, Segment, Use};
use crate::{Atlas, in_parallel};

/// A query looks no closer than to have this many cells in all its lanes, which bounds its time.
const MOST_CELLS: u64 = 100_000;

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

/// Sums up a lane's short segments and nodes, cell by cell.
#[derive(Default)]
struct Gatherer {
    pieces: Vec<Piece>,
    /// The start and the end of what is being summed, and the end of its cell.
    open: Option<(u64, u64, u64)>,
    only: Option<Segment>,
    uses: Vec<Use>,
    /// For each context, one more than its place in `uses`.
    places: Vec<u32>,
}

impl Atlas {
    /// What each lane, or each group of lanes, did.
    pub fn rows(&self, window: Window) -> Rows {
        let window = window.within(self);
        let lanes = &self.contents.lanes[window.first..][..window.count];
        let mut rows = in_parallel(lanes, |lanes| {
            let mut gatherer = Gatherer::default();
            let row = |&(_, root): &(u32, Option<Link>)| {
                root.into_iter()
                    .for_each(|root| self.gather(root, &window, window.finest_ns(), &mut gatherer));
                gatherer.close();
                std::mem::take(&mut gatherer.pieces)
            };
            lanes.iter().map(row).collect()
        });
        if window.group > 1 {
            rows = rows.chunks(window.group).map(|rows| sum(rows, &window)).collect();
        }
        Rows { first: window.first, group: window.group, rows }
    }

    fn gather(&self, link: Link, window: &Window, finest_ns: u64, gatherer: &mut Gatherer) {
        let is_seen = link.start < window.to && link.end() >= window.from;
        let Some(node) = is_seen.then(|| self.node(link)).flatten() else { return };
        if link.length <= finest_ns && window.holds(link.start, link.end()) {
            gatherer.begin(link.start, link.end(), window);
            gatherer.only = None;
            return node.uses().for_each(|it| gatherer.add(it));
        }
        node.children(link).for_each(|child| self.gather(child, window, finest_ns, gatherer));
        let cell_ns = window.cell_ns();
        node.segments(link, |segment, _| {
            let &Segment { start, end, .. } = segment;
            if window.holds(start, end) && end - start < cell_ns {
                let is_first = gatherer.begin(start, end, window);
                gatherer.only = is_first.then_some(*segment);
                gatherer.add(segment.as_use());
            } else if start < window.to && (end > window.from || start >= window.from) {
                gatherer.close();
                gatherer.pieces.push(Piece::Exact(*segment));
            }
        });
    }
}

impl Gatherer {
    /// Says whether this begins a new piece.
    #[inline(always)]
    fn begin(&mut self, start: u64, end: u64, window: &Window) -> bool {
        if let Some(open) = self.open.as_mut().filter(|open| start + (end - start) / 2 < open.2) {
            open.1 = end;
            return false;
        }
        self.close();
        let cell = (start + (end - start) / 2 - window.from) / window.cell_ns();
        self.open = Some((start, end, window.span_of(cell).1));
        true
    }

    #[inline(always)]
    fn add(&mut self, more: Use) {
        // Only a damaged file has so many.
        let context = more.context as usize % (1 << 24);
        if context >= self.places.len() {
            self.places.resize(context + 1, 0);
        }
        if self.places[context] == 0 {
            self.uses.push(Use { context: context as u32, ..Use::default() });
            self.places[context] = self.uses.len() as u32;
        }
        self.uses[self.places[context] as usize - 1].add(&more);
    }

    fn close(&mut self) {
        let Some((start, end, _)) = self.open.take() else { return };
        self.uses.iter().for_each(|it| self.places[it.context as usize] = 0);
        let summary = || Piece::Summary(start, end, self.uses.clone());
        self.pieces.push(self.only.take().map_or_else(summary, Piece::Exact));
        self.uses.clear();
    }
}

/// One piece for each cell in which any of the rows has something.
fn sum(rows: &[Vec<Piece>], window: &Window) -> Vec<Piece> {
    let mut sums = HashMap::<(u64, u32), [f64; 3]>::default();
    let mut spread = |start, end, context, parts: [u64; 3]| {
        for (cell, share) in window.shares(start, end) {
            let sum = sums.entry((cell, context)).or_default();
            sum.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part as f64 * share);
        }
    };
    for piece in rows.iter().flatten() {
        match piece {
            Piece::Summary(start, end, uses) => {
                uses.iter()
                    .for_each(|it| spread(*start, *end, it.context, [it.ns, it.wait_ns, it.count]));
            }
            &Piece::Exact(Segment { start, end, context, wait_ns, is_entry, .. }) => {
                let woke = end.min(start.saturating_add(wait_ns));
                spread(start, woke, context, [woke - start, woke - start, 0]);
                spread(woke, end, context, [end - woke, 0, 0]);
                spread(start, start, context, [0, 0, (is_entry && start >= window.from).into()]);
            }
        }
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable_by_key(|it| it.0);
    let piece = |of_cell: &[((u64, u32), [f64; 3])]| {
        let (start, end) = window.span_of(of_cell[0].0.0);
        let uses = of_cell.iter().map(|&((_, context), parts)| {
            let [ns, wait_ns, count] = parts.map(|part| part.round() as u64);
            Use { context, ns, wait_ns, count }
        });
        Piece::Summary(start, end, uses.filter(|it| it.ns + it.count > 0).collect())
    };
    sums.chunk_by(|one, next| one.0.0 == next.0.0).map(piece).collect()
}
