//! Buffers: an address, with the counts and datatypes that describe it.
//!
//! Some of a collective's buffers matter only at the root, or only if they are not
//! `MPI_IN_PLACE`. Those arrive unchecked, and the body checks the ones that matter.

use std::ffi::c_void;
use std::ops::Range;
use std::slice;

use muster_mpi::{Buffer, BufferMut, Datatype};

use super::FromC;
use super::c_types::MPI_Datatype;
use super::number::{Integer, Numbers};
use super::pointer::Array;
use super::state::state;
use crate::constants::ERR_COUNT;
use crate::fault::{Fault, Result};

/// The address of memory that a call reads.
pub type Input = *const c_void;
/// The address of memory that a call writes.
pub type Output = *mut c_void;

const IN_PLACE: usize = usize::MAX;
/// No memory lies below this, so data there cannot be an address counted from `MPI_BOTTOM`.
const LOWEST_ADDRESS: usize = 4096;

/// [`Input`] or [`Output`].
pub trait Pointer: Copy {
    fn address(self) -> usize;
    fn moved(self, bytes: isize) -> Self;
}

macro_rules! pointers {
    ($($type:ty),*) => {$(
        impl Pointer for $type {
            #[inline(always)]
            fn address(self) -> usize {
                self.addr()
            }

            fn moved(self, bytes: isize) -> Self {
                self.wrapping_byte_offset(bytes)
            }
        }
    )*};
}

pointers!(Input, Output);

/// A buffer that has passed every check.
#[derive(Clone, Copy)]
pub struct Data<P> {
    start: P,
    count: usize,
    layout: &'static Datatype,
}

impl<P: Pointer> Data<P> {
    /// Its addresses, if it has no gaps. Otherwise none.
    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        let first = self.start.address().wrapping_add_signed(self.layout.true_lower_bound());
        let bytes =
            if self.layout.is_contiguous(self.count) { self.count * self.layout.size() } else { 0 };
        first..first.wrapping_add(bytes)
    }
}

impl From<Data<Input>> for Buffer<'_> {
    #[inline(always)]
    fn from(Data { start, count, layout }: Data<Input>) -> Self {
        // SAFETY: the caller's promise, and the length has been checked.
        unsafe { Self::from_raw(start.cast(), count, layout) }
    }
}

impl From<Data<Output>> for BufferMut<'_> {
    #[inline(always)]
    fn from(Data { start, count, layout }: Data<Output>) -> Self {
        // SAFETY: the caller's promise, and the length has been checked.
        unsafe { Self::from_raw(start.cast(), count, layout) }
    }
}

impl Data<Input> {
    /// The data as an in-place buffer, for a call that is known only to read it.
    pub fn as_unwritten_output(self) -> BufferMut<'static> {
        Data { start: self.start.cast_mut(), count: self.count, layout: self.layout }.into()
    }
}

impl<P: Pointer, N: Integer> FromC<(P, N, MPI_Datatype)> for Data<P> {
    #[inline(always)]
    unsafe fn from_c(raw: (P, N, MPI_Datatype), name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Elements::from_c(raw, name) }?.check()
    }
}

/// An unchecked buffer with one count.
#[derive(Clone, Copy)]
pub struct Elements<P> {
    start: P,
    count: i64,
    datatype: MPI_Datatype,
    name: &'static str,
}

impl<P: Pointer> Elements<P> {
    /// The buffer, if the common case holds. It takes a few comparisons.
    #[inline(always)]
    pub fn check(self) -> Result<Data<P>> {
        if let Some(object) = state().datatypes.find(self.datatype)
            && object.is_committed.get()
            && let Ok(count) = usize::try_from(self.count)
            && count.checked_mul(object.layout.size()).is_some_and(|bytes| bytes as isize >= 0)
            && (count == 0 || self.has_address())
        {
            return Ok(Data { start: self.start, count, layout: &object.layout });
        }
        let layout = check_slowly(self.start.address(), self.count, self.datatype, self.name)?;
        Ok(Data { start: self.start, count: self.count as usize, layout })
    }

    /// Whether it is neither null nor `MPI_IN_PLACE`.
    #[inline(always)]
    pub fn has_address(self) -> bool {
        ![0, IN_PLACE].contains(&self.start.address())
    }

    /// Its address and its datatype, as the program gave them.
    pub fn as_given(self) -> (P, MPI_Datatype) {
        (self.start, self.datatype)
    }

