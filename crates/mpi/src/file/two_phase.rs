//! Collective buffering: ranks trade their small blocks with a few aggregators, which access the
//! file in long stretches.
//!
//! In each round every aggregator handles one window. A rank whose claim touches that window sends
//! it a list of its runs there, and the bytes then pass between the rank's memory and the window.
//! An aggregator that fails goes on trading, so that nobody is left waiting.

use super::coverage::Coverage;
use super::disk::{Direction, Disk};
use super::plan::{Claim, Plan};
use super::view::{View, blocks};
use crate::collective::{Pending, Team, all};
use crate::error::refuse;
use crate::region::Region;
use crate::{BufferMut, Result};
use muster_datatype::{Datatype, Run};
use std::ops::Range;

pub struct TwoPhase<'a> {
    pub team: &'a Team<'a>,
    pub disk: &'a Disk,
    pub view: &'a View,
    pub plan: &'a Plan,
    pub claims: &'a [Claim],
    /// The aggregators' ranks.
    pub aggregators: &'a [usize],
    /// Where `memory` lies in the stream.
    pub position: u64,
    pub memory: &'a Region,
}

/// This rank's part of an aggregator's window.
struct Share {
    aggregator: usize,
    runs: Region,
    memory: Region,
}

impl<'a> TwoPhase<'a> {
    /// The outcome is that of this rank's windows, not of its data.
    pub async fn write(&self) -> Result<()> {
        let (mut buffer, mut coverage, mut outcome) = (Vec::new(), Coverage::default(), Ok(()));
        let mut offered = self.offer(0);
        for round in 0..self.plan.rounds() {
            // A round ahead, so that an aggregator need not wait for one that is in the kernel.
            let (own, sending) = std::mem::replace(&mut offered, self.offer(round + 1));
            if let Some(window) = self.own_window(round, &mut buffer) {
                coverage.reset(buffer.len());
                let mut receiving = Vec::new();
                for (rank, list) in self.lists(&window, own.as_ref()).await {
                    runs_in(&list).for_each(|run| coverage.mark(blocks(run)));
                    let room = blocks_of(&mut buffer, &list);
                    match own.as_ref().filter(|_| rank == self.team.rank) {
                        Some(own) => room.copy_from(&own.memory),
                        None => receiving.push(self.team.start_receive(rank, &room)),
                    }
                }
                all(receiving).await;
                let write = |part: Range<usize>| {
                    self.disk.write(window.start + part.start as u64, &buffer[part])
                };
                outcome = outcome.and_then(|()| {
                    self.disk.guarding(&window, Direction::Write, false, || {
                        coverage.stretches().try_for_each(write)
                    })
                });
            }
            all(sending).await;
        }
        outcome
    }

    /// The same for claims that end within the file.
    pub async fn read(&self) -> Result<()> {
        let (mut buffer, mut outcome) = (Vec::new(), Ok(()));
        for round in 0..self.plan.rounds() {
            let (own, others) = self.shares(round);
            let mut pending: Vec<_> =
                others.iter().map(|share| self.team.send(share.aggregator, &share.runs)).collect();
            if let Some(window) = self.own_window(round, &mut buffer) {
                let lists = self.lists(&window, own.as_ref()).await;
                if lists.iter().any(|(_, list)| list.len() > 0) {
                    outcome = outcome.and_then(|()| self.fill(&window, &mut buffer));
                }
                for (rank, list) in lists {
                    let data = blocks_of(&mut buffer, &list);
                    match own.as_ref().filter(|_| rank == self.team.rank) {
                        Some(own) => own.memory.copy_from(&data),
                        None => pending.push(self.team.send(rank, &data)),
                    }
                }
            }
            // Only now, or they would match the lists that other aggregators send first.
            pending.extend(
                others.iter().map(|share| self.team.start_receive(share.aggregator, &share.memory)),
            );
            all(pending).await;
        }
        outcome
    }

