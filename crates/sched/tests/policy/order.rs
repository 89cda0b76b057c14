use muster_sched::policy::Candidate;

use crate::site::{DAY, HOUR, SECOND, Site, job};

#[test]
fn one_user_fills_an_idle_machine_with_equal_jobs_in_their_order() {
    let mut site = Site::new(8);
    let jobs = Vec::from_iter((0..20).map(|_| site.submit(job("a", 1, None), HOUR)));
    site.run_for(0);
    assert_eq!(site.order(), jobs[..8]);
    site.run_for(DAY);
    assert_eq!(site.order(), jobs);
    assert!(site.scheduler.is_idle());
}

#[test]
fn two_users_share_an_idle_machine() {
    let mut site = Site::new(8);
    for user in [["a"; 10], ["b"; 10]].concat() {
        site.submit(job(user, 1, None), HOUR);
    }
    site.run_for(0);
    assert_eq!(site.order(), [0, 10, 1, 11, 2, 12, 3, 13]);
}

#[test]
fn who_has_had_less_passes_a_backlog_of_any_age() {
    for (run_ms, age_ms) in [(50, SECOND), (HOUR, DAY), (2 * HOUR, 7 * DAY), (2 * DAY, 9 * DAY)] {
        for limit_ms in [None, Some(2 * run_ms)] {
            let mut site = Site::new(1);
            for _ in 0..200 {
                site.submit(job("a", 1, limit_ms), run_ms);
            }
            site.run_for(age_ms);
            let before = site.order().len();
            let late = site.submit(job("b", 1, limit_ms), run_ms);
            site.run_for(run_ms);
            assert_eq!(site.order()[before], late, "{run_ms} {limit_ms:?}");
        }
    }
}

#[test]
fn old_usage_counts_for_less() {
    let mut site = Site::new(1);
    site.submit(job("long ago", 1, None), 10 * HOUR);
    site.run_for(10 * DAY);
    site.submit(job("lately", 1, None), HOUR);
    site.run_for(HOUR);
    let jobs = ["lately", "long ago"].map(|user| site.submit(job(user, 1, None), HOUR));
    site.run_for(DAY);
    assert_eq!(site.order()[2..], [jobs[1], jobs[0]]);
}

#[test]
fn a_class_goes_by_its_priority_and_a_users_priorities_order_only_that_users_jobs() {
    let mut site = Site::new(1);
    let other = site.submit(job("b", 1, Some(SECOND)), SECOND);
    let usual = site.submit(job("a", 1, Some(HOUR)), SECOND);
    let urgent = site.submit(Candidate { user_priority: 99, ..job("a", 1, Some(DAY)) }, SECOND);
    let classy = site.submit(Candidate { class_priority: 1, ..job("c", 1, Some(DAY)) }, SECOND);
    site.run_for(HOUR);
    assert_eq!(site.order(), [classy, other, urgent, usual]);
}

#[test]
fn a_job_without_a_limit_is_backfilled_only_on_evidence() {
    let mut site = Site::new(2);
    site.submit(job("known", 1, None), SECOND);
    site.submit(job("a", 1, Some(HOUR)), HOUR);
    site.run_for(SECOND);
    let wide = site.submit(Candidate { class_priority: 1, ..job("a", 2, None) }, SECOND);
    let [unknown, known] = ["unknown", "known"].map(|user| site.submit(job(user, 1, None), SECOND));
    let limited = site.submit(job("new", 1, Some(HOUR / 2)), SECOND);
    site.run_for(DAY);
    assert_eq!(site.order()[2..], [known, limited, wide, unknown]);
}

#[test]
fn a_forecast_counts_the_jobs_ahead_and_gives_a_time_only_if_theirs_are_known() {
    let mut site = Site::new(2);
    let jobs = [(); 7].map(|()| site.submit(job("a", 1, Some(HOUR)), HOUR));
    site.run_for(SECOND);
    assert_eq!(site.scheduler.forecast(&jobs[6], SECOND, 2), (4, Some(3 * HOUR)));
    site.scheduler.withdraw(&jobs[3]);
    assert_eq!(site.scheduler.forecast(&jobs[6], SECOND, 2), (3, Some(2 * HOUR)));
    for running in &jobs[..2] {
        site.scheduler.adopt(*running, job("a", 1, None), 0);
    }
    assert_eq!(site.scheduler.forecast(&jobs[6], SECOND, 2), (3, None));
}
