//! The processes of one `MPI_COMM_WORLD`.

use foldhash::HashSet;
use muster_check_steps::{ANY, Difference, Step};
use muster_job::RankId;

use crate::finding::{Deed, Problem};
use crate::ledger::Ledger;
use crate::messages::{Envelope, Half, Messages, Stage};
use crate::process::Process;
use crate::replay::{Link, Need, Replay, Slack};
use crate::rounds::Rounds;

/// How many unpaired sends and receives are kept, and as many waits and collective calls. Each takes about 50 bytes.
const BACKLOG: usize = 1 << 20;
const BACKLOG_PER_RANK: usize = 1 << 14;
/// With more doubts than this, all pairs are in doubt.
const MAX_DOUBTS: usize = 1 << 16;

#[derive(Clone, Default)]
pub struct Rank {
    /// The call with which it is done with MPI.
    pub finalized: Option<u32>,
    pub is_threaded: bool,
    pub has_probed: bool,
    is_lost: bool,
}

/// The communicators and receivers whose messages may be paired wrongly. [`ANY`] stands for all receivers.
#[derive(Default)]
struct Doubts(HashSet<(u64, i32)>);

impl Doubts {
    fn add(&mut self, communicator: u64, target: i32) {
        self.0.extend((self.0.len() < MAX_DOUBTS).then_some((communicator, target)));
    }

    #[inline]
    fn cover(&self, envelope: &Envelope) -> bool {
        let has = |target| self.0.contains(&(envelope.communicator, target));
        !self.0.is_empty() && (self.0.len() == MAX_DOUBTS || has(envelope.target) || has(ANY))
    }
}

pub struct World {
    job: u32,
    pub ranks: Vec<Rank>,
    pub messages: Messages,
    pub rounds: Rounds,
    pub replay: Replay,
    doubts: Doubts,
    ended_count: usize,
}

impl World {
    pub fn new(job: u32, size: u32) -> World {
        World {
            job,
            ranks: vec![Rank::default(); size as usize],
            messages: Messages::new(size),
            rounds: Rounds::new(job),
            replay: Replay::new(size),
            doubts: Doubts::default(),
            ended_count: 0,
        }
    }

    pub fn id(&self, rank: u32) -> RankId {
        RankId { job: self.job, rank }
    }

    #[inline]
    pub fn has_rank(&self, rank: i32) -> bool {
        (rank as usize) < self.ranks.len()
    }

    pub fn doubt(&mut self, envelope: &Envelope) {
        self.doubts.add(envelope.communicator, envelope.target);
    }

    pub fn doubt_all_of(&mut self, communicator: u64) {
        self.doubts.add(communicator, ANY);
        self.rounds.slot(communicator).into_iter().for_each(|slot| self.rounds.give_up(slot));
    }

    /// Takes whole steps from the front of `bytes` until `length` are gone, and gives how many operations they start.
    pub fn follow(
        &mut self,
        process: &mut Process,
        bytes: &mut &[u8],
        length: usize,
        ledger: &mut Ledger,
    ) -> u64 {
        let (mut rest, mut operation_count) = (*bytes, 0);
        let left_bytes = rest.len().saturating_sub(length);
        while rest.len() > left_bytes
            && !process.is_lost
            && let Some(step) = Step::decode(&mut rest)
        {
            operation_count += u64::from(matches!(step, Ok(Step::Start { .. })));
            process.is_lost = step.ok().and_then(|it| process.take(it, self, ledger)).is_none();
        }
        if process.is_lost {
            self.ranks[process.rank as usize].is_lost = true;
            (rest, ledger.is_partial) = (&[], true);
        }
        *bytes = rest;
        self.messages.release(process.rank, |ticket, spot| process.follow_move(ticket, spot));
        self.pair(false, ledger);
        self.rounds.judge(&self.replay, ledger);
        self.run_replay(false, ledger);
        self.bound_backlog(ledger);
        operation_count
    }

    pub fn has_hopeless_round(&self, ledger: &Ledger) -> bool {
        self.rounds.has_hopeless_round(ledger)
    }

    /// For a process that has ended. Says whether it was the last.
    pub fn bury(&mut self, process: Process, ledger: &mut Ledger) -> bool {
        if let Some(finalized) = self.finalized(process.rank) {
            let own = self.id(process.rank);
            for call in process.open_requests() {
                let deeds = [(own, call, Deed::Starts), (own, finalized, Deed::Calls)];
                ledger.note(Problem::RequestLeaked, deeds);
            }
        }
        self.ended_count += 1;
        self.ended_count == self.ranks.len()
    }

