//! The time, for a thread that asks very often.
//!
//! Where the kernel's own clock is the processor's counter, reading that directly takes under half as long. It is
//! trusted only for a moment after a real reading, so all processes still agree.

use std::sync::LazyLock;

use muster_trace::now_ns;

/// A tenth of a millisecond, or less.
const TRUSTED_CYCLES: u64 = 1 << 17;
/// A real reading that took longer was interrupted.
const PROMPT_CYCLES: u64 = 500;
/// The counter's rate is known well enough after this.
const BASELINE_NS: u64 = 2_000_000;

/// Each pair is the counter and the time.
#[derive(Default)]
pub struct Clock {
    first: Option<(u64, u64)>,
    last: (u64, u64),
    /// Nanoseconds in 2³² cycles, or 0 until that is known.
    rate: u64,
}

impl Clock {
    #[inline(always)]
    pub fn now_ns(&mut self) -> u64 {
        if self.rate > 0
            && let since @ ..TRUSTED_CYCLES = cycles().wrapping_sub(self.last.0)
        {
            return self.last.1 + ((since * self.rate) >> 32);
        }
        self.read()
    }

    #[inline(never)]
    fn read(&mut self) -> u64 {
        static IS_COUNTER: LazyLock<bool> = LazyLock::new(|| {
            let source = || {
                std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource")
            };
            cfg!(target_arch = "x86_64")
                && crate::undisturbed(source).is_ok_and(|it| it == b"tsc\n")
        });
        if !*IS_COUNTER {
            return now_ns();
        }
        let (before, time_ns, after) = (cycles(), now_ns(), cycles());
        if let length @ ..PROMPT_CYCLES = after.wrapping_sub(before) {
            self.last = (before + length / 2, time_ns);
            let first = *self.first.get_or_insert(self.last);
            if time_ns - first.1 >= BASELINE_NS {
                let rate = (time_ns - first.1) as f64 / self.last.0.wrapping_sub(first.0) as f64;
                // After a suspension the two no longer agree, and the rate is measured anew.
                let (rate, old) = ((rate * 2_f64.powi(32)) as u64, self.rate);
                let is_steady = rate < 1 << 36 && (old == 0 || rate.abs_diff(old) < old / 1000);
                *self = if is_steady { Clock { rate, ..*self } } else { Clock::default() };
            }
        }
        time_ns
    }
}

#[inline(always)]
fn cycles() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it only reads a counter.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}
