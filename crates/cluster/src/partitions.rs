//! Partitions, with their nesting and ranges spelled out.
//!
//! Each node that the definition names has a number, and a partition is a set of bits. Number 0
//! stands for all other nodes, which is how `all` takes in those that join later.

use std::collections::HashMap;
use std::sync::Arc;

use muster_job::MAX_HOST_NAMES;

use crate::{Access, Definition, names};

/// The partition of all nodes, which every pool has.
pub const ALL: &str = "all";
/// The most members of all partitions together, with ranges spelled out.
pub const MAX_MEMBERS: usize = 1_000_000;
/// The longest chain of partitions, each a member of the one before.
const MAX_DEPTH: usize = 32;

/// A named set of nodes.
#[derive(Debug, Clone, PartialEq)]
pub struct Partition {
    /// As the definition spells it. Case does not count in a comparison.
    pub name: String,
    /// Who may use it.
    pub access: Access,
    /// Whether each job has its nodes to itself.
    pub exclusive: bool,
    /// Whether a job that has one of its nodes has none outside it.
    pub island: bool,
    numbers: Arc<HashMap<String, usize>>,
    bits: Vec<u64>,
}

impl Partition {
    /// Whether the node of this name, in lower case, belongs to it.
    pub fn contains(&self, node: &str) -> bool {
        self.has_number(self.numbers.get(node).copied().unwrap_or(0))
    }

    /// Whether it takes in the nodes that no partition names, as [`ALL`] does.
    pub(crate) fn holds_unnamed_nodes(&self) -> bool {
        self.has_number(0)
    }

    /// The nodes that it leaves out if it holds the unnamed ones, and otherwise those that it holds.
    pub(crate) fn exceptions(&self) -> Vec<&str> {
        let nodes = self.numbers.iter().filter(|it| self.has_number(*it.1) != self.has_number(0));
        nodes.map(|(name, _)| name.as_str()).collect()
    }

    fn has_number(&self, number: usize) -> bool {
        self.bits[number / 64] >> (number % 64) & 1 == 1
    }
}

/// Why a partition cannot be spelled out.
pub struct Fault {
    pub partition: String,
    pub cause: String,
}

impl Definition {
    /// Its partitions by name, and last [`ALL`]. If the definition was put together by hand, and a
    /// reader would have refused its members, the named partitions hold no node.
    pub fn resolve(&self) -> Vec<Partition> {
        self.try_resolve().unwrap_or_else(|_| {
            self.with_members(HashMap::new(), vec![vec![0]; self.partitions.len()])
        })
    }

    pub(crate) fn try_resolve(&self) -> Result<Vec<Partition>, Fault> {
        let graph = Graph::of(self)?;
        let mut sets = vec![None; graph.names.len()];
        for position in 0..sets.len() {
            graph.fill(position, &mut Vec::new(), &mut sets)?;
        }
        let bits = sets.into_iter().flatten().map(|set| set.bits).collect();
        Ok(self.with_members(graph.numbers, bits))
    }

    fn with_members(&self, numbers: HashMap<String, usize>, bits: Vec<Vec<u64>>) -> Vec<Partition> {
        let numbers = Arc::new(numbers);
        let named = self.partitions.iter().zip(bits).map(|((name, settings), bits)| Partition {
            name: name.clone(),
            access: settings.access.clone(),
            exclusive: settings.exclusive,
            island: settings.island,
            numbers: numbers.clone(),
            bits,
        });
        let all = Partition {
            name: ALL.to_owned(),
            access: Access::default(),
            exclusive: false,
            island: false,
            numbers: Arc::default(),
            bits: vec![1],
        };
        named.chain([all]).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Member {
    All,
    Node(usize),
    Partition(usize),
}

struct Graph<'a> {
    names: Vec<&'a str>,
    /// Each partition's members, once each, and whether they are left out. Those come last.
    members: Vec<Vec<(bool, Member)>>,
    numbers: HashMap<String, usize>,
}

#[derive(Clone)]
struct Set {
    bits: Vec<u64>,
    depth: usize,
}

impl<'a> Graph<'a> {
    fn of(definition: &'a Definition) -> Result<Self, Fault> {
        let names = Vec::from_iter(definition.partitions.keys().map(String::as_str));
        let positions: HashMap<_, _> =
            names.iter().map(|name| name.to_ascii_lowercase()).zip(0..).collect();
        let mut graph = Graph { names, members: Vec::new(), numbers: HashMap::new() };
        for (position, settings) in definition.partitions.values().enumerate() {
            let mut members = Vec::new();
            for (is_left_out, pattern) in settings.members.iter().map(|it| names::signed(it)) {
                for name in names::expand(pattern).map_err(|cause| graph.fault(position, cause))? {
                    let next = graph.numbers.len() + 1;
                    let member = match positions.get(&name) {
                        Some(&nested) => Member::Partition(nested),
                        None if name == ALL => Member::All,
                        None => Member::Node(*graph.numbers.entry(name).or_insert(next)),
                    };
                    members.push((is_left_out, member));
                }
                if graph.numbers.len() > MAX_HOST_NAMES {
                    let cause = format!("the partitions name more than {MAX_HOST_NAMES} nodes");
                    return Err(graph.fault(position, cause));
                }
            }
            members.sort_unstable();
            members.dedup();
            graph.members.push(members);
        }
        Ok(graph)
    }

    /// Works out a partition's set, and first those of its members. `path` holds those that wait.
    fn fill(
        &self,
        position: usize,
        path: &mut Vec<usize>,
        sets: &mut [Option<Set>],
    ) -> Result<(), Fault> {
        if let Some(start) = path.iter().position(|waiting| *waiting == position) {
            let cycle = path[start..].iter().chain([&position]).map(|it| self.names[*it]);
            let cycle = Vec::from_iter(cycle).join(" -> ");
            let advice = "take one out, or rename a partition that has a node's name";
            let cause = format!("a partition is a member of itself ({cycle}): {advice}");
            return Err(self.fault(position, cause));
        }
        if path.len() + sets[position].as_ref().map_or(1, |set| set.depth) > MAX_DEPTH {
            let name = self.names[path[0]];
            let cause = format!("partitions are nested more than {MAX_DEPTH} deep in {name}");
            return Err(self.fault(path[0], cause));
        }
        if sets[position].is_some() {
            return Ok(());
        }
        path.push(position);
        let mut set = Set { bits: vec![0; self.numbers.len() / 64 + 1], depth: 1 };
        for &(is_left_out, member) in &self.members[position] {
            let apply = |word: &mut u64, bits: u64| {
                *word = if is_left_out { *word & !bits } else { *word | bits };
            };
            match member {
                Member::All => set.bits.iter_mut().for_each(|word| apply(word, u64::MAX)),
                Member::Node(number) => apply(&mut set.bits[number / 64], 1 << (number % 64)),
                Member::Partition(nested) => {
                    self.fill(nested, path, sets)?;
                    let nested = sets[nested].as_ref().expect("it has just been filled");
                    set.bits.iter_mut().zip(&nested.bits).for_each(|(word, it)| apply(word, *it));
                    set.depth = set.depth.max(nested.depth + 1);
                }
            }
        }
        path.pop();
        sets[position] = Some(set);
        Ok(())
    }

    fn fault(&self, position: usize, cause: String) -> Fault {
        Fault { partition: self.names[position].to_owned(), cause }
    }
}
