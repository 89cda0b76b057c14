//! Sorting and grading. Each element becomes a key of one to three words, whose order is the wanted one.
//!
//! The lanes along DIM are laid end to end and sorted as one, with the lane's number as the first word. A grade's
//! last word is the position, which makes the sort stable.

mod across;
mod keys;
mod radix;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::agreement::Call;
use crate::flat::Flat;
use crate::store::Store;
use crate::{Array, Dim, Format, Kind, Layout, Result, Style};
use keys::Coding;

/// Which way. Either way, equal elements keep their order, and NaNs come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Order {
    Up,
    Down,
}

impl Array {
    /// The elements in order, along a dimension or else in the array's element order. It is mapped as the array is.
    pub fn sort(&self, order: Order, dimension: Option<usize>) -> Result<Array> {
        let (_call, coding) = self.begin_sort("SORT", order, dimension)?;
        self.by_lanes(dimension, |array, flat, lane_length| {
            let mut keys = array.sorted_keys(flat, coding, lane_length, false, &flat.bounds)?;
            let (width, bytes) = (1 + usize::from(lane_length.is_some()), self.kind.bytes());
            if width == 1 && bytes == 8 {
                coding.decode_in_place(cast_slice_mut(&mut keys));
                return Ok((keys, self.kind));
            }
            let mut values = Store::new(flat.own_count() * bytes);
            coding.decode(cast_slice(&keys), width, &mut values);
            Ok((values, self.kind))
        })
    }

    /// The positions that put it in order. Without a dimension the result has a row of coordinates for each element.
    pub fn grade(&self, order: Order, dimension: Option<usize>) -> Result<Array> {
        let (_call, coding) = self.begin_sort("GRADE", order, dimension)?;
        let (style, extents) = (self.layout.style, self.layout.extents());
        let (kind, first) = if style == Style::Fortran { (Kind::I32, 1) } else { (Kind::I64, 0) };
        let stored = |numbers: &mut dyn Iterator<Item = u64>, count: usize| {
            let mut store = Store::new(count * kind.bytes());
            match kind {
                Kind::I32 => cast_slice_mut(&mut store)
                    .iter_mut()
                    .zip(numbers)
                    .for_each(|(to, it): (&mut i32, _)| *to = (it + first) as i32),
                _ => cast_slice_mut(&mut store)
                    .iter_mut()
                    .zip(numbers)
                    .for_each(|(to, it): (&mut u64, _)| *to = it + first),
            }
            store
        };
        if let Some(dimension) = dimension {
            return self.by_lanes(Some(dimension), |array, flat, lane_length| {
                let keys = array.sorted_keys(flat, coding, lane_length, true, &flat.bounds)?;
                let width = 2 + usize::from(lane_length.is_some());
                let mut positions = cast_slice::<u8, u64>(&keys)
                    .chunks(width)
                    .map(|key| key[width - 1] % extents[dimension]);
                Ok((stored(&mut positions, flat.own_count()), kind))
            });
        }
        let lower = first as i64;
        let dims =
            [(self.layout.size(), Format::Block(0)), (extents.len() as u64, Format::Collapsed)];
        let layout = Layout::distributed(
            &dims.map(|(extent, format)| Dim { extent, lower, format, ..Dim::default() }),
            self.team.size(),
            style,
        )?;
        let bounds = Vec::from_iter(
            (0..=u64::from(self.team.size()))
                .map(|rank| (rank * layout.axes[0].block).min(self.layout.size())),
        );
        let keys =
            self.sorted_keys(&Flat::of(&self.layout, &self.team), coding, None, true, &bounds)?;
        let spans = Vec::from_iter(
            (0..extents.len()).map(|it| (extents[it + 1..].iter().product::<u64>(), extents[it])),
        );
        let spans = style.ordered(spans);
        let keys = cast_slice::<u8, [u64; 2]>(&keys);
        let mut coordinates =
            keys.iter().flat_map(|key| spans.iter().map(|(span, extent)| key[1] / span % extent));
        Ok(Array::of(
            &self.team,
            kind,
            layout,
            stored(&mut coordinates, keys.len() * extents.len()),
        ))
    }

    fn begin_sort(
        &self,
        name: &str,
        order: Order,
        dimension: Option<usize>,
    ) -> Result<(Call, Coding)> {
        let mut call =
            Call::on([name, if order == Order::Up { "_UP" } else { "_DOWN" }].concat(), self);
        call.note_dimension(dimension, self);
        let fits = name == "SORT"
            || self.layout.style == Style::C
            || self.layout.axes.iter().all(|it| it.extent <= i32::MAX as u64);
        call.require(fits, || "the positions would not fit a default integer".into());
        let coding = call.agree(Coding::new(self.kind, order, name == "GRADE"))?;
        Ok((call, coding))
    }

    /// Gives `work` the array with `dimension` last, as one row, and the lanes' length if there are several.
    fn by_lanes(
        &self,
        dimension: Option<usize>,
        work: impl Fn(&Array, &Flat, Option<u64>) -> Result<(Store, Kind)>,
    ) -> Result<Array> {
        let last = self.layout.axes.len() - 1;
        let mut order = Vec::from_iter(0..=last);
        order.swap(dimension.unwrap_or(last), last);
        let turned =
            dimension.filter(|&it| it != last).map(|_| self.permuted(&order)).transpose()?;
        let array = turned.as_ref().unwrap_or(self);
        let flat = Flat::of(&array.layout, &self.team);
        let (stretch, kind) = work(
            array,
            &flat,
            dimension.filter(|_| last > 0).map(|it| self.layout.axes[it].extent),
        )?;
        let result = flat.restore(stretch, kind, array.layout.bare())?;
        if turned.is_some() { result.permuted(&order) } else { Ok(result) }
    }

    /// This rank's share of the keys in order, as `bounds` give it.
    fn sorted_keys(
        &self,
        flat: &Flat,
        coding: Coding,
        lane_length: Option<u64>,
        has_positions: bool,
        bounds: &[u64],
    ) -> Result<Store> {
        let (lanes, positions) = (usize::from(lane_length.is_some()), usize::from(has_positions));
        let width = lanes + 1 + positions;
        let mut keys = Store::new(flat.own_count() * width * 8);
        let words = cast_slice_mut::<u8, u64>(&mut keys);
        coding.encode(&flat.elements(self)?, words.get_mut(lanes..).unwrap_or_default(), width);
        for (key, position) in
            words.chunks_exact_mut(width).zip(flat.own()).take_while(|_| width > 1)
        {
            lane_length.into_iter().for_each(|length| key[0] = position / length);
            key[lanes + 1..].fill(position);
        }
        match width {
            1 => across::sort::<1>(&self.team, keys, bounds),
            2 => across::sort::<2>(&self.team, keys, bounds),
            _ => across::sort::<3>(&self.team, keys, bounds),
        }
    }
}
