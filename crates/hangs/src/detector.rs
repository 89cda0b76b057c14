//! Decides that a suspected deadlock is one. Time is an argument.
//!
//! The statements that ranks volunteer are of different moments, so they only raise a suspicion. The suspects are then
//! asked twice to count what has passed among them. If both rounds bring the same answers, and as much has been received
//! as sent, then between the rounds there was a moment when all of it was true, with nothing on its way.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use muster_job::{RankId, RankSet};
use muster_witness::{Balance, Peers, Stamp, State, Statement};

use crate::stuck;

/// Ranks that got stuck together say so within about this long of each other.
const GATHERING_TIME: Duration = Duration::from_millis(250);
/// Between a suspicion that was not borne out and the next look.
const PAUSE: Duration = Duration::from_millis(250);

/// What the detector wants done.
#[derive(Debug, PartialEq, Eq)]
pub enum Move {
    /// Have these count, and then call [`Detector::handle_count_over`].
    Count(Peers),
    /// These ranks can never go on.
    Found(RankSet),
}

type Counts = BTreeMap<RankId, (Stamp, Balance)>;

struct Investigation {
    /// Those that seem stuck, and those that have finished.
    asked: BTreeSet<RankId>,
    answers: BTreeMap<RankId, Statement>,
    earlier: Option<Counts>,
}

/// It holds the last statement of each rank.
#[derive(Default)]
pub struct Detector {
    statements: BTreeMap<RankId, Statement>,
    look_at: Option<Duration>,
    investigation: Option<Investigation>,
    /// The ranks of deadlocks that have been found, until they move.
    known: BTreeSet<RankId>,
    /// Fewer stuck ranks than this are no deadlock.
    quorum: usize,
}

impl Detector {
    /// Takes a rank's statement, whether it was asked for or not.
    pub fn handle_statement(&mut self, rank: RankId, statement: Statement, now: Duration) {
        let before = self.statements.get(&rank);
        if before.is_some_and(|it| it.stamp.0 != statement.stamp.0) {
            self.known.remove(&rank);
        }
        match self.investigation.as_mut().filter(|it| it.asked.contains(&rank)) {
            Some(investigation) if statement.is_answer => {
                investigation.answers.insert(rank, statement.clone());
            }
            _ if statement.state == State::Free => {}
            _ => _ = self.look_at.get_or_insert(now + GATHERING_TIME),
        }
        self.statements.insert(rank, statement);
    }

    /// Forgets a rank.
    pub fn handle_ended(&mut self, rank: RankId) {
        self.statements.remove(&rank);
    }

    /// From now on a deadlock takes all of so many ranks. Any PVM task may free any other, if only by killing it.
    pub fn require_all_of(&mut self, count: usize, now: Duration) {
        if std::mem::replace(&mut self.quorum, count) > count && self.statements.len() >= count {
            self.look_at.get_or_insert(now + GATHERING_TIME);
        }
    }

    /// The last word of each rank that has one.
    pub fn statements(&self) -> impl Iterator<Item = (RankId, &Statement)> {
        self.statements.iter().map(|(&rank, statement)| (rank, statement))
    }

    /// When [`Self::handle_time`] next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        self.look_at.filter(|_| self.investigation.is_none())
    }

    /// Looks for suspects, if it is time.
    pub fn handle_time(&mut self, now: Duration) -> Option<Move> {
        self.deadline().filter(|&time| time <= now)?;
        self.look_at = None;
        let (_, asked) = self.suspects(&self.statements)?;
        Some(self.count(asked, None))
    }

    /// Every agent has passed on the answers that it could get.
    pub fn handle_count_over(&mut self, now: Duration) -> Option<Move> {
        let Investigation { asked, answers, earlier } = self.investigation.take()?;
        // One that is silent computes or is stopped. It will answer when it next waits.
        for rank in asked.iter().filter(|rank| !answers.contains_key(rank)) {
            self.statements.remove(rank);
        }
        if answers.keys().any(|rank| !self.statements.contains_key(rank)) {
            return self.pause(now);
        }
        // The answers may also put the blame on ranks that were not asked.
        let Some((stuck, concerned)) = self.suspects(&answers) else { return self.pause(now) };
        if concerned != asked {
            return Some(self.count(concerned, None));
        }
        let counts =
            Counts::from_iter(answers.iter().map(|(&rank, it)| (rank, (it.stamp, it.balance))));
        let total = |part: fn(&Balance) -> u64| counts.values().map(|it| part(&it.1)).sum::<u64>();
        match earlier {
            _ if total(|it| it.sent) != total(|it| it.received) => self.pause(now),
            None => Some(self.count(asked, Some(counts))),
            Some(earlier) if earlier != counts => self.pause(now),
            Some(_) => {
                self.known.extend(&stuck);
                Some(Move::Found(stuck.into_iter().collect()))
            }
        }
    }

    /// The ranks that seem stuck, and those with the finished ones, unless none of it is news.
    fn suspects(
        &self,
        among: &BTreeMap<RankId, Statement>,
    ) -> Option<(Vec<RankId>, BTreeSet<RankId>)> {
        let verdicts = among.keys().zip(stuck::find(&Vec::from_iter(among.values())));
        let stuck = Vec::from_iter(verdicts.filter(|it| it.1).map(|it| *it.0));
        let finished = among.iter().filter(|it| it.1.state == State::Finished).map(|it| *it.0);
        let concerned = finished.chain(stuck.iter().copied()).collect();
        let is_news = stuck.iter().any(|rank| !self.known.contains(rank));
        (is_news && stuck.len() >= self.quorum).then_some((stuck, concerned))
    }

    fn count(&mut self, asked: BTreeSet<RankId>, earlier: Option<Counts>) -> Move {
        let among = asked.iter().map(|rank| self.statements[rank].own).collect();
        self.investigation = Some(Investigation { asked, answers: BTreeMap::new(), earlier });
        Move::Count(among)
    }

    fn pause(&mut self, now: Duration) -> Option<Move> {
        self.look_at = Some(now + PAUSE);
        None
    }
}

#[cfg(test)]
mod tests;
