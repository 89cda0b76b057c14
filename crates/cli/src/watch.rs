//! `muster watch`.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write, stdout};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use muster_analysis::report::{counted, shown_size};
use muster_job::RankId;
use muster_trace_file::Vitals;
use muster_wire::{Error, Glimpse, Request};
use rustix::event::{Timespec, poll};
use serde::Serialize;

use crate::table::{self, tamed};
use crate::visit::{self, Line};

/// A run looks at its hosts each second, and a rate takes two looks.
pub const PERIOD: Duration = Duration::from_millis(1100);
/// A row shows no more of a rank's lights.
const MOST_LIGHTS: usize = 1024;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(Args)]
pub struct Watch {
    #[arg(help = visit::JOB_HELP)]
    job: Option<String>,

    /// Print one picture, and exit
    #[arg(long)]
    once: bool,

    /// Print each picture as a line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Picture {
    program: String,
    rank_count: u32,
    hosts: Vec<HostRates>,
    ranks: Vec<Lights>,
}

/// For each second since the last picture.
#[derive(Clone, Serialize)]
struct HostRates {
    name: String,
    busy_share: f64,
    used_memory_bytes: u64,
    page_faults: u64,
    context_switches: u64,
    received_bytes: u64,
    sent_bytes: u64,
    read_bytes: u64,
    written_bytes: u64,
}

#[derive(Clone, Default, Serialize)]
struct Lights {
    id: String,
    /// Each one's colour, once it has been set.
    lights: Vec<Option<i32>>,
    text: String,
}

#[derive(Default)]
pub struct Board {
    program: String,
    rank_count: u32,
    /// Each host's at the last picture, and its latest.
    hosts: BTreeMap<String, [Vitals; 2]>,
    ranks: BTreeMap<(u32, u32), Lights>,
}

impl Watch {
    pub fn run(self) -> Result<ExitCode> {
        let mut line = visit::call(self.job.as_deref())?;
        line.send(&Request::Watch);
        let mut board = Board::default();
        loop {
            let has_ended = !board.listen(&mut line, Instant::now() + PERIOD)?;
            let picture = board.picture();
            let text = match self.json {
                true => serde_json::to_string(&picture)? + "\n",
                false if stdout().is_terminal() && !self.once => {
                    CLEAR_SCREEN.to_owned() + &shown(&picture)
                }
                false => shown(&picture) + "\n",
            };
            if stdout().write_all(text.as_bytes()).is_err() || has_ended || self.once {
                return Ok(ExitCode::SUCCESS);
            }
        }
    }
}

impl Board {
    /// Says whether the run goes on.
    fn listen(&mut self, line: &mut Line, until: Instant) -> Result<bool> {
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            line.flush();
            let _ = poll(&mut [line.interest()], Timespec::try_from(left).ok().as_ref());
            let outcome = line.fill();
            while let Some(glimpse) = line.receive()? {
                self.take(glimpse);
            }
            match outcome {
                Err(Error::Closed) => return Ok(false),
                outcome => outcome?,
            }
        }
        Ok(true)
    }

    pub fn take(&mut self, glimpse: Glimpse) {
        match glimpse {
            Glimpse::Run(program, rank_count) => {
                (self.program, self.rank_count) = (program, rank_count)
            }
            Glimpse::Vitals(host, vitals) => {
                self.hosts.entry(host).or_insert([vitals; 2])[1] = vitals
            }
            Glimpse::Marker(job, marker) => {
                let row = self.ranks.entry((job, marker.rank)).or_default();
                (row.id, row.text) = (RankId { job, rank: marker.rank }.to_string(), marker.text);
                if let Ok(light @ ..MOST_LIGHTS) = usize::try_from(marker.light) {
                    row.lights.resize(row.lights.len().max(light + 1), None);
                    row.lights[light] = Some(marker.colour);
                }
            }
            _ => {}
        }
    }

    pub fn picture(&mut self) -> Picture {
        let rates = |(name, [before, latest]): (&String, &mut [Vitals; 2])| {
            let (first, last) = (std::mem::replace(before, *latest), *latest);
            let rise =
                |field: fn(&Vitals) -> u64| field(&last).saturating_sub(field(&first)) as f64;
            let rate = |field| (1e9 * rise(field) / rise(|it| it.time_ns).max(1.0)) as u64;
            HostRates {
                name: name.clone(),
                busy_share: last.busy_share_since(&first),
                used_memory_bytes: last.used_memory_bytes,
                page_faults: rate(|it| it.page_faults),
                context_switches: rate(|it| it.context_switches),
                received_bytes: rate(|it| it.received_bytes),
                sent_bytes: rate(|it| it.sent_bytes),
                read_bytes: rate(|it| it.read_bytes),
                written_bytes: rate(|it| it.written_bytes),
            }
        };
        let (hosts, ranks) =
            (self.hosts.iter_mut().map(rates).collect(), self.ranks.values().cloned().collect());
        Picture { program: self.program.clone(), rank_count: self.rank_count, hosts, ranks }
    }
}

fn shown(picture: &Picture) -> String {
    let mut lines = vec![format!(
        "{}: {}",
        tamed(&picture.program),
        counted(picture.rank_count.into(), "rank")
    )];
    let host = |it: &HostRates| {
        let counts = [it.page_faults, it.context_switches].map(|count| counted(count, ""));
        let sizes =
            [it.received_bytes, it.sent_bytes, it.read_bytes, it.written_bytes].map(shown_size);
        [
            &[
                it.name.clone(),
                format!("{:.0}%", 100.0 * it.busy_share),
                shown_size(it.used_memory_bytes),
            ][..],
            &counts,
            &sizes,
        ]
        .concat()
    };
    let headings = [
        "host",
        "busy",
        "memory",
        "faults/s",
        "switches/s",
        "received/s",
        "sent/s",
        "read/s",
        "written/s",
    ];
    lines.extend(table::lines(&headings, picture.hosts.iter().map(host)));
    let rank = |it: &Lights| {
        let colours =
            it.lights.iter().map(|colour| colour.map_or("-".to_owned(), |it| it.to_string()));
        vec![it.id.clone(), Vec::from_iter(colours).join(" "), it.text.clone()]
    };
    if !picture.ranks.is_empty() {
        lines.push(String::new());
        lines.extend(table::lines(&["rank", "lights", "text"], picture.ranks.iter().map(rank)));
    }
    lines.join("\n") + "\n"
}
