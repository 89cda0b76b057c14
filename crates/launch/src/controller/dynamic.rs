//! The controller's part in spawning and in the name service.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use muster_job::RankId;
use muster_pvm_talk::Code;
use muster_wire::{Addressee, Answer, Order, Post, Question, StartFailure};

use super::pvm::Muster;
use super::{Controller, new_job_id};
use crate::agents::Agents;
use crate::carrier::Copies;
use crate::roster::Admission;
use crate::verdict::Cause;

const ENDING: &str = "the run is ending";

/// The spawns whose callers still wait.
#[derive(Default)]
pub struct Spawns {
    /// The hosts of the first are being made ready.
    waiting: VecDeque<Errand>,
    starting: BTreeMap<u32, Admission>,
}

/// What takes hosts that are ready.
pub(super) enum Errand {
    Job(Admission),
    Hosts(Muster),
}

impl Errand {
    fn provide(&self, agents: &mut Agents) -> Option<Result<Copies, String>> {
        match self {
            Errand::Job(admission) => agents.provide(&admission.hosts, &admission.wishes),
            Errand::Hosts(muster) => agents.provide(&muster.hosts, &[]),
        }
    }
}

impl Controller<'_> {
    pub(super) fn handle_question(&mut self, caller: RankId, question: Question, now: Duration) {
        let outcome = match question {
            Question::Spawn(wishes, preput) => {
                match self.roster.admit(caller, wishes, preput, muster_agent::cpu_count) {
                    Ok(admission) => return self.queue(Errand::Job(admission), now),
                    Err(reason) => Err(reason),
                }
            }
            Question::Publish(name, port) => {
                self.names.publish(name, port, caller.job).map(|()| None)
            }
            Question::Lookup(name) => self.names.lookup(&name).map(Some),
            Question::Unpublish(name) => self.names.unpublish(&name).map(|()| None),
        };
        if let Some(warning) = self.names.take_warning() {
            self.output.say(warning);
        }
        self.agents.answer(caller, outcome.map_or_else(Answer::Denied, Answer::Name));
    }

    /// Does the errand whose hosts are ready, and goes on to the next.
    pub(super) fn handle_provided(&mut self, copies: Result<Copies, String>, now: Duration) {
        let mut provided = Some(copies);
        while let Some(copies) = provided {
            let Some(errand) = self.spawns.waiting.pop_front() else { return };
            // This comes first, since doing an errand may queue another.
            provided = self.spawns.waiting.front().and_then(|next| next.provide(&mut self.agents));
            match errand {
                Errand::Job(admission) => self.start(admission, copies),
                Errand::Hosts(muster) => self.handle_mustered(muster, copies.map(drop), now),
            }
        }
    }

    pub(super) fn handle_started(&mut self, job: u32) {
        if let Some(Admission { caller, wishes, .. }) = self.spawns.starting.remove(&job) {
            let counts = wishes.iter().map(|wish| wish.program.rank_count).collect();
            self.agents.answer(caller, Answer::Spawned(counts));
        }
    }

    /// A job whose caller still waits fails alone, and the caller is told.
    pub(super) fn handle_cannot_start(
        &mut self,
        host: usize,
        post @ Post { job, .. }: Post,
        kind: StartFailure,
        sentence: String,
        now: Duration,
    ) {
        if self.is_brood(job) {
            self.handle_stillborn(host, post, kind, &sentence);
        } else if let Some(admission) = self.spawns.starting.remove(&job) {
            self.supervisor.cancel_job(job);
            self.agents.answer(admission.caller, Answer::Denied(sentence));
        } else if self.supervisor.has_job(job) {
            self.supervisor.handle_failure(Cause::CannotStart(kind, sentence), now);
        }
    }

    pub(super) fn handle_over(&mut self, job: u32) {
        if let Some(admission) = self.spawns.starting.remove(&job) {
            self.agents.answer(admission.caller, Answer::Denied(ENDING.to_owned()));
        }
        self.pvm.machine.iter_mut().for_each(|machine| machine.handle_over(job, Code::SysErr));
        self.mourn(RankId { job, rank: 0 }..=RankId { job, rank: u32::MAX });
        let is_blamed = self.supervisor.blames(job);
        self.supervisor.remove_job(job);
        self.roster.handle_over(job, is_blamed || job == 0);
        self.output.close_job(job, is_blamed);
        self.names.withdraw_all_of(job);
    }

    pub(super) fn queue(&mut self, errand: Errand, now: Duration) {
        let provided = self.spawns.waiting.is_empty().then(|| errand.provide(&mut self.agents));
        self.spawns.waiting.push_back(errand);
        provided.flatten().into_iter().for_each(|copies| self.handle_provided(copies, now));
    }

    fn start(&mut self, admission: Admission, copies: Result<Copies, String>) {
        let job = admission.job;
        let is_wanted =
            self.supervisor.is_running() && self.supervisor.has_job(admission.caller.job);
        let copies = if is_wanted { copies } else { Err(ENDING.to_owned()) };
        match copies.and_then(|copies| self.roster.assignments(&admission, &copies, new_job_id())) {
            Ok(assignments) => {
                self.supervisor.add_job(job, self.roster.size(job));
                self.output.add_job(job, self.roster.size(job));
                self.agents.start_spawned(job, assignments);
                if self.suspending.is_some() {
                    self.agents.send(Addressee::Job(job), &Order::Suspend);
                }
                if !self.is_brood(job) {
                    self.spawns.starting.insert(job, admission);
                }
            }
            Err(reason) if self.is_brood(job) => {
                self.roster.handle_over(job, false);
                self.pvm
                    .machine
                    .iter_mut()
                    .for_each(|machine| machine.handle_over(job, Code::OutOfRes));
                if is_wanted {
                    self.output.say(format!("muster: cannot spawn: {reason}\n"));
                }
            }
            Err(reason) => {
                self.roster.handle_over(job, false);
                self.agents.answer(admission.caller, Answer::Denied(reason));
            }
        }
    }
}
