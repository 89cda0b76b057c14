//! Batch jobs at the manager: what starts where, and what becomes of a task whose node goes away.

use muster_batch::{
    Attribute, Change, Command, Comparison, Filter, Layout, Payload, Plan, Requirement, Step,
    Submission, TaskId, TaskState, TimeLimit, Value,
};
use muster_sched::{
    Answer, Ask, Berth, Dispatch, FromNode, Holding, Job, JobId, Pass, Reason, Record, Role, Share,
    ShareEnd, Stage, Stored,
};

use crate::pool::{Pool, node, place, ranks, shown};

fn step(ranks: u32, seconds: u64) -> Step {
    let time_limit = TimeLimit { hard_seconds: Some(seconds), soft_seconds: None };
    Step { layout: Layout::Loose { ranks }, time_limit, ..Step::default() }
}

fn task(job: u64) -> TaskId {
    TaskId { job, step: None, index: None }
}

fn holding(dispatch: &Dispatch, position: usize) -> Holding {
    match serde_json::from_str(&dispatch.nodes[position].1.pass).unwrap() {
        Pass::Ticket(ticket) => ticket.holding.unwrap(),
        other => panic!("{other:?} is no ticket"),
    }
}

impl Pool {
    fn submit(&mut self, step: Step) -> Answer {
        self.submit_as("ann", step)
    }

    fn submit_as(&mut self, user: &str, step: Step) -> Answer {
        let payload = Payload { commands: vec![Command::default()], ..Payload::default() };
        let plan = Plan { steps: vec![step], ..Plan::default() };
        let (submission, line) = (Box::new(Submission { plan, payload }), self.call_as(user));
        let answer = self.ask(line, Ask::Submit { submission, token: line, only_check: false });
        self.turn();
        answer.unwrap()
    }

    /// The tasks that have been sent since the last look, which their nodes now hold.
    fn begin(&mut self) -> Vec<Dispatch> {
        self.turn();
        let dispatches = std::mem::take(&mut self.dispatches);
        for dispatch in &dispatches {
            for (position, (endpoint, _)) in dispatch.nodes.iter().enumerate() {
                self.hear(&endpoint.name, FromNode::Began(holding(dispatch, position)));
            }
        }
        dispatches
    }

    /// The same, as `1 a:2 b:1`.
    fn begun(&mut self) -> String {
        let show = |it: &Dispatch| {
            let turn =
                |&(node, ranks): &(usize, u32)| format!(" {}:{ranks}", it.nodes[node].0.name);
            format!("{}{}", it.id, String::from_iter(it.turns.iter().map(turn)))
        };
        Vec::from_iter(self.begin().iter().map(show)).join(", ")
    }

    fn finish_task(&mut self, dispatch: &Dispatch) {
        for (position, (endpoint, _)) in dispatch.nodes.iter().enumerate() {
            let end = ShareEnd {
                holding: holding(dispatch, position),
                status: Some(0),
                ..ShareEnd::default()
            };
            self.hear(&endpoint.name, FromNode::Ended(Box::new(end)));
        }
    }

    fn state(&mut self, job: u64) -> TaskState {
        let filter = Filter { ids: vec![task(job)], live: true, ended: 1, ..Filter::default() };
        let line = self.call_as("bob");
        let Some(Answer::Tasks(views)) = self.ask(line, Ask::Tasks(filter)) else {
            panic!("no list")
        };
        views[0].state
    }
}

fn rejection(answer: Answer) -> String {
    let Answer::Rejected(rejection) = answer else { panic!("{answer:?}") };
    format!("{}: {}", rejection.field, rejection.reason)
}

#[test]
fn each_layout_gets_its_nodes() {
    for (layout, expected) in [
        (Layout::Even { ranks: 7, nodes: 3 }, "1 a:3 b:2 c:2"),
        (Layout::PerNode { each: 3, least: 1, most: 9 }, "1 a:3 b:3"),
        (Layout::Blocks { ranks: 7, size: 3 }, "1 a:3 b:3 c:1"),
        (Layout::Geometry(vec![vec![1], vec![0, 2, 3, 4]]), "1 a:1 b:1 a:1 a:1 a:1"),
    ] {
        let mut pool = Pool::new("", [node("a", 4), node("b", 3), node("c", 2)]);
        pool.submit(Step { layout, ..Step::default() });
        assert_eq!(pool.begun(), expected);
    }
}

