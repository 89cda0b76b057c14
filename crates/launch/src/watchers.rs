//! Those who follow a run with `muster watch`.
//!
//! Each run listens under an abstract name, which leaves no file. Each end checks that the other is the same user's.

use std::collections::BTreeMap;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use muster_trace_file::Record;
use muster_wire::{Channel, Glimpse};
use rustix::event::{PollFd, PollFlags};
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

const MAX_WATCHERS: usize = 32;
/// One that falls so far behind is dropped.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
const MAX_LIGHTS: usize = 100_000;

fn name_prefix() -> String {
    format!("muster/run/{}/", geteuid().as_raw())
}

fn is_own(socket: &UnixStream) -> bool {
    socket_peercred(socket).is_ok_and(|it| it.uid == geteuid())
}

/// The process ids of this user's runs on this machine.
pub fn watchable_runs() -> io::Result<Vec<u32>> {
    let (table, prefix) = (std::fs::read("/proc/net/unix")?, format!(" @{}", name_prefix()));
    let id = |line: &str| line.split_once(&prefix)?.1.parse().ok();
    let ids = std::collections::BTreeSet::from_iter(
        String::from_utf8_lossy(&table).lines().filter_map(id),
    );
    Ok(ids.into_iter().collect())
}

/// Calls the run that has this process id.
pub fn watch(process: u32) -> io::Result<Channel<(), Glimpse>> {
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(format!(
        "{}{process}",
        name_prefix()
    ))?)?;
    is_own(&socket)
        .then(|| Channel::new(socket.into()))
        .ok_or(io::ErrorKind::PermissionDenied.into())
}

pub struct Watchers {
    listener: Option<UnixListener>,
    lines: Vec<Channel<Glimpse, ()>>,
    greeting: Glimpse,
    /// The last word of each light, by job, rank and light.
    lights: BTreeMap<(u32, u32, i32), Glimpse>,
}

impl Watchers {
    /// A run goes on unwatched if its name is taken.
    pub fn open(greeting: Glimpse) -> Watchers {
        let address =
            SocketAddr::from_abstract_name(format!("{}{}", name_prefix(), std::process::id()));
        let listener = address.and_then(|it| UnixListener::bind_addr(&it)).ok();
        let listener = listener.filter(|it| it.set_nonblocking(true).is_ok());
        Watchers { listener, lines: Vec::new(), greeting, lights: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let callers = self.listener.iter().map(|it| PollFd::new(it, PollFlags::IN));
        callers.chain(self.lines.iter().map(Channel::interest))
    }

    /// Says whether one has come.
    pub fn serve(&mut self) -> bool {
        self.lines.retain_mut(|line| line.fill().is_ok() && matches!(line.receive(), Ok(None)));
        let (count, callers) =
            (self.lines.len(), self.listener.iter().flat_map(UnixListener::incoming));
        for socket in callers.map_while(Result::ok).take(MAX_WATCHERS).filter(is_own) {
            let mut line = Channel::new(socket.into());
            // The latest comes last, since it has the text that a rank shows.
            let mut lights = Vec::from_iter(self.lights.values());
            lights.sort_by_key(|it| {
                if let Glimpse::Marker(_, marker) = it { marker.time_ns } else { 0 }
            });
            [&self.greeting].into_iter().chain(lights).for_each(|glimpse| line.send(glimpse));
            self.lines.extend((self.lines.len() < MAX_WATCHERS).then_some(line));
        }
        self.lines.iter_mut().for_each(Channel::flush);
        self.lines.len() > count
    }

    pub fn show(&mut self, job: u32, host: &str, record: &Record) {
        let glimpse = match record {
            Record::Vitals(vitals) if !self.is_empty() => Glimpse::Vitals(host.to_owned(), *vitals),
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
        self.lines.retain_mut(|line| {
            line.send(&glimpse);
            line.flush();
            line.backlog_bytes() < MAX_BACKLOG_BYTES
        });
    }
}
