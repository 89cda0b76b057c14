//! Random recipes for types, each built twice: as a `Datatype`, and as a list of every entry.

use muster_datatype::{Datatype, Dimension, Distribution, Order, Primitive};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    Value(Primitive),
    LowerMarker,
    UpperMarker,
    /// Where a struct's padding ends.
    Padding,
}

#[derive(Clone, Debug, Default)]
pub struct TypeMap(Vec<(isize, Entry)>);

impl TypeMap {
    pub fn values(&self) -> impl Iterator<Item = (isize, Primitive)> {
        self.0.iter().filter_map(|&(at, entry)| match entry {
            Entry::Value(primitive) => Some((at, primitive)),
            _ => None,
        })
    }

    fn places(&self, kind: Entry) -> impl Iterator<Item = isize> {
        self.0.iter().filter(move |(_, entry)| *entry == kind).map(|&(at, _)| at)
    }

    pub fn lower(&self) -> isize {
        let lowest = self.0.iter().map(|&(at, _)| at).min();
        self.places(Entry::LowerMarker).min().or(lowest).unwrap_or(0)
    }

    pub fn extent(&self) -> isize {
        let ends = self.values().map(|(at, primitive)| at + primitive.size() as isize);
        let highest = self.0.iter().map(|&(at, _)| at).chain(ends).max();
        self.places(Entry::UpperMarker).max().or(highest).unwrap_or(0) - self.lower()
    }

    /// The offset of each byte of the packed stream of `count` elements.
    pub fn bytes(&self, count: usize) -> Vec<isize> {
        let all = self.blocks([(count, 0)]);
        all.values().flat_map(|(at, primitive)| at..at + primitive.size() as isize).collect()
    }

    /// Blocks of this map, given as lengths and byte displacements.
    fn blocks(&self, blocks: impl IntoIterator<Item = (usize, isize)>) -> TypeMap {
        let extent = self.extent();
        let origins = blocks
            .into_iter()
            .flat_map(|(length, start)| (0..length as isize).map(move |at| start + at * extent));
        TypeMap(origins.flat_map(|by| self.0.iter().map(move |&(at, it)| (at + by, it))).collect())
    }

    fn padded(mut self) -> TypeMap {
        let alignment = self.values().map(|(_, it)| it.alignment() as isize).max();
        let marked = self.places(Entry::UpperMarker).next().is_some();
        if let (Some(alignment), false) = (alignment, marked) {
            let extent = (self.extent()..).find(|extent| extent % alignment == 0).unwrap();
            self.0.push((self.lower() + extent, Entry::Padding));
        }
        self
    }

    fn resized(&self, lower: isize, extent: isize) -> TypeMap {
        let values = self.values().map(|(at, primitive)| (at, Entry::Value(primitive)));
        let markers = [(lower, Entry::LowerMarker), (lower + extent, Entry::UpperMarker)];
        TypeMap(values.chain(markers).collect())
    }

    /// The elements of an array for which `chosen(axis, index)` holds on every axis.
    fn array(&self, sizes: &[usize], order: Order, chosen: impl Fn(usize, usize) -> bool) -> Self {
        let total: usize = sizes.iter().product();
        let cells = (0..total).filter(|cell| {
            (0..sizes.len()).all(|axis| {
                let faster = if order == Order::C { &sizes[axis + 1..] } else { &sizes[..axis] };
                chosen(axis, cell / faster.iter().product::<usize>() % sizes[axis])
            })
        });
        let extent = self.extent();
        self.blocks(cells.map(|cell| (1, cell as isize * extent)))
            .resized(0, total as isize * extent)
    }
}

#[derive(Clone, Debug)]
pub enum Recipe {
    Primitive(Primitive),
    Pair(Primitive),
    LowerMarker,
    UpperMarker,
    Derived(Step, Box<Recipe>),
    /// Members as lengths and gaps: each starts that far from where the last one's extent ends.
    Structure(Vec<(usize, isize, Recipe)>),
}

#[derive(Clone, Debug)]
pub enum Step {
    Contiguous(usize),
    Vector {
        count: usize,
        length: usize,
        stride: isize,
        in_bytes: bool,
    },
    Indexed {
        blocks: Vec<(usize, isize)>,
        in_bytes: bool,
    },
    IndexedBlock {
        length: usize,
        displacements: Vec<isize>,
        in_bytes: bool,
    },
    Resized {
        lower: isize,
        extent: isize,
    },
    /// For each axis: the elements before the box, in it, and after it.
    Subarray(Vec<[usize; 3]>, Order),
    Darray(Vec<Dimension>, usize, Order),
}

