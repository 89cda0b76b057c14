use muster_sched::policy::Candidate;

use crate::site::{DAY, HOUR, SECOND, Site, job};

#[test]
fn a_stream_of_small_jobs_soon_lets_a_wide_one_through() {
    for user in ["stream", "other"] {
        let mut site = Site::new(4);
        for index in 0..400 {
            site.submit(job("stream", 1, None), SECOND + index % 7 * 100);
        }
        site.run_for(10 * SECOND);
        let wide = site.submit(job(user, 4, None), SECOND);
        site.run_for(10 * SECOND);
        assert!(site.started_at(wide).is_some(), "{user}");
    }
}

#[test]
fn a_wide_job_of_a_low_class_starts_although_predictions_keep_proving_wrong() {
    for limit_ms in [None, Some(10 * HOUR)] {
        let mut site = Site::new(4);
        let small =
            |user: u64| Candidate { class_priority: 9, ..job(&user.to_string(), 1, limit_ms) };
        site.submit(small(0), 5 * HOUR);
        site.run_for(SECOND);
        let wide = site.submit(job("a", 4, None), HOUR);
        // Each user has a short job, and then a long one.
        for user in 1..100 {
            for run_ms in [SECOND, 3 * HOUR] {
                site.submit(small(user), run_ms);
                site.run_for(HOUR / 2);
            }
        }
        let started_at_ms = site.started_at(wide).unwrap();
        assert!((2 * DAY..3 * DAY).contains(&started_at_ms), "{started_at_ms}");
    }
}

#[test]
fn a_long_job_does_not_take_what_an_old_wide_one_will_need() {
    let mut site = Site::new(4);
    site.submit(job("a", 3, Some(2 * DAY)), 2 * DAY);
    site.run_for(0);
    site.submit(Candidate { class_priority: 1, ..job("b", 2, Some(HOUR)) }, HOUR);
    let wide = site.submit(job("c", 4, Some(HOUR)), HOUR);
    site.run_for(DAY);
    let long = site.submit(job("d", 1, Some(9 * DAY)), 9 * DAY);
    site.run_for(2 * DAY);
    assert_eq!(site.order()[2..], [wide, long]);
}
