//! A step's dependency, as what Slurm waits for and what the wrapper then checks. Pure.
//!
//! Slurm knows only success and failure. So it waits for every step that is named, and the wrapper's
//! guard compares their codes. Where success is needed whatever else holds, Slurm is told so too,
//! and a step that will not run then never waits for nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use muster_batch::{Comparison, Dependency, NOT_RUN, Outcome, Step};

/// How an earlier job stands.
#[derive(Debug, Default)]
pub struct Earlier {
    /// Slurm's ids for its steps that have not ended.
    pub live: BTreeSet<u64>,
    /// Whether one of the others ended badly.
    pub has_failed: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// For sbatch's `--dependency`, unless it is empty.
    pub for_slurm: String,
    /// Lines of bash that return 1 if the step is not to run.
    pub guard: String,
}

/// For the step that follows those which have `slurm_ids`. An error says what Slurm cannot do.
pub fn terms(
    steps: &[Step],
    slurm_ids: &[u64],
    jobs: &BTreeMap<u64, Earlier>,
) -> Result<Terms, String> {
    let Some(dependency) = &steps[slurm_ids.len()].dependency else { return Ok(Terms::default()) };
    let named = steps_in(dependency);
    if named.last().is_some_and(|&step| step >= slurm_ids.len()) {
        return Err("a step can depend only on earlier steps".into());
    }
    let has_succeeded =
        |job| jobs.get(&job).filter(|it| it.live.is_empty()).map(|it| !it.has_failed);
    let (mut all, mut must_succeed) = (Vec::new(), BTreeSet::new());
    let mut of_steps = Vec::new();
    for part in conjuncts(dependency) {
        match (part, part.decide(&|_| None, &has_succeeded)) {
            (_, Some(true)) => {}
            (_, Some(false)) => {
                return Ok(Terms { guard: "return 1\n".into(), ..Terms::default() });
            }
            (Dependency::Job { job, outcome }, _) => all.extend(on_job(*job, *outcome, jobs)?),
            (Dependency::Step { step, comparison: Comparison::Equal, code: 0 }, _) => {
                must_succeed.insert(*step as usize);
            }
            _ if part.leaves().iter().all(|it| matches!(it, Dependency::Step { .. })) => {
                of_steps.push(part.clone());
            }
            _ if part == dependency => return on_any_job(part, jobs),
            _ => return Err(TOO_INTRICATE.into()),
        }
    }
    for step in named {
        let kind = if must_succeed.contains(&step) { "afterok" } else { "afterany" };
        all.push(format!("{kind}:{}", slurm_ids[step]));
    }
    let guard = match of_steps.is_empty() {
        true => String::new(),
        false => guard(&Dependency::All(of_steps), steps, slurm_ids),
    };
    Ok(Terms { for_slurm: all.join(","), guard })
}

const TOO_INTRICATE: &str =
    "Slurm can wait for all of several jobs or for any one of them, but not for a mixture";

fn conjuncts(dependency: &Dependency) -> Vec<&Dependency> {
    match dependency {
        Dependency::All(parts) => parts.iter().flat_map(conjuncts).collect(),
        other => vec![other],
    }
}

fn steps_in(dependency: &Dependency) -> BTreeSet<usize> {
    let step = |leaf: &Dependency| match leaf {
        Dependency::Step { step, .. } => Some(*step as usize),
        _ => None,
    };
    dependency.leaves().into_iter().filter_map(step).collect()
}

/// The conditions that must all hold. There are none once the job has ended.
fn on_job(
    job: u64,
    outcome: Outcome,
    jobs: &BTreeMap<u64, Earlier>,
) -> Result<Vec<String>, String> {
    let earlier = jobs.get(&job).ok_or(format!("Slurm has no job {job}"))?;
    let kind = match (outcome, earlier.has_failed) {
        (Outcome::Succeeded, true) => return Err(format!("part of job {job} has already failed")),
        (Outcome::Succeeded, false) => "afterok",
        (Outcome::Ended, _) | (Outcome::Failed, true) => "afterany",
        (Outcome::Failed, false) if earlier.live.len() == 1 => "afternotok",
        (Outcome::Failed, false) => {
            return Err(format!(
                "Slurm cannot wait for a failure among the several steps of job {job}\n  \
                 add a step to that job instead"
            ));
        }
    };
    Ok(earlier.live.iter().map(|id| format!("{kind}:{id}")).collect())
}

