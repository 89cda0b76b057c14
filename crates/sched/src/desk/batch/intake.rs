//! Takes a submission, or refuses what could never run.

use muster_batch::{Dependency, Layout, Plan, Rejection, Step, Submission, TimeLimit};
use muster_cluster::{Caller, INTERACTIVE_CLASS, counted, nearest};
use muster_seal::Line;

use super::fitting::Fitter;
use super::{Archive, Desk, Role, endings};
use crate::{Answer, Filing};

const MAX_STEPS: usize = 1000;
/// Each task of an array goes through its job's names.
const MAX_NAME_BYTES: usize = 4096;
/// The most tasks that wait or run in a pool.
const MAX_TASKS: usize = 1_000_000;

impl Desk {
    pub(in crate::desk) fn submit(
        &mut self,
        line: Line,
        caller: &Caller,
        (submission, token, only_check): (Submission, u64, bool),
        archive: &impl Archive,
    ) -> Result<Option<Answer>, String> {
        let Submission { mut plan, payload } = submission;
        if self.role != Role::Manager || self.is_stopping {
            return Err("only the manager takes batch jobs; `muster up` starts it again".to_owned());
        }
        if let Some(earlier) = archive.filing_with(token).filter(|it| it.caller.name == caller.name)
        {
            return Ok(Some(Answer::Submitted(earlier.number)));
        }
        // A manager that was held up may hear the first try and the second together.
        let is_same = |it: &Filing| it.token == token && it.caller.name == caller.name;
        if let Some((lines, _)) = self.batch.unfiled.iter_mut().find(|(_, it)| is_same(it)) {
            lines.push(line);
            return Ok(None);
        }
        check_form(&plan, payload.commands.len())?;
        let count = plan.array.as_ref().map_or(plan.steps.len(), |array| array.indices.len());
        let own_count = self.batch.queued_counts.get(&caller.name).copied().unwrap_or(0);
        let cap = self.rules.definition.queueing.caps_of(&caller.name).queued;
        if let Some(cap) = cap.filter(|&cap| own_count + count > cap as usize) {
            return Err(format!(
                "you may have {} queued, and have {own_count}; the job adds {count}",
                counted(cap, "task")
            ));
        }
        if self.batch.waiting.len() + self.batch.running.len() + count > MAX_TASKS {
            return Err(format!(
                "the queue takes {MAX_TASKS} tasks; try again when some have ended"
            ));
        }
        for (position, step) in plan.steps.iter_mut().enumerate() {
            if let Err((field, reason)) = self.settle_step(step, caller, archive) {
                let field = field.to_owned();
                return Ok(Some(Answer::Rejected(Rejection { step: position, field, reason })));
            }
        }
        if only_check {
            return Ok(Some(Answer::Submitted(0)));
        }
        self.last_number += 1;
        let (number, submitted_at_ms) = (self.last_number, self.clock.wall_ms);
        let filing = Filing { number, token, caller: caller.clone(), submitted_at_ms, plan };
        self.changes.filed.push((filing.clone(), payload));
        self.changes.must_last = true;
        self.batch.unfiled.push((vec![line], filing));
        Ok(None)
    }

    /// The last turn's changes are on disk, or are not for this reason. It gives what to answer.
    pub fn handle_stored(&mut self, trouble: Option<&str>) -> Vec<(Line, Answer)> {
        let unfiled = std::mem::take(&mut self.batch.unfiled);
        let mut answers = Vec::new();
        for (lines, filing) in unfiled {
            let answer = trouble.map_or(Answer::Submitted(filing.number), |trouble| {
                Answer::Refused(format!("the manager cannot store the job: {trouble}"))
            });
            answers.extend(lines.into_iter().map(|line| (line, answer.clone())));
            if trouble.is_none() {
                self.enter_filing(filing, Vec::new());
            }
        }
        answers
    }

