//! Tells the agent where a rank was when a fatal signal came, and then lets the signal do its work.
//!
//! A report is the signal, its code and its address, the text of `/proc/self/maps` and a zero byte, and then
//! addresses until the connection ends. They come last, since following a damaged stack can fail at any step.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::OwnedFd;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use rustix::fs::{Mode, OFlags};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use rustix::process::{Pid, getpid};

use crate::line::{Address, Purpose, send_all};
use crate::stack;

/// Those that dump core, with the processor's faults first. Libraries take others, such as SIGPIPE, only if they find the default action.
pub const SIGNALS: [c_int; 10] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGABRT,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGQUIT,
    libc::SIGXCPU,
    libc::SIGXFSZ,
];

/// The library that a program on no MPI of muster's is given, so that it has these handlers too.
pub const DOOR: &str = "libmuster-door.so";

/// Their handlers are none of the program's, and only print a backtrace. They run after ours.
const RUN_TIMES: [&str; 2] = ["/libgfortran", "/libucs."];

/// A stack that has overflowed has no room for a handler. This one is never touched otherwise.
const SPARE_STACK_BYTES: usize = 256 << 10;
const MAX_ADDRESSES: usize = 256;
/// Of one call that recurs, so many are sent.
const MAX_REPEATS: usize = 3;
/// A report may need a lock that a crashed thread holds. After this long the process dies without it.
const PATIENCE_SECONDS: u32 = 2;

/// A child that the program forks is not the rank.
static AGENT: OnceLock<(Address, Pid)> = OnceLock::new();
/// For each signal, the action of a run time that it goes on to. Without one it is the default.
static HEIRS: [OnceLock<libc::sigaction>; 32] = [const { OnceLock::new() }; 32];
static REPORTING_THREAD: AtomicI32 = AtomicI32::new(0);
static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// What the agent receives.
pub struct Report {
    /// The signal's number.
    pub signal: i32,
    /// The address that could not be used, if the processor raised it.
    pub fault_address: Option<u64>,
    /// The lines of `/proc/PID/maps`.
    pub maps: String,
    /// The instruction that was running, and then return addresses.
    pub addresses: Vec<u64>,
}

impl Report {
    /// From all that followed the opening.
    pub fn read(bytes: &[u8]) -> Option<Report> {
        let (head, rest) = bytes.split_first_chunk::<24>()?;
        let words = |bytes: &[u8]| {
            Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes))
        };
        let [signal, code, address] = words(head)[..] else { return None };
        let maps = CStr::from_bytes_until_nul(rest).ok()?;
        let is_fault = (1..libc::SI_KERNEL).contains(&(code as i32))
            && [libc::SIGSEGV, libc::SIGBUS].contains(&(signal as i32));
        Some(Report {
            signal: signal as i32,
            fault_address: is_fault.then_some(address),
            maps: maps.to_string_lossy().into_owned(),
            addresses: words(&rest[maps.count_bytes() + 1..]),
        })
    }
}

/// Catches the fatal signals that the program has left alone, if an agent has started it.
///
/// It may be called again: gfortran's run time sets its handlers only as `main` begins.
pub fn catch() {
    let Some(address) = Address::from_environment() else { return };
    AGENT.get_or_init(|| (address, getpid()));
    // SAFETY: each structure is filled before it is read, and the spare stack is never unmapped.
    unsafe {
        let (mut ours, mut before): (libc::sigaction, libc::sigaction) = (zeroed(), zeroed());
        ours.sa_sigaction = on_signal as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        for signal in SIGNALS {
            libc::sigaction(signal, null(), &mut before);
            // Looking ours up would take longer than all the rest.
            let (is_default, is_ours) =
                (before.sa_sigaction == libc::SIG_DFL, before.sa_sigaction == ours.sa_sigaction);
            if is_default
                || (!is_ours
                    && is_run_times(before.sa_sigaction)
                    && HEIRS[signal as usize].set(before).is_ok())
            {
                libc::sigaction(signal, &ours, null_mut());
            }
        }
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(null(), &mut stack);
        let access = ProtFlags::READ | ProtFlags::WRITE;
        if stack.ss_flags == libc::SS_DISABLE
            && let Ok(ss_sp) =
                mmap_anonymous(null_mut(), SPARE_STACK_BYTES, access, MapFlags::PRIVATE)
        {
            let spare = libc::stack_t { ss_sp, ss_flags: 0, ss_size: SPARE_STACK_BYTES };
            libc::sigaltstack(&spare, null_mut());
        }
    }
}

