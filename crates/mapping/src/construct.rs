//! From what a program says of an array to its layout.

use std::rc::Rc;

use crate::{Axis, Error, Layout, MAX_DIMENSIONS, Spare, Style, Template, TemplateAxis};

/// No extent, block or bound is larger, and no array has more elements. Sums and products of them then fit.
const LARGEST: u64 = 1 << 44;

/// How a dimension is distributed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// It is not.
    #[default]
    Collapsed,
    /// In one block for each rank: of this length, or with 0 the least that will do.
    Block(u64),
    /// In blocks of this length, which go round the ranks.
    Cyclic(u64),
}

/// Aligns a dimension with one of another array: index `i` lies with that one's `stride × i + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Tie {
    pub dimension: usize,
    pub stride: i64,
    pub offset: i64,
}

/// One dimension of a new array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Dim {
    pub extent: u64,
    pub lower: i64,
    pub format: Format,
    /// How many ranks the grid has along it. With 0 they are chosen, to make the parts as square as can be.
    pub ranks: u32,
    pub shadow: [u64; 2],
    pub is_periodic: bool,
    /// Only for an array that is aligned, in the place of a format.
    pub tie: Option<Tie>,
}

impl Dim {
    /// One that is not distributed.
    pub fn whole(extent: usize) -> Dim {
        Dim { extent: extent as u64, ..Dim::default() }
    }

    /// HPF's `BLOCK`.
    pub fn block(extent: usize) -> Dim {
        Dim { format: Format::Block(0), ..Dim::whole(extent) }
    }

    /// HPF's `CYCLIC(length)`.
    pub fn cyclic(extent: usize, length: usize) -> Dim {
        Dim { format: Format::Cyclic(length as u64), ..Dim::whole(extent) }
    }

    /// One whose index `i` lies with index `stride × i + offset` of that `dimension` of another array.
    pub fn aligned(extent: usize, dimension: usize, stride: i64, offset: i64) -> Dim {
        Dim { tie: Some(Tie { dimension, stride, offset }), ..Dim::whole(extent) }
    }

    /// Over so many ranks.
    pub fn over(self, ranks: u32) -> Dim {
        Dim { ranks, ..self }
    }

    /// With so many of its neighbours' elements on each side.
    pub fn shadow(self, width: usize) -> Dim {
        Dim { shadow: [width as u64; 2], ..self }
    }

    /// With shadows at its two ends that are of each other.
    pub fn periodic(self) -> Dim {
        Dim { is_periodic: true, ..self }
    }

    fn undistributed(&self) -> Axis {
        Axis {
            lower: self.lower,
            shadow: self.shadow,
            is_periodic: self.is_periodic,
            ..Axis::whole(self.extent)
        }
    }
}

impl Layout {
    /// Over a grid of `size` ranks. If no dimension is distributed, each rank has a copy.
    pub fn distributed(dims: &[Dim], size: u32, style: Style) -> Result<Layout, Error> {
        check_sizes(dims)?;
        let (grid, mut step) = (grid(dims, size, style)?, 1);
        let mut axes = Vec::from_iter(dims.iter().map(Dim::undistributed));
        for (position, (axis, dim)) in axes.iter_mut().zip(dims).enumerate().rev() {
            let (ranks, number) = (grid[position], style.number_of(position, dims.len()));
            let least = dim.extent.div_ceil(ranks.into()).max(1);
            axis.block = match dim.format {
                _ if dim.tie.is_some() => {
                    return Err(format!("dimension {number} is aligned, but with no array"));
                }
                Format::Collapsed if dim.ranks > 1 => {
                    return Err(format!(
                        "dimension {number} is not distributed, but is given ranks"
                    ));
                }
                Format::Collapsed | Format::Block(0) => least,
                Format::Block(length) if length < least => {
                    return Err(format!(
                        "{ranks} blocks of {length} cannot hold the {} elements of dimension {number}",
                        dim.extent
                    ));
                }
                Format::Cyclic(0) => return Err(format!("dimension {number} is CYCLIC(0)")),
                Format::Block(length) | Format::Cyclic(length) => length.min(LARGEST),
            };
            (axis.ranks, axis.step) = (ranks, step);
            step *= ranks;
        }
        let template =
            axes.iter().zip(dims).map(|(&axis, dim)| TemplateAxis { axis, format: dim.format });
        let (template, ties) =
            (Rc::new(Template(template.collect())), (0..dims.len()).map(Some).collect());
        let mut layout = Layout { axes, spares: Vec::new(), style, template, ties };
        layout.add_spare(Spare { ranks: size / step, step, only: None });
        layout.checked()
    }

