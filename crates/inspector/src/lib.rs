//! An agent's part in explaining hangs and crashes: it takes the ranks' calls, asks them questions, and reads
//! their stacks. A thread does that, since naming addresses can take seconds. Most jobs never start it.

mod callers;
mod desk;
mod stacks;
mod survey;
mod usage;

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::time::{Duration, Instant};

use muster_wire::{Evidence, Inquiry};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use desk::Desk;

/// When so much waits, the thread waits, and then in turn the ranks that call.
const MAX_WAITING: usize = 1024;
/// How long the naming of a crash's addresses may keep a job from ending.
const LAST_WORDS_TIME: Duration = Duration::from_secs(10);

/// A round of questions, with each running rank and the processes that it has, its own first.
struct Errand {
    round: u64,
    inquiry: Inquiry,
    families: Vec<(u32, Vec<Pid>)>,
}

/// The agent's end of that thread.
pub struct Inspector {
    name: String,
    listener: UnixListener,
    thread: Option<Thread>,
}

struct Thread {
    errands: Sender<Errand>,
    evidence: Receiver<Evidence>,
    /// A byte passes for each message. Closing this end tells the thread to finish.
    bell: UnixStream,
}

/// The thread's end.
struct Hatch {
    errands: Receiver<Errand>,
    evidence: SyncSender<Evidence>,
    bell: UnixStream,
}

impl Hatch {
    fn send(&self, evidence: Evidence) {
        // It fails only if the agent is on its way out.
        let _ = self.evidence.send(evidence).map(|()| (&self.bell).write(&[0]));
    }
}

impl Inspector {
    /// Listens under a name that has this number, which nobody must be able to guess.
    pub fn open(number: u64) -> io::Result<Inspector> {
        let name = format!("muster/agent/{number:016x}");
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Inspector { name, listener, thread: None })
    }

    /// What the ranks are to find in [`muster_witness::AGENT_VARIABLE`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `families` has each running rank with its processes, its own first. A count needs none.
    pub fn ask(
        &mut self,
        round: u64,
        inquiry: Inquiry,
        families: Vec<(u32, Vec<Pid>)>,
    ) -> io::Result<()> {
        let thread = self.thread()?;
        thread.errands.send(Errand { round, inquiry, families }).map_err(io::Error::other)?;
        (&thread.bell).write(&[0]).map(drop)
    }

    /// What has been learnt. It is to be called when this is readable.
    pub fn take(&mut self) -> io::Result<Vec<Evidence>> {
        let thread = self.thread()?;
        match (&thread.bell).read(&mut [0; MAX_WAITING]) {
            Ok(0) => Err(io::ErrorKind::BrokenPipe.into()),
            _ => Ok(thread.evidence.try_iter().collect()),
        }
    }

    /// The crashes that are yet to be told. The processes must be gone.
    pub fn finish(mut self) -> Vec<Evidence> {
        let mut caller = [PollFd::new(&self.listener, PollFlags::IN)];
        if poll(&mut caller, Some(&Timespec::default())) == Ok(1) {
            let _ = self.thread();
        }
        let Some(Thread { evidence, bell, .. }) = self.thread else { return Vec::new() };
        drop(bell);
        let deadline = Instant::now() + LAST_WORDS_TIME;
        let next = || evidence.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
        std::iter::from_fn(next).filter(|it| matches!(it, Evidence::Crashed(..))).collect()
    }

    fn thread(&mut self) -> io::Result<&Thread> {
        if self.thread.is_none() {
            let ((errands, far_errands), (far_evidence, evidence)) =
                (channel(), sync_channel(MAX_WAITING));
            let ((bell, far_bell), listener) = (UnixStream::pair()?, self.listener.try_clone()?);
            [&bell, &far_bell].into_iter().try_for_each(|it| it.set_nonblocking(true))?;
            let hatch = Hatch { errands: far_errands, evidence: far_evidence, bell: far_bell };
            let work = move || Desk::new(listener, &hatch).run();
            std::thread::Builder::new().name("inspector".into()).spawn(work)?;
            self.thread = Some(Thread { errands, evidence, bell });
        }
        Ok(self.thread.as_ref().expect("it has been started"))
    }
}

impl AsFd for Inspector {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.thread.as_ref().map_or(self.listener.as_fd(), |thread| thread.bell.as_fd())
    }
}