    /// Like [`Self::check`], but `MPI_IN_PLACE` is `None`.
    #[inline(always)]
    pub fn check_unless_in_place(self) -> Result<Option<Data<P>>> {
        if self.start.address() == IN_PLACE { Ok(None) } else { self.check().map(Some) }
    }

    /// The whole of a buffer whose count is for each of `ranks`.
    pub fn for_each_of(self, ranks: i32) -> Self {
        let times = if self.count > 0 { ranks.into() } else { 1 };
        Self { count: self.count.saturating_mul(times), ..self }
    }
}

#[cold]
#[inline(never)]
fn check_slowly(
    address: usize,
    count: i64,
    datatype: MPI_Datatype,
    name: &str,
) -> Result<&'static Datatype> {
    let count = super::number::natural(count, ERR_COUNT, format_args!("the count for {name}"))?;
    if count == 0 && datatype.is_null() {
        return Ok(Datatype::byte());
    }
    let object = state().datatypes.get(datatype, format_args!("the datatype for {name}"))?;
    ensure!(
        object.is_committed.get(),
        ERR_TYPE,
        "the datatype for {name} is not committed; call MPI_Type_commit on it first"
    );
    let size = object.layout.size();
    let bytes = count.checked_mul(size).filter(|&bytes| bytes as isize >= 0);
    let too_long = || fault!(ERR_COUNT, "{name} cannot hold {count} elements of {size} bytes");
    if bytes.ok_or_else(too_long)? > 0 {
        ensure!(address != IN_PLACE, ERR_BUFFER, "{name} cannot be MPI_IN_PLACE in this call");
        ensure!(
            address != 0 || object.layout.true_lower_bound() as usize >= LOWEST_ADDRESS,
            ERR_BUFFER,
            "{name} is a null pointer, but its count is {count}; check that it was allocated"
        );
    }
    Ok(&object.layout)
}

impl<P: Pointer, N: Integer> FromC<(P, N, MPI_Datatype)> for Elements<P> {
    #[inline(always)]
    unsafe fn from_c(
        (start, count, datatype): (P, N, MPI_Datatype),
        name: &'static str,
    ) -> Result<Self> {
        Ok(Self { start, count: count.widen(), datatype, name })
    }
}

/// An unchecked buffer of a body that serves both a call that reads it and one that writes it.
#[derive(Clone, Copy)]
pub enum Either {
    Input(Elements<Input>),
    Output(Elements<Output>),
}

macro_rules! either {
    ($($side:ident),*) => {$(
        impl<N: Integer> FromC<($side, N, MPI_Datatype)> for Either {
            unsafe fn from_c(raw: ($side, N, MPI_Datatype), name: &'static str) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { Elements::from_c(raw, name) }.map(Self::$side)
            }
        }
    )*};
}

either!(Input, Output);

/// An unchecked buffer with a count and a displacement for each rank.
pub struct Blocks<P> {
    start: P,
    counts: Numbers,
    displacements: Numbers,
    datatypes: Datatypes,
    name: &'static str,
}

/// With a datatype for each rank, displacements count bytes rather than elements.
pub enum Datatypes {
    One(MPI_Datatype),
    Each(Array<MPI_Datatype>),
}

impl FromC<MPI_Datatype> for Datatypes {
    unsafe fn from_c(raw: MPI_Datatype, _: &'static str) -> Result<Self> {
        Ok(Self::One(raw))
    }
}

impl FromC<*const MPI_Datatype> for Datatypes {
    unsafe fn from_c(raw: *const MPI_Datatype, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Array::from_c(raw, name) }.map(Self::Each)
    }
}

impl<P: Pointer> Blocks<P> {
    /// Each rank's block.
    pub fn check(&self, ranks: i32) -> Result<Vec<Data<P>>> {
        let ranks = ranks as usize;
        let (counts, displacements) = (self.counts.read(ranks)?, self.displacements.signed(ranks)?);
        let block = |rank: usize| {
            let datatype = match &self.datatypes {
                Datatypes::One(datatype) => *datatype,
                Datatypes::Each(datatypes) => datatypes.first(ranks)?[rank],
            };
            let Self { start, name, .. } = *self;
            let block = Elements { start, count: counts[rank], datatype, name };
            let displacement = displacements[rank];
            // Counted from `MPI_BOTTOM`, a displacement in bytes is the block's address.
            if start.address() == 0
                && matches!(self.datatypes, Datatypes::Each(_))
                && displacement as usize >= LOWEST_ADDRESS
            {
                return Elements { start: start.moved(displacement), ..block }.check();
            }
            let data = block.check()?;
            let unit =
                if let Datatypes::One(_) = self.datatypes { data.layout.extent() } else { 1 };
            Ok(Data { start: start.moved(displacement.wrapping_mul(unit)), ..data })
        };
        (0..ranks).map(block).collect()
    }

