//! A job's ranks, and the host of each.

use crate::Peer;

/// Who is in the job, and who shares memory with whom.
pub struct Roster {
    own: Peer,
    own_island: u32,
    hosts: Vec<u32>,
    /// Set when the user wants even one host's messages to go over the network.
    is_each_an_island: bool,
    is_one_island: bool,
}

impl Roster {
    pub(crate) fn new(own: Peer, hosts: Vec<u32>, is_each_an_island: bool) -> Self {
        let mut roster = Self { own, own_island: 0, hosts, is_each_an_island, is_one_island: true };
        roster.own_island = roster.island_of(own);
        let is_one_island = !roster.peers().any(|peer| roster.is_remote(peer));
        Self { is_one_island, ..roster }
    }

    /// The endpoint that holds this roster.
    pub fn own(&self) -> Peer {
        self.own
    }

    /// How many ranks the job has.
    pub fn size(&self) -> u32 {
        self.hosts.len() as u32
    }

    /// A number that is equal for the peers of one host.
    #[inline]
    pub fn host_of(&self, peer: Peer) -> u32 {
        self.hosts[peer.index()]
    }

    /// A number that is equal for peers whose messages go through shared memory.
    #[inline]
    pub fn island_of(&self, peer: Peer) -> u32 {
        if self.is_each_an_island { peer.0 } else { self.host_of(peer) }
    }

    /// Whether all of the job's messages go through shared memory.
    #[inline]
    pub fn is_one_island(&self) -> bool {
        self.is_one_island
    }

    #[inline]
    pub(crate) fn is_remote(&self, peer: Peer) -> bool {
        self.island_of(peer) != self.own_island
    }

    /// The peers of this host, in rising order.
    pub(crate) fn neighbours(&self) -> Vec<Peer> {
        self.peers().filter(|&peer| self.host_of(peer) == self.host_of(self.own)).collect()
    }

    fn peers(&self) -> impl Iterator<Item = Peer> {
        (0..self.size()).map(Peer)
    }
}
