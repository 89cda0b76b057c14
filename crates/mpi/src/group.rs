//! Ordered sets of processes.

use crate::error::{check_rank, refuse};
use crate::{ErrorClass, Rank, Result};
use muster_transport::Peer;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// An ordered set of processes. Cheap to clone.
#[derive(Clone)]
pub struct Group {
    members: Members,
    size: usize,
    own_rank: Option<usize>,
}

#[derive(Clone)]
enum Members {
    /// Consecutive peers, as in the world: no memory, and no lookup.
    From(Peer),
    Listed(Rc<List>),
}

struct List {
    peers: Vec<Peer>,
    ranks: OnceCell<BTreeMap<Peer, usize>>,
}

/// How two groups, or the groups of two communicators, relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// The same members in the same order.
    Identical,
    /// The same members in another order.
    Similar,
    /// Other members.
    Unequal,
}

impl Group {
    /// The group with no members.
    pub const fn empty() -> Self {
        Self { members: Members::From(Peer(0)), size: 0, own_rank: None }
    }

    pub(crate) fn span(first: Peer, size: usize, own: Option<Peer>) -> Self {
        let group = Self { members: Members::From(first), size, own_rank: None };
        Self { own_rank: own.and_then(|own| group.rank_of(own)), ..group }
    }

    pub(crate) fn listing(peers: impl Iterator<Item = Peer>, own: Option<Peer>) -> Self {
        let peers: Vec<Peer> = peers.collect();
        if peers.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0) {
            return Self::span(peers.first().copied().unwrap_or(Peer(0)), peers.len(), own);
        }
        let (size, own_rank) = (peers.len(), peers.iter().position(|&peer| Some(peer) == own));
        Self {
            members: Members::Listed(Rc::new(List { peers, ranks: OnceCell::new() })),
            size,
            own_rank,
        }
    }

    /// How many members it has.
    #[inline(always)]
    pub fn size(&self) -> Rank {
        self.size as Rank
    }

    /// The caller's rank, if it is a member.
    pub fn rank(&self) -> Option<Rank> {
        self.own_rank.map(|rank| rank as Rank)
    }

    /// The rank in `other` of this group's `rank`, if that process is in it.
    pub fn translate(&self, rank: Rank, other: &Self) -> Result<Option<Rank>> {
        let peer = self.peer(self.check(rank, "rank to translate")?);
        Ok(other.rank_of(peer).map(|rank| rank as Rank))
    }

    /// Compares members and order.
    pub fn compare(&self, other: &Self) -> Comparison {
        if self.peers().eq(other.peers()) {
            Comparison::Identical
        } else if self.size == other.size && self.peers().all(|peer| other.contains(peer)) {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    /// These members, and then those of `other` that are new.
    pub fn union(&self, other: &Self) -> Self {
        Self::listing(
            self.peers().chain(other.peers().filter(|&peer| !self.contains(peer))),
            self.own().or(other.own()),
        )
    }

    /// The members that `other` has too.
    pub fn intersection(&self, other: &Self) -> Self {
        Self::listing(self.peers().filter(|&peer| other.contains(peer)), self.own())
    }

    /// The members that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        Self::listing(self.peers().filter(|&peer| !other.contains(peer)), self.own())
    }

    /// These ranks, in this order.
    pub fn include(&self, ranks: &[Rank]) -> Result<Self> {
        self.mark(ranks)?;
        Ok(self.select(ranks.iter().map(|&rank| rank as usize)))
    }

    /// All but these ranks.
    pub fn exclude(&self, ranks: &[Rank]) -> Result<Self> {
        let marked = self.mark(ranks)?;
        Ok(self.select((0..self.size).filter(|&rank| !marked[rank])))
    }

    /// The ranks that `[first, last, stride]` triples name, for [`Self::include`] or [`Self::exclude`].
    pub fn expand_ranges(&self, ranges: &[[Rank; 3]]) -> Result<Vec<Rank>> {
        let mut ranks = Vec::new();
        for &[first, last, stride] in ranges {
            let distance = i64::from(last) - i64::from(first);
            if stride == 0 || distance * i64::from(stride.signum()) < 0 {
                refuse!(
                    Argument,
                    "a stride of {stride} never leads from rank {first} to rank {last}"
                );
            }
            for step in 0..=distance / i64::from(stride) {
                let rank = (i64::from(first) + step * i64::from(stride)) as Rank;
                self.check(rank, "end of a range")?;
                ranks.push(rank);
            }
            if ranks.len() > self.size {
                self.mark(&ranks)?;
            }
        }
        Ok(ranks)
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub(crate) fn peer(&self, rank: usize) -> Peer {
        match &self.members {
            Members::From(first) => Peer(first.0 + rank as u32),
            Members::Listed(list) => list.peers[rank],
        }
    }

    pub(crate) fn select(&self, ranks: impl Iterator<Item = usize>) -> Self {
        Self::listing(ranks.map(|rank| self.peer(rank)), self.own())
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = Peer> {
        (0..self.size).map(|rank| self.peer(rank))
    }

    pub(crate) fn rank_of(&self, peer: Peer) -> Option<usize> {
        match &self.members {
            Members::From(first) => {
                peer.index().checked_sub(first.index()).filter(|&rank| rank < self.size)
            }
            Members::Listed(list) => {
                list.ranks.get_or_init(|| self.peers().zip(0..).collect()).get(&peer).copied()
            }
        }
    }

    fn contains(&self, peer: Peer) -> bool {
        self.rank_of(peer).is_some()
    }

    fn own(&self) -> Option<Peer> {
        self.own_rank.map(|rank| self.peer(rank))
    }

    fn check(&self, rank: Rank, role: &str) -> Result<usize> {
        check_rank(rank, self.size, ErrorClass::Rank, role, "group")
    }

    fn mark(&self, ranks: &[Rank]) -> Result<Vec<bool>> {
        let mut marked = vec![false; self.size];
        for &rank in ranks {
            if std::mem::replace(&mut marked[self.check(rank, "listed member")?], true) {
                refuse!(Rank, "rank {rank} is listed twice; a group holds each process once");
            }
        }
        Ok(marked)
    }
}
