//! What the threads leave for each other, and what each part of a call does with that.

use muster_trace::{Act, Part, Pattern};

use super::channels::{Channels, Found, Key};
use super::gatherings::Gatherings;
use super::order::Order;
use super::state::{Arrival, State};
use super::{Message, Observer, PROMPT_NS, Repairs, WaitKind};
use crate::Run;

pub struct Exchange<'a> {
    pub run: &'a Run<'a>,
    pub order: Order,
    pub channels: Channels,
    pub gatherings: Gatherings,
    /// Each rank's latest call that was ready to receive from any sender, or with any tag.
    pub receivers: Vec<Option<Arrival>>,
    pub woken: Vec<usize>,
    pub message_count: u64,
    /// How long a call is held up for what must come before its end, and for what may.
    pub patience_ns: (i64, i64),
    pub repairs: Repairs,
}

impl Exchange<'_> {
    /// Says whether any part has something to do at the call's end.
    #[inline(always)]
    pub fn start_all(
        &mut self,
        state: &State,
        parts: &[Part],
        observer: &mut impl Observer,
    ) -> bool {
        parts.iter().fold(false, |may_wait, part| self.start(state, part, observer) | may_wait)
    }

    #[inline(always)]
    fn start(&mut self, state: &State, part: &Part, observer: &mut impl Observer) -> bool {
        match part.act {
            Act::FinishReceive | Act::Probe | Act::FinishCollective => return true,
            Act::FinishSend => return state.is_slow(),
            _ => {}
        }
        let Some((communicator, peer)) = self.run.ends_of(state.process, part) else {
            return false;
        };
        let own = state.process.rank;
        match (part.act, peer) {
            (Act::Send | Act::StartSend | Act::SkippedSends, Some(peer)) => {
                let channel = self.channels.get(Key::new(communicator, own, peer, part.tag));
                if part.act == Act::SkippedSends {
                    channel.sent_count = channel.sent_count.wrapping_add(part.bytes);
                } else {
                    channel.send(state.arrival(), part.bytes, self.message_count);
                    observer.sent(state.thread, self.message_count);
                    self.message_count += 1;
                }
                if !channel.waiters.is_empty() {
                    self.woken.append(&mut channel.waiters);
                }
                part.act == Act::Send && state.is_slow()
            }
            (Act::Receive | Act::StartReceive, _) => {
                let place = match peer.filter(|_| part.tag >= 0) {
                    Some(peer) => {
                        &mut self.channels.get(Key::new(communicator, peer, own, part.tag)).receiver
                    }
                    None => &mut self.receivers[own as usize],
                };
                *place = Some(state.arrival());
                part.act == Act::Receive
            }
            (Act::SkippedReceives, Some(peer)) => {
                let channel = self.channels.get(Key::new(communicator, peer, own, part.tag));
                channel.received_count = channel.received_count.wrapping_add(part.bytes);
                false
            }
            (Act::Collective | Act::StartCollective, root) => {
                let [one, other] =
                    self.run.communicators[communicator as usize].groups.map(|it| it as usize);
                let member_count = self.run.groups[one].len()
                    + if one == other { 0 } else { self.run.groups[other].len() };
                let (key, is_root) = (
                    (communicator, self.gatherings.count(communicator, own, 1)),
                    root == Some(own),
                );
                let gathering = self.gatherings.arrive(key, member_count, state.arrival(), is_root);
                if is_root || gathering.missing_count == 0 {
                    self.woken.append(&mut gathering.waiters);
                }
                part.act == Act::Collective
            }
            (Act::SkippedCollectives, _) => {
                self.gatherings.count(communicator, own, part.bytes);
                false
            }
            _ => false,
        }
    }

    /// An error is how long the thread is to be held up.
    #[inline(always)]
    pub fn end(&mut self, state: &mut State, part: &Part, is_final: bool) -> Result<(), i64> {
        let Some((communicator, peer)) = self.run.ends_of(state.process, part) else {
            return Ok(());
        };
        let own = state.process.rank;
        match (part.act, peer) {
            (Act::Send | Act::FinishSend, Some(peer)) if state.is_slow() => {
                let named = self.channels.get(Key::new(communicator, own, peer, part.tag)).receiver;
                let receivers = named.into_iter().chain(self.receivers[peer as usize]);
                if let Some(receiver) = receivers
                    .filter(|it| it.time_ns <= state.end_ns + PROMPT_NS)
                    .max_by_key(|it| it.time_ns)
                {
                    state.note(WaitKind::LateReceiver, receiver);
                }
            }
            (Act::Receive | Act::FinishReceive | Act::Probe, Some(peer)) => {
                let (channel, takes) = (
                    self.channels.get(Key::new(communicator, peer, own, part.tag)),
                    part.act != Act::Probe,
                );
                match channel.next() {
                    Found::NotYet if !is_final => {
                        channel.waiters.push(state.thread);
                        return Err(self.patience_ns.0);
                    }
                    Found::Sent(sent) => {
                        state.follow(WaitKind::LateSender, sent.arrival, &mut self.repairs);
                        state.received.extend(takes.then_some(Message {
                            id: sent.id,
                            sender: sent.arrival.thread as usize,
                            receiver: state.thread,
                            communicator,
                            tag: part.tag,
                            bytes: sent.bytes,
                            sent_ns: sent.arrival.time_ns,
                            received_ns: 0,
                        }));
                    }
                    Found::NotYet | Found::Unrecorded => {
                        channel.waiters.retain(|&it| it != state.thread);
                        self.repairs.unpaired_count += u64::from(takes);
                    }
                }
                channel.received_count = channel.received_count.wrapping_add(takes.into());
            }
            (Act::Collective | Act::FinishCollective, root) => {
                let age = u64::from(part.tag as u32 >> 2);
                let key = (
                    communicator,
                    self.gatherings.count(communicator, own, 0).wrapping_sub(age + 1),
                );
                let Some(gathering) = self.gatherings.get(key) else { return Ok(()) };
                let all = (gathering.missing_count == 0).then_some(gathering.latest);
                let (awaited, must) = match part.pattern() {
                    Pattern::FromRoot => (gathering.root, true),
                    Pattern::ToRoot => (all, root == Some(own)),
                    pattern => (all, pattern == Pattern::All),
                };
                match awaited {
                    None if !is_final => {
                        gathering.waiters.push(state.thread);
                        return Err(if must { self.patience_ns.0 } else { self.patience_ns.1 });
                    }
                    Some(other) if must => {
                        state.follow(WaitKind::Collective, other, &mut self.repairs)
                    }
                    // Who has come after its end, even by the clocks' error, did not keep it.
                    _ if gathering.latest.time_ns > state.end_ns + self.patience_ns.1 => {}
                    _ => state.note(WaitKind::Collective, gathering.latest),
                }
                self.gatherings.leave(key);
            }
            _ => {}
        }
        Ok(())
    }
}
