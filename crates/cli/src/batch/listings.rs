//! `muster queue`, `history` and `why`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use muster_batch::{Explanation, Filter, TaskId, TaskState, TaskView};
use muster_cluster::{counted, shown_bytes};
use muster_pool::wall_ms;
use serde_json::{Value, json};

use super::entries::TaskEntry;
use super::queue::Queue;
use super::{Target, clock};
use crate::pool::views::entries::time as timestamp;
use crate::pool::views::wording::{cut, folded, or_dash, span};
use crate::table::{self, print_json, print_lines};

const USUAL_HISTORY: usize = 20;
const MOST_NAME_CHARACTERS: usize = 40;

#[derive(Args)]
pub struct Selection {
    /// Show only these jobs, steps or elements
    #[arg(value_name = "ID", value_delimiter = ',')]
    ids: Vec<TaskId>,

    /// Show only these users' jobs
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    user: Vec<String>,

    /// Print the list as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct History {
    /// Show the N that ended last [default: 20, or all of the jobs named]
    #[arg(long, value_name = "N")]
    last: Option<usize>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Args)]
pub struct Why {
    /// A job's id, or a step's such as 17.2, or an element's such as 17_5
    id: TaskId,

    /// Print the answer as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

/// All that `id` covers, in order, whether or not it has ended. There is at least one.
pub fn tasks_of(queue: &mut dyn Queue, id: TaskId) -> Result<Vec<TaskView>> {
    let filter = Filter { ids: vec![id], live: true, ended: usize::MAX, ..Filter::default() };
    let mut views = queue.list(&filter)?;
    ensure!(
        !views.is_empty(),
        "there is no batch job {id}; `muster queue` and `muster history` list those, and `muster ps` the runs"
    );
    views.sort_by_key(|view| view.id);
    Ok(views)
}

impl Selection {
    /// `muster queue`. A job that is named is shown even if it has ended.
    pub fn list_queue(self) -> Result<ExitCode> {
        let mut views = match self.ids.is_empty() {
            // With no pool nothing waits.
            true => {
                self.target.find()?.map_or(Ok(Vec::new()), |mut it| self.list(&mut *it, true, 0))?
            }
            false => self.list(&mut *self.target.open()?, true, usize::MAX)?,
        };
        views.sort_by_key(|view| (view.state != TaskState::Running, view.id));
        let now_ms = wall_ms();
        if self.json {
            return print_tasks(&views, now_ms);
        }
        let row = |alike: &[TaskView]| {
            let entry = TaskEntry::new(&alike[0], now_ms);
            vec![
                folded_ids(alike),
                entry.user.clone(),
                or_dash(Some(&entry.class)),
                entry.state.to_owned(),
                entry.ranks.to_string(),
                span(entry.waited_seconds),
                or_dash(entry.elapsed_seconds.map(span)),
                or_dash(entry.time_limit_seconds.map(|it| span(it as f64))),
                or_dash(Some(folded(&entry.nodes))),
                cut(entry.title(), MOST_NAME_CHARACTERS),
            ]
        };
        let headings =
            ["job", "user", "class", "state", "ranks", "waited", "time", "limit", "nodes", "name"];
        print_lines(table::lines(&headings, views.chunk_by(are_alike).map(row)))
    }

