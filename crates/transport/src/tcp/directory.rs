//! What the carrier has to know of its peers: a job's own come from the launcher, others from cards.

use crate::secret::Secret;
use crate::{Error, Peer};
use std::net::SocketAddr;

/// A peer that is to be called.
pub struct Callee {
    pub title: String,
    pub secret: Secret,
    /// Best first.
    pub places: Vec<SocketAddr>,
}

pub trait Directory {
    fn is_of_other_jobs(&self) -> bool;
    /// What a peer calls itself in a handshake.
    fn name_of(&self, peer: Peer) -> u64;
    fn peer_named(&self, name: u64) -> Option<Peer>;
    fn callee(&mut self, peer: Peer) -> Result<Callee, Error>;
    /// See [`crate::remote::Carrier::title`].
    fn title(&mut self, peer: Peer) -> String;
    /// Hears why a peer is out of reach, and says whether the process can go on without it.
    fn bear_loss(&mut self, _: Peer, _sentence: &str) -> bool {
        false
    }
}
