use std::time::Duration;

use muster_cluster::{Load, Process};
use muster_sched::{Job, JobId, Member, NodeState, NodeView, Record, Share};

use super::feed::{News, Overview};
use super::frame::fitted;
use super::keys::{self, Key, Step};
use super::ranks::Meter;
use super::screen::{Size, USUAL_SIZE};
use super::view::View;
use crate::pool::views::entries::{JobEntry, NodeEntry, ProcessEntry};

fn id(number: u64) -> JobId {
    JobId { number, ..JobId::default() }
}

/// Node `nN` has 4 slots, of which job N has 2.
fn overview(node_count: u64, jobs: impl IntoIterator<Item = u64>) -> News {
    let node = |number| {
        let mut member = Member::default();
        (member.profile.endpoint.name, member.standing.slots) = (format!("n{number}"), 4);
        let view = NodeView {
            member,
            state: NodeState::Up,
            load: Load::default(),
            silence: Some(Duration::ZERO),
            partitions: Vec::new(),
            shares: vec![(id(number), Share { slots: 2, ..Share::default() })],
        };
        NodeEntry::new(view, "")
    };
    let job = |number| {
        let command = vec!["\x1b[2J".repeat(100)];
        let job = Job { id: id(number), command, started_at_ms: Some(0), ..Job::default() };
        JobEntry::new(Record { job, ..Record::default() }, 0)
    };
    let (nodes, jobs) = ((1..=node_count).map(node).collect(), jobs.into_iter().map(job).collect());
    News::Overview(Overview { nodes, jobs, queue_length: 0, caveat: None })
}

fn after_keys(view: &mut View, typed: &str) -> String {
    for key in keys::take(&mut typed.into()) {
        let Key::Move(step) = key else { panic!("{key:?}") };
        view.go(step);
    }
    fitted(view, USUAL_SIZE).into_iter().map(|line| line.text + "\n").collect()
}

#[test]
fn a_frame_fills_a_window_of_any_size_and_holds_no_control_character() {
    for count in [0, 1, 50] {
        let mut view = View::new("lab", None);
        view.take(overview(count, 1..=count));
        for (columns, rows) in
            [1, 30, 80, 300].into_iter().flat_map(|it| [it; 30].into_iter().zip(1..))
        {
            view.go(Step::Lists(1));
            view.go(Step::Pages(1));
            let lines = fitted(&mut view, Size { columns, rows });
            assert_eq!(lines.len(), rows);
            assert!(lines.iter().all(|it| it.text.len() <= columns && !it.text.contains('\x1b')));
        }
    }
}

#[test]
fn the_keys_scroll_a_large_pool_and_only_the_selected_jobs_nodes_are_asked() {
    let mut view = View::new("lab", None);
    view.take(overview(10_000, 1..=500));
    let frame = after_keys(&mut view, "");
    assert!(frame.contains("nodes 1-7 of 10000") && frame.contains("\n> 1 "), "{frame}");
    assert!(after_keys(&mut view, "\x1b[F\x1bOAk").contains("\n> 498 "));
    let asked = view.target().unwrap().nodes;
    assert_eq!(Vec::from_iter(asked.iter().map(|node| &node.name)), ["n498"]);
    assert!(after_keys(&mut view, "\x1b[Z\x1b[6~j").contains("nodes 9-15 of"));
    assert!(after_keys(&mut view, "Gjjk").contains("nodes 9993-9999 of"));
}

#[test]
fn the_selection_stays_with_its_job_while_others_end() {
    let mut view = View::new("lab", Some("3".to_owned()));
    for (jobs, selected) in [(vec![1, 2, 3, 4], "3"), (vec![3, 4, 5], "3"), (vec![4, 5], "4")] {
        view.take(overview(5, jobs));
        assert_eq!(view.job().unwrap().id, selected);
    }
}

#[test]
fn a_key_may_arrive_in_pieces_and_an_unknown_one_does_nothing() {
    let mut typed = b"\x1b[1;5Q\x1bq\x1b[".to_vec();
    assert_eq!(keys::take(&mut typed), [Key::Quit]);
    typed.push(b'B');
    assert_eq!(keys::take(&mut typed), [Key::Move(Step::Rows(1))]);
}

#[test]
fn a_ranks_share_of_a_processor_is_that_of_its_processes_since_the_last_sample() {
    let process = |pid, cpu_seconds, elapsed_seconds| {
        let process =
            Process { pid, rank: Some(0), cpu_seconds, elapsed_seconds, ..Process::default() };
        ProcessEntry::new(&id(1), "a", process)
    };
    let mut meter = Meter::default();
    assert_eq!(meter.read(vec![process(7, 100.0, 100.0)])[0].cpu_percent, 100.0);
    let ranks = meter.read(vec![process(7, 100.5, 102.0), process(8, 0.5, 1.0)]);
    assert_eq!((ranks.len(), ranks[0].cpu_percent, ranks[0].busiest.pid), (1, 75.0, 8));
}
