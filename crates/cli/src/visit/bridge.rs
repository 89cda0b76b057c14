//! Carries a visitor's line to a run on another node of a pool.

use std::io;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use muster_launch::Door;
use muster_tree::{Event, Link, Tree};
use muster_wire::{Channel, Glimpse, Request};
use rustix::event::poll;
use serde::{Deserialize, Serialize};

use super::{Line, command_of};
use crate::hosts::Machines;

/// Nothing is read that would add to a queue of this length.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

/// Which runs a node is to look for.
#[derive(Serialize, Deserialize)]
pub struct Wanted {
    pub marks: Vec<u64>,
    pub process: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub process: u32,
    pub command: String,
}

impl Wanted {
    pub fn doors(&self) -> io::Result<Vec<Door>> {
        let mut doors = Door::all()?;
        doors.retain(|door| {
            self.marks.contains(&door.mark) && self.process.is_none_or(|it| it == door.process)
        });
        Ok(doors)
    }
}

impl Run {
    pub fn behind(door: &Door) -> Run {
        Run { process: door.process, command: command_of(door.process) }
    }
}

/// A line to the one run that `host` has found.
pub fn open(mut tree: Tree, machines: Machines, host: usize) -> Result<Line> {
    let (near, far) = UnixStream::pair()?;
    tree.send(host, &());
    std::thread::spawn(move || {
        muster_tree::block_signals();
        // The visitor learns of any failure as the end of its line.
        let _ = carry(&mut tree, host, Channel::new(far.into()));
        drop((tree, machines));
    });
    Ok(Channel::new(near.into()))
}

fn carry(tree: &mut Tree, host: usize, mut visitor: Channel<Glimpse, Request>) -> Result<()> {
    let mut is_over = false;
    loop {
        while let Some(event) = tree.wait_for_room::<Option<Glimpse>>()? {
            match event {
                Event::Answer(_, Some(glimpse)) => visitor.send(&glimpse),
                Event::Answer(from, None) | Event::Lost(from, _) => is_over |= from == host,
            }
        }
        visitor.flush();
        if is_over && visitor.backlog_bytes() == 0 {
            return Ok(());
        }
        let has_room = !is_over && visitor.backlog_bytes() < MAX_BACKLOG_BYTES;
        let interests = [visitor.interest()].into_iter().chain(has_room.then(|| tree.interest()));
        let _ = poll(&mut Vec::from_iter(interests), None);
        visitor.fill()?;
        while let Some(request) = visitor.receive()? {
            tree.send(host, &request);
        }
        if has_room {
            tree.fill()?;
        }
    }
}

/// A visited node's side. It runs as the user who asks, so it finds only that user's runs.
pub fn serve(link: &mut Link) -> Result<()> {
    let doors = link.receive::<Wanted>()?.doors()?;
    link.send(&Vec::from_iter(doors.iter().map(Run::behind)))?;
    // The visitor goes on with one node, and leaves the others.
    if link.receive::<()>().is_err() {
        return Ok(());
    }
    let mut run = doors.first().context("this node has no such run")?.call()?;
    loop {
        while let Some(request) = link.channel().receive_encoded()? {
            run.send_encoded(request);
        }
        run.flush();
        let has_room = run.backlog_bytes() < MAX_BACKLOG_BYTES;
        let interests = link.channel().interests(has_room).chain([run.interest()]);
        let _ = poll(&mut Vec::from_iter(interests), None);
        let is_over = run.fill().is_err();
        while let Some(glimpse) = run.receive()? {
            link.send(&Some(glimpse))?;
        }
        if is_over {
            return Ok(link.send(&None::<Glimpse>)?);
        }
        if has_room && link.channel().fill().is_err() {
            return Ok(());
        }
    }
}
