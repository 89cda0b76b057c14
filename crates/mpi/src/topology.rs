//! Communicators whose ranks have neighbours.

use crate::error::{check_rank, refuse};
use crate::{Adjacency, Buffer, BufferMut, Comm, ErrorClass, Graph, Grid, Neighbour, Rank, Result};

/// How a communicator's ranks are arranged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    /// `MPI_CART`
    Grid(Grid),
    /// `MPI_GRAPH`
    Graph(Graph),
    /// `MPI_DIST_GRAPH`
    Distributed(Adjacency),
}

/// An edge as one of its ends is told of it: whether it leaves that end, its far end, and its weight.
type EdgeNotice = [i32; 3];

impl Comm {
    /// Its Cartesian topology. It is an error if there is none.
    pub fn grid(&self) -> Result<&Grid> {
        match self.topology() {
            Some(Topology::Grid(grid)) => Ok(grid),
            _ => lacks("Cartesian", "MPI_Cart_create"),
        }
    }

    /// Its graph topology. It is an error if there is none.
    pub fn graph(&self) -> Result<&Graph> {
        match self.topology() {
            Some(Topology::Graph(graph)) => Ok(graph),
            _ => lacks("graph", "MPI_Graph_create"),
        }
    }

    /// The caller's part of its distributed graph. It is an error if there is none.
    pub fn adjacency(&self) -> Result<&Adjacency> {
        match self.topology() {
            Some(Topology::Distributed(adjacency)) => Ok(adjacency),
            _ => lacks("distributed graph", "MPI_Dist_graph_create or its _adjacent form"),
        }
    }

    /// A communicator with a Cartesian topology, for the first ranks. The rest get none. Collective.
    pub fn with_grid(&self, grid: Grid) -> Result<Option<Self>> {
        self.divide(self.place_in(&grid)?.map(|_| 0), 0, Some(Topology::Grid(grid)))
    }

    /// The rank that [`Self::with_grid`] would give the caller.
    pub fn place_in(&self, grid: &Grid) -> Result<Option<Rank>> {
        self.place_among(grid.size(), format_args!("a grid of {:?}", grid.lengths()))
    }

    /// Cuts the grid into grids of the dimensions to keep. Collective.
    pub fn subgrid(&self, keep: &[bool]) -> Result<Self> {
        let (grid, copy) = self.grid()?.slice(self.rank(), keep)?;
        self.divide_all(copy, Topology::Grid(grid))
    }

    /// A communicator with a graph topology, for the first ranks. The rest get none. Collective.
    pub fn with_graph(&self, graph: Graph) -> Result<Option<Self>> {
        self.divide(self.place_in_graph(&graph)?.map(|_| 0), 0, Some(Topology::Graph(graph)))
    }

    /// The rank that [`Self::with_graph`] would give the caller.
    pub fn place_in_graph(&self, graph: &Graph) -> Result<Option<Rank>> {
        self.place_among(graph.size(), format_args!("the graph"))
    }

    /// A communicator with a distributed graph, of which each rank gives its own edges. Collective.
    pub fn with_adjacency(&self, adjacency: Adjacency) -> Result<Self> {
        let ranks = self.ranks_to_arrange()?;
        adjacency.sources.iter().try_for_each(|source| source.check(ranks, "source"))?;
        adjacency.destinations.iter().try_for_each(|target| target.check(ranks, "destination"))?;
        self.divide_all(0, Topology::Distributed(adjacency))
    }

    /// A communicator with a distributed graph, of which any rank may give any edges, each as its source
    /// and its destination. A rank's edges come in the order of the ranks that gave them. Collective.
    pub fn with_edges(&self, edges: &[(Rank, Neighbour)], is_weighted: bool) -> Result<Self> {
        let ranks = self.ranks_to_arrange()?;
        let mut outgoing = vec![Vec::<EdgeNotice>::new(); ranks];
        for &(source, destination) in edges {
            let from = check_rank(source, ranks, ErrorClass::Rank, "source", "communicator")?;
            destination.check(ranks, "destination")?;
            outgoing[from].push([1, destination.rank, destination.weight]);
            outgoing[destination.rank as usize].push([0, source, destination.weight]);
        }
        let mut adjacency = Adjacency { is_weighted, ..Adjacency::default() };
        for [leaves, rank, weight] in self.exchange_notices(&outgoing)?.into_iter().flatten() {
            let list =
                if leaves == 1 { &mut adjacency.destinations } else { &mut adjacency.sources };
            list.push(Neighbour { rank, weight });
        }
        self.with_adjacency(adjacency)
    }

    fn exchange_notices(&self, outgoing: &[Vec<EdgeNotice>]) -> Result<Vec<Vec<EdgeNotice>>> {
        let mut counts: Vec<u64> = outgoing.iter().map(|notices| notices.len() as u64).collect();
        self.alltoall(Some((&counts.clone()).into()), &mut counts)?;
        let mut incoming: Vec<_> =
            counts.iter().map(|&count| vec![EdgeNotice::default(); count as usize]).collect();
        let data: Vec<Buffer<'_>> =
            outgoing.iter().map(|notices| notices.as_flattened().into()).collect();
        let mut rooms: Vec<BufferMut<'_>> =
            incoming.iter_mut().map(|notices| notices.as_flattened_mut().into()).collect();
        self.alltoall_varying(Some(&data), &mut rooms)?;
        Ok(incoming)
    }

    fn divide_all(&self, colour: i32, topology: Topology) -> Result<Self> {
        Ok(self.divide(Some(colour), 0, Some(topology))?.expect("a rank with a colour gets one"))
    }

    fn ranks_to_arrange(&self) -> Result<usize> {
        self.check_intra().map(|()| self.group().len())
    }

    fn place_among(&self, nodes: Rank, shape: std::fmt::Arguments<'_>) -> Result<Option<Rank>> {
        let ranks = self.ranks_to_arrange()?;
        if nodes as usize > ranks {
            refuse!(Argument, "{shape} needs {nodes} ranks, but the communicator has only {ranks}");
        }
        Ok((self.rank() < nodes).then(|| self.rank()))
    }
}

fn lacks<T>(kind: &str, maker: &str) -> Result<T> {
    refuse!(Topology, "the communicator has no {kind} topology; use the one that {maker} returned")
}
