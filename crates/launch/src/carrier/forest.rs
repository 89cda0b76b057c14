//! The trees of a run across hosts: the first job's, and those grown later for spawned jobs.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use muster_job::{Host, Wish};
use muster_tree::{Event, Tree};
use muster_wire::{Addressee, Order, Report, StartFailure};
use rustix::event::PollFd;

use super::{Arrival, Carrier, Copies};
use crate::wakeup::Wakeup;

/// Does for a spawned job what a front end has done for the first. It may block, on a thread of its own.
pub trait Provider: Send + Sync {
    /// Logs in to these hosts of the user's list, and leaves each in [`attend`](crate::attend).
    fn reach(&self, hosts: &[usize]) -> Result<Tree, String>;
    /// Adds a host to the end of that list, unless the run is confined to those that it has.
    fn enlist(&self, host: &Host) -> Result<(), String>;
    /// Whether programs are sent to the hosts.
    fn ships(&self) -> bool;
    /// Sends them those that this machine has.
    fn ship(&self, hosts: &[usize], wishes: &[Wish]) -> Result<Copies, String>;
    /// Why whoever lent the hosts has cut the run short, if they have.
    fn inquire(&self) -> Option<String>;
}

/// What a provider's thread brings back.
struct Provision {
    hosts: Vec<usize>,
    /// `None` if no host had to be reached.
    tree: Option<Result<Tree, String>>,
    copies: Result<Copies, String>,
}

/// Each order travels as `Some`, and `None` ends the run's turn on the hosts.
pub struct Forest {
    /// Each with its hosts' positions in the user's list.
    trees: Vec<(Tree, Vec<usize>)>,
    /// For each host that has been reached, its tree and its position in that.
    places: HashMap<usize, (usize, usize)>,
    provider: Arc<dyn Provider>,
    providing: Option<(Receiver<Provision>, Wakeup)>,
    arrivals: Vec<Arrival>,
}

impl Forest {
    pub fn new(tree: Tree, provider: Arc<dyn Provider>) -> Forest {
        let mut forest = Forest::bare(provider);
        forest.adopt((0..tree.host_count()).collect(), tree);
        forest
    }

    pub fn bare(provider: Arc<dyn Provider>) -> Forest {
        let (trees, places, arrivals) = Default::default();
        Forest { trees, places, provider, providing: None, arrivals }
    }

    /// Ends the run's turn on the hosts, and returns the trees in the order in which they grew.
    pub fn finish(self) -> Vec<Tree> {
        let mut trees: Vec<_> = self.trees.into_iter().map(|(tree, _)| tree).collect();
        trees.iter_mut().for_each(|tree| tree.broadcast(&None::<Order>));
        trees
    }

    fn adopt(&mut self, hosts: Vec<usize>, tree: Tree) {
        for (position, &host) in hosts.iter().enumerate() {
            self.places.insert(host, (self.trees.len(), position));
            self.arrivals.extend(tree.facts(position).map(|facts| {
                Arrival::Reached(host, facts.host_name.clone(), facts.platform.architecture.clone())
            }));
        }
        self.trees.push((tree, hosts));
    }

    fn start_providing(
        &mut self,
        all: Vec<usize>,
        hosts: Vec<usize>,
        wishes: Vec<Wish>,
    ) -> io::Result<()> {
        let ((sender, receiver), wakeup) = (sync_channel(1), Wakeup::new()?);
        let (provider, waker) = (Arc::clone(&self.provider), wakeup.clone());
        std::thread::Builder::new().spawn(move || {
            let tree = (!hosts.is_empty()).then(|| provider.reach(&hosts));
            let copies = match &tree {
                Some(Err(reason)) => Err(reason.clone()),
                _ if provider.ships() => provider.ship(&all, &wishes),
                _ => Ok(Copies::new()),
            };
            // If the run is over, dropping the tree ends it.
            let _ = sender.send(Provision { hosts, tree, copies });
            waker.wake();
        })?;
        self.providing = Some((receiver, wakeup));
        Ok(())
    }

