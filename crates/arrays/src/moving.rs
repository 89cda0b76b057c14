//! Moving elements: between arrays, shadows, the program and files.

use std::path::Path;

use ndarray::{ArrayD, AsArray, Dimension};

use crate::element::{bytes, bytes_mut};
use crate::{Array, Element, Error, Result};

impl<T: Element> Array<T> {
    /// Takes the elements of an array of the same shape, however that is mapped.
    pub fn assign(&mut self, value: &Array<T>) -> Result<()> {
        self.0.assign(&value.0).map_err(Error)
    }

    /// With its dimensions reversed. Each element stays on its rank; [`Self::assign`] gives it another mapping.
    pub fn transpose(&self) -> Result<Array<T>> {
        self.permute(&Vec::from_iter((0..self.layout().axes.len()).rev()))
    }

    /// An array whose dimension `d` is this one's `order[d]`.
    pub fn permute(&self, order: &[usize]) -> Result<Array<T>> {
        Array::of(self.0.transpose(order))
    }

    /// Each element takes the one `shift` further along a dimension, whose two ends are joined.
    pub fn cshift(&self, shift: i64, dimension: usize) -> Result<Array<T>> {
        Array::of(self.0.shift(dimension, shift, None))
    }

    /// The same, with `boundary` beyond the ends.
    pub fn eoshift(&self, shift: i64, dimension: usize, boundary: T) -> Result<Array<T>> {
        Array::of(self.0.shift(dimension, shift, Some(bytes(&[boundary]))))
    }

    /// Gives every rank the section of this shape, from the index `start` on.
    pub fn get(&self, start: &[i64], shape: &[usize]) -> Result<ArrayD<T>> {
        let (extents, whole) = (Vec::from_iter(shape.iter().map(|&it| it as u64)), self.shape());
        let fits = extents.len() == whole.len()
            && extents.iter().zip(&whole).all(|(part, all)| part <= all);
        let mut values = ArrayD::default(if fits { shape } else { &[0] });
        // SAFETY: it gets this array's elements.
        let room = unsafe { bytes_mut(values.as_slice_mut().expect("it is new")) };
        self.0.get(start, &extents, room).map_err(Error).and(Ok(values))
    }

    /// Gives every rank one element.
    pub fn element(&self, index: &[i64]) -> Result<T> {
        Ok(*self.get(index, &vec![1; index.len()])?.first().expect("it has one"))
    }

    /// The reverse of [`Self::get`]. Each rank has the whole section, and keeps what is its own.
    pub fn put<'a, D: Dimension>(
        &mut self,
        start: &[i64],
        values: impl AsArray<'a, T, D>,
    ) -> Result<()> {
        let view = values.into();
        let (values, extents) =
            (view.as_standard_layout(), Vec::from_iter(view.shape().iter().map(|&it| it as u64)));
        self.0
            .put(start, &extents, bytes(values.as_slice().expect("it is in standard layout")))
            .map_err(Error)
    }

    /// Fills the shadows, corners included.
    pub fn halo(&mut self) -> Result<()> {
        self.start_halo().and_then(|()| self.finish_halo())
    }

    /// Sends this rank's edges as they are now. It may then compute, even on those.
    pub fn start_halo(&mut self) -> Result<()> {
        self.0.start_halo().map_err(Error)
    }

    /// Waits for the neighbours' edges, and puts them into the shadows.
    pub fn finish_halo(&mut self) -> Result<()> {
        self.0.finish_halo().map_err(Error)
    }

    /// Writes the elements in their order, little-endian, from `offset` bytes on. The file then ends with them.
    pub fn write(&self, path: impl AsRef<Path>, offset: u64) -> Result<()> {
        self.0.write(path.as_ref(), offset).map_err(Error)
    }

    /// The reverse. After an error the array is as it was.
    pub fn read(&mut self, path: impl AsRef<Path>, offset: u64) -> Result<()> {
        self.0.read(path.as_ref(), offset).map_err(Error)
    }
}
