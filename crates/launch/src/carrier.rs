//! The two ways by which orders reach agents: sockets on this machine, or trees of hosts.

mod forest;

use std::collections::HashMap;
use std::ffi::OsString;

use muster_job::Wish;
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
    Reached(usize, String),
    Provided(Result<Copies, String>),
}

/// The agents of a run on this machine.
pub struct Local {
    pub crew: Crew,
    pub host_name: String,
}

impl Carrier for Local {
    fn send_to(&mut self, _: &[usize], addressee: Addressee, order: &Order) {
        self.crew.deliver(addressee, order);
    }

    fn broadcast(&mut self, addressee: Addressee, order: &Order) {
        self.crew.deliver(addressee, order);
    }

    fn flush(&mut self) {
        self.crew.flush();
    }

    fn interests(&self) -> Vec<PollFd<'_>> {
        self.crew.interests(true)
    }

    fn has_news(&self) -> bool {
        self.crew.has_news()
    }

    fn receive(&mut self) -> Vec<Arrival> {
        let (mut arrivals, mut damage) = (Vec::new(), Ok(()));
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