    /// Fills in what the step leaves to its class, and checks it. An error names the field at fault.
    fn settle_step(
        &self,
        step: &mut Step,
        caller: &Caller,
        archive: &impl Archive,
    ) -> Result<(), (&'static str, String)> {
        let queueing = &self.rules.definition.queueing;
        let name = step.class.as_deref().unwrap_or(queueing.default_class()).to_ascii_lowercase();
        let class = self.batch.classes.get(&name).filter(|_| name != INTERACTIVE_CLASS);
        let class = class.ok_or_else(|| ("class", self.no_such_class(&name)))?;
        if !class.access.admits(caller) {
            return Err(("class", format!("{} may not use the class {name}", caller.name)));
        }
        let seconds = |time: Option<std::time::Duration>| time.map(|time| time.as_secs());
        let (most, TimeLimit { hard_seconds, soft_seconds }) =
            (seconds(class.max_time), step.time_limit);
        if let Some((asked, most)) = hard_seconds.zip(most).filter(|(asked, most)| asked > most) {
            let reason =
                format!("the class {name} allows {most} seconds, and the job asks for {asked}");
            return Err(("time_limit", reason));
        }
        let hard_seconds = hard_seconds.or(seconds(class.default_time)).or(most);
        step.time_limit = TimeLimit { hard_seconds, soft_seconds };
        if let Some((asked, own)) = step.partition.as_ref().zip(class.partition.as_ref())
            && !asked.eq_ignore_ascii_case(own)
        {
            return Err((
                "partition",
                format!("the class {name} runs only in the partition {own}"),
            ));
        }
        step.partition = step.partition.take().or(class.partition.clone());

        let slots = step.layout.least_ranks().saturating_mul(step.threads.unwrap_or(1).into());
        let caps = queueing.caps_of(&caller.name);
        for (most, whose) in
            [(class.max_slots, format!("a job of the class {name}")), (caps.slots, "you".into())]
        {
            if let Some(most) = most.filter(|&most| slots > most.into()) {
                let reason = format!(
                    "the job needs {}, and {whose} may have {most}",
                    counted(slots, "slot")
                );
                return Err(("layout", reason));
            }
        }
        step.class = Some(name);
        let is_known =
            |job: &u64| self.batch.families.contains_key(job) || archive.filing(*job).is_some();
        if let Some(job) =
            step.dependency.iter().flat_map(endings::jobs_in).find(|job| !is_known(job))
        {
            return Err(("dependency", format!("the pool has no batch job {job}")));
        }
        Fitter::new(self, step, caller).check(&self.offers())
    }

    fn no_such_class(&self, name: &str) -> String {
        let names = self.batch.classes.keys().map(String::as_str);
        let names = Vec::from_iter(names.filter(|&name| name != INTERACTIVE_CLASS));
        let near =
            nearest(name, names.iter().copied()).map(|near| format!("; did you mean {near}?"));
        let fault = match name {
            INTERACTIVE_CLASS => format!("the class {name} is for `muster run`"),
            _ => format!("the pool has no class {}", super::tamed(name, 100)),
        };
        format!("{fault}{}\n  its classes: {}", near.unwrap_or_default(), names.join(", "))
    }
}

/// What no front end would send.
fn check_form(plan: &Plan, command_count: usize) -> Result<(), String> {
    let of_steps = plan.steps.iter().flat_map(|step| [Some(&step.name), step.account.as_ref()]);
    let lengths = of_steps.flatten().chain([&plan.origin]).map(String::len);
    if lengths.chain([plan.name.0.len()]).any(|length| length > MAX_NAME_BYTES) {
        return Err(format!("a name or an account has at most {MAX_NAME_BYTES} bytes"));
    }
    let is_sound = |(position, step): (usize, &Step)| {
        let is_earlier = |leaf: &&Dependency| match leaf {
            Dependency::Step { step, .. } => (*step as usize) < position,
            _ => true,
        };
        let has_sound_layout = match &step.layout {
            Layout::PerNode { least, most, .. } => least <= most,
            Layout::Blocks { ranks, size } => *size > 0 && *ranks <= muster_job::MAX_RANKS,
            Layout::Geometry(groups) => {
                let mut ranks = groups.concat();
                ranks.sort_unstable();
                ranks.iter().copied().eq(0..ranks.len() as u32)
            }
            _ => true,
        };
        has_sound_layout
            && step.priority.is_none_or(|priority| priority <= 100)
            && step.dependency.iter().all(|it| it.leaves().iter().all(is_earlier))
    };
    let has_sound_array = plan.array.iter().all(|array| {
        let is_rising = array.indices.is_sorted_by(|first, second| first < second);
        plan.steps.len() == 1
            && !array.indices.is_empty()
            && is_rising
            && array.most_running != Some(0)
    });
    let has_sound_steps = (1..=MAX_STEPS).contains(&plan.steps.len())
        && plan.steps.len() == command_count
        && plan.steps.iter().enumerate().all(is_sound);
    match has_sound_array && has_sound_steps {
        true => Ok(()),
        false => Err(format!("the job makes no sense, or has more than {MAX_STEPS} steps")),
    }
}
