//! Runs the ranks' waits again, as if every send waited for its receive and every collective for all its members.
//!
//! A rank's position is the number of waits that it has passed. Each wait needs some rank to have reached the
//! position at which it started the other side. Ranks that need each other in a ring would never go on.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use crate::rounds::Rounds;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// The other side has not been heard of yet.
    Unknown,
    Nothing,
    /// A rank at a position, where it makes this call.
    Rank {
        rank: u32,
        call: u32,
        position: u64,
    },
    Round {
        slot: u32,
        round: u64,
    },
}

/// What lets a wait end early in a real run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slack {
    Buffering,
    LooseCollective,
    None,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub need: Need,
    /// The call that started it, and the one that waited.
    pub calls: [u32; 2],
    pub slack: Slack,
    /// Whether the program could have taken another way here: another sender's message, or a poll that fails.
    pub is_choice: bool,
}

/// One rank of a ring, with the call of the next that it needs.
pub struct Link {
    pub rank: u32,
    pub wait: Wait,
    pub partner: u32,
}

#[derive(Default)]
struct Lane {
    waits: VecDeque<Wait>,
    passed: u64,
    is_exempt: bool,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Free,
    /// Another rank is being moved on for its sake.
    Waiting,
    Stalled,
}

pub struct Replay {
    lanes: Vec<Lane>,
    /// Each rank is moved on to a position, where it makes a call that the one before needs.
    chain: Vec<(u32, u64, u32)>,
}

impl Replay {
    pub fn new(size: u32) -> Replay {
        Replay { lanes: (0..size).map(|_| Lane::default()).collect(), chain: Vec::new() }
    }

    /// That of whatever the rank does next.
    #[inline]
    pub fn position(&self, rank: u32) -> u64 {
        let lane = &self.lanes[rank as usize];
        lane.passed + lane.waits.len() as u64
    }

    #[inline]
    pub fn has_reached(&self, rank: u32, position: u64) -> bool {
        self.lanes[rank as usize].passed >= position
    }

    #[inline]
    pub fn push(&mut self, rank: u32, wait: Wait) {
        let lane = &mut self.lanes[rank as usize];
        if lane.is_exempt { lane.passed += 1 } else { lane.waits.push_back(wait) }
    }

    #[inline]
    pub fn resolve(&mut self, rank: u32, position: u64, need: Need) {
        let lane = &mut self.lanes[rank as usize];
        let offset = usize::try_from(position.wrapping_sub(lane.passed));
        if let Some(wait) = offset.ok().and_then(|it| lane.waits.get_mut(it)) {
            wait.need = need;
        }
    }

    /// For a rank that is never held up as a whole.
    pub fn exempt(&mut self, rank: u32) {
        let passed = self.position(rank);
        self.lanes[rank as usize] = Lane { passed, is_exempt: true, ..Lane::default() };
    }

    /// How far the rank is from a position that it has not left behind.
    pub fn distance(&self, rank: u32, position: u64) -> Option<u64> {
        position.checked_sub(self.lanes[rank as usize].passed)
    }

    pub fn digest(&self, rounds: &Rounds, hasher: &mut impl Hasher) {
        for Lane { waits, .. } in &self.lanes {
            waits.len().hash(hasher);
            for wait in waits {
                let need = match wait.need {
                    Need::Unknown => (0, 0, 0, None),
                    Need::Nothing => (1, 0, 0, None),
                    Need::Rank { rank, call, position } => {
                        (2, rank, call, self.distance(rank, position))
                    }
                    Need::Round { slot, round } => (3, slot, 0, rounds.distance(slot, round)),
                };
                (need, wait.calls, wait.slack as u8, wait.is_choice).hash(hasher);
            }
        }
    }

    pub fn backlog_of(&self, rank: u32) -> usize {
        self.lanes[rank as usize].waits.len()
    }

    pub fn backlog(&self) -> usize {
        self.lanes.iter().map(|it| it.waits.len()).sum()
    }

    /// Moves every rank as far as it goes. If it `is_final`, what is still unknown holds nobody up.
    pub fn run(&mut self, rounds: &mut Rounds, is_final: bool, mut found: impl FnMut(&[Link])) {
        self.lanes.iter_mut().for_each(|it| it.state = State::Free);
        for first in 0..self.lanes.len() as u32 {
            if self.lanes[first as usize].state == State::Free {
                self.enter(first, self.position(first), 0);
            }
            while let Some(&(rank, goal, _)) = self.chain.last() {
                match self.advance(rank, goal, rounds, is_final) {
                    Need::Nothing => self.leave(self.chain.len() - 1, State::Free),
                    Need::Rank { rank, call, position } => match self.lanes[rank as usize].state {
                        State::Free => self.enter(rank, position, call),
                        State::Waiting => self.break_ring(rank, call, &mut found),
                        State::Stalled => self.leave(0, State::Stalled),
                    },
                    _ => self.leave(0, State::Stalled),
                }
            }
        }
    }

    /// Gives what stops it before `goal`.
    #[inline(always)]
    fn advance(&mut self, rank: u32, goal: u64, rounds: &mut Rounds, is_final: bool) -> Need {
        while let Some(wait) = self.lanes[rank as usize].waits.front() {
            let need = match wait.need {
                Need::Round { slot, round } => rounds.need(slot, round, self),
                need => need,
            };
            match need {
                Need::Rank { rank, position, .. } if self.has_reached(rank, position) => {}
                Need::Nothing => {}
                Need::Unknown if is_final => {}
                _ if self.has_reached(rank, goal) => break,
                need => return need,
            }
            self.pass(rank);
        }
        Need::Nothing
    }

    #[inline(always)]
    fn pass(&mut self, rank: u32) {
        let lane = &mut self.lanes[rank as usize];
        lane.waits.pop_front();
        lane.passed += 1;
    }

    #[inline(always)]
    fn enter(&mut self, rank: u32, goal: u64, call: u32) {
        self.lanes[rank as usize].state = State::Waiting;
        self.chain.push((rank, goal, call));
    }

    #[inline(always)]
    fn leave(&mut self, from: usize, state: State) {
        self.chain[from..].iter().for_each(|it| self.lanes[it.0 as usize].state = state);
        self.chain.truncate(from);
    }

    /// The chain's last rank needs `call` of `rank`, which is in the chain too. The real run went on, so this one does.
    #[cold]
    fn break_ring(&mut self, rank: u32, call: u32, found: &mut impl FnMut(&[Link])) {
        let start = self.chain.iter().rposition(|it| it.0 == rank).expect("it is waiting");
        let partners = self.chain[start + 1..].iter().map(|it| it.2).chain([call]);
        let link = |(&(rank, ..), partner): (&(u32, u64, u32), u32)| Link {
            rank,
            wait: self.lanes[rank as usize].waits[0],
            partner,
        };
        let ring = Vec::from_iter(self.chain[start..].iter().zip(partners).map(link));
        let loosest = (0..ring.len()).min_by_key(|&it| ring[it].wait.slack).unwrap_or(0);
        if ring[loosest].wait.slack != Slack::None && !ring.iter().any(|it| it.wait.is_choice) {
            found(&ring);
        }
        self.pass(ring[loosest].rank);
        self.leave(start + loosest + 1, State::Free);
    }
}
