//! Makes the random arrays. Every rank draws the same numbers.

use std::fmt::Debug;

use fastrand::Rng;
use muster_arrays::ndarray::{ArrayD, IxDyn};
use muster_arrays::{Array, Dim, Element, Format, Ranks};
use muster_mpi::{Comm, Universe};

pub struct Case {
    pub random: Rng,
    pub ranks: Ranks,
    pub world: Comm,
}

/// Plays `count` cases on each number of ranks. A rank that fails would leave the others waiting, so it ends the process.
pub fn for_each_case(count: u64, play: impl Fn(&mut Case) + Sync) {
    for size in [1, 2, 3, 4, 6] {
        on_ranks(size, |case| {
            for seed in (0..count).map(|it| it + 1000 * u64::from(size)) {
                case.random = Rng::with_seed(seed);
                if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| play(case))).is_err() {
                    let line =
                        format!("seed {seed} has failed on {size} ranks; --nocapture shows why\n");
                    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
                    std::process::exit(1);
                }
            }
        });
    }
}

pub fn on_ranks<Value: Send>(size: u32, play: impl Fn(&mut Case) -> Value + Sync) -> Vec<Value> {
    let rank = |universe: &Universe| {
        let world = universe.world().clone();
        Ok(play(&mut Case { random: Rng::with_seed(0), ranks: Ranks::new(&world).unwrap(), world }))
    };
    Universe::run_on_threads(size, rank).unwrap()
}

impl Case {
    /// Some are empty, and many have fewer elements than there are ranks.
    pub fn shape(&mut self) -> Vec<usize> {
        let count = [1, 1, 2, 2, 2, 3, 3, 4, 7][self.random.usize(..9)];
        let longest = [0, 70, 12, 6, 4, 0, 0, 2][count];
        let mut extent = || {
            if self.random.usize(..12 * count) == 0 { 0 } else { self.random.usize(1..=longest) }
        };
        (0..count).map(|_| extent()).collect()
    }

    pub fn values<T>(&mut self, shape: &[usize], value: impl Fn(&mut Rng) -> T) -> ArrayD<T> {
        ArrayD::from_shape_simple_fn(IxDyn(shape), || value(&mut self.random))
    }

    /// Distributed, copied on every rank, or aligned with a larger one, perhaps of one more dimension.
    pub fn zeros<T: Element>(&mut self, shape: &[usize]) -> Array<T> {
        if self.random.usize(..4) > 0 {
            let dims = Vec::from_iter(shape.iter().map(|&extent| self.dim(extent)));
            return Array::new(&self.ranks, &dims).unwrap();
        }
        let mut order = Vec::from_iter(0..(shape.len() + self.random.usize(..2)).min(7));
        self.random.shuffle(&mut order);
        let (mut template, mut dims) = (vec![Dim::block(5); order.len()], Vec::new());
        for (&extent, &with) in shape.iter().zip(&order) {
            let (stride, offset) = (
                self.random.usize(1..=if shape.len() > 3 { 1 } else { 3 }),
                self.random.usize(..3),
            );
            template[with] = Dim { shadow: [0, 0], ..self.dim(extent * stride + offset) };
            let offset = offset as i64 + template[with].lower;
            dims.push(if self.random.usize(..5) == 0 {
                Dim::whole(extent)
            } else {
                Dim::aligned(extent, with, stride as i64, offset)
            });
        }
        Array::<i8>::new(&self.ranks, &template).unwrap().align(&dims).unwrap()
    }

    /// Its elements are set with no help from the operations under test.
    pub fn spread<T: Element>(&mut self, values: &ArrayD<T>) -> Array<T> {
        let mut array = self.zeros(values.shape());
        let lowers = lowers(&array);
        array.fill_with(|index| values[&*position(index, &lowers)]);
        array
    }

    pub fn maybe_flags(&mut self, shape: &[usize]) -> (Option<ArrayD<bool>>, Option<Array<bool>>) {
        let odds = self.random.u8(1..10);
        let flags = self.random.bool().then(|| self.values(shape, |it| it.u8(..10) < odds));
        let array = flags.as_ref().map(|it| self.spread(it));
        (flags, array)
    }

    pub fn maybe_dimension(&mut self, shape: &[usize]) -> Option<usize> {
        Some(self.random.usize(..shape.len())).filter(|_| self.random.usize(..3) > 0)
    }

    fn dim(&mut self, extent: usize) -> Dim {
        let random = &mut self.random;
        let mut dim = match random.usize(..7) {
            0 | 1 => Dim::whole(extent),
            2 | 3 => Dim::block(extent),
            4 => Dim { format: Format::Block(extent as u64 + 1), ..Dim::whole(extent) },
            _ => Dim::cyclic(extent, random.usize(1..4)),
        };
        if random.usize(..3) == 0 && !matches!(dim.format, Format::Cyclic(_)) {
            (dim.shadow, dim.is_periodic) = ([random.u64(..3), random.u64(..3)], random.bool());
        }
        Dim { lower: random.i64(-2..3), ..dim }
    }
}

pub fn lowers<T: Element>(array: &Array<T>) -> Vec<i64> {
    array.layout().axes.iter().map(|axis| axis.lower).collect()
}

fn position(index: &[i64], lowers: &[i64]) -> Vec<usize> {
    index.iter().zip(lowers).map(|(index, lower)| (index - lower) as usize).collect()
}

/// Looks at this rank's own part, and so at every copy of an element.
#[track_caller]
pub fn assert_holds<T: Element + Debug>(array: &Array<T>, model: &ArrayD<T>) {
    assert_eq!(array.shape(), Vec::from_iter(model.shape().iter().map(|&it| it as u64)));
    let (lowers, own) = (
        lowers(array),
        Vec::from_iter((0..model.ndim()).map(|it| Vec::from_iter(array.indices(it)))),
    );
    let expected = ArrayD::from_shape_fn(array.local().raw_dim(), |at| {
        model[&*position(&Vec::from_iter((0..model.ndim()).map(|it| own[it][at[it]])), &lowers)]
    });
    // As text, so that NaNs are equal and the two zeros are not.
    let text = |values: &mut dyn Iterator<Item = &T>| format!("{:?}", Vec::from_iter(values));
    assert_eq!(text(&mut array.local().iter()), text(&mut expected.iter()), "{:?}", array.layout());
}

/// The positions in element order that each lane consists of.
pub fn lanes(shape: &[usize], dimension: Option<usize>) -> Vec<Vec<usize>> {
    let positions = Vec::from_iter(0..shape.iter().product());
    let Some(dimension) = dimension else { return vec![positions] };
    let positions = ArrayD::from_shape_vec(shape, positions).unwrap();
    positions
        .lanes(muster_arrays::ndarray::Axis(dimension))
        .into_iter()
        .map(|lane| lane.to_vec())
        .collect()
}

pub fn flat<T>(values: &ArrayD<T>) -> &[T] {
    values.as_slice().unwrap()
}
