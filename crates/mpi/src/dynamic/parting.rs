//! Disconnecting from other jobs, and ending while still connected to some.

use super::Jobs;
use super::introduction::Token;
use crate::collective::Team;
use crate::comm::Channel;
use crate::engine::{Observer, Stage, Transfer};
use crate::{Comm, Result};

impl Comm {
    /// Waits for the transfers that were left to run, and until all members have made this call.
    /// From then on it keeps no jobs connected, and may not be used. Collective.
    pub fn disconnect(&self) -> Result<()> {
        let runtime = self.runtime();
        runtime.wait_until(|| !runtime.engine().unfinished().any(|it| self.must_await(it)));
        self.meet_own_job()?;
        self.swap_tokens(Token::Parting);
        runtime.wait_until(|| !runtime.engine().owes_replies());

        let ties = [self, self.local()].map(|comm| comm.connection().ties.take());
        if ties.into_iter().flatten().count() > 0 {
            runtime.wait_until(|| !runtime.engine().endpoint.has_unsent());
            // If one rank failed now, the others would die with it before they had said goodbye.
            self.meet_own_job()?;
        }
        Ok(())
    }

    /// Whether it is one of this communicator's that can still end. A receive that the program
    /// holds may never match, and is the program's to cancel.
    fn must_await(&self, transfer: &Transfer) -> bool {
        let context = transfer.envelope.context;
        let is_received_here = context == self.selector(Channel::User, None, 0).pattern.context;
        match transfer.stage {
            Stage::Posted => is_received_here && transfer.observer == Observer::Nobody,
            Stage::Filling => is_received_here,
            _ => (transfer.peer.and_then(|peer| self.targets().rank_of(peer)))
                .is_some_and(|rank| self.route(Channel::User, rank, 0).envelope.context == context),
        }
    }

    /// A barrier among the members of this rank's group that belong to its job.
    fn meet_own_job(&self) -> Result<()> {
        let (local, rank) = (self.local(), self.rank() as usize);
        let jobs = self.jobs_of(self.group());
        let members: Vec<usize> = (0..jobs.len()).filter(|&it| jobs[it] == jobs[rank]).collect();
        let (place, tag) = (members.partition_point(|&it| it < rank), local.next_collective_tag());
        let team = Team::of_members(local, Channel::Collective, tag, &members, place);
        self.runtime().block_on(team.share(&[0])).map(drop)
    }
}

impl Jobs {
    /// Closes the ports, and waits until every connected job is ending too, or has disconnected.
    pub(crate) fn finish(&self) {
        let runtime = &self.runtime;
        self.ports.take().iter().for_each(|port| port.close());
        runtime.wait_until(|| runtime.engine().endpoint.finish_with_other_jobs());
        // A send can outlive its communicator, and so its connection.
        runtime.wait_until(|| {
            let engine = runtime.engine();
            let mut peers =
                engine.unfinished().filter(|it| it.stage != Stage::Posted).flat_map(|it| it.peer);
            peers.all(|peer| !runtime.roster.is_foreign(peer) || engine.endpoint.is_finishing(peer))
        });
    }
}
