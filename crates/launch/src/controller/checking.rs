//! The controller's part in `--check`: when findings are said, and what they mean for the job.

use std::time::Duration;

use muster_check::Checker;
use muster_job::{JobSpec, OnDeadlock};

use super::Controller;
use crate::verdict::Cause;

const REVIEW_PERIOD: Duration = Duration::from_millis(200);
/// A finding waits this long for its repeats and for other ranks, unless the job ends first.
const GATHERING: Duration = Duration::from_secs(3);
/// Ranks that disagree on a collective get this long, in which the others come to it too.
const LAST_CHANCE: Duration = Duration::from_millis(300);

pub struct Checking {
    pub checker: Checker,
    size: u32,
    /// Whether a job that hangs is to be ended, and not kept for a debugger.
    ends_hangs: bool,
    pub review_at: Duration,
    end_at: Option<Duration>,
    /// When each finding was first seen.
    seen_at: Vec<Duration>,
    said_count: usize,
}

impl Checking {
    pub fn new(spec: &JobSpec) -> Checking {
        let (size, ends_hangs) = (spec.size(), spec.on_deadlock != Some(OnDeadlock::Keep));
        let (checker, end_at, seen_at, said_count) = Default::default();
        Checking {
            checker,
            size,
            ends_hangs,
            review_at: REVIEW_PERIOD,
            end_at,
            seen_at,
            said_count,
        }
    }

    /// The findings before that position that have not been said.
    fn take_text(&mut self, end: usize, goes_on: bool) -> String {
        let unsaid = std::mem::replace(&mut self.said_count, end)..end;
        unsaid.map(|it| self.checker.finding(it).text(goes_on)).collect()
    }
}

impl Controller<'_> {
    /// Says what is due, and ends a job that cannot go on.
    pub(super) fn review(&mut self, now: Duration) {
        let Some(checking) = self.checking.as_mut().filter(|it| it.review_at <= now) else {
            return;
        };
        checking.review_at = now + REVIEW_PERIOD;
        checking.checker.catch_up();
        let may_end = checking.ends_hangs && self.debugger.is_none();
        if may_end && checking.end_at.is_none() && checking.checker.is_hopeless() {
            checking.end_at = Some(now + LAST_CHANCE);
        }
        checking.review_at = checking.end_at.filter(|&it| now < it).unwrap_or(checking.review_at);
        if checking.end_at.is_some_and(|it| it <= now) && self.supervisor.is_running() {
            let sentence = "the job was ended, since its ranks disagree on a collective";
            self.supervisor.handle_failure(Cause::Own(sentence.to_owned()), now);
        }
        checking.seen_at.resize(checking.checker.finding_count(), now);
        let due = checking.seen_at.partition_point(|&it| it + GATHERING <= now);
        if due > checking.said_count {
            self.output.say(checking.take_text(due, true));
        }
    }

    /// Once the ranks are gone. Findings fail a job that has no other `cause`.
    pub(super) fn conclude_check(&mut self, cause: Option<Cause>) -> Option<Cause> {
        let checking =
            self.checking.take().filter(|_| !matches!(cause, Some(Cause::CannotStart(..))));
        let Some(mut checking) = checking else { return cause };
        let summary = checking.checker.finish(checking.size);
        self.output
            .say(checking.take_text(summary.finding_count, false) + &summary.text(cause.is_some()));
        cause
            .or((summary.finding_count > 0)
                .then(|| Cause::Own("the check has findings".to_owned())))
    }
}
