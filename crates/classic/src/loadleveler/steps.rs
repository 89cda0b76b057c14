//! What `llq` prints.

use std::collections::{BTreeMap, HashSet};

use muster_batch::{Explanation, Hold, Submission, TaskState, TaskView, Text};

use super::ids::{step_id, step_number};
use super::layout::Fit::{Cut, Whole};
use super::layout::{column, headings, labelled, limit, or_empty, plain, raw_row, row, rule};
use super::{Clock, Column, Format, LocalTime};
use crate::job_file::describe_dependency;

pub(super) const COLUMNS: [Column; 16] = [
    column("id", "Id", 24, Whole),
    column("o", "Owner", 10, Cut),
    column("dq", "Submitted", 11, Whole),
    column("st", "ST", 2, Whole),
    column("p", "PRI", 3, Whole),
    column("c", "Class", 12, Cut),
    column("h", "Running On", 11, Whole),
    column("jn", "Job Name", 20, Cut),
    column("sn", "Step Name", 12, Cut),
    column("dd", "Disp. Date", 11, Whole),
    column("dc", "Compl. Date", 11, Whole),
    column("nh", "NM", 4, Whole),
    column("cc", "Completion Code", 15, Whole),
    column("jt", "Type", 8, Whole),
    column("a", "Account", 10, Cut),
    column("Xs", "Submitter", 10, Cut),
];
const STANDARD_COUNT: usize = 7;

/// How a listing is made.
pub struct Listing<'a> {
    /// Its form.
    pub format: &'a Format,
    /// Whether only some steps were asked for.
    pub is_query: bool,
    /// The reader's zone.
    pub clock: Clock<'a>,
    /// For the long form: the jobs that the reader may see whole, by their numbers.
    pub submissions: &'a BTreeMap<u64, Submission>,
}

/// Drops the jobs that are over, since clients take every id that is listed for alive, and sorts the rest.
pub fn keep_unfinished(views: &mut Vec<TaskView>) {
    let live = views.iter().filter(|view| !view.state.has_ended());
    let jobs: HashSet<_> = live.map(|view| view.id.job).collect();
    views.retain(|view| jobs.contains(&view.id.job));
    views.sort_by_key(|view| (view.id.job, step_number(view.id)));
}

