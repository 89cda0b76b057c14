//! The lengths of arrays that no parameter gives. An error has already been to its handler.

use crate::constants::{CART, DIST_GRAPH, GRAPH, SUCCESS};
use crate::translated::*;
use crate::types::*;

pub type Length = Result<int, int>;

/// What a query stores in the place that it is given.
macro_rules! ask {
    (|$answer:ident| $query:expr) => {{
        let mut number = 0;
        let $answer = &raw mut number;
        // SAFETY: the engine checks the communicator, and the other pointers are to variables here.
        match unsafe { $query } {
            SUCCESS => Ok(number),
            code => Err(code),
        }
    }};
}

/// The ranks that a collective exchanges with.
pub fn peers(comm: Handle, site: Site) -> Length {
    match ask!(|is_inter| MPI_Comm_test_inter(comm, is_inter, site))? {
        0 => ask!(|size| MPI_Comm_size(comm, size, site)),
        _ => ask!(|size| MPI_Comm_remote_size(comm, size, site)),
    }
}

pub fn indegree(comm: Handle, site: Site) -> Length {
    degrees(comm, site).map(|(incoming, _)| incoming)
}

pub fn outdegree(comm: Handle, site: Site) -> Length {
    degrees(comm, site).map(|(_, outgoing)| outgoing)
}

fn degrees(comm: Handle, site: Site) -> Result<(int, int), int> {
    let neighbours = match ask!(|topology| MPI_Topo_test(comm, topology, site))? {
        CART => 2 * ask!(|dimensions| MPI_Cartdim_get(comm, dimensions, site))?,
        GRAPH => {
            let rank = ask!(|rank| MPI_Comm_rank(comm, rank, site))?;
            ask!(|count| MPI_Graph_neighbors_count(comm, rank, count, site))?
        }
        DIST_GRAPH => {
            let mut outgoing = 0;
            let incoming = ask!(|count| {
                MPI_Dist_graph_neighbors_count(comm, count, &mut outgoing, &mut 0, site)
            })?;
            return Ok((incoming, outgoing));
        }
        _ => 0,
    };
    Ok((neighbours, neighbours))
}

/// Only the root's arguments describe what is to be spawned.
pub fn commands_at_root(count: int, root: int, comm: Handle, site: Site) -> Length {
    Ok(if ask!(|rank| MPI_Comm_rank(comm, rank, site))? == root { count } else { 0 })
}