    fn collect_provision(&mut self) {
        let Some(Ok(provision)) = self.providing.as_ref().map(|(it, _)| it.try_recv()) else {
            return;
        };
        self.providing = None;
        if let Some(Ok(tree)) = provision.tree {
            self.adopt(provision.hosts, tree);
        }
        self.arrivals.push(Arrival::Provided(provision.copies));
    }
}

impl Carrier for Forest {
    fn send_to(&mut self, hosts: &[usize], addressee: Addressee, order: &Order) {
        for (number, (tree, _)) in self.trees.iter_mut().enumerate() {
            let places = hosts.iter().filter_map(|host| self.places.get(host));
            let own: Vec<_> = places.filter(|it| it.0 == number).map(|it| it.1).collect();
            if !own.is_empty() {
                tree.send_to(&own, &Some((addressee, order)));
            }
        }
    }

    fn broadcast(&mut self, addressee: Addressee, order: &Order) {
        self.trees.iter_mut().for_each(|(tree, _)| tree.broadcast(&Some((addressee, order))));
    }

    fn flush(&mut self) {
        self.trees.iter_mut().for_each(|(tree, _)| tree.flush());
    }

    fn interests(&self) -> Vec<PollFd<'_>> {
        let is_alive = |(_, hosts): &&(Tree, Vec<usize>)| self.places.contains_key(&hosts[0]);
        let trees = self.trees.iter().filter(is_alive).map(|(tree, _)| tree.interest());
        trees.chain(self.providing.iter().map(|(_, wakeup)| wakeup.interest())).collect()
    }

    fn receive(&mut self) -> Vec<Arrival> {
        self.collect_provision();
        let mut arrivals = std::mem::take(&mut self.arrivals);
        for (tree, hosts) in &mut self.trees {
            if !self.places.contains_key(&hosts[0]) {
                continue;
            }
            let (outcome, mut culprit) = (tree.fill(), None);
            while let Some(event) = tree.poll() {
                arrivals.push(match event {
                    Event::Answer(host, (post, report)) => {
                        Arrival::Report(hosts[host], post, locate(report, tree.name(host)))
                    }
                    // The host at fault is to be named, even if only those beneath it still had work.
                    Event::Lost(host, loss) => {
                        Arrival::Gone(hosts[host], culprit.get_or_insert(loss).to_string())
                    }
                });
            }
            if let Err(error) = outcome {
                for host in hosts {
                    self.places.remove(host);
                    arrivals.push(Arrival::Gone(*host, error.to_string()));
                }
            }
        }
        arrivals
    }

    fn enlist(&mut self, host: &Host) -> Result<(), String> {
        self.provider.enlist(host)
    }

    fn inquire(&self) -> Option<String> {
        self.provider.inquire()
    }

    fn provide(&mut self, hosts: &[usize], wishes: &[Wish]) -> Option<Result<Copies, String>> {
        let new: Vec<_> =
            hosts.iter().copied().filter(|it| !self.places.contains_key(it)).collect();
        if new.is_empty() && !self.provider.ships() {
            return Some(Ok(Copies::new()));
        }
        let failure = self.start_providing(hosts.to_vec(), new, wishes.to_vec()).err();
        failure.map(|error| Err(format!("cannot start a thread: {error}")))
    }
}

/// Has a failure to start name its host.
fn locate(report: Report, host_name: &str) -> Report {
    let Report::CannotStart(kind, sentence) = report else { return report };
    let place = format!("on {host_name}: ");
    let mut sentence = if sentence.contains(&place) { sentence } else { place + &sentence };
    if kind == StartFailure::NotFound {
        sentence += "\n  if the hosts share no folder, --ship sends the program to them, or --ship-dir its folder";
    }
    Report::CannotStart(kind, sentence)
}
