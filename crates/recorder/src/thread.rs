//! What each thread has for itself.
//!
//! It hangs on a pthread key, which a signal's handler may read, and whose value outlasts `main`: programs
//! call `MPI_Finalize` at exit.

use std::cell::{RefCell, RefMut};
use std::ffi::c_void;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use foldhash::HashMap;
use muster_trace::{
    Act, Encoder, Event, EventKind, LaneKind, MAX_PARTS, Notice, Part, RingWriter, now_ns,
};

use crate::agent;
use crate::check::Bench;
use crate::clock::Clock;
use crate::parts::Workbench;
use crate::sampler::Sampler;
use crate::sites::SiteCache;

/// How long a thread whose ring is full sleeps between looks.
const NAP: Duration = Duration::from_micros(200);

pub static IS_PAUSED: AtomicBool = AtomicBool::new(false);

static KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: each value is a box of a `Thread`.
    unsafe { libc::pthread_key_create(&mut key, Some(retire)) };
    key
});

pub struct Thread {
    pub number: u32,
    /// One more than the site of the MPI call that it is in, or 0.
    pub open_site: AtomicU32,
    pub sampler: RefCell<Option<Sampler>>,
    pub bench: Bench,
    /// It is borrowed for the whole of an MPI call, so that calls within one are only passed on.
    state: RefCell<State>,
}

pub struct State {
    pub calls: Lane,
    pub routines: Lane,
    pub sites: SiteCache,
    pub workbench: Workbench,
    /// The site and the start of the call that a guest has opened.
    pub guest_call: Option<(u32, u64)>,
    pub guest_parts: Vec<Part>,
}

impl Thread {
    /// This thread's, if it has one. It must not be kept for another.
    #[inline(always)]
    pub fn existing() -> Option<&'static Thread> {
        // SAFETY: the value is null or this thread's own, and is freed only as the thread ends.
        unsafe { libc::pthread_getspecific(*KEY).cast::<Thread>().as_ref() }
    }

    #[inline(always)]
    pub fn current() -> &'static Thread {
        Thread::existing().unwrap_or_else(Thread::adopt)
    }

    #[cold]
    fn adopt() -> &'static Thread {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let is_first = rustix::thread::gettid() == rustix::process::getpid();
        let number = if is_first { 0 } else { COUNT.fetch_add(1, Relaxed) };
        let state = RefCell::new(State {
            calls: Lane::new(LaneKind::Calls, number),
            routines: Lane::new(LaneKind::Routines, number),
            sites: SiteCache::default(),
            workbench: Workbench::default(),
            guest_call: None,
            guest_parts: Vec::new(),
        });
        let thread = Thread {
            number,
            open_site: AtomicU32::new(0),
            sampler: RefCell::new(None),
            bench: Bench::default(),
            state,
        };
        let thread = Box::into_raw(Box::new(thread));
        // SAFETY: `retire` frees it.
        unsafe {
            libc::pthread_setspecific(*KEY, thread.cast());
            &*thread
        }
    }

    /// `None` if events are not wanted, or the recorder is at work further up the stack.
    #[inline(always)]
    pub fn enter() -> Option<(&'static Thread, RefMut<'static, State>)> {
        agent::mode().filter(|mode| mode.traces || mode.profiles)?;
        let thread = Thread::current();
        Some((thread, thread.state.try_borrow_mut().ok()?))
    }
}

unsafe extern "C" fn retire(thread: *mut c_void) {
    if !agent::is_cut_off() {
        // SAFETY: the key no longer has it, so a signal's handler cannot find it.
        drop(unsafe { Box::from_raw(thread.cast::<Thread>()) });
        agent::tell(&Notice::Wake);
    }
}

/// One ring of events, which is made for the first.
pub struct Lane {
    kind: LaneKind,
    thread: u32,
    ring: Option<RingWriter>,
    pub clock: Clock,
    encoder: Encoder,
    /// Whether the start was recorded, for each region that has not ended.
    regions: Vec<bool>,
    /// How many there have been while paused, by act, communicator, peer and tag.
    skipped: HashMap<(u8, u32, i32, i32), Part>,
}

impl Lane {
    fn new(kind: LaneKind, thread: u32) -> Lane {
        let (clock, encoder, regions, skipped) = Default::default();
        Lane { kind, thread, ring: None, clock, encoder, regions, skipped }
    }

    #[inline(always)]
    pub fn ring(&mut self) -> Option<&mut RingWriter> {
        if self.ring.is_none() {
            self.ring = agent::open_lane(self.kind, self.thread);
        }
        self.ring.as_mut()
    }

    #[inline(always)]
    pub fn record_call(&mut self, site: u32, (start_ns, end_ns): (u64, u64), parts: &[Part]) {
        if !self.skipped.is_empty() {
            self.record_skipped(start_ns);
        }
        let (first, rest) = parts.split_at(parts.len().min(MAX_PARTS));
        self.write(&Event { kind: EventKind::Call, site, start_ns, end_ns, parts: first });
        rest.chunks(MAX_PARTS).for_each(|parts| self.record(EventKind::More, 0, end_ns, parts));
    }

    pub fn record_now(&mut self, kind: EventKind, site: u32) {
        let time_ns = self.clock.now_ns();
        self.record(kind, site, time_ns, &[]);
    }

    fn record(&mut self, kind: EventKind, site: u32, time_ns: u64, parts: &[Part]) {
        self.write(&Event { kind, site, start_ns: time_ns, end_ns: time_ns, parts });
    }

    pub fn begin(&mut self, site: u32) {
        let is_recorded = !IS_PAUSED.load(Relaxed);
        self.regions.push(is_recorded);
        if is_recorded {
            self.record_now(EventKind::Begin, site);
        }
    }

    pub fn end(&mut self) {
        if self.regions.pop() == Some(true) {
            self.record_now(EventKind::End, 0);
        }
    }

    /// Counts what is paired by its order.
    pub fn skip(&mut self, parts: &[Part]) {
        for &part in parts {
            let (act, peer, tag) = match part.act {
                Act::Send | Act::StartSend => (Act::SkippedSends, part.peer, part.tag),
                Act::Receive | Act::FinishReceive => (Act::SkippedReceives, part.peer, part.tag),
                Act::Collective | Act::StartCollective => (Act::SkippedCollectives, -1, 0),
                _ => continue,
            };
            let entry = self.skipped.entry((act as u8, part.communicator, peer, tag));
            entry.or_insert(Part { act, peer, tag, bytes: 0, ..part }).bytes += 1;
        }
        if self.skipped.len() >= 16 * MAX_PARTS {
            self.record_skipped(now_ns());
        }
    }

    #[cold]
    pub fn record_skipped(&mut self, time_ns: u64) {
        let parts = Vec::from_iter(std::mem::take(&mut self.skipped).into_values());
        parts.chunks(MAX_PARTS).for_each(|parts| self.record(EventKind::More, 0, time_ns, parts));
    }

    #[inline(always)]
    fn write(&mut self, event: &Event) {
        self.ring();
        let Some(ring) = &mut self.ring else { return };
        while !ring.write_with(|room| self.encoder.encode_in(event, room)) {
            if !make_room(ring) {
                return;
            }
            self.encoder.restart();
        }
    }
}

/// Goes on to the ring's next segment, and says whether the agent is still there to empty it.
#[cold]
pub fn make_room(ring: &mut RingWriter) -> bool {
    while !ring.advance() {
        if !agent::tell(&Notice::Wake) {
            return false;
        }
        crate::undisturbed(|| std::thread::sleep(NAP));
    }
    if ring.is_filling() {
        agent::tell(&Notice::Wake);
    }
    true
}
