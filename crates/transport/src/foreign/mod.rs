//! Peers of other jobs. A job that meets none has nothing of this: no socket, no thread, no table.
//!
//! Two jobs first talk through a `port`, in a `conversation`. Each process that is to reach the other
//! job then opens its `door`, and the doors' cards are handed round. From there on such a peer is like
//! any on another host: called on first use, and always over TCP.

mod acquaintances;
mod both;
mod conversation;
mod door;
mod port;
mod port_name;

pub use acquaintances::{Acquaintances, Member, Tie, Ties, own_machine};
pub use conversation::Conversation;
pub use door::{CARD_BYTES, Door};
pub use port::{Port, PortError, connect};

use crate::remote::Remote;
use crate::tcp::{Nudger, make_room_for_connections};
use crate::{Endpoint, Error, Peer, Settings};
use both::Both;
use std::rc::Rc;

impl Endpoint {
    /// How it reaches the peers that it shares no memory with.
    pub fn settings(&self) -> Result<Settings, Error> {
        self.settings.clone().map_or_else(Settings::from_environment, Ok)
    }

    /// Starts taking calls from other jobs, and returns a line of text that lets them call. It listens
    /// beyond loopback only once it has been told that some of them `are_far`.
    pub fn card(&mut self, are_far: bool) -> Result<String, Error> {
        make_room_for_connections(self.roster.known() as u32);
        self.door()?.card(are_far)
    }

    /// Learns how to call a peer of another job.
    pub fn accept_card(&mut self, peer: Peer, card: &str) -> Result<(), Error> {
        self.door()?.accept_card(peer, card)
    }

    /// Lets another thread end this endpoint's sleep, and make its next look count as a movement.
    pub fn nudger(&mut self) -> Result<Nudger, Error> {
        Ok(self.door()?.nudger())
    }

    /// Tells the connected jobs that this process will start nothing new. Returns whether each peer has
    /// said the same, or has disconnected.
    pub fn finish_with_other_jobs(&mut self) -> bool {
        self.remote.as_mut().is_none_or(|remote| remote.finish_with_other_jobs())
    }

    /// Whether this peer of another job has said that it will start nothing new.
    pub fn is_finishing(&self, peer: Peer) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.is_finishing(peer))
    }

    /// Ends the job for a fault that cannot be reported to all who wait.
    pub fn abort(&self, message: &str) -> ! {
        self.launcher.abort(message)
    }

    fn door(&mut self) -> Result<Rc<Door>, Error> {
        if let Some(door) = &self.door {
            return Ok(door.clone());
        }
        let (roster, launcher) = (self.roster.clone(), self.launcher.clone());
        let (door, carrier) = Door::open(roster.clone(), self.settings()?, launcher.clone())?;
        let size = roster.size();
        self.remote = Some(match self.remote.take() {
            None => Box::new(Remote::new(carrier, size, launcher).with_other_jobs(roster)),
            Some(remote) => Box::new(
                remote
                    .map_carrier(|own| Box::new(Both { own, others: carrier, first_other: size }))
                    .with_other_jobs(roster),
            ),
        });
        self.memory.pacing.note_network();
        Ok(self.door.insert(door).clone())
    }
}
