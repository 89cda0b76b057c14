//! The view as lines of text. Only the rows that are shown are ever formatted.

use std::ops::Range;

use muster_cluster::{counted, shown_bytes};
use muster_sched::{JobState, NodeState};

use super::ranks::Rank;
use super::screen::Size;
use super::view::{JOBS, MAX_SAMPLED_NODES, NODES, RANKS, View};
use crate::pool::views::entries::{NodeEntry, node_state_word};
use crate::pool::views::ps;
use crate::pool::views::wording::{cut, folded, share_of_bytes};
use crate::table::{self, tamed};

const KEYS: &str = "q quits   Tab: next list   arrows, Page Up, Page Down, Home, End: move";

/// A list has a title and headings above its rows.
const LIST_HEAD_LINES: usize = 2;
/// How many marks a bar has room for. A window too narrow for the shortest gets only the figures.
const BAR_WIDTHS: Range<usize> = 3..20;
/// What bars leave for the nodes' notes, where there are any.
const NOTE_WIDTH: usize = 24;
/// About what a rank's row takes without its bar.
const RANK_FIGURES_WIDTH: usize = 60;
/// Without a window, bars are as long as in one this wide.
const PLAIN_COLUMNS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Look {
    Plain,
    Heading,
    Selected,
    Warning,
    Trouble,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub text: String,
    pub look: Look,
}

fn line(look: Look, text: impl AsRef<str>) -> Line {
    Line { text: tamed(text.as_ref()), look }
}

/// All rows of all lists, cut to `columns` if there is a window.
pub fn whole(view: &View, columns: Option<usize>) -> Vec<Line> {
    let mut lines = vec![summary(view)];
    for (list, length) in view.lengths().into_iter().enumerate() {
        lines.push(line(Look::Plain, ""));
        lines.push(line(Look::Heading, title(view, list, &(0..length))));
        lines.extend(rows(view, list, 0..length, columns.unwrap_or(PLAIN_COLUMNS)));
    }
    lines.extend(status(view));
    lines.into_iter().map(|line| narrowed(line, columns.unwrap_or(usize::MAX))).collect()
}

/// Exactly as many lines as the window has.
pub fn fitted(view: &mut View, size: Size) -> Vec<Line> {
    let mut lines = vec![summary(view)];
    let (room, lengths) = (size.rows.saturating_sub(2), view.lengths());
    // A low window shows only the list that has the keys.
    let is_low = room < 3 * (LIST_HEAD_LINES + 1);
    let lists = if is_low { view.focus..view.focus + 1 } else { NODES..RANKS + 1 };
    let gap = usize::from(room >= 20);
    let heads = lists.len() * (LIST_HEAD_LINES + gap);
    let heights = share_out(room.saturating_sub(heads), &lengths[lists.clone()]);
    for (list, height) in lists.zip(heights) {
        let window = view.window(list, height);
        let mark = if list == view.focus { "  (keys move here)" } else { "" };
        lines.extend((gap > 0).then(|| line(Look::Plain, "")));
        lines.push(line(Look::Heading, title(view, list, &window) + mark));
        lines.extend(rows(view, list, window, size.columns));
    }
    lines.resize(size.rows.saturating_sub(1), line(Look::Plain, ""));
    lines.push(status(view).unwrap_or(line(Look::Plain, KEYS)));
    lines.into_iter().map(|line| narrowed(line, size.columns)).collect()
}

/// Equal shares of `room`, where what a short list leaves goes to the others.
fn share_out(mut room: usize, lengths: &[usize]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..lengths.len());
    order.sort_by_key(|&list| lengths[list]);
    let mut heights = vec![0; lengths.len()];
    for (served, list) in order.into_iter().enumerate() {
        heights[list] = lengths[list].min(room / (lengths.len() - served));
        room -= heights[list];
    }
    heights
}

fn narrowed(line: Line, columns: usize) -> Line {
    Line { text: line.text.chars().take(columns).collect(), ..line }
}

fn summary(view: &View) -> Line {
    let (nodes, jobs) = (&view.overview.nodes, &view.overview.jobs);
    let up_count = nodes.iter().filter(|node| node.state == NodeState::Up).count();
    let used: u64 = nodes.iter().map(|node| u64::from(node.slots_used)).sum();
    let usable = |it: &NodeEntry| if it.state == NodeState::Up { it.slots } else { it.slots_used };
    let slots: u64 = nodes.iter().map(|node| u64::from(usable(node))).sum();
    let waiting_count = jobs.iter().filter(|job| job.state == JobState::Waiting).count();
    let queued = match view.overview.queue_length {
        0 => String::new(),
        length => format!(", {length} in the queue"),
    };
    let text = format!(
        "pool {}: {up_count}/{} nodes up, {used}/{slots} slots in use, {} running, {waiting_count} waiting{queued}",
        view.pool,
        nodes.len(),
        jobs.len() - waiting_count,
    );
    line(Look::Heading, text)
}

fn status(view: &View) -> Option<Line> {
    let trouble = view.trouble.as_ref().map(|it| line(Look::Trouble, format!("out of date: {it}")));
    trouble.or(view.overview.caveat.as_ref().map(|caveat| line(Look::Warning, caveat)))
}

