//! Cartesian topologies, and which kind a communicator has.

use muster_mpi::{Grid, Topology, balance_dimensions};

use super::prelude::*;

fn flags(array: &Array<i32>, length: usize) -> Result<Vec<bool>> {
    Ok(array.first(length)?.iter().map(|&flag| flag != 0).collect())
}

fn new_grid(ndims: Number, lengths: Array<i32>, periods: Array<i32>) -> Result<Grid> {
    let dimensions = ndims.natural(ERR_DIMS)?;
    Ok(Grid::new(lengths.first(dimensions)?, &flags(&periods, dimensions)?)?)
}

/// The communicator's grid, if arrays of `room` numbers can describe it.
fn grid_within(on: &CommObject, room: usize) -> Result<&Grid> {
    let grid = on.comm.grid()?;
    let dimensions = grid.lengths().len();
    ensure!(
        dimensions <= room,
        ERR_ARG,
        "maxdims is {room}, but the grid has {dimensions} dimensions"
    );
    Ok(grid)
}

pub fn topo_test(on: &CommObject, topology: Out<i32>) -> Result {
    topology.set(match on.comm.topology() {
        Some(Topology::Grid(_)) => CART,
        Some(Topology::Graph(_)) => GRAPH,
        Some(Topology::Distributed(_)) => DIST_GRAPH,
        None => UNDEFINED,
    })
}

pub fn dims_create(ranks: i32, ndims: Number, dims: ArrayOut<i32>) -> Result {
    let mut lengths: Vec<_> = dims.first(ndims.natural(ERR_DIMS)?)?.iter().map(Cell::get).collect();
    balance_dimensions(ranks, &mut lengths)?;
    dims.fill(lengths.into_iter())
}

pub fn cart_create(
    old: &CommObject,
    ndims: Number,
    lengths: Array<i32>,
    periods: Array<i32>,
    _reorder: Unused,
    new: Out<MPI_Comm>,
) -> Result {
    new.set(COMM_NULL)?;
    old.adopt(old.comm.with_grid(new_grid(ndims, lengths, periods)?), &new)
}

pub fn cart_map(
    on: &CommObject,
    ndims: Number,
    lengths: Array<i32>,
    periods: Array<i32>,
    rank: Out<i32>,
) -> Result {
    rank.set(on.comm.place_in(&new_grid(ndims, lengths, periods)?)?.unwrap_or(UNDEFINED))
}

pub fn cartdim_get(on: &CommObject, dimensions: NumberOut) -> Result {
    dimensions.set(on.comm.grid()?.lengths().len())
}

pub fn cart_get(
    on: &CommObject,
    room: usize,
    lengths: ArrayOut<i32>,
    periods: ArrayOut<i32>,
    coordinates: ArrayOut<i32>,
) -> Result {
    let grid = grid_within(on, room)?;
    lengths.fill(grid.lengths().iter().copied())?;
    periods.fill(grid.periodic().iter().map(|&wraps| wraps.into()))?;
    cart_coords(on, on.comm.rank(), room, coordinates)
}

pub fn cart_coords(on: &CommObject, rank: i32, room: usize, coordinates: ArrayOut<i32>) -> Result {
    coordinates.fill(grid_within(on, room)?.coordinates(rank)?.into_iter())
}

pub fn cart_rank(on: &CommObject, coordinates: Array<i32>, rank: Out<i32>) -> Result {
    let grid = on.comm.grid()?;
    rank.set(grid.rank(coordinates.first(grid.lengths().len())?)?)
}

pub fn cart_shift(
    on: &CommObject,
    dimension: i32,
    distance: i32,
    source: Out<i32>,
    destination: Out<i32>,
) -> Result {
    let (from, to) = on.comm.grid()?.shift(on.comm.rank(), dimension, distance)?;
    source.set(from.unwrap_or(PROC_NULL))?;
    destination.set(to.unwrap_or(PROC_NULL))
}

pub fn cart_sub(old: &CommObject, keep: Array<i32>, new: Out<MPI_Comm>) -> Result {
    let keep = flags(&keep, old.comm.grid()?.lengths().len())?;
    old.adopt(old.comm.subgrid(&keep).map(Some), &new)
}