impl Listing<'_> {
    /// The whole answer.
    pub fn lines(&self, views: &[TaskView]) -> Vec<String> {
        if views.is_empty() {
            return vec!["llq: There is currently no job status to report.".to_owned()];
        }
        let table = |columns: &[Column]| {
            let line = |view| row(columns, |code| self.field(view, code, LocalTime::for_column));
            let head = [headings(columns), rule(columns)];
            Vec::from_iter(head.into_iter().chain(views.iter().map(line)).chain([String::new()]))
        };
        let mut lines = match self.format {
            Format::Standard => table(&COLUMNS[..STANDARD_COUNT]),
            Format::Chosen(columns) => table(columns),
            Format::Long => views.iter().flat_map(|view| self.block(view)).collect(),
            Format::Raw(columns) => {
                let line = |it| raw_row(columns, |code| self.field(it, code, LocalTime::for_field));
                return views.iter().map(line).collect();
            }
        };
        lines.push(self.footer(views));
        lines
    }

    /// What `-s` adds for one step.
    pub fn evaluation(&self, view: &TaskView, why: &Explanation) -> Vec<String> {
        let id = plain(&step_id(view));
        let mut lines = vec![String::new(), format!("===== EVALUATIONS FOR JOB STEP {id} =====")];
        lines.extend(format!("{id} {}", why.summary).lines().map(plain));
        lines.extend(why.ahead_count.map(|count| labelled("Steps Ahead", &count.to_string())));
        let start = why.expected_start_ms.map(|time| (self.clock)(time).in_full());
        lines.extend(start.map(|time| labelled("Expected Start", &time)));
        lines.extend(why.nodes.iter().map(|(node, words)| plain(&format!("  {node} {words}"))));
        lines
    }

    fn footer(&self, views: &[TaskView]) -> String {
        use TaskState::{Blocked, Deferred, Held, Running, Waiting};
        let count = |states: &[_]| views.iter().filter(|it| states.contains(&it.state)).count();
        let (waiting, running) = (count(&[Waiting, Deferred]), count(&[Running]));
        let held = count(&[Held, Blocked]);
        format!(
            "{} job step(s) in {}, {waiting} waiting, 0 pending, {running} running, {held} held, \
             0 preempted",
            waiting + running + held,
            if self.is_query { "query" } else { "queue" },
        )
    }

    fn field(&self, view: &TaskView, code: &str, date: fn(LocalTime) -> String) -> String {
        let date = |time: Option<u64>| or_empty(time.map(self.clock).map(date));
        match code {
            "id" => step_id(view),
            "o" | "Xs" => view.user.clone(),
            "dq" => date(Some(view.submitted_at_ms)),
            "dd" => date(view.started_at_ms),
            "dc" => date(view.ended_at_ms),
            "st" => state(view).0.to_owned(),
            "p" => view.priority.to_string(),
            "c" => view.class.clone(),
            "h" => or_empty(view.nodes.first().filter(|_| view.state == TaskState::Running)),
            "jn" => view.name.clone(),
            "sn" => view.step_name.clone(),
            "nh" => view.nodes.len().to_string(),
            "cc" => or_empty(view.code()),
            "jt" => if view.ranks > 1 { "Parallel" } else { "Serial" }.to_owned(),
            "a" => or_empty(view.account.as_ref()),
            _ => unreachable!("%{code} is not among the columns"),
        }
    }

    fn block(&self, view: &TaskView) -> Vec<String> {
        let field = |code| self.field(view, code, LocalTime::in_full);
        let mut rows = vec![
            ("Job Step Id", field("id")),
            ("Job Name", field("jn")),
            ("Step Name", field("sn")),
            ("Owner", field("o")),
            ("Queue Date", field("dq")),
            ("Status", state(view).1.to_owned()),
            ("Dispatch Time", field("dd")),
            ("Completion Date", field("dc")),
            ("Completion Code", field("cc")),
            ("User Priority", field("p")),
        ];
        let submission = self.submissions.get(&view.id.job);
        rows.extend(PRIVATE_LABELS.into_iter().zip(
            submission.and_then(|submission| private_values(view, submission)).unwrap_or_default(),
        ));
        rows.push(("Step Type", field("jt")));
        rows.push(("Allocated Host", view.nodes.join(" ")));
        rows.push(("Class", field("c")));
        rows.push(("Account", field("a")));
        rows.push(("Wall Clk Hard Limit", limit(view.time_limit_seconds)));
        let heading = format!("===== Job Step {} =====", plain(&field("id")));
        let rows = rows.iter().map(|(label, value)| labelled(label, value));
        [heading].into_iter().chain(rows).chain([String::new()]).collect()
    }
}

const PRIVATE_LABELS: [&str; 7] =
    ["Cmd", "Args", "In", "Out", "Err", "Initial Working Dir", "Dependency"];

fn private_values(view: &TaskView, job: &Submission) -> Option<[String; 7]> {
    let position = view.id.step.unwrap_or(0) as usize;
    let (step, command) = (job.plan.steps.get(position)?, job.payload.commands.get(position)?);
    let text = |text: &Text| text.filled(view.id).to_string_lossy().into_owned();
    Some([
        text(command.program.as_ref().unwrap_or(&job.plan.name)),
        Vec::from_iter(command.arguments.iter().map(text)).join(" "),
        command.input.as_ref().map_or("/dev/null".to_owned(), text),
        or_empty(command.output.as_ref().map(text)),
        or_empty(command.error.as_ref().or(command.output.as_ref()).map(text)),
        text(&command.folder),
        or_empty(step.dependency.as_ref().map(|it| describe_dependency(it, &job.plan.steps))),
    ])
}

/// Its code, and its name.
fn state(view: &TaskView) -> (&'static str, &'static str) {
    match (view.state, view.hold) {
        (TaskState::Waiting, _) => ("I", "Idle"),
        (TaskState::Held, Hold { user: true, system: true }) => ("HS", "User & System Hold"),
        (TaskState::Held, Hold { system: true, .. }) => ("S", "System Hold"),
        (TaskState::Held, _) => ("H", "User Hold"),
        (TaskState::Deferred, _) => ("D", "Deferred"),
        (TaskState::Blocked, _) => ("NQ", "Not Queued"),
        (TaskState::Running, _) => ("R", "Running"),
        (TaskState::Finished | TaskState::Failed, _) => ("C", "Completed"),
        (TaskState::Cancelled, _) => ("CA", "Canceled"),
        (TaskState::TimedOut | TaskState::OutOfMemory | TaskState::Lost, _) => ("RM", "Removed"),
        (TaskState::NotRun, _) => ("NR", "Not Run"),
    }
}
