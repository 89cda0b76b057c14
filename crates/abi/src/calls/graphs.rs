//! Graph and distributed-graph topologies.

use muster_mpi::{Adjacency, Graph, Neighbour};

use super::prelude::*;
use crate::boundary::collective::Weights;

/// What an edge weighs in a graph without weights.
const PLAIN_WEIGHT: i32 = 1;

fn new_graph(nodes: usize, ends: Array<i32>, edges: Array<i32>) -> Result<Graph> {
    let ends = ends.first(nodes)?;
    Ok(Graph::new(ends, edges.first(Graph::count_edges(ends)?)?)?)
}

/// Stores as many of `values` as there is room for.
fn fill(out: &ArrayOut<i32>, room: usize, values: &[i32]) -> Result {
    out.fill(values.iter().copied().take(room))
}

pub fn graph_create(
    old: &CommObject,
    nodes: usize,
    ends: Array<i32>,
    edges: Array<i32>,
    _reorder: Unused,
    new: Out<MPI_Comm>,
) -> Result {
    new.set(COMM_NULL)?;
    old.adopt(old.comm.with_graph(new_graph(nodes, ends, edges)?), &new)
}

pub fn graph_map(
    on: &CommObject,
    nodes: usize,
    ends: Array<i32>,
    edges: Array<i32>,
    rank: Out<i32>,
) -> Result {
    rank.set(on.comm.place_in_graph(&new_graph(nodes, ends, edges)?)?.unwrap_or(UNDEFINED))
}

pub fn graphdims_get(on: &CommObject, nodes: NumberOut, edges: NumberOut) -> Result {
    let graph = on.comm.graph()?;
    nodes.set(graph.size())?;
    edges.set(graph.edges().len())
}

pub fn graph_get(
    on: &CommObject,
    room_for_ends: usize,
    room_for_edges: usize,
    ends: ArrayOut<i32>,
    edges: ArrayOut<i32>,
) -> Result {
    let graph = on.comm.graph()?;
    fill(&ends, room_for_ends, graph.ends())?;
    fill(&edges, room_for_edges, graph.edges())
}

pub fn graph_neighbors_count(on: &CommObject, rank: i32, count: NumberOut) -> Result {
    count.set(on.comm.graph()?.neighbours(rank)?.len())
}

pub fn graph_neighbors(on: &CommObject, rank: i32, room: usize, out: ArrayOut<i32>) -> Result {
    fill(&out, room, on.comm.graph()?.neighbours(rank)?)
}

fn neighbours(
    count: usize,
    ranks: &Array<i32>,
    weights: &Weights<Array<i32>>,
) -> Result<Vec<Neighbour>> {
    let weights = weights.0.as_ref().map(|weights| weights.first(count)).transpose()?;
    let weight = |edge: usize| weights.map_or(PLAIN_WEIGHT, |weights| weights[edge]);
    let ranks = ranks.first(count)?.iter().enumerate();
    Ok(ranks.map(|(edge, &rank)| Neighbour { rank, weight: weight(edge) }).collect())
}

#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn dist_graph_create(
    old: &CommObject,
    count: usize,
    sources: Array<i32>,
    degrees: Numbers,
    destinations: Array<i32>,
    weights: Weights<Array<i32>>,
    _hints: Option<&Info>,
    _reorder: Unused,
    new: Out<MPI_Comm>,
) -> Result {
    new.set(COMM_NULL)?;
    let degrees = degrees.naturals(count, ERR_ARG)?;
    let destinations = neighbours(degrees.iter().sum(), &destinations, &weights)?;
    let sources = sources.first(count)?.iter().zip(degrees);
    let sources = sources.flat_map(|(&source, degree)| std::iter::repeat_n(source, degree));
    let edges: Vec<_> = sources.zip(destinations).collect();
    old.adopt(old.comm.with_edges(&edges, weights.0.is_some()).map(Some), &new)
}

#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn dist_graph_create_adjacent(
    old: &CommObject,
    indegree: usize,
    sources: Array<i32>,
    source_weights: Weights<Array<i32>>,
    outdegree: usize,
    destinations: Array<i32>,
    destination_weights: Weights<Array<i32>>,
    _hints: Option<&Info>,
    _reorder: Unused,
    new: Out<MPI_Comm>,
) -> Result {
    new.set(COMM_NULL)?;
    let adjacency = Adjacency {
        sources: neighbours(indegree, &sources, &source_weights)?,
        destinations: neighbours(outdegree, &destinations, &destination_weights)?,
        is_weighted: source_weights.0.is_some() || destination_weights.0.is_some(),
    };
    old.adopt(old.comm.with_adjacency(adjacency).map(Some), &new)
}

pub fn dist_graph_neighbors_count(
    on: &CommObject,
    indegree: NumberOut,
    outdegree: NumberOut,
    is_weighted: Out<i32>,
) -> Result {
    let own = on.comm.adjacency()?;
    indegree.set(own.sources.len())?;
    outdegree.set(own.destinations.len())?;
    is_weighted.set(own.is_weighted)
}

pub fn dist_graph_neighbors(
    on: &CommObject,
    room_for_sources: usize,
    sources: ArrayOut<i32>,
    source_weights: Weights<ArrayOut<i32>>,
    room_for_destinations: usize,
    destinations: ArrayOut<i32>,
    destination_weights: Weights<ArrayOut<i32>>,
) -> Result {
    let own = on.comm.adjacency()?;
    for (list, room, ranks, weights) in [
        (&own.sources, room_for_sources, sources, source_weights),
        (&own.destinations, room_for_destinations, destinations, destination_weights),
    ] {
        ranks.fill(list.iter().take(room).map(|neighbour| neighbour.rank))?;
        if let Some(weights) = weights.0.filter(|_| own.is_weighted) {
            weights.fill(list.iter().take(room).map(|neighbour| neighbour.weight))?;
        }
    }
    Ok(())
}
