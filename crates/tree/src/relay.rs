//! A host's place in the tree: one loop that forwards, and never blocks.

mod child;
mod login;
mod parcel;
mod process;
mod service;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use muster_network::{Selection, local_addresses};
use muster_prefix::Builds;
use muster_wire::{Channel, Error};
use rustix::event::PollFlags;

use crate::deadlines::Deadlines;
use crate::frames::{Down, Facts, FailureKind, Route, Terms, Up};
use crate::{Link, MAX_BACKLOG_BYTES, Settings, wait};
use child::Child;
pub use parcel::label as parcel_label;
use service::{Forked, Service, Understudy};

/// How long a service or a child gets to end, before it is killed.
pub const ENDING_PATIENCE: Duration = Duration::from_secs(2);

const RELAY_NAME: &std::ffi::CStr = c"muster-relay";

/// Is a host of the tree that has the other end of `socket`, until that tree ends or is lost.
pub fn relay(socket: OwnedFd) -> io::Result<()> {
    Relay::new(Channel::new(socket))?.run();
    Ok(())
}

/// The same on standard input, with a fork of this process as the service that calls `serve`.
/// The parent may start nothing else, since ssh can run any command.
///
/// # Safety
///
/// The process must have no other thread.
pub unsafe fn relay_and_serve(serve: fn(Link) -> ExitCode) -> io::Result<ExitCode> {
    let _ = rustix::thread::set_name(RELAY_NAME);
    // SAFETY: the caller vouches for it.
    let understudy = match unsafe { Understudy::fork() }? {
        Forked::Relay(understudy) => Some(understudy),
        Forked::Service(link) => return Ok(link.map_or(ExitCode::SUCCESS, serve)),
    };
    let parent = Channel::new(io::stdin().as_fd().try_clone_to_owned()?);
    Relay { understudy, is_leaf: true, ..Relay::new(parent)? }.run();
    Ok(ExitCode::SUCCESS)
}

/// After a login, what a start-up file has left running may print to standard output too.
pub fn relay_standard_streams(is_after_login: bool) -> io::Result<()> {
    let reader = io::stdin().as_fd().try_clone_to_owned()?;
    let writer = io::stdout().as_fd().try_clone_to_owned()?;
    let channel = Channel::over_pipes(reader, writer, Vec::new())?;
    Relay::new(if is_after_login { channel.writing_amid_chatter() } else { channel })?.run();
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Parent,
    Service,
    Child(u32),
}

struct Relay {
    parent: Channel<(), ()>,
    /// `None` for the top relay, whose parent is the controller: it may be silent for days.
    host: Option<u32>,
    terms: Terms,
    service: Option<Service>,
    is_leaf: bool,
    understudy: Option<Understudy>,
    children: BTreeMap<u32, Child>,
    /// The child through which each host beneath this one is reached.
    routes: HashMap<u32, u32>,
    /// It skips the time for which this process did not run, as that is no neighbour's fault.
    clock: Duration,
    heard_at: Duration,
    beat_at: Duration,
    ending_at: Option<Duration>,
}

impl Relay {
    fn new(mut parent: Channel<(), ()>) -> io::Result<Relay> {
        let _ = rustix::thread::set_name(RELAY_NAME);
        let system = rustix::system::uname();
        let addresses = local_addresses(&Selection::default()).unwrap_or_default();
        let facts = Facts {
            host_name: system.nodename().to_string_lossy().into_owned(),
            platform: crate::own_platform(),
            addresses: addresses.iter().map(ToString::to_string).collect(),
        };
        parent.send_any(&Up::Hello(facts));
        Ok(Relay {
            parent,
            host: None,
            terms: Terms::of_this_process(
                Deadlines(Settings::default().host_timeout),
                Builds::own()?,
            )?,
            service: None,
            is_leaf: false,
            understudy: None,
            children: BTreeMap::new(),
            routes: HashMap::new(),
            clock: Duration::ZERO,
            heard_at: Duration::ZERO,
            beat_at: Duration::ZERO,
            ending_at: None,
        })
    }

    fn run(mut self) {
        let mut woken_at = Instant::now();
        while !self.has_ended() {
            self.flush();
            let ready = self.wait();
            let elapsed = std::mem::replace(&mut woken_at, Instant::now()).elapsed();
            self.clock += elapsed.min(self.terms.deadlines.beat() * 2);
            for source in ready {
                match source {
                    Source::Parent => self.hear_parent().unwrap_or_else(|_| self.end()),
                    Source::Service => self.hear_service(),
                    Source::Child(host) => self.hear_child(host),
                }
            }
            self.handle_time();
        }
        (self.service, self.understudy) = (None, None);
        self.children.clear();
        self.parent.send_any(&Up::Farewell);
        self.parent.flush();
    }