fn is_run_times(handler: usize) -> bool {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the structure is read only if the call has filled it, and then it names a file.
    let file = unsafe {
        let is_found = libc::dladdr(handler as *const c_void, found.as_mut_ptr()) != 0;
        is_found.then(|| CStr::from_ptr(found.assume_init().dli_fname).to_string_lossy())
    };
    file.is_some_and(|file| RUN_TIMES.iter().any(|name| file.contains(name)))
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let thread = rustix::thread::gettid().as_raw_pid();
    let _ = FIRST_SIGNAL.compare_exchange(0, signal, SeqCst, SeqCst);
    let turn = REPORTING_THREAD.compare_exchange(0, thread, SeqCst, SeqCst);
    match turn {
        Ok(_) => {
            if let Some((agent, _)) = AGENT.get().filter(|(_, process)| *process == getpid()) {
                set_deadline(signal);
                // SAFETY: the kernel has passed these. A handler that hands on to this one may pass none.
                unsafe {
                    agent.call(Purpose::Crash).and_then(|it| report(&it, signal, info, context))
                };
            }
        }
        // The report has itself crashed, or run out of time.
        Err(reporter) if reporter == thread => {}
        // SAFETY: it has no preconditions.
        Err(_) => _ = unsafe { libc::sleep(PATIENCE_SECONDS) },
    }
    let signal = FIRST_SIGNAL.load(SeqCst);
    let heir = HEIRS[signal as usize].get();
    // SAFETY: the heir is the action that was there before, and zeros are the default one and an empty set.
    unsafe {
        libc::sigaction(signal, heir.unwrap_or(&zeroed()), null_mut());
        // A fault comes again by itself, with the details that an heir prints.
        let is_fault =
            SIGNALS[..4].contains(&signal) && info.as_ref().is_some_and(|it| it.si_code > 0);
        if !(is_fault && turn.is_ok() && heir.is_some()) {
            let mut alone = zeroed();
            libc::sigaddset(&mut alone, signal);
            // It then arrives as this handler returns, so that a core file shows the fault itself.
            libc::pthread_sigmask(libc::SIG_BLOCK, &alone, null_mut());
            libc::raise(signal);
        }
    }
}

/// By system calls, since older C libraries have these functions elsewhere.
fn set_deadline(signal: c_int) {
    let (mut timer, times): (c_int, [libc::c_long; 4]) = (0, [0, 0, PATIENCE_SECONDS as _, 0]);
    // SAFETY: the arguments are as timer_create(2) and timer_settime(2) give them.
    unsafe {
        let mut event: libc::sigevent = zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, signal);
        if libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &event, &mut timer) == 0 {
            libc::syscall(libc::SYS_timer_settime, timer, 0, &times, null::<c_void>());
        }
    }
}

/// # Safety
/// `info` and `context` are a signal's, or `info` is null.
unsafe fn report(
    socket: &OwnedFd,
    signal: c_int,
    info: *const libc::siginfo_t,
    context: *mut c_void,
) -> Option<()> {
    let send_word = |word: u64| send_all(socket, &word.to_le_bytes());
    // SAFETY: the caller vouches for it.
    let (code, address) =
        unsafe { info.as_ref().map_or((0, 0), |it| (it.si_code, it.si_addr() as u64)) };
    [signal as u64, code as u64, address].into_iter().try_for_each(send_word)?;
    let mut piece = [0; 1024];
    let maps = rustix::fs::open(c"/proc/self/maps", OFlags::CLOEXEC, Mode::empty()).ok()?;
    while let Ok(count @ 1..) = rustix::io::read(&maps, &mut piece) {
        send_all(socket, &piece[..count])?;
    }
    send_all(socket, &[0])?;

    // SAFETY: it is the kernel's.
    let jump =
        (signal == libc::SIGSEGV && code > 0).then(|| unsafe { WildJump::undo(context, address) });
    let jump = jump.flatten();
    jump.iter().try_for_each(|_| send_word(address))?;
    let (mut sent, mut last, mut repeats) = (0, 0, 0);
    stack::walk(&mut |frame| {
        // The frames before the interrupted one are this handler's.
        if sent == 0 && !frame.is_interrupted {
            return true;
        }
        repeats = if std::mem::replace(&mut last, frame.address) == last { repeats + 1 } else { 0 };
        sent += usize::from(repeats < MAX_REPEATS);
        repeats >= MAX_REPEATS || (send_word(last as u64).is_some() && sent < MAX_ADDRESSES)
    });
    Some(())
}

/// A call through a bad pointer leaves the unwinder no code to go by. While this lives, the context
/// shows that call as having returned.
struct WildJump {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    restored: (*mut libc::mcontext_t, libc::mcontext_t),
}

impl WildJump {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe fn undo(context: *mut c_void, fault_address: u64) -> Option<WildJump> {
        // SAFETY: the caller passes a signal's context. If the stack cannot be read, the report ends here.
        unsafe {
            let machine = &mut context.cast::<libc::ucontext_t>().as_mut()?.uc_mcontext;
            let restored = (&raw mut *machine, *machine);
            #[cfg(target_arch = "x86_64")]
            {
                let (counter, stack) = (libc::REG_RIP as usize, libc::REG_RSP as usize);
                (machine.gregs[counter] as u64 == fault_address).then_some(())?;
                machine.gregs[counter] = *(machine.gregs[stack] as *const i64);
                machine.gregs[stack] += 8;
            }
            #[cfg(target_arch = "aarch64")]
            {
                (machine.pc == fault_address).then_some(())?;
                machine.pc = machine.regs[30];
            }
            Some(WildJump { restored })
        }
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    unsafe fn undo(_: *mut c_void, _: u64) -> Option<WildJump> {
        None
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
impl Drop for WildJump {
    fn drop(&mut self) {
        // SAFETY: the handler that was given this context is still running.
        unsafe { *self.restored.0 = self.restored.1 };
    }
}
