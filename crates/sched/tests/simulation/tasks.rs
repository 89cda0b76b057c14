//! Batch jobs: who submits them, the scripts that really run, and what the queue must say of those.

use std::collections::{BTreeMap, BTreeSet};

use muster_batch::{Array, Command, Payload, Plan, Step, Submission, TaskState, TimeLimit};
use muster_cluster::Caller;
use muster_sched::{Answer, Archive, Ask, Dispatch, JobId, Pass};
use muster_seal::Line;

use crate::client::user_of;
use crate::network::{Packet, Process};
use crate::world::{Surroundings, World};

const ANSWER_PATIENCE_MS: u64 = 30_000;
const LONGEST_SCRIPT_MS: u64 = 8000;

/// A submission's token and an element's index: what is to run once, whatever ids it is given.
pub type Work = (u64, Option<u32>);

/// It asks again, with the same token, until it has an answer.
pub struct Submitter {
    number: usize,
    submission: Submission,
    line: Option<Line>,
    again_at_ms: u64,
}

/// One copy of a task's script.
pub struct Script {
    pub work: Work,
    pub end_at_ms: u64,
    pub status: u8,
}

/// What has really happened to batch jobs.
#[derive(Default)]
pub struct Ledger {
    /// The jobs' numbers by their tokens, once a submitter has been told.
    acknowledged: BTreeMap<u64, u64>,
    /// The attempts that have started, in order.
    copies: BTreeMap<Work, Vec<JobId>>,
}

impl Submitter {
    pub fn new(number: usize, around: &mut Surroundings) -> Submitter {
        let random = &mut around.random;
        let hard_seconds = random.one_in(2).then_some(LONGEST_SCRIPT_MS / 1000 + 1);
        let time_limit = TimeLimit { hard_seconds, soft_seconds: None };
        let step = Step { restart: random.one_in(2), time_limit, ..Step::default() };
        let array =
            Array { indices: (0..4).collect(), most_running: random.one_in(2).then_some(2) };
        let (name, array) = ((&number.to_string()).into(), random.one_in(4).then_some(array));
        let plan = Plan { name, steps: vec![step], array, ..Plan::default() };
        let payload = Payload { commands: vec![Command::default()], ..Payload::default() };
        Submitter { number, submission: Submission { plan, payload }, line: None, again_at_ms: 0 }
    }

    /// Says whether it goes on.
    pub fn turn(&mut self, around: &mut Surroundings) -> bool {
        let (process, token) = (Process::Client(self.number), self.number as u64);
        while let Some((line, packet)) = around.network.receive(process) {
            match packet {
                Packet::Answer(answer) => {
                    if let Answer::Submitted(job) = answer {
                        around.truth.note("a batch job is acknowledged", (token, job));
                        around.truth.tasks.acknowledged.insert(token, job);
                    }
                    around.network.exit(process);
                    return false;
                }
                Packet::Closed if self.line == Some(line) => self.again_at_ms = around.now_ms + 300,
                _ => {}
            }
        }
        if self.again_at_ms <= around.now_ms {
            if let Some(line) = self.line {
                around.truth.note("a batch job is submitted again", token);
                around.network.close(process, line);
            }
            let caller = Caller { name: user_of(self.number % 3), ..Caller::default() };
            let pass = Pass::User { caller, expires_at_ms: None };
            let line = around.network.dial(process, Process::Manager, pass);
            let submission = Box::new(self.submission.clone());
            let ask = Ask::Submit { submission, token, only_check: false };
            around.network.send(process, line, Packet::Ask(ask));
            (self.line, self.again_at_ms) = (Some(line), around.now_ms + ANSWER_PATIENCE_MS);
        }
        true
    }
}

impl Script {
    pub fn start(dispatch: &Dispatch, job: &JobId, around: &mut Surroundings) -> Script {
        let work = (dispatch.task.name.parse().unwrap(), dispatch.id.index);
        around.truth.give_id(job, 0);
        let copies = around.truth.tasks.copies.entry(work).or_default();
        copies.push(job.clone());
        assert!(copies.len() == 1 || dispatch.step.restart, "it runs again: {copies:?}");
        assert_eq!(copies[0].number, job.number, "one submission has made two jobs");
        let event = if copies.len() == 1 { "a task starts" } else { "a task starts again" };
        around.truth.note(event, job);
        let end_at_ms = around.now_ms + around.random.within(0..LONGEST_SCRIPT_MS);
        Script { work, end_at_ms, status: around.random.pick(&[0, 0, 3]) }
    }
}

pub fn no_two_copies_run(world: &World) {
    let wardens = world.machines.iter().flat_map(|machine| machine.wardens.values());
    let mut seen = BTreeSet::new();
    for script in wardens.flat_map(|warden| &warden.script) {
        assert!(seen.insert(script.work), "two copies of {:?} run", script.work);
    }
}

/// Once all is over.
pub fn each_has_run_once_or_says_why_not(world: &World) {
    let truth = &world.around.truth;
    for (&token, &job) in &truth.tasks.acknowledged {
        let filing = world.store.filing(job).unwrap_or_else(|| panic!("job {job} is lost"));
        let rows = world.store.family(job);
        for id in filing.plan.tasks(job) {
            let mut own = rows.iter().filter(|it| it.job.id.task() == id && !it.is_superseded());
            let (Some(row), None) = (own.next(), own.next()) else { panic!("{id} has {rows:?}") };
            let (view, task) = (row.task_view(0).unwrap(), row.task.as_deref().unwrap());
            let copies = truth.tasks.copies.get(&(token, id.index)).map_or(&[][..], Vec::as_slice);
            let status_of = |copy: &JobId| truth.fates[copy].ends.iter().find_map(|end| end.status);
            for copy in copies {
                let was_given_up =
                    world.store.recall(copy).is_some_and(|it| it.task.unwrap().is_given_up);
                let is_known = !truth.fates[copy].is_blurred && !was_given_up;
                let is_kept = *copy == row.job.id && view.status == status_of(copy);
                let has_ended_well = is_known && status_of(copy).is_some();
                assert!(is_kept || !has_ended_well, "the status of {copy:?} is lost: {rows:?}");
            }
            match view.state {
                TaskState::Finished | TaskState::Failed => {
                    assert_eq!(copies.last(), Some(&row.job.id), "it never ran: {row:?}")
                }
                TaskState::Lost => assert!(!task.may_restart, "it was not restarted: {row:?}"),
                state => assert!(state.has_ended(), "it has not ended: {row:?}"),
            }
        }
    }
}
