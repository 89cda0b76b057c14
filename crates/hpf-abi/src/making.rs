//! Making and freeing arrays.

use std::ffi::c_int;

use muster_hpf::{Array, Dim, Format, Kind, Layout, MAX_DIMENSIONS, Result, Style, Tie};

use crate::arguments::{Handle, kind, list, operand};
use crate::errors::{made, or_else};
use crate::mpi;

/// The format by which the Fortran module has every rank hear of that mistake.
const UNEVEN_LISTS: i64 = -1;

#[repr(C)]
struct CDim {
    extent: i64,
    format: i64,
    length: i64,
    ranks: i64,
    lower: i64,
    shadow: [i64; 2],
    periodic: i64,
    with: i64,
    stride: i64,
    offset: i64,
}

impl CDim {
    fn read(&self, target: Option<&Layout>) -> Result<Dim> {
        let count = |what, number: i64| {
            u64::try_from(number).map_err(|_| format!("{what} of {number} is negative"))
        };
        let length = count("a block length", self.length)?;
        let (format, tie) = match (self.format, target) {
            (0, _) => (Format::Collapsed, None),
            (1, _) => (Format::Block(length), None),
            (2, _) => (Format::Cyclic(length.max(1)), None),
            (3, Some(target)) => {
                let dimension = target.style.dimension(self.with, target.axes.len())?;
                let stride = if self.stride == 0 { 1 } else { self.stride };
                (Format::Collapsed, Some(Tie { dimension, stride, offset: self.offset }))
            }
            (3, None) => return Err("a dimension is aligned, but with no array".into()),
            (UNEVEN_LISTS, _) => {
                return Err("each of its lists needs one element for each of the extents".into());
            }
            (other, _) => return Err(format!("there is no format {other}")),
        };
        Ok(Dim {
            extent: count("an extent", self.extent)?,
            lower: self.lower,
            format,
            ranks: count("a number of ranks", self.ranks)?.try_into().unwrap_or(u32::MAX),
            shadow: [count("a shadow", self.shadow[0])?, count("a shadow", self.shadow[1])?],
            is_periodic: self.periodic != 0,
            tie,
        })
    }
}

unsafe fn per_dimension<'a, Item>(start: *const Item, count: c_int) -> Result<&'a [Item]> {
    if !(1..=MAX_DIMENSIONS).contains(&(count as usize)) {
        return Err(format!("an array has 1 to {MAX_DIMENSIONS} dimensions, and not {count}"));
    }
    // SAFETY: the caller vouches for it.
    unsafe { list(start, count as usize) }.ok_or("its dimensions are NULL".into())
}

/// What is wrong with the type is told with the dimensions, of which all ranks hear.
unsafe fn description(
    number: c_int,
    count: c_int,
    dims: *const CDim,
    style: Style,
    target: Option<&Layout>,
) -> (Kind, Result<Vec<Dim>>) {
    // SAFETY: the caller vouches for it.
    let dims = kind(number).and(unsafe { per_dimension(dims, count) });
    (
        kind(number).unwrap_or(Kind::I8),
        dims.and_then(|dims| style.ordered(dims).into_iter().map(|it| it.read(target)).collect()),
    )
}

unsafe fn create(
    comm: c_int,
    number: c_int,
    count: c_int,
    dims: *const CDim,
    style: Style,
) -> Handle {
    // SAFETY: the caller vouches for it.
    let (kind, dims) = unsafe { description(number, count, dims, style, None) };
    made(|| Array::new(&mpi::team_of(comm)?, kind, dims, style))
}

unsafe fn wrap(
    elements: *mut u8,
    number: c_int,
    count: c_int,
    extents: *const i64,
    style: Style,
) -> Handle {
    // SAFETY: the caller vouches for both.
    let plain = || unsafe {
        let (kind, extents, lower) =
            (kind(number)?, per_dimension(extents, count)?, (style == Style::Fortran).into());
        if extents.iter().any(|&it| it < 0) || (elements.is_null() && !extents.contains(&0)) {
            return Err("an extent is negative, or the elements are NULL".into());
        }
        if !elements.addr().is_multiple_of(kind.alignment()) {
            return Err("the elements are not aligned for their type".into());
        }
        let dims = style.ordered(extents.iter().map(|&it| Dim {
            extent: it as u64,
            lower,
            ..Dim::default()
        }));
        Array::plain(kind, &dims, style, elements)
    };
    made(|| plain().map_err(|it: String| format!("hpf_wrap: {it}")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_create(
    comm: c_int,
    kind: c_int,
    count: c_int,
    dims: *const CDim,
) -> Handle {
    // SAFETY: the header asks for it.
    unsafe { create(comm, kind, count, dims, Style::C) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_create_fortran(
    comm: c_int,
    kind: c_int,
    count: c_int,
    dims: *const CDim,
) -> Handle {
    // SAFETY: the header asks for it.
    unsafe { create(comm, kind, count, dims, Style::Fortran) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_wrap(
    elements: *mut u8,
    kind: c_int,
    count: c_int,
    extents: *const i64,
) -> Handle {
    // SAFETY: the header asks for it.
    unsafe { wrap(elements, kind, count, extents, Style::C) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_wrap_fortran(
    elements: *mut u8,
    kind: c_int,
    count: c_int,
    extents: *const i64,
) -> Handle {
    // SAFETY: the header asks for it.
    unsafe { wrap(elements, kind, count, extents, Style::Fortran) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_align(
    target: Handle,
    kind: c_int,
    count: c_int,
    dims: *const CDim,
) -> Handle {
    // SAFETY: the header asks for it.
    made(|| unsafe {
        let target = operand("ALIGN", target)?;
        let (kind, dims) =
            description(kind, count, dims, target.layout().style, Some(target.layout()));
        target.align(kind, dims)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_like(model: Handle, number: c_int) -> Handle {
    // SAFETY: the header asks for it.
    let model = unsafe { operand("ALIGN", model) };
    made(|| {
        model.and_then(|model| model.like(kind(number).map_err(|it| model.refuse("ALIGN", it))?))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_free(array: Handle) {
    // SAFETY: `made` has boxed it, and the program is done with it.
    drop((!array.is_null()).then(|| unsafe { Box::from_raw(array) }));
}

#[unsafe(no_mangle)]
extern "C" fn hpf_number_of_processors() -> c_int {
    or_else(-1, mpi::world_size)
}

#[unsafe(no_mangle)]
extern "C" fn hpf_my_processor() -> c_int {
    or_else(-1, mpi::world_rank)
}
