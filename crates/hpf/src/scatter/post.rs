//! Finds where each element of a scatter goes, and sorts a batch of them by rank.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};

use crate::{Axis, Kind, Layout, Result};

/// The rank of an element that the mask leaves out.
const NOWHERE: u32 = u32::MAX;

/// It keeps its buffers from one batch to the next.
pub struct Post<'a> {
    base: &'a Layout,
    /// The indices for each of its dimensions.
    columns: &'a [(&'a [u8], Kind)],
    size: u32,
    /// Each element's rank, and its position in that one's part.
    addresses: Vec<(u32, u64)>,
    offsets: Vec<u64>,
    elements: Vec<u8>,
}

/// What goes to each rank in turn.
pub struct Parcels<'a> {
    pub counts: Vec<usize>,
    pub offsets: &'a [u64],
    pub elements: &'a [u8],
}

impl<'a> Post<'a> {
    pub fn new(base: &'a Layout, columns: &'a [(&'a [u8], Kind)], size: u32) -> Post<'a> {
        let (addresses, offsets, elements) = Default::default();
        Post { base, columns, size, addresses, offsets, elements }
    }

    /// After an error no element has an address.
    pub fn address(&mut self, batch: Range<usize>, flags: Option<&[u8]>) -> Result<()> {
        self.addresses.resize(batch.len(), (self.base.first_rank(), 0));
        for (address, &flag) in self.addresses.iter_mut().zip(flags.unwrap_or_default()) {
            address.0 = if flag == 0 { NOWHERE } else { address.0 };
        }
        for (axis, &(column, kind)) in self.base.axes.iter().zip(self.columns) {
            let column = &column[batch.start * kind.bytes()..];
            let outside = match kind {
                Kind::I8 => narrow::<i8>(&mut self.addresses, axis, column),
                Kind::I16 => narrow::<i16>(&mut self.addresses, axis, column),
                Kind::I32 => narrow::<i32>(&mut self.addresses, axis, column),
                _ => narrow::<i64>(&mut self.addresses, axis, column),
            };
            if let Some(position) = outside {
                self.addresses.clear();
                return Err(self.complaint(batch.start + position));
            }
        }
        Ok(())
    }

    /// Uses up the addresses. `values` start with the batch.
    pub fn pack(&mut self, values: &[u8], kind: Kind) -> Parcels<'_> {
        let mut counts = vec![0; self.size as usize];
        for &(rank, _) in self.addresses.iter().filter(|it| it.0 != NOWHERE) {
            counts[rank as usize] += 1;
        }
        self.offsets.resize(counts.iter().sum(), 0);
        self.elements.resize(self.offsets.len() * kind.bytes(), 0);
        match kind.bytes() {
            1 => self.deal::<1>(values, &counts),
            2 => self.deal::<2>(values, &counts),
            4 => self.deal::<4>(values, &counts),
            8 => self.deal::<8>(values, &counts),
            _ => self.deal::<16>(values, &counts),
        }
        Parcels { counts, offsets: &self.offsets, elements: &self.elements }
    }

    fn deal<const BYTES: usize>(&mut self, values: &[u8], counts: &[usize]) {
        let starts = counts.iter().scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count)));
        let (mut places, offsets) = (Vec::from_iter(starts), &mut self.offsets[..]);
        let elements = self.elements.as_chunks_mut::<BYTES>().0;
        for (&(rank, offset), value) in self.addresses.iter().zip(values.as_chunks().0) {
            if let Some(place) = places.get_mut(rank as usize) {
                (offsets[*place], elements[*place]) = (offset, *value);
                *place += 1;
            }
        }
        self.addresses.clear();
    }

    fn complaint(&self, position: usize) -> String {
        let index = self.columns.iter().map(|&(column, kind)| match kind {
            Kind::I8 => cast_slice::<u8, i8>(column)[position].into(),
            Kind::I16 => cast_slice::<u8, i16>(column)[position].into(),
            Kind::I32 => cast_slice::<u8, i32>(column)[position].into(),
            _ => cast_slice::<u8, i64>(column)[position],
        });
        let sentence = self.base.index_of(&Vec::from_iter(index)).err().unwrap_or_default();
        sentence.replace("the array's", "BASE's")
    }
}

/// Takes one more dimension into the addresses, and stops at an element that lies outside it.
fn narrow<T: Pod + Into<i64>>(
    addresses: &mut [(u32, u64)],
    &axis: &Axis,
    column: &[u8],
) -> Option<usize> {
    let (locate, counts) =
        (axis.locator(), Vec::from_iter((0..axis.ranks).map(|it| axis.count(it))));
    addresses.iter_mut().zip(cast_slice::<u8, T>(column)).position(|((rank, offset), &number)| {
        let index = number.into().wrapping_sub(axis.lower) as u64;
        if *rank != NOWHERE && index < axis.extent {
            let (place, local) = locate(index);
            (*rank, *offset) =
                (*rank + place * axis.step, *offset * counts[place as usize] + local);
        }
        *rank != NOWHERE && index >= axis.extent
    })
}
