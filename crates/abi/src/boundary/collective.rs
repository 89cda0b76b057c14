//! The arguments that only collectives and topologies have.

use muster_mpi::{Begun, Collectives, Parts, Root};

use super::FromC;
use super::c_types::{MPI_Datatype, MPI_Request};
use super::memory::{Blocks, Data, Elements, Pointer};
use super::pointer::{Array, ArrayOut, Out};
use crate::constants::{PROC_NULL, ROOT};
use crate::fault::Result;
use crate::objects::comm::CommObject;
use crate::objects::info::Info;

/// Which of a collective's three functions was called, and where its request goes.
pub struct Form {
    form: muster_mpi::Form,
    out: Option<Out<MPI_Request>>,
}

impl Form {
    #[inline(always)]
    pub fn blocking() -> Self {
        Self { form: muster_mpi::Form::Blocking, out: None }
    }

    #[inline(always)]
    pub fn nonblocking(out: Out<MPI_Request>) -> Self {
        Self { form: muster_mpi::Form::Nonblocking, out: Some(out) }
    }

    #[inline(always)]
    pub fn persistent(_hints: Option<&Info>, out: Out<MPI_Request>) -> Self {
        Self { form: muster_mpi::Form::Persistent, out: Some(out) }
    }

    /// Makes one of the communicator's collectives, in this form.
    #[inline(always)]
    pub fn call(self, on: &CommObject, begin: impl FnOnce(Collectives<'_>) -> Begun) -> Result {
        let Self { form, out } = self;
        // SAFETY: MPI's rule is that the program keeps the buffers until the request ends, and this
        // crate's operations borrow nothing.
        let request = begin(unsafe { on.comm.collectives(form) })?;
        // It is kept only now, because beginning may run the program's operation.
        match (out, request) {
            (Some(out), Some(request)) => out.keep(on.handle, || Ok(request)),
            _ => Ok(()),
        }
    }
}

impl FromC<i32> for Root {
    #[inline(always)]
    unsafe fn from_c(raw: i32, _: &'static str) -> Result<Self> {
        Ok(match raw {
            ROOT => Self::Caller,
            PROC_NULL => Self::Colleague,
            rank => Self::Rank(rank),
        })
    }
}

/// An unchecked buffer with a block for each rank: a plain collective's, or its `v` or `w` form's.
pub enum Spread<P> {
    Equal(Elements<P>),
    Varying(Blocks<P>),
}

impl<P: Pointer> Spread<P> {
    #[inline(always)]
    pub fn check(&self, ranks: usize) -> Result<Parts<Data<P>>> {
        match self {
            Self::Equal(block) => block.for_each_of(ranks as i32).check().map(Parts::Equal),
            Self::Varying(blocks) => blocks.check(ranks as i32).map(Parts::Listed),
        }
    }

    /// Like [`Self::check`], but `MPI_IN_PLACE` is `None`.
    #[inline(always)]
    pub fn check_unless_in_place(&self, ranks: usize) -> Result<Option<Parts<Data<P>>>> {
        let ranks = ranks as i32;
        Ok(match self {
            Self::Equal(block) => {
                block.for_each_of(ranks).check_unless_in_place()?.map(Parts::Equal)
            }
            Self::Varying(blocks) => blocks.check_unless_in_place(ranks)?.map(Parts::Listed),
        })
    }
}

impl<P, N> FromC<(P, N, MPI_Datatype)> for Spread<P>
where
    Elements<P>: FromC<(P, N, MPI_Datatype)>,
{
    #[inline(always)]
    unsafe fn from_c(raw: (P, N, MPI_Datatype), name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Elements::from_c(raw, name) }.map(Self::Equal)
    }
}

impl<P, N, D, T> FromC<(P, N, D, T)> for Spread<P>
where
    Blocks<P>: FromC<(P, N, D, T)>,
{
    unsafe fn from_c(raw: (P, N, D, T), name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Blocks::from_c(raw, name) }.map(Self::Varying)
    }
}

/// The values of `MPI_UNWEIGHTED` and `MPI_WEIGHTS_EMPTY`.
const UNWEIGHTED: usize = 4;
const WEIGHTS_EMPTY: usize = 8;

/// An array of edges' weights, unless it is `MPI_UNWEIGHTED`. `MPI_WEIGHTS_EMPTY` is a null array.
pub struct Weights<A>(pub Option<A>);

macro_rules! weights {
    ($($raw:ty => $array:ty),*) => {$(
        impl FromC<$raw> for Weights<$array> {
            unsafe fn from_c(raw: $raw, name: &'static str) -> Result<Self> {
                let raw = if raw.addr() == WEIGHTS_EMPTY { raw.with_addr(0) } else { raw };
                // SAFETY: the caller's promise.
                let array = (raw.addr() != UNWEIGHTED).then(|| unsafe { <$array>::from_c(raw, name) });
                array.transpose().map(Self)
            }
        }
    )*};
}

weights!(*const i32 => Array<i32>, *mut i32 => ArrayOut<i32>);
