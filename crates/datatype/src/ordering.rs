//! Whether a type's bytes lie in memory in their packed order, as a file's view needs.

use std::collections::HashMap;

use crate::Datatype;
use crate::layout::{Body, Layout, step};

/// How the blocks of a type follow each other, from the most orderly to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrangement {
    /// Each starts at or after the end of the one before.
    Ascending,
    /// Each starts at or after the start of the one before.
    Overlapping,
    /// Some block starts before the one that it follows.
    Unordered,
}

/// All that matters of some blocks to those around them.
#[derive(Clone, Copy)]
struct Outline {
    arrangement: Arrangement,
    first_start: isize,
    last_start: isize,
    last_end: isize,
}

impl Outline {
    fn of_block(start: isize, length: usize) -> Self {
        let last_end = start.wrapping_add_unsigned(length);
        Self {
            arrangement: Arrangement::Ascending,
            first_start: start,
            last_start: start,
            last_end,
        }
    }

    fn moved(self, by: isize) -> Self {
        let [first_start, last_start, last_end] =
            [self.first_start, self.last_start, self.last_end].map(|at| at.wrapping_add(by));
        Self { first_start, last_start, last_end, ..self }
    }

    fn then(self, next: Self) -> Self {
        let seam = match next.first_start {
            start if start >= self.last_end => Arrangement::Ascending,
            start if start >= self.last_start => Arrangement::Overlapping,
            _ => Arrangement::Unordered,
        };
        let arrangement = self.arrangement.max(seam).max(next.arrangement);
        Self { arrangement, first_start: self.first_start, ..next }
    }
}

/// A body can be shared many times over, so each is looked at once and kept in `known`.
fn outline(layout: &Layout, known: &mut HashMap<*const (), Outline>) -> Outline {
    let mut remembered = |key, outline_of: &dyn Fn(usize, &mut _) -> Outline, members| {
        if let Some(&outline) = known.get(&key) {
            return outline;
        }
        let all = (0..members).map(|index| outline_of(index, known)).reduce(Outline::then);
        *known.entry(key).or_insert(all.expect("a list has members"))
    };
    let body = match &layout.body {
        Body::Dense => Outline::of_block(0, layout.body_size),
        Body::Blocks(blocks) => remembered(
            blocks.as_ptr().cast(),
            &|index, _| Outline::of_block(blocks[index].offset, blocks[index].length),
            blocks.len(),
        ),
        Body::Parts(parts) => remembered(
            parts.as_ptr().cast(),
            &|index, known| outline(&parts[index].layout, known),
            parts.len(),
        ),
    };
    let copy = |index| body.moved(step(layout.offset, index, layout.stride));
    if layout.repeats == 1 {
        return copy(0);
    }
    let start = copy(0).then(copy(1));
    Outline {
        arrangement: start.arrangement,
        first_start: start.first_start,
        ..copy(layout.repeats - 1)
    }
}

impl Datatype {
    /// How the blocks of one element follow each other. It takes time in proportion to the type's
    /// description.
    pub fn arrangement(&self) -> Arrangement {
        outline(&self.description().layout, &mut HashMap::new()).arrangement
    }
}
