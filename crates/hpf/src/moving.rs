//! Assignment, transposition, shifts, and sections that every rank has.

use crate::agreement::Call;
use crate::copying::Selection;
use crate::remap::{Source, remap};
use crate::{Array, Dim, Layout, Result};

impl Array {
    /// Takes the elements of an array of the same shape and type, however that is mapped.
    pub fn assign(&mut self, source: &Array) -> Result<()> {
        let mut call = Call::on("REDISTRIBUTE", self);
        call.note_operand("the value", source, self);
        call.require(source.kind == self.kind, || {
            format!("the value is {}, but the array is {}", source.kind.name(), self.kind.name())
        });
        call.agree(Ok(()))?;
        if !self.layout.deals_like(&source.layout) || source.layout.has_shadows() {
            return remap(self, source, &Source::same(&source.layout));
        }
        let own = Selection::all(&self.layout, self.team.rank());
        own.scatter(&source.store, self.kind, &mut self.store);
        Ok(())
    }

    /// Its part in an assignment to itself, which the other ranks may not be making.
    pub fn keep(&self) -> Result<()> {
        let mut call = Call::on("REDISTRIBUTE", self);
        call.note_operand("the value", self, self);
        call.agree(Ok(()))
    }

    /// An array whose dimension `d` is this one's `order[d]`. Each element stays on its rank.
    pub fn transpose(&self, order: &[usize]) -> Result<Array> {
        let (mut call, count) = (Call::on("TRANSPOSE", self), self.layout.axes.len());
        call.note(order.iter().map(|&it| it as u64));
        let is_permutation = order.len() == count && (0..count).all(|it| order.contains(&it));
        call.require(is_permutation, || {
            format!("the new order must name each of the array's {count} dimensions once")
        });
        call.agree(Ok(()))?;
        self.permuted(order)
    }

    /// Each element takes the one `by` further along a dimension. With no `boundary` the two ends are joined.
    pub fn shift(&self, dimension: usize, by: i64, boundary: Option<&[u8]>) -> Result<Array> {
        let mut call = Call::on(if boundary.is_some() { "EOSHIFT" } else { "CSHIFT" }, self);
        call.note_dimension(Some(dimension), self);
        call.note([by as u64]);
        for number in boundary.unwrap_or_default().chunks(self.kind.part().bytes()) {
            // A sum of its bytes is the same in either byte order.
            call.note([number.iter().map(|&byte| u64::from(byte).pow(3)).sum()]);
        }
        call.agree(Ok(()))?;
        let (mut result, mut sources) =
            (Array::zeros(&self.team, self.kind, self.layout.bare()), Source::same(&self.layout));
        let extent = self.layout.axes[dimension].extent;
        let (turn, distance) =
            (by.rem_euclid(extent.max(1) as i64) as u64, by.unsigned_abs().min(extent));
        boundary.into_iter().for_each(|value| result.fill(value));
        sources[dimension].pieces = match boundary {
            None => vec![(0..extent - turn, turn), (extent - turn..extent, 0)],
            Some(_) if by > 0 => vec![(0..extent - distance, distance)],
            Some(_) => vec![(distance..extent, 0)],
        };
        remap(&mut result, self, &sources).and(Ok(result))
    }

    /// Gives every rank the section of these `extents` whose first index is `start`.
    pub fn get(&self, start: &[i64], extents: &[u64], values: &mut [u8]) -> Result<()> {
        let mut call = Call::on("GET", self);
        call.note(start.iter().map(|&it| it as u64).chain(extents.iter().copied()));
        let (mut section, origin) =
            call.agree(self.section(start, extents, values.as_mut_ptr(), values.len()))?;
        let sources =
            origin.iter().zip(extents).enumerate().map(|(dimension, (&start, &extent))| Source {
                dimension,
                pieces: vec![(0..extent, start)],
            });
        remap(&mut section, self, &Vec::from_iter(sources))
    }

    /// The reverse. Each rank has the whole section, and keeps what is its own.
    pub fn put(&mut self, start: &[i64], extents: &[u64], values: &[u8]) -> Result<()> {
        let mut call = Call::on("PUT", self);
        call.note(start.iter().map(|&it| it as u64).chain(extents.iter().copied()));
        let (section, origin) =
            call.agree(self.section(start, extents, values.as_ptr().cast_mut(), values.len()))?;
        let sources =
            origin.iter().zip(extents).enumerate().map(|(dimension, (&start, &extent))| Source {
                dimension,
                pieces: vec![(start..start + extent, 0)],
            });
        remap(self, &section, &Vec::from_iter(sources))
    }

    pub(crate) fn permuted(&self, order: &[usize]) -> Result<Array> {
        let mut result = Array::zeros(&self.team, self.kind, self.layout.permuted(order));
        let sources =
            Vec::from_iter(order.iter().map(|&it| Source::whole(it, self.layout.axes[it].extent)));
        remap(&mut result, self, &sources).and(Ok(result))
    }

    /// The caller's memory as an array of which each rank has a copy, and its first index here. It must not outlast that.
    fn section(
        &self,
        start: &[i64],
        extents: &[u64],
        values: *mut u8,
        length: usize,
    ) -> Result<(Array, Vec<u64>)> {
        let Layout { axes, style, .. } = &self.layout;
        let inward = |((axis, &start), &extent): ((&crate::Axis, &i64), &u64)| {
            u64::try_from(start.checked_sub(axis.lower)?)
                .ok()
                .filter(|it| it.saturating_add(extent) <= axis.extent)
        };
        let origin = axes.iter().zip(start).zip(extents).map(inward).collect::<Option<Vec<_>>>();
        let origin = origin
            .filter(|_| start.len() == axes.len() && extents.len() == axes.len())
            .ok_or_else(|| {
                format!(
                    "a section of the shape {} from {} on is not within the bounds {}",
                    style.shown(extents),
                    style.shown(start),
                    self.layout.bounds()
                )
            })?;
        let dims = Vec::from_iter(extents.iter().map(|&extent| Dim { extent, ..Dim::default() }));
        let layout = Layout::distributed(&dims, self.team.size(), *style)?;
        assert_eq!(
            layout.size() * self.kind.bytes() as u64,
            length as u64,
            "the section has room for its elements"
        );
        // SAFETY: the caller has lent them for its own call, and only `get` writes to them.
        let store = unsafe { crate::store::Store::lent(values, length) };
        Ok((Array::of(&self.team, self.kind, layout, store), origin))
    }
}
