//! Whole pools, made of the real desks and ledgers and of models of all that is around them, go
//! through faults while checkers watch. A seed decides everything.
//!
//! `MUSTER_SEED=17` replays one pool and prints what happens in it; `MUSTER_SEED=100..5000` tries many.

mod checks;
mod client;
mod counter;
mod faults;
mod machine;
mod network;
mod random;
mod store;
mod tasks;
mod truth;
mod warden;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use world::{Weather, World};

/// Lets a pool live for each seed, and counts what has happened in all of them.
fn simulate(weather: Weather, usual_seeds: Range<u64>) -> BTreeMap<&'static str, u32> {
    let seeds = std::env::var("MUSTER_SEED").map_or(usual_seeds, |text| {
        let number = |text: &str| text.parse().expect("MUSTER_SEED is a number, or FIRST..END");
        let range = text.split_once("..").map(|(first, end)| number(first)..number(end));
        range.unwrap_or_else(|| number(&text)..number(&text) + 1)
    });
    let (mut counts, is_told) = (BTreeMap::new(), seeds.end - seeds.start == 1);
    for seed in seeds {
        let life = std::panic::catch_unwind(|| World::new(seed, weather, is_told).live());
        let truth = life.unwrap_or_else(|_| panic!("MUSTER_SEED={seed} replays this failure"));
        truth.counts.iter().for_each(|(event, count)| *counts.entry(*event).or_default() += count);
    }
    println!("{counts:#?}");
    counts
}

fn assert_covered(counts: &BTreeMap<&str, u32>, events: &[&str]) {
    let missing = Vec::from_iter(events.iter().filter(|event| !counts.contains_key(**event)));
    let is_replay = std::env::var_os("MUSTER_SEED").is_some();
    assert!(missing.is_empty() || is_replay, "the usual seeds no longer reach {missing:?}");
}

#[test]
fn through_faults_nothing_is_booked_twice_and_no_job_is_lost() {
    let counts = simulate(Weather::Stormy, 0..80);
    assert_covered(
        &counts,
        &[
            "a run starts",
            "a run starts through a load server",
            "a run waits",
            "a claim is refused",
            "a desk dies between its commit and its sends",
            "the manager loses power",
            "the manager is restored",
            "a daemon finds a job again",
            "a job is lost",
            "a kill is promised",
            "a node leaves",
        ],
    );
}

#[test]
fn through_faults_each_batch_task_runs_once_and_keeps_its_status() {
    let counts = simulate(Weather::Queueing, 0..60);
    let events = ["a task starts", "a task starts again", "a batch job is submitted again"];
    assert_covered(&counts, &events);
    assert_covered(&counts, &["a run starts", "a task is declined", "the manager loses power"]);
}

#[test]
fn with_one_desk_and_no_fault_no_claim_is_refused_and_no_run_starves() {
    let counts = simulate(Weather::Calm, 0..4);
    assert_covered(&counts, &["a run starts", "a run waits"]);
}

#[test]
fn a_seed_replays_exactly() {
    let digest = |seed| World::new(seed, Weather::Stormy, false).live().digest();
    assert_eq!(digest(7), digest(7));
    assert_ne!(digest(7), digest(8));
}