    fn has_ended(&self) -> bool {
        let is_alone = self.service.is_none() && self.children.is_empty();
        self.ending_at.is_some_and(|time| is_alone || time <= self.clock)
    }

    fn flush(&mut self) {
        self.service.iter_mut().for_each(|service| service.channel.flush());
        for (&host, child) in &mut self.children {
            child.flush();
            match (child.want(), self.host) {
                (Some(want), Some(parent)) => {
                    self.parent.send_any(&Up::Wants { parent, host, want })
                }
                (Some(_), None) => child.take_piece(&[]),
                (None, _) => {}
            }
        }
        self.parent.flush();
    }

    fn takes_from_below(&self) -> bool {
        self.ending_at.is_some() || self.parent.backlog_bytes() < MAX_BACKLOG_BYTES
    }

    fn takes_from_above(&self) -> bool {
        let of_service = self.service.iter().map(|service| service.channel.backlog_bytes());
        let mut backlogs = self.children.values().map(Child::backlog_bytes).chain(of_service);
        backlogs.all(|bytes| bytes < MAX_BACKLOG_BYTES)
    }

    fn wait(&self) -> Vec<Source> {
        let (mut sources, mut interests) = (Vec::new(), Vec::new());
        let reads_below = self.takes_from_below();
        if self.ending_at.is_none() {
            interests.extend(self.parent.interests(self.takes_from_above()));
            sources.resize(interests.len(), Source::Parent);
        }
        if let Some(service) = &self.service {
            interests
                .extend(service.channel.interests(reads_below).chain(service.process.interest()));
            sources.resize(interests.len(), Source::Service);
        }
        for (&host, child) in &self.children {
            child.add_interests(reads_below, &mut interests);
            sources.resize(interests.len(), Source::Child(host));
        }
        let of_children = self.children.values().map(|child| child.deadline(self.terms.deadlines));
        let deadline = of_children.chain(self.ending_at).fold(self.beat_at, Duration::min);
        wait(&mut interests, Some(deadline.saturating_sub(self.clock)));
        let ready = sources
            .into_iter()
            .zip(interests)
            .filter(|(_, it)| it.revents().intersects(!PollFlags::OUT));
        let mut ready: Vec<_> = ready.map(|(source, _)| source).collect();
        ready.dedup();
        ready
    }

    fn hear_parent(&mut self) -> Result<(), Error> {
        self.parent.fill()?;
        self.heard_at = self.clock;
        while let Some(body) = self.parent.receive_encoded()?.map(<[u8]>::to_vec) {
            match muster_wire::decode(&body)? {
                Down::Welcome(host, terms) => self.welcome(host, terms),
                Down::Beat => {}
                Down::Reach { parent, host, route } if parent == self.host => {
                    self.reach(host, &route)
                }
                Down::Piece { parent, host, bytes } if Some(parent) == self.host => {
                    self.children.get_mut(&host).into_iter().for_each(|it| it.take_piece(bytes));
                }
                Down::Reach { parent: None, .. } => {}
                Down::Reach { parent: Some(parent), .. } | Down::Piece { parent, .. } => {
                    let child = self.routes.get(&parent);
                    if let Some(channel) = child.and_then(|it| self.children.get_mut(it)?.channel())
                    {
                        channel.send_encoded(&body);
                    }
                }
                Down::Ask(None, ask) => {
                    self.service.iter_mut().for_each(|service| service.channel.send_encoded(ask));
                    let channels = self.children.values_mut().filter_map(Child::channel);
                    channels.for_each(|channel| channel.send_encoded(&body));
                }
                Down::Ask(Some(hosts), ask) => self.deliver(hosts, ask),
                Down::End => return Err(Error::Closed),
            }
        }
        Ok(())
    }

    fn welcome(&mut self, host: Option<u32>, terms: Terms) {
        (self.host, self.terms, self.beat_at) = (host, terms, self.clock);
        let Some(host) = host else { return };
        match self.understudy.take().map_or_else(|| Service::start(host), |it| it.cast(host)) {
            Ok(service) => self.service = Some(service),
            Err(error) => self.report(host, format!("cannot start a process there: {error}")),
        }
    }

