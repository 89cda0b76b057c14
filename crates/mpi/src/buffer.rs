//! The caller's memory: an address, a count and a datatype.

use crate::Result;
use crate::error::refuse;
use crate::region::Region;
use muster_datatype::{Datatype, Element};
use std::marker::PhantomData;

/// Elements to send. Slices, arrays and vectors of numbers convert to it.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    address: *const u8,
    count: usize,
    datatype: &'a Datatype,
}

/// Room for elements to receive. Mutable slices, arrays and vectors of numbers convert to it.
pub struct BufferMut<'a> {
    elements: Buffer<'a>,
    exclusive: PhantomData<&'a mut [u8]>,
}

impl<'a> Buffer<'a> {
    /// `count` elements of `datatype` at `address`.
    ///
    /// # Safety
    /// They must be readable, and stay unchanged, for as long as a call or request uses them.
    /// `count * datatype.size()` must not pass `isize::MAX`.
    #[inline(always)]
    pub unsafe fn from_raw(address: *const u8, count: usize, datatype: &'a Datatype) -> Self {
        Self { address, count, datatype }
    }

    /// `count` elements of `datatype`, counted from the start of `memory`, which must hold them.
    pub fn typed<T: Element>(
        memory: &'a [T],
        count: usize,
        datatype: &'a Datatype,
    ) -> Result<Self> {
        check_inside(size_of_val(memory), count, datatype)?;
        Ok(Self { address: memory.as_ptr().cast(), count, datatype })
    }

    /// The length of the packed form.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.count * self.datatype.size()
    }

    /// Writes the packed form at the start of `out`, and returns its length.
    pub fn pack(&self, out: &mut [u8]) -> Result<usize> {
        let (bytes, room) = (self.bytes(), out.len());
        let Some(out) = out.get_mut(..bytes) else {
            refuse!(
                Truncate,
                "the data packs to {bytes} bytes, but only {room} are left in the output buffer"
            );
        };
        self.region().read(0, out);
        Ok(bytes)
    }

    #[inline(always)]
    pub(crate) fn datatype(&self) -> &'a Datatype {
        self.datatype
    }

    /// Its bytes, if they have no gaps.
    #[inline(always)]
    pub(crate) fn as_block(self) -> Option<&'a [u8]> {
        let (first, bytes) = self.block()?;
        // SAFETY: the constructors' promises.
        Some(unsafe { std::slice::from_raw_parts(first, bytes) })
    }

    #[inline(always)]
    fn block(&self) -> Option<(*const u8, usize)> {
        let first = self.address.wrapping_offset(self.datatype.true_lower_bound());
        (self.datatype.is_contiguous(self.count) && self.bytes() > 0).then(|| (first, self.bytes()))
    }

    /// The crate uses this only within the call that was handed the buffer, or in a request whose
    /// maker has vouched for the memory until it ends.
    #[inline(always)]
    pub(crate) fn region(&self) -> Region {
        // SAFETY: the constructors' promises, and the rule above.
        unsafe { Region::new(self.address.cast_mut(), self.count, self.datatype) }
    }
}

impl<'a> BufferMut<'a> {
    /// Room for `count` elements of `datatype` at `address`.
    ///
    /// # Safety
    /// It must be writable, and be left alone, for as long as a call or request uses it.
    /// `count * datatype.size()` must not pass `isize::MAX`.
    #[inline(always)]
    pub unsafe fn from_raw(address: *mut u8, count: usize, datatype: &'a Datatype) -> Self {
        Self { elements: Buffer { address, count, datatype }, exclusive: PhantomData }
    }

    /// `count` elements of `datatype`, counted from the start of `memory`, which must hold them.
    pub fn typed<T: Element>(
        memory: &'a mut [T],
        count: usize,
        datatype: &'a Datatype,
    ) -> Result<Self> {
        check_inside(size_of_val(memory), count, datatype)?;
        // SAFETY: the elements lie in a borrowed slice, of a type for which any bits are valid.
        Ok(unsafe { Self::from_raw(memory.as_mut_ptr().cast(), count, datatype) })
    }

    /// The length of the packed form.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.elements.bytes()
    }

    /// The same room, for a shorter time.
    pub(crate) fn reborrow(&mut self) -> BufferMut<'_> {
        BufferMut { elements: self.elements, exclusive: PhantomData }
    }

    /// Fills the elements from the start of `packed`, and returns how many bytes that took.
    pub fn unpack(&mut self, packed: &[u8]) -> Result<usize> {
        let (bytes, left) = (self.bytes(), packed.len());
        let Some(packed) = packed.get(..bytes) else {
            refuse!(
                Truncate,
                "unpacking this data takes {bytes} bytes, but only {left} are left in the input buffer"
            );
        };
        self.region().write(0, packed);
        Ok(bytes)
    }

    #[inline(always)]
    pub(crate) fn datatype(&self) -> &'a Datatype {
        self.elements.datatype
    }

    /// Its bytes, if they have no gaps.
    #[inline(always)]
    pub(crate) fn as_block(&mut self) -> Option<&mut [u8]> {
        let (first, bytes) = self.elements.block()?;
        // SAFETY: the constructors' promises.
        Some(unsafe { std::slice::from_raw_parts_mut(first.cast_mut(), bytes) })
    }

    #[inline(always)]
    pub(crate) fn region(&self) -> Region {
        self.elements.region()
    }
}

fn check_inside(memory_bytes: usize, count: usize, datatype: &Datatype) -> Result<()> {
    let all = Datatype::contiguous(count, datatype)?;
    let (first, end) =
        (all.true_lower_bound(), all.true_lower_bound().saturating_add(all.true_extent()));
    if all.size() > 0 && (first < 0 || end.unsigned_abs() > memory_bytes) {
        refuse!(
            Buffer,
            "the elements span bytes {first} to {end}, but the slice has only {memory_bytes}"
        );
    }
    Ok(())
}

impl<'a, T: Element> From<&'a [T]> for Buffer<'a> {
    #[inline]
    fn from(values: &'a [T]) -> Self {
        Self { address: values.as_ptr().cast(), count: values.len(), datatype: T::datatype() }
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for Buffer<'a> {
    #[inline]
    fn from(values: &'a [T; N]) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for Buffer<'a> {
    #[inline]
    fn from(values: &'a Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut [T]> for BufferMut<'a> {
    #[inline]
    fn from(values: &'a mut [T]) -> Self {
        // SAFETY: a borrowed slice, of a type for which any bits are valid.
        unsafe { Self::from_raw(values.as_mut_ptr().cast(), values.len(), T::datatype()) }
    }
}

impl<'a, T: Element, const N: usize> From<&'a mut [T; N]> for BufferMut<'a> {
    #[inline]
    fn from(values: &'a mut [T; N]) -> Self {
        values.as_mut_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut Vec<T>> for BufferMut<'a> {
    #[inline]
    fn from(values: &'a mut Vec<T>) -> Self {
        values.as_mut_slice().into()
    }
}
