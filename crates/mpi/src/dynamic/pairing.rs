//! Which ranks of two jobs keep an eye on each other. Pure.
//!
//! A job dies as a whole, so one link to it shows that. Each rank has at least one partner in each
//! other job, and the two sides come to the same pairs without a word.

use std::collections::BTreeMap;

/// The ranks that are paired with `rank`. `own` and `targets` give the job of each rank of its group, and
/// of the group that it faces. If that is `own` again, its own job is left out.
pub fn partners(own: &[u64], rank: usize, targets: &[u64], is_inter: bool) -> Vec<usize> {
    let count_of_job = |jobs: &[u64]| jobs.iter().filter(|&&job| job == own[rank]).count();
    let (place, fellows) = (count_of_job(&own[..rank]), count_of_job(own));
    let mut jobs = BTreeMap::<u64, Vec<usize>>::new();
    for (target, &job) in
        targets.iter().enumerate().filter(|&(_, &job)| is_inter || job != own[rank])
    {
        jobs.entry(job).or_default().push(target);
    }
    let among = |ranks: Vec<usize>| {
        (place..fellows.max(ranks.len()))
            .step_by(fellows)
            .map(move |pair| ranks[pair % ranks.len()])
    };
    jobs.into_values().flat_map(among).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_mutual_and_reach_every_other_job() {
        let (mixed, other) = ([1, 2, 1, 3, 1, 1, 2, 1], [2, 4, 4, 2, 2]);
        for (own, targets, is_inter) in
            [(&mixed[..], &mixed[..], false), (&mixed, &other, true), (&other, &mixed, true)]
        {
            for rank in 0..own.len() {
                let found = partners(own, rank, targets, is_inter);
                for &partner in &found {
                    assert!(partners(targets, partner, own, is_inter).contains(&rank));
                }
                for &job in targets {
                    let is_watched = found.iter().any(|&partner| targets[partner] == job);
                    assert_eq!(is_watched, is_inter || job != own[rank]);
                }
            }
        }
    }
}
