//! One process's table and tickets, and what each of its steps means for its world.

use std::rc::Rc;

use muster_check_steps::{
    ANY, Amounts, Collective, Direction, ENTRY_COUNT, Ending, Message, Payload, Remark, Step,
};

use crate::finding::{Deed, Problem};
use crate::ledger::Ledger;
use crate::messages::{Envelope, Half, Stage};
use crate::replay::{Need, Slack, Wait};
use crate::world::World;

/// Stands for a site that was never told of.
const NO_CALL: u32 = u32::MAX;

/// Sites and patterns in here are the ledger's numbers.
#[derive(Clone, Default)]
enum Entry {
    #[default]
    Empty,
    /// With its channel and the epoch of that.
    Message(Message, Envelope, (u32, u32)),
    Collective(Rc<Collective>, u32),
    Request(u32),
}

#[derive(Clone, Copy)]
struct Ticket {
    call: u32,
    is_blocking: bool,
    work: Work,
}

#[derive(Clone, Copy)]
enum Work {
    Message { half: u32, direction: Direction, has_rivals: bool },
    Collective(Need),
    Other,
}

#[derive(Default)]
pub struct Process {
    pub rank: u32,
    calls: Vec<u32>,
    patterns: Vec<u32>,
    entries: Vec<Entry>,
    tickets: Vec<Option<Ticket>>,
    completing_call: u32,
    /// How many receives are under way that any of several senders could end.
    rivalled_count: u32,
    has_sent_to_itself: bool,
    /// Whether its further steps mean nothing.
    pub is_lost: bool,
}

impl Process {
    pub fn add_site(&mut self, call: u32) {
        self.calls.push(call);
    }

    /// The calls that started its unfinished requests.
    pub fn open_requests(&self) -> impl Iterator<Item = u32> {
        self.tickets.iter().flatten().filter(|it| !it.is_blocking).map(|it| it.call)
    }

    /// Gives `None` if it makes no sense. A program may have scribbled over its ring.
    #[inline(always)]
    pub fn take(&mut self, step: Step, world: &mut World, ledger: &mut Ledger) -> Option<()> {
        match step {
            Step::Start { ticket, entry } => {
                let started = self.start(entry, world)?;
                ledger.operation_count += 1;
                if self.tickets.len() <= ticket as usize {
                    self.tickets.resize(ticket as usize + 1, None);
                }
                self.tickets[ticket as usize] = Some(started);
            }
            Step::End { ticket, ending } => {
                let ticket = self.tickets.get_mut(ticket as usize)?.take()?;
                self.end(ticket, ending, world);
            }
            Step::At(site) => self.completing_call = self.call(site),
            Step::Matched { ticket, source, tag } => {
                let half = self.half(ticket).filter(|_| world.has_rank(source) && tag >= 0)?;
                if let Some(envelope) =
                    world.messages.envelope(self.rank, half).filter(|it| it.is_open())
                {
                    (envelope.source, envelope.tag) = (source, tag);
                }
            }
            Step::Message { entry, message } => self.define_message(entry, message, world)?,
            Step::Remark(remark) => self.heed(*remark, world, ledger)?,
        }
        Some(())
    }

    #[inline(always)]
    fn start(&mut self, entry: u32, world: &mut World) -> Option<Ticket> {
        let position = world.replay.position(self.rank);
        Some(match self.entries.get_mut(entry as usize)? {
            Entry::Message(message, envelope, (channel, epoch)) => {
                let Message { site: call, direction, is_blocking, payload, .. } = *message;
                let is_peek = direction == Direction::Peek;
                let is_receive = is_peek || direction == Direction::Receive;
                let has_rivals =
                    message.has_rivals || (self.has_sent_to_itself && message.peer == ANY);
                self.rivalled_count += u32::from(has_rivals);
                let (messages, stage) = (&mut world.messages, Stage::Started);
                let half = Half {
                    call,
                    payload,
                    position,
                    wait_position: None,
                    stage,
                    is_peek,
                    channel: Err(0),
                };
                let half = if is_receive && messages.must_hold(envelope) {
                    messages.hold(half, *envelope)
                } else {
                    if *epoch != messages.epoch {
                        (*channel, *epoch) = (messages.channel(*envelope), messages.epoch);
                    }
                    messages.add(Half { channel: Ok(*channel), ..half }, is_receive)
                };
                Ticket { call, is_blocking, work: Work::Message { half, direction, has_rivals } }
            }
            Entry::Collective(call, slot) => {
                let work = Work::Collective(world.rounds.add(*slot, call, position));
                Ticket { call: call.site, is_blocking: call.is_blocking, work }
            }
            Entry::Request(call) => Ticket { call: *call, is_blocking: false, work: Work::Other },
            Entry::Empty => return None,
        })
    }

