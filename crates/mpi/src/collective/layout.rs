//! How a communicator's ranks lie on islands, which are sets of ranks that share memory. Pure.

use std::borrow::Cow;
use std::collections::BTreeMap;

/// The layout of a communicator that spans more than one island.
pub(crate) struct Layout {
    pub islands: Crews,
    /// Only where some island's ranks are not adjacent.
    runs: Option<Crews>,
}

impl Layout {
    /// From each rank's island, by any numbering. Ranks of one island have no layout.
    pub fn new(mut islands: impl Iterator<Item = u32>) -> Option<Self> {
        let first = islands.next()?;
        let mut leading = 1;
        let other = islands.find(|&island| {
            leading += usize::from(island == first);
            island != first
        })?;
        let islands: Vec<u32> =
            std::iter::repeat_n(first, leading).chain([other]).chain(islands).collect();
        let runs = islands
            .chunk_by(PartialEq::eq)
            .zip(0..)
            .flat_map(|(run, number)| run.iter().map(move |_| number));
        let (runs, islands) = (Crews::new(runs), Crews::new(islands.iter().copied()));
        Some(Self { runs: (runs.count() > islands.count()).then_some(runs), islands })
    }

    /// The runs of adjacent ranks on one island. Working crew by crew keeps rank order only with these.
    pub fn runs(&self) -> &Crews {
        self.runs.as_ref().unwrap_or(&self.islands)
    }

    /// Whether each island's ranks are adjacent.
    pub fn is_in_order(&self) -> bool {
        self.runs.is_none()
    }
}

/// A division of ranks into crews, each on one island. They are numbered in the order of their
/// leaders, and a crew's leader is its lowest rank.
pub(crate) struct Crews {
    crew_of: Vec<usize>,
    /// All ranks, crew after crew.
    order: Vec<usize>,
    /// Where each crew starts in `order`, and where the last one ends.
    starts: Vec<usize>,
    leaders: Vec<usize>,
    largest: usize,
}

impl Crews {
    fn new(labels: impl Iterator<Item = u32>) -> Self {
        let mut numbers = BTreeMap::new();
        let number = |label| {
            let next = numbers.len();
            *numbers.entry(label).or_insert(next)
        };
        let crew_of: Vec<usize> = labels.map(number).collect();
        let mut order: Vec<usize> = (0..crew_of.len()).collect();
        order.sort_by_key(|&rank| crew_of[rank]);
        let (mut starts, mut leaders, mut largest) = (vec![0], Vec::new(), 0);
        for crew in order.chunk_by(|&one, &other| crew_of[one] == crew_of[other]) {
            starts.push(starts[leaders.len()] + crew.len());
            leaders.push(crew[0]);
            largest = crew.len().max(largest);
        }
        Self { crew_of, order, starts, leaders, largest }
    }

    pub fn count(&self) -> usize {
        self.leaders.len()
    }

    /// How many ranks the largest crew has.
    pub fn largest(&self) -> usize {
        self.largest
    }

    pub fn crew_of(&self, rank: usize) -> usize {
        self.crew_of[rank]
    }

    /// The ranks of these crews, crew after crew, and in rank order within each.
    pub fn ranks_of(&self, crews: std::ops::Range<usize>) -> &[usize] {
        &self.order[self.starts[crews.start]..self.starts[crews.end]]
    }

    pub fn members(&self, crew: usize) -> &[usize] {
        self.ranks_of(crew..crew + 1)
    }

    /// Where `rank` comes among the members of its crew.
    pub fn place_of(&self, rank: usize) -> usize {
        self.members(self.crew_of(rank)).partition_point(|&member| member < rank)
    }

    /// Who speaks for each crew in a call with this root: the root for its own, which comes first,
    /// and then the leaders of the others, round the ring.
    pub fn speakers(&self, root: usize) -> Cow<'_, [usize]> {
        if root == 0 {
            return Cow::Borrowed(&self.leaders);
        }
        let crew = self.crew_of(root);
        Cow::Owned([&[root], &self.leaders[crew + 1..], &self.leaders[..crew]].concat())
    }

    /// Where the speaker for `rank` comes among [`Self::speakers`].
    pub fn turn_of(&self, rank: usize, root: usize) -> usize {
        (self.crew_of(rank) + self.count() - self.crew_of(root)) % self.count()
    }
}
