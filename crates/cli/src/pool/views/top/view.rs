//! What is known, and which part of it the user looks at.

use std::ops::Range;

use muster_sched::NodeState;

use super::feed::{News, Overview};
use super::keys::Step;
use super::ranks::{Sample, Target};
use crate::pool::views::entries::{JobEntry, NodeEntry};
use crate::pool::views::inquiry::endpoint;

/// Only this many of a job's nodes are asked for their processes.
pub const MAX_SAMPLED_NODES: usize = 512;

/// The lists, from the top down.
pub const NODES: usize = 0;
pub const JOBS: usize = 1;
pub const RANKS: usize = 2;

#[derive(Default)]
pub struct View {
    pub pool: String,
    pub overview: Overview,
    /// Why the overview is old.
    pub trouble: Option<String>,
    /// Of the selected job, or else empty.
    pub sample: Sample,
    /// The list that the keys move in.
    pub focus: usize,
    /// The rows of each list that were last shown.
    windows: [Range<usize>; 3],
    /// The selected job's position. It is 0 while there is none.
    pub selected: usize,
    selected_id: Option<String>,
}

impl View {
    pub fn new(pool: &str, selected_id: Option<String>) -> View {
        View { pool: pool.to_owned(), focus: JOBS, selected_id, ..View::default() }
    }

    pub fn take(&mut self, news: News) {
        match news {
            News::Overview(overview) => {
                let is_selected = |job: &JobEntry| Some(&job.id) == self.selected_id.as_ref();
                let position = overview.jobs.iter().position(is_selected);
                (self.overview, self.trouble) = (overview, None);
                self.select(position.unwrap_or(self.selected));
            }
            News::Ranks(sample) if Some(&sample.job) == self.selected_id.as_ref() => {
                self.sample = sample;
            }
            News::Ranks(_) => {}
            News::Trouble(trouble) => self.trouble = Some(trouble),
        }
    }

    pub fn go(&mut self, step: Step) {
        let window = &mut self.windows[self.focus];
        let rows = match step {
            Step::Lists(count) => {
                self.focus = (self.focus as isize + count).rem_euclid(3) as usize;
                return;
            }
            Step::Rows(count) => count,
            Step::Pages(count) => count * window.len().max(1) as isize,
        };
        if self.focus == JOBS {
            return self.select(self.selected.saturating_add_signed(rows));
        }
        let (start, height) = (window.start.saturating_add_signed(rows), window.len());
        self.windows[self.focus].start = start;
        self.window(self.focus, height);
    }

    fn select(&mut self, position: usize) {
        self.selected = position.min(self.overview.jobs.len().saturating_sub(1));
        let id = self.job().map(|job| job.id.clone());
        if self.selected_id != id {
            (self.selected_id, self.sample) = (id, Sample::default());
            self.windows[RANKS] = 0..0;
        }
    }

    pub fn job(&self) -> Option<&JobEntry> {
        self.overview.jobs.get(self.selected)
    }

    /// Where the selected job still is.
    pub fn nodes_of_job(&self) -> impl Iterator<Item = &NodeEntry> {
        let has_it = |node: &&NodeEntry| self.job().is_some_and(|job| node.jobs.contains(&job.id));
        self.overview.nodes.iter().filter(has_it)
    }

    pub fn target(&self) -> Option<Target> {
        let live = self.nodes_of_job().filter(|node| node.state != NodeState::Down);
        let nodes = live.take(MAX_SAMPLED_NODES).map(endpoint).collect();
        Some(Target { job: self.job()?.id.clone(), nodes })
    }

    pub fn lengths(&self) -> [usize; 3] {
        [self.overview.nodes.len(), self.overview.jobs.len(), self.sample.ranks.len()]
    }

    /// The rows of `list` to show in `height` lines. The selected job is always among them.
    pub fn window(&mut self, list: usize, height: usize) -> Range<usize> {
        let length = self.lengths()[list];
        let mut start = self.windows[list].start.min(length.saturating_sub(height));
        if list == JOBS && height > 0 {
            start = start.clamp((self.selected + 1).saturating_sub(height), self.selected);
        }
        self.windows[list] = start..length.min(start + height);
        self.windows[list].clone()
    }
}
