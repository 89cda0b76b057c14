//! Copies chosen elements of a rank's store to a message and back, or to another store.

use crate::runs::{Run, Runs};
use crate::store::Store;
use crate::{Kind, Layout};

/// A transposition reads so many rows side by side, which then stay in the cache.
const STRIP: usize = 64;

/// Every combination of some positions in each dimension, with the last varying fastest.
pub struct Selection<Lists> {
    /// Each with the elements between neighbours.
    pub dimensions: Vec<(Lists, usize)>,
    pub first: usize,
}

impl Selection<Runs> {
    /// A rank's own elements.
    pub fn all(layout: &Layout, rank: u32) -> Selection<Runs> {
        let (strides, first) = layout.strides(rank);
        Selection {
            dimensions: layout
                .counts(rank)
                .into_iter()
                .map(|count| Runs::of(0, count))
                .zip(strides)
                .collect(),
            first,
        }
    }
}

impl<Lists: std::borrow::Borrow<Runs>> Selection<Lists> {
    pub fn count(&self) -> usize {
        self.dimensions.iter().map(|(runs, _)| runs.borrow().count()).product()
    }

    /// Shows `visit` each run of the last dimension, by positions in the store.
    pub fn for_each_row(&self, visit: &mut dyn FnMut(Run)) {
        if self.count() > 0 {
            descend(&self.dimensions, self.first, visit);
        }
    }

    pub fn gathered(&self, store: &[u8], kind: Kind) -> Store {
        let mut message = Store::new(self.count() * kind.bytes());
        self.gather(store, kind, &mut message);
        message
    }

    pub fn gather(&self, store: &[u8], kind: Kind, mut message: &mut [u8]) {
        self.for_each_row(&mut |Run { start, length, step }| {
            let part = message.split_off_mut(..length * kind.bytes()).expect("it has room for all");
            copy(kind, length, (&store[start * kind.bytes()..], step), (part, 1));
        });
    }

    pub fn scatter(&self, mut message: &[u8], kind: Kind, store: &mut [u8]) {
        self.for_each_row(&mut |Run { start, length, step }| {
            let part = message.split_off(..length * kind.bytes()).expect("it holds all");
            copy(kind, length, (part, 1), (&mut store[start * kind.bytes()..], step));
        });
    }
}

impl Selection<&Runs> {
    /// `other` has as many positions in each dimension.
    pub fn copy_to(&self, other: &Self, kind: Kind, from: &[u8], to: &mut [u8]) {
        let (size, last) = (kind.bytes(), self.dimensions.len() - 1);
        let is_turned = self.dimensions[last].1 > 1;
        let mut visit = |[source, target]: [Run; 2], firsts: [usize; 2]| {
            let from = &from[(firsts[0] + source.start) * size..];
            let to = &mut to[(firsts[1] + target.start) * size..];
            copy(kind, source.length, (from, source.step), (to, target.step));
        };
        let sides = |dimension: usize| [self.dimensions[dimension], other.dimensions[dimension]];
        let outer =
            Vec::from_iter((0..last).map(|it| Vec::from_iter(paired(sides(it), usize::MAX))));
        let firsts = [self.first, other.first];
        if is_turned {
            paired(sides(last), STRIP)
                .for_each(|strip| descend_both(&outer, firsts, &mut |firsts| visit(strip, firsts)));
        } else {
            descend_both(&outer, firsts, &mut |firsts| {
                paired(sides(last), usize::MAX).for_each(|pair| visit(pair, firsts))
            });
        }
    }
}

/// Cuts two lists into runs of equal lengths, by positions in their stores.
fn paired(sides: [(&Runs, usize); 2], longest: usize) -> impl Iterator<Item = [Run; 2]> {
    let mut lists = sides.map(|(runs, stride)| {
        runs.iter().map(move |it| Run { start: it.start * stride, step: it.step * stride, ..it })
    });
    let mut rests = [Run { start: 0, length: 0, step: 0 }; 2];
    std::iter::from_fn(move || {
        for (rest, list) in rests.iter_mut().zip(&mut lists).filter(|it| it.0.length == 0) {
            *rest = list.next()?;
        }
        let length = rests[0].length.min(rests[1].length).min(longest);
        Some(rests.each_mut().map(|rest| rest.split_off(length)))
    })
}

fn descend_both(outer: &[Vec<[Run; 2]>], firsts: [usize; 2], visit: &mut dyn FnMut([usize; 2])) {
    let Some((pairs, rest)) = outer.split_first() else { return visit(firsts) };
    for pair in pairs {
        for position in 0..pair[0].length {
            let first = |side: usize| firsts[side] + pair[side].start + position * pair[side].step;
            descend_both(rest, [first(0), first(1)], visit);
        }
    }
}

fn descend<Lists: std::borrow::Borrow<Runs>>(
    dimensions: &[(Lists, usize)],
    first: usize,
    visit: &mut dyn FnMut(Run),
) {
    let Some(((runs, stride), rest)) = dimensions.split_first() else {
        return visit(Run { start: first, length: 1, step: 1 });
    };
    // A column is one run, and not a row for each element.
    let only = match rest {
        [(only, gap)] if only.borrow().count() == 1 => {
            only.borrow().iter().next().map(|it| it.start * gap)
        }
        _ => rest.is_empty().then_some(0),
    };
    for Run { start, length, step } in runs.borrow().iter() {
        let (start, step) = (first + start * stride, step * stride);
        match only {
            Some(offset) => visit(Run { start: start + offset, length, step }),
            None => (0..length).for_each(|position| descend(rest, start + position * step, visit)),
        }
    }
}

/// Each side has the step between its elements.
#[inline]
pub fn copy(kind: Kind, count: usize, from: (&[u8], usize), to: (&mut [u8], usize)) {
    fn spaced<const BYTES: usize>(count: usize, from: (&[u8], usize), to: (&mut [u8], usize)) {
        let sources = from.0.as_chunks::<BYTES>().0.iter().step_by(from.1);
        to.0.as_chunks_mut()
            .0
            .iter_mut()
            .step_by(to.1)
            .zip(sources)
            .take(count)
            .for_each(|(to, from)| *to = *from);
    }
    match kind.bytes() {
        bytes if (from.1, to.1) == (1, 1) => {
            to.0[..count * bytes].copy_from_slice(&from.0[..count * bytes])
        }
        1 => spaced::<1>(count, from, to),
        2 => spaced::<2>(count, from, to),
        4 => spaced::<4>(count, from, to),
        8 => spaced::<8>(count, from, to),
        _ => spaced::<16>(count, from, to),
    }
}

pub fn fill(store: &mut [u8], value: &[u8]) {
    let pattern = value.repeat(256);
    store.chunks_mut(pattern.len()).for_each(|part| part.copy_from_slice(&pattern[..part.len()]));
}
