//! Traces that are made here, so that their true times are known.

use muster_analysis::{Message, Observer, Report, Run, Step, replay};
use muster_trace::{Act, Encoder, Event, EventKind, Part, Pattern};
use muster_trace_file::{AgentInfo, ClockReading, Frame, Place, Record, RunInfo, Trace, Writer};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const MS: u64 = 1_000_000;
const NAMES: [&str; 6] =
    ["MPI_Init", "MPI_Finalize", "MPI_Send", "MPI_Recv", "MPI_Barrier", "MPI_Test"];

/// A rank on a host of its own.
#[derive(Debug, Clone, Default)]
struct Rank {
    offset_ns: u64,
    drift: f64,
    /// How much slower the way to the controller is than the way back.
    skew_ns: u64,
    now_ns: u64,
    /// Each one's site, start, end and part, by the true clock.
    calls: Vec<(u32, u64, u64, Part)>,
}

impl Rank {
    fn own_time(&self, true_ns: u64) -> u64 {
        self.offset_ns + true_ns.wrapping_add_signed((true_ns as f64 * self.drift) as i64)
    }

    /// It takes a microsecond from now, or from when it `needs`.
    fn call(&mut self, site: u32, (act, peer, tag): (Act, i32, i32), needs_ns: u64) {
        let (start_ns, part) = (self.now_ns, Part { act, communicator: 0, peer, tag, bytes: 8 });
        self.now_ns = start_ns.max(needs_ns) + 1000;
        self.calls.push((site, start_ns, self.now_ns, part));
    }
}

#[derive(Debug)]
struct Job(Vec<Rank>);

impl Job {
    fn start(mut ranks: Vec<Rank>) -> Job {
        ranks.iter_mut().for_each(|rank| rank.call(0, (Act::Join, -1, 0), 0));
        Job(ranks)
    }

    fn message(&mut self, from: usize, to: usize, tag: i32) {
        let sent_ns = self.0[from].now_ns;
        self.0[from].call(2, (Act::Send, to as i32, tag), 0);
        self.0[to].call(3, (Act::Receive, from as i32, tag), sent_ns);
    }

    fn barrier(&mut self) {
        let last_ns = self.0.iter().map(|it| it.now_ns).max().unwrap();
        self.0
            .iter_mut()
            .for_each(|it| it.call(4, (Act::Collective, -1, Pattern::All as i32), last_ns));
    }

    fn file(&mut self) -> tempfile::NamedTempFile {
        let (file, size) = (tempfile::NamedTempFile::new().unwrap(), self.0.len() as u32);
        let run = RunInfo { has_events: true, ..RunInfo::default() };
        let mut writer = Writer::start(file.reopen().unwrap(), run, u64::MAX).unwrap();
        let end_ns = self.0.iter().map(|it| it.now_ns).max().unwrap();
        for (number, rank) in (0..).zip(&mut self.0) {
            rank.call(1, (Act::Leave, -1, 0), 0);
            let mut write = |record| writer.write(number, &record, 0);
            let clock = if rank.offset_ns == 0 { String::new() } else { number.to_string() };
            write(Record::Agent(AgentInfo { clock, ranks: vec![number], ..AgentInfo::default() }));
            for time in [0, end_ns] {
                let [asked_ns, answered_ns] =
                    [time, time + rank.skew_ns + 20_000].map(|it| rank.own_time(it));
                write(Record::Clock(ClockReading {
                    asked_ns,
                    controller_ns: time + rank.skew_ns + 10_000,
                    answered_ns,
                }));
            }
            write(Record::Process { rank: number });
            for (place, name) in (0..).zip(NAMES) {
                let frames = vec![Frame {
                    function: "main".into(),
                    file: "/solver.c".into(),
                    line: 85 + place,
                }];
                write(Record::Place(Place { module: String::new(), frames }));
                write(Record::Site { process: 0, name: name.into(), place: Some(place) });
            }
            write(Record::Communicator {
                process: 0,
                local: vec![(0, 0, size, 1)],
                remote: Vec::new(),
            });
            write(Record::Lane { process: 0, thread: 0 });
            let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
            for &(site, start, end, part) in &rank.calls {
                let (start_ns, end_ns) = (rank.own_time(start), rank.own_time(end));
                bytes.extend(encoder.encode(&Event {
                    kind: EventKind::Call,
                    site,
                    start_ns,
                    end_ns,
                    parts: &[part],
                }));
            }
            write(Record::Events { lane: 0, starts_segment: true, bytes });
        }
        writer.finish(0, end_ns);
        file
    }

