//! A report, for a terminal.

use std::collections::BTreeSet;

use muster_analysis::WaitKind;
use muster_analysis::report::{
    Change, Comparison, Hot, Region, Report, counted, shown_seconds, shown_size,
};

use crate::table;

const MOST_NAME_CHARACTERS: usize = 60;

/// Lines, and how many rows a table may have.
struct Page(Vec<String>, usize);

impl Page {
    /// One with no rows is left out.
    fn table<Row>(
        &mut self,
        title: &str,
        headings: &[&str],
        rows: &[Row],
        cells: impl Fn(&Row) -> Vec<String>,
    ) {
        if rows.is_empty() {
            return;
        }
        self.0.extend([String::new(), title.to_owned()]);
        let lines = table::lines(headings, rows.iter().take(self.1).map(cells));
        self.0.extend(lines.into_iter().map(|line| format!("  {line}")));
        if let Some(more @ 1..) = rows.len().checked_sub(self.1) {
            self.0.push(format!("  and {more} more; --top shows those"));
        }
    }
}

pub fn report(report: &Report, only: Option<&str>, top: usize) -> Vec<String> {
    let mut page = Page(findings(report), top);
    page.0.extend([String::new(), summary(report)]);
    if let Some((balance, efficiency)) = report.load_balance.zip(report.communication_efficiency) {
        page.0.push(format!("load balance {balance:.2}, communication efficiency {efficiency:.2}"));
    }
    page.0.extend(report.notes.iter().map(|note| format!("note: {note}")));
    add_ranks(&mut page, report);

    let of_whom =
        |title: &str| only.map_or(title.to_owned(), |rank| format!("{title}, of rank {rank}"));
    let if_traced = |text: String| if report.has_events { text } else { String::new() };
    page.table(
        &of_whom(&format!("{} calls", report.library)),
        &["time", "waiting", "count", "bytes", "call", "at"],
        &report.call_sites,
        |it| {
            let (count, bytes) = (counted(it.count, ""), shown_size(it.bytes));
            vec![
                shown_seconds(it.seconds),
                if_traced(shown_seconds(it.waiting_seconds)),
                count,
                bytes,
                it.call.clone(),
                it.location.to_string(),
            ]
        },
    );
    for (title, name, rows) in
        [("Regions", "region", &report.regions), ("Routines", "routine", &report.routines)]
    {
        page.table(
            &of_whom(title),
            &["time", "own", &format!("in {}", report.library), "count", name, "slowest rank"],
            rows,
            |it: &Region| {
                let mpi =
                    if name == "region" { shown_seconds(it.mpi_seconds) } else { String::new() };
                let slowest =
                    format!("{} ({})", it.slowest_rank, shown_seconds(it.slowest_seconds));
                vec![
                    shown_seconds(it.seconds),
                    shown_seconds(it.own_seconds),
                    mpi,
                    counted(it.count, ""),
                    shortened(&it.name),
                    slowest,
                ]
            },
        );
    }
    let times = |it: &Hot| {
        vec![percent(it.share), shown_seconds(it.seconds), shown_seconds(it.total_seconds)]
    };
    page.table(
        &of_whom("Hottest functions"),
        &["share", "own", "with callees", "function"],
        &report.functions,
        |it| [times(it), vec![shortened(&it.location.function)]].concat(),
    );
    page.table(
        &of_whom("Hottest lines"),
        &["share", "own", "with callees", "line", "source"],
        &report.lines,
        |it| {
            [
                times(it),
                vec![
                    it.location.to_string(),
                    shortened(it.location.source.as_deref().unwrap_or_default()),
                ],
            ]
            .concat()
        },
    );
    let top = std::mem::replace(&mut page.1, usize::MAX);
    page.table(
        &of_whom("Messages sent"),
        &["size up to", "count", "bytes"],
        &report.message_sizes,
        |it| vec![shown_size(it.most_bytes), counted(it.count, ""), shown_size(it.bytes)],
    );
    page.1 = top;
    let headings =
        ["host", "busy", "memory", "faults", "switches", "received", "sent", "read", "written"];
    page.table("Hosts, with all that ran on them", &headings, &report.hosts, |it| {
        let counts = [it.page_faults, it.context_switches].map(|count| counted(count, ""));
        let sizes =
            [it.received_bytes, it.sent_bytes, it.read_bytes, it.written_bytes].map(shown_size);
        [
            &[it.name.clone(), percent(it.busy_share), shown_size(it.peak_memory_bytes)][..],
            &counts,
            &sizes,
        ]
        .concat()
    });
    page.0
}

fn findings(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, finding) in (1..).zip(&report.findings) {
        lines.push(format!(
            "{number}. {} ({} over all ranks)",
            finding.text,
            shown_seconds(finding.seconds)
        ));
        let source = finding.location.as_ref().and_then(|it| Some((it.line, it.source.as_ref()?)));
        lines.extend(source.map(|(line, text)| format!("   {line} | {text}")));
        lines.push(format!("   {}", finding.advice));
    }
    if report.call_sites.is_empty() && report.regions.is_empty() && report.functions.is_empty() {
        lines.push("The file has no call, no region and no sample.".to_owned());
    } else if lines.is_empty() {
        let advice = match report.functions.first() {
            Some(hottest) => format!(
                "{} of the samples are in {}.",
                percent(hottest.share),
                shortened(&hottest.location.function)
            ),
            None => "`muster run --profile` shows where the computing goes.".to_owned(),
        };
        lines.push(format!("No finding: no wait or message takes much of the run. {advice}"));
    }
    lines
}

