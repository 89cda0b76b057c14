//! A target's side of the commands that it is sent. It carries them out one at a time, so it holds
//! the memory of only one, and their order is kept.

use super::piece::{Action, Piece};
use super::spot::Spot;
use super::wire::{Command, ENCLOSED_BYTES, Tag};
use super::{Epoch, LockKind, Window};
use crate::comm::Channel;
use crate::region::Region;
use crate::{Source, Status};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

pub struct Service {
    window: Rc<Window>,
    /// Origins that wait for a lock.
    line: VecDeque<(usize, LockKind)>,
    /// Origins that have yet to be told that a command was refused.
    refused: BTreeSet<usize>,
}

impl Service {
    pub fn start(window: &Rc<Window>) {
        let service =
            Self { window: Rc::clone(window), line: VecDeque::new(), refused: BTreeSet::new() };
        window.runtime().serve(service.run());
    }

    async fn run(mut self) {
        while let Some((origin, message)) = self.next_message().await {
            let mut rest = message.bytes().expect("it is scratch");
            let (command, piece) = Command::decode(&mut rest).expect("a command was overwritten");
            let control = self.window.own_control();
            match command {
                Command::Access(action) => {
                    let enclosed = message.slice(message.len() - rest.len()..message.len());
                    self.access(origin, action, &piece, enclosed).await;
                }
                Command::Confirm => self.answer(origin, &one_byte()).await,
                Command::LockPolitely if !control.writers_waiting.is_zero() => {
                    self.window.notify(origin, Tag::Grant, &Region::EMPTY);
                }
                Command::LockPolitely => self.line_up(origin, LockKind::Shared),
                Command::Lock(kind) => self.line_up(origin, kind),
                Command::Unlock(kind) => {
                    control.unlock(kind);
                    self.grant_after_neighbours();
                    self.answer(origin, &one_byte()).await;
                }
                Command::Retry => self.grant(),
            }
        }
    }

    /// Gives nothing once the window is freed.
    async fn next_message(&self) -> Option<(usize, Region)> {
        let (window, mut found) = (&self.window, None);
        let selector = window.comm.selector(Channel::User, None, Tag::Command as i32);
        let has_news = || {
            found = window.runtime().engine().probe(selector.pattern);
            found.is_some() || window.epoch.get() == Epoch::Freed
        };
        window.runtime().until(has_news).await;
        let Status { source: Source::Rank(origin), bytes, .. } = found? else { return None };
        let message = Region::scratch(bytes);
        self.receive(origin as usize, Tag::Command, &message).await;
        Some((origin as usize, message))
    }

    async fn access(&mut self, origin: usize, action: Action, piece: &Piece, mut operand: Region) {
        let window = &*self.window;
        let is_exposed = window.check_exposed(window.comm.rank() as usize, piece).is_ok();
        // SAFETY: that has just been checked.
        let spot = is_exposed.then(|| unsafe { Spot::new(None, window.own().mapped.get(), piece) });
        let in_place = spot.as_ref().and_then(Spot::region);
        let operand_bytes = action.operand_bytes(piece.bytes);
        if operand_bytes > ENCLOSED_BYTES {
            if let (Action::Put, Some(memory)) = (action, &in_place) {
                return self.receive(origin, Tag::Operand, memory).await;
            }
            operand = Region::scratch(operand_bytes);
            self.receive(origin, Tag::Operand, &operand).await;
        }
        if let (Action::Get, Some(memory)) = (action, &in_place) {
            return self.answer(origin, memory).await;
        }
        let result = if action.has_result() { Region::scratch(piece.bytes) } else { Region::EMPTY };
        if spot
            .is_none_or(|spot| spot.apply(window.own_control(), action, &operand, &result).is_err())
        {
            self.refused.insert(origin);
        }
        if action.has_result() {
            self.answer(origin, &result).await;
        }
    }

    async fn receive(&self, origin: usize, tag: Tag, room: &Region) {
        let transfer = self.window.start_receive(origin, tag, room.clone());
        self.window.runtime().ended(transfer).await.expect("the room was made for the message");
    }

    async fn answer(&mut self, origin: usize, answer: &Region) {
        let answer = if self.refused.remove(&origin) { &Region::EMPTY } else { answer };
        if let Some(transfer) = self.window.start_send(origin, Tag::Answer, answer) {
            self.window.runtime().ended(transfer).await.expect("a send cannot fail");
        }
    }

    fn line_up(&mut self, origin: usize, kind: LockKind) {
        let control = self.window.own_control();
        control.writers_waiting.add((kind == LockKind::Exclusive).into());
        control.set_watched(true);
        self.line.push_back((origin, kind));
        self.grant_after_neighbours();
    }

    /// A line that is never empty would starve a waiting neighbour. That one sends a retry once it has the lock.
    fn grant_after_neighbours(&mut self) {
        let control = self.window.own_control();
        if control.neighbours_waiting.is_zero() || !control.is_unlocked() {
            self.grant();
        }
    }

    fn grant(&mut self) {
        let control = self.window.own_control();
        self.line.retain(|&(origin, kind)| {
            let is_granted = control.try_lock(kind);
            if is_granted {
                control.writers_waiting.add(-i32::from(kind == LockKind::Exclusive));
                self.window.notify(origin, Tag::Grant, &one_byte());
            }
            !is_granted
        });
        control.set_watched(!self.line.is_empty());
    }
}

fn one_byte() -> Region {
    let byte = Region::scratch(1);
    byte.write(0, &[1]);
    byte
}
