//! The two ways by which orders reach agents: a socket on this machine, or a tree of hosts.

use muster_tree::{Event, Tree};
use muster_wire::{Channel, Error, Order, Report, StartFailure};
use rustix::event::PollFd;

/// What the agents of a job are reached by. They are known by their hosts' positions.
pub trait Carrier {
    fn send_to(&mut self, hosts: &[usize], order: &Order);
    fn broadcast(&mut self, order: &Order);
    fn flush(&mut self);
    /// What to wait for before calling [`receive`](Self::receive).
    fn interest(&self) -> PollFd<'_>;
    fn receive(&mut self) -> Vec<Arrival>;
}

pub enum Arrival {
    Report(usize, Report),
    /// Nothing more will come from this agent. The sentence is for one that had not finished.
    Gone(usize, String),
}

/// The one agent of a job on this machine.
pub struct Local {
    pub channel: Channel<Order, Report>,
    pub host_name: String,
}

impl Carrier for Local {
    fn send_to(&mut self, _: &[usize], order: &Order) {
        self.channel.send(order);
    }

    fn broadcast(&mut self, order: &Order) {
        // It has no use for its own words.
        if !matches!(order, Order::Share(_)) {
            self.channel.send(order);
        }
    }

    fn flush(&mut self) {
        self.channel.flush();
    }

    fn interest(&self) -> PollFd<'_> {
        self.channel.interest()
    }

    fn receive(&mut self) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        let outcome = self.channel.fill().and_then(|()| {
            while let Some(report) = self.channel.receive()? {
                arrivals.push(Arrival::Report(0, report));
            }
            Ok(())
        });
        let how = match outcome {
            Ok(()) => return arrivals,
            Err(Error::Closed) => "it died, and its ranks with it".to_owned(),
            Err(error) => error.to_string(),
        };
        arrivals
            .push(Arrival::Gone(0, format!("lost muster's agent on {}: {how}", self.host_name)));
        arrivals
    }
}

/// Each order travels as `Some`, and `None` ends the job's turn on the hosts.
impl Carrier for Tree {
    fn send_to(&mut self, hosts: &[usize], order: &Order) {
        Tree::send_to(self, hosts, &Some(order));
    }

    fn broadcast(&mut self, order: &Order) {
        Tree::broadcast(self, &Some(order));
    }

    fn flush(&mut self) {
        Tree::flush(self);
    }

    fn interest(&self) -> PollFd<'_> {
        Tree::interest(self)
    }

    fn receive(&mut self) -> Vec<Arrival> {
        let outcome = self.fill();
        let (mut arrivals, mut culprit) = (Vec::new(), None);
        while let Some(event) = self.poll() {
            arrivals.push(match event {
                Event::Answer(host, Report::CannotStart(kind, sentence)) => {
                    let place = format!("on {}: ", self.name(host));
                    let mut sentence =
                        if sentence.contains(&place) { sentence } else { place + &sentence };
                    if kind == StartFailure::NotFound {
                        sentence +=
                            "\n  if the hosts share no folder, --ship sends the program to them";
                    }
                    Arrival::Report(host, Report::CannotStart(kind, sentence))
                }
                Event::Answer(host, report) => Arrival::Report(host, report),
                // The host at fault is to be named, even if only those beneath it still had work.
                Event::Lost(host, loss) => {
                    Arrival::Gone(host, culprit.get_or_insert(loss).to_string())
                }
            });
        }
        if let Err(error) = outcome {
            arrivals
                .extend((0..self.host_count()).map(|host| Arrival::Gone(host, error.to_string())));
        }
        arrivals
    }
}
