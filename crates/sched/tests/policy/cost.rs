use muster_sched::policy::Candidate;

use crate::site::{DAY, HOUR, SECOND, Site, job};

#[test]
fn a_new_job_that_fits_is_found_at_once_behind_thousands_that_do_not() {
    for (slots, is_barred) in [(4, false), (1, true)] {
        let mut site = Site::new(4);
        site.submit(job("a", 1, Some(DAY)), DAY);
        site.run_for(0);
        for index in 0..3000 {
            let key = site.submit(job(&(index % 500).to_string(), slots, Some(HOUR + index)), HOUR);
            site.room.barred.extend(is_barred.then_some(key));
        }
        for _ in 0..20 {
            site.room.calls = 0;
            let small = site.submit(job("a", 1, Some(2 * HOUR)), SECOND);
            site.run_for(0);
            assert!(site.started_at(small).is_some());
            assert!(site.room.calls < 100, "{}", site.room.calls);
            site.run_for(SECOND);
        }
    }
}

#[test]
fn no_job_stays_hidden_among_barred_ones() {
    let mut site = Site::new(1);
    for kind in 0..400 {
        let key = site.submit(Candidate { kind, ..job("a", 1, None) }, SECOND);
        site.room.barred.insert(key);
    }
    (0..100).for_each(|_| site.run_for(SECOND));
    site.room.barred.remove(&222);
    (0..100).for_each(|_| site.run_for(SECOND));
    assert_eq!(site.order(), [222]);
}

#[test]
fn hundreds_of_users_each_have_a_turn_before_any_has_two() {
    let mut site = Site::new(3);
    for index in 0..600 {
        site.submit(job(&(index / 2).to_string(), 1, None), SECOND);
    }
    site.run_for(HOUR);
    assert_eq!(site.order().len(), 600);
    assert!(site.order()[..300].iter().all(|key| key % 2 == 0));
}
