//! A whole array's mapping.

use std::rc::Rc;

use crate::{Axis, Error, Format};

/// How the program that owns an array numbers things. It decides only how numbers are shown and given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// Dimensions are as they are here, and count from 0.
    #[default]
    C,
    /// They are reversed, and count from 1.
    Fortran,
}

impl Style {
    /// Turns a list by dimensions from the program's order into this crate's, or back.
    pub fn ordered<Item>(self, items: impl IntoIterator<Item = Item>) -> Vec<Item> {
        let mut items = Vec::from_iter(items);
        if self == Style::Fortran {
            items.reverse();
        }
        items
    }

    /// The program's number for a dimension, of `count`.
    pub fn number_of(self, dimension: usize, count: usize) -> usize {
        if self == Style::Fortran { count - dimension } else { dimension }
    }

    /// The reverse.
    pub fn dimension(self, number: i64, count: usize) -> Result<usize, Error> {
        let first = usize::from(self == Style::Fortran);
        let found = (0..count).find(|&it| self.number_of(it, count) as i64 == number);
        found.ok_or_else(|| {
            format!("there is no dimension {number}; they go from {first} to {}", first + count - 1)
        })
    }

    /// Such as `(3, 4)`.
    pub fn shown<Item: ToString>(self, items: impl IntoIterator<Item = Item>) -> String {
        format!("({})", self.ordered(items.into_iter().map(|it| it.to_string())).join(", "))
    }
}

/// An axis of the grid of ranks along which no dimension is dealt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Spare {
    pub ranks: u32,
    pub step: u32,
    /// The one place that has the array. With `None`, each has a copy.
    pub only: Option<u32>,
}

impl Spare {
    /// The place of a rank.
    pub fn place_of(&self, rank: u32) -> u32 {
        rank / self.step % self.ranks
    }
}

/// The array that was distributed, which others are aligned with.
#[derive(Debug, PartialEq, Eq)]
pub struct Template(pub Vec<TemplateAxis>);

/// One of its dimensions.
#[derive(Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct TemplateAxis {
    pub axis: Axis,
    pub format: Format,
}

/// Where each element lies. A rank keeps its own in row-major order, inside their shadows.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Layout {
    pub axes: Vec<Axis>,
    pub spares: Vec<Spare>,
    pub style: Style,
    pub template: Rc<Template>,
    /// For each dimension, the template's that it is aligned with.
    pub ties: Vec<Option<usize>>,
}

impl Layout {
    /// Its shape.
    pub fn extents(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    /// How many elements it has.
    pub fn size(&self) -> u64 {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// Whether a rank has a part, though that may be empty.
    pub fn is_held_by(&self, rank: u32) -> bool {
        self.spares.iter().all(|spare| spare.only.is_none_or(|place| spare.place_of(rank) == place))
    }

    /// The shape of a rank's own elements.
    pub fn counts(&self, rank: u32) -> Vec<usize> {
        let count = |axis: &Axis| {
            if self.is_held_by(rank) { axis.count(axis.place_of(rank)) as usize } else { 0 }
        };
        self.axes.iter().map(count).collect()
    }

    /// And with their shadows.
    pub fn stored_counts(&self, rank: u32) -> Vec<usize> {
        let stored =
            |(count, axis): (usize, &Axis)| count + (axis.shadow[0] + axis.shadow[1]) as usize;
        self.counts(rank).into_iter().zip(&self.axes).map(stored).collect()
    }

    /// How many elements lie between neighbours in each dimension of a rank's store, and before its first own one.
    pub fn strides(&self, rank: u32) -> (Vec<usize>, usize) {
        let (mut strides, mut stride) = (self.stored_counts(rank), 1);
        strides.iter_mut().rev().for_each(|it| stride *= std::mem::replace(it, stride));
        let first = strides
            .iter()
            .zip(&self.axes)
            .map(|(stride, axis)| stride * axis.shadow[0] as usize)
            .sum();
        (strides, first)
    }

    /// Whether any dimension has them.
    pub fn has_shadows(&self) -> bool {
        self.axes.iter().any(|axis| axis.shadow != [0, 0])
    }

    /// The lowest rank that holds an element.
    pub fn owner(&self, index: &[u64]) -> u32 {
        self.first_rank()
            + self.axes.iter().zip(index).map(|(axis, &it)| axis.owner(it) * axis.step).sum::<u32>()
    }

    /// The lowest that has a part.
    pub fn first_rank(&self) -> u32 {
        self.spares.iter().map(|spare| spare.only.unwrap_or(0) * spare.step).sum()
    }

    /// How many ranks hold each element.
    pub fn copies(&self) -> u32 {
        self.spares.iter().filter(|spare| spare.only.is_none()).map(|spare| spare.ranks).product()
    }

    /// Whether each rank has the same elements in both.
    pub fn deals_like(&self, other: &Layout) -> bool {
        self.axes.len() == other.axes.len()
            && self.axes.iter().zip(&other.axes).all(|(own, its)| own.deals_like(its))
            && self.spares == other.spares
    }

    /// The same with no shadows.
    pub fn bare(&self) -> Layout {
        let axes = self
            .axes
            .iter()
            .map(|&axis| Axis { shadow: [0, 0], is_periodic: false, ..axis })
            .collect();
        Layout { axes, ..self.clone() }
    }

    /// And with only the first copy of each element.
    pub fn primary(&self) -> Layout {
        let spares =
            self.spares.iter().map(|&it| Spare { only: it.only.or(Some(0)), ..it }).collect();
        Layout { spares, ..self.bare() }
    }

    /// A bare one whose dimension `d` is this one's `order[d]`.
    pub fn permuted(&self, order: &[usize]) -> Layout {
        let bare = self.bare();
        Layout {
            axes: order.iter().map(|&it| bare.axes[it]).collect(),
            ties: order.iter().map(|&it| self.ties[it]).collect(),
            ..bare
        }
    }

    /// A bare one that lacks a dimension. Its ranks along that one have a copy each, or else `only` one has it.
    pub fn without(&self, dimension: usize, only: Option<u32>) -> Layout {
        let mut layout = self.bare();
        let (Axis { ranks, step, .. }, _) =
            (layout.axes.remove(dimension), layout.ties.remove(dimension));
        layout.add_spare(Spare { ranks, step, only });
        layout
    }

    /// An index as the program gives it, from the lower bounds on.
    pub fn index_of(&self, given: &[i64]) -> Result<Vec<u64>, Error> {
        let inward = |(axis, &number): (&Axis, &i64)| {
            u64::try_from(number.checked_sub(axis.lower)?).ok().filter(|&it| it < axis.extent)
        };
        let index = self.axes.iter().zip(given).map(inward).collect::<Option<Vec<_>>>();
        index.filter(|_| given.len() == self.axes.len()).ok_or_else(|| {
            format!(
                "the index {} is outside the array's bounds {}",
                self.style.shown(given),
                self.bounds()
            )
        })
    }

    /// Such as `(1:3, 0:9)`.
    pub fn bounds(&self) -> String {
        self.style.shown(
            self.axes.iter().map(|it| format!("{}:{}", it.lower, it.lower + it.extent as i64 - 1)),
        )
    }

    pub(crate) fn add_spare(&mut self, spare: Spare) {
        self.spares.extend(Some(spare).filter(|it| it.ranks > 1));
        self.spares.sort_by_key(|it| it.step);
    }
}
