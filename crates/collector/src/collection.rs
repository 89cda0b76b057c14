//! The collector's loop.

use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use muster_trace::Mode;
use muster_trace_file::Record;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Outbox;
use crate::places::Places;
use crate::process::Process;
use crate::samples::Samples;

/// Rings that are not filling are drained this often, or in a long run once in each hundredth of it.
/// What a lost host had not sent is lost with it.
const DRAIN_PERIODS: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(30));
/// The checker waits for the slowest process, and is to end a job soon that hangs.
const CHECKED_DRAIN_PERIOD: Duration = Duration::from_millis(100);

/// What the processes share.
pub struct Collection<'a> {
    pub mode: Mode,
    pub outbox: &'a Outbox,
    pub places: Places<'a>,
    pub samples: Samples,
    pub process_count: u32,
    pub lane_count: u32,
}

impl<'a> Collection<'a> {
    pub fn new(mode: Mode, sends_sources: bool, outbox: &'a Outbox) -> Collection<'a> {
        let (places, samples) = (Places::new(outbox, sends_sources), Samples::default());
        Collection { mode, outbox, places, samples, process_count: 0, lane_count: 0 }
    }

    pub fn run(mut self, listener: &UnixListener) {
        let (started, mut processes) = (Instant::now(), Vec::<Process>::new());
        let mut drain_at = started + self.drain_period(Duration::ZERO);
        loop {
            let mut interests = vec![
                PollFd::new(&self.outbox.bell, PollFlags::IN),
                PollFd::new(listener, PollFlags::IN),
            ];
            interests.extend(processes.iter().map(|it| PollFd::new(it, PollFlags::IN)));
            let patience = Timespec::try_from(drain_at.saturating_duration_since(Instant::now()));
            let _ = poll(&mut interests, patience.ok().as_ref());
            let ready = Vec::from_iter(interests.iter().map(|it| !it.revents().is_empty()));
            // The checker keeps what one process has told until the others have caught up.
            let is_called = self.mode.checks && ready[2..].contains(&true);
            let (is_over, is_due) = (ready[0], is_called || drain_at <= Instant::now());
            processes.extend(listener.incoming().map_while(Result::ok).filter_map(Process::admit));

            let mut ready = ready[2..].iter();
            processes.retain_mut(|process| {
                let has_spoken = ready.next() != Some(&false);
                !(has_spoken || is_due || is_over) || process.attend(&mut self, is_due, is_over)
            });
            if is_over {
                self.samples.send(self.outbox);
                return self.outbox.send(Record::End);
            }
            if is_due {
                drain_at = Instant::now() + self.drain_period(started.elapsed());
            }
        }
    }

    fn drain_period(&self, elapsed: Duration) -> Duration {
        match self.mode {
            Mode { checks: true, .. } => CHECKED_DRAIN_PERIOD,
            // A ring of samples cannot call for help, and holds 10 s of the deepest stacks.
            Mode { profiles: true, .. } => DRAIN_PERIODS.0,
            _ => (elapsed / 100).clamp(DRAIN_PERIODS.0, DRAIN_PERIODS.1),
        }
    }
}
