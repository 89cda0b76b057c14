//! Says in words what each rank waits for.

use std::collections::BTreeMap;

use muster_job::{RankId, RankSet};
use muster_witness::{CommId, Message, Need, State, Statement, Traffic, Verb, Wait};

use crate::scene::{Figure, Scene};

/// Of the things that one call waits for, so many are named.
const MOST_NAMED: usize = 4;
/// Of the ranks at one line that each wait for something else, so many get a line.
const MOST_VARIANTS: usize = 4;

/// One call that has not returned.
pub struct Waiting {
    /// Whose it is.
    pub rank: RankId,
    /// Such as `MPI_Recv at ring.c:14`.
    pub call: String,
    /// Such as `tag 7 from rank 0`, or empty.
    pub object: String,
    /// Those who could do something about it.
    pub awaited: RankSet,
    /// Whether the rank has done its work, and waits only for the others.
    pub is_finished: bool,
}

/// The ranks in each collective, by its communicator, its number and its call's name.
pub type Gatherings<'a> = BTreeMap<(CommId, i32, &'a str), Vec<(RankId, &'a Wait)>>;

pub fn gatherings(scene: &Scene) -> Gatherings<'_> {
    let mut all = Gatherings::new();
    for (rank, _, statement) in scene.statements() {
        for wait in &statement.waits {
            if let Some(it) = &wait.gathering {
                all.entry((it.comm, it.number, &wait.call)).or_default().push((rank, wait));
            }
        }
    }
    all
}

/// Every wait of the chosen ranks.
pub fn all(scene: &Scene, is_chosen: impl Fn(RankId) -> bool) -> Vec<Waiting> {
    let absentees = gatherings(scene).into_iter().map(|(key, it)| (key, absent_from(scene, &it)));
    let (absentees, mut all) = (BTreeMap::from_iter(absentees), Vec::new());
    for (rank, figure, statement) in scene.statements().filter(|it| is_chosen(it.0)) {
        for (position, wait) in statement.waits.iter().enumerate() {
            let absent =
                wait.gathering.as_ref().map(|it| &absentees[&(it.comm, it.number, &*wait.call)]);
            let is_finished = statement.state == State::Finished;
            let (object, awaited) = match absent {
                _ if is_finished => Default::default(),
                Some(absent) if absent.is_empty() => {
                    (String::new(), awaited_by(scene, &wait.needs))
                }
                Some(absent) => (absent.titled(), absent.clone()),
                None => object_of(scene, figure, statement, wait),
            };
            let call = figure.call_of(wait, position == 0);
            all.push(Waiting { rank, call, object, awaited, is_finished });
        }
    }
    all
}

/// Whom the ranks of a collective wait for, apart from each other.
fn absent_from(scene: &Scene, present: &[(RankId, &Wait)]) -> RankSet {
    let ranks = RankSet::from_iter(present.iter().map(|it| it.0));
    let awaited = match present[0].1.gathering.as_ref().filter(|it| it.needs_everyone) {
        Some(gathering) => scene.set_of(&gathering.members),
        None => awaited_by(scene, present.iter().flat_map(|it| &it.1.needs)),
    };
    awaited.iter().filter(|&rank| !ranks.contains(rank)).collect()
}

fn awaited_by<'a>(scene: &Scene, needs: impl IntoIterator<Item = &'a Need>) -> RankSet {
    let sets =
        needs.into_iter().filter_map(|need| match need.message.as_ref().and_then(|it| it.peer) {
            // A PVM task names only itself as one who could help.
            Some(peer) if need.from.as_ref().is_some_and(|from| !from.contains(peer)) => {
                Some(RankSet::from_iter(scene.id_of(peer)))
            }
            _ => need.from.as_ref().map(|from| scene.set_of(from)),
        });
    RankSet::of_runs(sets.flat_map(|set| set.runs().to_vec()))
}

/// A wait's needs, with the library's own in the place of a task's end.
pub fn needs_of<'a>(statement: &'a Statement, wait: &'a Wait) -> impl Iterator<Item = &'a Need> {
    let awaits_task = wait.needs.iter().any(|need| need.message.is_none());
    let background = statement.background.iter().filter(move |_| awaits_task);
    wait.needs.iter().chain(background).filter(|need| need.message.is_some())
}

