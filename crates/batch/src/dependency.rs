//! What must have happened before a task may start.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// The code of a step that was cancelled: LoadLeveler's `CC_REMOVED`.
pub const REMOVED: i64 = 1001;
/// That of one whose own dependency was false: `CC_NOTRUN`.
pub const NOT_RUN: i64 = 1002;

/// A condition on earlier steps and jobs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Dependency {
    /// The code of an earlier step of the same job: its exit status, [`REMOVED`] or [`NOT_RUN`].
    Step {
        step: u32,
        comparison: Comparison,
        code: i64,
    },
    /// All tasks of an earlier job.
    Job {
        job: u64,
        outcome: Outcome,
    },
    All(Vec<Dependency>),
    Any(Vec<Dependency>),
}

/// What a job's tasks must have come to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// All have ended with status 0.
    Succeeded,
    /// All have ended, and not all so.
    Failed,
    /// All have ended.
    Ended,
}

/// How two values are to stand to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// Whether it holds for a left side that stands so to the right.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::Unequal => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::AtMost => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::AtLeast => order.is_ge(),
        }
    }

    /// As it is written.
    pub fn sign(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }
}

impl Dependency {
    /// Whether it holds, or `None` while that is open. The two functions give `None` for what has not
    /// ended; `job` says whether a job has succeeded.
    pub fn decide(
        &self,
        step: &impl Fn(u32) -> Option<i64>,
        job: &impl Fn(u64) -> Option<bool>,
    ) -> Option<bool> {
        let (parts, decisive) = match self {
            Dependency::Step { step: number, comparison, code } => {
                return Some(comparison.holds(step(*number)?.cmp(code)));
            }
            Dependency::Job { job: number, outcome } => {
                let has_succeeded = job(*number)?;
                return Some(
                    *outcome == Outcome::Ended || has_succeeded == (*outcome == Outcome::Succeeded),
                );
            }
            Dependency::All(parts) => (parts, false),
            Dependency::Any(parts) => (parts, true),
        };
        let verdicts = Vec::from_iter(parts.iter().map(|part| part.decide(step, job)));
        match verdicts.contains(&Some(decisive)) {
            true => Some(decisive),
            false => (!verdicts.contains(&None)).then_some(!decisive),
        }
    }

    /// Its conditions on single steps and jobs.
    pub fn leaves(&self) -> Vec<&Dependency> {
        match self {
            Dependency::All(parts) | Dependency::Any(parts) => {
                parts.iter().flat_map(Dependency::leaves).collect()
            }
            leaf => vec![leaf],
        }
    }
}