#[test]
fn what_can_never_run_is_refused_with_its_field() {
    let rules = "[classes.quick]\nmax_time = '10m'\n[nodes.a]\nfeatures = ['bigmem']";
    let mut pool = Pool::new(rules, [node("a", 4)]);
    let feature = Requirement::Test(
        Attribute::Feature,
        Comparison::Equal,
        Value::Names(vec!["bigmen".into()]),
    );
    let of_class = |name: &str, seconds| Step { class: Some(name.into()), ..step(1, seconds) };
    for (step, words) in [
        (of_class("quikc", 1), "class: the pool has no class quikc; did you mean quick?"),
        (of_class("quick", 601), "time_limit: the class quick allows 600 seconds"),
        (Step { requirements: Some(feature), ..step(1, 1) }, "did you mean bigmem?"),
        (step(5, 1), "layout: the job needs 5 slots"),
        (Step { memory_bytes: Some(1 << 40), ..step(1, 1) }, "memory_bytes: "),
    ] {
        let reason = rejection(pool.submit(step));
        assert!(reason.contains(words), "{reason}");
    }
}

#[test]
fn a_short_job_passes_a_wide_one_that_waits_and_a_long_one_does_not() {
    let mut pool = Pool::new("", [node("a", 4)]);
    pool.submit(step(3, 100));
    let first = pool.begin().remove(0);
    pool.submit(step(4, 10));
    pool.submit(step(1, 100_000));
    pool.submit(step(1, 50));
    let passer = pool.begin();
    assert_eq!(Vec::from_iter(passer.iter().map(|it| it.id.job)), [4]);
    pool.finish_task(&passer[0]);
    pool.finish_task(&first);
    assert_eq!(pool.begun(), "2 a:4");
}

#[test]
fn a_task_on_a_node_that_is_down_is_sent_again_only_when_it_is_known_to_have_ended() {
    let start = || {
        let mut pool = Pool::new("report_period = '10m'", [node("a", 2), node("b", 1)]);
        pool.submit(Step { restart: true, ..step(1, 100) });
        assert_eq!(pool.begun(), "1 a:1");
        pool.cut("a");
        pool.pass(90);
        assert_eq!((pool.begun(), pool.state(1)), (String::new(), TaskState::Running));
        pool
    };
    let mut pool = start();
    pool.join(&node("a", 2));
    pool.turn();
    assert_eq!(pool.begun(), "1 a:1");

    let mut pool = start();
    pool.pass(40);
    assert_eq!(pool.begun(), "1 b:1");

    let mut pool = start();
    for (user, sent) in [("ann", ""), ("root", "1 b:1")] {
        let line = pool.call_as(user);
        pool.ask(line, Ask::Change { id: task(1), change: Change::GiveUp });
        assert_eq!(pool.begun(), sent);
    }
}

#[test]
fn a_job_that_cannot_be_stored_is_refused_and_never_runs() {
    let mut pool = Pool::new("", [node("a", 2)]);
    pool.is_disk_full = true;
    assert!(shown(&pool.submit(step(1, 1))).contains("cannot store the job"));
    pool.is_disk_full = false;
    pool.submit(step(1, 1));
    assert_eq!(pool.begun(), "2 a:1");
}

#[test]
fn runs_count_under_the_interactive_class_and_the_caps() {
    let rules = "[classes.interactive]\nnode_slots = 2\n[caps]\nslots = 3";
    let mut pool = Pool::new(rules, [node("a", 4), node("b", 4)]);
    let mut run = |user, count| {
        let line = pool.call_as(user);
        shown(&pool.ask(line, place(ranks(count), false)).unwrap())
    };
    assert!(run("ann", 4).starts_with("refused: ann may have 3 slots"));
    assert_eq!(run("ann", 3), "a:2 b:1");
    assert!(run("ann", 1).starts_with("busy: ann may have 3 slots, has 3"));
    assert!(run("bob", 2).starts_with("busy: the run needs 2 slots"));
    pool.submit(step(1, 1));
    assert_eq!(pool.begun(), "");
}

