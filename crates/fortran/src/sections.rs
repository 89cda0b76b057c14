//! Arrays with gaps, such as `a(1, :)`, which `mpi_f08` passes as gfortran's descriptors.
//!
//! A call must act as if the elements lay side by side. Where a datatype can say where they are, C is
//! given that. Otherwise it is given a copy, which [`staging`] looks after.

use std::ops::Range;
use std::sync::LazyLock;

use crate::c;
use crate::call::Call;
use crate::constants::{ERR_BUFFER, SUCCESS};
use crate::routine::{Role, Step};
use crate::staging::{self, Staged};
use crate::word::Word;

/// The layout since gfortran 8. A [`Bounds`] for each dimension follows it.
#[repr(C)]
struct Descriptor {
    first: Word,
    offset: isize,
    element_bytes: isize,
    version: i32,
    rank: i8,
    /// The bytes in one unit of a stride, if the elements are components of larger ones.
    span: isize,
}

#[repr(C)]
struct Bounds {
    stride: isize,
    lower: isize,
    upper: isize,
}

#[derive(Clone, Copy)]
struct Dimension {
    count: isize,
    stride_bytes: isize,
}

/// Runs of bytes, on a grid whose first dimension varies fastest.
pub struct Section {
    first: Word,
    run_bytes: isize,
    dimensions: Vec<Dimension>,
}

impl Section {
    /// It has no dimensions if the array has no gaps.
    #[inline(always)]
    unsafe fn described_by(address: Word) -> Self {
        // SAFETY: the compiler passed a descriptor, with bounds for each dimension.
        let (descriptor, all_bounds) = unsafe {
            let descriptor = &*address.pointer::<Descriptor>();
            let bounds = Word(address.0 + size_of::<Descriptor>() as isize);
            (descriptor, bounds.array::<Bounds>(descriptor.rank.into()))
        };
        let (mut run_bytes, mut dimensions) = (descriptor.element_bytes, Vec::new());
        for bounds in all_bounds {
            let count = bounds.upper - bounds.lower + 1;
            let stride_bytes = bounds.stride * descriptor.span.max(descriptor.element_bytes);
            // The array is empty, or its size is assumed. Neither kind has gaps.
            if count <= 0 || run_bytes == 0 {
                dimensions.clear();
                break;
            } else if dimensions.is_empty() && stride_bytes == run_bytes {
                run_bytes *= count;
            } else if count > 1 {
                dimensions.push(Dimension { count, stride_bytes });
            }
        }
        Self { first: descriptor.first, run_bytes, dimensions }
    }

    pub fn bytes(&self) -> isize {
        self.dimensions.iter().fold(self.run_bytes, |bytes, dimension| bytes * dimension.count)
    }

    /// The program's memory, run by run.
    pub unsafe fn runs(&self) -> impl Iterator<Item = &mut [u8]> {
        (0..self.bytes() / self.run_bytes).map(|mut index| {
            let mut address = self.first;
            for Dimension { count, stride_bytes } in &self.dimensions {
                address.0 += index % count * stride_bytes;
                index /= count;
            }
            // SAFETY: the run is inside the array, which the caller knows to be there still.
            unsafe { address.array(self.run_bytes) }
        })
    }

    /// Whether `count` items of `item` reach past the section's end.
    fn is_too_short_for(&self, count: i64, item: i32) -> bool {
        let overruns = |(extent, data): (isize, Range<isize>)| {
            i128::from(count - 1) * extent as i128 + data.end as i128 > self.bytes() as i128
        };
        count > 0 && extent_and_data(item).is_some_and(overruns)
    }

