//! What has changed from one run to another.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{RankTimes, Report, by_cost};

/// Times are means over the ranks, so that runs of different sizes can be compared.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The run, and computing, communicating and waiting.
    pub totals: Vec<Change>,
    /// The largest first. Calls go by the function that makes them, since edits move lines.
    pub changes: Vec<Change>,
    pub before: Report,
    pub after: Report,
}

#[derive(Debug, Serialize)]
pub struct Change {
    /// `total`, `call`, `region`, `routine` or `function`.
    pub kind: &'static str,
    pub name: String,
    pub before_seconds: f64,
    pub after_seconds: f64,
}

impl Comparison {
    pub fn of(before: Report, after: Report) -> Comparison {
        let total = |name: &str, time: &dyn Fn(&Report) -> f64| Change {
            kind: "total",
            name: name.to_owned(),
            before_seconds: time(&before),
            after_seconds: time(&after),
        };
        let mean = |time: fn(&RankTimes) -> f64| {
            move |it: &Report| it.ranks.iter().map(time).sum::<f64>() / size(it)
        };
        let totals = vec![
            total("run", &|it| it.run_seconds),
            total("computing", &mean(|it| it.computing_seconds)),
            total("communicating", &mean(|it| it.communicating_seconds)),
            total("waiting", &mean(|it| it.waiting_seconds)),
        ];
        let mut times = BTreeMap::<_, [f64; 2]>::new();
        let are_sampled = !before.functions.is_empty() && !after.functions.is_empty();
        for (side, report) in [&before, &after].into_iter().enumerate() {
            let calls = report
                .call_sites
                .iter()
                .map(|it| ("call", format!("{} in {}", it.call, it.location.function), it.seconds));
            let regions = report.regions.iter().map(|it| ("region", it.name.clone(), it.seconds));
            let routines =
                report.routines.iter().map(|it| ("routine", it.name.clone(), it.own_seconds));
            let functions = report
                .functions
                .iter()
                .filter(|_| are_sampled)
                .map(|it| ("function", it.location.function.clone(), it.seconds));
            for (kind, name, time) in calls.chain(regions).chain(routines).chain(functions) {
                times.entry((kind, name)).or_default()[side] += time / size(report);
            }
        }
        let change = |((kind, name), [before_seconds, after_seconds]): (_, [f64; 2])| Change {
            kind,
            name,
            before_seconds,
            after_seconds,
        };
        let changes = by_cost(times.into_iter().map(change), |it| {
            (it.after_seconds - it.before_seconds).abs()
        });
        Comparison { totals, changes, before, after }
    }
}

fn size(report: &Report) -> f64 {
    report.ranks.len().max(1) as f64
}