    fn reach(&mut self, host: u32, route: &Route) {
        if self.is_leaf {
            return self.report(host, "the way there leads through a pool's node".to_owned());
        }
        match Child::start(host, route, &self.terms, self.clock) {
            Ok(child) => drop(self.children.insert(host, child)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.report(
                    host,
                    "there is no `ssh` on the PATH; install OpenSSH's client".to_owned(),
                );
            }
            Err(error) => self.report(host, format!("cannot start ssh: {error}")),
        }
    }

    fn report(&mut self, host: u32, sentence: String) {
        self.parent.send_any(&Up::Failed(host, FailureKind::Other(sentence).into()));
    }

    fn deliver(&mut self, hosts: Vec<u32>, ask: &[u8]) {
        let mut shares: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for host in hosts {
            if let Some(&child) = self.routes.get(&host) {
                shares.entry(child).or_default().push(host);
            } else if let Some(service) = self.service.as_mut().filter(|_| self.host == Some(host))
            {
                service.channel.send_encoded(ask);
            }
        }
        for (child, hosts) in shares {
            if let Some(channel) = self.children.get_mut(&child).and_then(Child::channel) {
                channel.send_any(&Down::Ask(Some(hosts), ask));
            }
        }
    }

    fn hear_service(&mut self) {
        let (Some(service), Some(host)) = (&mut self.service, self.host) else { return };
        service.process.hear();
        let mut forward = || -> Result<(), Error> {
            service.channel.fill()?;
            while let Some(answer) = service.channel.receive_encoded()? {
                if self.ending_at.is_none() {
                    self.parent.send_any(&Up::Answer(host, answer));
                }
            }
            Ok(())
        };
        if forward().is_err() {
            self.parent.send_any(&Up::ServiceEnded(host, service.process.complaint()));
            self.service = None;
        }
    }

    fn hear_child(&mut self, host: u32) {
        let Some(child) = self.children.get_mut(&host) else { return };
        let mut pieces = Vec::new();
        child.hear(self.clock, &self.terms, |frame, body| match frame {
            _ if self.ending_at.is_some() => {}
            Up::Hello(facts) => {
                self.routes.insert(host, host);
                self.parent.send_any(&Up::Reached(host, facts));
            }
            Up::Reached(beneath, _) => {
                self.routes.insert(beneath, host);
                self.parent.send_encoded(body);
            }
            Up::Failed(..) | Up::Answer(..) | Up::ServiceEnded(..) => {
                self.parent.send_encoded(body)
            }
            Up::Wants { parent, host, want } => {
                match self.terms.builds.get(&want.architecture).and_then(|build| build.open()) {
                    None if self.host.is_some() => self.parent.send_encoded(body),
                    file => {
                        let piece = file.map(|file| parcel::read_piece(&file, want.offset));
                        pieces.push((parent, host, piece.unwrap_or_default()));
                    }
                }
            }
            Up::Beat | Up::Farewell => {}
        });
        let Some(channel) = child.channel() else { return };
        for (parent, host, bytes) in pieces {
            channel.send_any(&Down::Piece { parent, host, bytes: &bytes });
        }
    }

    fn handle_time(&mut self) {
        self.children.retain(|&host, child| {
            let failure = child.failure(self.clock, self.terms.deadlines);
            failure.map(|failure| self.parent.send_any(&Up::Failed(host, failure))).is_none()
        });
        let is_overdue = self.clock - self.heard_at >= self.terms.deadlines.parent_silence();
        if is_overdue && self.host.is_some() && !self.parent.has_unread() {
            self.end();
        }
        if self.beat_at <= self.clock {
            self.beat_at = self.clock + self.terms.deadlines.beat();
            if self.host.is_some() && self.parent.backlog_bytes() == 0 {
                self.parent.send_any(&Up::Beat);
            }
            let channels = self.children.values_mut().filter_map(Child::channel);
            channels.filter(|it| it.backlog_bytes() == 0).for_each(|it| it.send_any(&Down::Beat));
        }
    }

    fn end(&mut self) {
        if self.ending_at.is_none() {
            self.ending_at = Some(self.clock + ENDING_PATIENCE);
            self.service.iter_mut().for_each(|service| service.channel.hang_up());
            self.children
                .retain(|_, child| child.channel().map(|it| it.send_any(&Down::End)).is_some());
        }
    }
}