    /// A new datatype for the first `count` items of `item`, unless one would straddle a gap.
    fn datatype(&self, mut count: i64, item: i32) -> Option<i32> {
        let (extent, data) = extent_and_data(item)?;
        let fits = (extent > 0 && data.start >= 0 && data.end <= extent)
            && self.run_bytes % extent == 0
            && (1..=(self.bytes() / extent) as i64).contains(&count);
        if !fits {
            return None;
        }
        let mut made = Vec::new();
        let mut repeat = |count: i64, stride_bytes: isize, old| {
            let mut new = 0;
            c::PMPI_Type_create_hvector_c(count, 1, stride_bytes as i64, old, &mut new);
            made.push(new);
            new
        };
        // For each dimension: what it repeats, the items in that, and the distance between repeats.
        let run = Dimension { count: self.run_bytes / extent, stride_bytes: extent };
        let (mut levels, mut unit, mut items) = (Vec::new(), item, 1);
        for dimension in [run].iter().chain(&self.dimensions) {
            levels.push((unit, items, dimension.stride_bytes));
            unit = repeat(dimension.count as i64, dimension.stride_bytes, unit);
            items *= dimension.count as i64;
        }
        // So many whole planes, then so many whole columns, and so on.
        let (mut parts, mut offsets, mut offset) = (Vec::new(), Vec::new(), 0);
        for (unit, items, stride_bytes) in levels.into_iter().rev() {
            if count >= items {
                parts.push(repeat(count / items, stride_bytes, unit));
                offsets.push(offset);
                offset += (count / items) as isize * stride_bytes;
                count %= items;
            }
        }
        let (lengths, mut whole) = (vec![1; parts.len()], 0);
        // SAFETY: the three arrays have that length.
        unsafe {
            let (lengths, offsets) = (lengths.as_ptr(), offsets.as_ptr());
            c::PMPI_Type_create_struct(
                parts.len() as i32,
                lengths,
                offsets,
                parts.as_ptr(),
                &mut whole,
            );
        }
        for mut datatype in made {
            c::PMPI_Type_free(&mut datatype);
        }
        (c::PMPI_Type_commit(&mut whole) == SUCCESS).then_some(whole)
    }
}

/// A valid datatype's extent, and the bytes that its data spans.
fn extent_and_data(item: i32) -> Option<(isize, Range<isize>)> {
    let [mut lower, mut extent, mut true_lower, mut true_extent] = [0; 4];
    (c::PMPI_Type_get_extent(item, &mut lower, &mut extent) == SUCCESS
        && c::PMPI_Type_get_true_extent(item, &mut true_lower, &mut true_extent) == SUCCESS)
        .then_some((extent, true_lower..true_lower + true_extent))
}

/// Replaces each descriptor among the call's words with an address, or gives an error code.
#[inline(always)]
pub unsafe fn resolve(call: &mut Call) -> Result<(), i32> {
    for (position, &step) in call.routine.steps().iter().enumerate() {
        if step.is_buffer() {
            // SAFETY: in this style every buffer is a descriptor.
            unsafe {
                let section = Section::described_by(call.words[position]);
                call.words[position] = section.first;
                if !section.dimensions.is_empty() && step != Step::Location {
                    close_gaps(call, position, section)?;
                }
            }
        }
    }
    Ok(())
}

#[cold]
unsafe fn close_gaps(call: &mut Call, position: usize, section: Section) -> Result<(), i32> {
    static HAS_GAPS: LazyLock<i32> = LazyLock::new(|| {
        let text =
            c"this call cannot use that array section, which has gaps; pass a contiguous array";
        c::new_error(ERR_BUFFER, text)
    });
    static IS_TOO_SHORT: LazyLock<i32> = LazyLock::new(|| {
        c::new_error(ERR_BUFFER, c"the count and datatype reach past the end of the array section")
    });
    let steps = &call.routine.steps()[position..];
    if let [Step::CountedSource | Step::CountedTarget, count_step, ..] = *steps {
        let (count, item) = (call.words[position + 1], call.words[position + 2]);
        let is_large = count_step == Step::Wide;
        // SAFETY: the step says that a count and a datatype follow.
        let (count, item) =
            unsafe { (if is_large { count.get() } else { count.get::<i32>().into() }, item.get()) };
        if let Some(datatype) = section.datatype(count, item) {
            call.words[position + 1] = if is_large { Word::at(&1_i64) } else { Word::at(&1_i32) };
            call.words[position + 2] = call.lend(vec![datatype], |datatype, _| {
                c::PMPI_Type_free(&mut { datatype[0] });
            });
            return Ok(());
        } else if section.is_too_short_for(count, item) {
            return Err(*IS_TOO_SHORT);
        }
    }
    if call.routine.role == Role::Lasting {
        return Err(*HAS_GAPS);
    }
    let is_written = matches!(steps[0], Step::Target | Step::CountedTarget);
    // SAFETY: the array lasts as long as the operation.
    call.words[position] = unsafe { staging::adopt(call, Staged::new(section, is_written)) };
    Ok(())
}
