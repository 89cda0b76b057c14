//! Carries a tree's sockets to the wardens, encrypted, on a thread of the tree's top relay.
//!
//! That is not the controller, which may block or be stopped while heartbeats must go on.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use muster_seal::{Credential, Event, Number, Pump, Switchboard};
use muster_tree::{Settings, Tree};
use rustix::event::poll;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use crate::client::CALL_PATIENCE;
use crate::{BRIDGE_WORD, Error, doors};

const RECALL_PAUSE: Duration = Duration::from_millis(50);

/// The way to a relay on one node.
#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    /// Best first.
    pub addresses: Vec<SocketAddr>,
    pub ticket: Credential,
}

/// The controller's side. One file in memory takes the calls there, and brings back why one failed.
pub fn grow(calls: Vec<Call>, settings: &Settings) -> Result<Tree, Error> {
    let (mut orders, mut sockets, mut extras) = (Vec::new(), Vec::new(), Vec::new());
    for call in calls {
        let (near, far) = UnixStream::pair()?;
        sockets.push((call.name.clone(), near.into()));
        orders.push((call, far.as_raw_fd()));
        extras.push(far.into());
    }
    let slate = memfd_create("muster", MemfdFlags::CLOEXEC).map_err(io::Error::from)?;
    let mut own = File::from(slate.try_clone()?);
    let orders = serde_json::to_vec(&orders).map_err(io::Error::from)?;
    own.write_all_at(&orders, 0)?;
    let mut top = muster_tree::own_binary(BRIDGE_WORD);
    top.arg(slate.as_raw_fd().to_string());
    extras.push(slate);
    Tree::over_with(top, extras, sockets, settings).or_else(|error| {
        let mut complaint = String::new();
        own.seek(io::SeekFrom::Start(orders.len() as u64))?;
        own.read_to_string(&mut complaint)?;
        Err(if complaint.is_empty() { error.into() } else { Error::Unreachable(complaint) })
    })
}

pub fn run(slate: RawFd) -> io::Result<()> {
    muster_tree::block_signals();
    let (mut slate, mut orders) = (File::from(muster_tree::adopt(slate)), Vec::new());
    slate.read_to_end(&mut orders)?;
    let orders = serde_json::from_slice(&orders)?;
    std::thread::Builder::new().spawn(move || connect(orders, &mut slate).map(carry))?;
    muster_tree::be_top_relay()
}

/// Gives a pump for each call that succeeds. Only the node's daemon can put a call through to the
/// warden, so one that is restarting is waited for.
fn connect(orders: Vec<(Call, RawFd)>, slate: &mut File) -> io::Result<Vec<Pump>> {
    let (mut board, deadline) = (Switchboard::new(None)?, Instant::now() + CALL_PATIENCE);
    let adopt = |(call, number)| (call, muster_tree::adopt(number));
    let (mut due, mut pumps) =
        (Vec::<(Call, OwnedFd)>::from_iter(orders.into_iter().map(adopt)), Vec::new());
    loop {
        let mut calling = HashMap::new();
        for (call, socket) in due.drain(..) {
            let number = |&address| Number {
                address,
                door: doors::RELAY,
                callee: call.name.clone(),
                head_start: doors::ADDRESS_HEAD_START,
            };
            let numbers = call.addresses.iter().map(number).collect();
            calling.insert(board.dial(numbers, call.ticket.clone(), CALL_PATIENCE), (call, socket));
        }
        while !calling.is_empty() {
            board.wait(Vec::new(), None);
            for event in board.events() {
                match event {
                    Event::Answered(line, _) => {
                        // The pass goes now, so that the warden need not wait for the other nodes.
                        board.flush();
                        let ends = board.take(line).zip(calling.remove(&line));
                        pumps.extend(ends.map(|(link, (_, socket))| Pump::new(link, socket)));
                    }
                    Event::Closed(line, _) => due.extend(calling.remove(&line)),
                    _ => {}
                }
            }
        }
        match due.first() {
            Some(_) if Instant::now() < deadline => std::thread::sleep(RECALL_PAUSE),
            Some((Call { name, .. }, _)) => {
                // This comes before the sockets close, which is how the controller learns of it.
                write!(
                    slate,
                    "cannot reach the job on {name}\n  \
                     its daemon may have stopped just now; `muster nodes` shows whether it is back"
                )?;
                return Ok(pumps);
            }
            None => return Ok(pumps),
        }
    }
}

fn carry(mut pumps: Vec<Pump>) {
    while !pumps.is_empty() {
        let (mut owners, mut interests) = (Vec::new(), Vec::new());
        for (position, pump) in pumps.iter().enumerate() {
            interests.extend(pump.interests());
            owners.resize(interests.len(), position);
        }
        // After an interruption nothing is ready, and the loop comes back.
        let _ = poll(&mut interests, None);
        let ready = owners.into_iter().zip(interests).filter(|(_, it)| !it.revents().is_empty());
        let mut ready = Vec::from_iter(ready.map(|(owner, _)| owner));
        ready.dedup();
        for position in ready.into_iter().rev() {
            if !pumps[position].turn() {
                pumps.swap_remove(position);
            }
        }
    }
}
