//! The agent's part in a trace or a profile: it passes the collector's records on, and reads the controller's clock.

use std::io;
use std::time::{Duration, Instant};

use muster_collector::{Collector, clock_name, vitals};
use muster_trace::{Mode, now_ns};
use muster_trace_file::{AgentInfo, ClockReading, Record};
use muster_wire::{Assignment, Report};
use rustix::event::{PollFd, PollFlags};

use crate::Uplink;

/// Records wait while this much does, so that they delay no rank's news for long.
const MAX_BACKLOG_BYTES: usize = 256 << 10;
/// The clock is read so often in a row, and the quickest reading counts.
const BURST_LENGTH: u32 = 8;
/// Bursts come further apart as the run goes on.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// How long the last burst may keep the job from ending.
const LAST_BURST_TIME: Duration = Duration::from_millis(500);

pub struct Recording {
    collector: Collector,
    is_stored: bool,
    started: Instant,
    next_burst_at: Instant,
    readings_left: u32,
    best: Option<ClockReading>,
    /// Once it is finishing.
    give_up_at: Option<Instant>,
}

impl Recording {
    pub fn start(
        mode: Mode,
        assignment: &Assignment,
        uplink: &mut Uplink,
    ) -> io::Result<Recording> {
        let (collector, is_stored) =
            (Collector::start(mode, assignment.host == 0)?, mode.traces || mode.profiles);
        if is_stored {
            let host = assignment.host_names.get(assignment.host).cloned().unwrap_or_default();
            let info = AgentInfo { host, clock: clock_name(), job: 0, ranks: assignment.ranks() };
            uplink.send(&Report::Record(Record::Agent(info)));
            report_vitals(uplink);
        }
        let (started, best, give_up_at) = (Instant::now(), None, None);
        Ok(Recording {
            collector,
            is_stored,
            started,
            next_burst_at: started,
            readings_left: 0,
            best,
            give_up_at,
        })
    }

    /// What leads a rank here.
    pub fn setting(&self) -> String {
        self.collector.setting.clone()
    }

    pub fn interest(&self, uplink: &Uplink) -> Option<PollFd<'_>> {
        let is_wanted = uplink.backlog_bytes() < MAX_BACKLOG_BYTES && !self.collector.is_finished();
        is_wanted.then(|| PollFd::new(&self.collector, PollFlags::IN))
    }

    /// How long it can wait for nothing else to happen.
    pub fn patience(&self) -> Option<Duration> {
        let time = match (self.readings_left, self.give_up_at) {
            (0, None) if self.is_stored => Some(self.next_burst_at),
            (0, _) => None,
            (_, time) => time,
        };
        time.map(|time| time.saturating_duration_since(Instant::now()))
    }

    pub fn turn(&mut self, uplink: &mut Uplink) {
        let now = Instant::now();
        match self.give_up_at {
            None if self.next_burst_at <= now => self.start_burst(uplink),
            Some(time) if time <= now => self.readings_left = 0,
            _ => {}
        }
        while uplink.backlog_bytes() < MAX_BACKLOG_BYTES
            && let Some(record) = self.collector.take()
        {
            uplink.send(&Report::Record(record));
        }
    }

    pub fn hear_time(&mut self, asked_ns: u64, controller_ns: u64, uplink: &mut Uplink) {
        let reading = ClockReading { asked_ns, controller_ns, answered_ns: now_ns() };
        self.best =
            self.best.into_iter().chain([reading]).min_by_key(|it| it.answered_ns - it.asked_ns);
        self.readings_left = self.readings_left.saturating_sub(1);
        match self.best.take_if(|_| self.readings_left == 0) {
            Some(best) => uplink.send(&Report::Record(Record::Clock(best))),
            None => ask_time(uplink),
        }
    }

    /// The ranks must be gone. Turns are then needed until it [is finished](Self::is_finished).
    pub fn stop(&mut self, uplink: &mut Uplink) {
        self.collector.stop();
        self.give_up_at = Some(Instant::now() + LAST_BURST_TIME);
        if self.is_stored {
            report_vitals(uplink);
        }
        self.start_burst(uplink);
    }

    pub fn is_finished(&self) -> bool {
        self.collector.is_finished() && self.readings_left == 0
    }

    fn start_burst(&mut self, uplink: &mut Uplink) {
        if self.is_stored && self.readings_left == 0 {
            self.next_burst_at = Instant::now() + SHORTEST_PAUSE.max(self.started.elapsed() / 8);
            self.readings_left = BURST_LENGTH;
            ask_time(uplink);
        }
    }
}

pub fn report_vitals(uplink: &mut Uplink) {
    uplink.send(&Report::Record(Record::Vitals(vitals())));
}

fn ask_time(uplink: &mut Uplink) {
    uplink.send(&Report::AskTime(now_ns()));
    uplink.flush();
}
