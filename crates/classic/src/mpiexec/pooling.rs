//! What a command that names no hosts asks of a pool, which then chooses its nodes.

use muster_job::{Binding, Error, MAX_RANKS};

use super::mapping::Spread;
use super::rota::{merge, one_by_one};
use super::{Command, Launcher, Part};

/// Consecutive ranks that may go to the same nodes.
#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    /// How many ranks run each of its programs. It is empty for one program on every node.
    pub counts: Vec<u32>,
    /// How many nodes share them evenly, if that matters.
    pub nodes: Option<u32>,
    /// The nodes that `-arch` leaves, by their positions, if it is given.
    pub only: Option<Vec<usize>>,
}

/// How much of a pool a command is to count on.
#[derive(Debug, Clone, Copy)]
pub struct Room {
    /// The ranks that `-soft` fits its counts into.
    pub ranks: u32,
    /// The nodes that `--map-by node` spreads them over. With 0 they go wherever they fit.
    pub nodes: u32,
}

impl Command {
    /// Whether it leaves the choice of its hosts open, and keeps within their slots.
    pub fn suits_a_pool(&self) -> bool {
        let is_open = |part: &Part| {
            part.hosts.is_none()
                && part.locations.is_empty()
                && part.source.as_ref().is_none_or(|source| source.is_here())
        };
        self.hosts.is_none()
            && !self.boots
            && self.launcher == Launcher::Usual
            && self.mapping.crowds != Some(true)
            && self.parts.iter().all(is_open)
    }

    /// Whether what it asks for depends on the [`Room`].
    pub fn adapts_to_room(&self) -> bool {
        self.spreads_by_node() || self.parts.iter().any(|part| part.soft.is_some())
    }

    /// Whether no rank may run on this machine.
    pub fn skips_this_machine(&self) -> bool {
        self.mapping.skips_this_machine
    }

    /// How many slots each rank takes, if it says.
    pub fn cores_per_rank(&self) -> Option<u32> {
        if let Binding::Cores(count) = self.spec.binding { Some(count) } else { None }
    }

    /// The programs that are sent from this machine to the nodes, by their positions.
    pub fn sent_programs(&self) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(|&number| self.parts[number].source.is_some())
    }

    /// Its ranks. `triples` has each node's `config.guess` string, if the command needs those.
    pub fn groups(&self, room: Room, triples: &[String]) -> Result<Vec<Group>, String> {
        let fixed = self.parts.iter().filter(|part| part.soft.is_none());
        let fixed = fixed.fold(0_u32, |sum, part| sum.saturating_add(part.count.unwrap_or(1)));
        let (mut spare, mut groups, mut size) = (room.ranks.saturating_sub(fixed), Vec::new(), 0);
        for alike in self.parts.chunk_by(|first, second| first.pattern() == second.pattern()) {
            let only = alike[0].matching(triples)?;
            let matches = only.as_ref().map(|nodes| nodes.len() as u32);
            let mut counts = Vec::new();
            for part in alike {
                match (&part.soft, part.count, matches) {
                    (Some(soft), wanted, _) => {
                        let wanted = wanted.unwrap_or(MAX_RANKS).min(MAX_RANKS);
                        let count = soft.choose(wanted, spare);
                        let count =
                            count.ok_or(format!("-soft allows no number from 1 to {wanted}"))?;
                        spare = spare.saturating_sub(count);
                        counts.push(count);
                    }
                    (None, Some(count), _) => counts.push(count),
                    (None, None, Some(nodes)) => {
                        counts.push(nodes.saturating_mul(self.per_host().unwrap_or(1)))
                    }
                    (None, None, None) => counts.extend(self.per_host().is_none().then_some(1)),
                }
            }
            let ranks = counts.iter().fold(0_u32, |sum, &count| sum.saturating_add(count));
            size = ranks.saturating_add(size);
            let is_counted = |part: &Part| part.count.is_some() || part.soft.is_some();
            let nodes = match matches {
                Some(nodes) if !alike.iter().any(is_counted) => nodes,
                _ if self.spreads_by_node() => room.nodes.min(matches.unwrap_or(ranks)).min(ranks),
                _ => 0,
            };
            let nodes = Some(nodes).filter(|&nodes| nodes > 0 && self.per_host().is_none());
            groups.push(Group { counts, nodes, only });
        }
        if size > MAX_RANKS { Err(Error::RankCount.to_string()) } else { Ok(groups) }
    }

    /// Numbers the ranks of a group, which the pool has placed node after node.
    pub fn renumber(&self, turns: Vec<(usize, u32)>) -> Vec<(usize, u32)> {
        match self.mapping.numbering.or(self.mapping.spread) {
            Some(Spread::ByNode) => one_by_one(merge(&turns), turns.iter().map(|it| it.1).sum()),
            _ => turns,
        }
    }

    fn spreads_by_node(&self) -> bool {
        self.mapping.spread == Some(Spread::ByNode) && self.per_host().is_none()
    }
}

impl Part {
    fn pattern(&self) -> Option<&str> {
        self.architecture.as_ref().map(|pattern| pattern.as_str())
    }

    fn matching(&self, triples: &[String]) -> Result<Option<Vec<usize>>, String> {
        let Some(pattern) = &self.architecture else { return Ok(None) };
        let nodes = Vec::from_iter((0..triples.len()).filter(|&it| pattern.is_match(&triples[it])));
        if nodes.is_empty() {
            let kinds = std::collections::BTreeSet::from_iter(triples.iter().map(String::as_str));
            let kinds = Vec::from_iter(kinds).join(", ");
            return Err(format!("-arch {pattern} matches no node of the pool; they are {kinds}"));
        }
        Ok(Some(nodes))
    }
}
