//! Starting and ending MPI, and what a program may ask about its surroundings.

use std::sync::atomic::Ordering;

use rustix::thread::gettid;
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

use super::prelude::*;
use crate::boundary::process;
use crate::boundary::state::{IS_FINALIZED, START, Start, not_running};
use crate::life;

pub fn init(_argc: Unused, _argv: Unused) -> Result {
    start(THREAD_SINGLE)
}

pub fn init_thread(_argc: Unused, _argv: Unused, required: i32, provided: Out<i32>) -> Result {
    ensure!(
        (THREAD_SINGLE..=THREAD_MULTIPLE).contains(&required),
        ERR_ARG,
        "required is {required}, but it must be a level such as MPI_THREAD_FUNNELED"
    );
    start(required)?;
    query_thread(provided)
}

fn start(thread_level: i32) -> Result {
    ensure!(
        START.get().is_none(),
        ERR_OTHER,
        "MPI has already been initialized, which a program can do only once; MPI_Initialized \
         says whether it has"
    );
    life::join(thread_level)?;
    let level = life::THREAD_LEVELS[thread_level as usize];
    state().infos.get(INFO_ENV, "MPI_INFO_ENV")?.set(b"thread_level", level.as_bytes())?;
    START.get_or_init(|| Start { main_thread: gettid(), thread_level });
    Ok(())
}

pub fn finalize() -> Result {
    if START.get().is_none() || IS_FINALIZED.load(Ordering::Acquire) {
        return Err(not_running());
    }
    // Libraries clean up in these callbacks, and may still communicate there.
    for handle in [COMM_SELF, COMM_WORLD] {
        let attributes = &state().comms.get(handle, "comm")?.attributes;
        attributes.delete_all().map_err(|fault| fault.on(handle))?;
    }
    life::finalize_world()?;
    IS_FINALIZED.store(true, Ordering::Release);
    Ok(())
}

pub fn abort(_comm: Unused, code: i32) -> Result {
    match universe() {
        Ok(universe) => universe.abort(code, ""),
        Err(_) => process::exit_with(code, &format!("the program aborted with code {code}")),
    }
}

pub fn initialized(flag: Out<i32>) -> Result {
    flag.set(START.get().is_some())
}

pub fn finalized(flag: Out<i32>) -> Result {
    flag.set(IS_FINALIZED.load(Ordering::Acquire))
}

pub fn is_thread_main(flag: Out<i32>) -> Result {
    flag.set(START.get().ok_or_else(not_running)?.main_thread == gettid())
}

pub fn query_thread(provided: Out<i32>) -> Result {
    provided.set(START.get().ok_or_else(not_running)?.thread_level)
}

pub fn get_version(version: Out<i32>, subversion: Out<i32>) -> Result {
    version.set(4)?;
    subversion.set(1)
}

pub fn get_library_version(text: TextOut, length: Out<i32>) -> Result {
    let version = concat!("muster ", env!("CARGO_PKG_VERSION"), ", with the ABI of MPICH");
    length.set(text.set(version.as_bytes(), MAX_LIBRARY_VERSION_STRING as usize)?)
}

pub fn get_processor_name(text: TextOut, length: Out<i32>) -> Result {
    let system = rustix::system::uname();
    length.set(text.set(system.nodename().to_bytes(), MAX_PROCESSOR_NAME as usize)?)
}

fn seconds(time: Timespec) -> f64 {
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

pub fn wtime() -> f64 {
    seconds(clock_gettime(ClockId::Monotonic))
}

pub fn wtick() -> f64 {
    // A long uptime leaves a double fewer bits for the fraction than the clock has.
    seconds(clock_getres(ClockId::Monotonic)).max(wtime() * f64::EPSILON)
}

/// MPI defines this to do nothing. It exists for profiling tools to replace.
pub fn pcontrol(_level: Unused) -> Result {
    Ok(())
}
