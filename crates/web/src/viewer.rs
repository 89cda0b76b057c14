//! The routes of `muster view`. `docs/viewer.md` describes them.

use std::collections::BTreeMap;

use muster_atlas::{Atlas, Window};
use serde::Deserialize;

use crate::page::{Page, files};
use crate::{Answer, Refusal, Request, Response};

const MAX_CELLS: u64 = 10_000;
const MAX_PIECES: u64 = 500_000;
const MOST_ARROWS: usize = 1500;
const MOST_LEGS: usize = 3000;

/// The viewer's page, script and style.
pub const PAGE: Page = Page {
    scripts: files![
        "viewer/model.js",
        "viewer/feeds.js",
        "viewer/view.js",
        "viewer/axis.js",
        "viewer/findings.js",
        "viewer/states.js",
        "viewer/lanes.js",
        "viewer/picking.js",
        "viewer/search.js",
        "viewer/timeline.js",
        "viewer/strips.js",
        "viewer/utilisation.js",
        "viewer/messages.js",
        "viewer/hosts.js",
        "viewer/calls.js",
        "viewer/flame.js",
        "viewer/graph.js",
        "viewer/source.js",
        "viewer/replay.js",
        "viewer/main.js",
    ],
    style: include_str!("../pages/viewer/style.css"),
};

/// One trace or profile.
pub struct Viewer {
    /// Its index.
    pub atlas: Atlas,
    /// The source files that were recorded in it, by their paths. No other is ever served.
    pub sources: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct SourceQuery {
    file: String,
}

#[derive(Deserialize)]
struct FindQuery {
    /// With commas between them.
    contexts: String,
    time: u64,
    lane: u32,
    #[serde(default)]
    backwards: bool,
}

impl Viewer {
    /// Its page, or one of its routes.
    pub fn answer(&self, request: Request) -> Answer {
        if let Some(file) = PAGE.file(request) {
            return Ok(file);
        }
        let (atlas, window) = (&self.atlas, || self.window(request));
        match request.path {
            _ if request.is_post => Err(Refusal::no_route()),
            "api/run" => Ok(Response::json_text(atlas.description())),
            "api/rows" => Response::json(&atlas.rows(window()?)),
            "api/arrows" => Response::json(&atlas.arrows(request.fields()?, MOST_ARROWS)),
            "api/flows" => Response::json(&atlas.flows(window()?)),
            "api/queues" => Response::json(&atlas.queues(window()?)),
            "api/path" => request
                .fields()
                .and_then(|it: Window| Response::json(&atlas.path(it.from, it.to, MOST_LEGS))),
            "api/find" => {
                let FindQuery { contexts, time, lane, backwards } = request.fields()?;
                let contexts: Result<Vec<u32>, _> = contexts.split(',').map(str::parse).collect();
                Response::json(&atlas.find(
                    &contexts.map_err(Refusal::bad)?,
                    (time, lane),
                    backwards,
                ))
            }
            "api/source" => {
                let text = self.sources.get(&request.fields::<SourceQuery>()?.file);
                Response::json(
                    text.ok_or(Refusal(404, "that file was not recorded in the trace".to_owned()))?,
                )
            }
            _ => Err(Refusal::no_route()),
        }
    }

    fn window(&self, request: Request) -> Result<Window, Refusal> {
        let window: Window = request.fields()?;
        let rows = window.count.min(self.atlas.lane_count()).div_ceil(window.group.max(1));
        if window.cells > MAX_CELLS || (window.cells > 1 && rows as u64 * window.cells > MAX_PIECES)
        {
            return Err(Refusal::bad(format!(
                "ask for at most {MAX_CELLS} cells, and {MAX_PIECES} in all rows"
            )));
        }
        Ok(window)
    }
}
