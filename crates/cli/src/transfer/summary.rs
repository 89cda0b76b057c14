//! What the user is told when a transfer is over.

use std::collections::HashMap;
use std::io::{self, Write};

use indicatif::HumanBytes;
use muster_cluster::counted;
use muster_files::{HostReport, Notes, Outcome, Report, Tally};
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub enum Direction {
    Out,
    In,
}

/// Writes to standard error. A reader that has gone is no reason to leave work undone.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn print(report: &Report, direction: Direction) {
    tell(&notes(report));
    let _ = writeln!(io::stdout(), "{}", headline(report, direction));
}

fn headline(report: &Report, direction: Direction) -> String {
    let served: Vec<_> = report.hosts.iter().filter(|host| host.succeeded()).collect();
    let count = |is: fn(&HostReport) -> bool| served.iter().filter(|host| is(host)).count();
    let has_any = served.iter().any(|host| host.outcome.copied.files > 0);
    let tallies = || {
        let tallies = served.iter().filter(|it| !it.shares_source).map(|it| it.outcome.copied);
        tallies.filter(|tally| tally.files > 0 || !has_any)
    };
    let hosts = counted(tallies().count() as u64, "host");
    let first = tallies().next().unwrap_or_default();
    let mut line = match direction {
        _ if served.is_empty() => {
            return format!("failed on {}", counted(report.hosts.len() as u64, "host"));
        }
        Direction::Out if count(|host| !host.shares_source) == 0 => "copied nothing".to_owned(),
        Direction::Out if tallies().count() > 1 && tallies().all(|tally| tally == first) => {
            format!("copied {} to each of {hosts}", amount(first))
        }
        Direction::Out => format!("copied {} to {hosts}", amount(tallies().sum())),
        Direction::In => format!("copied {} from {hosts}", amount(tallies().sum())),
    };
    for (count, what) in [
        (count(|host| host.shares_source), "the source itself"),
        (count(|host| host.written_by.is_some()), "another host's copy"),
    ] {
        match count {
            0 => {}
            1 => line += &format!("; 1 sees {what}"),
            _ => line += &format!("; {count} see {what}"),
        }
    }
    if served.len() < report.hosts.len() {
        line += &format!("; {} failed", report.hosts.len() - served.len());
    }
    line
}

pub fn amount(tally: Tally) -> String {
    format!("{} ({})", counted(tally.files, "file"), HumanBytes(tally.bytes))
}

/// A line for each thing that was skipped or failed, with the hosts that it holds for.
pub fn notes(report: &Report) -> String {
    let skipped = lines(report, |outcome| &outcome.skipped);
    let mut errors = lines(report, |outcome| &outcome.errors);
    errors.extend(report.hosts.iter().filter_map(|host| host.loss.clone()));
    let skipped = skipped.iter().map(|line| format!("skipped: {line}\n"));
    skipped.chain(errors.iter().map(|line| format!("error: {line}\n"))).collect()
}

fn lines(report: &Report, kind: fn(&Outcome) -> &Notes) -> Vec<String> {
    let (mut order, mut hosts) = (Vec::new(), HashMap::<String, Vec<&str>>::new());
    for host in &report.hosts {
        for text in texts(kind(&host.outcome)) {
            order.extend((!hosts.contains_key(&text)).then(|| text.clone()));
            hosts.entry(text).or_default().push(&host.host);
        }
    }
    let on_hosts = order.iter().map(|text| format!("on {}: {text}", hosts[text].join(", ")));
    texts(kind(&report.here)).into_iter().chain(on_hosts).collect()
}

fn texts(notes: &Notes) -> Vec<String> {
    let unlisted = notes.count.saturating_sub(notes.listed.len() as u64);
    notes.listed.iter().cloned().chain((unlisted > 0).then(|| format!("{unlisted} more"))).collect()
}

pub fn print_json(report: &Report) -> io::Result<()> {
    let host = |host: &HostReport| -> Value {
        let errors = texts(&host.outcome.errors).into_iter().chain(host.loss.clone());
        json!({
            "host": host.host,
            "ok": host.succeeded(),
            "files": host.outcome.copied.files,
            "bytes": host.outcome.copied.bytes,
            "written_by": host.written_by,
            "shares_source": host.shares_source,
            "skipped": texts(&host.outcome.skipped),
            "errors": errors.collect::<Vec<_>>(),
        })
    };
    let whole = json!({
        "ok": report.succeeded(),
        "hosts": report.hosts.iter().map(host).collect::<Vec<_>>(),
        "skipped": texts(&report.here.skipped),
        "errors": texts(&report.here.errors),
    });
    writeln!(io::stdout(), "{whole:#}")
}
