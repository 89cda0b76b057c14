//! The tree of regions and calls, in which each segment has its place.

use foldhash::HashMap;

/// Outside all regions and calls.
pub const OUTSIDE: u32 = 0;
/// While the program has paused the recording.
pub const PAUSED: u32 = 1;

/// Regions that lie deeper, or would make more contexts, count as part of their parents.
const MAX_DEPTH: u32 = 64;
const MAX_CONTEXTS: usize = 50_000;

pub struct Contexts {
    /// Each one's parent, its site and its depth.
    pub all: Vec<(u32, u32, u32)>,
    numbers: HashMap<(u32, u32), u32>,
}

impl Contexts {
    pub fn new() -> Contexts {
        Contexts { all: vec![(OUTSIDE, 0, 0); 2], numbers: HashMap::default() }
    }

    #[inline(always)]
    pub fn of_region(&mut self, parent: u32, site: u32) -> Option<u32> {
        self.within(parent, site, self.depth(parent) < MAX_DEPTH)
    }

    /// A call is never taken for computing, so at worst it loses its regions.
    #[inline(always)]
    pub fn of_call(&mut self, parent: u32, site: u32) -> u32 {
        self.within(parent, site, true)
            .or_else(|| self.within(OUTSIDE, site, true))
            .unwrap_or(OUTSIDE)
    }

    pub fn depth(&self, context: u32) -> u32 {
        self.all[context as usize].2
    }

    #[inline(always)]
    fn within(&mut self, parent: u32, site: u32, may_add: bool) -> Option<u32> {
        if let Some(&known) = self.numbers.get(&(parent, site)) {
            return Some(known);
        }
        (may_add && (self.all.len() < MAX_CONTEXTS || parent == OUTSIDE)).then_some(())?;
        self.all.push((parent, site, self.depth(parent) + 1));
        self.numbers.insert((parent, site), self.all.len() as u32 - 1);
        Some(self.all.len() as u32 - 1)
    }
}
