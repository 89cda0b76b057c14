//! Finding the other ranks, with nothing from the launcher but put, get and barrier.

use crate::error::refuse;
use crate::{Error, ErrorClass, Result};
use muster_pmi::Client;
use muster_transport::{Arena, Endpoint, Handout, Peer};
use std::os::fd::AsFd;

const ARENA_KEY: &str = "muster-arena";

/// Variables with which launchers that speak no PMI-1 give the size of a job.
const FOREIGN_SIZES: [(&str, &str); 2] =
    [("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"), ("SLURM_STEP_NUM_TASKS", "srun")];

pub(crate) fn join_job(launcher: &mut Client) -> Result<Endpoint> {
    let arena = if launcher.rank() == 0 { offer_arena(launcher)? } else { fetch_arena(launcher)? };
    // SAFETY: a launcher gives each rank to one process, and a client can be made only once.
    let mut endpoint = unsafe { Endpoint::join(arena, Peer(launcher.rank())) }?;
    let lifeline = launcher.as_fd().try_clone_to_owned();
    endpoint.watch(lifeline.map_err(|cause| {
        Error::new(ErrorClass::Other, format_args!("cannot watch the launcher: {cause}"))
    })?);
    Ok(endpoint)
}

/// The endpoint of a process that was started directly.
pub(crate) fn stand_alone() -> Result<Endpoint> {
    for (variable, launcher) in FOREIGN_SIZES {
        let size = std::env::var(variable).ok().and_then(|size| size.parse::<u32>().ok());
        if size.is_some_and(|size| size > 1) && std::env::var_os("MUSTER_RANK").is_none() {
            refuse!(
                Other,
                "{launcher} started this program without PMI-1, so every process would be rank 0 of its own job; \
                 start it with `muster run`, or unset {variable} to run it alone"
            );
        }
    }
    // SAFETY: the arena is new.
    Ok(unsafe { Endpoint::join(Arena::create(1)?, Peer(0)) }?)
}

fn offer_arena(launcher: &mut Client) -> Result<Arena> {
    let (arena, handout) = (Arena::create(launcher.size())?, Handout::open()?);
    launcher.put(ARENA_KEY, handout.address())?;
    launcher.barrier()?;
    handout.serve(&arena)?;
    Ok(arena)
}

fn fetch_arena(launcher: &mut Client) -> Result<Arena> {
    launcher.barrier()?;
    let Some(address) = launcher.get(ARENA_KEY)? else {
        refuse!(
            Other,
            "rank 0 runs on another MPI library than this rank; give `muster run` the flag `--mpi muster`"
        );
    };
    Ok(Handout::fetch(&address, launcher.size())?)
}
