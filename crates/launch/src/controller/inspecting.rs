//! The controller's part in explaining a run: it has the agents look for deadlocks, and read the ranks' stacks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use muster_hangs::{Detector, Move, Picture, Scene, explain_deadlock};
use muster_job::{OnDeadlock, RankId, RankSet};
use muster_wire::{Addressee, Crash, Evidence, GdbNews, Glimpse, Inquiry, Order, Post, Survey};
use muster_witness::Statement;

use super::Controller;
use crate::verdict::{Cause, headed};
use crate::visitors::VisitorId;

/// How long a round waits for the slowest host. Reading a large program's lines takes seconds.
const PATIENCE: Duration = Duration::from_secs(15);
const MAX_CRASHES: usize = 1024;

/// Why a round is held.
#[derive(PartialEq)]
pub(super) enum Purpose {
    Count,
    Deadlock(RankSet),
    Timeout,
    Visitor(VisitorId),
}

struct Round {
    purpose: Purpose,
    /// The agents that have yet to answer.
    awaited: BTreeSet<Post>,
    give_up_at: Duration,
    scene: Scene,
}

#[derive(Default)]
pub(super) struct Inspection {
    on_deadlock: OnDeadlock,
    detector: Detector,
    /// Rounds are held one at a time, and the open one has this number.
    round_count: u64,
    round: Option<Round>,
    wishes: VecDeque<(Purpose, Inquiry)>,
    crashes: BTreeMap<RankId, Crash>,
    /// Where the ranks were when the job was ended for a deadlock or its timeout.
    pub findings: Vec<String>,
    /// Whether a deadlock has been reported, and the job left as it is.
    pub is_kept: bool,
}

impl Inspection {
    pub fn new(on_deadlock: OnDeadlock) -> Inspection {
        Inspection { on_deadlock, ..Inspection::default() }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.round.as_ref().map(|round| round.give_up_at).or(self.detector.deadline())
    }

    pub fn crash_of(&self, rank: RankId) -> Option<&Crash> {
        self.crashes.get(&rank)
    }

    pub fn forget_crash(&mut self, rank: RankId) {
        self.crashes.remove(&rank);
    }

    pub fn statements(&self) -> impl Iterator<Item = (RankId, &Statement)> {
        self.detector.statements()
    }

    pub fn handle_ended(&mut self, rank: RankId) {
        self.detector.handle_ended(rank);
    }

    pub fn wish(&mut self, purpose: Purpose, inquiry: Inquiry) {
        if !self.wishes.iter().any(|wish| wish.0 == purpose) {
            self.wishes.push_back((purpose, inquiry));
        }
    }

    fn follow(&mut self, next: Option<Move>) {
        self.wishes.extend(next.map(|next| match next {
            Move::Count(among) => (Purpose::Count, Inquiry::Count(among)),
            Move::Found(ranks) => (Purpose::Deadlock(ranks), Inquiry::Waits),
        }));
    }
}

