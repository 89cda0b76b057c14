//! The prefixes and suffixes. A rank sums up its stretch of each lane, learns what comes before it in as many steps
//! as the logarithm of the ranks, and then scans its own.

use crate::agreement::Call;
use crate::flat::Flat;
use crate::kernel::{Bundle, Kernel, Totals};
use crate::network::Team;
use crate::store::Store;
use crate::{Array, Axis, Kind, Operation, Result, logical};

/// The optional arguments.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct Scan<'a> {
    pub is_suffix: bool,
    pub dimension: Option<usize>,
    pub mask: Option<&'a Array>,
    pub segment: Option<&'a Array>,
    pub is_exclusive: bool,
}

/// The ranks that share some lanes, in the lanes' order.
pub struct Chain<'a> {
    pub team: &'a Team,
    pub kind: Kind,
    pub axis: Axis,
    pub is_backward: bool,
}

impl Chain<'_> {
    pub fn position(&self) -> u32 {
        let place = self.axis.place_of(self.team.rank());
        if self.is_backward { self.axis.ranks - 1 - place } else { place }
    }

    /// Sends totals `distance` ranks on if the caller `gives`, and returns those of the rank so far back if it `takes`.
    pub fn pass(
        &self,
        totals: &Totals,
        distance: u32,
        gives: bool,
        takes: bool,
    ) -> Result<Option<Totals>> {
        let (rank, gap) = (self.team.rank(), distance * self.axis.step);
        let [next, last] = [!self.is_backward, self.is_backward]
            .map(|up| if up { rank + gap } else { rank.wrapping_sub(gap) });
        let (gives, takes) = (
            gives && self.position() + distance < self.axis.ranks,
            takes && self.position() >= distance,
        );
        let mut theirs = takes.then(|| Totals::new(totals.states.len(), self.kind.bytes()));
        let sends = |bytes| Vec::from_iter(gives.then_some((next, bytes)));
        self.team.exchange(
            self.kind,
            sends(&*totals.values),
            theirs.iter_mut().map(|it| (last, &mut *it.values)).collect(),
        )?;
        self.team.exchange(
            Kind::I8,
            sends(&*totals.states),
            theirs.iter_mut().map(|it| (last, &mut *it.states)).collect(),
        )?;
        Ok(theirs)
    }

    fn scan(&self, kernel: &dyn Kernel, bundle: Bundle, lanes: usize) -> Result<Store> {
        let fresh = || Totals::new(lanes, self.kind.bytes());
        let (mut totals, mut results) = (fresh(), Store::new(bundle.values.len()));
        if self.position() + 1 < self.axis.ranks {
            kernel.sweep(bundle, &mut totals, None);
        }
        let mut before = self.pass(&totals, 1, true, true)?.unwrap_or_else(fresh);
        for distance in (0..u32::BITS)
            .map(|power| 1 << power)
            .take_while(|distance| distance + 1 < self.axis.ranks)
        {
            self.pass(&before, distance, true, true)?
                .iter()
                .for_each(|earlier| kernel.merge(earlier, &mut before));
        }
        kernel.sweep(bundle, &mut before, Some(&mut results));
        Ok(results)
    }
}

impl Array {
    /// The result is mapped as the array is.
    pub fn scan(&self, operation: Operation, scan: Scan) -> Result<Array> {
        let Scan { is_suffix: is_backward, dimension, mask, segment, is_exclusive } = scan;
        let mut call = Call::on(
            [operation.name(), if is_backward { "_SUFFIX" } else { "_PREFIX" }].concat(),
            self,
        );
        call.note_dimension(dimension, self);
        call.note_flags("MASK", mask, self);
        call.note_flags("SEGMENT", segment, self);
        call.note([is_exclusive.into()]);
        call.require(operation != Operation::Copy || (mask.is_none() && !is_exclusive), || {
            "it has no MASK and no EXCLUSIVE".into()
        });
        let kind = operation.result_kind(self.kind, self.layout.style);
        let kernel = call.agree(operation.kernel(self.kind, kind))?;
        let (team, options) =
            (&self.team, Bundle { is_backward, is_exclusive, ..Bundle::default() });

        let Some(dimension) = dimension.filter(|_| self.layout.axes.len() > 1) else {
            let flat = Flat::of(&self.layout, team);
            let values = logical::as_numbers(flat.elements(self)?, self.kind, kind);
            let (mask, segment) = (
                mask.map(|it| flat.flags(it)).transpose()?,
                segment.map(|it| flat.flags(it)).transpose()?,
            );
            let bundle = Bundle {
                length: flat.own_count(),
                inner: 1,
                values: &values,
                mask: mask.as_deref(),
                segment: segment.as_deref(),
                ..options
            };
            let chain = Chain {
                team,
                kind,
                axis: Axis { ranks: team.size(), ..Axis::whole(0) },
                is_backward,
            };
            let results = chain.scan(kernel, bundle, 1)?;
            drop(values);
            return flat.restore(results, kind, self.layout.bare());
        };
        let mut work = self.layout.primary();
        let axis = &mut work.axes[dimension];
        if !axis.is_in_blocks() {
            (axis.stride, axis.offset, axis.block) =
                (1, 0, axis.extent.div_ceil(axis.ranks.into()));
        }
        let (axis, counts) = (*axis, work.counts(team.rank()));
        let values = logical::as_numbers(self.elements_in(&work)?, self.kind, kind);
        let (mask, segment) = (
            mask.map(|it| it.flags_in(&work)).transpose()?,
            segment.map(|it| it.flags_in(&work)).transpose()?,
        );
        let (outer, inner) = (
            counts[..dimension].iter().product::<usize>(),
            counts[dimension + 1..].iter().product(),
        );
        let bundle = Bundle {
            length: counts[dimension],
            inner,
            values: &values,
            mask: mask.as_deref(),
            segment: segment.as_deref(),
            ..options
        };
        let results =
            Chain { team, kind, axis, is_backward }.scan(kernel, bundle, outer * inner)?;
        drop(values);
        Array::of(team, kind, work, results).moved_to(self.layout.bare())
    }
}
