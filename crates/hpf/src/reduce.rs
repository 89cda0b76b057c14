//! The reductions.

use crate::agreement::Call;
use crate::copying::Selection;
use crate::kernel::{Bundle, Kernel, Totals};
use crate::scan::Chain;
use crate::store::{Elements, Store};
use crate::{Array, Kind, Operation, Result, logical};

impl Array {
    /// The bytes of the result, which are the same on every rank.
    pub fn reduce(&self, operation: Operation, mask: Option<&Array>) -> Result<Vec<u8>> {
        let (_call, kernel, kind) = self.begin_reduction(operation, None, mask)?;
        let (work, rank, bytes) = (self.layout.primary(), self.team.rank(), kind.bytes());
        let (mask, mut own) =
            (mask.map(|it| it.flags_in(&work)).transpose()?, Totals::new(1, bytes));
        let mut flags = mask.as_deref();
        let mut sweep = |elements: &[u8]| {
            // In pieces, so that converting takes little memory.
            for piece in elements.chunks(self.kind.bytes() << 16) {
                let values = match (operation, flags) {
                    (Operation::Count, None) => {
                        Elements::Copied(logical::tally(piece, self.kind, kind))
                    }
                    _ => logical::as_numbers(Elements::Own(piece), self.kind, kind),
                };
                let length = values.len() / bytes;
                let mask = flags.as_mut().and_then(|flags| flags.split_off(..length));
                kernel.sweep(
                    Bundle { length, inner: 1, values: &values, mask, ..Bundle::default() },
                    &mut own,
                    None,
                );
            }
        };
        match self.layout.has_shadows() {
            _ if !work.is_held_by(rank) => {}
            false => sweep(&self.store),
            true => Selection::all(&self.layout, rank).for_each_row(&mut |row| {
                let (size, (count, length)) = (
                    self.kind.bytes(),
                    if row.step == 1 { (1, row.length) } else { (row.length, 1) },
                );
                (0..count).for_each(|at| {
                    sweep(&self.store[(row.start + at * row.step) * size..][..length * size])
                });
            }),
        }
        // Each rank's value is followed by one that says whether anything has contributed to it.
        let mut all = Store::new(self.team.size() as usize * 2 * bytes);
        let (value, is_valued) = all[rank as usize * 2 * bytes..][..2 * bytes].split_at_mut(bytes);
        value.copy_from_slice(&own.values);
        is_valued.fill(own.is_valued().into());
        self.team.allgather(kind, &mut all)?;
        let mask = Vec::from_iter(all.chunks(2 * bytes).flat_map(|pair| [pair[bytes], 0]));
        let mut total = Totals::new(1, bytes);
        kernel.sweep(
            Bundle {
                length: mask.len(),
                inner: 1,
                values: &all,
                mask: Some(&mask),
                ..Bundle::default()
            },
            &mut total,
            None,
        );
        Ok(kernel.conclude(total).to_vec())
    }

    /// The result lacks that dimension. It is aligned with the array, so the ranks along that one have a copy each.
    pub fn reduce_along(
        &self,
        operation: Operation,
        dimension: usize,
        mask: Option<&Array>,
    ) -> Result<Array> {
        let (_call, kernel, kind) = self.begin_reduction(operation, Some(dimension), mask)?;
        let (team, work) = (&self.team, self.layout.primary());
        let (counts, axis) = (work.counts(team.rank()), work.axes[dimension]);
        let (outer, inner) = (
            counts[..dimension].iter().product::<usize>(),
            counts[dimension + 1..].iter().product(),
        );
        let values = logical::as_numbers(self.elements_in(&work)?, self.kind, kind);
        let (mask, mut totals) = (
            mask.map(|it| it.flags_in(&work)).transpose()?,
            Totals::new(outer * inner, kind.bytes()),
        );
        kernel.sweep(
            Bundle {
                length: counts[dimension],
                inner,
                values: &values,
                mask: mask.as_deref(),
                ..Bundle::default()
            },
            &mut totals,
            None,
        );

        // A binomial tree, whose root is the chain's last.
        let chain = Chain { team, kind, axis, is_backward: true };
        let place = axis.place_of(team.rank());
        for distance in
            (0..u32::BITS).map(|power| 1 << power).take_while(|&distance| distance < axis.ranks)
        {
            let phase = place % (2 * distance);
            chain
                .pass(&totals, distance, phase == distance, phase == 0)?
                .iter()
                .for_each(|it| kernel.merge(it, &mut totals));
        }
        let part = if place == 0 { kernel.conclude(totals) } else { Store::new(0) };
        Array::of(team, kind, work.without(dimension, Some(0)), part)
            .moved_to(self.layout.without(dimension, None))
    }

    fn begin_reduction(
        &self,
        operation: Operation,
        dimension: Option<usize>,
        mask: Option<&Array>,
    ) -> Result<(Call, &'static dyn Kernel, Kind)> {
        let (mut call, kind) =
            (Call::on(operation.name(), self), operation.result_kind(self.kind, self.layout.style));
        call.note_dimension(dimension, self);
        call.note_flags("MASK", mask, self);
        call.require(operation != Operation::Copy, || "it is no reduction".into());
        call.require(dimension.is_none() || self.layout.axes.len() > 1, || {
            "an array of one dimension has a single result, so leave DIM out".into()
        });
        let kernel = call.agree(operation.kernel(self.kind, kind))?;
        Ok((call, kernel, kind))
    }
}