fn on_any_job(dependency: &Dependency, jobs: &BTreeMap<u64, Earlier>) -> Result<Terms, String> {
    let Dependency::Any(parts) = dependency else { return Err(TOO_INTRICATE.into()) };
    let mut any = Vec::new();
    for part in parts {
        let Dependency::Job { job, outcome } = part else { return Err(TOO_INTRICATE.into()) };
        // Had an ended one met its condition, the whole would have been decided.
        if jobs.get(job).is_none_or(|earlier| !earlier.live.is_empty()) {
            let [only] = on_job(*job, *outcome, jobs)?.try_into().or(Err(TOO_INTRICATE))?;
            any.push(only);
        }
    }
    Ok(Terms { for_slurm: any.join("?"), guard: String::new() })
}

fn guard(dependency: &Dependency, steps: &[Step], slurm_ids: &[u64]) -> String {
    // A step that left no note was not run if its own dependency is false, and so on backwards.
    let mut needed = steps_in(dependency);
    for step in (0..slurm_ids.len()).rev() {
        if needed.contains(&step) {
            needed.extend(steps[step].dependency.iter().flat_map(steps_in));
        }
    }
    let mut lines = String::new();
    for step in needed {
        _ = write!(lines, "muster_learn {step} {}", slurm_ids[step]);
        if let Some(own) = &steps[step].dependency {
            _ = write!(lines, " || {{ {} && muster_codes[{step}]={NOT_RUN}; }}", is_false(own));
        }
        lines.push('\n');
    }
    let named = Vec::from_iter(steps_in(dependency).iter().map(usize::to_string)).join(" ");
    lines + &format!("{} && return 1\nmuster_require {named}\n", is_false(dependency))
}

/// A test in bash that holds only if the codes that are known make `dependency` false.
fn is_false(dependency: &Dependency) -> String {
    let joined = |parts: &[Dependency], sign, start| {
        let tests = parts.iter().map(|part| format!(" {sign} {}", is_false(part)));
        format!("{{ {start}{}; }}", String::from_iter(tests))
    };
    match dependency {
        Dependency::Step { step, comparison, code } => {
            format!("muster_denies {step} '{}' {code}", comparison.sign())
        }
        Dependency::Job { .. } => "false".into(),
        Dependency::All(parts) => joined(parts, "||", "false"),
        Dependency::Any(parts) => joined(parts, "&&", "true"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_on_jobs_names_their_live_steps_and_is_decided_for_ended_ones() {
        let earlier =
            |live: &[u64], has_failed| Earlier { live: live.iter().copied().collect(), has_failed };
        let jobs =
            [(1, earlier(&[], true)), (2, earlier(&[2, 3], false)), (4, earlier(&[4], false))];
        let jobs = BTreeMap::from(jobs);
        let on = |job, outcome| Dependency::Job { job, outcome };
        let terms = |dependency| {
            let step = Step { dependency: Some(dependency), ..Step::default() };
            terms(&[step], &[], &jobs).map(|it| it.for_slurm + &it.guard)
        };
        let all = vec![on(1, Outcome::Failed), on(2, Outcome::Succeeded), on(4, Outcome::Failed)];
        assert_eq!(terms(Dependency::All(all)).unwrap(), "afterok:2,afterok:3,afternotok:4");
        let any = vec![on(1, Outcome::Succeeded), on(4, Outcome::Failed), on(4, Outcome::Ended)];
        assert_eq!(terms(Dependency::Any(any)).unwrap(), "afternotok:4?afterany:4");
        assert_eq!(terms(on(1, Outcome::Succeeded)).unwrap(), "return 1\n");
        assert_eq!(terms(on(9, Outcome::Ended)).unwrap_err(), "Slurm has no job 9");
        assert!(terms(on(2, Outcome::Failed)).unwrap_err().contains("several steps"));
    }
}
