//! Numbers for calls and patterns that hold for the whole run, and the findings so far.

use std::collections::BTreeSet;
use std::mem::discriminant;

use foldhash::HashMap;
use muster_check_steps::{Difference, Pattern, Payload, Signature};
use muster_job::{RankId, RankSet};

use crate::finding::{Call, Data, Deed, Finding, Party, Problem, Summary};

const MAX_FINDINGS: usize = 100;
/// Further ranks that each do something else are left out of a finding.
const MAX_PARTIES: usize = 16;

/// A rank, the number of its call, and what it did there.
pub type Witness = (RankId, u32, Deed);

#[derive(Default)]
pub struct Ledger {
    calls: Numbered<Call>,
    patterns: Numbered<Pattern>,
    entries: Vec<Entry>,
    /// By the problem and the calls that take part.
    positions: HashMap<(Problem, Vec<u32>), usize>,
    has_more: bool,
    pub note_count: u64,
    pub operation_count: u64,
    pub is_partial: bool,
}

struct Entry {
    problem: Problem,
    parties: Vec<(BTreeSet<RankId>, u32, Deed)>,
    count: u64,
}

struct Numbered<Value> {
    values: Vec<Value>,
    numbers: HashMap<Value, u32>,
}

impl<Value> Default for Numbered<Value> {
    fn default() -> Self {
        Numbered { values: Vec::new(), numbers: HashMap::default() }
    }
}

impl<Value: Clone + Eq + std::hash::Hash> Numbered<Value> {
    fn number(&mut self, value: Value) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

impl Ledger {
    pub fn number_call(&mut self, call: Call) -> u32 {
        self.calls.number(call)
    }

    pub fn call(&self, number: u32) -> Call {
        self.calls.values.get(number as usize).cloned().unwrap_or_default()
    }

    pub fn number_pattern(&mut self, pattern: Pattern) -> u32 {
        self.patterns.number(pattern)
    }

    pub fn signature(&self, Payload { pattern, repeats }: Payload) -> Option<Signature> {
        Some(Signature { pattern: self.patterns.values.get(pattern as usize)?.clone(), repeats })
    }

    #[inline]
    pub fn difference(&self, sent: Payload, expected: Payload) -> Option<Difference<'_>> {
        if sent == expected {
            return None;
        }
        let pattern = |it: Payload| self.patterns.values.get(it.pattern as usize);
        pattern(sent)?.difference(sent.repeats, pattern(expected)?, expected.repeats)
    }

    /// What the two sides of a [difference](Self::difference) did.
    pub fn deeds(&self, sent: Payload, expected: Payload) -> Option<[Deed; 2]> {
        let [own, other] = match self.difference(sent, expected)? {
            Difference::Type(position, own, other) => {
                [own, other].map(|name| Some((position, name.to_owned())))
            }
            _ => [None, None],
        };
        Some([
            Deed::Sends(Data { signature: self.signature(sent)?, odd_value: own }),
            Deed::Expects(Data { signature: self.signature(expected)?, odd_value: other }),
        ])
    }

    pub fn note(&mut self, problem: Problem, witnesses: impl IntoIterator<Item = Witness>) {
        self.note_count += 1;
        let witnesses = Vec::from_iter(witnesses);
        let mut calls = Vec::from_iter(witnesses.iter().map(|it| it.1));
        calls.sort_unstable();
        calls.dedup();
        let key = (problem, calls);
        if self.entries.len() == MAX_FINDINGS && !self.positions.contains_key(&key) {
            self.has_more = true;
            return;
        }
        let position = *self.positions.entry(key).or_insert_with(|| {
            self.entries.push(Entry { problem, parties: Vec::new(), count: 0 });
            self.entries.len() - 1
        });
        let Entry { parties, count, .. } = &mut self.entries[position];
        *count += 1;
        for (rank, call, deed) in witnesses {
            let same = parties.iter().position(|it| it.1 == call && it.2 == deed);
            // A later time may have other counts or tags, and is still the same mistake.
            let is_alike = |it: &(_, u32, Deed)| {
                *count > 1 && it.1 == call && discriminant(&it.2) == discriminant(&deed)
            };
            match same.or_else(|| parties.iter().position(is_alike)) {
                Some(position) => drop(parties[position].0.insert(rank)),
                None if parties.len() < MAX_PARTIES => parties.push(([rank].into(), call, deed)),
                None => {}
            }
        }
    }

    pub fn is_hopeless(&self) -> bool {
        self.entries.iter().any(|it| it.problem.is_hopeless())
    }

    pub fn finding_count(&self) -> usize {
        self.entries.len()
    }

    pub fn finding(&self, position: usize) -> Finding {
        let Entry { problem, parties, count } = &self.entries[position];
        let party = |(ranks, call, deed): &(BTreeSet<RankId>, u32, Deed)| Party {
            ranks: ranks.iter().copied().collect(),
            call: self.call(*call),
            deed: deed.clone(),
        };
        Finding { problem: *problem, parties: parties.iter().map(party).collect(), count: *count }
    }

    pub fn summary(&self, size: u32, unseen: RankSet) -> Summary {
        let Ledger { has_more, operation_count, is_partial, .. } = *self;
        let finding_count = self.entries.len();
        Summary { finding_count, has_more, operation_count, size, unseen, is_partial }
    }
}

impl Problem {
    /// Whether the library may hang or mix calls up from then on.
    pub(crate) fn is_hopeless(self) -> bool {
        matches!(self, Problem::CollectiveKind | Problem::CollectiveRoot | Problem::CollectiveCount)
    }
}
