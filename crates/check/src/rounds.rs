//! The collectives of each communicator. Every member's nth call belongs to round n.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use foldhash::HashMap;
use muster_check_steps::{Collective, Seat};
use muster_job::RankId;

use crate::agreement::Meeting;
use crate::finding::{Deed, Problem};
use crate::ledger::Ledger;
use crate::replay::{Need, Replay};

const SOUND_ROUNDS: usize = 8;

#[derive(Clone, Default)]
struct Member {
    /// Once it has entered.
    rank: Option<u32>,
    /// Its calls from the round that the replay has reached, each with its position there. Sites are calls' numbers.
    calls: VecDeque<(Rc<Collective>, u64)>,
}

#[derive(Default)]
struct Communicator {
    number: u64,
    members: Vec<Member>,
    divide: u32,
    /// Rounds are counted on when a slot is used again, so that an old wait is always for a past one.
    reached: u64,
    /// How many members have reached that round in the replay.
    reached_count: usize,
    judged: u64,
    /// The end of the last round that any member has begun.
    begun: u64,
    /// The last few different rounds that had no problem, since a loop comes to them again.
    sound: VecDeque<Vec<Rc<Collective>>>,
    left_count: usize,
    is_listed: bool,
    /// Whether the members' calls can no longer be lined up.
    is_broken: bool,
}

#[derive(Default)]
pub struct Rounds {
    job: u32,
    slots: Vec<Communicator>,
    free_slots: Vec<u32>,
    numbers: HashMap<u64, u32>,
    /// The slots with new calls, and those that all have left.
    listed: Vec<u32>,
    backlog: usize,
}

impl Rounds {
    pub fn new(job: u32) -> Rounds {
        Rounds { job, ..Rounds::default() }
    }

    pub fn backlog(&self) -> usize {
        self.backlog
    }

    /// How far the replay is from a round that it has not left behind.
    pub fn distance(&self, slot: u32, round: u64) -> Option<u64> {
        round.checked_sub(self.slots[slot as usize].reached)
    }

    pub fn digest(&self, replay: &Replay, hasher: &mut impl Hasher) {
        for Communicator { members, reached, reached_count, judged, is_broken, .. } in &self.slots {
            (judged - reached, reached_count, is_broken).hash(hasher);
            for Member { rank, calls } in members {
                calls.len().hash(hasher);
                for (call, position) in calls {
                    (Rc::as_ptr(call), rank.and_then(|it| replay.distance(it, *position)))
                        .hash(hasher);
                }
            }
        }
    }

    pub fn enter(&mut self, rank: u32, seat: Seat) {
        let slot = *self.numbers.entry(seat.communicator).or_insert_with(|| {
            let slot = self.free_slots.pop().unwrap_or_else(|| {
                self.slots.push(Communicator::default());
                self.slots.len() as u32 - 1
            });
            let begun = self.slots[slot as usize].begun;
            self.slots[slot as usize] = Communicator {
                number: seat.communicator,
                members: vec![Member::default(); seat.size as usize],
                divide: seat.divide,
                reached: begun,
                judged: begun,
                begun,
                ..Communicator::default()
            };
            slot
        });
        if let Some(member) = self.slots[slot as usize].members.get_mut(seat.member as usize) {
            member.rank = Some(rank);
        }
    }

    pub fn leave(&mut self, communicator: u64) {
        if let Some(slot) = self.slot(communicator) {
            self.slots[slot as usize].left_count += 1;
            self.list(slot);
        }
    }

    pub fn slot(&self, communicator: u64) -> Option<u32> {
        self.numbers.get(&communicator).copied()
    }

    /// Gives its round, if that is still followed.
    #[inline]
    pub fn add(&mut self, slot: u32, call: &Rc<Collective>, position: u64) -> Option<u64> {
        let communicator = &mut self.slots[slot as usize];
        let member = communicator.members.get_mut(call.member as usize);
        let member = member.filter(|_| !communicator.is_broken)?;
        let round = communicator.reached + member.calls.len() as u64;
        member.calls.push_back((Rc::clone(call), position));
        communicator.begun = communicator.begun.max(round + 1);
        self.backlog += 1;
        self.list(slot);
        Some(round)
    }

    #[inline]
    fn list(&mut self, slot: u32) {
        if !std::mem::replace(&mut self.slots[slot as usize].is_listed, true) {
            self.listed.push(slot);
        }
    }

    pub fn give_up(&mut self, slot: u32) {
        let communicator = &mut self.slots[slot as usize];
        self.backlog -=
            communicator.members.iter_mut().map(|it| it.calls.drain(..).len()).sum::<usize>();
        let begun = communicator.begun;
        (communicator.reached, communicator.judged, communicator.is_broken) = (begun, begun, true);
    }

    /// The slot that holds the most calls.
    pub fn fullest(&self) -> Option<u32> {
        let length = |it: &Communicator| it.members.iter().map(|it| it.calls.len()).sum::<usize>();
        (0..self.slots.len() as u32).max_by_key(|&it| length(&self.slots[it as usize]))
    }

