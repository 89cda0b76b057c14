//! Starts a process without copying this one.
//!
//! `posix_spawn` is as fast, but cannot set a death signal, a CPU mask or a limit; with a
//! `pre_exec` hook the standard library falls back to `fork`.

use std::convert::Infallible;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use rustix::process::{
    PTracer, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions, chdir, getpid,
    getppid, set_parent_process_death_signal, set_ptracer, setpgid, setrlimit, waitid, waitpid,
};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::signals;

/// The child makes a few system calls on this stack, and no more.
const STACK_BYTES: usize = 64 * 1024;

/// Everything about a process to start.
pub struct Recipe<'a> {
    pub path: &'a CStr,
    pub arguments: &'a [CString],
    /// Lists of `NAME=value`, to be joined.
    pub environment: [&'a [CString]; 2],
    /// Descriptors, and the number that each is to have. No number may be among the descriptors.
    pub descriptors: [(BorrowedFd<'a>, RawFd); 4],
    pub folder: Option<&'a CStr>,
    pub cpus: Option<&'a CpuSet>,
    pub open_files: Rlimit,
    /// Whether a refusal to execute it must be heard even if this process runs in an emulator.
    pub may_be_refused: bool,
    /// Whether it is to stop before its first instruction.
    pub is_held: bool,
}

pub enum Failure {
    /// No process could be made.
    Process(io::Error),
    /// The program could not be executed.
    Program(io::Error),
}

/// What the child reads, and where it leaves its error, in the memory that it borrows.
struct Shared<'a> {
    recipe: &'a Recipe<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    parent: Pid,
    failure: Option<Failure>,
    /// An emulator copies the memory after all, so then the error must take a pipe.
    pipe: Option<PipeWriter>,
}

/// Starts the leader of a new process group, which dies if this thread does.
///
/// Every signal must be blocked, and have no handler.
pub fn spawn(recipe: &Recipe) -> Result<Pid, Failure> {
    let pipe = recipe.may_be_refused.then(io::pipe).transpose().map_err(Failure::Process)?;
    let (reader, pipe) = pipe.unzip();
    let mut shared = Shared {
        recipe,
        arguments: pointers(&[recipe.arguments]),
        environment: pointers(&recipe.environment),
        parent: getpid(),
        failure: None,
        pipe,
    };
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: CLONE_VFORK holds this thread until the child has called `exec` or exited, so the
    // child has `shared` and the stack to itself, and they outlive its use of them.
    let child = unsafe { libc::clone(run_child, top.cast(), flags, (&raw mut shared).cast()) };
    let Some(child) = Pid::from_raw(child.max(0)) else {
        return Err(Failure::Process(io::Error::last_os_error()));
    };
    drop(shared.pipe);
    let mut number = [0];
    let heard = reader.and_then(|mut reader| reader.read_exact(&mut number).ok());
    let heard = heard.map(|()| Failure::Program(io::Error::from_raw_os_error(number[0].into())));
    let Some(failure) = shared.failure.or(heard) else {
        return if recipe.is_held { hold(child) } else { Ok(child) };
    };
    let _ = waitpid(Some(child), WaitOptions::empty());
    Err(failure)
}

/// Turns the trap of a traced child's `exec` into a plain stop, in which a debugger can take it.
fn hold(child: Pid) -> Result<Pid, Failure> {
    // A child that was refused tracing exits.
    let _ = waitid(WaitId::Pid(child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    let (none, stop) = (std::ptr::null_mut::<c_void>(), libc::SIGSTOP as libc::c_long);
    // SAFETY: the request takes no address, and a signal's number as its data.
    match unsafe { libc::ptrace(libc::PTRACE_DETACH, child.as_raw_pid(), none, stop) } {
        0 => Ok(child),
        _ => Err(Failure::Process(io::Error::other(
            "this host lets no process trace another, which gdb needs; \
             see kernel.yama.ptrace_scope, or the container's SYS_PTRACE capability",
        ))),
    }
}

fn pointers(lists: &[&[CString]]) -> Vec<*const c_char> {
    let strings = lists.iter().copied().flatten();
    strings.map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
}

/// Runs in the parent's memory, so it must not allocate, lock or panic.
extern "C" fn run_child(shared: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Shared`, and is held until this process lets go of it.
    let shared = unsafe { &mut *shared.cast::<Shared>() };
    let Err(failure) = prepare(shared).map_err(Failure::Process).and_then(|()| execute(shared));
    if let (Failure::Program(error), Some(pipe)) = (&failure, &mut shared.pipe) {
        let _ = pipe.write(&[error.raw_os_error().unwrap_or(0) as u8]);
    }
    shared.failure = Some(failure);
    127
}

fn prepare(shared: &Shared) -> io::Result<()> {
    setpgid(None, None)?;
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    if getppid() != Some(shared.parent) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    for (descriptor, number) in shared.recipe.descriptors {
        // SAFETY: the child has its own table of descriptors, and uses none that this replaces.
        if unsafe { libc::dup2(descriptor.as_raw_fd(), number) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    shared.recipe.folder.map_or(Ok(()), chdir)?;
    if let Some(cpus) = shared.recipe.cpus {
        // It fails if the CPUs have just been taken away, and an unbound rank beats none.
        let _ = sched_setaffinity(None, cpus);
    }
    setrlimit(Resource::Nofile, shared.recipe.open_files)?;
    // Under Yama only an ancestor may trace a process, and the agent's gdb is none. Without Yama this fails.
    let _ = set_ptracer(PTracer::ProcessID(shared.parent));
    let none = std::ptr::null_mut::<c_void>();
    // SAFETY: the request takes no arguments, and `_exit` runs no code of the parent's.
    unsafe {
        if shared.recipe.is_held && libc::ptrace(libc::PTRACE_TRACEME, 0, none, none) != 0 {
            libc::_exit(1);
        }
    }
    signals::unblock_all();
    Ok(())
}

fn execute(shared: &Shared) -> Result<Infallible, Failure> {
    let (arguments, environment) = (shared.arguments.as_ptr(), shared.environment.as_ptr());
    // SAFETY: both lists end with a null pointer, and the recipe keeps their strings alive.
    unsafe { libc::execve(shared.recipe.path.as_ptr(), arguments, environment) };
    Err(Failure::Program(io::Error::last_os_error()))
}

/// Keeps an inherited descriptor from reaching the processes that this one starts.
pub fn withhold(descriptor: RawFd) {
    // SAFETY: it changes one flag, or fails if the descriptor is not open.
    unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
}
