//! Says how a job was read.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, UNIX_EPOCH};

use muster_batch::{
    Array, Command, Dependency, Layout, NOT_RUN, Outcome, REMOVED, Staging, Step, Submission, Text,
};
use muster_cluster::{counted, shown_bytes};

use super::messages::{escaped, spelled};

/// The end of the year 9999, past which a date cannot be written.
const LAST_MS: u64 = 253_402_300_799_000;

/// A label, and its value if there is one to show.
type Row = (&'static str, Option<String>);

/// What a job asks for, step by step. It shows no value of a variable that was only copied.
pub fn describe(submission: &Submission) -> String {
    let Submission { plan, payload } = submission;
    let copied: HashSet<_> =
        payload.environment.iter().map(|(name, value)| (name, value)).collect();
    let mut description = format!("job {}\n", escaped(&text(&plan.name)));
    let mut add = |heading: Option<&str>, rows: Vec<Row>| {
        description.extend(heading.map(|name| format!("step {}\n", escaped(name))));
        for (label, value) in rows {
            let value = value.filter(|it| !it.is_empty());
            description.extend(value.map(|value| format!("  {label:<14}{}\n", escaped(&value))));
        }
    };
    add(
        None,
        vec![
            ("array", plan.array.as_ref().map(array)),
            ("keeps", payload.staging.as_ref().map(kept)),
            ("#SBATCH", Some(words(&payload.slurm_words))),
        ],
    );
    for (step, command) in plan.steps.iter().zip(&payload.commands) {
        add(Some(&step.name), step_rows(step, &plan.steps));
        add(None, command_rows(command, &copied));
    }
    description
}

fn kept(staging: &Staging) -> String {
    let which = Some(words(&staging.kept)).filter(|it| !it.is_empty()).unwrap_or("all".into());
    format!("{which} of what it writes in its own copy of its files, for `muster fetch`")
}

fn step_rows(step: &Step, steps: &[Step]) -> Vec<Row> {
    let amounts = |all: &BTreeMap<String, u64>| {
        list(all.iter().map(|(name, amount)| format!("{amount} {name}")))
    };
    let chosen =
        |all: &[(bool, &str)]| list(all.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
    let cores = step.threads.map(|it| counted(it, "core"));
    let gpus = (step.gpus > 0).then(|| counted(step.gpus, "GPU"));
    let of_rank = [cores, step.memory_bytes.map(shown_bytes), amounts(&step.resources)];
    let whole = step.exclusive.then(|| "no other job".to_owned());
    let of_node =
        [step.node_memory_bytes.map(shown_bytes), gpus, amounts(&step.node_resources), whole];
    let word = &step.notification;
    let events = chosen(&[
        (word.on_start, "start"),
        (word.on_success, "success"),
        (word.on_failure, "failure"),
    ]);
    let address = word.address.as_deref().unwrap_or("its owner");
    let date = |ms: u64| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(ms.min(LAST_MS)))
    };
    vec![
        ("class", step.class.clone()),
        ("partition", step.partition.clone()),
        ("account", step.account.clone()),
        ("group", step.group.clone()),
        ("comment", step.comment.clone()),
        ("ranks", Some(layout(&step.layout))),
        ("each rank", list(of_rank.into_iter().flatten())),
        ("each node", list(of_node.into_iter().flatten())),
        ("requires", step.requirements.as_ref().map(ToString::to_string)),
        ("prefers", step.preferences.as_ref().map(ToString::to_string)),
        ("time limit", step.time_limit.hard_seconds.map(length)),
        ("soft limit", step.time_limit.soft_seconds.map(length)),
        ("runs if", step.dependency.as_ref().map(|it| dependency(it, steps))),
        ("not before", step.start_at_ms.map(|it| date(it).to_string())),
        (
            "held by",
            chosen(&[(step.hold.user, "its owner"), (step.hold.system, "an administrator")]),
        ),
        ("priority", step.priority.map(|it| it.to_string())),
        ("restart", Some(if step.restart { "yes" } else { "no" }.to_owned())),
        ("notifies", events.map(|events| format!("{address}, of {events}"))),
    ]
}

