//! How soon `muster view` shows a large trace in a browser, and how fast it zooms.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::contender::Contender;
use super::table::{figure, verdict};
use crate::pages;

/// Each one's source, its ranks and its arguments.
const RUNS: [(&str, usize, &[&str]); 3] = [
    ("bench/round_trips.c", 2, &["25000000"]),
    ("examples/waves.c", 64, &["20000", "10"]),
    ("examples/waves.c", 1000, &["1000", "10"]),
];

pub fn print(shell: &Shell, muster: &Contender, folder: &Path) -> Result<()> {
    pages::install(shell)?;
    let scratch = tempfile::tempdir_in(folder)?;
    let trace = scratch.path().join("trace");
    println!(
        "| ranks | million events | indexing, s | first picture, s | target | median zoom, ms | slowest zoom, ms | target |\n\
         |--:|--:|--:|--:|---|--:|--:|---|"
    );
    for (source, ranks, arguments) in RUNS {
        let (binary, count) = (&muster.installation, ranks.to_string());
        let record =
            cmd!(shell, "{binary} run --local -n {count} --trace {trace} {source} {arguments...}");
        record.env("MUSTER_HOME", scratch.path()).env_remove("LD_LIBRARY_PATH").quiet().output()?;
        let timing = cmd!(shell, "node bench/viewer.js {trace}").env("MUSTER", binary);
        let times: Value = serde_json::from_str(&timing.quiet().read()?)?;
        let number =
            |name: &str| times[name].as_f64().with_context(|| format!("no {name} was printed"));
        let mut zooms: Vec<f64> = serde_json::from_value(times["zooms"].clone())?;
        zooms.sort_by(f64::total_cmp);
        let (first, median, slowest) =
            (number("first")? / 1e3, zooms[zooms.len() / 2], zooms[zooms.len() - 1]);
        let cells =
            [number("events")? / 1e6, number("index")? / 1e3, first].map(figure).join(" | ");
        let (soon, quick) = (verdict(first, 2.0), verdict(slowest, 100.0));
        println!("| {ranks} | {cells} | 2: {soon} | {median:.0} | {slowest:.0} | 100: {quick} |");
    }
    println!();
    Ok(())
}
