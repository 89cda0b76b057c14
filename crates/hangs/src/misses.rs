//! Finds what nearly ended a wait, which is usually the bug.

use std::collections::BTreeMap;

use muster_job::{RankId, RankSet};
use muster_witness::{Message, Process, Statement, Traffic, Verb};

use crate::scene::Scene;
use crate::waiting::{gatherings, lacking, needs_of, tag_of};

/// A sentence for each near miss of these ranks.
pub fn of(scene: &Scene, stuck: &RankSet) -> Vec<String> {
    // For each sender, its messages that lie unreceived, and where.
    let mut strays = BTreeMap::<Process, Vec<(RankId, &Message)>>::new();
    for (rank, _, statement) in scene.statements() {
        for message in statement.unreceived.0.iter().filter(|it| it.traffic == Traffic::Program) {
            message
                .peer
                .iter()
                .for_each(|&from| strays.entry(from).or_default().push((rank, message)));
        }
    }
    let mut misses = Vec::new();
    for (rank, _, statement) in scene.statements().filter(|it| stuck.contains(it.0)) {
        let needs = statement.waits.iter().flat_map(|wait| needs_of(statement, wait));
        let wanted = needs.flat_map(|need| &need.message);
        let mut wanted =
            wanted.filter(|it| it.traffic == Traffic::Program && it.verb != Verb::Send);
        misses.extend(wanted.find_map(|wanted| {
            let miss = among_own(scene, statement, wanted).or_else(|| {
                let is_it =
                    |it: &&(RankId, &Message)| it.0 != rank && accepts(wanted, it.1) == [true; 3];
                let (other, _) = strays.get(&wanted.peer?)?.iter().find(is_it)?;
                Some(format!("which sent it to rank {other}"))
            })?;
            Some(format!(
                "rank {rank} waits for {}, {miss}",
                lacking(scene, wanted, &RankSet::default())
            ))
        }));
    }
    misses.extend(among_collectives(scene, stuck));
    misses
}

/// Whether the source, the tag and the communicator fit.
fn accepts(wanted: &Message, sent: &Message) -> [bool; 3] {
    let fits_source = wanted.peer.is_none() || wanted.peer == sent.peer;
    [fits_source, wanted.tag.is_none() || wanted.tag == sent.tag, wanted.comm == sent.comm]
}

fn among_own(scene: &Scene, statement: &Statement, wanted: &Message) -> Option<String> {
    let arrived = || statement.unreceived.0.iter().filter(|it| it.traffic == Traffic::Program);
    let with = |fit: [bool; 3]| arrived().find(|sent| accepts(wanted, sent) == fit);
    let sender = |sent: &Message| match sent.peer {
        Some(peer) if wanted.peer != sent.peer => format!("but {}", scene.title_of(peer)),
        _ => "which".to_owned(),
    };
    let by_tag = with([true, false, true]).map(|it| format!("{} sent {}", sender(it), tag_of(it)));
    let is_pvms = statement.waits.iter().any(|wait| wait.call.starts_with("pvm_"));
    let elsewhere = if is_pvms { "in another context" } else { "on another communicator" };
    let by_comm = with([true, true, false]).map(|it| format!("{} sent it {elsewhere}", sender(it)));
    by_comm
        .or(by_tag)
        .or_else(|| with([false, true, true]).map(|it| format!("{} sent it", sender(it))))
}

/// Calls that stand at the same place in a communicator's order, and are not the same.
fn among_collectives(scene: &Scene, stuck: &RankSet) -> Vec<String> {
    let all = Vec::from_iter(gatherings(scene));
    let places = all.chunk_by(|(one, _), (other, _)| (one.0, one.1) == (other.0, other.1));
    let misses = places.filter_map(|calls| {
        let ranks = |position: usize| RankSet::from_iter(calls[position].1.iter().map(|it| it.0));
        ranks(0).iter().any(|rank| stuck.contains(rank)).then_some(())?;
        let members = scene.set_of(&calls[0].1[0].1.gathering.as_ref()?.members);
        let side = |position: usize| {
            format!("{} called {}", ranks(position).titled(), calls[position].0.2)
        };
        match calls.len() {
            1 if ranks(0) == members => Some(format!(
                "{}, but disagree on it, perhaps on its root; --check says how",
                side(0)
            )),
            1 => None,
            _ => Some(format!("{} where {}", side(0), side(1))),
        }
    });
    misses.collect()
}
