//! The manager's queue and the nodes' running of its tasks, through the pool's own messages.

use std::collections::BTreeMap;
use std::fs;

use muster_batch::{
    Array, Change, Command, Comparison, Dependency, Filter, NOT_RUN, Payload, Plan, Step,
    Submission, TaskId, TaskState, TaskView, Text, TimeLimit,
};
use muster_pool::{Daemon, Error};
use muster_sched::{Answer, Ask};

use crate::Pool;
use crate::support::{Run, wait_until};

impl Pool {
    fn ask(&self, ask: &Ask) -> Result<Answer, Error> {
        muster_pool::Pool::at(self.files("default"))?.unwrap().connect_to_manager()?.ask(ask)
    }

    fn job(&self, steps: Vec<Step>, script: &str) -> Submission {
        let command = Command { folder: Text::from(&self.path("")), ..Command::default() };
        let script = Some(Text::from(&format!("#!/bin/sh\n{script}")));
        let payload =
            Payload { script, commands: vec![command; steps.len()], ..Payload::default() };
        Submission { plan: Plan { steps, ..Plan::default() }, payload }
    }

    fn file(&self, submission: &Submission, token: u64) -> Result<TaskId, Error> {
        let submission = Box::new(submission.clone());
        match self.ask(&Ask::Submit { submission, token, only_check: false })? {
            Answer::Submitted(job) => Ok(TaskId { job, step: None, index: None }),
            other => panic!("{other:?}"),
        }
    }

    fn tasks(&self, filter: Filter) -> Vec<TaskView> {
        let Ok(Answer::Tasks(mut views)) = self.ask(&Ask::Tasks(filter)) else { panic!("no list") };
        views.sort_by_key(|view| view.id);
        views
    }

    /// Its tasks, once they have ended.
    fn ends(&self, ids: &[TaskId]) -> Vec<TaskView> {
        let filter = Filter { ids: ids.into(), live: true, ..Filter::default() };
        wait_until("the tasks have ended", || self.tasks(filter.clone()).is_empty());
        self.tasks(Filter { ended: usize::MAX, ..filter })
    }
}

#[test]
fn steps_follow_their_dependencies_and_each_end_has_its_state() {
    let pool = Pool::with_slots(2);
    let after = |step, code| Some(Dependency::Step { step, comparison: Comparison::Equal, code });
    let time_limit = TimeLimit { hard_seconds: Some(1), soft_seconds: None };
    let steps = vec![
        Step::default(),
        Step { dependency: after(0, 0), ..Step::default() },
        Step { dependency: after(1, NOT_RUN), ..Step::default() },
        Step { time_limit, ..Step::default() },
        Step::default(),
    ];
    let script = "echo $MUSTER_JOB_ID; case $LOADL_STEP_NUMBER in 0) exit 3;; 3) sleep 600;; esac";
    let mut job = pool.job(steps, script);
    job.payload.commands[4].output = Some("absent/out".into());
    let ends = pool.ends(&[pool.file(&job, 1).unwrap()]);
    use TaskState::*;
    let states = Vec::from_iter(ends.iter().map(|view| view.state));
    assert_eq!(states, [Failed, NotRun, Finished, TimedOut, Failed], "{ends:?}");
    assert_eq!(ends[0].status, Some(3));
    assert!(ends[4].reason.as_ref().unwrap().contains("cannot open absent/out"), "{ends:?}");
    let log = muster_pool::log_file(&pool.home().join("data"), "default", ends[2].id);
    assert_eq!(fs::read_to_string(log).unwrap(), "1.2\n");
}

#[test]
fn a_task_whose_warden_dies_is_ended_and_runs_again_only_if_it_may() {
    let pool = Pool::with_slots(1);
    let script = "if [ -e ran$MUSTER_JOB_ID ]; then flock -w 20 ran$MUSTER_JOB_ID true; exit; fi
        exec 9> ran$MUSTER_JOB_ID; flock 9; kill -9 $LOADL_PID; sleep 60";
    let ids = [true, false].map(|restart| {
        pool.file(&pool.job(vec![Step { restart, ..Step::default() }], script), restart.into())
            .unwrap()
    });
    let ends = Vec::from_iter(pool.ends(&ids).iter().map(|view| (view.state, view.restarts)));
    assert_eq!(ends, [(TaskState::Finished, 1), (TaskState::Lost, 0)]);
}

#[test]
fn an_array_is_cancelled_whole_whether_its_tasks_run_or_wait() {
    let pool = Pool::with_slots(2);
    let mut job = pool.job(vec![Step::default()], "touch $MUSTER_ARRAY_INDEX; exec sleep 600");
    job.plan.array = Some(Array { indices: vec![4, 5, 9], most_running: Some(1) });
    let id = pool.file(&job, 1).unwrap();
    wait_until("the first task runs", || pool.path("4").exists());
    let Ok(Answer::Why(why)) = pool.ask(&Ask::Why(id)) else { panic!("no explanation") };
    assert!(why.summary.contains("1 task at a time"), "{why:?}");
    pool.ask(&Ask::Change { id, change: Change::Cancel }).unwrap();
    assert_eq!(
        Vec::from_iter(pool.ends(&[id]).iter().map(|it| it.state)),
        [TaskState::Cancelled; 3]
    );
    assert!(!pool.path("5").exists());
}

#[test]
fn each_job_runs_once_and_keeps_its_status_though_the_manager_is_killed_200_times() {
    let pool = Pool::with_slots(4);
    let job =
        pool.job(vec![Step::default()], "echo $MUSTER_JOB_ID >> ran; exit $((MUSTER_JOB_ID % 7))");
    let (files, mut acknowledged) = (pool.files("default"), Vec::new());
    std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let mut seed = 1_u64;
            for _ in 0..200 {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                // The pause is the random moment of the fault, and nothing waits on it.
                std::thread::sleep(std::time::Duration::from_micros((seed >> 33) % 40_000));
                Daemon::Manager.stop(&files).unwrap();
                pool.muster(&["up"]).succeed();
            }
        });
        let mut is_in_doubt = false;
        while !killer.is_finished() || is_in_doubt {
            let outcome = pool.file(&job, acknowledged.len() as u64);
            is_in_doubt = outcome.is_err();
            acknowledged.extend(outcome);
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    let ends = pool.ends(&[]);
    assert_eq!(Vec::from_iter(ends.iter().map(|view| view.id)), acknowledged);
    assert!(ends.len() > 20, "{}", ends.len());
    let mut runs = BTreeMap::<u64, u32>::new();
    for line in fs::read_to_string(pool.path("ran")).unwrap().lines() {
        *runs.entry(line.parse().unwrap()).or_default() += 1;
    }
    for view in &ends {
        let job = view.id.job;
        assert_eq!((runs.remove(&job), view.status), (Some(1), Some((job % 7) as u8)), "{view:?}");
    }
    assert!(runs.is_empty(), "{runs:?}");
}
