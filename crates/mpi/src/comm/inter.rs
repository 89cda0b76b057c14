//! Intercommunicators: joining two groups, and merging them into one.

use super::contexts::LOCAL_OFFSET;
use super::create::{Entry, fingerprint, words};
use super::point_to_point::check_tag;
use super::{Channel, Comm, Contexts, OwnContext, Side};
use crate::collective::Team;
use crate::error::{check_rank, refuse};
use crate::runtime::Runtime;
use crate::{ErrorClass, Group, Rank, Result};
use std::rc::Rc;

impl Comm {
    /// Refuses an intercommunicator.
    pub fn check_intra(&self) -> Result<()> {
        if self.remote_group().is_some() {
            refuse!(
                Communicator,
                "the communicator is an intercommunicator, which this call cannot use; MPI_Intercomm_merge makes one group of it"
            );
        }
        Ok(())
    }

    /// The other group. It is an error if there is none.
    pub fn check_inter(&self) -> Result<&Group> {
        match self.remote_group() {
            Some(group) => Ok(group),
            None => refuse!(
                Communicator,
                "the communicator has one group, but this call needs an intercommunicator"
            ),
        }
    }

    /// An intercommunicator between this group and another that makes the same call. Collective.
    ///
    /// Only the `leader` needs `by_way_of`: a communicator, the other leader's rank in it, and a tag.
    pub fn join(&self, leader: Rank, by_way_of: Option<(&Self, Rank, i32)>) -> Result<Self> {
        self.bridge(leader, |card| {
            let Some((peers, other, tag)) = by_way_of else {
                refuse!(
                    Communicator,
                    "the leader needs a communicator that has the other leader in it"
                );
            };
            let other = check_rank(
                other,
                peers.targets().len(),
                ErrorClass::Rank,
                "remote leader",
                "peer communicator",
            )?;
            Ok(peers.swap_cards(other, check_tag(tag)?, card))
        })
    }

    /// [`Self::join`] for two bare groups, which give the same `purpose`. An empty group joins nothing.
    pub(crate) fn between_groups(
        runtime: &Rc<Runtime>,
        (local, leader): (&Group, Rank),
        (remote, other): (&Group, Rank),
        purpose: &[u8],
    ) -> Result<Option<Self>> {
        if local.len() == 0 || remote.len() == 0 {
            return Ok(None);
        }
        let (own_leader, other_leader) = (local.include(&[leader])?, remote.include(&[other])?);
        let Some(half) = Self::of_group(runtime, local, purpose)? else { return Ok(None) };
        let exchange = |card: &[u8]| {
            let mut leaders = [own_leader.peer(0), other_leader.peer(0)];
            leaders.sort_by_key(|&peer| runtime.identity(peer));
            let tag = fingerprint(runtime, purpose, leaders.into_iter());
            Ok(Self::parentless(runtime, &own_leader, Some(&other_leader)).swap_cards(0, tag, card))
        };
        half.bridge(leader, exchange).map(Some)
    }

    fn swap_cards(&self, other: usize, tag: i32, card: &[u8]) -> Vec<u8> {
        let team = Team::of_all(self, Channel::Bridge, tag);
        self.runtime().block_on(team.swap(card, std::iter::once(other), other))
    }

    /// An intercommunicator with the group whose leader answers `exchange`, which only this group's
    /// `leader` calls. Its error is every member's. Collective.
    pub(crate) fn bridge(
        &self,
        leader: Rank,
        mut exchange: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        self.check_intra()?;
        let leader =
            check_rank(leader, self.group().len(), ErrorClass::Rank, "leader", "communicator")?;
        let (runtime, team, context) =
            (self.runtime(), self.team(), OwnContext::new(self.runtime()));
        let ids = runtime.block_on(team.share(&context.id.to_le_bytes()))?;
        let mut answer = Ok(Vec::new());
        if team.rank == leader {
            let count = (team.size as u32).to_le_bytes();
            answer =
                exchange(&[&count[..], &ids, &runtime.describe(self.group().peers())].concat());
        }
        let remote = self.read_card(&runtime.block_on(team.share_outcome(leader, answer))?)?;
        if remote.group.intersection(self.group()).len() > 0 {
            refuse!(
                Communicator,
                "the two groups have a member in common, but those of an intercommunicator cannot"
            );
        }
        let contexts = Contexts::new(words(&ids).map(|id| id + LOCAL_OFFSET).collect());
        let made =
            Self::new(context, Side { group: self.group().clone(), contexts }, Some(remote), None);
        made.introduce(leader, &mut exchange).map(|()| made)
    }

    /// A card has the number of members, the id that each receives in, and their names.
    fn read_card(&self, card: &[u8]) -> Result<Side> {
        let parts = card.split_first_chunk().and_then(|(&count, rest)| {
            rest.split_at_checked(
                (u32::from_le_bytes(count) as usize).checked_mul(size_of::<u32>())?,
            )
        });
        let (ids, names) = parts.unwrap_or_default();
        let (ids, peers) = (Vec::from_iter(words(ids)), self.runtime().recognise(names)?);
        if ids.is_empty() || ids.len() != peers.len() {
            refuse!(Other, "the other leader is in another kind of call");
        }
        Ok(Side { group: Group::listing(peers.into_iter(), None), contexts: Contexts::new(ids) })
    }

    /// An intracommunicator of both groups. The one that is `high` comes last. Collective.
    pub fn merge(&self, high: bool) -> Result<Self> {
        let (runtime, groups) = (self.runtime(), [self.group(), self.check_inter()?]);
        let context = OwnContext::new(runtime);
        let entries = runtime.block_on(self.exchange(Entry {
            colour: 0,
            key: high.into(),
            context: context.id,
        }))?;
        let mut order = [0, 1];
        order.sort_by_key(|&side| (entries[side][0].key, runtime.identity(groups[side].peer(0))));
        let ids = order.iter().flat_map(|&side| &entries[side]).map(|entry| entry.context);
        let side = Side {
            group: groups[order[0]].union(groups[order[1]]),
            contexts: Contexts::new(ids.collect()),
        };
        Ok(Self::new(context, side, None, None))
    }
}
