//! The flags that say what a job asks for. Each replaces what a file says, in every step.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum, ValueHint, value_parser};
use muster_batch::{
    Array, Dependency, Outcome, Requirement, Step, Submission, TaskId, Text, TimeLimit,
};
use muster_classic::job_file::{
    Counts, Reading, Setting, parse_array, parse_dependency, parse_node_range, parse_requirement,
    parse_start, parse_time_limit,
};

use crate::run::parse_rank_count;
use crate::table::tamed;

#[derive(Args)]
#[command(next_help_heading = "The job (these override a file's lines)")]
pub struct Flags {
    /// Give the job this many ranks
    #[arg(short = 'n', value_name = "N", value_parser = parse_rank_count)]
    ranks: Option<u32>,

    /// Spread the ranks evenly over this many nodes, or take as many as are free of MIN-MAX
    #[arg(long, value_name = "N", value_parser = parse_node_range)]
    nodes: Option<(u32, u32)>,

    /// Put this many ranks on each node
    #[arg(long, value_name = "K", value_parser = parse_rank_count)]
    per_node: Option<u32>,

    /// Give each rank this many slots
    #[arg(long, value_name = "K", value_parser = parse_rank_count)]
    threads: Option<u32>,

    /// Give each rank this much memory, such as 500M or 4G; a job that takes more is killed
    #[arg(long, value_name = "SIZE", value_parser = muster_cluster::parse_bytes)]
    memory: Option<u64>,

    /// Give the job this many GPUs on each of its nodes
    #[arg(long, value_name = "K")]
    gpus: Option<u32>,

    /// Share no node with another job
    #[arg(long)]
    exclusive: bool,

    /// End the job after this time, such as 90s, 2h or 1:30:00 [default: its class's]
    #[arg(long, value_name = "TIME", value_parser = parse_time_limit)]
    time: Option<TimeLimit>,

    /// Put the job in this class; `muster classes` lists them
    #[arg(long, value_name = "NAME")]
    class: Option<String>,

    /// Run it in this partition
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,

    /// Call it this [default: the name of the file or the program]
    #[arg(long, value_name = "NAME")]
    name: Option<OsString>,

    /// Charge its time to this account
    #[arg(long, value_name = "NAME")]
    account: Option<String>,

    /// Run it once for each index, which is in MUSTER_ARRAY_INDEX, and at most K at a time
    #[arg(long, value_name = "A-B[%K]", value_parser = parse_array)]
    array: Option<Array>,

    /// Start only when these jobs have succeeded
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = parse_job)]
    after: Vec<u64>,

    /// Start only when this holds, such as afterany:12 or afternotok:12:13
    #[arg(long, value_name = "LIST", value_parser = parse_dependency)]
    dependency: Option<Dependency>,

    /// Start no earlier than this, such as 22:00, now+1h or 2030-12-31T22:00
    #[arg(long, value_name = "WHEN")]
    start: Option<String>,

    /// Keep it waiting until `muster release`
    #[arg(long)]
    hold: bool,

    /// Give it this place among your own jobs, from 0 to 100, highest first [default: 50]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=100))]
    priority: Option<u8>,

    /// Run it again if a node of it is lost, or with --restart=no do not
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "yes")]
    #[arg(hide_possible_values = true)]
    restart: Option<bool>,

    /// Use only nodes of which this holds, such as 'Feature == "bigmem"'
    #[arg(long, value_name = "EXPR", value_parser = parse_requirement)]
    require: Option<Requirement>,

    /// Use such nodes if they are free
    #[arg(long, value_name = "EXPR", value_parser = parse_requirement)]
    prefer: Option<Requirement>,

    /// Send mail at these events
    #[arg(long, value_name = "EVENT,...", value_delimiter = ',', ignore_case = true)]
    notify: Vec<Event>,

    /// Send that mail here [default: your account]
    #[arg(long, value_name = "ADDRESS")]
    notify_to: Option<String>,

    /// Write the output here, with {job} and {index} filled in [default: kept for `muster logs`]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<OsString>,

    /// Write the errors here [default: with the output]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    error: Option<OsString>,

    /// Read the input from here [default: nothing]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    input: Option<OsString>,
}

#[derive(ValueEnum, Clone, Copy, PartialEq)]
enum Event {
    Start,
    End,
    Success,
    Failure,
    Always,
    Never,
}

