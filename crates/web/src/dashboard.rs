//! The page of `muster ui`. Its routes are in `cli`, beside the commands whose answers they give.

use crate::page::{Page, files};

/// The dashboard's page, script and style.
pub const DASHBOARD: Page = Page {
    scripts: files![
        "dashboard/patch.js",
        "dashboard/place.js",
        "dashboard/polling.js",
        "dashboard/parts.js",
        "dashboard/actions.js",
        "dashboard/lists.js",
        "dashboard/nodes.js",
        "dashboard/queue.js",
        "dashboard/history.js",
        "dashboard/traces.js",
        "dashboard/lights.js",
        "dashboard/output.js",
        "dashboard/ranks.js",
        "dashboard/stacks.js",
        "dashboard/job.js",
        "dashboard/form.js",
        "dashboard/main.js",
    ],
    style: concat!(
        include_str!("../pages/dashboard/style.css"),
        include_str!("../pages/dashboard/job.css")
    ),
};
