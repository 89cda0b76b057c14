//! Two ways to turn the nodes and segments that a query meets into pieces: for one lane, and for several together.

use crate::node::{Segment, Use};
use crate::{Piece, Window};

/// It is given each lane's parts in the order of time. A summary lies wholly within the window.
pub trait Gatherer {
    fn take_summary(&mut self, start: u64, end: u64, uses: impl Iterator<Item = Use>);
    fn take_segment(&mut self, segment: &Segment);
}

/// Numbers the contexts in the order in which they come.
#[derive(Default)]
struct Places {
    /// For each context, one more than its number.
    numbers: Vec<u32>,
    contexts: Vec<u32>,
}

impl Places {
    #[inline(always)]
    fn of(&mut self, context: u32) -> usize {
        // Only a damaged file has so many.
        let context = context as usize % (1 << 24);
        if context >= self.numbers.len() {
            self.numbers.resize(context + 1, 0);
        }
        if self.numbers[context] == 0 {
            self.contexts.push(context as u32);
            self.numbers[context] = self.contexts.len() as u32;
        }
        self.numbers[context] as usize - 1
    }

    fn clear(&mut self) {
        self.contexts.drain(..).for_each(|context| self.numbers[context as usize] = 0);
    }
}

/// Keeps a lane's long segments as they are, and sums up the rest cell by cell.
pub struct Row {
    window: Window,
    cell_ns: u64,
    pieces: Vec<Piece>,
    /// The start and the end of what is being summed, and the end of its cell.
    open: Option<(u64, u64, u64)>,
    /// All that this has, if it is one segment.
    only: Option<Segment>,
    uses: Vec<Use>,
    places: Places,
}

impl Row {
    pub fn new(window: Window) -> Row {
        let (pieces, open, only, uses, places) = Default::default();
        Row { window, cell_ns: window.cell_ns(), pieces, open, only, uses, places }
    }

    pub fn finish(mut self) -> Vec<Piece> {
        self.close();
        self.pieces
    }

    /// Says whether this begins a new piece.
    #[inline(always)]
    fn reach(&mut self, start: u64, end: u64) -> bool {
        let middle = start + (end - start) / 2;
        if let Some(open) = self.open.as_mut().filter(|open| middle < open.2) {
            open.1 = end;
            return false;
        }
        self.close();
        self.open =
            Some((start, end, self.window.span_of((middle - self.window.from) / self.cell_ns).1));
        true
    }

    #[inline(always)]
    fn add(&mut self, more: Use) {
        match self.uses.get_mut(self.places.of(more.context)) {
            Some(known) => known.add(&more),
            None => self.uses.push(more),
        }
    }

    fn close(&mut self) {
        let Some((start, end, _)) = self.open.take() else { return };
        let summary = || Piece::Summary(start, end, self.uses.clone());
        self.pieces.push(self.only.take().map_or_else(summary, Piece::Exact));
        self.uses.clear();
        self.places.clear();
    }
}

impl Gatherer for Row {
    fn take_summary(&mut self, start: u64, end: u64, uses: impl Iterator<Item = Use>) {
        self.reach(start, end);
        self.only = None;
        uses.for_each(|it| self.add(it));
    }

    #[inline(always)]
    fn take_segment(&mut self, segment: &Segment) {
        let &Segment { start, end, .. } = segment;
        if self.window.holds(start, end) && end - start < self.cell_ns {
            self.only = self.reach(start, end).then_some(*segment);
            self.add(segment.as_use());
        } else {
            self.close();
            self.pieces.push(Piece::Exact(*segment));
        }
    }
}

/// Sums up several lanes in each cell. What spans cells is shared out among them evenly.
pub struct Grid {
    window: Window,
    cell_ns: u64,
    /// For each cell and each context's place: the time, the waiting and the entries.
    cells: Vec<Vec<[f64; 3]>>,
    places: Places,
    /// The cell that was last added to, with its start and its end. The next thing mostly lies in it too.
    recent: (usize, u64, u64),
}

impl Grid {
    pub fn new(window: Window) -> Grid {
        let cells = vec![Vec::new(); (window.to - window.from).div_ceil(window.cell_ns()) as usize];
        Grid {
            window,
            cell_ns: window.cell_ns(),
            cells,
            places: Places::default(),
            recent: (0, 0, 0),
        }
    }

    pub fn merged(mut self, other: Grid) -> Grid {
        for (cell, sums) in other.cells.into_iter().enumerate() {
            sums.into_iter()
                .zip(&other.places.contexts)
                .for_each(|(sum, &context)| self.add(cell, context, sum));
        }
        self
    }

    /// One piece for each cell that has something.
    pub fn finish(self) -> Vec<Piece> {
        let piece = |(cell, sums): (u64, &Vec<[f64; 3]>)| {
            let uses = sums.iter().zip(&self.places.contexts).map(|(sum, &context)| {
                let [ns, wait_ns, count] = sum.map(|part| (part + 0.5) as u64);
                Use { context, ns, wait_ns, count }
            });
            let (uses, (start, end)) =
                (Vec::from_iter(uses.filter(|it| it.ns + it.count > 0)), self.window.span_of(cell));
            (!uses.is_empty()).then_some(Piece::Summary(start, end, uses))
        };
        (0..).zip(&self.cells).filter_map(piece).collect()
    }

    #[inline(always)]
    fn add(&mut self, cell: usize, context: u32, parts: [f64; 3]) {
        let (place, sums) = (self.places.of(context), &mut self.cells[cell]);
        if place >= sums.len() {
            sums.resize(self.places.contexts.len(), [0.0; 3]);
        }
        sums[place].iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
    }

    #[inline(always)]
    fn spread(&mut self, start: u64, end: u64, context: u32, parts: [u64; 3]) {
        let (parts, Window { from, to, .. }) = (parts.map(|part| part as i64 as f64), self.window);
        if !(self.recent.1..self.recent.2).contains(&start) {
            let cell = (start.clamp(from, to - 1) - from) / self.cell_ns;
            self.recent = (
                cell as usize,
                from + cell * self.cell_ns,
                to.min(from + (cell + 1) * self.cell_ns),
            );
        }
        let (mut cell, mut left, mut right) = self.recent;
        if left <= start && end <= right {
            return self.add(cell, context, parts);
        }
        let density = 1.0 / (end - start) as f64;
        while left < end.min(to) {
            let share = end.min(right).saturating_sub(start.max(left)) as f64 * density;
            self.add(cell, context, parts.map(|part| part * share));
            (cell, left, right) = (cell + 1, right, to.min(right + self.cell_ns));
        }
    }
}

impl Gatherer for Grid {
    fn take_summary(&mut self, start: u64, end: u64, uses: impl Iterator<Item = Use>) {
        uses.for_each(|it| self.spread(start, end, it.context, [it.ns, it.wait_ns, it.count]));
    }

    #[inline(always)]
    fn take_segment(&mut self, &Segment { start, end, context, wait_ns, is_entry, .. }: &Segment) {
        let woke = end.min(start.saturating_add(wait_ns));
        if self.recent.1 <= start && end < self.recent.2 {
            return self.spread(start, end, context, [end - start, woke - start, is_entry.into()]);
        }
        if is_entry && start >= self.window.from {
            self.spread(start, start, context, [0, 0, 1]);
        }
        for (from, to, wait_ns) in [(start, woke, woke - start), (woke, end, 0)] {
            if from < to && from < self.window.to {
                self.spread(from, to, context, [to - from, wait_ns, 0]);
            }
        }
    }
}
