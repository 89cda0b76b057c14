//! What a debugger reads of one rank's part. Each array begins with these words, in its machine's byte order.

use crate::{Axis, Kind, Layout, MAX_DIMENSIONS, Style};

/// "HPFarr01". Any change here needs another.
const MARK: u64 = 0x4850_4661_7272_3031;
const HEAD_WORDS: usize = 6;
const AXIS_WORDS: usize = 8;

/// A rank's part of an array.
#[derive(Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Summary {
    pub kind: Kind,
    pub style: Style,
    /// That of its first own element.
    pub address: u64,
    pub is_held: bool,
    /// Each with the rank's place, and the elements between neighbours in its store.
    pub axes: Vec<(Axis, u32, u64)>,
}

impl Summary {
    /// How many there are.
    pub const WORDS: usize = HEAD_WORDS + MAX_DIMENSIONS * AXIS_WORDS;

    /// For a rank whose store starts at `address`.
    pub fn words(layout: &Layout, kind: Kind, rank: u32, address: usize) -> [u64; Summary::WORDS] {
        let (strides, first) = layout.strides(rank);
        let address = address as u64 + (first * kind.bytes()) as u64;
        let head = [
            MARK,
            kind as u64,
            layout.style as u64,
            address,
            layout.is_held_by(rank).into(),
            layout.axes.len() as u64,
        ];
        let axes = layout.axes.iter().zip(strides).flat_map(|(it, stride)| {
            [
                it.lower as u64,
                it.extent,
                it.stride,
                it.offset,
                it.block,
                it.ranks.into(),
                it.place_of(rank).into(),
                stride as u64,
            ]
        });
        let mut all = head.into_iter().chain(axes);
        std::array::from_fn(|_| all.next().unwrap_or(0))
    }

    /// `None` if they are no array's.
    pub fn read(words: &[u64]) -> Option<Summary> {
        let (&[MARK, kind, style, address, is_held, count], rest) =
            words.split_first_chunk::<HEAD_WORDS>()?
        else {
            return None;
        };
        let axis = |&[lower, extent, stride, offset, block, ranks, place, gap]: &[u64;
                         AXIS_WORDS]| {
            let axis = Axis {
                lower: lower as i64,
                stride,
                offset,
                block,
                ranks: ranks as u32,
                ..Axis::whole(extent)
            };
            (stride > 0 && block > 0 && place < axis.ranks.into()).then_some((
                axis,
                place as u32,
                gap,
            ))
        };
        Some(Summary {
            kind: *Kind::ALL.get(kind as usize)?,
            style: *[Style::C, Style::Fortran].get(style as usize)?,
            address,
            is_held: is_held != 0,
            axes: rest
                .as_chunks()
                .0
                .get(..count as usize)?
                .iter()
                .map(axis)
                .collect::<Option<_>>()?,
        })
    }

    /// Where the element of this index lies, if the rank has it. The index must be within the extents.
    pub fn address_of(&self, index: &[u64]) -> Option<u64> {
        let offset = |((axis, place, gap), &index): (&(Axis, u32, u64), &u64)| {
            (axis.owner(index) == *place).then(|| axis.local(index) * gap)
        };
        let offset = self
            .axes
            .iter()
            .zip(index)
            .map(offset)
            .sum::<Option<u64>>()
            .filter(|_| self.is_held)?;
        Some(self.address + offset * self.kind.bytes() as u64)
    }
}
