//! An array, and a rank's own part of it.

use std::marker::PhantomData;

use muster_hpf::{Dim, Layout, Style};
use ndarray::{ArrayView, ArrayViewD, ArrayViewMutD, AsArray, CowArray, Dimension, IxDyn, Slice};

use crate::element::bytes;
use crate::{Element, Error, Ranks, Result};

/// An array of up to 7 dimensions, of which each rank holds a part.
#[repr(transparent)]
pub struct Array<T>(pub(crate) Box<muster_hpf::Array>, PhantomData<T>);

impl<T: Element> Array<T> {
    /// Zeros, distributed as `dims` say. If none of them is distributed, each rank has a copy.
    pub fn new(ranks: &Ranks, dims: &[Dim]) -> Result<Self> {
        Self::of(muster_hpf::Array::new(&ranks.0, T::KIND, Ok(dims.to_vec()), Style::C))
    }

    /// Zeros, with this one's bounds, mapping and shadows.
    pub fn like<U: Element>(&self) -> Result<Array<U>> {
        Array::of(self.0.like(U::KIND))
    }

    /// Zeros, which lie with this one's elements as [`Dim::aligned`] says. They are copied along its other dimensions.
    pub fn align<U: Element>(&self, dims: &[Dim]) -> Result<Array<U>> {
        Array::of(self.0.align(U::KIND, Ok(dims.to_vec())))
    }

    /// That of the whole array.
    pub fn shape(&self) -> Vec<u64> {
        self.layout().extents()
    }

    /// Its mapping, for the inquiries.
    pub fn layout(&self) -> &Layout {
        self.0.layout()
    }

    /// The lowest rank that holds an element. It takes no other rank.
    pub fn owner(&self, index: &[i64]) -> Option<u32> {
        self.layout().index_of(index).ok().map(|index| self.layout().owner(&index))
    }

    /// The indices that this rank's elements have along a dimension.
    ///
    /// # Panics
    /// If the array has no such dimension.
    pub fn indices(&self, dimension: usize) -> impl Iterator<Item = i64> + use<T> {
        let axis = self.layout().axes[dimension];
        let own = axis.stretches_of(axis.place_of(self.0.team().rank()), 0..axis.extent);
        own.flatten().map(move |index| axis.lower + index as i64)
    }

    /// This rank's elements, with no copy.
    pub fn local(&self) -> ArrayViewD<'_, T> {
        let mut view = self.with_shadows();
        view.slice_each_axis_inplace(|it| self.own_part(it.axis.0, it.len));
        view
    }

    /// The same, to change them.
    pub fn local_mut(&mut self) -> ArrayViewMutD<'_, T> {
        let parts = Vec::from_iter(
            self.with_shadows().shape().iter().enumerate().map(|(at, &it)| self.own_part(at, it)),
        );
        let mut view = self.with_shadows_mut();
        view.slice_each_axis_inplace(|it| parts[it.axis.0]);
        view
    }

    /// This rank's elements inside their shadows, in standard layout.
    pub fn with_shadows(&self) -> ArrayViewD<'_, T> {
        // SAFETY: the store has that shape, and holds valid elements of this type.
        unsafe { ArrayView::from_shape_ptr(self.stored_shape(), self.0.address().cast()) }
    }

    /// The same, to change them.
    pub fn with_shadows_mut(&mut self) -> ArrayViewMutD<'_, T> {
        // SAFETY: as above. An exchange that is under way uses buffers of its own.
        unsafe { ArrayViewMutD::from_shape_ptr(self.stored_shape(), self.0.address().cast()) }
    }

    /// Sets this rank's elements and shadows.
    pub fn fill(&mut self, value: T) {
        self.0.fill(bytes(&[value]));
    }

    /// Sets each of this rank's elements from its index.
    pub fn fill_with(&mut self, mut value: impl FnMut(&[i64]) -> T) {
        let last = self.layout().axes.len() - 1;
        let (outer, axis) = (
            Vec::from_iter((0..last).map(|it| Vec::from_iter(self.indices(it)))),
            self.layout().axes[last],
        );
        let (place, mut index) = (axis.place_of(self.0.team().rank()), vec![0; last + 1]);
        for (mut number, mut row) in self.local_mut().rows_mut().into_iter().enumerate() {
            for (index, own) in index.iter_mut().zip(&outer).rev() {
                (*index, number) = (own[number % own.len()], number / own.len());
            }
            for (element, at) in
                row.iter_mut().zip(axis.stretches_of(place, 0..axis.extent).flatten())
            {
                index[last] = axis.lower + at as i64;
                *element = value(&index);
            }
        }
    }

    pub(crate) fn of(outcome: muster_hpf::Result<muster_hpf::Array>) -> Result<Self> {
        let array = outcome.map_err(Error)?;
        assert_eq!(
            array.kind(),
            T::KIND,
            "the operation's result has the type that its method says"
        );
        Ok(Array(Box::new(array), PhantomData))
    }

    fn stored_shape(&self) -> IxDyn {
        IxDyn(&self.layout().stored_counts(self.0.team().rank()))
    }

    fn own_part(&self, dimension: usize, stored: usize) -> Slice {
        let [below, above] = self.layout().axes[dimension].shadow.map(|width| width as usize);
        (below..stored - above).into()
    }
}

impl<T: Element> std::fmt::Debug for Array<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Array{}", self.layout().bounds())
    }
}

/// An ordinary array as an [`Array`] of one rank. See [`plain`].
pub struct Plain<'a, T> {
    array: Array<T>,
    _elements: CowArray<'a, T, IxDyn>,
}

/// Lends a slice or an `ndarray` to the serial forms, which need no MPI. It is copied only if it is not in standard layout.
///
/// ```
/// use muster_arrays::{Operation, Scan, plain};
///
/// let sums = plain(&[1, 2, 3, 4])?.prefix(Operation::Sum, Scan::default())?;
/// assert_eq!(sums.local().as_slice(), Some(&[1, 3, 6, 10][..]));
/// # Ok::<(), muster_arrays::Error>(())
/// ```
pub fn plain<'a, T: Element, D: Dimension>(values: impl AsArray<'a, T, D>) -> Result<Plain<'a, T>> {
    let view = values.into().into_dyn();
    let elements = if view.is_standard_layout() {
        CowArray::from(view)
    } else {
        view.as_standard_layout().into_owned().into()
    };
    let dims = Vec::from_iter(elements.shape().iter().map(|&extent| Dim::whole(extent)));
    // SAFETY: the elements are kept beside the array, which is lent only for reading.
    let array = unsafe {
        muster_hpf::Array::plain(T::KIND, &dims, Style::C, elements.as_ptr().cast_mut().cast())
    };
    Ok(Plain { array: Array::of(array)?, _elements: elements })
}

impl<T> std::ops::Deref for Plain<'_, T> {
    type Target = Array<T>;

    fn deref(&self) -> &Array<T> {
        &self.array
    }
}