impl Flags {
    pub fn apply(&self, reading: &mut Reading, setting: &Setting) -> Result<()> {
        let counts = Counts { nodes: self.nodes, each: self.per_node, total: self.ranks };
        let is_placed = self.nodes.is_some() || self.per_node.or(self.ranks).is_some();
        let layout = is_placed.then(|| counts.layout()).transpose().map_err(Error::msg)?;
        reading.warnings.extend(counts.warning().map(str::to_owned));
        let start = self.start.as_ref().map(|text| parse_start(text, setting));
        let start = start.transpose().map_err(Error::msg).context("--start")?;

        let Submission { plan, payload } = &mut reading.submission;
        let mut replaced = Vec::new();
        macro_rules! replace {
            ($holder:ident: $($field:ident = $given:expr),* $(,)?) => {$(
                if let Some(value) = $given.clone() {
                    $holder.$field = value.into();
                    replaced.push(stringify!($field));
                }
            )*};
        }
        replace!(plan: name = self.name.as_deref().map(marked), array = self.array);
        ensure!(
            plan.array.is_none() || plan.steps.len() == 1,
            "--array takes a job of one step, and this has {}",
            plan.steps.len()
        );
        let path = |given: &Option<OsString>| {
            given.as_ref().map(|path| Text::from(&setting.folder.join(marked(path).as_os_str())))
        };
        for (step, command) in plan.steps.iter_mut().zip(&mut payload.commands) {
            if let Some(old) = self.threads.and(step.threads) {
                // `parallel_threads` has set this too.
                let setting = ("OMP_NUM_THREADS".into(), Some(Text::from(&old.to_string())));
                command.variables.retain(|it| *it != setting);
            }
            replace!(step:
                layout = layout,
                threads = self.threads,
                memory_bytes = self.memory,
                node_memory_bytes = self.memory.map(|_| None::<u64>),
                gpus = self.gpus,
                time_limit = self.time,
                class = self.class,
                partition = self.partition,
                account = self.account,
                start_at_ms = start,
                priority = self.priority,
                restart = self.restart,
                requirements = self.require,
                preferences = self.prefer,
                dependency = self.dependency_of(step),
            );
            (step.exclusive, step.hold.user) =
                (step.exclusive | self.exclusive, step.hold.user | self.hold);
            self.set_notification(step);
            if self.array.is_some() {
                [&mut command.output, &mut command.error].into_iter().flatten().for_each(add_index);
            }
            replace!(command:
                output = path(&self.output),
                error = path(&self.error),
                input = path(&self.input),
            );
        }
        let is_shared = |path: &Text| !has_mark(path, Text::INDEX) && path.0 != b"/dev/null";
        let mut outputs = HashSet::new();
        let overwritten = payload.commands.iter().zip(0..).find_map(|(command, step)| {
            let id = TaskId { job: 0, step: Some(step), index: None };
            let path = command.output.as_ref().filter(|path| path.0 != b"/dev/null")?.filled(id);
            let whole = Path::new(&command.folder.filled(id)).join(&path);
            (!outputs.insert(whole)).then(|| path.to_string_lossy().into_owned())
        });
        let command = &payload.commands[0];
        if plan.array.as_ref().is_some_and(|array| array.indices.len() > 1)
            && command.output.iter().chain(&command.error).any(is_shared)
        {
            let advice = "put {index} in --output and --error";
            reading.warnings.push(format!("the array's elements overwrite one file: {advice}"));
        }
        if let Some(path) = overwritten {
            let (path, advice) = (tamed(&path), "put $(stepid) in its name");
            reading.warnings.push(format!("several steps overwrite {path}: {advice}"));
        }
        replaced.into_iter().for_each(|field| reading.forget_line_of(field));
        Ok(())
    }

    /// The order among a file's own steps stays.
    fn dependency_of(&self, step: &Step) -> Option<Dependency> {
        let after = |&job: &u64| Dependency::Job { job, outcome: Outcome::Succeeded };
        let mut parts = Vec::from_iter(self.after.iter().map(after).chain(self.dependency.clone()));
        parts.first()?;
        let is_on_steps =
            |it: &Dependency| it.leaves().iter().any(|it| matches!(it, Dependency::Step { .. }));
        parts.extend(step.dependency.clone().filter(is_on_steps));
        if parts.len() == 1 { parts.pop() } else { Some(Dependency::All(parts)) }
    }

    fn set_notification(&self, Step { notification, .. }: &mut Step) {
        let wants = |events: &[Event]| {
            self.notify.iter().any(|event| *event == Event::Always || events.contains(event))
        };
        if !self.notify.is_empty() {
            notification.on_start = wants(&[Event::Start]);
            notification.on_success = wants(&[Event::End, Event::Success]);
            notification.on_failure = wants(&[Event::End, Event::Failure]);
        }
        notification.address = self.notify_to.clone().or(notification.address.take());
    }
}

fn parse_job(text: &str) -> Result<u64, &'static str> {
    text.trim()
        .parse()
        .or(Err("expected a whole job's id, such as 17; nothing can wait for one task"))
}

/// With marks in the place of `{job}` and `{index}`.
fn marked(text: &OsStr) -> Text {
    substituted(&substituted(&text.into(), "{job}", Text::JOB), "{index}", Text::INDEX)
}

/// A name that was to tell jobs apart must tell an array's elements apart too.
fn add_index(path: &mut Text) {
    if !has_mark(path, Text::INDEX) {
        *path = substituted(path, Text::JOB, &[Text::JOB, "_", Text::INDEX].concat());
    }
}

fn has_mark(text: &Text, mark: &str) -> bool {
    text.0.windows(mark.len()).any(|window| window == mark.as_bytes())
}

fn substituted(text: &Text, old: &str, new: &str) -> Text {
    let (mut rest, mut result) = (&text.0[..], Vec::new());
    while let [first, others @ ..] = rest {
        let after = rest.strip_prefix(old.as_bytes());
        result.extend_from_slice(after.map_or(std::slice::from_ref(first), |_| new.as_bytes()));
        rest = after.unwrap_or(others);
    }
    Text(result)
}
