//! Telling the agent of a wait that has lasted, and answering its questions.
//!
//! Any task may yet send to a waiting one, join its group or kill it. So a task says only that it cannot go on by
//! itself, and the controller finds a deadlock only when all have said so.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use muster_pvm_talk::{Rank, Tid};
use muster_witness::{
    CommId, Line, Message, Need, Process, Query, State, Statement, Traffic, Verb, Wait, threads,
};
use rustix::process::{WaitId, WaitIdOptions, waitid};

use crate::Result;
use crate::entry::Call;
use crate::library::Library;

/// A wait is reported once nothing has come of it for so long. A sleeper's third nap ends just after.
const PATIENCE: Duration = Duration::from_millis(250);
const MOST_LISTED: usize = 32;

/// What a wait is for.
#[derive(Clone, Copy)]
pub enum Wish {
    /// Nothing that takes another task's program.
    Nothing,
    Message {
        source: Tid,
        tag: i32,
    },
    /// Something else that only other tasks can bring about.
    Others,
}

#[derive(Default)]
pub struct Testimony {
    /// How many waits have begun and messages have come.
    pub events: u64,
    /// That count, since when it has stood, and what the agent has been told in that time.
    lull: Option<(u64, Instant, Option<State>)>,
    line: Option<Line>,
    /// The tags of the notices about hosts that it has asked for. A host may fail with no task's help.
    pub watched_tags: Vec<i32>,
}

impl Testimony {
    pub fn socket(&self) -> Option<BorrowedFd<'_>> {
        self.line.as_ref().map(AsFd::as_fd)
    }
}

fn process(Rank { job, rank }: Rank) -> Process {
    Process { job: job.into(), rank }
}

impl Library {
    /// A step of a wait that is about to sleep. Returns whether anything has come meanwhile.
    #[cold]
    pub fn testify(&mut self, wish: Wish) -> Result<bool> {
        let task = self.task()?;
        let (testimony, now) = (&mut task.testimony, Instant::now());
        let lull = testimony.lull.filter(|it| it.0 == testimony.events);
        let (_, since, told) =
            *testimony.lull.insert(lull.unwrap_or((testimony.events, now, None)));
        let query = testimony.line.as_mut().map_or(Ok(None), Line::query);
        let query = query.inspect_err(|_| testimony.line = None).ok().flatten();
        let has_lasted = now - since >= PATIENCE && !matches!(wish, Wish::Nothing);
        let is_due = has_lasted && told != Some(State::Blocked) && task.own.is_rank;
        if query.is_none() && !is_due {
            return Ok(false);
        }
        // The controller's words that were sent before the query must be heard before it is answered.
        let has_moved = self.progress(true)?;
        let statement = self.statement(wish, has_lasted && !has_moved, query.as_ref())?;
        let testimony = &mut self.task()?.testimony;
        if query.is_some() || told != Some(statement.state) {
            testimony.line = testimony.line.take().or_else(Line::open);
            testimony.line.iter().for_each(|line| line.state(&statement));
        }
        testimony.lull.iter_mut().for_each(|lull| lull.2 = Some(statement.state));
        Ok(has_moved)
    }

    fn statement(
        &mut self,
        wish: Wish,
        has_lasted: bool,
        query: Option<&Query>,
    ) -> Result<Statement> {
        let Library { task: Some(task), inbox, buffers, context, .. } = self else {
            return Err(muster_pvm_talk::Code::SysErr);
        };
        let (own, call, runs) = (process(task.own.rank), Call::current(), threads::others_asleep());
        let describe = |peer, tag, context: i32, bytes, site| Message {
            verb: Verb::Receive,
            peer,
            tag: Some(tag).filter(|&it| it != -1),
            comm: Some(CommId(Process::default(), context as u32)),
            traffic: Traffic::Program,
            bytes,
            site,
        };
        let message = match wish {
            Wish::Message { source, tag } => {
                let peer = Process { job: Process::TASK, rank: source as u32 };
                Some(describe((source != -1).then_some(peer), tag, *context, 0, call.site as u64))
            }
            _ => None,
        };
        let watched = &task.testimony.watched_tags;
        let awaits_host =
            matches!(wish, Wish::Message { source: -1, tag } if watched.contains(&tag));
        let is_blocked = has_lasted && runs.is_some() && !awaits_host && !may_be_roused();
        let need = Need { from: Some([own].into_iter().collect()), takes_program: true, message };
        let wait = Wait {
            call: call.name.into(),
            site: call.site as u64,
            needs: vec![need],
            ..Wait::default()
        };
        let unreceived = inbox.iter().take(MOST_LISTED).filter_map(|it| {
            let buffer = buffers.get(it.id).ok()?;
            let peer = Some(process(buffer.envelope.rank?));
            Some(describe(peer, it.key.tag, it.key.context, buffer.body.len() as u64, 0))
        });
        let mut statement = Statement {
            own,
            stamp: (task.testimony.events, runs.unwrap_or(0)),
            state: if is_blocked { State::Blocked } else { State::Free },
            waits: vec![wait],
            unreceived: (unreceived.collect(), inbox.len() as u64),
            is_answer: query.is_some(),
            ..Statement::default()
        };
        match query {
            Some(Query::Count(among)) => {
                for contact in task.contacts.values().filter(|it| among.contains(process(it.rank)))
                {
                    statement.balance.sent += contact.balance.sent;
                    statement.balance.received += contact.balance.received;
                }
            }
            Some(Query::Describe) => statement.add_own_stack(),
            None => {}
        }
        Ok(statement)
    }
}

/// Whether a timer runs, whose handler may end the wait, or a child that may yet enrol.
fn may_be_roused() -> bool {
    let flags = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    // SAFETY: zeros are a timer's value, and the call only fills it in.
    let left = unsafe {
        let mut timer: libc::itimerval = std::mem::zeroed();
        libc::syscall(libc::SYS_getitimer, libc::ITIMER_REAL, &raw mut timer);
        timer.it_value
    };
    let has_posix_timer = || std::fs::read("/proc/self/timers").is_ok_and(|it| !it.is_empty());
    left.tv_sec != 0 || left.tv_usec != 0 || waitid(WaitId::All, flags).is_ok() || has_posix_timer()
}