    pub fn check_unless_in_place(&self, ranks: i32) -> Result<Option<Vec<Data<P>>>> {
        (self.start.address() != IN_PLACE).then(|| self.check(ranks)).transpose()
    }
}

impl<P, N: Integer, D: Integer, T> FromC<(P, *const N, *const D, T)> for Blocks<P>
where
    Datatypes: FromC<T>,
{
    unsafe fn from_c(
        (start, counts, displacements, datatypes): (P, *const N, *const D, T),
        name: &'static str,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            Ok(Self {
                start,
                counts: Numbers::from_c(counts, "the array of counts")?,
                displacements: Numbers::from_c(displacements, "the array of displacements")?,
                datatypes: Datatypes::from_c(datatypes, "the array of datatypes")?,
                name,
            })
        }
    }
}

/// A reduction's two unchecked buffers, with their count or counts.
pub struct Operands<Counts> {
    input: Input,
    output: Output,
    pub counts: Counts,
    pub datatype: MPI_Datatype,
    names: [&'static str; 2],
}

impl<Counts> Operands<Counts> {
    #[inline(always)]
    pub fn input(&self, count: i64) -> Elements<Input> {
        Elements { start: self.input, count, datatype: self.datatype, name: self.names[0] }
    }

    #[inline(always)]
    pub fn output(&self, count: i64) -> Elements<Output> {
        Elements { start: self.output, count, datatype: self.datatype, name: self.names[1] }
    }
}

impl<Raw, Counts: FromC<Raw>> FromC<(Input, Output, Raw, MPI_Datatype)> for Operands<Counts> {
    #[inline(always)]
    unsafe fn from_c(
        (input, output, counts, datatype): (Input, Output, Raw, MPI_Datatype),
        name: &'static str,
    ) -> Result<Self> {
        let names = [name, if name == "inbuf" { "inoutbuf" } else { "recvbuf" }];
        // SAFETY: the caller's promise.
        let counts = unsafe { Counts::from_c(counts, "recvcounts") }?;
        Ok(Self { input, output, counts, datatype, names })
    }
}

/// A buffer of packed bytes.
pub struct Packed<P> {
    start: P,
    name: &'static str,
}

impl<P: Pointer> Packed<P> {
    /// Where `position` is in a buffer of `size` bytes, and how many bytes follow it.
    fn locate(&self, size: usize, position: i64) -> Result<Option<(P, usize)>> {
        let name = self.name;
        let outside = || -> Fault {
            fault!(ERR_ARG, "position is {position}, but {name} has {size} bytes; start it at 0")
        };
        let left = usize::try_from(position)
            .ok()
            .and_then(|at| size.checked_sub(at))
            .ok_or_else(outside)?;
        ensure!(left == 0 || self.start.address() != 0, ERR_ARG, "{name} is a null pointer");
        Ok((left > 0).then(|| (self.start.moved(position as isize), left)))
    }
}

impl Packed<Input> {
    pub fn rest(&self, size: usize, position: i64) -> Result<&[u8]> {
        // SAFETY: the caller's buffer has `size` bytes.
        Ok(self
            .locate(size, position)?
            .map_or(&[], |(start, left)| unsafe { slice::from_raw_parts(start.cast(), left) }))
    }
}

impl Packed<Output> {
    pub fn rest(&mut self, size: usize, position: i64) -> Result<&mut [u8]> {
        // SAFETY: the caller's buffer has `size` bytes, and is apart from the data to pack.
        Ok(self.locate(size, position)?.map_or(&mut [], |(start, left)| unsafe {
            slice::from_raw_parts_mut(start.cast(), left)
        }))
    }
}

impl<P: Pointer> FromC<P> for Packed<P> {
    unsafe fn from_c(start: P, name: &'static str) -> Result<Self> {
        Ok(Self { start, name })
    }
}

/// An address that is only a number to the call.
pub struct Address(pub usize);

impl<P: Pointer> FromC<P> for Address {
    unsafe fn from_c(raw: P, _: &'static str) -> Result<Self> {
        Ok(Self(raw.address()))
    }
}