fn title(view: &View, list: usize, window: &Range<usize>) -> String {
    let length = view.lengths()[list];
    let noun = ["node", "job", "rank"][list];
    let amount = match window.len() {
        shown if shown == length => counted(length, noun),
        _ => format!("{noun}s {}-{} of {length}", window.start + 1, window.end),
    };
    let Some(job) = view.job().filter(|_| list == RANKS) else { return amount };
    if let Some(note) = job.note().filter(|_| job.state == JobState::Waiting) {
        return format!("job {} {note}", job.id);
    }
    let down = view.nodes_of_job().filter(|node| node.state == NodeState::Down);
    let silent = folded(down.map(|node| &node.name).chain(&view.sample.silent_nodes));
    let mut text = format!("job {}: {amount}", job.id);
    if job.nodes.len() > MAX_SAMPLED_NODES {
        text += &format!(", on its first {MAX_SAMPLED_NODES} nodes");
    }
    if !silent.is_empty() {
        text += &format!("; no answer from {}", cut(silent, 40));
    }
    text
}

/// The headings and the rows in `window`, or nothing.
fn rows(view: &View, list: usize, window: Range<usize>, columns: usize) -> Vec<Line> {
    if window.is_empty() {
        return Vec::new();
    }
    let (texts, looks): (_, Vec<_>) = match list {
        NODES => {
            let nodes = &view.overview.nodes[window];
            let look = |node: &NodeEntry| match node.state {
                NodeState::Up => Look::Plain,
                NodeState::Drained | NodeState::Unhealthy => Look::Warning,
                NodeState::Down => Look::Trouble,
            };
            (node_table(nodes, columns), nodes.iter().map(look).collect())
        }
        JOBS => {
            let cells = view.overview.jobs[window.clone()].iter().map(|job| ps::row(job, false));
            let look = |row| if row == view.selected { Look::Selected } else { Look::Plain };
            (table::lines(&ps::HEADINGS, cells), window.map(look).collect())
        }
        _ => {
            let headings = ["rank", "node", "pid", "state", "cpu", "memory", "program"];
            let bar_width = (columns.saturating_sub(RANK_FIGURES_WIDTH) / 2).min(BAR_WIDTHS.end);
            let cells = view.sample.ranks[window.clone()].iter().map(|it| rank_row(it, bar_width));
            (table::lines(&headings, cells), vec![Look::Plain; window.len()])
        }
    };
    let looks = [Look::Plain].into_iter().chain(looks);
    let marked = |(text, look): (String, _)| {
        line(look, format!("{} {text}", if look == Look::Selected { '>' } else { ' ' }))
    };
    texts.into_iter().zip(looks).map(marked).collect()
}

/// The three bars take what the figures leave of `columns`.
fn node_table(nodes: &[NodeEntry], columns: usize) -> Vec<String> {
    let headings = ["node", "state", "slots", "load", "memory", "note"];
    let bare = table::lines(&headings[..5], nodes.iter().map(|node| node_row(node, 0)));
    let has_notes = nodes.iter().any(|node| !node.note().is_empty());
    let taken = bare.iter().map(String::len).max().unwrap_or(0) + "> ".len();
    let spare = columns.saturating_sub(taken);
    let marks = |spare: usize| (spare / 3).saturating_sub("[] ".len()).min(BAR_WIDTHS.end);
    let width = match marks(spare.saturating_sub(if has_notes { NOTE_WIDTH } else { 0 })) {
        _ if marks(spare) < BAR_WIDTHS.start => 0,
        width => width.max(BAR_WIDTHS.start),
    };
    table::lines(&headings, nodes.iter().map(|node| node_row(node, width)))
}

fn node_row(node: &NodeEntry, bar_width: usize) -> Vec<String> {
    let gauge = |part: f64, whole: f64, figure: String| match node.state {
        NodeState::Down => "-".to_owned(),
        _ => bar(part / whole, bar_width) + &figure,
    };
    let (used, memory) = (node.memory_used_bytes, node.memory_bytes);
    let slots = format!("{}/{}", node.slots_used, node.slots);
    vec![
        node.name.clone(),
        node_state_word(node.state).to_owned(),
        gauge(node.slots_used.into(), node.slots.into(), slots),
        gauge(node.load_1m.into(), node.cpus as f64, format!("{:.1}", node.load_1m)),
        gauge(used as f64, memory as f64, share_of_bytes(used, memory)),
        node.note(),
    ]
}

fn rank_row(rank: &Rank, bar_width: usize) -> Vec<String> {
    vec![
        rank.number.to_string(),
        rank.busiest.node.clone(),
        rank.busiest.pid.to_string(),
        rank.busiest.state.to_string(),
        format!("{}{:3.0}%", bar(rank.cpu_percent / 100.0, bar_width), rank.cpu_percent),
        shown_bytes(rank.memory_bytes),
        rank.busiest.name.clone(),
    ]
}

fn bar(fraction: f64, width: usize) -> String {
    let marks = "|".repeat(((fraction * width as f64).round() as usize).min(width));
    if width < BAR_WIDTHS.start { String::new() } else { format!("[{marks:width$}] ") }
}
