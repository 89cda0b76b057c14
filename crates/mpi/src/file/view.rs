//! Which bytes of a file a rank sees. Pure.
//!
//! The file type's copies tile the file from the displacement on. The bytes that they select, in
//! order, are the view's *stream*; a *position* counts bytes of that, and an *offset* bytes of the file.

use crate::Result;
use crate::error::refuse;
use muster_datatype::{Arrangement, Datatype, Run};
use std::ops::Range;

/// A piece of the stream that is at most this long lies in few enough blocks to list.
pub const SAMPLE_BYTES: u64 = 1 << 20;

pub struct View {
    pub displacement: u64,
    /// The size of the elementary type, in which MPI counts its offsets.
    pub unit_bytes: u64,
    tile: Datatype,
    is_tile_ascending: bool,
}

impl View {
    /// Every byte.
    pub fn whole() -> Self {
        Self {
            displacement: 0,
            unit_bytes: 1,
            tile: Datatype::byte().clone(),
            is_tile_ascending: true,
        }
    }

    pub fn new(
        displacement: u64,
        unit: &Datatype,
        tile: &Datatype,
        is_writable: bool,
    ) -> Result<Self> {
        check_arrangement("elementary", unit, is_writable)?;
        let is_tile_ascending =
            check_arrangement("file", tile, is_writable)? == Arrangement::Ascending;
        // A rank with nothing to access may give one empty type for both.
        let unit_bytes = unit.size().max(1);
        if !tile.size().is_multiple_of(unit_bytes) || (unit.size() == 0 && tile.size() > 0) {
            refuse!(
                Datatype,
                "the file type holds {} bytes, which is no multiple of the elementary type's {}; \
                 build the file type from the elementary type",
                tile.size(),
                unit.size()
            );
        }
        Ok(Self {
            displacement,
            unit_bytes: unit_bytes as u64,
            tile: tile.clone(),
            is_tile_ascending,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.tile.size() == 0
    }

    /// Whether the stream is all of the file from some offset on.
    pub fn is_contiguous(&self) -> bool {
        !self.is_empty() && self.tile.is_contiguous(usize::MAX)
    }

    /// Whether later positions of `part`, which is not empty, are at higher offsets.
    pub fn is_ascending(&self, part: &Range<u64>) -> bool {
        let is_in_one_tile = || self.tile_of(part.start).0 == self.tile_of(part.end - 1).0;
        self.is_tile_ascending
            && (self.tile.extent() >= self.tile.true_extent() || is_in_one_tile())
    }

    /// The tile that holds a position, and the position within it.
    fn tile_of(&self, position: u64) -> (u64, usize) {
        let size = self.tile.size().max(1) as u64;
        (position / size, (position % size) as usize)
    }

    fn origin_of(&self, tile: u64) -> i128 {
        i128::from(self.displacement) + i128::from(tile) * self.tile.extent() as i128
    }

    /// Where a position lies, even if no file is that large.
    pub fn offset_of(&self, position: u64) -> i128 {
        let (tile, within) = self.tile_of(position);
        let mut offset = 0;
        self.tile
            .for_each_run(1, within..self.tile.size().min(within + 1), |run| offset = run.offset);
        self.origin_of(tile) + offset as i128
    }

    /// Offsets that hold all of `part`, which is not empty: the fewest, if it ascends. It is an
    /// error if no file has them, and the methods below take only parts that have passed.
    pub fn span(&self, part: &Range<u64>) -> Result<Range<u64>> {
        let (start, end) = if self.is_ascending(part) {
            (self.offset_of(part.start), self.offset_of(part.end - 1) + 1)
        } else {
            let lowest =
                |at| self.origin_of(self.tile_of(at).0) + self.tile.true_lower_bound() as i128;
            let (first, last) = (lowest(part.start), lowest(part.end - 1));
            (first.min(last), first.max(last) + self.tile.true_extent() as i128)
        };
        if start < 0 || end > i64::MAX.into() || end - start > isize::MAX as i128 {
            refuse!(
                Argument,
                "the access reaches from byte {start} to byte {end}, which no file can have; check \
                 the offset and the view"
            );
        }
        Ok(start as u64..end as u64)
    }

    /// The first position of an ascending `part` that lies at or past `offset`, or else its end.
    pub fn first_from(&self, offset: u64, part: &Range<u64>) -> u64 {
        let (mut low, mut high) = (part.start, part.end);
        while low < high {
            let middle = low + (high - low) / 2;
            if self.offset_of(middle) < offset.into() { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// How many elementary types of the stream start before the end of a file of this size.
    pub fn units_before(&self, size: u64) -> u64 {
        let end = if self.tile.extent() > 0 && !self.is_empty() {
            i64::MAX as u64
        } else {
            self.tile.size() as u64
        };
        self.first_from(size, &(0..end)).div_ceil(self.unit_bytes)
    }

    /// Visits the blocks of `part` in order, with offsets that count from `origin`.
    pub fn for_each_run(&self, part: &Range<u64>, origin: u64, visit: &mut dyn FnMut(Run)) {
        let (tile, within) = self.tile_of(part.start);
        let shift = (self.origin_of(tile) - i128::from(origin)) as isize;
        let end = within + (part.end - part.start) as usize;
        self.tile.for_each_run(end.div_ceil(self.tile.size().max(1)), within..end, |run| {
            visit(Run { offset: run.offset.wrapping_add(shift), ..run });
        });
    }

    /// About how many blocks `part` has, judging by its start.
    pub fn blocks_in(&self, part: &Range<u64>) -> u64 {
        let (bytes, mut blocks) = (part.end - part.start, 0);
        if self.is_contiguous() {
            return 1;
        }
        let sample = bytes.clamp(1, SAMPLE_BYTES);
        self.for_each_run(&(part.start..part.start + sample), 0, &mut |run| {
            blocks += run.repeats as u128
        });
        (blocks * u128::from(bytes) / u128::from(sample)) as u64
    }
}

fn check_arrangement(role: &str, datatype: &Datatype, is_writable: bool) -> Result<Arrangement> {
    match datatype.arrangement() {
        _ if datatype.true_lower_bound() < 0 => {
            refuse!(Io, "the {role} type has a negative displacement, which a view may not have")
        }
        Arrangement::Unordered => refuse!(
            Io,
            "the {role} type's displacements decrease, which a view's may not; sort them, and put \
             the order in the memory's datatype"
        ),
        Arrangement::Overlapping if is_writable => refuse!(
            Io,
            "the {role} type names some bytes twice, which is allowed only with MPI_MODE_RDONLY"
        ),
        arrangement => Ok(arrangement),
    }
}

/// The blocks of a run whose offset is not negative.
pub fn blocks(run: Run) -> impl Iterator<Item = Range<usize>> {
    (0..run.repeats as isize).map(move |index| {
        let start = (run.offset + index * run.stride) as usize;
        start..start + run.length
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1997), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_view_agrees_with_a_list_of_its_bytes(
            shape in proptest::collection::vec((0..4_usize, 1..5_usize), 1..12),
            (displacement, padding) in (0..9_u64, 0..4_usize),
            (start, length, offset) in (0..60_u64, 1..60_u64, 0..400_u64),
        ) {
            let (mut end, mut tile_bytes) = (0, Vec::new());
            for (gap, length) in shape {
                tile_bytes.extend((end + gap..end + gap + length).map(|at| at as isize));
                end += gap + length;
            }
            let (byte, extent) = (Datatype::byte(), end + padding);
            let tile = Datatype::indexed_block(1, &tile_bytes, byte).unwrap();
            let tile = Datatype::resized(&tile, 0, extent as isize).unwrap();
            let view = View::new(displacement, byte, &tile, true).unwrap();
            let origins = (displacement..).step_by(extent);
            let stream: Vec<u64> = origins.flat_map(|origin| tile_bytes.iter().map(move |&at| origin + at as u64)).take(500).collect();

            let part = start..start + length;
            let expected = &stream[start as usize..][..length as usize];
            let mut found = Vec::new();
            view.for_each_run(&part, 0, &mut |run| found.extend(blocks(run).flatten().map(|at| at as u64)));
            prop_assert_eq!(found, expected);
            prop_assert_eq!(view.span(&part).unwrap(), expected[0]..expected[expected.len() - 1] + 1);
            let below = |offsets: &[u64]| offsets.partition_point(|&at| at < offset) as u64;
            prop_assert_eq!(view.first_from(offset, &part), start + below(expected));
            prop_assert_eq!(view.units_before(offset), below(&stream));
        }
    }
}