#[test]
fn no_job_spans_islands_or_runs_into_a_reservation() {
    let rules = "[partitions.x]\nmembers = ['a']\nisland = true\n\
                 [reservations.repair]\nnodes = ['b']\nfrom = 1970-01-01T01:00:00Z\nduration = '1h'";
    let mut pool = Pool::new(rules, [node("a", 2), node("b", 3)]);
    assert!(rejection(pool.submit(step(4, 1))).contains("never spans"));
    let line = pool.call_as("ann");
    assert!(shown(&pool.ask(line, place(ranks(4), false)).unwrap()).contains("never spans"));
    pool.submit(step(3, 4000));
    pool.submit(step(3, 3000));
    assert_eq!(pool.begun(), "2 b:3");
    let Some(Answer::Why(why)) = pool.ask(line, Ask::Why(task(1))) else { panic!("no reason") };
    assert_eq!(why.summary, "waits for the reservation repair to end");
    assert_eq!(why.expected_start_ms, Some(7_200_000));
}

#[test]
fn a_job_is_refused_or_kept_small_for_what_it_needs_on_all_its_nodes() {
    let mut pool = Pool::new("[resources]\nlicence = 2", ["a", "b", "c"].map(|it| node(it, 1)));
    let licensed = |least| Step {
        layout: Layout::PerNode { each: 1, least, most: 3 },
        node_resources: [("licence".to_owned(), 1)].into(),
        ..Step::default()
    };
    assert!(rejection(pool.submit(licensed(3))).contains("needs 3 of licence"));
    assert!(shown(&pool.submit(Step { name: "x".repeat(5000), ..step(1, 1) })).contains("at most"));
    let spread = Step { layout: Layout::Loose { ranks: 3 }, ..licensed(1) };
    assert!(rejection(pool.submit(spread)).contains("needs 3 of licence on 3 nodes"));
    pool.submit(licensed(1));
    assert_eq!(pool.begun(), "1 a:1 b:1");
}

#[test]
fn a_task_gets_past_several_nodes_that_refuse_it() {
    let mut pool = Pool::new("report_period = '10m'", ["a", "b", "c"].map(|it| node(it, 1)));
    pool.submit(step(1, 100));
    for name in ["a", "b"] {
        let reason = Some(Reason::Unstarted { cause: "no such account".to_owned() });
        let end = ShareEnd { holding: holding(&pool.begin()[0], 0), reason, ..ShareEnd::default() };
        pool.hear(name, FromNode::Ended(Box::new(end)));
        pool.pass(1);
    }
    let last = pool.begin().remove(0);
    assert_eq!(last.nodes[0].0.name, "c");

    pool.finish_task(&last);
    pool.turn();
    let line = pool.call_as("ann");
    let answer = pool.ask(line, Ask::Job(JobId::of_task(task(1), 0)));
    assert!(matches!(answer, Some(Answer::Jobs(it)) if it[0].job.id.attempt == 2));
}

#[test]
fn what_a_user_had_before_the_manager_started_still_counts() {
    for (earlier_user, first) in [("ann", "2 a:1"), ("bob", "1 a:1")] {
        let (user, started_at_ms) = (earlier_user.to_owned(), Some(0));
        let berth = Berth { share: Share { slots: 1, ..Share::default() }, stage: Stage::Held };
        let earlier = Record {
            job: Job { user, started_at_ms, ..Job::default() },
            berths: [("a".to_owned(), berth)].into(),
            ended_at_ms: Some(3_600_000),
            ..Record::default()
        };
        let mut pool =
            Pool::starting(Role::Manager, Stored { recent: vec![earlier], ..Stored::default() });
        pool.pass(4000);
        pool.join(&node("a", 1));
        pool.cut("a");
        ["ann", "bob"].iter().for_each(|user| drop(pool.submit_as(user, step(1, 100))));
        pool.join(&node("a", 1));
        assert_eq!(pool.begun(), first);
    }
}
