//! The report of a deadlock.

use std::collections::BTreeMap;

use muster_job::{RankId, RankSet};
use muster_witness::{State, Verb};

use crate::misses;
use crate::scene::Scene;
use crate::waiting::{self, Waiting, abridged};

const MOST_WAITS: usize = 24;
const MOST_MISSES: usize = 4;
const MOST_HOSTS: usize = 8;
/// Of a longer circle, only the start and the end are shown.
const LONGEST_CIRCLE: usize = 8;

/// The lines that follow the headline: who waits for whom, and why.
pub fn explain_deadlock(scene: &Scene, stuck: &RankSet) -> Vec<String> {
    let mut waitings = waiting::all(scene, |rank| stuck.contains(rank));
    let awaited =
        RankSet::of_runs(waitings.iter().flat_map(|it| it.awaited.runs().iter().copied()));
    let circle = circle(&waitings, stuck);
    let is_finished = |rank| scene.statement(rank).is_some_and(|it| it.state == State::Finished);
    waitings.extend(waiting::all(scene, |rank| awaited.contains(rank) && is_finished(rank)));

    let mut lines = abridged(waiting::lines(&waitings), MOST_WAITS);
    if circle.len() > 2 {
        let mut names = Vec::from_iter(circle.iter().chain(&circle[..1]).map(RankId::to_string));
        if circle.len() > LONGEST_CIRCLE {
            names.splice(4..circle.len() - 1, ["...".to_owned()]);
        }
        lines.push(format!("a circle, in which each waits for the next: {}", names.join(" -> ")));
    }
    let misses = misses::of(scene, stuck).into_iter().map(|miss| format!("near miss: {miss}"));
    lines.extend(abridged(misses.collect(), MOST_MISSES));
    let only_sends = |&rank: &RankId| {
        let needs =
            scene.statement(rank).into_iter().flat_map(|it| &it.waits).flat_map(|it| &it.needs);
        needs.map(|need| need.message.as_ref()).all(|it| {
            it.is_some_and(|it| {
                it.verb == Verb::Send && it.traffic == muster_witness::Traffic::Program
            })
        })
    };
    if !circle.is_empty() && circle.iter().all(only_sends) {
        lines.push(
            "a long or synchronous send waits for its receive; use MPI_Sendrecv, or MPI_Irecv first".to_owned(),
        );
    }
    let has_lines = |it: &Waiting| it.call.contains(" at ");
    if !waitings.iter().any(has_lines) {
        lines.push("for source lines, build with -g".to_owned());
    }
    lines.extend(hosts(scene, &waitings));
    lines
}

/// Some ranks of which each waits for the next, and the last for the first.
fn circle(waitings: &[Waiting], stuck: &RankSet) -> Vec<RankId> {
    let next = |it: &Waiting| {
        Some((it.rank, it.awaited.iter().find(|&rank| rank != it.rank && stuck.contains(rank))?))
    };
    let mut arrows = BTreeMap::from_iter(waitings.iter().filter_map(next));
    while let Some((&first, _)) = arrows.first_key_value() {
        let (mut path, mut rank) = (Vec::new(), first);
        while let Some(next) = arrows.remove(&rank) {
            path.push(std::mem::replace(&mut rank, next));
        }
        if let Some(start) = path.iter().position(|&it| it == rank) {
            return path.split_off(start);
        }
    }
    Vec::new()
}

/// Where the ranks are, if that is more than one place.
fn hosts(scene: &Scene, waitings: &[Waiting]) -> Option<String> {
    let mut by_host = BTreeMap::<&str, Vec<RankId>>::new();
    waitings
        .iter()
        .for_each(|it| by_host.entry(&scene.figures[&it.rank].host).or_default().push(it.rank));
    by_host.remove("");
    let mut hosts =
        Vec::from_iter(by_host.into_iter().map(|(host, ranks)| (RankSet::from_iter(ranks), host)));
    hosts.sort();
    let shown =
        hosts.iter().take(MOST_HOSTS).map(|(ranks, host)| format!("{} on {host}", ranks.titled()));
    let shown = Vec::from_iter(shown.chain((hosts.len() > MOST_HOSTS).then(|| "...".to_owned())));
    (hosts.len() > 1).then(|| format!("hosts: {}", shown.join("; ")))
}
