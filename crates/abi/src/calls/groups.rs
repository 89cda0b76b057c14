//! Groups.

use muster_mpi::Comparison;

use super::prelude::*;

impl Out<MPI_Group> {
    /// MPI says that an empty result is `MPI_GROUP_EMPTY` itself.
    pub(super) fn keep(&self, group: Group) -> Result {
        self.set(if group.size() == 0 { GROUP_EMPTY } else { state().groups.insert(group)? })
    }
}

/// The constant for how two groups relate, where `identical` is the one for equal groups.
pub(super) fn comparison(left: &Group, right: &Group, identical: i32) -> i32 {
    match left.compare(right) {
        Comparison::Identical => identical,
        Comparison::Similar => SIMILAR,
        Comparison::Unequal => UNEQUAL,
    }
}

pub fn group_size(group: &Group, size: Out<i32>) -> Result {
    size.set(group.size())
}

pub fn group_rank(group: &Group, rank: Out<i32>) -> Result {
    rank.set(group.rank().unwrap_or(UNDEFINED))
}

pub fn group_translate_ranks(
    from: &Group,
    count: usize,
    ranks: Array<i32>,
    to: &Group,
    translated: ArrayOut<i32>,
) -> Result {
    let translate = |&rank| match rank {
        PROC_NULL => Ok(PROC_NULL),
        _ => Ok(from.translate(rank, to)?.unwrap_or(UNDEFINED)),
    };
    let ranks = ranks.first(count)?.iter().map(translate).collect::<Result<Vec<_>>>()?;
    translated.fill(ranks.into_iter())
}

pub fn group_compare(left: &Group, right: &Group, result: Out<i32>) -> Result {
    result.set(comparison(left, right, IDENT))
}

pub fn group_union(left: &Group, right: &Group, new: Out<MPI_Group>) -> Result {
    new.keep(left.union(right))
}

pub fn group_intersection(left: &Group, right: &Group, new: Out<MPI_Group>) -> Result {
    new.keep(left.intersection(right))
}

pub fn group_difference(left: &Group, right: &Group, new: Out<MPI_Group>) -> Result {
    new.keep(left.difference(right))
}

pub fn group_incl(group: &Group, count: usize, ranks: Array<i32>, new: Out<MPI_Group>) -> Result {
    new.keep(group.include(ranks.first(count)?)?)
}

pub fn group_excl(group: &Group, count: usize, ranks: Array<i32>, new: Out<MPI_Group>) -> Result {
    new.keep(group.exclude(ranks.first(count)?)?)
}

pub fn group_range_incl(
    group: &Group,
    count: usize,
    ranges: Array<[i32; 3]>,
    new: Out<MPI_Group>,
) -> Result {
    new.keep(group.include(&group.expand_ranges(ranges.first(count)?)?)?)
}

pub fn group_range_excl(
    group: &Group,
    count: usize,
    ranges: Array<[i32; 3]>,
    new: Out<MPI_Group>,
) -> Result {
    new.keep(group.exclude(&group.expand_ranges(ranges.first(count)?)?)?)
}

pub fn group_free(group: Out<MPI_Group>) -> Result {
    state().groups.get(group.get(), "group")?;
    if group.get() != GROUP_EMPTY {
        state().groups.remove(group.get());
    }
    group.set(GROUP_NULL)
}
