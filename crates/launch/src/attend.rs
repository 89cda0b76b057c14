//! A host's end of a job: it starts the agent, and passes messages between it and the tree.

use muster_job::{Placement, Program};
use muster_tree::Link;
use muster_wire::{Channel, Error, Order, Report, encode};
use rustix::event::poll;

/// The agent is not read while this much waits for the relay. It keeps its own queue short.
const MAX_BACKLOG_BYTES: usize = 256 << 10;

/// Runs this host's ranks of the job that [`run_on`](crate::run_on) starts, with `programs` in the
/// place of the controller's. It fails if the controller goes, or the agent dies.
///
/// # Safety
///
/// The process must have no other thread, since it forks.
pub unsafe fn attend(link: &mut Link, programs: Vec<Program>) -> Result<(), Error> {
    // SAFETY: the caller vouches for it.
    let (keeper, socket) = unsafe { muster_agent::fork_agent() }.map_err(Error::Socket)?;
    let outcome = shuttle(link, Channel::new(socket), programs);
    keeper.wait();
    if !outcome? {
        while link.receive::<Option<Order>>()?.is_some() {}
    }
    Ok(())
}

/// Returns when the agent has finished, and says whether the controller has too.
fn shuttle(
    link: &mut Link,
    mut agent: Channel<Order, Report>,
    programs: Vec<Program>,
) -> Result<bool, Error> {
    let Some(Order::Start(mut assignment)) = link.receive()? else { return Err(Error::Damaged) };
    let counts = assignment.ranks_per_host.iter().map(|&count| (String::new(), count));
    (assignment.ranks, assignment.programs) = (Placement::new(counts).ranks(link.host()), programs);
    agent.send(&Order::Start(assignment));

    let (relay, last_report) = (link.channel(), encode(&Report::Finished));
    loop {
        while let Some(body) = relay.receive_encoded()? {
            let Some(order) = muster_wire::decode(body)? else { return Ok(true) };
            agent.send(&order);
        }
        while let Some(report) = agent.receive_encoded()? {
            relay.send_encoded(report);
            if report == last_report {
                relay.flush();
                return Ok(false);
            }
        }
        agent.flush();
        relay.flush();
        let has_room = relay.backlog_bytes() < MAX_BACKLOG_BYTES;
        let mut interests: Vec<_> = agent.interests(has_room).chain([relay.interest()]).collect();
        let _ = poll(&mut interests, None);
        let is_ready = |back: usize| !interests[interests.len() - back].revents().is_empty();
        let (from_agent, from_relay) = (is_ready(2), is_ready(1));
        if from_relay {
            relay.fill()?;
        }
        if from_agent {
            agent.fill()?;
        }
    }
}
