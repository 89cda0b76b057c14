//! What each end needs of the other. The tree provides it, and so do the tests.

use muster_tree::{Link, Tree};

use crate::Error;
use crate::protocol::{Answer, Ask};

/// An answer from the host at this position, or the message that says how it was lost.
pub type Event = (usize, Result<Answer, String>);

pub trait Hosts {
    /// Each host's name, and how it was lost if it has been.
    fn roll(&self) -> Vec<(String, Option<String>)>;
    fn send_to(&mut self, hosts: &[usize], ask: &Ask);
    fn next(&mut self) -> Result<Event, Error>;
    /// Gives events until there is room to send more.
    fn wait_for_room(&mut self) -> Result<Option<Event>, Error>;
}

pub trait Controller {
    /// This host's position.
    fn host(&self) -> usize;
    fn receive(&mut self) -> Result<Ask, Error>;
    fn send(&mut self, answer: &Answer) -> Result<(), Error>;
}

impl Hosts for Tree {
    fn roll(&self) -> Vec<(String, Option<String>)> {
        let entry = |host| (self.name(host).to_owned(), self.loss(host).map(ToString::to_string));
        (0..self.host_count()).map(entry).collect()
    }

    fn send_to(&mut self, hosts: &[usize], ask: &Ask) {
        Tree::send_to(self, hosts, ask);
    }

    fn next(&mut self) -> Result<Event, Error> {
        Ok(event(Tree::next(self)?))
    }

    fn wait_for_room(&mut self) -> Result<Option<Event>, Error> {
        Ok(Tree::wait_for_room(self)?.map(event))
    }
}

fn event(event: muster_tree::Event<Answer>) -> Event {
    match event {
        muster_tree::Event::Answer(host, answer) => (host, Ok(answer)),
        muster_tree::Event::Lost(host, loss) => (host, Err(loss.to_string())),
    }
}

impl Controller for Link {
    fn host(&self) -> usize {
        Link::host(self)
    }

    fn receive(&mut self) -> Result<Ask, Error> {
        Link::receive(self).map_err(Error::from_text)
    }

    fn send(&mut self, answer: &Answer) -> Result<(), Error> {
        Link::send(self, answer).map_err(Error::from_text)
    }
}
