//! What a rank can learn of an array by itself.

use std::ffi::c_int;
use std::rc::Rc;

use muster_hpf::{Array, Axis, Format, MAX_DIMENSIONS, Result, TemplateAxis};

use crate::arguments::{Handle, list, operand};
use crate::errors::{or_else, status};

#[repr(C)]
struct Mapping {
    head: [i64; 7],
    dims: [[i64; 9]; MAX_DIMENSIONS],
    template_dims: [[i64; 6]; MAX_DIMENSIONS],
}

impl Mapping {
    fn of(array: &Array) -> Mapping {
        let (layout, rank) = (array.layout(), array.team().rank());
        let (template, counts, gaps) =
            (&layout.template.0, layout.counts(rank), layout.strides(rank).0);
        let dims = layout.axes.iter().enumerate().map(|(at, axis)| {
            let [with, stride, offset] = layout.ties[at].map_or([-1, 0, 0], |with| {
                let offset = template[with].axis.lower + axis.offset as i64
                    - axis.lower.wrapping_mul(axis.stride as i64);
                [layout.style.number_of(with, template.len()) as i64, axis.stride as i64, offset]
            });
            let [below, above] = axis.shadow.map(|it| it as i64);
            [
                axis.extent as i64,
                axis.lower,
                below,
                above,
                counts[at] as i64,
                gaps[at] as i64,
                with,
                stride,
                offset,
            ]
        });
        let template_dims = template.iter().map(|TemplateAxis { axis, format }| {
            let format = match format {
                Format::Collapsed => 0,
                Format::Block(_) => 1,
                Format::Cyclic(_) => 2,
            };
            [
                axis.extent as i64,
                axis.lower,
                format,
                axis.block as i64,
                axis.ranks.into(),
                axis.place_of(rank).into(),
            ]
        });
        let (size, aligned) = (array.team().size(), Rc::strong_count(&layout.template) as i64);
        let (dims, template_dims) =
            (layout.style.ordered(dims), layout.style.ordered(template_dims));
        Mapping {
            head: [
                array.kind() as i64,
                dims.len() as i64,
                rank.into(),
                size.into(),
                layout.copies().into(),
                template.len() as i64,
                aligned,
            ],
            dims: std::array::from_fn(|at| dims.get(at).copied().unwrap_or_default()),
            template_dims: std::array::from_fn(|at| {
                template_dims.get(at).copied().unwrap_or_default()
            }),
        }
    }
}

/// With the caller's place along it.
unsafe fn axis(call: &str, array: Handle, number: c_int) -> Result<(Axis, u32)> {
    // SAFETY: the caller vouches for it.
    let array = unsafe { operand(call, array) }?;
    let layout = array.layout();
    let axis = layout.axes[layout
        .style
        .dimension(number.into(), layout.axes.len())
        .map_err(|it| format!("{call}: {it}"))?];
    Ok((axis, axis.place_of(array.team().rank())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_inquire(array: Handle, mapping: *mut Mapping) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe {
        operand("hpf_inquire", array).map(|array| mapping.write(Mapping::of(array)))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_local(array: Handle) -> *mut u8 {
    or_else(std::ptr::null_mut(), || {
        // SAFETY: the header asks for it.
        let array = unsafe { operand("hpf_local", array) }?;
        Ok(array
            .address()
            .wrapping_add(array.layout().strides(array.team().rank()).1 * array.kind().bytes()))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_count(array: Handle, dimension: c_int) -> i64 {
    // SAFETY: the header asks for it.
    or_else(-1, || unsafe { axis("hpf_count", array, dimension) }.map(|it| it.0.count(it.1) as i64))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_global_index(array: Handle, dimension: c_int, position: i64) -> i64 {
    or_else(-1, || {
        // SAFETY: the header asks for it.
        let (axis, place) = unsafe { axis("GLOBAL_INDEX", array, dimension) }?;
        match axis.count(place) {
            count if (position as u64) < count => {
                Ok(axis.lower + axis.global(position as u64, place) as i64)
            }
            count => Err(format!(
                "GLOBAL_INDEX: that is none of the {count} positions that this rank has in dimension {dimension}"
            )),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_position(array: Handle, dimension: c_int, index: i64) -> i64 {
    or_else(-1, || {
        // SAFETY: the header asks for it.
        let (axis, place) = unsafe { axis("POSITION", array, dimension) }?;
        let index = index.wrapping_sub(axis.lower) as u64;
        Ok(if index < axis.extent && axis.owner(index) == place {
            axis.local(index) as i64
        } else {
            -1
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_owner(array: Handle, index: *const i64) -> c_int {
    // SAFETY: the header asks for it.
    or_else(-1, || unsafe {
        let layout = operand("OWNER", array)?.layout();
        let index = layout
            .style
            .ordered(list(index, layout.axes.len()).unwrap_or_default().iter().copied());
        Ok(layout.owner(&layout.index_of(&index).map_err(|it| format!("OWNER: {it}"))?) as c_int)
    })
}