    fn fill(&self, window: &Range<u64>, buffer: &mut [u8]) -> Result<()> {
        let read = self
            .disk
            .guarding(window, Direction::Read, false, || self.disk.read(window.start, buffer))?;
        if read < buffer.len() {
            refuse!(
                Io,
                "{} ends before byte {}, though it was longer when the read began; check that nothing else truncates it",
                self.disk.path.display(),
                window.end
            );
        }
        Ok(())
    }

    /// Starts sending what a round writes. Returns the share that stays here, and the sends.
    fn offer(&self, round: u64) -> (Option<Share>, Vec<Pending<'a>>) {
        let (own, others) = self.shares(round);
        let send = |share: &Share| {
            [&share.runs, &share.memory].map(|part| self.team.send(share.aggregator, part))
        };
        (own, others.iter().flat_map(send).collect())
    }

    /// This rank's share of its own window, and its shares of the others.
    fn shares(&self, round: u64) -> (Option<Share>, Vec<Share>) {
        let whole = self.position..self.position + self.memory.len() as u64;
        let share = |(index, &aggregator)| {
            let window = self.plan.window(round, index);
            self.claims[self.team.rank].touches(&window).then(|| {
                let [start, end] =
                    [window.start, window.end].map(|edge| self.view.first_from(edge, &whole));
                let mut list = Vec::new();
                self.view.for_each_run(&(start..end), window.start, &mut |run| {
                    list.extend(encode(run).as_flattened())
                });
                let runs = Region::scratch(list.len());
                runs.write(0, &list);
                let memory =
                    self.memory.slice((start - whole.start) as usize..(end - whole.start) as usize);
                Share { aggregator, runs, memory }
            })
        };
        let mut shares: Vec<_> = self.aggregators.iter().enumerate().filter_map(share).collect();
        let own = shares.iter().position(|share| share.aggregator == self.team.rank);
        (own.map(|index| shares.remove(index)), shares)
    }

    /// The window that this rank handles in a round, if any. It makes `buffer` as long.
    fn own_window(&self, round: u64, buffer: &mut Vec<u8>) -> Option<Range<u64>> {
        let window = self
            .plan
            .window(round, self.aggregators.iter().position(|&rank| rank == self.team.rank)?);
        buffer.resize((window.end - window.start) as usize, 0);
        (!window.is_empty()).then_some(window)
    }

    /// The list of runs of each rank that touches the window.
    async fn lists(&self, window: &Range<u64>, own: Option<&Share>) -> Vec<(usize, Region)> {
        let mut lists = Vec::new();
        for rank in (0..self.team.size).filter(|&rank| self.claims[rank].touches(window)) {
            lists.push(match own.filter(|_| rank == self.team.rank) {
                Some(own) => (rank, own.runs.clone()),
                None => (rank, self.team.receive_any_length(rank).await),
            });
        }
        lists
    }
}

/// A run within a window, where every number fits in 32 bits and none is negative.
fn encode(Run { offset, length, stride, repeats }: Run) -> [[u8; 4]; 4] {
    [offset as u32, length as u32, stride as u32, repeats as u32].map(u32::to_le_bytes)
}

fn runs_in(list: &Region) -> impl Iterator<Item = Run> {
    let (numbers, _) = list.bytes().expect("a list is scratch").as_chunks();
    numbers.as_chunks().0.iter().map(|run: &[_; 4]| {
        let [offset, length, stride, repeats] = run.map(|bytes| u32::from_le_bytes(bytes) as usize);
        Run { offset: offset as isize, length, stride: stride as isize, repeats }
    })
}

/// The listed blocks of a window. Every transfer of them ends within the round.
fn blocks_of(buffer: &mut [u8], list: &Region) -> Region {
    let datatype = Datatype::of_runs(runs_in(list)).expect("a window is small");
    BufferMut::typed(buffer, 1, &datatype).expect("the runs lie in their window").region()
}