fn command_rows(command: &Command, copied: &HashSet<(&Text, &Text)>) -> Vec<Row> {
    let variables = command.variables.iter().map(|(name, value)| match value {
        Some(value) if copied.contains(&(name, value)) => format!("{} as it is here", text(name)),
        Some(value) => format!("{}={}", text(name), word(value)),
        None => format!("no {}", text(name)),
    });
    let all = command.copies_environment.then(|| "all that are set here".to_owned());
    let amount = |it: Option<u64>| it.map_or("unlimited".to_owned(), |it| it.to_string());
    let limits = command.limits.iter();
    let limits =
        limits.map(|it| format!("{} {} (soft {})", it.resource, amount(it.hard), amount(it.soft)));
    let or = |path: &Option<Text>, otherwise: &str| {
        Some(path.as_ref().map_or(otherwise.to_owned(), text))
    };
    vec![
        ("runs", or(&command.program, "the script")),
        ("arguments", Some(words(&command.arguments))),
        ("shell", command.shell.as_ref().map(text)),
        ("folder", Some(text(&command.folder))),
        ("input", command.input.as_ref().map(text)),
        ("output", or(&command.output, "kept for `muster logs`")),
        ("error", or(&command.error, "with the output")),
        ("variables", list(all.into_iter().chain(variables))),
        ("limits", list(limits)),
    ]
}

fn list(items: impl Iterator<Item = String>) -> Option<String> {
    Some(Vec::from_iter(items).join(", ")).filter(|it| !it.is_empty())
}

fn text(text: &Text) -> String {
    spelled(&text.0)
}

fn word(word: &Text) -> String {
    let word = text(word);
    if word.is_empty() || word.contains([' ', '\t', '"']) { format!("{word:?}") } else { word }
}

fn words(words: &[Text]) -> String {
    Vec::from_iter(words.iter().map(word)).join(" ")
}

fn length(seconds: u64) -> String {
    let parts = [(seconds / 3600, "hour"), (seconds / 60 % 60, "minute"), (seconds % 60, "second")];
    Vec::from_iter(parts.iter().filter(|it| it.0 > 0).map(|(count, unit)| counted(*count, unit)))
        .join(" ")
}

fn array(Array { indices, most_running }: &Array) -> String {
    let ends =
        indices.first().zip(indices.last()).map(|(first, last)| format!("from {first} to {last}"));
    let parts = [
        Some(counted(indices.len(), "element")),
        ends,
        most_running.map(|it| format!("{it} at a time")),
    ];
    list(parts.into_iter().flatten()).unwrap_or_default()
}

fn layout(layout: &Layout) -> String {
    match *layout {
        Layout::Serial | Layout::Loose { ranks: 1 } => "1".to_owned(),
        Layout::Loose { ranks } => format!("{ranks}, wherever there is room"),
        Layout::Even { ranks, nodes } => format!("{ranks} on {}", counted(nodes, "node")),
        Layout::PerNode { each, least: 1, most: 1 } => format!("{each} on 1 node"),
        Layout::PerNode { each, least, most } if least == most => {
            format!("{each} on each of {least} nodes")
        }
        Layout::PerNode { each, least, most } => {
            format!("{each} on each of {least} to {most} nodes")
        }
        Layout::Blocks { ranks, size } => format!("{ranks}, in blocks of {size}"),
        Layout::Geometry(ref groups) => format!("a node for each group of {groups:?}"),
    }
}

pub(crate) fn dependency(condition: &Dependency, steps: &[Step]) -> String {
    let joined = |parts: &[Dependency], sign| {
        Vec::from_iter(parts.iter().map(|part| format!("({})", dependency(part, steps)))).join(sign)
    };
    match condition {
        Dependency::Step { step, comparison, code } => {
            let name = steps.get(*step as usize).map_or("?", |it| &it.name);
            let code = match *code {
                NOT_RUN => "CC_NOTRUN".to_owned(),
                REMOVED => "CC_REMOVED".to_owned(),
                code => code.to_string(),
            };
            format!("{name} {} {code}", comparison.sign())
        }
        Dependency::Job { job, outcome: Outcome::Succeeded } => format!("job {job} has succeeded"),
        Dependency::Job { job, outcome: Outcome::Failed } => format!("job {job} has failed"),
        Dependency::Job { job, outcome: Outcome::Ended } => format!("job {job} has ended"),
        Dependency::All(parts) => joined(parts, " && "),
        Dependency::Any(parts) => joined(parts, " || "),
    }
}
