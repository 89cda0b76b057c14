//! Puts a rank's whole state into a statement.

use super::Lack;
use super::needs::Describer;
use crate::runtime::Runtime;
use crate::turns;
use muster_transport::Peer;
use muster_witness::{Balance, Query, State, Statement, python, threads};

/// Of each kind of pending message, so many are described.
const MOST_LISTED: usize = 32;
/// So many are looked through for those that are the program's own.
const MOST_SCANNED: usize = 4096;
const MOST_COMMS: usize = 64;

impl Runtime {
    /// `lack` is that of this thread's wait, unless it has just ended.
    pub(super) fn statement(
        &self,
        lack: Option<Lack>,
        has_lasted: bool,
        query: Option<&Query>,
    ) -> Statement {
        let followers = self.company.lacks();
        let runs =
            if self.testimony.has_threads.get() { threads::others_asleep() } else { Some(0) };
        let is_still = runs.is_some() && followers.is_some() && !turns::is_wanted();
        let is_alone = is_still && followers.as_ref().is_some_and(Vec::is_empty);
        let lacks = Vec::from_iter(lack.into_iter().chain(followers.into_iter().flatten()));

        let engine = self.engine();
        let describer = Describer::new(self, &engine);
        let waits = Vec::from_iter(lacks.iter().map(|lack| describer.wait(lack)));
        let state = if self.testimony.is_finished.get() {
            State::Finished
        } else if has_lasted && is_still && waits.iter().all(|wait| !wait.needs.is_empty()) {
            State::Blocked
        } else {
            State::Free
        };
        let unfinished = engine.unfinished().take(MOST_LISTED).map(|it| describer.transfer(it));
        let unreceived = engine.unreceived().take(MOST_SCANNED);
        let mut statement = Statement {
            own: describer.process(self.roster.own()),
            stamp: (engine.ended_count() + self.testimony.vigils.get(), runs.unwrap_or(0)),
            state,
            waits,
            background: describer.background(),
            progress: describer.progress(MOST_COMMS),
            unfinished: (unfinished.collect(), engine.unfinished().count() as u64),
            unreceived: (describer.arrivals(unreceived, MOST_LISTED), engine.unreceived_count()),
            is_answer: query.is_some(),
            ..Statement::default()
        };
        match query {
            None => {}
            Some(Query::Count(among)) => {
                let peers = (0..self.roster.known() as u32).map(Peer);
                for peer in peers.filter(|&peer| among.contains(describer.process(peer))) {
                    let Balance { sent, received } = engine.balance_with(peer);
                    statement.balance.sent += sent;
                    statement.balance.received += received;
                }
            }
            Some(Query::Describe) => {
                statement.add_own_stack();
                // Another thread could hold the interpreter's lock while it waits for this one.
                let source =
                    is_alone.then(|| python::with_frame(|it| it.map(python::Frame::source)));
                statement.script_line = source.flatten().map(|it| (it.function, it.file, it.line));
            }
        }
        statement
    }
}