fn object_of(
    scene: &Scene,
    figure: &Figure,
    statement: &Statement,
    wait: &Wait,
) -> (String, RankSet) {
    // What a rank at work will bring is the least of it.
    let is_at_work = |peer| {
        scene
            .id_of(peer)
            .and_then(|id| scene.statement(id))
            .is_none_or(|it| it.state == State::Free)
    };
    let mut needs = Vec::from_iter(needs_of(statement, wait));
    needs.sort_by_key(|need| need.message.as_ref().and_then(|it| it.peer).is_some_and(is_at_work));
    let mut things = Vec::from_iter(needs.into_iter().filter_map(|need| {
        let message = need.message.as_ref()?;
        let origin = figure.step_at(message.site).filter(|_| message.site != wait.site);
        let origin = origin.map(|step| format!(" (started{})", step.whereabouts()));
        let others = need.from.as_ref().filter(|from| from.iter().any(|it| it != statement.own));
        let among = others.map(|from| scene.set_of(from)).unwrap_or_default();
        Some(lacking(scene, message, &among) + &origin.unwrap_or_default())
    }));
    things.dedup();
    if things.len() > MOST_NAMED {
        things.splice(MOST_NAMED - 1.., ["others".to_owned()]);
    }
    let object = things.join(if wait.needs_all { " and " } else { " or " });
    (object, awaited_by(scene, needs_of(statement, wait)))
}

pub fn tag_of(message: &Message) -> String {
    message.tag.map_or("any tag".to_owned(), |tag| format!("tag {tag}"))
}

pub fn size_of(message: &Message) -> String {
    format!("{} byte{}", message.bytes, if message.bytes == 1 { "" } else { "s" })
}

/// What follows "waits for". `among` is whom a wildcard stands for, if that is known.
pub fn lacking(scene: &Scene, message: &Message, among: &RankSet) -> String {
    let peer = match message.peer {
        Some(peer) => scene.title_of(peer),
        None if among.is_empty() => "any rank".to_owned(),
        None => format!("any of {}", among.titled()),
    };
    match (message.traffic, message.verb) {
        (Traffic::Program, Verb::Send) => {
            format!("{peer} to receive {} with {}", size_of(message), tag_of(message))
        }
        (Traffic::Program, _) => format!("{} from {peer}", tag_of(message)),
        (Traffic::Collective, _) => format!("{peer} to do its part of a collective"),
        (Traffic::Library, _) => peer,
    }
}

/// One line for all who wait alike, in the order of their first ranks.
pub fn lines(waitings: &[Waiting]) -> Vec<String> {
    let mut by_call = BTreeMap::<_, BTreeMap<&str, Vec<RankId>>>::new();
    for it in waitings {
        let variants = by_call.entry((&it.call, it.is_finished)).or_default();
        variants.entry(&it.object).or_default().push(it.rank);
    }
    let mut lines = Vec::new();
    for ((call, is_finished), variants) in by_call {
        let set =
            |(object, ranks): (&str, Vec<RankId>)| (RankSet::from_iter(ranks), object.to_owned());
        let mut variants = Vec::from_iter(variants.into_iter().map(set));
        variants.sort();
        if variants.len() > MOST_VARIANTS {
            let rest = variants.split_off(MOST_VARIANTS - 1);
            variants.push((
                rest.iter().flat_map(|it| it.0.iter()).collect(),
                "other ranks or tags".to_owned(),
            ));
        }
        for (ranks, object) in variants {
            let verb = match (is_finished, ranks.len()) {
                (true, 1) => "has finished, and is in",
                (true, _) => "have finished, and are in",
                (false, 1) => "waits in",
                (false, _) => "wait in",
            };
            let joint = if object.is_empty() { "" } else { " for " };
            let line = format!("{} {verb} {call}{joint}{object}", ranks.titled());
            lines.push((ranks, line));
        }
    }
    lines.sort();
    lines.into_iter().map(|(_, line)| line).collect()
}

/// Keeps the first `most` lines, and counts the rest.
pub fn abridged(mut lines: Vec<String>, most: usize) -> Vec<String> {
    if let more @ 2.. = lines.len().saturating_sub(most) {
        lines.splice(most.., [format!("({more} more such lines)")]);
    }
    lines
}