    fn list(&self, queue: &mut dyn Queue, live: bool, ended: usize) -> Result<Vec<TaskView>> {
        let filter = Filter { ids: self.ids.clone(), users: self.user.clone(), live, ended };
        let views = queue.list(&filter)?;
        for &id in self.ids.iter().filter(|id| !views.iter().any(|view| id.covers(view.id))) {
            tasks_of(queue, id)?;
        }
        Ok(views)
    }
}

fn print_tasks(views: &[TaskView], now_ms: u64) -> Result<ExitCode> {
    let entries = Vec::from_iter(views.iter().map(|view| TaskEntry::new(view, now_ms)));
    print_json(&BTreeMap::from([("jobs", entries)]))
}

/// Whether two neighbours share a row, as an array's waiting elements do.
pub fn are_alike(first: &TaskView, second: &TaskView) -> bool {
    first.state < TaskState::Running
        && first.id.index.is_some()
        && (first.id.job, first.state) == (second.id.job, second.state)
}

/// Such as `17_[3-90,95]`.
pub fn folded_ids(views: &[TaskView]) -> String {
    if let [only] = views {
        return only.id.to_string();
    }
    let indices = Vec::from_iter(views.iter().filter_map(|view| view.id.index));
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let ranges = Vec::from_iter(indices.chunk_by(|first, next| first + 1 == *next).map(range));
    match &ranges[..] {
        [first, _, _, .., last] => format!("{}_[{first},...,{last}]", views[0].id.job),
        _ => format!("{}_[{}]", views[0].id.job, ranges.join(",")),
    }
}

impl History {
    pub fn run(self) -> Result<ExitCode> {
        let History { last, selection } = self;
        let count =
            last.unwrap_or(if selection.ids.is_empty() { USUAL_HISTORY } else { usize::MAX });
        let views = selection.list(&mut *selection.target.open()?, false, count)?;
        let now_ms = wall_ms();
        if selection.json {
            return print_tasks(&views, now_ms);
        }
        let row = |view: &TaskView| {
            let entry = TaskEntry::new(view, now_ms);
            vec![
                entry.id.clone(),
                entry.user.clone(),
                entry.state.to_owned(),
                or_dash(entry.exit_status),
                or_dash(view.ended_at_ms.map(clock::shown)),
                span(entry.waited_seconds),
                or_dash(entry.elapsed_seconds.map(span)),
                or_dash(Some(entry.cpu_seconds).filter(|&it| it > 0.0).map(span)),
                or_dash(Some(entry.peak_memory_bytes).filter(|&it| it > 0).map(shown_bytes)),
                cut(entry.title(), MOST_NAME_CHARACTERS),
                entry.reason.unwrap_or_default(),
            ]
        };
        let headings = [
            "job", "user", "state", "status", "ended", "waited", "time", "cpu", "memory", "name",
            "note",
        ];
        print_lines(table::lines(&headings, views.iter().map(row)))
    }
}

/// What `muster why --json` says.
pub fn why_entry(why: &Explanation) -> Value {
    let nodes = why.nodes.iter().map(|(name, text)| json!({ "name": name, "summary": text }));
    json!({
        "id": why.id.to_string(),
        "summary": why.summary,
        "nodes": Vec::from_iter(nodes),
        "tasks_ahead": why.ahead_count,
        "expected_start_at": why.expected_start_ms.map(timestamp),
    })
}

impl Why {
    pub fn run(self) -> Result<ExitCode> {
        let why = self.target.open()?.why(self.id)?;
        if self.json {
            return print_json(&why_entry(&why));
        }
        let mut lines =
            Vec::from_iter(format!("job {} {}", why.id, why.summary).lines().map(str::to_owned));
        let mut nodes = why.nodes;
        nodes.sort_by(|first, second| first.1.cmp(&second.1));
        for alike in nodes.chunk_by(|first, second| first.1 == second.1) {
            lines.push(format!("  {}: {}", folded(alike.iter().map(|it| &it.0)), alike[0].1));
        }
        lines.extend(why.ahead_count.map(|count| match count {
            0 => "it is first in line".to_owned(),
            _ => format!("it has {} ahead of it", counted(count, "task")),
        }));
        match why.expected_start_ms {
            Some(ms) => {
                let delay = span(ms.saturating_sub(wall_ms()) as f64 / 1000.0);
                lines.push(format!("it should start in about {delay}, at {}", clock::shown(ms)));
            }
            None if why.ahead_count.is_some() => {
                lines.push("when it will start cannot be told".to_owned());
            }
            None => {}
        }
        print_lines(lines)
    }
}
