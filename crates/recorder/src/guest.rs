//! Records the calls that PVM's library reports by itself.

use std::sync::atomic::Ordering::Relaxed;

use muster_trace::guest::{Guest, RawPart};
use muster_trace::{Notice, Run};

use crate::thread::{IS_PAUSED, State, Thread};
use crate::{agent, communicators, notes};

#[unsafe(export_name = "muster_recorder_guest_1")]
static GUEST: Guest = Guest { begin, end, group, note: notes::muster_recorder_note };

unsafe extern "C" fn begin(name: *const u8, length: usize, caller: usize) {
    let Some((thread, mut state)) = Thread::enter().filter(|_| !IS_PAUSED.load(Relaxed)) else {
        return;
    };
    let State { calls, sites, guest_call, .. } = &mut *state;
    // SAFETY: the name is that long, and lasts.
    let site = sites.of_named_call(unsafe { std::slice::from_raw_parts(name, length) }, caller);
    *guest_call = Some((site, calls.clock.now_ns()));
    thread.open_site.store(site + 1, Relaxed);
    calls.ring().iter().for_each(|ring| ring.set_open_call(*guest_call));
}

unsafe extern "C" fn end(parts: *const RawPart, count: usize) {
    let Some((thread, mut state)) = Thread::enter() else { return };
    let State { calls, guest_call, guest_parts, .. } = &mut *state;
    guest_parts.clear();
    // SAFETY: there are so many.
    guest_parts.extend(
        unsafe { std::slice::from_raw_parts(parts, count) }.iter().filter_map(RawPart::read),
    );
    let Some((site, start_ns)) = guest_call.take() else { return calls.skip(guest_parts) };
    let end_ns = calls.clock.now_ns();
    calls.record_call(site, (start_ns, end_ns), guest_parts);
    calls.ring().iter().for_each(|ring| ring.set_open_call(None));
    thread.open_site.store(0, Relaxed);
}

unsafe extern "C" fn group(
    own_job: u32,
    members: *const [u32; 2],
    count: usize,
    local_count: usize,
) -> u32 {
    static TOLD: std::sync::Once = std::sync::Once::new();
    // The first two keys have meanings of their own.
    let key = |job: u32| u64::from(job) + 2;
    TOLD.call_once(|| _ = agent::tell(&Notice::JobKey(key(own_job))));
    // SAFETY: there are so many.
    let (local, remote) =
        unsafe { std::slice::from_raw_parts(members, count) }.split_at(local_count);
    let runs =
        |members: &[[u32; 2]]| Run::gather(members.iter().map(|&[job, rank]| (key(job), rank)));
    communicators::number(runs(local), runs(remote))
}
