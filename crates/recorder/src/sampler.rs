//! Samples each thread's stack, by its own processor time.
//!
//! The signal is SIGURG. Few programs use it, `-pg` has SIGPROF, and it harms no process that has lost the handler.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, ptr};

use muster_trace::{LaneKind, MAX_FRAMES, RingWriter, SAMPLE_PERIOD_NS};

use crate::thread::{IS_PAUSED, Thread};
use crate::{agent, library, sites, stack, undisturbed};

const SIGNAL: c_int = libc::SIGURG;

/// A thread's own stack may have no room for the handler. The program's handlers may use this one too.
const STACK_BYTES: usize = 256 << 10;

/// Once a compiler at run time has registered frames, the unwinder takes a lock, which a handler must not.
static MAY_UNWIND: AtomicBool = AtomicBool::new(true);

pub struct Sampler {
    ring: RingWriter,
    source: Source,
    stack: Vec<u8>,
}

enum Source {
    /// It fires only in user mode, so it interrupts no system call. This page keeps it, with no descriptor.
    PerfEvent(*mut c_void),
    /// The kernel looks at it only on its own tick.
    Timer(libc::timer_t),
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: they are this thread's.
        unsafe {
            match self.source {
                Source::PerfEvent(page) => libc::munmap(page, 1),
                Source::Timer(timer) => libc::timer_delete(timer),
            };
            if signal_stack().ss_sp == self.stack.as_mut_ptr().cast() {
                libc::sigaltstack(
                    &libc::stack_t { ss_flags: libc::SS_DISABLE, ..signal_stack() },
                    ptr::null_mut(),
                );
            }
        }
    }
}

fn signal_stack() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: it only fills that in.
    unsafe { libc::sigaltstack(ptr::null(), &mut stack) };
    stack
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
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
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

fn sample_this_thread() -> Option<()> {
    let thread = Thread::current();
    let (ring, mut stack) = (
        agent::open_lane(LaneKind::Samples, thread.number)?,
        Vec::<u8>::with_capacity(STACK_BYTES),
    );
    let source = undisturbed(perf_event).or_else(timer)?;
    if signal_stack().ss_flags & libc::SS_DISABLE != 0 {
        let own =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_BYTES };
        // SAFETY: the sampler takes it back before it is freed.
        unsafe { libc::sigaltstack(&own, ptr::null_mut()) };
    }
    thread.sampler.replace(Some(Sampler { ring, source, stack }));
    Some(())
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
        let size = rustix::param::page_size();
        let page = is_set.then(|| {
            libc::mmap(
                ptr::null_mut(),
                size,
                libc::PROT_READ,
                libc::MAP_SHARED,
                event.as_raw_fd(),
                0,
            )
        });
        page.filter(|&it| it != libc::MAP_FAILED).map(Source::PerfEvent)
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

extern "C" fn take_sample(_: c_int, signal: &libc::siginfo_t, context: &libc::ucontext_t) {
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
    if MAY_UNWIND.load(Relaxed) {
        stack::walk(&mut |frame| {
            if count > 0 || frame.is_interrupted {
                let address = frame.address - usize::from(!frame.is_interrupted);
                words[3 + count] = (address as u64).to_le_bytes();
                count += 1;
            }
            count < MAX_FRAMES
        });
    }
    (words[3], count) = (interrupted_at(&context.uc_mcontext).to_le_bytes(), count.max(1));
    let head = [count as u64, u64::from(missed) + 1, thread.open_site.load(Relaxed).into()];
    words[..3].copy_from_slice(&head.map(u64::to_le_bytes));
    let bytes = words[..3 + count].as_flattened();
    let _ = ring.write(bytes) || (ring.advance() && ring.write(bytes));
}

fn interrupted_at(registers: &libc::mcontext_t) -> u64 {
    #[cfg(target_arch = "x86_64")]
    return registers.gregs[libc::REG_RIP as usize] as u64;
    #[cfg(target_arch = "x86")]
    return u64::from(registers.gregs[libc::REG_EIP as usize] as u32);
    #[cfg(target_arch = "aarch64")]
    return registers.pc;
    #[cfg(target_arch = "s390x")]
    return registers.psw.addr;
    #[allow(unreachable_code, reason = "it is for the other processors")]
    0
}

macro_rules! notice_frames {
    ($($name:ident($($word:ident),*)),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($word: usize),*) {
            MAY_UNWIND.store(false, Relaxed);
            let name = std::ffi::CString::new(stringify!($name)).expect("it has no null");
            // SAFETY: that is the type of the unwinder's own, which gets the same words.
            unsafe { mem::transmute::<*mut c_void, extern "C" fn($($word: usize),*)>(library::find(&name))($($word),*) }
        }
    )*};
}

notice_frames!(
    __register_frame(frames),
    __register_frame_info(frames, object),
    __register_frame_table(frames)
);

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