impl Controller<'_> {
    pub(super) fn handle_evidence(
        &mut self,
        host: usize,
        post: Post,
        mut evidence: Evidence,
        now: Duration,
    ) {
        match &mut evidence {
            Evidence::Stated(_, statement) => self.name_awaited(statement),
            Evidence::Done(_, survey) => {
                survey
                    .portraits
                    .iter_mut()
                    .flat_map(|it| &mut it.statement)
                    .for_each(|it| self.name_awaited(it));
            }
            Evidence::Crashed(..) => {}
        }
        let (inspection, id) = (&mut self.inspection, |rank| RankId { job: post.job, rank });
        match evidence {
            Evidence::Stated(_, _) if inspection.on_deadlock == OnDeadlock::Ignore => {}
            Evidence::Stated(rank, statement) => {
                inspection.detector.handle_statement(id(rank), *statement, now);
            }
            Evidence::Crashed(rank, crash) => {
                let is_blamed =
                    matches!(self.supervisor.cause(), Some(Cause::Rank(it, _)) if *it == id(rank));
                if is_blamed || inspection.crashes.len() < MAX_CRASHES {
                    inspection.crashes.insert(id(rank), crash);
                }
                self.mourn(id(rank)..=id(rank));
            }
            Evidence::Done(number, survey) if number == inspection.round_count => {
                self.handle_survey(host, post, survey);
            }
            Evidence::Done(..) => {}
        }
    }

    fn handle_survey(&mut self, host: usize, post: Post, survey: Survey) {
        let Some(round) = self.inspection.round.as_mut() else { return };
        let host = self.roster.host_name(host);
        round.awaited.remove(&post);
        match round.purpose {
            Purpose::Visitor(visitor) => {
                self.visitors.tell(visitor, &Glimpse::Survey(post.job, host.to_owned(), survey));
            }
            _ => round.scene.add(post.job, host, survey),
        }
    }

    /// Ends the open round if it can, and begins the next.
    pub(super) fn inspect(&mut self, now: Duration) {
        if self.supervisor.take_wish_for_stacks() {
            // It cannot wait its turn.
            self.inspection.wishes.push_front((Purpose::Timeout, Inquiry::Stacks));
            self.inspection.round.iter_mut().for_each(|round| round.give_up_at = now);
        }
        let is_cut_short = self.supervisor.is_stopping_ranks();
        let is_over = |round: &mut Round| {
            round.give_up_at <= now
                || (is_cut_short && round.purpose == Purpose::Timeout)
                || !round.awaited.iter().any(|&post| self.agents.host_at_work(post).is_some())
        };
        if let Some(round) = self.inspection.round.take_if(is_over) {
            self.conclude(round, now);
        }
        let inspection = &mut self.inspection;
        if let Some(machine) = &self.pvm.machine {
            // A task that is no rank never testifies, and may yet send.
            let count = machine.enrolled_count().max(self.supervisor.running_count() as usize);
            inspection.detector.require_all_of(count, now);
        }
        if inspection.round.is_some() {
            return;
        }
        let next = inspection.detector.handle_time(now);
        inspection.follow(next);
        if let Some((purpose, inquiry)) = inspection.wishes.pop_front() {
            let awaited = BTreeSet::from_iter(self.agents.posts_at_work());
            let give_up_at = if awaited.is_empty() { now } else { now + PATIENCE };
            inspection.round =
                Some(Round { purpose, awaited, give_up_at, scene: Scene::default() });
            inspection.round_count += 1;
            self.agents.send(Addressee::All, &Order::Inspect(inspection.round_count, inquiry));
        }
    }

    fn conclude(&mut self, Round { purpose, awaited, mut scene, .. }: Round, now: Duration) {
        let silent = awaited.into_iter().filter_map(|post| self.agents.host_at_work(post));
        let silent = Vec::from_iter(silent.map(|host| self.roster.host_name(host).to_owned()));
        let inspection = &mut self.inspection;
        match purpose {
            Purpose::Count => {
                let next = inspection.detector.handle_count_over(now);
                inspection.follow(next);
            }
            Purpose::Visitor(visitor) => self.visitors.tell(visitor, &Glimpse::Surveyed(silent)),
            Purpose::Timeout => {
                inspection.findings =
                    Picture { silent_hosts: silent, ..Picture::of(&scene) }.lines();
                self.supervisor.handle_stacks_read(now);
            }
            Purpose::Deadlock(_) if !self.supervisor.is_running() => {}
            Purpose::Deadlock(ranks) => {
                let statements = inspection.detector.statements();
                statements
                    .filter(|it| ranks.contains(it.0))
                    .for_each(|it| scene.fill_in(it.0, it.1));
                let mut lines = explain_deadlock(&scene, &ranks);
                let (more, are_left_behind) = self.review_tasks(&ranks);
                lines.extend(more);
                let inspection = &mut self.inspection;
                if inspection.on_deadlock == OnDeadlock::End && self.debugger.is_none() {
                    if are_left_behind {
                        let headline = "warning: the first task has ended, and nothing can come for the others; they are stopped";
                        self.output.say(headed(headline, &lines));
                        return self.supervisor.halt(now);
                    }
                    inspection.findings = lines;
                    return self.supervisor.handle_failure(Cause::Deadlock(ranks), now);
                }
                inspection.is_kept = true;
                let advice = format!("look inside:   muster debug --attach {}", std::process::id());
                lines.extend(self.debugger.is_none().then_some(advice));
                let headline = format!(
                    "deadlock: {} can never go on; the job is left as it is",
                    ranks.titled()
                );
                self.output.say(headed(&headline, &lines));
                self.tell_debugger(GdbNews::Deadlock);
            }
        }
    }
}
