//! What has been worked out of the last calls, by their arguments, since a loop makes the same again.

use std::rc::Rc;

use muster_check_steps::{Footprint, Message};

use super::buffers::Placed;
use super::communicators::Communicator;

/// All that follows from a call's arguments, but for where its buffers are.
#[derive(Default)]
pub struct Route {
    pub message: Option<Message>,
    /// For a receive with a wildcard.
    pub open: Option<Rc<Communicator>>,
    /// The one that it reads and the one that it writes, each with the address that it was given.
    pub buffers: [Option<(usize, Footprint)>; 2],
}

impl Route {
    #[inline(always)]
    pub fn buffer(&self, writes: bool, address: usize) -> Option<Placed<'_>> {
        let (first_address, footprint) = self.buffers[usize::from(writes)].as_ref()?;
        Some(Placed(footprint, address.wrapping_sub(*first_address)))
    }
}

/// Each has an entry of the stream's table for itself, from `FIRST` on. A key has `N` words.
pub struct Routes<const FIRST: u32, const COUNT: usize, const N: usize>(
    Vec<([u64; N], u64, Route)>,
);

impl<const FIRST: u32, const COUNT: usize, const N: usize> Routes<FIRST, COUNT, N> {
    pub fn new() -> Self {
        Routes((0..COUNT).map(|_| ([0; N], 0, Route::default())).collect())
    }

    /// The key's entry, and whether its route is that of the key. `era` goes up whenever a handle changes its meaning.
    #[inline(always)]
    pub fn find(&self, key: [u64; N], era: u64) -> (u32, bool) {
        let folded = key.iter().fold(0_u64, |sum, word| sum.rotate_left(11) ^ word);
        let index = ((folded ^ folded >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (64 - COUNT.ilog2())) as usize;
        let (known, known_era, _) = &self.0[index];
        let difference = (0..N).fold(known_era ^ era, |sum, it| sum | known[it] ^ key[it]);
        (FIRST + index as u32, difference == 0)
    }

    #[inline(always)]
    pub fn get(&self, entry: u32) -> &Route {
        &self.0[(entry - FIRST) as usize].2
    }

    pub fn set(&mut self, entry: u32, key: [u64; N], era: u64, route: Route) {
        self.0[(entry - FIRST) as usize] = (key, era, route);
    }
}
