//! The routes that list a pool's nodes, runs and batch jobs, with the commands' own entries.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use muster_batch::{Filter, TaskState, TaskView};
use muster_pool::wall_ms;
use muster_sched::{Answer, Ask, Record};
use muster_web::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Dashboard;
use crate::batch::classes::survey;
use crate::batch::entries::TaskEntry;
use crate::batch::listings::{are_alike, folded_ids, why_entry};
use crate::batch::queue::Queue;
use crate::pool::views::NodeListing;
use crate::pool::views::entries::JobEntry;
use crate::pool::views::inquiry::Inquiry;

/// How many ended jobs are looked through.
pub const HISTORY: usize = 10_000;
const USUAL_ROWS: usize = 50;
/// The manager works out why each of them waits.
const MOST_ROWS: usize = 200;

/// Which rows of a long list are wanted.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Excerpt {
    first: usize,
    count: Option<usize>,
    /// Words that must each be in a row.
    search: String,
    /// For runs: those that have ended, in place of the others.
    ended: bool,
}

#[derive(Serialize)]
pub struct Rows<Row> {
    jobs: Vec<Row>,
    /// How many rows the search has found.
    total: usize,
}

#[derive(Serialize)]
pub struct QueueRow {
    #[serde(flatten)]
    first: TaskEntry,
    ids: String,
    task_count: usize,
    why: Option<Value>,
}

#[derive(Serialize)]
pub struct QueueRows {
    #[serde(flatten)]
    rows: Rows<QueueRow>,
    /// How many tasks are in each state, whatever the search.
    states: BTreeMap<&'static str, usize>,
}

impl Excerpt {
    fn of<Row>(&self, mut rows: Vec<Row>, text_of: impl Fn(&Row) -> String) -> Rows<Row> {
        let search = self.search.to_lowercase();
        if !search.trim().is_empty() {
            rows.retain(|row| {
                let text = text_of(row).to_lowercase();
                search.split_whitespace().all(|word| text.contains(word))
            });
        }
        let (total, count) = (rows.len(), self.count.unwrap_or(USUAL_ROWS).min(MOST_ROWS));
        Rows { jobs: rows.into_iter().skip(self.first).take(count).collect(), total }
    }

    /// A search may find its rows anywhere. Otherwise one more tells whether another page follows.
    fn depth(&self) -> usize {
        let end = self.first.saturating_add(self.count.unwrap_or(USUAL_ROWS)).saturating_add(1);
        if self.search.is_empty() { end.min(HISTORY) } else { HISTORY }
    }
}

fn words_of(it: &TaskEntry) -> String {
    let words =
        [&it.id, &it.name, &it.step_name, &it.user, &it.class, it.state, &it.nodes.join(" ")];
    words.join(" ")
}

impl Dashboard {
    pub(super) fn nodes(&self) -> Result<muster_web::Answer> {
        let pool = self.pool()?;
        let mut inquiry = Inquiry(pool.connect()?);
        let (nodes, load_server) = (&inquiry.nodes()?, inquiry.load_server());
        Ok(Response::json(&NodeListing { pool: &pool.home.name, load_server, nodes }))
    }

    /// Those that run or wait, and then up to `history` that have ended, batch tasks among them.
    pub(super) fn records(&self, history: usize) -> Result<Vec<Record>> {
        let mut line = self.pool()?.connect()?;
        let Answer::Jobs(records) = line.ask(&Ask::Jobs { history })? else {
            bail!(line.unexpected())
        };
        Ok(records)
    }

    /// The pool's jobs that are no batch jobs.
    pub(super) fn runs(&self, excerpt: Excerpt) -> Result<Rows<JobEntry>> {
        let mut records = self.records(if excerpt.ended { HISTORY } else { 0 })?;
        records.retain(|it| it.task.is_none() && it.ended_at_ms.is_some() == excerpt.ended);
        let now_ms = wall_ms();
        let entries = records.into_iter().map(|it| JobEntry::new(it, now_ms)).collect();
        Ok(excerpt.of(entries, |it| {
            let state = crate::pool::views::entries::job_state_word(it.state);
            [&it.id, &it.user, state, &it.command_line(), &it.nodes.join(" ")].join(" ")
        }))
    }

    pub(super) fn waiting_and_running(&self, excerpt: Excerpt) -> Result<QueueRows> {
        let (mut queue, now_ms) = (self.queue()?, wall_ms());
        let mut views = queue.list(&Filter { live: true, ..Filter::default() })?;
        views.sort_by_key(|view| (view.state != TaskState::Running, view.id));
        let mut states = BTreeMap::new();
        let row = |alike| {
            let alike: &[TaskView] = alike;
            let first = TaskEntry::new(&alike[0], now_ms);
            *states.entry(first.state).or_default() += alike.len();
            (first, alike)
        };
        let rows = views.chunk_by(are_alike).map(row).collect();
        let Rows { jobs, total } = excerpt.of(rows, |(first, _)| words_of(first));
        let explained = |(first, alike): (_, &[TaskView])| {
            let why = (alike[0].state < TaskState::Running).then(|| queue.why(alike[0].id));
            // A job's own page has the nodes.
            let why = why.and_then(Result::ok).map(|mut why| {
                why.nodes.clear();
                why_entry(&why)
            });
            QueueRow { first, ids: folded_ids(alike), task_count: alike.len(), why }
        };
        Ok(QueueRows {
            rows: Rows { jobs: jobs.into_iter().map(explained).collect(), total },
            states,
        })
    }

    pub(super) fn history(&self, excerpt: Excerpt) -> Result<Rows<TaskEntry>> {
        let views = self.queue()?.list(&Filter { ended: excerpt.depth(), ..Filter::default() })?;
        let now_ms = wall_ms();
        Ok(excerpt.of(views.iter().map(|it| TaskEntry::new(it, now_ms)).collect(), words_of))
    }

    pub(super) fn classes(&self) -> Result<Value> {
        Ok(json!({ "classes": survey(&mut self.queue()?)? }))
    }
}
