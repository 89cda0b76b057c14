//! All ranks' stacks as one tree, with their pending messages. The public types are the JSON of `muster stacks`.

use std::collections::BTreeMap;

use muster_job::{RankId, RankSet};
use muster_witness::{Message, Statement, Traffic, Verb};
use serde::{Serialize, Serializer};

use crate::scene::{Figure, Scene};
use crate::steps::Step;
use crate::waiting::{self, abridged, size_of, tag_of};

const MOST_LINES: usize = 64;
/// Of one rank's pending messages of one kind, so many are named.
const MOST_NAMED: usize = 3;

/// Where a run's ranks are.
#[derive(Serialize)]
pub struct Picture {
    /// The stacks of the ranks' first threads.
    pub stacks: Vec<Branch>,
    /// Those of their other threads.
    pub other_threads: Vec<Branch>,
    /// What the ranks in muster's library wait for, as sentences.
    pub waits: Vec<String>,
    /// Their messages that have been started or have come, and are not complete, as sentences.
    pub pending: Vec<String>,
    /// What is amiss with some ranks.
    pub remarks: Vec<Remark>,
    /// The ranks of each host.
    pub hosts: BTreeMap<String, String>,
    /// The hosts that have not answered in time, whose ranks are missing.
    pub silent_hosts: Vec<String>,
}

/// A frame that some ranks share, as they do all before it.
#[derive(Serialize)]
pub struct Branch {
    /// As in `0-3,7`.
    #[serde(serialize_with = "as_text")]
    pub ranks: RankSet,
    /// The frame.
    #[serde(flatten)]
    pub step: Step,
    /// What it has called.
    pub branches: Vec<Branch>,
}

/// Something about some ranks, such as that they are stopped.
#[derive(Serialize)]
pub struct Remark {
    /// As in `0-3,7`.
    #[serde(serialize_with = "as_text")]
    pub ranks: RankSet,
    /// What it is.
    pub text: String,
}

fn as_text<S: Serializer>(ranks: &RankSet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(ranks)
}

impl Picture {
    /// Merges what the ranks have in common.
    pub fn of(scene: &Scene) -> Picture {
        let stacks = Vec::from_iter(scene.figures.iter().map(|(&rank, it)| (rank, it.stacks())));
        let firsts = stacks.iter().map(|(rank, stacks)| (*rank, &stacks[0][..]));
        let others =
            stacks.iter().flat_map(|(rank, all)| all[1..].iter().map(|it| (*rank, &it[..])));
        let remarks = scene
            .figures
            .iter()
            .filter_map(|(&rank, it)| Some((rank, it.portrait.remark.clone()?)));
        let pending = scene.statements().flat_map(|(rank, figure, statement)| {
            pending_of(scene, figure, statement).into_iter().map(move |text| (rank, text))
        });
        let hosts = merged(scene.figures.iter().map(|(&rank, it)| (rank, it.host.to_string())));
        Picture {
            stacks: branches(firsts.collect()),
            other_threads: branches(others.collect()),
            waits: waiting::lines(&waiting::all(scene, |_| true)),
            pending: merged(pending)
                .map(|(ranks, text)| format!("{}: {text}", ranks.titled()))
                .collect(),
            remarks: merged(remarks).map(|(ranks, text)| Remark { ranks, text }).collect(),
            hosts: hosts.map(|(ranks, host)| (host, ranks.to_string())).collect(),
            silent_hosts: Vec::new(),
        }
    }

    /// As a person reads it.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        draw(&self.stacks, 0, &mut lines);
        lines.extend(self.remarks.iter().map(|it| format!("{}: {}", it.ranks.titled(), it.text)));
        lines.extend(
            self.silent_hosts.iter().map(|host| format!("{host} has not answered in time")),
        );
        let mut others = Vec::new();
        draw(&self.other_threads, 0, &mut others);
        let sections = [
            ("other threads:", others),
            ("waiting:", abridged(self.waits.clone(), MOST_LINES)),
            ("pending messages:", abridged(self.pending.clone(), MOST_LINES)),
        ];
        for (heading, section) in sections.into_iter().filter(|it| !it.1.is_empty()) {
            lines.push(heading.to_owned());
            lines.extend(section.into_iter().map(|line| format!("  {line}")));
        }
        lines
    }
}

/// The ranks of each different thing, in the order of their first.
fn merged<T: Ord>(all: impl Iterator<Item = (RankId, T)>) -> impl Iterator<Item = (RankSet, T)> {
    let mut ranks = BTreeMap::<T, Vec<RankId>>::new();
    all.for_each(|(rank, thing)| ranks.entry(thing).or_default().push(rank));
    let mut sets =
        Vec::from_iter(ranks.into_iter().map(|(thing, it)| (RankSet::from_iter(it), thing)));
    sets.sort();
    sets.into_iter()
}

fn branches(stacks: Vec<(RankId, &[Step])>) -> Vec<Branch> {
    let mut by_step = BTreeMap::<&Step, Vec<_>>::new();
    for (rank, stack) in stacks {
        if let Some((step, rest)) = stack.split_first() {
            by_step.entry(step).or_default().push((rank, rest));
        }
    }
    let branch = |(step, rests): (&Step, Vec<(RankId, &[Step])>)| Branch {
        ranks: rests.iter().map(|it| it.0).collect(),
        step: step.clone(),
        branches: branches(rests),
    };
    let mut all = Vec::from_iter(by_step.into_iter().map(branch));
    all.sort_by(|one, other| one.ranks.cmp(&other.ranks));
    all
}

fn draw(branches: &[Branch], depth: usize, lines: &mut Vec<String>) {
    for Branch { ranks, step, branches } in branches {
        lines.push(format!("{:1$}{2}: {step}", "", 2 * depth, ranks.titled()));
        draw(branches, depth + 1, lines);
    }
}

/// Apart from what the rank's own waits have said.
fn pending_of(scene: &Scene, figure: &Figure, statement: &Statement) -> Vec<String> {
    let awaited =
        statement.waits.iter().flat_map(|wait| &wait.needs).flat_map(|need| &need.message);
    let awaited = Vec::from_iter(awaited);
    let peer = |it: &Message| it.peer.map_or("any rank".to_owned(), |peer| scene.title_of(peer));
    let started = |it: &Message| {
        let place = figure.step_at(it.site).map(|step| format!(", started{}", step.whereabouts()));
        let place = place.unwrap_or_default();
        match it.verb {
            Verb::Send => {
                format!("sending {} with {} to {}{place}", size_of(it), tag_of(it), peer(it))
            }
            _ => format!("receiving {} from {}{place}", tag_of(it), peer(it)),
        }
    };
    let arrived = |it: &Message| {
        format!("{} with {} from {}, not yet received", size_of(it), tag_of(it), peer(it))
    };
    let list =
        |(listed, count): &(Vec<Message>, u64), kind: &str, word: &dyn Fn(&Message) -> String| {
            let own =
                listed.iter().filter(|it| it.traffic == Traffic::Program && !awaited.contains(it));
            let mut texts = Vec::from_iter(own.map(word));
            let is_whole = texts.len() <= MOST_NAMED && listed.len() as u64 == *count;
            texts.truncate(MOST_NAMED);
            let has_repeats = texts.windows(2).any(|pair| pair[0] == pair[1]);
            let total = (!texts.is_empty() && (!is_whole || has_repeats))
                .then(|| format!("{count} {kind} in all"));
            texts.into_iter().chain(total)
        };
    let unfinished = list(&statement.unfinished, "unfinished transfers", &started);
    unfinished.chain(list(&statement.unreceived, "unreceived messages", &arrived)).collect()
}
