//! The viewer and a run in one file, which needs no server.

use std::collections::BTreeMap;

use muster_atlas::{Arrow, Flow, Leg, Piece, Queued, Window};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::Viewer;
use crate::viewer::PAGE;

/// No page is larger. Mail takes this much.
pub const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_SOURCE_BYTES: usize = MAX_PAGE_BYTES / 4;
/// So many could never fit one by one.
const MOST_EVENTS: u64 = 400_000;
const MOST_ARROWS: usize = 60_000;
const MOST_LEGS: usize = 20_000;
/// A summary starts with so many cells in all its lanes, and has fewer until it fits.
const MOST_CELLS: u64 = 300_000;
/// As the page has it for a matrix.
const MOST_GROUPS: usize = 128;

/// A page that has been made.
pub struct SingleFile {
    /// Its text.
    pub html: String,
    /// If it holds a summary, the time below which that shows nothing apart.
    pub finest_ns: Option<u64>,
}

#[derive(Serialize)]
struct Data<'a> {
    run: &'a RawValue,
    finest: Option<u64>,
    rows: Vec<Vec<Piece>>,
    /// Without these, it has their sums.
    arrows: Option<&'a [Arrow]>,
    flows: Vec<Flow>,
    queues: Vec<Queued>,
    path: &'a [Leg],
    sources: &'a BTreeMap<&'a str, &'a str>,
}

impl SingleFile {
    /// With as much detail as fits, or `None` if not even one cell for each lane does.
    pub fn of(Viewer { atlas, sources }: &Viewer) -> Option<SingleFile> {
        let mut room = MAX_SOURCE_BYTES;
        let fits = |(_, text): &(&String, &String)| {
            room.checked_sub(text.len()).map(|left| room = left).is_some()
        };
        let sources = &sources.iter().filter(fits).map(|(path, text)| (&**path, &**text)).collect();
        let (run, lanes) =
            (serde_json::from_str(atlas.description()).ok()?, atlas.lane_count().max(1));
        let (whole, path) = (
            Window { is_thorough: true, ..Window::default() },
            &atlas.path(0, u64::MAX, MOST_LEGS),
        );
        let is_small = atlas.event_count() <= MOST_EVENTS;
        let arrows = atlas.arrows(whole, if is_small { usize::MAX } else { MOST_ARROWS });

        let exact = is_small.then_some(None);
        let summaries = std::iter::successors(Some((MOST_CELLS / lanes as u64).max(1)), |&it| {
            (it > 1).then_some(it * 2 / 3)
        });
        exact.into_iter().chain(summaries.map(Some)).find_map(|cells| {
            let finest = cells.map(|cells| atlas.duration_ns().div_ceil(cells));
            let arrows = arrows.as_deref().filter(|it| cells.is_none() || it.len() <= MOST_ARROWS);
            // A pair's sums take as much room as a lane's, and a lane has several partners.
            let sums = cells
                .filter(|_| arrows.is_none() && atlas.lane_count() > 0)
                .map(|it| it.div_ceil(16).min(2000));
            let sums =
                sums.map(|cells| Window { cells, group: lanes.div_ceil(MOST_GROUPS), ..whole });
            let data = Data {
                run,
                finest,
                rows: atlas.rows(Window { cells: cells.unwrap_or(u64::MAX), ..whole }).rows,
                arrows,
                flows: sums.map(|it| atlas.flows(it)).unwrap_or_default(),
                queues: sums.map(|it| atlas.queues(it)).unwrap_or_default(),
                path,
                sources,
            };
            let html = PAGE.whole(&serde_json::to_string(&data).ok()?);
            (html.len() <= MAX_PAGE_BYTES).then_some(SingleFile { html, finest_ns: finest })
        })
    }
}
