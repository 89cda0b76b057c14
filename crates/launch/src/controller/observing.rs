//! The controller's part in recording a run, and in showing it live.

use std::time::Duration;

use muster_trace_file::Record;
use muster_wire::{Addressee, Inquiry, Order, Post, Request};

use super::Controller;
use super::inspecting::Purpose;

/// Hosts are looked at this often, or in a long run once in each thousandth of it.
const SHORTEST_LOOK_PERIOD: Duration = Duration::from_millis(100);
const WATCHED_LOOK_PERIOD: Duration = Duration::from_secs(1);

impl Controller<'_> {
    pub(super) fn handle_record(&mut self, host: usize, post: Post, record: Record) {
        self.visitors.show(post.job, self.roster.host_name(host), &record);
        self.checking.iter_mut().for_each(|it| it.checker.take((post.job, post.position), &record));
        if let Some(files) = &mut self.files {
            files.write(post, record);
        }
    }

    pub(super) fn handle_visitors(&mut self, now: Duration) {
        for (visitor, request) in self.visitors.serve() {
            match request {
                Request::Watch => {
                    self.visitors.let_watch(visitor);
                    self.look_at = Some(now);
                }
                Request::Stacks => self.inspection.wish(Purpose::Visitor(visitor), Inquiry::Stacks),
                Request::Waits => self.inspection.wish(Purpose::Visitor(visitor), Inquiry::Waits),
                Request::Output => self.visitors.tell_output(visitor),
                Request::Gdb(order) => self.handle_gdb_order(visitor, order, now),
                Request::Kill => self.end_for_debugger(now),
            }
        }
    }

    /// Asks the hosts for their vitals, if it is time.
    pub(super) fn look(&mut self, now: Duration) {
        if self.look_at.take_if(|time| *time <= now).is_some() && !self.agents.all_done() {
            self.agents.send(Addressee::All, &Order::Look);
            let traced = self.is_traced.then(|| SHORTEST_LOOK_PERIOD.max(now / 1000));
            let watched = self.visitors.any_watches().then_some(WATCHED_LOOK_PERIOD);
            self.look_at = traced.into_iter().chain(watched).min().map(|period| now + period);
        }
    }
}
