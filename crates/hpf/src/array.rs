//! An array, and making one.

use crate::agreement::Call;
use crate::copying::Selection;
use crate::halo::Halo;
use crate::logical;
use crate::network::{Alone, Team};
use crate::remap::{Source, remap};
use crate::store::{Elements, Store};
use crate::{Dim, Kind, Layout, Result, Style, Summary};

/// One rank's part of a distributed array. Its elements never move, so pointers to them stay valid.
#[repr(C)]
pub struct Array {
    /// First, so that a debugger finds it.
    summary: [u64; Summary::WORDS],
    /// Before the store, so that an exchange under way ends first.
    pub(crate) halo: Option<Halo>,
    pub(crate) store: Store,
    pub(crate) layout: Layout,
    pub(crate) kind: Kind,
    pub(crate) team: Team,
    /// It tells the array from others of the same ranks, and is the same on each of them.
    pub(crate) serial: u64,
}

impl Array {
    /// Zeros, distributed as `dims` say. They may be what is wrong with the caller's own words for them.
    pub fn new(team: &Team, kind: Kind, dims: Result<Vec<Dim>>, style: Style) -> Result<Array> {
        let layout = dims.and_then(|dims| Layout::distributed(&dims, team.size(), style));
        Array::create(Call::new("DISTRIBUTE", team), team, kind, layout)
    }

    /// Zeros, aligned with this array.
    pub fn align(&self, kind: Kind, dims: Result<Vec<Dim>>) -> Result<Array> {
        Array::create(
            Call::on("ALIGN", self),
            &self.team,
            kind,
            dims.and_then(|dims| self.layout.aligned(&dims)),
        )
    }

    /// Zeros, with this one's bounds, mapping and shadows.
    pub fn like(&self, kind: Kind) -> Result<Array> {
        Array::create(Call::on("ALIGN", self), &self.team, kind, Ok(self.layout.clone()))
    }

    /// A plain array of the program's, on which the operations are serial.
    ///
    /// # Safety
    /// Its elements must lie from `start` on, for as long as the result is used.
    pub unsafe fn plain(kind: Kind, dims: &[Dim], style: Style, start: *mut u8) -> Result<Array> {
        let layout = Layout::distributed(dims, 1, style)?.bare();
        // SAFETY: the caller vouches for it.
        let store = unsafe { Store::lent(start, layout.size() as usize * kind.bytes()) };
        Ok(Array::of(&Alone::team(), kind, layout, store))
    }

    /// Fails on every rank if the `problem` is there on any. It is for what only a binding can check.
    pub fn refuse(&self, name: &str, problem: String) -> String {
        Call::on(name, self).agree(Err::<(), _>(problem)).expect_err("it has failed here")
    }

    /// Where its elements lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Its elements' type.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its ranks.
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// The start of this rank's part, shadows included.
    pub fn address(&self) -> *mut u8 {
        self.store.address()
    }

    /// Sets every element, and every shadow. It takes no other rank.
    pub fn fill(&mut self, value: &[u8]) {
        crate::copying::fill(&mut self.store, value);
    }

    pub(crate) fn of(team: &Team, kind: Kind, layout: Layout, store: Store) -> Array {
        let summary = Summary::words(&layout, kind, team.rank(), store.address().addr());
        let serial = team.agreements().get();
        Array { summary, halo: None, store, layout, kind, team: team.clone(), serial }
    }

    pub(crate) fn zeros(team: &Team, kind: Kind, layout: Layout) -> Array {
        let store =
            Store::new(layout.stored_counts(team.rank()).iter().product::<usize>() * kind.bytes());
        Array::of(team, kind, layout, store)
    }

    fn create(mut call: Call, team: &Team, kind: Kind, layout: Result<Layout>) -> Result<Array> {
        call.note([kind as u64]);
        layout.iter().for_each(|layout| call.note_layout(layout));
        let (layout, store) = call.agree(layout.and_then(|layout| {
            let stored = layout.axes.iter().zip(layout.counts(team.rank()));
            let length = stored
                .map(|(it, count)| count as u64 + it.shadow[0] + it.shadow[1])
                .product::<u64>()
                * kind.bytes() as u64;
            let fits = layout
                .axes
                .iter()
                .all(|axis| usize::try_from(axis.count(axis.place_of(team.rank()))).is_ok());
            let store = usize::try_from(length).ok().filter(|_| fits).and_then(Store::try_new);
            Ok((layout, store.ok_or(format!("there is no memory for a part of {length} bytes"))?))
        }))?;
        Ok(Array::of(team, kind, layout, store))
    }

    /// This rank's elements under the `bare` layout, which has the array's shape.
    pub(crate) fn elements_in(&self, bare: &Layout) -> Result<Elements<'_>> {
        let rank = self.team.rank();
        let is_in_place = self.layout.primary().deals_like(&bare.primary())
            && bare.copies() <= self.layout.copies()
            && (bare.copies() == 1 || bare.spares == self.layout.spares);
        Ok(match is_in_place {
            true if !bare.is_held_by(rank) => Elements::Own(&self.store[..0]),
            true if !self.layout.has_shadows() => Elements::Own(&self.store),
            true => Elements::Copied(
                Selection::all(&self.layout, rank).gathered(&self.store, self.kind),
            ),
            false => {
                let mut moved = Array::zeros(&self.team, self.kind, bare.clone());
                remap(&mut moved, self, &Source::same(bare))?;
                Elements::Copied(moved.store)
            }
        })
    }

    /// The same for a logical array, with a byte for each, of 0 or 1.
    pub(crate) fn flags_in(&self, bare: &Layout) -> Result<Elements<'_>> {
        Ok(logical::as_numbers(self.elements_in(bare)?, self.kind, Kind::Bool))
    }

    /// The same elements under a layout of the same shape.
    pub(crate) fn moved_to(self, layout: Layout) -> Result<Array> {
        if self.layout.deals_like(&layout) && !self.layout.has_shadows() && !layout.has_shadows() {
            return Ok(Array::of(&self.team, self.kind, layout, self.store));
        }
        let mut moved = Array::zeros(&self.team, self.kind, layout);
        remap(&mut moved, &self, &Source::same(&self.layout)).and(Ok(moved))
    }
}