    fn report(&mut self) -> Report {
        Report::of(&Run::of(&Trace::open(self.file().into_file()).unwrap()), None)
    }
}

#[derive(Default)]
struct Seen {
    steps: Vec<(usize, i64, i64)>,
    messages: Vec<Message>,
}

impl Observer for Seen {
    fn step(&mut self, step: &Step) {
        self.steps.push((step.thread, step.start_ns, step.end_ns));
    }

    fn received(&mut self, message: &Message) {
        self.messages.push(*message);
    }
}

fn random_job() -> impl Strategy<Value = Job> {
    let rank = (1..1_u64 << 50, -200e-6..200e-6, 0..MS).prop_map(|(offset_ns, drift, skew_ns)| {
        Rank { offset_ns, drift, skew_ns, ..Rank::default() }
    });
    let step = (0..8_usize, 0..8_usize, 0..3, prop_oneof![0..10_000_u64, 0..20_000 * MS]);
    (prop::collection::vec(rank, 2..6), prop::collection::vec(step, 1..80)).prop_map(
        |(ranks, steps)| {
            let (size, mut job) = (ranks.len(), Job::start(ranks));
            for (from, to, tag, work_ns) in steps {
                job.0[from % size].now_ns += work_ns;
                if from % size == to % size {
                    job.barrier()
                } else {
                    job.message(from % size, to % size, tag)
                }
            }
            job
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, cases: 200, ..Config::default() })]

    #[test]
    fn with_drifting_clocks_no_message_arrives_before_it_was_sent_and_intervals_stay(mut job in random_job()) {
        let trace = Trace::open(job.file().into_file()).unwrap();
        let mut seen = Seen::default();
        prop_assert_eq!(replay(&Run::of(&trace), &mut seen).1.unpaired_count, 0);
        prop_assert_eq!(seen.messages.len(), job.0.iter().flat_map(|it| &it.calls).filter(|it| it.0 == 3).count());
        prop_assert!(seen.messages.iter().all(|it| it.sent_ns <= it.received_ns));
        for (number, rank) in job.0.iter().enumerate() {
            let steps = Vec::from_iter(seen.steps.iter().filter(|it| it.0 == number));
            for (found, truth) in steps.windows(2).zip(rank.calls.windows(2)) {
                let (gap_ns, true_ns) = (found[1].1 - found[0].2, (truth[1].1 - truth[0].2) as i64);
                prop_assert!((gap_ns - true_ns).abs() <= 20 + true_ns / 4000, "{gap_ns} for {true_ns}");
                prop_assert!((found[1].1 - truth[1].1 as i64).abs() < 2 * MS as i64);
            }
        }
    }

    #[test]
    fn a_spoilt_file_is_refused_or_read_in_part(mut job in random_job(), changes in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
        let file = job.file();
        let mut bytes = std::fs::read(&file).unwrap();
        let length = bytes.len();
        changes.iter().for_each(|&(position, byte)| bytes[position % length] = byte);
        for end in [length, changes[0].0 % length] {
            std::fs::write(&file, &bytes[..end]).unwrap();
            let report = Trace::open(file.reopen().unwrap()).map(|trace| Report::of(&Run::of(&trace), None));
            prop_assert!(report.is_err() || report.is_ok_and(|it| it.load_balance.is_none_or(|it| (0.0..=1.0).contains(&it))));
        }
    }
}

#[test]
fn the_figures_are_those_of_the_construction() {
    let mut job = Job::start(vec![Rank::default(); 4]);
    for _ in 0..10 {
        (0..4).for_each(|rank| job.0[rank].now_ns += if rank == 0 { 100 } else { 39 } * MS);
        (0..3).for_each(|rank| job.message(rank, rank + 1, 0));
    }
    let report = job.report();
    assert_eq!(
        Vec::from_iter(report.findings.iter().map(|it| &it.text)),
        ["ranks 1-3 spent 61% of the run waiting for rank 0 at solver.c:88"]
    );
    let figures = [
        report.load_balance.unwrap(),
        report.communication_efficiency.unwrap(),
        report.ranks[0].caused_seconds,
        report.critical_path[0].seconds,
    ];
    assert_eq!(figures.map(|it| format!("{it:.2}")), ["0.54", "1.00", "1.83", "1.00"]);
}