    #[inline(always)]
    fn end(
        &mut self,
        Ticket { call, is_blocking, work }: Ticket,
        ending: Ending,
        world: &mut World,
    ) {
        let is_waited = matches!(ending, Ending::Awaited | Ending::Chosen);
        // An open receive could take any message that the replay holds back.
        let is_choice = ending == Ending::Chosen || self.rivalled_count > 0;
        let calls = [call, if is_blocking { call } else { self.completing_call }];
        let (need, slack) = match work {
            Work::Message { half, direction, has_rivals } => {
                self.rivalled_count -= u32::from(has_rivals);
                let is_waited = is_waited && direction != Direction::LocalSend;
                let position = is_waited.then(|| world.replay.position(self.rank));
                let stage = match ending {
                    Ending::Withdrawn => Stage::Withdrawn,
                    Ending::Lost => {
                        let envelope = world.messages.envelope(self.rank, half).copied();
                        envelope.into_iter().for_each(|it| world.doubt(&it));
                        Stage::Withdrawn
                    }
                    _ => Stage::Ended,
                };
                if !(world.messages.end(half, stage, position) && is_waited) {
                    return;
                }
                let may_be_buffered = direction == Direction::Send;
                (Need::Unknown, if may_be_buffered { Slack::Buffering } else { Slack::None })
            }
            Work::Collective(need) if is_waited => (need, Slack::LooseCollective),
            // The others may have made the call that this one was refused.
            Work::Collective(Need::Round { slot, .. }) if ending != Ending::Freed => {
                return world.rounds.give_up(slot);
            }
            _ => return,
        };
        world.replay.push(self.rank, Wait { need, calls, slack, is_choice });
    }

    #[inline]
    fn define_message(&mut self, entry: u32, message: Message, world: &mut World) -> Option<()> {
        let Message { communicator, peer, tag, direction, .. } = message;
        let own = self.rank as i32;
        let is_receive = matches!(direction, Direction::Receive | Direction::Peek);
        let (source, target) = if is_receive { (peer, own) } else { (own, peer) };
        (world.has_rank(peer) || (is_receive && peer == ANY)).then_some(())?;
        self.has_sent_to_itself |= source == target;
        world.ranks[self.rank as usize].has_probed |= direction == Direction::Peek;
        let message = Message {
            site: self.call(message.site),
            payload: self.payload(message.payload),
            ..message
        };
        self.define(
            entry,
            Entry::Message(message, Envelope { communicator, source, target, tag }, (0, 0)),
        )
    }

    #[inline]
    fn define(&mut self, position: u32, entry: Entry) -> Option<()> {
        if self.entries.is_empty() {
            self.entries.resize(ENTRY_COUNT as usize, Entry::Empty);
        }
        self.entries.get_mut(position as usize).map(|place| *place = entry)
    }

    #[inline(never)]
    fn heed(&mut self, remark: Remark, world: &mut World, ledger: &mut Ledger) -> Option<()> {
        let own = world.id(self.rank);
        match remark {
            Remark::Joined { .. } | Remark::Overwhelmed => return None,
            Remark::Threaded => {
                world.ranks[self.rank as usize].is_threaded = true;
                world.replay.exempt(self.rank);
            }
            Remark::Pattern(pattern) => self.patterns.push(ledger.number_pattern(pattern)),
            Remark::Entered(seat) => {
                (seat.size as usize <= world.ranks.len())
                    .then(|| world.rounds.enter(self.rank, seat))?;
            }
            Remark::Left(communicator) => world.rounds.leave(communicator),
            Remark::Unsure(communicator) => world.doubt_all_of(communicator),
            Remark::Collective { entry, mut collective } => {
                collective.site = self.call(collective.site);
                for amounts in [&mut collective.sent, &mut collective.received] {
                    match amounts {
                        Amounts::None => {}
                        Amounts::Each(it) => *it = self.payload(*it),
                        Amounts::PerPeer(all) => {
                            all.iter_mut().for_each(|it| *it = self.payload(*it))
                        }
                    }
                }
                let slot = world.rounds.slot(collective.communicator)?;
                self.define(entry, Entry::Collective(Rc::new(collective), slot))?;
            }
            Remark::Request { entry, site } => {
                self.define(entry, Entry::Request(self.call(site)))?
            }
            Remark::Claimed { ticket, site, payload } => {
                let (half, call) = (world.messages.half(self.half(ticket)?), self.call(site));
                (half.call, half.payload) = (call, self.payload(payload));
                self.tickets[ticket as usize].as_mut()?.call = call;
            }
            Remark::Changed { started, ended } => {
                let deeds = [(started, Deed::Reads), (ended, Deed::Completes)];
                ledger.note(
                    Problem::BufferChanged,
                    deeds.map(|(site, it)| (own, self.call(site), it)),
                );
            }
            Remark::Shared(users) => {
                let deed = |writes| if writes { Deed::Writes } else { Deed::Reads };
                ledger.note(
                    Problem::BufferShared,
                    users.map(|(site, it)| (own, self.call(site), deed(it))),
                );
            }
            Remark::Finalizing(site) => {
                world.ranks[self.rank as usize].finalized = site.map(|it| self.call(it));
            }
        }
        Some(())
    }

    #[inline]
    fn half(&self, ticket: u32) -> Option<u32> {
        match self.tickets.get(ticket as usize)?.as_ref()?.work {
            Work::Message { half, .. } => Some(half),
            _ => None,
        }
    }

    #[inline]
    fn call(&self, site: u32) -> u32 {
        self.calls.get(site as usize).copied().unwrap_or(NO_CALL)
    }

    #[inline]
    fn payload(&self, payload: Payload) -> Payload {
        let pattern = self.patterns.get(payload.pattern as usize);
        pattern.map_or(Payload::UNKNOWN, |&pattern| Payload { pattern, ..payload })
    }
}
