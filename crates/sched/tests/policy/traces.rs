use muster_sched::policy::Policy;
use muster_sched::workload::{Entry, Trace, replay};

fn line(submitted: i64, run: i64, slots: i64, estimate: i64) -> String {
    format!("1 {submitted} -1 {run} {slots} -1 -1 -1 {estimate} -1 1 7 1 -1 -1 -1 -1 -1\n")
}

#[test]
fn a_trace_is_sorted_filtered_and_cut_however_it_was_saved() {
    let jobs = [
        line(9, 50, 2, 20),
        line(3, 5, 1, 20),
        line(4, 0, 1, 9),
        line(4, 9, -1, 9),
        line(4, 9, 1, -1),
    ];
    let text = format!("; MaxNodes: 2\n; MaxProcs: 8\n\n{}", jobs.concat());
    let trace = Trace::parse(text.as_bytes()).unwrap();
    assert_eq!((trace.slots, trace.incomplete), (Some(8), 3));
    let times = Vec::from_iter(trace.jobs.iter().map(|job| (job.submitted_ms, job.run_ms)));
    assert_eq!(times, [(3000, 5000), (9000, 20_000)]);
    let saved = format!("\u{feff}{}", text.to_lowercase().replace('\n', "\r\n").replace(' ', "\t"));
    assert_eq!(Trace::parse(saved.as_bytes()).unwrap(), trace);
    assert_eq!(Trace::parse(b"; MaxProcs: -1\n; MaxNodes: 2").unwrap().slots, Some(2));
}

#[test]
fn a_bad_line_is_named() {
    let good = line(0, 55, 1, 9);
    for bad in ["1 2 3".to_owned(), good.replace("55", "NaN"), good.replace("55", "1e30")] {
        assert_eq!(Trace::parse(format!(";\r\n{good}{bad}").as_bytes()).unwrap_err().line, 3);
    }
}

#[test]
fn easy_backfills_only_what_does_not_delay_the_first_job() {
    let jobs = [
        line(0, 100, 1, 100),
        line(0, 100, 2, 100),
        line(0, 20, 1, 200),
        line(0, 50, 1, 50),
        line(0, 9, 3, 9),
    ];
    let jobs = Trace::parse(jobs.concat().as_bytes()).unwrap().jobs;
    let [fcfs, easy] = [Policy::Fcfs, Policy::Easy].map(|policy| replay(&jobs, 2, policy));
    assert_eq!((easy.jobs, easy.longest_wait_ms), (4, 200_000));
    assert_eq!(fcfs.bounded_slowdown, (1.0 + 2.0 + 11.0 + 5.0) / 4.0);
    assert_eq!(easy.bounded_slowdown, (1.0 + 2.0 + 11.0 + 1.0) / 4.0);
}

#[test]
fn the_default_beats_easy_on_seeded_workloads() {
    for mut state in 0..3_u64 {
        let mut below = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % bound
        };
        let mut submitted_ms = 0;
        let jobs = Vec::from_iter((0..1000).map(|_| {
            submitted_ms += below(1_500_000);
            let user = below(10);
            let run_ms = (10_000 + below(30_000)) << user;
            let (estimate_ms, slots) = (run_ms * (1 + below(8)), 1 << below(6));
            Entry { submitted_ms, run_ms, estimate_ms, slots, user: user as i64 }
        }));
        let [easy, own] = [Policy::Easy, Policy::Default].map(|policy| replay(&jobs, 48, policy));
        assert_eq!((easy.jobs, own.jobs), (1000, 1000));
        assert!(own.bounded_slowdown < easy.bounded_slowdown, "{own:?} {easy:?}");
    }
}