#[test]
fn in_a_pipeline_the_slow_stage_is_named_though_the_others_work_between_their_waits() {
    let mut job = Job::start(vec![Rank::default(); 4]);
    for _ in 0..50 {
        for rank in 0..4 {
            job.0[rank].now_ns += if rank == 0 { 30 } else { 14 } * MS;
            (rank < 3).then(|| job.message(rank, rank + 1, 0));
        }
    }
    assert_eq!(job.report().findings[0].causes, ["0"]);
}

#[test]
fn ranks_that_take_turns_at_being_late_wait_for_each_other_though_their_loads_are_equal() {
    let mut job = Job::start(vec![Rank::default(); 2]);
    for round in 0..10 {
        job.0[round % 2].now_ns += 100 * MS;
        job.barrier();
    }
    let report = job.report();
    assert_eq!(
        report.findings[0].text,
        "ranks 0-1 spent 50% of the run waiting for each other at solver.c:89"
    );
    assert_eq!(
        format!("{:.2?} {:.2?}", report.load_balance, report.communication_efficiency),
        "Some(1.00) Some(0.50)"
    );
    let of_first = report.critical_path.iter().filter(|it| it.rank == "0").map(|it| it.seconds);
    assert_eq!(format!("{:.2}", of_first.sum::<f64>()), "0.50");
}

#[test]
fn polling_counts_as_waiting_and_many_small_messages_are_named() {
    let mut job = Job::start(vec![Rank::default(); 2]);
    (0..20_000).for_each(|_| job.0[1].call(5, (Act::Miss, -1, 0), 0));
    job.0[0].now_ns += 20 * MS;
    job.message(0, 1, 0);
    let findings = job.report().findings;
    assert!(
        matches!(&findings[..], [it] if it.kind == "late_sender" && it.causes == ["0"]),
        "{findings:#?}"
    );

    let mut job = Job::start(vec![Rank::default(); 2]);
    (0..20_000).for_each(|_| job.message(0, 1, 0));
    assert!(job.report().findings.iter().map(|it| it.kind).eq(["small_messages"; 2]));
}

/// `muster run -n 2 --trace FILE --profile OTHER uneven.c` made it. Every later release must read it.
#[test]
fn a_file_of_format_1_opens() {
    let trace = Trace::open(std::fs::File::open("tests/format-1.trace").unwrap()).unwrap();
    let report = Report::of(&Run::of(&trace), None);
    assert!(
        report.findings[0].text.ends_with("waiting for rank 1 at uneven.c:34")
            && report.notes.is_empty()
    );
    assert_eq!(
        (&*report.regions[0].name, &*report.functions[0].location.function),
        ("count", "is_prime")
    );
    assert!(report.lines[0].location.source.is_some() && report.hosts[0].page_faults > 0);
}

#[test]
fn before_a_pvm_task_began_the_critical_path_is_with_the_one_that_spawned_it() {
    let file = tempfile::tempfile().unwrap();
    let run = RunInfo { has_events: true, ..RunInfo::default() };
    let mut writer = Writer::start(file.try_clone().unwrap(), run, u64::MAX).unwrap();
    let parent = [("pvm_mytid", 0), ("pvm_spawn", 70), ("pvm_exit", 71)];
    for (job, calls) in (0..).zip([&parent[..], &[("pvm_mytid", 75), ("pvm_exit", 100)]]) {
        let mut write = |record| writer.write(job, &record, 0);
        write(Record::Agent(AgentInfo { job, ranks: vec![0], ..AgentInfo::default() }));
        write(Record::Process { rank: 0 });
        write(Record::Lane { process: 0, thread: 0 });
        let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
        for (site, &(name, time_ms)) in (0..).zip(calls) {
            write(Record::Site { process: 0, name: name.into(), place: Some(0) });
            let (kind, start_ns, end_ns) = (EventKind::Call, time_ms * MS, time_ms * MS);
            bytes.extend(encoder.encode(&Event { kind, site, start_ns, end_ns, parts: &[] }));
        }
        write(Record::Events { lane: 0, starts_segment: true, bytes });
    }
    writer.finish(0, 100 * MS);
    let report = Report::of(&Run::of(&Trace::open(file).unwrap()), None);
    let path = Vec::from_iter(report.critical_path.iter().map(|it| (&*it.rank, it.seconds)));
    assert_eq!((report.library, path), ("PVM", vec![("0", 0.07), ("1.0", 0.03)]));
}
