//! Making, freeing and asking about communicators.

use super::groups::comparison;
use super::prelude::*;

pub fn comm_size(of: &CommObject, size: Out<i32>) -> Result {
    size.set(of.comm.size())
}

pub fn comm_rank(of: &CommObject, rank: Out<i32>) -> Result {
    rank.set(of.comm.rank())
}

pub fn comm_group(of: &CommObject, group: Out<MPI_Group>) -> Result {
    group.keep(of.comm.group().clone())
}

pub fn comm_compare(left: &CommObject, right: &CommObject, result: Out<i32>) -> Result {
    let local = comparison(left.comm.group(), right.comm.group(), CONGRUENT);
    let remote = match (left.comm.remote_group(), right.comm.remote_group()) {
        (Some(left), Some(right)) => comparison(left, right, CONGRUENT),
        (None, None) => CONGRUENT,
        _ => UNEQUAL,
    };
    // The constants rise as likeness falls.
    result.set(if left.handle == right.handle { IDENT } else { local.max(remote) })
}

pub fn comm_test_inter(of: &CommObject, flag: Out<i32>) -> Result {
    flag.set(of.comm.remote_group().is_some())
}

pub fn comm_remote_size(of: &CommObject, size: Out<i32>) -> Result {
    size.set(of.comm.check_inter()?.size())
}

pub fn comm_remote_group(of: &CommObject, group: Out<MPI_Group>) -> Result {
    group.keep(of.comm.check_inter()?.clone())
}

/// Gives a new duplicate its attributes and hints. If that fails, the program is left with the null handle.
fn furnish(old: &CommObject, info: Option<&Info>, new: &Out<MPI_Comm>) -> Result {
    let duplicate = state().comms.get(new.get(), "newcomm")?;
    let copied =
        duplicate.take_hints(info).and_then(|()| old.attributes.copy_to(&duplicate.attributes));
    copied.inspect_err(|_| state().comms.remove(new.as_cell().replace(COMM_NULL)))
}

pub fn comm_dup(old: &CommObject, new: Out<MPI_Comm>) -> Result {
    comm_dup_with_info(old, None, new)
}

pub fn comm_dup_with_info(old: &CommObject, info: Option<&Info>, new: Out<MPI_Comm>) -> Result {
    old.adopt(old.comm.duplicate().map(Some), &new)?;
    furnish(old, info, &new)
}

pub fn comm_idup(old: &CommObject, new: Out<MPI_Comm>, out: Out<MPI_Request>) -> Result {
    comm_idup_with_info(old, None, new, out)
}

pub fn comm_idup_with_info(
    old: &CommObject,
    info: Option<&Info>,
    new: Out<MPI_Comm>,
    out: Out<MPI_Request>,
) -> Result {
    let (duplicate, request) = old.comm.start_duplicate();
    old.adopt(Ok(Some(duplicate)), &new)?;
    furnish(old, info, &new)?;
    out.keep(old.handle, || Ok(request))
}

pub fn intercomm_create(
    local: &CommObject,
    leader: i32,
    peers: MPI_Comm,
    remote_leader: i32,
    tag: i32,
    new: Out<MPI_Comm>,
) -> Result {
    let by_way_of = state().comms.find(peers).map(|peers| (&peers.comm, remote_leader, tag));
    local.adopt(local.comm.join(leader, by_way_of).map(Some), &new)
}

pub fn intercomm_merge(old: &CommObject, high: bool, new: Out<MPI_Comm>) -> Result {
    old.adopt(old.comm.merge(high).map(Some), &new)
}

pub fn comm_create(old: &CommObject, group: &Group, new: Out<MPI_Comm>) -> Result {
    old.adopt(old.comm.create(group), &new)
}

pub fn comm_create_group(old: &CommObject, group: &Group, tag: i32, new: Out<MPI_Comm>) -> Result {
    old.adopt(old.comm.create_from_group(group, tag), &new)
}

pub fn comm_split(old: &CommObject, colour: i32, key: i32, new: Out<MPI_Comm>) -> Result {
    old.adopt(old.comm.split((colour != UNDEFINED).then_some(colour), key), &new)
}

pub fn comm_split_type(
    old: &CommObject,
    split_type: i32,
    key: i32,
    info: Option<&Info>,
    new: Out<MPI_Comm>,
) -> Result {
    let resource = info.map_or(Ok(None), |info| info.get(b"mpi_hw_resource_type"))?;
    let hardware = resource.as_deref().and_then(muster_mpi::Resource::named);
    if let (COMM_TYPE_HW_GUIDED | COMM_TYPE_RESOURCE_GUIDED, Some(kind)) = (split_type, hardware) {
        return old.adopt(old.comm.split_by_resource(kind, key), &new);
    }
    // MPI gives a null communicator for hardware that the library does not tell apart.
    let takes_part = match split_type {
        COMM_TYPE_SHARED => true,
        COMM_TYPE_HW_GUIDED | COMM_TYPE_RESOURCE_GUIDED => {
            resource.is_some_and(|resource| resource == b"mpi_shared_memory")
        }
        COMM_TYPE_HW_UNGUIDED | UNDEFINED => false,
        _ => return Err(fault!(ERR_ARG, "split_type is {split_type}; use MPI_COMM_TYPE_SHARED")),
    };
    old.adopt(old.comm.split_by_host(takes_part, key), &new)
}

pub fn comm_free(comm: Out<MPI_Comm>) -> Result {
    let CommObject { handle, attributes, .. } = state().comms.get(comm.get(), "comm")?;
    let deleted = if handle.is_predefined() {
        Err(fault!(ERR_COMM, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be freed"))
    } else {
        attributes.delete_all()
    };
    deleted.map_err(|fault| fault.on(*handle))?;
    state().comms.remove(*handle);
    comm.set(COMM_NULL)
}

pub fn comm_set_info(of: &CommObject, info: Option<&Info>) -> Result {
    of.take_hints(info)
}

pub fn comm_get_info(of: &CommObject, info: Out<MPI_Info>) -> Result {
    info.set(state().infos.insert(of.all_hints()?)?)
}
