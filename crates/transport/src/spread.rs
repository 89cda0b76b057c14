//! Keeps a crowd of endpoints evenly spread over their CPUs, without binding any.
//!
//! The kernel leaves five busy processes on one CPU and three on another for seconds, since they all
//! look warm in its cache. Ranks that wait for each other then run at the pace of the five. So an
//! endpoint that keeps yielding says where it runs, and steps over to a CPU with two fewer.

use crate::arena::{Arena, Seat};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

/// Yields between two looks, in a small job. A look reads every station.
const YIELDS_PER_LOOK: u32 = 32;
/// An endpoint that has not been heard from for this long is asleep, or busy with something else.
const FRESH_MILLISECONDS: u32 = 20;

/// Where an endpoint last yielded, and when, in one word.
#[derive(Clone, Copy)]
pub struct Sighting(pub u32);

impl Sighting {
    const CPU_BITS: u32 = CpuSet::MAX_CPU.ilog2();

    fn now_on(cpu: usize) -> Self {
        let now = clock_gettime(ClockId::Monotonic);
        let milliseconds =
            (now.tv_sec as u32).wrapping_mul(1000).wrapping_add(now.tv_nsec as u32 / 1_000_000);
        Self(milliseconds << Self::CPU_BITS | (cpu % CpuSet::MAX_CPU) as u32)
    }

    fn cpu(self) -> usize {
        self.0 as usize % CpuSet::MAX_CPU
    }

    fn is_near_in_time(self, other: Self) -> bool {
        self.0.abs_diff(other.0) >> Self::CPU_BITS < FRESH_MILLISECONDS
    }
}

#[derive(Default)]
pub struct Spreader {
    yields: u32,
    /// Each move doubles the looks that must find a gap before the next. If the kernel keeps moving
    /// the endpoint back, it knows of some other load, and soon has the last word.
    moves: u32,
    uneven_looks: u32,
}

impl Spreader {
    pub fn note_yield(&mut self, arena: &Arena, own: Seat) {
        self.yields += 1;
        if self.yields >= YIELDS_PER_LOOK.max(arena.endpoints()) {
            self.yields = 0;
            self.look(arena, own);
        }
    }

    fn look(&mut self, arena: &Arena, own: Seat) {
        let here = Sighting::now_on(sched_getcpu());
        arena.station(own).set_sighting(here);
        let Ok(allowed) = sched_getaffinity(None) else { return };
        let sightings = (0..arena.endpoints()).map(|seat| arena.station(Seat(seat)).sighting());
        let crowd = sightings.filter(|sighting| sighting.is_near_in_time(here)).map(Sighting::cpu);
        let cpus =
            (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).take(allowed.count() as usize);
        let Some(emptier) = emptier_cpu(here.cpu(), cpus, crowd) else {
            self.uneven_looks = 0;
            return;
        };
        self.uneven_looks += 1;
        if self.uneven_looks >> self.moves.min(16) > 1 {
            (self.moves, self.uneven_looks) = (self.moves + 1, 0);
            arena.station(own).set_sighting(Sighting::now_on(emptier));
            let mut target = CpuSet::new();
            target.set(emptier);
            // The first call moves the thread, and the second frees it again. Either may be refused.
            let _ =
                sched_setaffinity(None, &target).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}

/// The CPU with the fewest of the crowd, if moving there from `own` would even things out.
fn emptier_cpu(
    own: usize,
    cpus: impl Iterator<Item = usize>,
    crowd: impl Iterator<Item = usize>,
) -> Option<usize> {
    let mut counts = [0u16; CpuSet::MAX_CPU];
    crowd.for_each(|cpu| counts[cpu] += 1);
    cpus.min_by_key(|&cpu| counts[cpu]).filter(|&cpu| counts[cpu] + 2 <= counts[own])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_moves_only_to_an_allowed_cpu_with_two_fewer() {
        let choice = |own, cpus: &[usize], crowd: &[usize]| {
            emptier_cpu(own, cpus.iter().copied(), crowd.iter().copied())
        };
        assert_eq!(choice(0, &[0, 1], &[0, 0, 0, 0, 0, 1, 1, 1]), Some(1));
        assert_eq!(choice(1, &[0, 1], &[0, 0, 0, 0, 0, 1, 1, 1]), None);
        assert_eq!(choice(0, &[0, 1], &[0, 0, 1]), None);
        assert_eq!(choice(0, &[0, 1], &[0, 0, 1, 1, 2]), None);
        assert_eq!(choice(0, &[0, 1, 7], &[0, 0, 0, 1]), Some(7));
    }
}