    /// Judges the rounds that all members have come to, and forgets the communicators that are done with.
    pub fn judge(&mut self, replay: &Replay, ledger: &mut Ledger) {
        for slot in std::mem::take(&mut self.listed) {
            let communicator = &mut self.slots[slot as usize];
            let complete = communicator.members.iter().map(|it| it.calls.len()).min().unwrap_or(0);
            let end = communicator.reached + complete as u64;
            while communicator.judged < end {
                let round = communicator.judged;
                communicator.judged += 1;
                if communicator.is_known_sound(round) {
                    continue;
                }
                match communicator.judge(round, self.job, ledger) {
                    None => communicator.remember_sound(round),
                    Some(problem) if problem.is_hopeless() => {
                        communicator.is_broken = true;
                        break;
                    }
                    Some(_) => {}
                }
            }
            if communicator.is_broken {
                self.give_up(slot);
            }
            self.need(slot, u64::MAX, replay);
            let communicator = &mut self.slots[slot as usize];
            communicator.is_listed = false;
            match communicator.left_count == communicator.members.len() {
                true if communicator.reached == communicator.begun => {
                    self.numbers.remove(&communicator.number);
                    (communicator.members, communicator.sound) = Default::default();
                    self.free_slots.push(slot);
                }
                true if communicator.reached < communicator.judged => self.list(slot),
                _ => {}
            }
        }
    }

    /// What keeps a member in that round, in the replay.
    #[inline]
    pub fn need(&mut self, slot: u32, round: u64, replay: &Replay) -> Need {
        let communicator = &mut self.slots[slot as usize];
        while communicator.reached <= round {
            if communicator.reached >= communicator.judged {
                return Need::Unknown;
            }
            while let Some(Member { rank, calls }) =
                communicator.members.get(communicator.reached_count)
            {
                let (call, position) = (calls[0].0.site, calls[0].1);
                if let Some(rank) = rank.filter(|&rank| !replay.has_reached(rank, position)) {
                    return Need::Rank { rank, call, position };
                }
                communicator.reached_count += 1;
            }
            communicator.members.iter_mut().for_each(|it| drop(it.calls.pop_front()));
            self.backlog -= communicator.members.len();
            (communicator.reached, communicator.reached_count) = (communicator.reached + 1, 0);
        }
        Need::Nothing
    }

    /// Whether those who have come to some round so far disagree so that it may never be complete.
    pub fn has_hopeless_round(&self, ledger: &Ledger) -> bool {
        self.slots.iter().filter(|it| it.judged < it.begun).any(|communicator| {
            let calls = Vec::from_iter(communicator.calls_of(communicator.judged));
            let meeting = Meeting { calls: &calls, divide: communicator.divide };
            meeting.problem(ledger).is_some_and(|(problem, _)| problem.is_hopeless())
        })
    }

    /// Judges the rounds that some members never came to. `finalized` gives the call with which a rank left MPI.
    pub fn finish(&self, finalized: impl Fn(u32) -> Option<u32>, ledger: &mut Ledger) {
        let id = |rank| RankId { job: self.job, rank };
        for communicator in self.slots.iter().filter(|it| it.judged < it.begun) {
            // After a skipped call the later ones are out of step.
            let round = communicator.judged;
            let offset = (round - communicator.reached) as usize;
            let (mut present, mut absent) = (Vec::new(), Vec::new());
            for Member { rank, calls } in &communicator.members {
                let Some(rank) = *rank else { continue };
                match calls.get(offset) {
                    Some((call, _)) => present.push((id(rank), call.site, Deed::Calls)),
                    None => absent.extend(finalized(rank).map(|it| (id(rank), it, Deed::Calls))),
                }
            }
            let problem = communicator.judge(round, self.job, ledger);
            if !problem.is_some_and(Problem::is_hopeless) && !absent.is_empty() {
                ledger.note(Problem::CollectiveSkipped, present.into_iter().chain(absent));
            }
        }
    }
}

impl Communicator {
    fn calls_of(&self, round: u64) -> impl Iterator<Item = &Collective> {
        let offset = (round - self.reached) as usize;
        self.members.iter().filter_map(move |it| Some(&*it.calls.get(offset)?.0))
    }

    #[inline]
    fn is_known_sound(&self, round: u64) -> bool {
        let offset = (round - self.reached) as usize;
        let is_round = |calls: &Vec<Rc<Collective>>| {
            self.members.iter().zip(calls).all(|(it, call)| Rc::ptr_eq(&it.calls[offset].0, call))
        };
        self.sound.iter().any(is_round)
    }

    fn remember_sound(&mut self, round: u64) {
        let offset = (round - self.reached) as usize;
        self.sound.truncate(SOUND_ROUNDS - 1);
        self.sound
            .push_front(self.members.iter().map(|it| Rc::clone(&it.calls[offset].0)).collect());
    }

    /// Notes what is wrong with the round.
    fn judge(&self, round: u64, job: u32, ledger: &mut Ledger) -> Option<Problem> {
        let calls = Vec::from_iter(self.calls_of(round));
        let meeting = Meeting { calls: &calls, divide: self.divide };
        let (problem, deeds) = meeting.problem(ledger)?;
        let witness = |(call, deed): (&Collective, Deed)| {
            Some((RankId { job, rank: self.members[call.member as usize].rank? }, call.site, deed))
        };
        ledger.note(problem, deeds.into_iter().filter_map(witness));
        Some(problem)
    }
}
