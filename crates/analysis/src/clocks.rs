//! Turns each host's times into the run's.
//!
//! Agents have read the controller's clock now and then. One straight line is fitted to each host's readings, so
//! no interval changes by more than the drift. What error is left, the replay takes up.

use std::collections::BTreeMap;

use muster_trace_file::{ClockReading, Trace};

/// Quartz is seldom further off. Readings must be good enough to show more, or a short run would get a wild slope.
const USUAL_DRIFT: f64 = 100e-6;
const MOST_DRIFT: f64 = 0.1;
/// No reading is better than this.
const LEAST_ERROR_NS: f64 = 1000.0;

/// One host's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Clock {
    /// One of its times, and the run's time then.
    anchor_ns: (u64, i64),
    /// What the run's time gains on it in each unit.
    pub drift: f64,
    /// How far off its times may be. It is 0 for the controller's own clock.
    pub error_ns: u64,
}

impl Clock {
    /// One for each agent.
    pub(crate) fn of_each(trace: &Trace) -> Vec<Clock> {
        let mut readings = BTreeMap::<&str, Vec<ClockReading>>::new();
        for agent in &trace.agents {
            readings.entry(&agent.info.clock).or_default().extend(&agent.readings);
        }
        let own = Clock { anchor_ns: (trace.run.origin_ns, 0), ..Clock::default() };
        let clock = |name: &str, readings: &[ClockReading]| {
            let fitted =
                (name != trace.run.clock).then(|| Clock::fit(readings, trace.run.origin_ns));
            // A host that was lost at once has only its first vitals, which are from about the start.
            let first = trace
                .agents
                .iter()
                .find(|it| it.info.clock == name)
                .and_then(|it| it.vitals.first());
            let guess = first.map_or(own, |it| Clock { anchor_ns: (it.time_ns, 0), ..own });
            fitted.map_or(own, |fitted| fitted.unwrap_or(guess))
        };
        let clocks =
            BTreeMap::from_iter(readings.iter().map(|(&name, it)| (name, clock(name, it))));
        trace.agents.iter().map(|agent| clocks[&*agent.info.clock]).collect()
    }

    /// Least squares, in which a reading counts by how quick it was.
    fn fit(readings: &[ClockReading], origin_ns: u64) -> Option<Clock> {
        let error = |it: &ClockReading| it.answered_ns.saturating_sub(it.asked_ns) / 2;
        let pair = |it: &ClockReading| {
            (it.asked_ns.wrapping_add(error(it)), it.controller_ns.wrapping_sub(origin_ns) as i64)
        };
        let best = readings.iter().min_by_key(|it| error(it))?;
        let anchor = pair(best);
        // Each is a weight, a time from the anchor, and what the run's time has gained by then.
        let points = Vec::from_iter(readings.iter().map(|reading| {
            let ((own, run), weight) =
                (pair(reading), (error(reading) as f64).max(LEAST_ERROR_NS).powi(-2));
            let time = own.wrapping_sub(anchor.0) as i64;
            (weight, time as f64, run.wrapping_sub(anchor.1).wrapping_sub(time) as f64)
        }));
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&(weight, time, gain)| weight * term(time, gain)).sum::<f64>()
        };
        let [mean_time, mean_gain] =
            [sum(&|time, _| time), sum(&|_, gain| gain)].map(|it| it / sum(&|_, _| 1.0));
        let spread = sum(&|time, _| (time - mean_time).powi(2)) + USUAL_DRIFT.powi(-2);
        let drift = (sum(&|time, gain| (time - mean_time) * (gain - mean_gain)) / spread)
            .clamp(-MOST_DRIFT, MOST_DRIFT);
        let anchor_ns = (anchor.0, anchor.1.wrapping_add((mean_gain - drift * mean_time) as i64));
        Some(Clock { anchor_ns, drift, error_ns: error(best).max(1) })
    }

    /// Since the run's start. Sums of a few such times do not overflow.
    #[inline(always)]
    pub fn run_time(&self, own_ns: u64) -> i64 {
        let mut since = own_ns.wrapping_sub(self.anchor_ns.0) as i64;
        if self.drift != 0.0 {
            since = since.saturating_add((since as f64 * self.drift) as i64);
        }
        self.anchor_ns.1.saturating_add(since).clamp(-1 << 58, 1 << 58)
    }
}
