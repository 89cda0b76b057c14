//! Finds out which of a pool's nodes are there.

use std::time::{Duration, Instant};

use anyhow::Result;
use muster_pool::{Connection, FromDaemon, Pool, Post, ToDaemon};
use muster_sched::{Answer, Ask, Endpoint, NodeState, NodeView};

/// How long a daemon that is alive may take to answer, and then to call the manager.
pub const CALL_PATIENCE: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(1);

pub fn name_of(node: &NodeView) -> &str {
    &node.member.profile.endpoint.name
}

pub fn post_of(node: &NodeView) -> Post {
    let profile = &node.member.profile;
    Post { endpoint: profile.endpoint.clone(), login: profile.login.clone(), is_stray: false }
}

pub fn is_down(node: &NodeView) -> bool {
    node.state == NodeState::Down
}

/// Finds a node in the manager's list, which is in the order of their names.
pub fn find<'a>(nodes: &'a [NodeView], name: &str) -> Option<&'a NodeView> {
    nodes.binary_search_by_key(&name, name_of).ok().map(|position| &nodes[position])
}

pub fn list(manager: &mut Connection) -> Result<Vec<NodeView>> {
    match manager.ask(&Ask::Nodes)? {
        Answer::Nodes(nodes) => Ok(nodes),
        _ => Err(manager.unexpected().into()),
    }
}

/// The nodes, once they are as `awaited` or `patience` has run out.
pub fn list_when(
    manager: &mut Connection,
    patience: Duration,
    awaited: impl Fn(&[NodeView]) -> bool,
) -> Result<Vec<NodeView>> {
    let (deadline, mut pause) = (Instant::now() + patience, FIRST_PAUSE);
    loop {
        let nodes = list(manager)?;
        if awaited(&nodes) || deadline < Instant::now() {
            return Ok(nodes);
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(patience / 20);
    }
}

/// The nodes, after those that the manager misses have been told where it is.
pub fn rally(pool: &Pool, manager: &mut Connection) -> Result<Vec<NodeView>> {
    let missed = list(manager)?.into_iter().filter(is_down);
    let missed: Vec<Endpoint> = missed.map(|node| node.member.profile.endpoint).collect();
    let follow = ToDaemon::Follow(Box::new(pool.card.clone()));
    let answers = pool.call_nodes()?.ask(&missed, &follow, CALL_PATIENCE)?;
    list_when(manager, CALL_PATIENCE, |nodes| {
        let mut alive =
            missed.iter().zip(&answers).filter(|it| matches!(it.1, Ok(FromDaemon::Done)));
        !alive.any(|(endpoint, _)| find(nodes, &endpoint.name).is_some_and(is_down))
    })
}
