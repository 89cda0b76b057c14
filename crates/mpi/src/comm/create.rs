//! Making communicators from communicators.

use super::{Channel, Comm, Contexts};
use crate::collective::{Team, gather_all};
use crate::error::refuse;
use crate::{BufferMut, Group, Result, Topology};

/// What each rank tells the others: its colour, its key, and the id that it will receive in.
type Entry = [i32; 3];
const NO_COLOUR: i32 = -1;

impl Comm {
    /// The same ranks and topology, with messages of its own. Collective.
    pub fn duplicate(&self) -> Result<Self> {
        self.divide_among(self.team(), 0, 0, self.0.topology.clone())
    }

    /// One communicator for each colour, ordered by key and then by rank. A rank with no colour gets none. Collective.
    pub fn split(&self, colour: Option<i32>, key: i32) -> Result<Option<Self>> {
        if let Some(negative @ ..0) = colour {
            refuse!(Argument, "the colour is {negative}, but must be 0 or more, or MPI_UNDEFINED");
        }
        self.divide(colour, key, None)
    }

    /// [`Self::split`] into the ranks that can share memory, among those that take part. Collective.
    pub fn split_by_host(&self, takes_part: bool, key: i32) -> Result<Option<Self>> {
        let roster = &self.runtime().roster;
        self.divide(takes_part.then(|| roster.host_of(roster.own()) as i32), key, None)
    }

    /// A communicator of `group`, for its members. Ranks may name different groups that do not overlap. Collective.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        let members = self.ranks_of(group)?;
        self.divide(group.rank().map(|_| members[0] as i32), group.rank().unwrap_or(0), None)
    }

    /// [`Self::create`], but collective only over `group`. The tag keeps simultaneous calls apart.
    pub fn create_from_group(&self, group: &Group, tag: i32) -> Result<Option<Self>> {
        super::point_to_point::check_tag(tag)?;
        let members = self.ranks_of(group)?;
        let Some(rank) = group.rank() else { return Ok(None) };
        self.divide_among(
            Team::of_members(self, Channel::Subgroup, tag, &members, rank as usize),
            0,
            0,
            None,
        )
        .map(Some)
    }

    pub(crate) fn divide(
        &self,
        colour: Option<i32>,
        key: i32,
        topology: Option<Topology>,
    ) -> Result<Option<Self>> {
        match colour {
            Some(colour) => self.divide_among(self.team(), colour, key, topology).map(Some),
            None => exchange(&self.team(), [NO_COLOUR, 0, 0]).map(|_| None),
        }
    }

    fn divide_among(
        &self,
        team: Team<'_>,
        colour: i32,
        key: i32,
        topology: Option<Topology>,
    ) -> Result<Self> {
        let context = self.runtime().contexts.borrow_mut().allocate();
        let entries = exchange(&team, [colour, key, context as i32])?;
        let mut members: Vec<usize> =
            (0..entries.len()).filter(|&member| entries[member][0] == colour).collect();
        members.sort_by_key(|&member| entries[member][1]);
        let contexts =
            Contexts::new(members.iter().map(|&member| entries[member][2] as u32).collect());
        let group = self.group().select(members.iter().map(|&member| team.comm_rank(member)));
        Ok(Self::new(self.runtime(), group, contexts, topology))
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        match group.peers().map(|peer| self.group().rank_of(peer)).collect() {
            Some(ranks) => Ok(ranks),
            None => refuse!(
                Group,
                "the group has a member that is not in the communicator; build it from the communicator's own group"
            ),
        }
    }
}

fn exchange(team: &Team<'_>, own: Entry) -> Result<Vec<Entry>> {
    let mut entries = vec![own; team.size];
    gather_all(team, &BufferMut::from(entries.as_flattened_mut()))?;
    Ok(entries)
}