impl Recipe {
    pub fn build(&self) -> (Datatype, TypeMap) {
        let only = |entry| TypeMap(vec![(0, entry)]);
        match self {
            Self::Primitive(it) => (Datatype::primitive(*it), only(Entry::Value(*it))),
            Self::Pair(value) => {
                let mut map = only(Entry::Value(*value));
                map.0.push((value.size().max(4) as isize, Entry::Value(Primitive::I32)));
                (Datatype::pair(*value, Primitive::I32), map.padded())
            }
            Self::LowerMarker => (Datatype::lower_bound_marker(), only(Entry::LowerMarker)),
            Self::UpperMarker => (Datatype::upper_bound_marker(), only(Entry::UpperMarker)),
            Self::Derived(step, old) => {
                let (old, map) = old.build();
                step.apply(&old, &map)
            }
            Self::Structure(members) => {
                let (mut lengths, mut places, mut types) = (vec![], vec![], vec![]);
                let (mut all, mut end) = (TypeMap::default(), 0);
                for (length, gap, recipe) in members {
                    let (datatype, map) = recipe.build();
                    all.0.extend(map.blocks([(*length, end + gap)]).0);
                    lengths.push(*length);
                    places.push(end + gap);
                    types.push(datatype);
                    end += gap + *length as isize * map.extent();
                }
                (Datatype::structure(&lengths, &places, &types).unwrap(), all.padded())
            }
        }
    }

    /// No fewer than the entries in its type map.
    fn weight(&self) -> usize {
        match self {
            Self::Derived(step, old) => step.copies() * old.weight() + 2,
            Self::Structure(members) => members.iter().map(|(n, _, it)| n * it.weight()).sum(),
            _ => 2,
        }
    }
}

impl Step {
    fn copies(&self) -> usize {
        let copies = match self {
            Self::Contiguous(count) => *count,
            Self::Vector { count, length, .. } => count * length,
            Self::Indexed { blocks, .. } => blocks.iter().map(|(length, _)| length).sum(),
            Self::IndexedBlock { length, displacements, .. } => length * displacements.len(),
            Self::Resized { .. } => 1,
            Self::Subarray(axes, _) => axes.iter().map(|axis| axis[1]).product(),
            Self::Darray(dimensions, ..) => dimensions.iter().map(|it| it.size).product(),
        };
        copies.max(1)
    }

    fn apply(&self, old: &Datatype, map: &TypeMap) -> (Datatype, TypeMap) {
        let unit = |in_bytes: bool| if in_bytes { 1 } else { map.extent() };
        let (datatype, map) = match *self {
            Self::Contiguous(count) => (Datatype::contiguous(count, old), map.blocks([(count, 0)])),
            Self::Vector { count, length, stride, in_bytes } => {
                let build = if in_bytes { Datatype::hvector } else { Datatype::vector };
                let blocks = (0..count as isize).map(|at| (length, at * stride * unit(in_bytes)));
                (build(count, length, stride, old), map.blocks(blocks))
            }
            Self::Indexed { ref blocks, in_bytes } => {
                let build = if in_bytes { Datatype::hindexed } else { Datatype::indexed };
                let (lengths, places): (Vec<_>, Vec<_>) = blocks.iter().copied().unzip();
                let blocks = blocks.iter().map(|&(length, at)| (length, at * unit(in_bytes)));
                (build(&lengths, &places, old), map.blocks(blocks))
            }
            Self::IndexedBlock { length, ref displacements, in_bytes } => {
                let build =
                    if in_bytes { Datatype::hindexed_block } else { Datatype::indexed_block };
                let blocks = displacements.iter().map(|at| (length, at * unit(in_bytes)));
                (build(length, displacements, old), map.blocks(blocks))
            }
            Self::Resized { lower, extent } => {
                (Datatype::resized(old, lower, extent), map.resized(lower, extent))
            }
            Self::Subarray(ref axes, order) => {
                let each =
                    |pick: fn(&[usize; 3]) -> usize| axes.iter().map(pick).collect::<Vec<_>>();
                let sizes = each(|axis| axis.iter().sum());
                let (starts, subsizes) = (each(|axis| axis[0]), each(|axis| axis[1]));
                let inside =
                    |axis: usize, at| (starts[axis]..starts[axis] + subsizes[axis]).contains(&at);
                let datatype = Datatype::subarray(&sizes, &subsizes, &starts, order, old);
                (datatype, map.array(&sizes, order, inside))
            }
            Self::Darray(ref dimensions, rank, order) => {
                let ranks =
                    |axes: &[Dimension]| axes.iter().map(|it| it.processes).product::<usize>();
                let rank = rank % ranks(dimensions);
                let sizes: Vec<_> = dimensions.iter().map(|it| it.size).collect();
                let owned = |axis: usize, at| {
                    let coordinate = rank / ranks(&dimensions[axis + 1..]);
                    owner(dimensions[axis], at) == coordinate % dimensions[axis].processes
                };
                let datatype = Datatype::darray(ranks(dimensions), rank, dimensions, order, old);
                (datatype, map.array(&sizes, order, owned))
            }
        };
        (datatype.unwrap(), map)
    }
}

