//! Samples each thread's stack, by its own processor time.
//!
//! The signal is SIGURG. Few programs use it, `-pg` has SIGPROF, and it harms no process that has lost the handler.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use muster_trace::{LaneKind, MAX_FRAMES, RingWriter, SAMPLE_PERIOD_NS};

use crate::thread::{IS_PAUSED, Thread};
use crate::{agent, library, sites, stack};

const SIGNAL: c_int = libc::SIGURG;

pub struct Sampler {
    ring: RingWriter,
    source: Source,
}

enum Source {
    /// It fires only in user mode, so it interrupts no system call.
    PerfEvent(#[expect(dead_code, reason = "closing it stops it")] OwnedFd),
    /// The kernel looks at it only on its own tick.
    Timer(libc::timer_t),
}

impl Drop for Sampler {
    fn drop(&mut self) {
        if let Source::Timer(timer) = self.source {
            // SAFETY: it is this thread's timer.
            unsafe { libc::timer_delete(timer) };
        }
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;
#[used]
#[unsafe(link_section = ".fini_array")]
static FINISH: extern "C" fn() = finish;

fn is_wanted() -> bool {
    agent::mode().is_some_and(|mode| mode.profiles)
}

extern "C" fn start() {
    if is_wanted() {
        // The unwinder sets itself up at its first use, which a handler must not be.
        stack::walk(&mut |_| false);
        sites::tell_mappings();
        // SAFETY: the handler has that type, and zeros are an empty mask.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = take_sample as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(SIGNAL, &action, ptr::null_mut());
        }
        sample_this_thread();
    }
}

extern "C" fn finish() {
    if is_wanted() {
        sites::tell_mappings();
    }
}

fn sample_this_thread() {
    let thread = Thread::current();
    let ring = agent::open_lane(LaneKind::Samples, thread.number);
    let sampler =
        ring.and_then(|ring| Some(Sampler { ring, source: perf_event().or_else(timer)? }));
    thread.sampler.replace(sampler);
}

fn perf_event() -> Option<Source> {
    /// The first version of `perf_event_attr`.
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sample_period: u64,
        formats: [u64; 2],
        flags: u64,
        rest: [u64; 2],
    }
    const SOFTWARE: u32 = 1;
    const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b110_0000;
    const CLOSE_ON_EXEC: libc::c_ulong = 8;
    const F_SETSIG: c_int = 10;
    const F_SETOWN_EX: c_int = 15;
    // C's bit fields start from the other end there. A config of 0 is the processor's clock.
    let order = |flags: u64| if cfg!(target_endian = "big") { flags.reverse_bits() } else { flags };
    let attributes = Attributes {
        kind: SOFTWARE,
        size: size_of::<Attributes>() as u32,
        sample_period: SAMPLE_PERIOD_NS,
        flags: order(EXCLUDE_KERNEL_AND_HYPERVISOR),
        ..Attributes::default()
    };
    // SAFETY: the calls get the structures that they take, and the new descriptor has no other owner.
    unsafe {
        let number =
            libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, CLOSE_ON_EXEC);
        let event = (number >= 0).then(|| OwnedFd::from_raw_fd(number as c_int))?;
        let this_thread = [0, rustix::thread::gettid().as_raw_nonzero().get()];
        let is_set = libc::fcntl(event.as_raw_fd(), F_SETSIG, SIGNAL) == 0
            && libc::fcntl(event.as_raw_fd(), F_SETOWN_EX, &this_thread) == 0
            && libc::fcntl(event.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC) == 0;
        is_set.then_some(Source::PerfEvent(event))
    }
}

fn timer() -> Option<Source> {
    // SAFETY: zeros are valid in each structure, and the timer is set only once it exists.
    unsafe {
        let (mut event, mut timer, mut times): (libc::sigevent, _, libc::itimerspec) =
            mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
        event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
        times.it_value.tv_nsec = SAMPLE_PERIOD_NS as _;
        times.it_interval = times.it_value;
        let is_set = libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) == 0
            && libc::timer_settime(timer, 0, &times, ptr::null_mut()) == 0;
        is_set.then_some(Source::Timer(timer))
    }
}

extern "C" fn take_sample(_: c_int, signal: &libc::siginfo_t, _: *mut c_void) {
    let Some(thread) =
        Thread::existing().filter(|_| !agent::is_cut_off() && !IS_PAUSED.load(Relaxed))
    else {
        return;
    };
    let Ok(mut sampler) = thread.sampler.try_borrow_mut() else { return };
    let Some(Sampler { ring, .. }) = &mut *sampler else { return };
    // SAFETY: a timer's signal has its count of overruns where another has the sender's user.
    let missed = if signal.si_code == libc::SI_TIMER { unsafe { signal.si_uid() } } else { 0 };
    let (mut words, mut count) = ([[0; 8]; 3 + MAX_FRAMES], 0);
    stack::walk(&mut |frame| {
        if count > 0 || frame.is_interrupted {
            let address = frame.address - usize::from(!frame.is_interrupted);
            words[3 + count] = (address as u64).to_le_bytes();
            count += 1;
        }
        count < MAX_FRAMES
    });
    let head = [count as u64, u64::from(missed) + 1, thread.open_site.load(Relaxed).into()];
    words[..3].copy_from_slice(&head.map(u64::to_le_bytes));
    let bytes = words[..3 + count].as_flattened();
    let _ = ring.write(bytes) || (ring.advance() && ring.write(bytes));
}

type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// Takes the place of the C library's, so that each new thread is sampled.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut c_void,
    attributes: *const c_void,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    type Create = unsafe extern "C" fn(*mut c_void, *const c_void, Routine, *mut c_void) -> c_int;
    // SAFETY: that is its type.
    static CREATE: LazyLock<Create> =
        LazyLock::new(|| unsafe { mem::transmute(library::find(c"pthread_create")) });

    unsafe extern "C-unwind" fn begin(work: *mut c_void) -> *mut c_void {
        // SAFETY: it is the box from below.
        let (routine, argument) = *unsafe { Box::from_raw(work.cast::<(Routine, *mut c_void)>()) };
        sample_this_thread();
        // SAFETY: the program gave these for each other.
        unsafe { routine(argument) }
    }
    // SAFETY: the arguments are the program's, or else `begin` and what it takes.
    unsafe {
        match is_wanted() {
            true => CREATE(
                thread,
                attributes,
                begin,
                Box::into_raw(Box::new((routine, argument))).cast(),
            ),
            false => CREATE(thread, attributes, routine, argument),
        }
    }
}
