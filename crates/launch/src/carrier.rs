//! The two ways by which orders reach agents: sockets on this machine, or trees of hosts.

mod forest;

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::Arc;

use muster_job::{Architecture, Host, Wish};
use muster_wire::{Addressee, Error, Order, Post, Report};
use rustix::event::PollFd;

use crate::crew::Crew;
pub use forest::{Forest, Provider};

/// Where shipped programs lie, by the positions of the host and of the program.
pub type Copies = HashMap<(usize, usize), OsString>;

/// What the agents of a run are reached by. Hosts are known by their positions in the user's list.
pub trait Carrier {
    fn send_to(&mut self, hosts: &[usize], addressee: Addressee, order: &Order);
    /// Sends to every host that has been reached.
    fn broadcast(&mut self, addressee: Addressee, order: &Order);
    fn flush(&mut self);
    /// What to wait for before calling [`receive`](Self::receive).
    fn interests(&self) -> Vec<PollFd<'_>>;
    /// Whether there is no need to wait.
    fn has_news(&self) -> bool {
        false
    }
    fn receive(&mut self) -> Vec<Arrival>;
    /// Gets `hosts` ready for a spawned job, one job at a time. If that takes a while it returns
    /// `None`, and [`Arrival::Provided`] follows.
    fn provide(&mut self, _hosts: &[usize], _wishes: &[Wish]) -> Option<Result<Copies, String>> {
        Some(Ok(Copies::new()))
    }
    /// Adds a host to the end of the list, to be provided later.
    fn enlist(&mut self, _: &Host) -> Result<(), String> {
        Err("this run cannot reach further hosts".to_owned())
    }
    /// Why whoever lent the hosts has cut the run short, if they have.
    fn inquire(&self) -> Option<String> {
        None
    }
}

pub enum Arrival {
    Report(usize, Post, Report),
    /// Nothing more will come from this host. The sentence is for one that had not finished.
    Gone(usize, String),
    /// A host has been reached, and calls itself this.
    Reached(usize, String, Architecture),
    Provided(Result<Copies, String>),
}

/// Makes the provider of a run on this machine, if that comes to need other hosts.
pub type LateProvider<'a> = &'a dyn Fn() -> Result<Arc<dyn Provider>, String>;

/// The agents of a run on this machine, which is its first host.
pub struct Local<'a> {
    pub crew: Crew,
    pub host_name: String,
    pub provider: LateProvider<'a>,
    /// The hosts that a PVM program has added.
    pub forest: Option<Forest>,
}

impl Carrier for Local<'_> {
    fn send_to(&mut self, hosts: &[usize], addressee: Addressee, order: &Order) {
        if hosts.contains(&0) {
            self.crew.deliver(addressee, order);
        }
        self.forest.iter_mut().for_each(|forest| forest.send_to(hosts, addressee, order));
    }

    fn broadcast(&mut self, addressee: Addressee, order: &Order) {
        self.crew.deliver(addressee, order);
        self.forest.iter_mut().for_each(|forest| forest.broadcast(addressee, order));
    }

    fn flush(&mut self) {
        self.crew.flush();
        self.forest.iter_mut().for_each(Forest::flush);
    }

    fn interests(&self) -> Vec<PollFd<'_>> {
        let mut interests = self.crew.interests(true);
        interests.extend(self.forest.iter().flat_map(Forest::interests));
        interests
    }

    fn has_news(&self) -> bool {
        self.crew.has_news()
    }

    fn provide(&mut self, hosts: &[usize], wishes: &[Wish]) -> Option<Result<Copies, String>> {
        match (&mut self.forest, hosts.strip_prefix(&[0]).unwrap_or(hosts)) {
            (Some(forest), others @ [_, ..]) => forest.provide(others, wishes),
            _ => Some(Ok(Copies::new())),
        }
    }

    fn enlist(&mut self, host: &Host) -> Result<(), String> {
        let forest = self.forest.take().map_or_else(|| (self.provider)().map(Forest::bare), Ok)?;
        self.forest.insert(forest).enlist(host)
    }

    fn receive(&mut self) -> Vec<Arrival> {
        let (mut arrivals, mut damage) =
            (self.forest.as_mut().map_or(Vec::new(), Forest::receive), Ok(()));
        let outcome = self.crew.receive(|post, body| match muster_wire::decode(body) {
            Ok(report) => arrivals.push(Arrival::Report(0, post, report)),
            Err(error) => damage = Err(error),
        });
        let how = match outcome.and(damage) {
            Ok(()) => return arrivals,
            Err(Error::Closed) => "it died, and its ranks with it".to_owned(),
            Err(error) => error.to_string(),
        };
        arrivals
            .push(Arrival::Gone(0, format!("lost muster's agent on {}: {how}", self.host_name)));
        arrivals
    }
}