    /// One whose dimensions lie with this one's as their ties say. It is copied along those that none is tied to.
    pub fn aligned(&self, dims: &[Dim]) -> Result<Layout, Error> {
        check_sizes(dims)?;
        let (mut layout, mut is_taken) = (
            Layout { axes: Vec::new(), ties: Vec::new(), ..self.clone() },
            [false; MAX_DIMENSIONS],
        );
        for (position, dim) in dims.iter().enumerate() {
            let number = self.style.number_of(position, dims.len());
            let mut axis = dim.undistributed();
            if dim.format != Format::Collapsed {
                return Err(format!(
                    "dimension {number} of an aligned array cannot have a distribution of its own"
                ));
            }
            if let Some(Tie { dimension, stride, offset }) = dim.tie {
                let other = self.axes.get(dimension).ok_or(format!(
                    "dimension {number} is aligned with one that the other array lacks"
                ))?;
                let position = |index: i128| {
                    i128::from(stride) * (i128::from(dim.lower) + index) + i128::from(offset)
                        - i128::from(other.lower)
                };
                let (first, last) = (position(0), position(i128::from(dim.extent) - 1));
                if stride < 1 || std::mem::replace(&mut is_taken[dimension], true) {
                    return Err(format!(
                        "dimension {number} needs a stride above 0, and a dimension of the other array to itself"
                    ));
                }
                if dim.extent > 0 && (first < 0 || last >= other.extent.into()) {
                    return Err(format!(
                        "dimension {number} reaches past the bounds {} of the array that it is aligned with",
                        self.bounds()
                    ));
                }
                axis.stride = if dim.extent > 1 { other.stride * stride as u64 } else { 1 };
                axis.offset =
                    if dim.extent > 0 { other.offset + other.stride * first as u64 } else { 0 };
                (axis.block, axis.ranks, axis.step) = (other.block, other.ranks, other.step);
            }
            layout.axes.push(axis);
            layout.ties.push(dim.tie.and_then(|tie| self.ties[tie.dimension]));
        }
        for (&Axis { ranks, step, .. }, _) in self.axes.iter().zip(is_taken).filter(|it| !it.1) {
            layout.add_spare(Spare { ranks, step, only: None });
        }
        layout.checked()
    }

    fn checked(self) -> Result<Layout, Error> {
        // By its format, so that a program that is refused on many ranks is refused on one.
        let is_cyclic = |tie: usize| matches!(self.template.0[tie].format, Format::Cyclic(_));
        let is_wrong =
            |&at: &usize| self.axes[at].shadow != [0, 0] && self.ties[at].is_some_and(is_cyclic);
        let count = self.axes.len();
        let number = (0..count).find(is_wrong).map(|it| self.style.number_of(it, count));
        number.map_or(Ok(self), |it| {
            Err(format!("dimension {it} is cyclic, and so can have no shadow"))
        })
    }
}

fn check_sizes(dims: &[Dim]) -> Result<(), Error> {
    if !(1..=MAX_DIMENSIONS).contains(&dims.len()) {
        return Err(format!(
            "an array has 1 to {MAX_DIMENSIONS} dimensions, and not {}",
            dims.len()
        ));
    }
    let stored =
        |dim: &Dim| dim.extent.saturating_add(dim.shadow[0]).saturating_add(dim.shadow[1]).max(1);
    let fits = dims.iter().map(stored).fold(1, u64::saturating_mul) <= LARGEST
        && dims.iter().all(|it| it.lower.unsigned_abs() <= LARGEST);
    fits.then_some(())
        .ok_or_else(|| format!("an array has at most {LARGEST} elements, and no bound beyond that"))
}

/// How many ranks lie along each dimension. The prime factors that are left go to the longest parts first,
/// but before them to those that overflow their blocks.
fn grid(dims: &[Dim], size: u32, style: Style) -> Result<Vec<u32>, Error> {
    let is_distributed = |dim: &Dim| dim.format != Format::Collapsed;
    let mut grid =
        Vec::from_iter(dims.iter().map(|it| if is_distributed(it) { it.ranks.max(1) } else { 1 }));
    let open = Vec::from_iter(
        (0..dims.len()).filter(|&it| is_distributed(&dims[it]) && dims[it].ranks == 0),
    );
    let given = grid.iter().fold(1, |product: u32, &it| product.saturating_mul(it));
    if !size.is_multiple_of(given)
        || (open.is_empty() && given != size && dims.iter().any(is_distributed))
    {
        let shape = dims
            .iter()
            .filter(|it| is_distributed(it))
            .map(|it| if it.ranks == 0 { "*".into() } else { it.ranks.to_string() });
        return Err(format!("a grid of {} cannot be made of {size} ranks", style.shown(shape)));
    }
    let (mut left, mut factors) = (size / given, Vec::new());
    for factor in 2..=size {
        while left.is_multiple_of(factor) {
            left /= factor;
            factors.push(factor);
        }
    }
    for factor in factors.into_iter().rev() {
        let longest = open.iter().rev().max_by_key(|&&it| {
            let part = dims[it].extent.div_ceil(grid[it].into());
            (matches!(dims[it].format, Format::Block(length @ 1..) if length < part), part)
        });
        longest.into_iter().for_each(|&it| grid[it] *= factor);
    }
    Ok(grid)
}
