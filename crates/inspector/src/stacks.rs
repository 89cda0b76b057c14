//! Stops each thread of a process for a moment, and reads its stack. It works on any program.

use std::ffi::{c_int, c_long, c_void};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use muster_symbols::{Maps, Thread, Unwinder};
use muster_witness::threads::{LIBRARY_THREAD, has_ended};
use rustix::process::Pid;

const MAX_THREADS: usize = 1024;
/// A thread stops once it is run, unless it is deep in the kernel, as when a file server does not answer.
const STOPPING_TIME: Duration = Duration::from_millis(500);
const NT_PRSTATUS: usize = 1;
const PTRACE_EVENT_STOP: c_int = 128;

#[derive(Default)]
pub struct Snapshot {
    /// The first thread's comes first, and may be empty.
    pub threads: Vec<Vec<u64>>,
    pub remark: Option<String>,
}

pub fn read(process: Pid, maps: &Maps, unwinder: &mut Unwinder) -> Snapshot {
    let status = |name: &str| {
        let text = fs::read(format!("/proc/{process}/status")).ok()?;
        let text = String::from_utf8_lossy(&text);
        Some(text.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned())
    };
    let is_stopped = status("State:").is_some_and(|it| it.starts_with('T'));
    let mut snapshot =
        Snapshot { remark: is_stopped.then(|| "stopped".into()), threads: Vec::new() };
    let memory = File::open(format!("/proc/{process}/mem"));
    let memory = |address, bytes: &mut [u8]| {
        memory.as_ref().is_ok_and(|file| file.read_exact_at(bytes, address).is_ok())
    };
    for thread in threads_of(process) {
        let held = Held::seize(thread.as_raw_pid());
        let addresses = held.and_then(|held| Ok(unwinder.walk(held.registers()?, maps, &memory)));
        if let Err(error) = &addresses
            && thread == process
        {
            snapshot.remark = Some(match error.raw_os_error() {
                _ if status("TracerPid:").is_some_and(|it| it != "0")
                    && error.kind() != io::ErrorKind::TimedOut =>
                {
                    "held by a debugger, whose `bt` shows its stack".to_owned()
                }
                Some(libc::EPERM | libc::ENOSYS) => "this host does not allow ptrace".to_owned(),
                _ => error.to_string(),
            });
        }
        snapshot.threads.push(addresses.unwrap_or_default());
    }
    snapshot
}

/// The program's that have not ended. Once the first has, only another's id leads to the process's memory.
pub fn threads_of(process: Pid) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let is_wanted = |entry: &fs::DirEntry| {
        let status = fs::read(entry.path().join("status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        !has_ended(&status)
            && status.lines().next().is_some_and(|name| !name.ends_with(LIBRARY_THREAD))
    };
    let id = |entry: fs::DirEntry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
    // The kernel lists the oldest first.
    entries.filter(is_wanted).filter_map(id).take(MAX_THREADS)
}

/// A thread that has been asked to stop. It goes on when this is dropped.
///
/// Nothing here waits for it as a child, since that could take a rank's exit status from the agent.
struct Held(c_int);

impl Held {
    fn seize(thread: c_int) -> io::Result<Held> {
        // SAFETY: neither request takes a pointer.
        unsafe {
            request(libc::PTRACE_SEIZE as _, thread, 0, null_mut())?;
            let held = Held(thread);
            request(libc::PTRACE_INTERRUPT as _, thread, 0, null_mut()).map(|()| held)
        }
    }

    fn registers(&self) -> io::Result<Thread> {
        let (mut words, deadline) = ([0usize; 64], Instant::now() + STOPPING_TIME);
        let mut room =
            libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words) };
        // SAFETY: the kernel writes no more than there is room for.
        while unsafe {
            request(libc::PTRACE_GETREGSET as _, self.0, NT_PRSTATUS, (&raw mut room).cast())
        }
        .is_err()
        {
            if Instant::now() > deadline {
                let reason = "it does not stop, as when it waits for a disk or a file server";
                return Err(io::Error::new(io::ErrorKind::TimedOut, reason));
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        // Which of the kernel's words has each of DWARF's registers, and which the instruction's address.
        let (order, counter, stack_pointer, count): (Vec<usize>, _, _, _) =
            match std::env::consts::ARCH {
                "x86_64" => {
                    (vec![10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16], 16, 7, 27)
                }
                "x86" => (vec![6, 1, 2, 0, 15, 5, 3, 4, 12], 12, 4, 17),
                "aarch64" => ((0..33).collect(), 32, 31, 34),
                "s390x" => ((2..18).collect(), 1, 15, 27),
                _ => (Vec::new(), 0, 0, 0),
            };
        if room.iov_len != count * size_of::<usize>() {
            return Err(io::Error::other("it is a program for another processor"));
        }
        let registers = order.into_iter().map(|position| Some(words[position] as u64)).collect();
        Ok(Thread { counter: words[counter] as u64, registers, stack_pointer })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: the first request fills the structure, and the second takes a number.
        unsafe {
            let mut stop: libc::siginfo_t = std::mem::zeroed();
            let _ = request(libc::PTRACE_GETSIGINFO as _, self.0, 0, (&raw mut stop).cast());
            // A signal may have stopped it first, and is then to be delivered.
            let signal = if stop.si_code >> 8 == PTRACE_EVENT_STOP { 0 } else { stop.si_signo };
            let _ = request(libc::PTRACE_DETACH as _, self.0, 0, signal as usize as *mut c_void);
        }
    }
}

/// # Safety
/// `data` is what ptrace(2) gives for that request.
unsafe fn request(
    kind: c_long,
    thread: c_int,
    address: usize,
    data: *mut c_void,
) -> io::Result<()> {
    // SAFETY: the caller vouches for it.
    let outcome = unsafe { libc::syscall(libc::SYS_ptrace, kind, thread as c_long, address, data) };
    if outcome == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
