//! The controller's part in PVM: it keeps the run's virtual machine, from the first task's enrolment on.

mod administrator;
mod fates;
mod hosts;

use std::collections::BTreeMap;
use std::time::Duration;

use muster_job::{RankId, Wish};
use muster_pvm_machine::{Action, Line, Machine};
use muster_pvm_talk::{Answer, Code, Rank, Word};
use muster_wire::{Addressee, Order, Post, PvmNews, PvmOrder, StartFailure};

use super::Controller;
pub(super) use hosts::Muster;

#[derive(Default)]
pub(super) struct Pvm {
    pub machine: Option<Machine>,
    /// What tasks have said, and on which host, while the run's other hosts are being reached.
    held: Vec<(Line, usize, PvmNews)>,
    /// The spawn that the machine is placing.
    wish: Option<Box<Wish>>,
    fates: fates::Fates,
    /// Whether a task has called `pg_startadmin`.
    has_administrator: bool,
    additions: BTreeMap<Line, hosts::Addition>,
}

pub(super) fn rank_of(RankId { job, rank }: RankId) -> Rank {
    Rank { job, rank }
}

fn id_of(Rank { job, rank }: Rank) -> RankId {
    RankId { job, rank }
}

impl Controller<'_> {
    pub(super) fn handle_task(&mut self, line: Line, host: usize, news: PvmNews, now: Duration) {
        let Some(machine) = &mut self.pvm.machine else {
            self.pvm.held.push((line, host, news));
            if self.pvm.held.len() == 1 {
                self.convene(now);
            }
            return;
        };
        match news {
            PvmNews::HungUp => machine.handle_hung_up(line),
            PvmNews::Asks(request, wish) => {
                self.pvm.wish = wish;
                machine.handle_request(line, host, request, now);
            }
        }
        self.serve_machine(now);
    }

    /// Does all that the machine wants done.
    pub(super) fn serve_machine(&mut self, now: Duration) {
        self.pvm.machine.iter_mut().for_each(|machine| machine.handle_time(now));
        while let Some(action) = self.pvm.machine.as_mut().and_then(Machine::poll) {
            match action {
                Action::Tell(line, word) => {
                    self.order_for(line.rank, PvmOrder::Tell(line.number, word))
                }
                Action::Signal { rank, line, signal } => {
                    self.pvm.fates.expect(id_of(rank), signal);
                    self.order_for(rank, PvmOrder::Signal { rank: rank.rank, line, signal });
                }
                Action::Spawn(line, hosts) => self.spawn_tasks(line, hosts, now),
                Action::AddHosts(line, names) => self.add_hosts(line, names, now),
                Action::ReadClock(host) => self.agents.send_to_host(host, &Order::ReadClock),
                Action::Halt(line) => {
                    self.answer_task(line, Ok(Answer::Number(0)));
                    self.supervisor.halt(now);
                }
                Action::StartAdministrator(line, wish) => {
                    let outcome = self.start_administrator(wish, now);
                    self.answer_task(line, outcome.map(|()| Answer::Number(0)));
                }
                Action::Record(line) => self.record_task(line),
            }
        }
    }

    /// Whether that job is one of `pvm_spawn`'s.
    pub(super) fn is_brood(&self, job: u32) -> bool {
        self.pvm.machine.as_ref().is_some_and(|machine| machine.has_spawned(job))
    }

    /// Only the tasks of that host fail.
    pub(super) fn handle_stillborn(
        &mut self,
        host: usize,
        post: Post,
        kind: StartFailure,
        sentence: &str,
    ) {
        let code = if kind == StartFailure::Resources { Code::OutOfRes } else { Code::NoFile };
        self.output.say(format!("muster: cannot spawn: {sentence}\n"));
        self.pvm.machine.iter_mut().for_each(|it| it.handle_started(post.job, host, Err(code)));
        self.agents.send(Addressee::Agent(post), &Order::Kill);
        self.write_off(post);
    }

    fn spawn_tasks(&mut self, line: Line, hosts: Vec<usize>, now: Duration) {
        let wish = *self.pvm.wish.take().unwrap_or_default();
        let admission = self.roster.admit_tasks(id_of(line.rank), wish, hosts);
        let admission = admission
            .inspect_err(|it| self.output.say(format!("muster: cannot spawn: {it}\n")))
            .ok();
        let job = admission.as_ref().map(|it| it.job);
        self.pvm.machine.iter_mut().for_each(|machine| machine.handle_admitted(line, job));
        admission.into_iter().for_each(|it| self.queue(super::dynamic::Errand::Job(it), now));
    }

    fn answer_task(&mut self, line: Line, answer: Result<Answer, Code>) {
        self.order_for(line.rank, PvmOrder::Tell(line.number, Word::Answer(answer)));
    }

    fn order_for(&mut self, rank: Rank, order: PvmOrder) {
        self.agents.send_to_agent_of(id_of(rank), &Order::Pvm(order));
    }

    /// No news will come of these ranks.
    fn write_off(&mut self, post: Post) {
        for rank in self.roster.ranks_at(post) {
            if self.supervisor.write_off(rank) {
                self.roster.handle_ended(rank);
                self.inspection.handle_ended(rank);
            }
        }
    }
}
