//! One process's table and tickets, and what each of its steps means for its world.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use muster_check_steps::{
    ANY, Amounts, Collective, Direction, ENTRY_COUNT, Ending, Message, Payload, Remark, Step,
};

use crate::finding::{Deed, Problem};
use crate::ledger::Ledger;
use crate::messages::{Envelope, Half, Spot, Stage};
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

#[derive(Clone, Copy, Default)]
struct Ticket {
    call: u32,
    is_blocking: bool,
    has_rivals: bool,
    direction: Direction,
    work: Work,
}

#[derive(Clone, Copy, Default)]
enum Work {
    #[default]
    None,
    Message(Spot),
    Round {
        slot: u32,
        round: u64,
    },
    Other,
}

#[derive(Default)]
pub struct Process {
    pub rank: u32,
    calls: Vec<u32>,
    patterns: Vec<u32>,
    entries: Vec<Entry>,
    tickets: Vec<Ticket>,
    completing_call: u32,
    /// How many receives are under way that any of several senders could end.
    rivalled_count: u32,
    has_sent_to_itself: bool,
    /// How many steps have changed its table, or have told of something rare.
    news_count: u64,
    /// Whether its further steps mean nothing.
    pub is_lost: bool,
}

impl Process {
    pub fn add_site(&mut self, call: u32) {
        self.calls.push(call);
    }

    /// The calls that started its unfinished requests.
    pub fn open_requests(&self) -> impl Iterator<Item = u32> {
        let is_open = |it: &&Ticket| !it.is_blocking && !matches!(it.work, Work::None);
        self.tickets.iter().filter(is_open).map(|it| it.call)
    }

    pub fn digest(&self, world: &World, hasher: &mut impl Hasher) {
        (self.news_count, self.completing_call, self.is_lost).hash(hasher);
        for (number, &Ticket { call, is_blocking, has_rivals, direction, work }) in
            self.tickets.iter().enumerate()
        {
            match work {
                Work::None => continue,
                Work::Message(spot) => {
                    (0, world.messages.distance(self.rank, spot), has_rivals, direction as u8)
                        .hash(hasher)
                }
                Work::Round { slot, round } => {
                    (1, slot, world.rounds.distance(slot, round)).hash(hasher)
                }
                Work::Other => 2.hash(hasher),
            }
            (number, call, is_blocking).hash(hasher);
        }
    }

    /// For a receive under way that has joined its channel.
    pub fn follow_move(&mut self, ticket: u32, spot: Spot) {
        self.tickets[ticket as usize].work = Work::Message(spot);
    }

