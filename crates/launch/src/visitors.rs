//! The line between a running job's controller and its visitors, such as `muster watch`.
//!
//! Each run listens under an abstract name, which leaves no file. Each end checks that the other is the same user's.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use muster_trace_file::Record;
use muster_wire::{Channel, Glimpse, Request, Written};
use rustix::event::{PollFd, PollFlags};
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

use crate::tail::Tail;

const MAX_VISITORS: usize = 32;
/// One that falls so far behind is dropped.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
const MAX_LIGHTS: usize = 100_000;

fn name_prefix() -> String {
    format!("muster/run/{}/", geteuid().as_raw())
}

fn is_own(socket: &UnixStream) -> bool {
    socket_peercred(socket).is_ok_and(|it| it.uid == geteuid())
}

/// Where a run of this user's listens on this machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Door {
    /// The controller's process id.
    pub process: u32,
    /// Stands for the pool's job that the run belongs to, or is 0.
    pub mark: u64,
}

impl Door {
    /// Those of all runs, by process id.
    pub fn all() -> io::Result<Vec<Door>> {
        let (table, prefix) = (std::fs::read("/proc/net/unix")?, format!(" @{}", name_prefix()));
        let door = |line: &str| {
            let (process, mark) = line.split_once(&prefix)?.1.split_once('/')?;
            Some(Door { process: process.parse().ok()?, mark: mark.parse().ok()? })
        };
        let doors = BTreeSet::from_iter(String::from_utf8_lossy(&table).lines().filter_map(door));
        Ok(doors.into_iter().collect())
    }

    /// Calls the run.
    pub fn call(self) -> io::Result<Channel<Request, Glimpse>> {
        let socket = UnixStream::connect_addr(&self.address()?)?;
        is_own(&socket)
            .then(|| Channel::new(socket.into()))
            .ok_or(io::ErrorKind::PermissionDenied.into())
    }

    fn address(self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("{}{}/{}", name_prefix(), self.process, self.mark))
    }
}

/// Names a visitor. None is used twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VisitorId(u64);

struct Visitor {
    line: Channel<Glimpse, Request>,
    is_watching: bool,
    /// How far it has had the output, once it has asked for any.
    read_to: Option<u64>,
}

pub struct Visitors {
    listener: Option<UnixListener>,
    present: BTreeMap<VisitorId, Visitor>,
    count: u64,
    greeting: Glimpse,
    /// The last word of each light, by job, rank and light.
    lights: BTreeMap<(u32, u32, i32), Glimpse>,
    tail: Tail,
}

impl Visitors {
    /// A run goes on without visitors if its name is taken.
    pub fn open(mark: u64, greeting: Glimpse) -> Visitors {
        let address = Door { process: std::process::id(), mark }.address();
        let listener = address.and_then(|it| UnixListener::bind_addr(&it)).ok();
        let listener = listener.filter(|it| it.set_nonblocking(true).is_ok());
        let (present, lights, tail) = Default::default();
        Visitors { listener, present, count: 0, greeting, lights, tail }
    }

    pub fn has(&self, id: VisitorId) -> bool {
        self.present.contains_key(&id)
    }

    pub fn any_watches(&self) -> bool {
        self.present.values().any(|it| it.is_watching)
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let callers = self.listener.iter().map(|it| PollFd::new(it, PollFlags::IN));
        callers.chain(self.present.values().map(|it| it.line.interest()))
    }

    /// Greets those who have come, and returns what all have asked for.
    pub fn serve(&mut self) -> Vec<(VisitorId, Request)> {
        let callers = self.listener.iter().flat_map(UnixListener::incoming);
        for socket in callers.map_while(Result::ok).take(MAX_VISITORS).filter(is_own) {
            if self.present.len() < MAX_VISITORS {
                let mut line = Channel::new(socket.into());
                line.send(&self.greeting);
                self.count += 1;
                let visitor = Visitor { line, is_watching: false, read_to: None };
                self.present.insert(VisitorId(self.count), visitor);
            }
        }
        let mut requests = Vec::new();
        self.present.retain(|&id, Visitor { line, .. }| {
            line.flush();
            let is_open = line.fill().is_ok();
            loop {
                match line.receive() {
                    Ok(Some(request)) => requests.push((id, request)),
                    outcome => return is_open && outcome.is_ok(),
                }
            }
        });
        requests
    }

    /// Answers one visitor, unless it has left.
    pub fn tell(&mut self, id: VisitorId, glimpse: &Glimpse) {
        if self.present.get_mut(&id).is_some_and(|visitor| !visitor.keeps_up_with(glimpse)) {
            self.present.remove(&id);
        }
    }

    /// Shows a visitor the lights as they are, and from now on all that [`show`](Self::show) is given.
    pub fn let_watch(&mut self, id: VisitorId) {
        let Some(visitor) = self.present.get_mut(&id).filter(|it| !it.is_watching) else { return };
        // The latest comes last, since it has the text that a rank shows.
        let mut lights = Vec::from_iter(self.lights.values());
        lights.sort_by_key(|it| if let Glimpse::Marker(_, it) = it { it.time_ns } else { 0 });
        lights.into_iter().for_each(|glimpse| visitor.line.send(glimpse));
        visitor.is_watching = true;
    }

    pub fn keep_output(&mut self, piece: Written) {
        self.tail.push(piece);
    }

    /// Only on request, so that a flood of output costs no more than a trickle.
    pub fn tell_output(&mut self, id: VisitorId) {
        let Some(visitor) = self.present.get_mut(&id) else { return };
        let (pieces, total_bytes) = self.tail.since(visitor.read_to.unwrap_or(0));
        visitor.read_to = Some(total_bytes);
        self.tell(id, &Glimpse::Output(pieces, total_bytes));
    }

    /// Gives those who read the output the last of it. Nobody is waited for.
    pub fn tell_end(&mut self, status: u8) {
        let readers = self.present.iter().filter(|(_, it)| it.read_to.is_some());
        for id in Vec::from_iter(readers.map(|(&id, _)| id)) {
            self.tell_output(id);
            self.tell(id, &Glimpse::Ended(status));
        }
    }

    pub fn show(&mut self, job: u32, host: &str, record: &Record) {
        let glimpse = match record {
            Record::Vitals(vitals) if self.any_watches() => {
                Glimpse::Vitals(host.to_owned(), *vitals)
            }
            Record::Marker(marker) => {
                let (key, glimpse) =
                    ((job, marker.rank, marker.light), Glimpse::Marker(job, marker.clone()));
                if self.lights.len() < MAX_LIGHTS || self.lights.contains_key(&key) {
                    self.lights.insert(key, glimpse.clone());
                }
                glimpse
            }
            _ => return,
        };
        self.present.retain(|_, visitor| !visitor.is_watching || visitor.keeps_up_with(&glimpse));
    }
}

impl Visitor {
    fn keeps_up_with(&mut self, glimpse: &Glimpse) -> bool {
        let keeps_up = self.line.backlog_bytes() < MAX_BACKLOG_BYTES;
        self.line.send(glimpse);
        self.line.flush();
        keeps_up
    }
}
