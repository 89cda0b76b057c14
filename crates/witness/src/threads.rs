//! Whether the program's other threads could do anything before this one does.
//!
//! They could not if each sleeps, with no time limit, on a futex that only this process can reach. So
//! sleeps one that joins a thread or waits for a lock, and so does an idle pool of OpenMP's.

use std::fs;

/// What the library calls its own, which send nothing unasked.
pub const LIBRARY_THREAD: &str = "muster-courier";

/// A handler of any other signal may be meant to wake a thread.
const HARMLESS_SIGNALS: [i32; 12] = [
    libc::SIGQUIT,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGXCPU,
    libc::SIGXFSZ,
    libc::SIGPROF,
    libc::SIGURG,
];
/// glibc keeps these two for itself.
const THREADING_SIGNALS: [i32; 2] = [32, 33];

/// How often the others have been run so far, or `None` if one of them could go on.
///
/// One may wake another while they are looked at, so only two equal answers show that none has run.
pub fn others_asleep() -> Option<u64> {
    let (own, mut runs) = (rustix::thread::gettid().to_string(), 0);
    for entry in fs::read_dir("/proc/self/task").ok()? {
        let entry = entry.ok()?;
        let read = |name| {
            fs::read(entry.path().join(name))
                .ok()
                .map(|it| String::from_utf8_lossy(&it).into_owned())
        };
        if entry.file_name() == *own || read("comm")?.trim_end() == LIBRARY_THREAD {
            continue;
        }
        let status = read("status")?;
        if has_ended(&status) {
            continue;
        }
        let field = |name: &str, radix| {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            u64::from_str_radix(value.trim(), radix).ok()
        };
        // Python always handles SIGINT.
        let pythons = crate::python::is_present().then_some(&libc::SIGINT);
        let harmless = HARMLESS_SIGNALS
            .iter()
            .chain(&THREADING_SIGNALS)
            .chain(pythons)
            .map(|it| 1 << (it - 1));
        if field("SigCgt:", 16)? & !harmless.sum::<u64>() != 0 || !is_parked(&read("syscall")?)? {
            return None;
        }
        runs += 1 + field("voluntary_ctxt_switches:", 10)?;
    }
    Some(runs)
}

/// By the text of a thread's `status`. A first thread that has ended stays for as long as its process does.
pub fn has_ended(status: &str) -> bool {
    status.contains("\nState:\tZ")
}

/// `call` is as proc_pid_syscall(5) gives it: the call's number, and then its arguments.
fn is_parked(call: &str) -> Option<bool> {
    let mut words = call.split(' ');
    let is_futex = words.next()?.parse() == Ok(libc::SYS_futex);
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (address, operation, _, limit) =
        (argument()?, argument()? as i32, argument()?, argument()?);
    let kind = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
    let waits =
        is_futex && limit == 0 && [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&kind);
    Some(waits && (operation & libc::FUTEX_PRIVATE_FLAG != 0 || is_private(address)?))
}

/// `pthread_join` does not say that its futex is.
fn is_private(address: u64) -> Option<bool> {
    String::from_utf8_lossy(&fs::read("/proc/thread-self/maps").ok()?).lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| rest.as_bytes().get(3) == Some(&b'p'))
    })
}
