//! What the manager tells Prometheus.

mod http;
mod page;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_sched::{Answer, Archive, Changes, Desk, JobState};
use muster_seal::Key;
use rustix::event::PollFd;

use crate::{log, wall_ms};
use http::Server;

/// The bearer token is the pool's signature of an empty text, for this purpose.
pub const METRICS_PURPOSE: &str = "metrics";

/// However often it is called, the manager writes one page in this time, which all callers share.
const PAGE_LIFE: Duration = Duration::from_secs(1);
const LISTEN_PAUSE: Duration = Duration::from_secs(1);

pub struct Exporter {
    tally: Tally,
    key: Key,
    /// Where the manager itself listens.
    address: IpAddr,
    /// The port that the definition asks for.
    port: Option<u16>,
    server: Option<Server>,
    /// Why there is no server on that port, and when that was found.
    complaint: Option<(String, Instant)>,
    page: Option<(Arc<str>, Instant)>,
}

/// What a page needs that the desk does not know.
struct Tally {
    pool: String,
    started_at_ms: u64,
    ended: BTreeMap<JobState, u64>,
}

impl Exporter {
    pub fn new(pool: &str, key: Key, address: IpAddr) -> Exporter {
        let tally = Tally { pool: pool.into(), started_at_ms: wall_ms(), ended: BTreeMap::new() };
        Exporter { tally, key, address, port: None, server: None, complaint: None, page: None }
    }

    pub fn interests(&self) -> Vec<PollFd<'_>> {
        self.server.as_ref().map(Server::interests).unwrap_or_default()
    }

    /// Counts the jobs that `changes` end, which must not be in `archive` yet.
    pub fn count(&mut self, changes: &Changes, archive: &impl Archive) {
        for record in changes.jobs.values().flatten() {
            let had_ended =
                || archive.recall(&record.job.id).is_some_and(|it| it.ended_at_ms.is_some());
            if record.ended_at_ms.is_some() && !record.is_withdrawn && !had_ended() {
                *self.tally.ended.entry(record.state()).or_default() += 1;
            }
        }
    }

    pub fn answer(&self, desk: &Desk) -> Answer {
        let complaint = self.complaint.as_ref().map(|(text, _)| text.clone());
        Answer::Metrics { text: page::write(&self.tally, desk), complaint }
    }

    /// Follows the definition, and serves its callers as far as that takes no waiting.
    pub fn turn(&mut self, desk: &Desk) {
        self.listen_on(desk.definition().metrics_port);
        self.page.take_if(|(_, written_at)| written_at.elapsed() > PAGE_LIFE);
        let Some(server) = &mut self.server else { return };
        server.turn(|token| {
            self.key.has_signed(METRICS_PURPOSE, b"", token).then(|| {
                let write = || (page::write(&self.tally, desk).into(), Instant::now());
                Arc::clone(&self.page.get_or_insert_with(write).0)
            })
        });
    }

    fn listen_on(&mut self, port: Option<u16>) {
        if self.port != port {
            (self.port, self.server, self.complaint) = (port, None, None);
        }
        let is_due = || self.complaint.as_ref().is_none_or(|it| it.1.elapsed() > LISTEN_PAUSE);
        let Some(port) = port.filter(|_| self.server.is_none() && is_due()) else { return };
        match Server::open((self.address, port).into()) {
            Ok(server) => (self.server, self.complaint) = (Some(server), None),
            Err(cause) => {
                let text = format!(
                    "the manager cannot serve metrics on port {port}: {cause}; \
                     free the port, or choose another metrics_port"
                );
                if self.complaint.is_none() {
                    log(&text);
                }
                self.complaint = Some((text, Instant::now()));
            }
        }
    }
}
