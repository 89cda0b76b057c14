//! Adds up a job's memory, where no cgroup does.
//!
//! Pages of files are left out: a cgroup would drop them rather than kill for them.

use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::family::descendants;
use crate::kernel_files::{amount, read};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Past this, a late look is worse than a costly one.
const LONGEST_REST: Duration = Duration::from_secs(10);
/// A pause is at least this many times as long as the look before it.
const REST_FACTOR: u32 = 200;
/// About how fast a few ranks can fill fresh pages.
const GROWTH_BYTES_PER_SECOND: f64 = 4e9;
/// Between `vfork` and `exec` two processes show the same memory in full, for less than this.
const SECOND_LOOK_AFTER: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub struct Watch {
    peak_bytes: u64,
    pause: Duration,
}

impl Watch {
    /// Whether this process's descendants together hold more than `limit_bytes`.
    pub fn finds_over(&mut self, limit_bytes: u64) -> bool {
        let started = Instant::now();
        let mut bytes = measure(limit_bytes);
        let cost = started.elapsed();
        if bytes > limit_bytes {
            std::thread::sleep(SECOND_LOOK_AFTER);
            bytes = measure(limit_bytes);
        }
        self.peak_bytes = self.peak_bytes.max(bytes);
        self.pause = pause_after(cost, limit_bytes.saturating_sub(bytes));
        bytes > limit_bytes
    }

    pub fn pause(&self) -> Duration {
        self.pause.max(SHORTEST_PAUSE)
    }

    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }
}

fn pause_after(cost: Duration, room_bytes: u64) -> Duration {
    let time_to_fill = Duration::from_secs_f64(room_bytes as f64 / GROWTH_BYTES_PER_SECOND);
    time_to_fill.min(LONGEST_PAUSE).max(LONGEST_REST.min(cost * REST_FACTOR))
}

/// An estimate from the kernel's counters, unless those could mean more than `limit_bytes`.
fn measure(limit_bytes: u64) -> u64 {
    let counters =
        Vec::from_iter(descendants().into_iter().map(|(id, _)| (id, Counters::read(id))));
    let own: u64 = counters.iter().map(|(_, it)| it.own_bytes).sum();
    let shared = counters.iter().map(|(_, it)| it.shared_bytes);
    if own + shared.clone().sum::<u64>() <= limit_bytes {
        // Ranks mostly map the same shared memory.
        return own + shared.max().unwrap_or(0);
    }
    // A process that has ended since has no counters either; one that hides its map still has.
    let share = |&(id, _): &(Pid, _)| {
        proportional_bytes(&file_of(id, "smaps_rollup")).unwrap_or_else(|| {
            let counters = Counters::read(id);
            counters.own_bytes + counters.shared_bytes
        })
    };
    counters.iter().map(share).sum()
}

/// They cost nothing to read, but count a page once for each process that maps it.
struct Counters {
    own_bytes: u64,
    shared_bytes: u64,
}

impl Counters {
    fn read(process: Pid) -> Counters {
        let status = file_of(process, "status");
        let bytes = |key| amount(&status, key).unwrap_or(0);
        Counters { own_bytes: bytes("RssAnon") + bytes("VmSwap"), shared_bytes: bytes("RssShmem") }
    }
}

/// Each page divided among those who map it, for which the kernel has walked the page tables.
fn proportional_bytes(rollup: &str) -> Option<u64> {
    let bytes = |key| amount(rollup, key).unwrap_or(0);
    // Older kernels do not set files apart.
    Some(amount(rollup, "Pss")?.saturating_sub(bytes("Pss_File")) + bytes("SwapPss"))
}

fn file_of(process: Pid, name: &str) -> String {
    read(format!("/proc/{}/{name}", process.as_raw_pid()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swap_counts_and_files_do_not() {
        let rollup =
            "Rss:  90 kB\nPss_Dirty:  1 kB\nPss:  30 kB\nPss_File:  20 kB\nSwapPss:  2 kB\n";
        assert_eq!(proportional_bytes(rollup), Some(12 * 1024));
        assert_eq!(proportional_bytes(""), None);
    }

    #[test]
    fn the_watch_hurries_near_the_limit_unless_looking_is_costly() {
        let milliseconds = Duration::from_millis;
        assert_eq!(pause_after(milliseconds(1), u64::MAX), LONGEST_PAUSE);
        assert_eq!(pause_after(milliseconds(1), 2_000_000_000), milliseconds(500));
        assert_eq!(pause_after(milliseconds(20), 0), milliseconds(4000));
        assert_eq!(pause_after(milliseconds(900), 0), LONGEST_REST);
    }
}