fn summary(report: &Report) -> String {
    let status =
        report.exit_status.filter(|&it| it != 0).map(|it| format!(", and ended with status {it}"));
    let events = report.has_events.then(|| format!(", {}", counted(report.event_count, "event")));
    format!(
        "{}: {} on {}, {}{}{}",
        shortened(&report.command.join(" ")),
        counted(report.ranks.len() as u64, "rank"),
        counted(BTreeSet::from_iter(report.ranks.iter().map(|it| &it.host)).len() as u64, "host"),
        shown_seconds(report.run_seconds),
        events.unwrap_or_default(),
        status.unwrap_or_default(),
    )
}

fn add_ranks(page: &mut Page, report: &Report) {
    let mut ranks = Vec::from_iter(report.ranks.iter().filter(|_| report.load_balance.is_some()));
    let title = if ranks.len() > page.1 { "Ranks, the busiest first" } else { "Ranks" };
    if ranks.len() > page.1 {
        ranks.sort_by(|one, other| other.computing_seconds.total_cmp(&one.computing_seconds));
    }
    let is_paused = ranks.iter().any(|it| it.paused_seconds > 0.0);
    let in_calls =
        if report.has_events { "communicating" } else { &format!("in {}", report.library) };
    page.table(
        title,
        &["rank", "host", "computing", in_calls, "waiting", "paused", "waited for"],
        &ranks,
        |it| {
            let time = |seconds: f64, is_shown| match is_shown {
                true => format!(
                    "{} ({})",
                    shown_seconds(seconds),
                    percent(seconds / report.run_seconds.max(1e-9))
                ),
                false => String::new(),
            };
            let caused =
                if report.has_events { shown_seconds(it.caused_seconds) } else { String::new() };
            let times = [
                time(it.computing_seconds, true),
                time(it.communicating_seconds, true),
                time(it.waiting_seconds, true),
                time(it.paused_seconds, is_paused),
            ];
            [&[it.id.clone(), it.host.clone()][..], &times, &[caused]].concat()
        },
    );
    let is_worth_a_row = |seconds: f64| seconds >= report.run_seconds / 1000.0;
    let waits = Vec::from_iter(report.waits.iter().filter(|it| is_worth_a_row(it.seconds)));
    page.table("Waits", &["time", "for", "call", "at", "most of all for"], &waits, |it| {
        let kind = match it.kind {
            WaitKind::LateSender => "a late sender",
            WaitKind::LateReceiver => "a late receiver",
            WaitKind::Collective => "the last to come",
            WaitKind::Finalize => "the last to finish",
        };
        let cause = it.causes.first().map(|cause| {
            format!(
                "rank {} at {} ({})",
                cause.rank,
                cause.location,
                percent(cause.seconds / it.seconds)
            )
        });
        vec![
            shown_seconds(it.seconds),
            kind.to_owned(),
            it.call.clone(),
            it.location.to_string(),
            cause.unwrap_or_default(),
        ]
    });
    let path = Vec::from_iter(report.critical_path.iter().filter(|it| is_worth_a_row(it.seconds)));
    page.table("Critical path", &["time", "share", "rank", "on its way to", "at"], &path, |it| {
        vec![
            shown_seconds(it.seconds),
            percent(it.seconds / report.run_seconds),
            it.rank.clone(),
            it.call.clone(),
            it.location.to_string(),
        ]
    });
}

pub fn comparison(
    Comparison { totals, changes, before, after }: &Comparison,
    top: usize,
) -> Vec<String> {
    let headline = match after.run_seconds / before.run_seconds.max(1e-9) {
        ratio if (0.98..=1.02).contains(&ratio) => "The two runs took about as long.".to_owned(),
        ratio => format!("The second run took {ratio:.2} of the first one's time."),
    };
    let mut page = Page(vec![headline, String::new()], usize::MAX);
    for (name, report) in [("first: ", before), ("second:", after)] {
        page.0.push(format!("{name} {}", summary(report)));
        let figures = report.load_balance.zip(report.communication_efficiency);
        page.0.extend(figures.map(|(balance, efficiency)| {
            format!("        load balance {balance:.2}, communication efficiency {efficiency:.2}")
        }));
        page.0.extend(report.findings.first().map(|it| format!("        {}", it.text)));
        page.0.extend(report.notes.iter().map(|note| format!("        note: {note}")));
    }
    let cells = |it: &Change| {
        let change = it.after_seconds - it.before_seconds;
        let change = format!("{}{}", if change > 0.0 { "+" } else { "" }, shown_seconds(change));
        let kind = if it.kind == "total" { "" } else { it.kind };
        vec![
            change,
            shown_seconds(it.before_seconds),
            shown_seconds(it.after_seconds),
            kind.to_owned(),
            shortened(&it.name),
        ]
    };
    let headings = ["change", "first", "second", "kind", "what"];
    page.table("For a mean rank", &headings, totals, cells);
    page.1 = top;
    page.table("The largest changes", &headings, changes, cells);
    page.0
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(MOST_NAME_CHARACTERS) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}
