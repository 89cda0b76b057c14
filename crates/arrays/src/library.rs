//! The HPF library's procedures.

use muster_hpf::{Bits, Operation, Order};

use crate::element::bytes_mut;
use crate::{Array, Element, Error, Result};

/// The optional arguments of a prefix or a suffix.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scan<'a> {
    /// Without one it runs over the whole array, in its element order.
    pub dimension: Option<usize>,
    /// Which elements contribute.
    pub mask: Option<&'a Array<bool>>,
    /// It starts anew wherever this changes.
    pub segment: Option<&'a Array<bool>>,
    /// Whether an element leaves itself out.
    pub is_exclusive: bool,
}

type Mask<'a> = Option<&'a Array<bool>>;

fn core(mask: Mask<'_>) -> Option<&muster_hpf::Array> {
    mask.map(|it| &*it.0)
}

impl<T: Element> Array<T> {
    /// Gives every rank the same result. [`Operation::Count`] has methods of its own, here and below.
    pub fn reduce(&self, operation: Operation, mask: Mask) -> Result<T> {
        self.total(self.keeping_type(operation)?, mask)
    }

    /// The result lacks that dimension.
    pub fn reduce_along(
        &self,
        operation: Operation,
        dimension: usize,
        mask: Mask,
    ) -> Result<Array<T>> {
        Array::of(self.0.reduce_along(self.keeping_type(operation)?, dimension, core(mask)))
    }

    /// Each element combined with those before it.
    pub fn prefix(&self, operation: Operation, scan: Scan) -> Result<Array<T>> {
        self.scan(self.keeping_type(operation)?, scan, false)
    }

    /// And with those after it.
    pub fn suffix(&self, operation: Operation, scan: Scan) -> Result<Array<T>> {
        self.scan(self.keeping_type(operation)?, scan, true)
    }

    /// `base`, with each element combined with those that `indices` send to it. There is one for each of its dimensions.
    pub fn scatter<I: Element>(
        &self,
        operation: Operation,
        base: &Array<T>,
        indices: &[&Array<I>],
        mask: Mask,
    ) -> Result<Array<T>> {
        self.send(self.keeping_type(operation)?, base, indices, mask)
    }

    /// The elements in order, along a dimension or else in the array's element order.
    pub fn sort(&self, order: Order, dimension: Option<usize>) -> Result<Array<T>> {
        Array::of(self.0.sort(order, dimension))
    }

    /// The positions, from 0, that put it in order. Without a dimension, each row has an element's coordinates.
    pub fn grade(&self, order: Order, dimension: Option<usize>) -> Result<Array<i64>> {
        Array::of(self.0.grade(order, dimension))
    }

    /// For integers. [`Bits::of`] takes a single one.
    pub fn bits(&self, function: Bits) -> Result<Array<i32>> {
        Array::of(self.0.bits(function))
    }

    fn keeping_type(&self, operation: Operation) -> Result<Operation> {
        match operation {
            Operation::Count => Err(Error(self.0.refuse(
                "COUNT",
                "its result has another type, so use the methods named count".into(),
            ))),
            _ => Ok(operation),
        }
    }

    fn total<U: Element>(&self, operation: Operation, mask: Mask) -> Result<U> {
        let (bytes, mut value) =
            (self.0.reduce(operation, core(mask)).map_err(Error)?, [U::default()]);
        // SAFETY: the result has that type.
        unsafe { bytes_mut(&mut value) }.copy_from_slice(&bytes);
        Ok(value[0])
    }

    fn scan<U: Element>(
        &self,
        operation: Operation,
        scan: Scan,
        is_suffix: bool,
    ) -> Result<Array<U>> {
        let (Scan { dimension, is_exclusive, .. }, mask, segment) =
            (scan, core(scan.mask), core(scan.segment));
        Array::of(self.0.scan(
            operation,
            muster_hpf::Scan { is_suffix, dimension, mask, segment, is_exclusive },
        ))
    }

    fn send<U: Element, I>(
        &self,
        operation: Operation,
        base: &Array<U>,
        indices: &[&Array<I>],
        mask: Mask,
    ) -> Result<Array<U>> {
        Array::of(self.0.scatter(
            operation,
            &base.0,
            &Vec::from_iter(indices.iter().map(|it| &*it.0)),
            core(mask),
        ))
    }
}

impl Array<bool> {
    /// How many are true.
    pub fn count(&self) -> Result<i64> {
        self.total(Operation::Count, None)
    }

    /// See [`Self::reduce_along`].
    pub fn count_along(&self, dimension: usize) -> Result<Array<i64>> {
        Array::of(self.0.reduce_along(Operation::Count, dimension, None))
    }

    /// See [`Self::prefix`].
    pub fn count_prefix(&self, scan: Scan) -> Result<Array<i64>> {
        self.scan(Operation::Count, scan, false)
    }

    /// See [`Self::suffix`].
    pub fn count_suffix(&self, scan: Scan) -> Result<Array<i64>> {
        self.scan(Operation::Count, scan, true)
    }

    /// See [`Self::scatter`]. `base` holds integers.
    pub fn count_scatter<U: Element, I: Element>(
        &self,
        base: &Array<U>,
        indices: &[&Array<I>],
    ) -> Result<Array<U>> {
        self.send(Operation::Count, base, indices, None)
    }
}
