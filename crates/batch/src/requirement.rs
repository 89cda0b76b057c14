//! What a node must be, or had better be.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Comparison;

/// A condition on a node. It nests no more than 32 deep.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Requirement {
    Test(Attribute, Comparison, Value),
    Not(Box<Requirement>),
    All(Vec<Requirement>),
    Any(Vec<Requirement>),
}

/// Something that a node has, under LoadLeveler's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Attribute {
    Arch,
    OpSys,
    /// In MiB.
    Memory,
    /// Free in its scratch folder, in KiB.
    Disk,
    Feature,
    Machine,
    /// One of our partitions.
    Pool,
    Adapter,
}

/// What an attribute is compared with.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// For `Memory` and `Disk`.
    Number(u64),
    /// For the others, which equal a list if the node has any name in it. Case does not count.
    Names(Vec<String>),
}

/// What a requirement can ask of a node.
pub trait Traits {
    /// Its `Memory` or its `Disk`.
    fn amount(&self, attribute: Attribute) -> u64;
    /// Whether `name` is one of those that it has for `attribute`.
    fn has(&self, attribute: Attribute, name: &str) -> bool;
}

impl Requirement {
    /// Whether `node` meets it.
    pub fn holds(&self, node: &impl Traits) -> bool {
        match self {
            Requirement::Test(attribute, comparison, Value::Number(number)) => {
                comparison.holds(node.amount(*attribute).cmp(number))
            }
            Requirement::Test(attribute, comparison, Value::Names(names)) => {
                let has = names.iter().any(|name| node.has(*attribute, name));
                has != (*comparison == Comparison::Unequal)
            }
            Requirement::Not(inner) => !inner.holds(node),
            Requirement::All(parts) => parts.iter().all(|part| part.holds(node)),
            Requirement::Any(parts) => parts.iter().any(|part| part.holds(node)),
        }
    }

    /// The smallest part of it that `node` does not meet, if there is one.
    pub fn unmet(&self, node: &impl Traits) -> Option<&Requirement> {
        match self {
            Requirement::All(parts) => parts.iter().find_map(|part| part.unmet(node)),
            other => Some(other).filter(|_| !other.holds(node)),
        }
    }
}

/// As a job file would have it.
impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let joined = |parts: &[Requirement], sign| {
            Vec::from_iter(parts.iter().map(|part| format!("({part})"))).join(sign)
        };
        match self {
            Requirement::Test(attribute, comparison, value) => {
                write!(formatter, "{attribute:?} {} ", comparison.sign())?;
                match value {
                    Value::Number(number) => write!(formatter, "{number}"),
                    Value::Names(names) if names.len() == 1 => write!(formatter, "{:?}", names[0]),
                    Value::Names(names) => {
                        let quoted = Vec::from_iter(names.iter().map(|name| format!("{name:?}")));
                        write!(formatter, "{{{}}}", quoted.join(" "))
                    }
                }
            }
            Requirement::Not(inner) => write!(formatter, "!({inner})"),
            Requirement::All(parts) => formatter.write_str(&joined(parts, " && ")),
            Requirement::Any(parts) => formatter.write_str(&joined(parts, " || ")),
        }
    }
}