fn owner(Dimension { size, distribution, processes }: Dimension, index: usize) -> usize {
    match distribution {
        Distribution::None => 0,
        Distribution::Block(length) => index / length.unwrap_or(size.div_ceil(processes)),
        Distribution::Cyclic(length) => index / length.unwrap_or(1) % processes,
    }
}

fn dimensions() -> impl Strategy<Value = Dimension> {
    (1..14_usize, 1..4_usize, 0..5, 1..5_usize).prop_map(|(size, processes, kind, length)| {
        let (distribution, processes) = match kind {
            0 => (Distribution::None, 1),
            1 => (Distribution::Block(None), processes),
            2 => (Distribution::Block(Some(size / processes + length)), processes),
            3 => (Distribution::Cyclic(None), processes),
            _ => (Distribution::Cyclic(Some(length)), processes),
        };
        Dimension { size, distribution, processes }
    })
}

fn steps() -> impl Strategy<Value = Step> {
    let order = || select(&[Order::C, Order::Fortran][..]);
    let length = || select(&[0, 1, 1, 1, 2, 2, 3, 9_usize][..]);
    prop_oneof![
        length().prop_map(Step::Contiguous),
        (length(), length(), -4..12_isize, any::<bool>()).prop_map(
            |(count, length, stride, in_bytes)| Step::Vector { count, length, stride, in_bytes }
        ),
        (vec((length(), -6..12_isize), 0..12), any::<bool>())
            .prop_map(|(blocks, in_bytes)| Step::Indexed { blocks, in_bytes }),
        (length(), vec(-3..6_isize, 0..5), any::<bool>()).prop_map(
            |(length, displacements, in_bytes)| Step::IndexedBlock {
                length,
                displacements,
                in_bytes
            }
        ),
        (-8..8_isize, -8..40_isize).prop_map(|(lower, extent)| Step::Resized { lower, extent }),
        (vec([0..3_usize, 0..4, 0..3], 1..4), order())
            .prop_map(|(axes, order)| Step::Subarray(axes, order)),
        (vec(dimensions(), 1..4), 0..27_usize, order())
            .prop_map(|(dimensions, rank, order)| Step::Darray(dimensions, rank, order)),
    ]
}

pub fn recipes() -> impl Strategy<Value = Recipe> {
    use Primitive::*;
    let leaves = prop_oneof![
        12 => select(&[Char, I16, I32, F64, LongDouble, ComplexF32][..]).prop_map(Recipe::Primitive),
        3 => select(&[I16, I32, F64][..]).prop_map(Recipe::Pair),
        1 => select(vec![Recipe::LowerMarker, Recipe::UpperMarker]),
    ];
    let recipes = leaves.prop_recursive(4, 64, 2, |inner| {
        let gaps = select(&[0, 0, 0, 1, 4, 8, -20_isize][..]);
        prop_oneof![
            2 => (steps(), inner.clone()).prop_map(|(step, old)| Recipe::Derived(step, old.into())),
            1 => vec((0..4_usize, gaps, inner), 0..5).prop_map(Recipe::Structure),
        ]
    });
    recipes.prop_filter("the type map is too long to list", |recipe| recipe.weight() < 1500)
}
