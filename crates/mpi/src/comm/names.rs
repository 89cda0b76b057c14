//! Naming processes to others, whose numbers for them may differ.

use crate::Result;
use crate::error::refuse;
use crate::runtime::Runtime;
use muster_transport::Peer;

impl Runtime {
    /// What every process calls this one. It orders them too.
    pub(crate) fn identity(&self, peer: Peer) -> u32 {
        peer.0
    }

    pub(crate) fn describe(&self, peers: impl Iterator<Item = Peer>) -> Vec<u8> {
        peers.flat_map(|peer| peer.0.to_le_bytes()).collect()
    }

    pub(crate) fn recognise(&self, description: &[u8]) -> Result<Vec<Peer>> {
        let peers: Vec<Peer> = super::create::words(description).map(Peer).collect();
        if peers.iter().any(|peer| peer.0 >= self.roster.size()) {
            refuse!(Other, "the other leader is in another kind of call");
        }
        Ok(peers)
    }
}
