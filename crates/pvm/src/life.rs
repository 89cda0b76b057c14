//! Enrolling in the virtual machine, and leaving it.

use std::os::fd::AsRawFd;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use muster_pvm_talk::{Answer, Code, Request, Word};
use muster_transport::{Name, Roamer};

use crate::entry::{HAS_BEACON, OWN_TID};
use crate::library::{self, Library};
use crate::line::Line;
use crate::task::Task;
use crate::testimony::Wish;
use crate::{Result, helper, recording, waiting};

/// Nothing wakes a task when the network has acknowledged its bytes.
const DELIVERY_PERIOD: Duration = Duration::from_millis(1);

#[inline(always)]
pub fn enrol() -> Result<()> {
    if OWN_TID.load(Relaxed) != 0 { Ok(()) } else { enrol_anew() }
}

#[cold]
fn enrol_anew() -> Result<()> {
    static HOOKS: Once = Once::new();
    // SAFETY: neither handler has any demand, and the library is never unloaded.
    HOOKS.call_once(|| unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(in_child));
    });
    let rank = library::with(|library| {
        if library.task.is_none() {
            library.join()?;
        }
        Ok(library.task()?.own.rank)
    })?;
    muster_witness::crash::catch();
    recording::attach(rank, None);
    Ok(())
}

impl Library {
    fn join(&mut self) -> Result<()> {
        let explain = |sentence: &dyn std::fmt::Display| {
            eprintln!("error: cannot join a virtual machine: {sentence}");
            Code::SysErr
        };
        let line = Line::open().or_else(|| helper::start().then(Line::open)?);
        let lack =
            "no muster is on PATH to act as the launcher; start the program with `muster run`";
        let mut line = line.ok_or_else(|| explain(&lack))?;
        let mut roamer = Roamer::new().map_err(|error| explain(&error))?;
        let (card, process) = (roamer.near_card().to_owned(), std::process::id() as i32);
        line.ask(&Request::Enrol { card, process });
        let mut earlier = Vec::new();
        let mut own = loop {
            match line.hear(true) {
                Some(Word::Answer(Ok(Answer::Enrolled(own)))) => break own,
                Some(Word::Answer(other)) => return other.and(Err(Code::SysErr)),
                word => earlier.extend(word),
            }
        };
        roamer.set_name(Name(own.name));
        OWN_TID.store(own.tid, Relaxed);
        own.is_rank |= helper::is_serving();
        let must_listen = own.must_listen;
        self.context = own.context;
        self.options.inherit(own.output);
        self.task = Some(Task::new(own, line, roamer));
        earlier.into_iter().try_for_each(|word| self.heed(word))?;
        if must_listen { self.listen() } else { self.hear_all().map(drop) }
    }

    fn forget_machine(&mut self) -> Option<Task> {
        OWN_TID.store(0, Relaxed);
        HAS_BEACON.store(false, Relaxed);
        let unhandled = self.unhandled.drain(..).map(|(arrival, _)| arrival);
        self.inbox.drain(..).chain(unhandled).for_each(|it| self.buffers.free(it.id));
        (self.frozen, self.catcher) = Default::default();
        self.task.take()
    }
}

/// Waits until all that was sent is safe, and if the caller `is_patient` until the children whose output it catches have ended.
pub fn leave(is_patient: bool) -> Result<()> {
    if OWN_TID.load(Relaxed) == 0 {
        return Ok(());
    }
    if is_patient {
        let is_over = || library::with(|it| Ok(it.catcher.is_done().then_some(())));
        waiting::until(Wish::Others, None, is_over)?;
    }
    if library::with(|library| Ok(library.catcher.has_sources()))? {
        // What was on its way comes before the answer.
        waiting::ask(Request::StopCatching)?;
    }
    let is_delivered = || library::with(|it| Ok(it.task()?.roamer.is_delivered().then_some(())));
    while waiting::until(Wish::Nothing, Some(Instant::now() + DELIVERY_PERIOD), is_delivered)?
        .is_none()
    {}
    library::with(Library::hear_all)?;
    recording::detach();
    library::with(|library| Ok(library.forget_machine())).map(drop)
}

extern "C" fn at_exit() {
    let _ = leave(false);
    helper::outwait();
}

/// The child is no task, until it enrols by itself. It lacks the thread that dropping the task would wait for.
extern "C" fn in_child() {
    OWN_TID.store(0, Relaxed);
    recording::forget();
    library::if_free(|library| {
        if let Some(task) = library.forget_machine() {
            // SAFETY: its owner is never used or dropped again.
            unsafe { libc::close(task.line.socket().as_raw_fd()) };
            std::mem::forget(task);
        }
    });
}
