//! An agent's part in recording: it drains the rings of its host's processes, and names their addresses while
//! the programs are at hand. A thread of its own does that, since reading debugging information can take seconds.
#![forbid(unsafe_code)]

mod collection;
mod mappings;
mod places;
mod process;
mod samples;
mod vitals;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};

use muster_trace::Mode;
use muster_trace_file::Record;

use collection::Collection;
pub use places::read_source;
pub use vitals::{clock_name, vitals};

/// When so many records wait, the thread waits, and then in turn the ranks.
const MAX_WAITING: usize = 32;

/// The agent's end of that thread.
pub struct Collector {
    /// What the ranks are to find in [`muster_trace::SOCKET_VARIABLE`].
    pub setting: String,
    records: Receiver<Record>,
    /// A byte comes for each record. Closing this end tells the thread to finish.
    bell: UnixStream,
    is_finished: bool,
}

/// The thread's.
struct Outbox {
    records: SyncSender<Record>,
    bell: UnixStream,
}

impl Outbox {
    fn send(&self, record: Record) {
        // It fails only if the agent is on its way out.
        let _ = self.records.send(record).map(|()| (&self.bell).write(&[0]));
    }
}

impl Collector {
    /// Only one agent of a job `sends_sources`, since all would have the same.
    pub fn start(mode: Mode, sends_sources: bool) -> io::Result<Collector> {
        let name = format!("muster/recorder/{:016x}", RandomState::new().hash_one(()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        let ((sender, records), (bell, far_bell)) =
            (sync_channel(MAX_WAITING), UnixStream::pair()?);
        listener.set_nonblocking(true)?;
        [&bell, &far_bell].into_iter().try_for_each(|it| it.set_nonblocking(true))?;
        let (outbox, sends_sources) =
            (Outbox { records: sender, bell: far_bell }, sends_sources && !mode.withholds_source);
        let work = move || Collection::new(mode, sends_sources, &outbox).run(&listener);
        std::thread::Builder::new().name("collector".into()).spawn(work)?;
        Ok(Collector { setting: format!("{mode}:{name}"), records, bell, is_finished: false })
    }

    /// The next record, if one is ready. The bell is silenced only once there is none.
    pub fn take(&mut self) -> Option<Record> {
        self.records
            .try_recv()
            .or_else(|_| {
                while (&self.bell).read(&mut [0; 256]).is_ok_and(|count| count > 0) {}
                let outcome = self.records.try_recv();
                self.is_finished = outcome == Err(TryRecvError::Disconnected);
                outcome
            })
            .ok()
    }

    /// Has it send what is left. The processes must be gone.
    pub fn stop(&self) {
        let _ = self.bell.shutdown(std::net::Shutdown::Write);
    }

    /// Whether its last record has been taken.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }
}

/// It is readable when there may be a record.
impl AsFd for Collector {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}