    /// Gives `None` if it makes no sense. A program may have scribbled over its ring.
    #[inline(always)]
    pub fn take(&mut self, step: Step, world: &mut World, ledger: &mut Ledger) -> Option<()> {
        match step {
            Step::Start { ticket, entry } => self.start(ticket, entry, world)?,
            Step::End { ticket, ending } => self.end(ticket, ending, world)?,
            Step::At(site) => self.completing_call = self.call(site),
            Step::Matched { ticket, source, tag } => {
                let spot = self.spot(ticket).filter(|_| world.has_rank(source) && tag >= 0)?;
                if let Some((_, envelope)) =
                    world.messages.find(self.rank, spot).filter(|it| it.1.is_open())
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
    fn start(&mut self, number: u32, entry: u32, world: &mut World) -> Option<()> {
        if self.tickets.len() <= number as usize {
            self.tickets.resize(number as usize + 1, Ticket::default());
        }
        let (ticket, position) =
            (&mut self.tickets[number as usize], world.replay.position(self.rank));
        match self.entries.get_mut(entry as usize)? {
            Entry::Message(message, envelope, (channel, epoch)) => {
                let Message { site: call, direction, is_blocking, payload, .. } = *message;
                let (messages, is_peek) = (&mut world.messages, direction == Direction::Peek);
                let is_receive = is_peek || direction == Direction::Receive;
                let half = Half {
                    payload,
                    position,
                    wait_position: 0,
                    call,
                    stage: Stage::Started,
                    is_peek,
                };
                let (spot, has_rivals) = if is_receive && messages.must_hold(envelope) {
                    let has_rivals =
                        message.has_rivals || (self.has_sent_to_itself && message.peer == ANY);
                    self.rivalled_count += u32::from(has_rivals);
                    (messages.hold(half, *envelope, number), has_rivals)
                } else {
                    if *epoch != messages.epoch {
                        (*channel, *epoch) = (messages.channel(*envelope), messages.epoch);
                    }
                    (messages.add(*channel, half, is_receive), false)
                };
                *ticket =
                    Ticket { call, is_blocking, has_rivals, direction, work: Work::Message(spot) };
            }
            Entry::Collective(call, slot) => {
                let round = world.rounds.add(*slot, call, position);
                (ticket.call, ticket.is_blocking) = (call.site, call.is_blocking);
                ticket.work = round.map_or(Work::Other, |round| Work::Round { slot: *slot, round });
            }
            Entry::Request(call) => {
                *ticket = Ticket { call: *call, work: Work::Other, ..Ticket::default() }
            }
            Entry::Empty => return None,
        }
        Some(())
    }

    #[inline(always)]
    fn end(&mut self, number: u32, ending: Ending, world: &mut World) -> Option<()> {
        let (ticket, rank) = (self.tickets.get_mut(number as usize)?, self.rank);
        let is_waited = matches!(ending, Ending::Awaited | Ending::Chosen);
        // An open receive could take any message that the replay holds back.
        let is_choice = ending == Ending::Chosen || self.rivalled_count > 0;
        let calls =
            [ticket.call, if ticket.is_blocking { ticket.call } else { self.completing_call }];
        match ticket.work {
            Work::Message(spot) => {
                self.rivalled_count -= u32::from(ticket.has_rivals);
                let stage = match ending {
                    _ if is_waited && ticket.direction != Direction::LocalSend => Stage::Awaited,
                    Ending::Withdrawn => Stage::Withdrawn,
                    Ending::Lost => {
                        let envelope = world.messages.find(rank, spot).map(|it| *it.1);
                        envelope.into_iter().for_each(|it| world.doubt(&it));
                        Stage::Withdrawn
                    }
                    _ => Stage::Ended,
                };
                if world.messages.end(rank, spot, stage, world.replay.position(rank))
                    && stage == Stage::Awaited
                {
                    let slack = if ticket.direction == Direction::Send {
                        Slack::Buffering
                    } else {
                        Slack::None
                    };
                    world.replay.push(rank, Wait { need: Need::Unknown, calls, slack, is_choice });
                }
            }
            Work::Round { slot, round } if is_waited => {
                let (need, slack) = (Need::Round { slot, round }, Slack::LooseCollective);
                world.replay.push(rank, Wait { need, calls, slack, is_choice });
            }
            // The others may have made the call that this one was refused.
            Work::Round { slot, .. } if ending != Ending::Freed => world.rounds.give_up(slot),
            Work::None => return None,
            _ => {}
        }
        ticket.work = Work::None;
        Some(())
    }

    #[inline]
    fn define_message(&mut self, entry: u32, message: Message, world: &mut World) -> Option<()> {
        let Message { communicator, peer, tag, direction, .. } = message;
        let own = self.rank as i32;
        self.news_count += 1;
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

    #[inline(always)]
    fn define(&mut self, position: u32, entry: Entry) -> Option<()> {
        if self.entries.is_empty() {
            self.entries.resize(ENTRY_COUNT as usize, Entry::Empty);
        }
        self.entries.get_mut(position as usize).map(|place| *place = entry)
    }

    #[inline(never)]
    fn heed(&mut self, remark: Remark, world: &mut World, ledger: &mut Ledger) -> Option<()> {
        let own = world.id(self.rank);
        self.news_count += 1;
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
                if let Some((half, _)) = world.messages.find(self.rank, self.spot(ticket)?) {
                    (half.call, half.payload) = (self.call(site), self.payload(payload));
                }
                self.tickets[ticket as usize].call = self.call(site);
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
    fn spot(&self, ticket: u32) -> Option<Spot> {
        match self.tickets.get(ticket as usize)?.work {
            Work::Message(spot) => Some(spot),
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
