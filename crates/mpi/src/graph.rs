//! Graph topologies: one that every rank holds whole, and one of which each holds its own edges. Pure.

use crate::error::{check_rank, refuse};
use crate::{ErrorClass, Rank, Result};

/// A graph of ranks that each of them knows whole. Edges may repeat, and may be loops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    ends: Vec<i32>,
    edges: Vec<Rank>,
}

impl Graph {
    /// The neighbours of rank r are those of `edges` from `ends[r - 1]`, or the start, up to `ends[r]`.
    pub fn new(ends: &[i32], edges: &[Rank]) -> Result<Self> {
        let count = Self::count_edges(ends)?;
        if count != edges.len() {
            refuse!(Argument, "the index promises {count} edges, but {} were given", edges.len());
        }
        for &edge in edges {
            check_rank(edge, ends.len(), ErrorClass::Argument, "end of an edge", "graph")?;
        }
        Ok(Self { ends: ends.to_vec(), edges: edges.to_vec() })
    }

    /// How many edges go with these `ends`.
    pub fn count_edges(ends: &[i32]) -> Result<usize> {
        let mut count = 0;
        for (node, &end) in ends.iter().enumerate() {
            if end < count {
                refuse!(
                    Argument,
                    "the index falls from {count} to {end} at node {node}; it must be a running total of the nodes' degrees"
                );
            }
            count = end;
        }
        Ok(count as usize)
    }

    /// How many ranks it has.
    pub fn size(&self) -> Rank {
        self.ends.len() as Rank
    }

    /// Where each rank's neighbours end in [`Self::edges`].
    pub fn ends(&self) -> &[i32] {
        &self.ends
    }

    /// The neighbours of all ranks, rank after rank.
    pub fn edges(&self) -> &[Rank] {
        &self.edges
    }

    /// A rank's neighbours.
    pub fn neighbours(&self, rank: Rank) -> Result<&[Rank]> {
        let node = check_rank(rank, self.ends.len(), ErrorClass::Rank, "node", "graph")?;
        let first = node.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        Ok(&self.edges[first as usize..self.ends[node] as usize])
    }
}

/// The far end of one of a rank's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbour {
    /// Who is there.
    pub rank: Rank,
    /// The edge's weight, which means nothing in a graph without weights.
    pub weight: i32,
}

impl Neighbour {
    pub(crate) fn check(self, ranks: usize, role: &str) -> Result<()> {
        let Self { rank, weight } = self;
        check_rank(rank, ranks, ErrorClass::Rank, role, "communicator")?;
        if weight < 0 {
            refuse!(Argument, "an edge's weight is {weight}, but it cannot be negative");
        }
        Ok(())
    }
}

/// One rank's part of a distributed graph.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Adjacency {
    /// Where the edges to it come from.
    pub sources: Vec<Neighbour>,
    /// Where the edges from it go.
    pub destinations: Vec<Neighbour>,
    /// Whether the graph has weights.
    pub is_weighted: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_keep_their_order_and_their_repeats() {
        let graph = Graph::new(&[3, 3, 5], &[2, 0, 2, 0, 0]).unwrap();
        assert_eq!(graph.neighbours(0).unwrap(), [2, 0, 2]);
        assert_eq!(graph.neighbours(1).unwrap(), []);
        assert_eq!(graph.neighbours(2).unwrap(), [0, 0]);
        assert_eq!(graph.neighbours(3).unwrap_err().class(), ErrorClass::Rank);
    }

    #[test]
    fn an_index_that_falls_and_an_edge_to_nowhere_are_refused() {
        for (ends, edges) in [([2, 1], [0]), ([-1, 1], [0]), ([1, 1], [2]), ([1, 2], [0])] {
            assert_eq!(Graph::new(&ends, &edges).unwrap_err().class(), ErrorClass::Argument);
        }
    }
}