    pub fn finish(mut self, ledger: &mut Ledger) {
        self.pair_all(ledger);
        self.run_replay(true, ledger);
        self.rounds.finish(|rank| self.finalized(rank), ledger);
        let mut messages = std::mem::take(&mut self.messages);
        messages.drain(|envelope, half, is_receive| {
            let [source, target] = [envelope.source, envelope.target].map(|it| it as u32);
            if let Some(finalized) = self.finalized(target)
                && !is_receive
                && !self.doubts.cover(envelope)
            {
                let deed = Deed::SendsWithTag(ledger.signature(half.payload), envelope.tag);
                let deeds =
                    [(self.id(source), half.call, deed), (self.id(target), finalized, Deed::Calls)];
                ledger.note(Problem::MessageUnreceived, deeds);
            }
        });
    }

    fn finalized(&self, rank: u32) -> Option<u32> {
        let rank = &self.ranks[rank as usize];
        rank.finalized.filter(|_| !rank.is_lost)
    }

    /// Takes it that nothing under way will be cancelled.
    fn pair_all(&mut self, ledger: &mut Ledger) {
        self.pair(true, ledger);
        self.messages.guess_open_receives().iter().for_each(|it| self.doubt(it));
        self.pair(true, ledger);
    }

    fn pair(&mut self, is_final: bool, ledger: &mut Ledger) {
        let World { job, ranks, messages, replay, doubts, .. } = self;
        messages.pair(is_final, |envelope, send, receive| {
            let is_sure = !doubts.cover(envelope);
            let [source, target] = [envelope.source, envelope.target].map(|it| it as u32);
            let need = |rank, &Half { call, position, .. }| match is_sure {
                true => Need::Rank { rank, call, position },
                false => Need::Nothing,
            };
            if receive.stage == Stage::Awaited {
                replay.resolve(target, receive.wait_position, need(source, send));
            }
            if receive.is_peek {
                return;
            }
            if send.stage == Stage::Awaited {
                replay.resolve(source, send.wait_position, need(target, receive));
            }
            let (sent, expected) = (send.payload, receive.payload);
            if (sent.pattern == expected.pattern && sent.repeats <= expected.repeats) || !is_sure {
                return;
            }
            let problem = match ledger.difference(sent, expected) {
                Some(Difference::Type(..)) => Problem::MessageType,
                Some(Difference::Longer) => Problem::MessageTooLong,
                _ => return,
            };
            // Threads race for a channel, and a receiver that probes can still tell their messages apart.
            let [from, to] = [source, target].map(|it| &ranks[it as usize]);
            if let Some([sends, expects]) = ledger.deeds(sent, expected)
                && !(to.has_probed && (from.is_threaded || to.is_threaded))
            {
                let id = |rank| RankId { job: *job, rank };
                ledger.note(
                    problem,
                    [(id(source), send.call, sends), (id(target), receive.call, expects)],
                );
            }
        });
        messages.drop_idle_channels();
    }

    fn run_replay(&mut self, is_final: bool, ledger: &mut Ledger) {
        let job = self.job;
        self.replay.run(&mut self.rounds, is_final, |ring| {
            let witness = |&Link { rank, wait, partner }: &Link| {
                let [call, within] = wait.calls;
                let within = (within != call).then(|| ledger.call(within));
                (RankId { job, rank }, call, Deed::Awaits { partner: ledger.call(partner), within })
            };
            let problem = match ring.iter().any(|it| it.wait.slack == Slack::Buffering) {
                true => Problem::NeedsBuffering,
                false => Problem::NeedsLooseCollectives,
            };
            let first = (0..ring.len()).min_by_key(|&it| (ring[it].wait.slack, ring[it].rank));
            let (tail, head) = ring.split_at(first.unwrap_or(0));
            let witnesses = Vec::from_iter(head.iter().chain(tail).map(witness));
            ledger.note(problem, witnesses);
        });
    }

    /// Gives up what has waited too long for its other side. That can hide a mistake, and never makes one up.
    fn bound_backlog(&mut self, ledger: &mut Ledger) {
        let limit = BACKLOG + BACKLOG_PER_RANK * self.ranks.len();
        if self.messages.backlog() > limit {
            self.pair(true, ledger);
            // What is held waits for a wildcard whose message has not been told.
            if self.messages.backlog() > limit / 2 {
                ledger.is_partial = true;
                self.messages
                    .held_envelopes()
                    .for_each(|it| self.doubts.add(it.communicator, it.target));
                self.messages.guess_open_receives();
                self.messages.drain(|it, _, _| self.doubts.add(it.communicator, it.target));
            }
        }
        if self.replay.backlog().max(self.rounds.backlog()) > limit {
            self.run_replay(true, ledger);
        }
        while self.rounds.backlog() > limit
            && let Some(slot) = self.rounds.fullest()
        {
            ledger.is_partial = true;
            self.rounds.give_up(slot);
        }
    }
}
