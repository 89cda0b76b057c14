//! The bridge's loop, which moves frames both ways and never blocks.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;

use muster_wire::Channel;
use rustix::event::{PollFd, PollFlags};

use super::srun::{Srun, wait};
use crate::medium::{self, Line, MAX_BACKLOG_BYTES, Parcel, WINDOW_BYTES, Waiting};

/// The conversation with one node.
struct Node {
    task: u32,
    /// To the tree. `None` once either side has ended it.
    channel: Option<Channel<(), ()>>,
    /// The next frame for the node.
    head: Option<Vec<u8>>,
    sent_bytes: u64,
    /// What it has been sent and has not yet passed on.
    owed_bytes: usize,
    /// The start of a frame from the node.
    partial: Vec<u8>,
    has_ended: bool,
}

/// Returns when the controller has gone, or every conversation is over.
pub fn run(
    srun: &mut Srun,
    sockets: Vec<(u32, UnixStream)>,
    control: &UnixStream,
) -> io::Result<()> {
    let Some(input) = srun.input.take() else { return Ok(()) };
    let mut input = Channel::over_pipes(File::open("/dev/null")?.into(), input, Vec::new())?;
    let positions: HashMap<_, _> = sockets.iter().map(|(task, _)| *task).zip(0..).collect();
    let mut nodes: Vec<_> =
        sockets.into_iter().map(|(task, socket)| Node::new(task, socket)).collect();
    loop {
        send_parcels(&mut nodes, &mut input);
        nodes.iter_mut().for_each(Node::flush);
        if nodes.iter().all(|node| node.channel.is_none()) {
            return Ok(());
        }
        let hears_srun = nodes.iter().all(|node| node.backlog_bytes() < MAX_BACKLOG_BYTES);
        let (mut interests, mut owners) = (Vec::new(), Vec::new());
        for (position, node) in nodes.iter().enumerate() {
            interests.extend(node.channel.iter().flat_map(|it| it.interests(node.head.is_none())));
            owners.resize(interests.len(), position);
        }
        interests.push(PollFd::new(control, PollFlags::IN));
        interests.extend(input.write_interest());
        interests.extend(srun.interest().filter(|_| hears_srun));
        wait(&mut interests, None);
        if !interests[owners.len()].revents().is_empty() {
            return Ok(());
        }
        let ready = owners
            .into_iter()
            .zip(interests)
            .filter(|(_, it)| it.revents().intersects(!PollFlags::OUT));
        for position in Vec::from_iter(ready.map(|(position, _)| position)) {
            nodes[position].hear_tree(&mut input);
        }
        for (task, line) in if hears_srun { srun.hear() } else { Vec::new() } {
            positions
                .get(&task)
                .into_iter()
                .for_each(|&position: &usize| nodes[position].handle(&line));
        }
        if srun.interest().is_none() {
            nodes.iter_mut().for_each(|node| node.has_ended = true);
        }
    }
}

fn send_parcels(nodes: &mut [Node], input: &mut Channel<(), ()>) {
    loop {
        input.flush();
        nodes.iter_mut().for_each(Node::take_head);
        let open = nodes.iter().enumerate().filter(|(_, node)| node.owed_bytes < WINDOW_BYTES);
        let waiting = open.filter_map(|(position, node)| {
            Some(Waiting {
                node: position,
                frame: node.head.as_ref()?,
                sent_bytes: node.sent_bytes,
            })
        });
        if input.backlog_bytes() >= MAX_BACKLOG_BYTES {
            return;
        }
        let group = medium::next_group(&Vec::from_iter(waiting));
        let Some(frame) = group.first().and_then(|&first| nodes[first].head.take()) else { return };
        let tasks = group.iter().map(|&position| nodes[position].task).collect();
        input.send_any(&Parcel { tasks, frame: Some(&frame) });
        for position in group {
            let node = &mut nodes[position];
            node.head = None;
            node.sent_bytes += frame.len() as u64;
            node.owed_bytes += frame.len();
        }
    }
}

impl Node {
    fn new(task: u32, socket: UnixStream) -> Node {
        let channel = Some(Channel::new(socket.into()));
        let partial = Vec::new();
        Node { task, channel, head: None, sent_bytes: 0, owed_bytes: 0, partial, has_ended: false }
    }

    fn backlog_bytes(&self) -> usize {
        self.channel.as_ref().map_or(0, Channel::backlog_bytes)
    }

    fn flush(&mut self) {
        self.channel.iter_mut().for_each(Channel::flush);
        if self.has_ended && self.backlog_bytes() == 0 {
            (self.channel, self.head) = (None, None);
        }
    }

    fn take_head(&mut self) {
        if let Some(channel) = self.channel.as_mut().filter(|_| self.head.is_none()) {
            self.head = channel.receive_encoded().ok().flatten().map(<[u8]>::to_vec);
        }
    }

    fn hear_tree(&mut self, input: &mut Channel<(), ()>) {
        if self.channel.as_mut().is_some_and(|channel| channel.fill().is_err()) {
            (self.channel, self.head) = (None, None);
            input.send_any(&Parcel { tasks: vec![self.task], frame: None });
        }
    }

    fn handle(&mut self, line: &Line) {
        let Some(channel) = &mut self.channel else { return };
        match line {
            Line::Piece { bytes, is_last } => {
                self.partial.extend(bytes);
                if *is_last {
                    channel.send_encoded(&std::mem::take(&mut self.partial));
                }
            }
            Line::Taken(bytes) => self.owed_bytes = self.owed_bytes.saturating_sub(*bytes),
            Line::Said(words) => self.has_ended |= words == "ended",
        }
    }
}
