//! Naming processes to others, whose numbers for them may differ.

use crate::Result;
use crate::error::refuse;
use crate::runtime::Runtime;
use muster_transport::Peer;

impl Runtime {
    /// What every process calls this one. It orders them too.
    pub(crate) fn identity(&self, peer: Peer) -> (u64, u32) {
        (self.roster.job_of(peer), self.roster.rank_of(peer))
    }

    pub(crate) fn describe(&self, peers: impl Iterator<Item = Peer>) -> Vec<u8> {
        self.roster.describe(peers)
    }

    pub(crate) fn recognise(&self, description: &[u8]) -> Result<Vec<Peer>> {
        let Some(peers) = self.roster.recognise(description) else {
            refuse!(Other, "the other leader is in another kind of call");
        };
        self.engine().make_room_for(self.roster.known());
        Ok(peers)
    }
}
