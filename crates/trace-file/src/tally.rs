//! The sums of one thread's events. An agent makes them for a profile, and a reader from a trace.

use muster_trace::{Act, Event, EventKind};
use serde::{Deserialize, Serialize};

use crate::LaneEnd;

/// Higher numbers of sites are taken for damage.
const MAX_SITES: u32 = 1 << 20;
/// Deeper regions count as part of their parents.
const MAX_DEPTH: usize = 1 << 20;

/// `MPI_Init` and `MPI_Finalize` are counted, but take no time: a run lies between them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Tally {
    pub event_count: u64,
    /// The first event's start, and the thread's end or its last event's.
    pub span_ns: Option<(u64, u64)>,
    /// When it had first joined MPI.
    pub joined_ns: Option<u64>,
    /// The site and the start of `MPI_Finalize`.
    pub left: Option<(u32, u64)>,
    /// The site and the length of a call that never returned.
    pub unfinished: Option<(u32, u64)>,
    pub mpi_ns: u64,
    pub paused_ns: u64,
    /// By the site's number.
    pub sites: Vec<SiteTotal>,
    /// The count and the bytes of the messages sent, by the power of 2 that holds them.
    pub sizes: Vec<(u64, u64)>,
}

/// Of a call, a region or a routine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct SiteTotal {
    pub count: u64,
    pub total_ns: u64,
    /// Less the regions within it.
    pub own_ns: u64,
    pub mpi_ns: u64,
    pub bytes: u64,
}

struct Open {
    site: u32,
    start_ns: u64,
    mpi_before_ns: u64,
    inner_ns: u64,
}

/// Makes a [`Tally`].
#[derive(Default)]
pub struct Counter {
    tally: Tally,
    open: Vec<Open>,
    /// How many of each site are open. A recursion's time counts once.
    depths: Vec<u32>,
    too_deep_count: u64,
    paused_since_ns: Option<u64>,
}

impl Counter {
    /// Events come in their order.
    #[inline(always)]
    pub fn add(&mut self, event: &Event) {
        let Event { kind, site, start_ns, end_ns, parts } = *event;
        let tally = &mut self.tally;
        tally.span_ns.get_or_insert((start_ns, end_ns)).1 = end_ns;
        if site >= MAX_SITES {
            return;
        }
        if tally.sites.len() <= site as usize {
            tally.sites.resize(site as usize + 1, SiteTotal::default());
        }
        tally.event_count += u64::from(kind != EventKind::More);
        let (mut length_ns, mut bytes) = (end_ns - start_ns, 0_u64);
        for part in parts {
            match part.act {
                Act::Send | Act::StartSend => {
                    let bits = (u64::BITS - part.bytes.saturating_sub(1).leading_zeros()) as usize;
                    if tally.sizes.len() <= bits {
                        tally.sizes.resize(bits + 1, (0, 0));
                    }
                    let (count, sum) = &mut tally.sizes[bits];
                    (*count, *sum) = (*count + 1, sum.saturating_add(part.bytes));
                }
                Act::Join => (length_ns, tally.joined_ns) = (0, tally.joined_ns.or(Some(end_ns))),
                Act::Leave => (length_ns, tally.left) = (0, Some((site, start_ns))),
                Act::FinishSend | Act::FinishCollective | Act::Probe => continue,
                _ => {}
            }
            bytes = bytes.saturating_add(part.bytes);
        }
        match kind {
            EventKind::Call => {
                let total = &mut tally.sites[site as usize];
                (total.count, total.bytes) = (total.count + 1, total.bytes.saturating_add(bytes));
                for sum in [&mut total.total_ns, &mut total.mpi_ns, &mut tally.mpi_ns] {
                    *sum += length_ns;
                }
            }
            EventKind::More => {}
            EventKind::Begin => self.begin(site, start_ns),
            EventKind::End => self.end(end_ns),
            EventKind::Pause => self.paused_since_ns = Some(start_ns),
            EventKind::Resume => self.resume(end_ns),
        }
    }

    /// What is still open ends with the thread.
    pub fn finish(mut self, end: Option<LaneEnd>) -> Tally {
        let last_ns = self.tally.span_ns.map_or(0, |span| span.1);
        let end_ns = end.map_or(0, |it| it.ended_ns.min(1 << 60)).max(last_ns);
        // A thread that died just as it had written the call has both.
        if let Some((site, start_ns)) =
            end.and_then(|it| it.open_call).filter(|it| (last_ns..=end_ns).contains(&it.1))
        {
            self.add(&Event { kind: EventKind::Call, site, start_ns, end_ns, parts: &[] });
            self.tally.unfinished = Some((site, end_ns - start_ns));
        }
        self.resume(self.tally.left.map_or(end_ns, |(_, time)| time));
        while !self.open.is_empty() {
            self.end(end_ns);
        }
        self.tally.span_ns.iter_mut().for_each(|span| span.1 = end_ns);
        self.tally
    }

    fn resume(&mut self, time_ns: u64) {
        self.tally.paused_ns +=
            self.paused_since_ns.take().map_or(0, |since| time_ns.saturating_sub(since));
    }

    fn begin(&mut self, site: u32, start_ns: u64) {
        if self.open.len() >= MAX_DEPTH {
            self.too_deep_count += 1;
            return;
        }
        self.depths.resize(self.tally.sites.len(), 0);
        self.depths[site as usize] += 1;
        self.open.push(Open { site, start_ns, mpi_before_ns: self.tally.mpi_ns, inner_ns: 0 });
    }

    fn end(&mut self, end_ns: u64) {
        if self.too_deep_count > 0 {
            self.too_deep_count -= 1;
            return;
        }
        let Some(Open { site, start_ns, mpi_before_ns, inner_ns }) = self.open.pop() else {
            return;
        };
        let (total, length_ns) = (&mut self.tally.sites[site as usize], end_ns - start_ns);
        total.count += 1;
        total.own_ns += length_ns - inner_ns;
        self.depths[site as usize] -= 1;
        if self.depths[site as usize] == 0 {
            total.total_ns += length_ns;
            total.mpi_ns += self.tally.mpi_ns - mpi_before_ns;
        }
        self.open.last_mut().into_iter().for_each(|outer| outer.inner_ns += length_ns);
    }
}
