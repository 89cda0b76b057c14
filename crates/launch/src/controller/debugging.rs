//! The controller's part in debugging: it lets one visitor talk to the ranks' gdbs.

use std::time::Duration;

use muster_wire::{Addressee, GdbNews, GdbOrder, Glimpse, Order};

use super::Controller;
use crate::verdict::Aftermath;
use crate::visitors::VisitorId;

impl Controller<'_> {
    pub(super) fn handle_gdb_order(&mut self, visitor: VisitorId, order: GdbOrder, now: Duration) {
        match (&order, self.debugger) {
            (GdbOrder::Attach(..), None) => {
                self.debugger = Some(visitor);
                self.supervisor.put_off_failure();
                if self.inspection.is_kept {
                    self.tell_debugger(GdbNews::Deadlock);
                }
            }
            (_, debugger) if debugger != Some(visitor) => {
                return self.visitors.tell(visitor, &Glimpse::Gdb(GdbNews::Taken));
            }
            (GdbOrder::Detach, _) => self.supervisor.let_fail(now),
            _ => {}
        }
        self.agents.send(Addressee::Job(0), &Order::Gdb(order));
    }

    pub(super) fn tell_debugger(&mut self, news: GdbNews) {
        if let Some(debugger) = self.debugger {
            self.visitors.tell(debugger, &Glimpse::Gdb(news));
        }
    }

    pub(super) fn tell_debugger_of_failure(&mut self) {
        let Some(cause) = self.supervisor.cause().filter(|_| self.debugger.is_some()) else {
            return;
        };
        let aftermath = Aftermath { stopped_count: 0, last_line: None, crash: None, findings: &[] };
        let text = cause.explain(&self.roster, aftermath).unwrap_or_default();
        // Its advice would be to use the debugger.
        let lines = text.split_inclusive('\n').filter(|line| !line.contains("`muster debug`"));
        self.tell_debugger(GdbNews::Failing(lines.collect()));
    }

    /// Ends the job at a debugger's wish. The user of another terminal is told why.
    pub(super) fn end_for_debugger(&mut self, now: Duration) {
        if !self.is_debugged && self.supervisor.is_running() {
            self.output.say("muster: the job was killed from `muster debug`\n".to_owned());
        }
        self.supervisor.end(now);
    }

    /// Lets the ranks go if the debugger has left.
    pub(super) fn miss_debugger(&mut self, now: Duration) {
        if let Some(debugger) = self.debugger.filter(|&it| !self.visitors.has(it)) {
            self.handle_gdb_order(debugger, GdbOrder::Detach, now);
            self.debugger = None;
        }
    }
}
