//! Ids: `host.N` for a job, and `host.N.S` for a step or an array's element.

use std::fmt;

use muster_batch::{Plan, TaskId, TaskView};

/// A job or a step, as someone has typed it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    /// Where it was submitted, without a domain.
    pub host: Option<String>,
    /// The job's number.
    pub job: u64,
    /// The step's, or the element's index.
    pub step: Option<u32>,
}

impl Name {
    /// `own_host` settles whether `12.3` is a step, or a job of a machine that is called `12`.
    pub fn parse(word: &str, own_host: &str) -> Option<Name> {
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
        let parts = Vec::from_iter(word.split('.'));
        let most = match parts[..] {
            [first, _] if first == host_of(own_host) => 1,
            _ => 2,
        };
        let count = parts.iter().rev().take(most).take_while(|part| is_number(part)).count();
        let (host, numbers) = parts.split_at(parts.len() - count);
        Some(Name {
            host: host.first().map(|&label| label.to_owned()),
            job: numbers.first()?.parse().ok()?,
            step: numbers.get(1).map(|it| it.parse()).transpose().ok()?,
        })
    }

    /// Whether it means this task.
    pub fn covers(&self, view: &TaskView) -> bool {
        self.job == view.id.job
            && self.step.is_none_or(|step| step == step_number(view.id))
            && self.host.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(host_of(&view.origin)))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(formatter, "{host}."))?;
        write!(formatter, "{}", self.job)?;
        self.step.iter().try_for_each(|step| write!(formatter, ".{step}"))
    }
}

/// Clients cut an id at its dots, so the host has none. Slurm does not say where all its jobs came from.
fn host_of(origin: &str) -> &str {
    origin.split('.').next().filter(|label| !label.is_empty()).unwrap_or("unknown")
}

pub(super) fn step_number(id: TaskId) -> u32 {
    id.index.or(id.step).unwrap_or(0)
}

/// `host.N.S`
pub fn step_id(view: &TaskView) -> String {
    format!("{}.{}.{}", host_of(&view.origin), view.id.job, step_number(view.id))
}

/// What `llsubmit` prints.
pub fn submitted(plan: &Plan, job: u64) -> String {
    let steps = match plan.array.as_ref().map_or(plan.steps.len(), |array| array.indices.len()) {
        1 => String::new(),
        count => format!(" with {count} job steps"),
    };
    format!("llsubmit: The job \"{}.{job}\"{steps} has been submitted.", host_of(&plan.origin))
}
