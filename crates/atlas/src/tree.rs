//! Writes one lane's tree from the leaves up, holding only the open node of each level.

use std::io::{self, Write};

use crate::node::{Arrival, Inflow, Link, Node, Segment, Use, put};

/// A query's worst cost is about this times its lanes and its cells. Smaller leaves make a larger file.
const LEAF_SEGMENTS: usize = if cfg!(test) { 3 } else { 64 };
const CHILDREN: usize = 4;

/// The file, and how much of it there is.
pub struct Sink<'a> {
    pub file: &'a mut dyn Write,
    pub length: u64,
    scratch: [Vec<u8>; 2],
}

#[derive(Default)]
struct Open {
    /// The earliest send, the start and the end.
    times: Option<(u64, u64, u64)>,
    uses: Vec<Use>,
    inflows: Vec<Inflow>,
    /// Its segments or its links, and how many they are.
    body: Vec<u8>,
    count: usize,
}

#[derive(Default)]
pub struct Tree {
    /// The leaf is first.
    levels: Vec<Open>,
}

impl<'a> Sink<'a> {
    pub fn new(file: &'a mut dyn Write) -> Sink<'a> {
        Sink { file, length: 0, scratch: Default::default() }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }
}

impl Open {
    #[inline(always)]
    fn cover(&mut self, earliest: u64, start: u64, end: u64) {
        let (before, first, _) = self.times.unwrap_or((earliest, start, end));
        self.times = Some((before.min(earliest), first, end));
        self.count += 1;
    }

    fn merge_alike(&mut self) {
        self.uses.sort_unstable_by_key(|it| it.context);
        self.uses.dedup_by(|next, it| (it.context == next.context).then(|| it.add(next)).is_some());
        let key = |it: &Inflow| (it.sender, it.class);
        self.inflows.sort_unstable_by_key(key);
        self.inflows.dedup_by(|next, it| (key(it) == key(next)).then(|| it.add(next)).is_some());
    }
}

impl Tree {
    /// Each must start where the last has ended.
    #[inline(always)]
    pub fn push(
        &mut self,
        segment: &Segment,
        arrivals: &[Arrival],
        sink: &mut Sink,
    ) -> io::Result<()> {
        if self.levels.is_empty() {
            self.levels.push(Open::default());
        }
        let leaf = &mut self.levels[0];
        let sent = arrivals.iter().map(|it| segment.end.saturating_sub(it.travel_ns));
        leaf.cover(sent.fold(segment.start, u64::min), segment.start, segment.end);
        segment.put(arrivals, &mut leaf.body);
        match leaf.uses.iter_mut().find(|it| it.context == segment.context) {
            Some(known) => known.add(&segment.as_use()),
            None => leaf.uses.push(segment.as_use()),
        }
        for inflow in arrivals.iter().map(Inflow::of) {
            match leaf
                .inflows
                .last_mut()
                .filter(|it| (it.sender, it.class) == (inflow.sender, inflow.class))
            {
                Some(known) => known.add(&inflow),
                None => leaf.inflows.push(inflow),
            }
        }
        let mut level = 0;
        while self.levels[level].count == if level == 0 { LEAF_SEGMENTS } else { CHILDREN } {
            self.close(level, sink)?;
            level += 1;
        }
        Ok(())
    }

    /// Gives its root, unless it is empty.
    pub fn finish(mut self, sink: &mut Sink) -> io::Result<Option<Link>> {
        let mut root = None;
        for level in 0..self.levels.len() {
            root = self.close(level, sink)?;
        }
        Ok(root)
    }

    #[inline(never)]
    fn close(&mut self, level: usize, sink: &mut Sink) -> io::Result<Option<Link>> {
        if level + 1 == self.levels.len() {
            self.levels.push(Open::default());
        }
        let [open, parent] = self.levels.get_disjoint_mut([level, level + 1]).expect("both exist");
        let Some((earliest, start, end)) = open.times.take() else { return Ok(None) };
        let link = Link { start, length: end - start, lead: start - earliest, offset: sink.length };
        open.merge_alike();
        let [mut room, mut whole] = std::mem::take(&mut sink.scratch);
        let bodies: [&[u8]; 2] = if level == 0 { [&[], &open.body] } else { [&open.body, &[]] };
        whole.clear();
        Node::put(&open.uses, &open.inflows, bodies, &mut room, &mut whole);
        sink.write(&whole)?;
        sink.scratch = [room, whole];
        open.body.clear();
        open.count = 0;

        parent.cover(earliest, start, end);
        put([link.start, link.length, link.lead, link.offset], &mut parent.body);
        parent.uses.append(&mut open.uses);
        parent.inflows.append(&mut open.inflows);
        Ok(Some(link))
    }
}
