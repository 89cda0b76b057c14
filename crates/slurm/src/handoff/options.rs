//! What a step asks for, as sbatch's options. Pure.

use std::os::unix::ffi::OsStrExt;

use muster_batch::{
    Array, Attribute, Comparison, Layout, Requirement, Step, Submission, TaskId, Text, Value,
};

use super::{Class, Names};

const MEBIBYTE: u64 = 1 << 20;

/// Options that contradict or replace each other. If the job file has one, we give none of its kind.
const KINDS: [&[&str]; 14] = [
    &[
        "--nodes",
        "--ntasks",
        "--ntasks-per-node",
        "--tasks-per-node",
        "--ntasks-per-gpu",
        "--mincpus",
        "-N",
        "-n",
    ],
    &["--cpus-per-task", "--cpus-per-gpu", "-c"],
    &["--mem", "--mem-per-cpu", "--mem-per-gpu"],
    &["--gres", "--gpus", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket", "-G"],
    &["--exclusive", "--oversubscribe", "-s"],
    &["--requeue", "--no-requeue"],
    &["--partition", "-p"],
    &["--dependency", "-d"],
    &["--hold", "-H"],
    &["--chdir", "-D"],
    &["--input", "-i"],
    &["--output", "-o"],
    &["--error", "-e"],
    &["--array", "-a"],
];

/// Whether the `words` of a file's `#SBATCH` lines settle what `option` would.
pub fn is_settled(words: &[Text], option: &str) -> bool {
    let alone = [option];
    let kind = KINDS.into_iter().find(|kind| kind.contains(&option)).unwrap_or(&alone);
    words.iter().any(|Text(word)| {
        let name = match word.starts_with(b"--") {
            true => word.split(|&byte| byte == b'=').next(),
            false => word.get(..2),
        };
        kind.iter().any(|option| Some(option.as_bytes()) == name)
    })
}

/// Only administrators may go below 0.
pub fn nice(priority: u8) -> u8 {
    50u8.saturating_sub(priority)
}

/// The options of one step.
#[derive(Default)]
pub struct Options {
    /// Ours, and then the file's own, so that those win.
    pub words: Vec<Text>,
    /// What Slurm has no way to say, as a job file would have it.
    pub left_out: Vec<String>,
}

impl Options {
    pub fn of(submission: &Submission, number: usize, names: &Names, now_ms: u64) -> Options {
        let (plan, theirs) = (&submission.plan, &submission.payload.slurm_words);
        let step = &plan.steps[number];
        let mut options = Options::default();
        // Slurm has to have the name before it gives the number that may be part of it.
        let name =
            String::from_utf8_lossy(&plan.name.0).replace(Text::JOB, "").replace(Text::INDEX, "");
        let name = Some(name.trim_matches(['.', '-', '_'])).filter(|it| !it.is_empty());
        match (name.unwrap_or("muster"), plan.steps.len()) {
            (name, 1) => options.set("--job-name", name),
            (name, _) => options.set("--job-name", format!("{name}.{}", step.name)),
        }
        // The wrapper opens the files: a step that is not run must not empty them.
        options.set("--output", "/dev/null");
        let folder = &submission.payload.commands[number].folder;
        if !folder.0.contains(&0) && !folder.0.contains(&b'\n') {
            let folder = folder.filled(TaskId::default());
            options.words.push(Text([b"--chdir=", folder.as_bytes()].concat()));
        }
        options.set("--array", plan.array.as_ref().map(indices).unwrap_or_default());
        options.names(step, names);
        options.layout(&step.layout, step.threads.unwrap_or(1));
        options.resources(step);
        options.requirements(step);
        options.schedule(step, now_ms);
        options.words.retain(|word| {
            let name = word.as_os_str().to_string_lossy();
            !is_settled(theirs, name.split('=').next().unwrap_or_default())
        });
        options.words.extend(theirs.iter().cloned());
        options
    }

    /// An empty value sets nothing.
    fn set(&mut self, option: &str, value: impl ToString) {
        let value = value.to_string().replace(char::is_control, " ");
        if !value.is_empty() {
            self.words.push(Text::from(&format!("{option}={value}")));
        }
    }

    fn names(&mut self, step: &Step, names: &Names) {
        if let Some(name) = &step.class {
            let same = Class { partition: name.clone(), ..Class::default() };
            let class = names.classes.get(name).unwrap_or(&same);
            self.set("--partition", &class.partition);
            self.set("--qos", &class.qos);
        }
        self.set("--partition", step.partition.as_deref().unwrap_or_default());
        if let Some(name) = &step.account {
            self.set("--account", names.accounts.get(name).unwrap_or(name));
        }
        self.set("--comment", step.comment.as_deref().unwrap_or_default());
    }

    fn layout(&mut self, layout: &Layout, threads: u32) {
        let ranks = layout.least_ranks();
        let nodes = match *layout {
            Layout::Serial | Layout::Loose { .. } => return self.set("--ntasks", ranks),
            Layout::PerNode { each, least, most } => {
                self.set("--nodes", format!("{least}-{most}"));
                return self.set("--ntasks-per-node", each);
            }
            Layout::Even { nodes, .. } => u64::from(nodes),
            Layout::Blocks { size, .. } if size > 1 => ranks.div_ceil(size.into()),
            Layout::Blocks { .. } => return self.set("--ntasks", ranks),
            Layout::Geometry(ref groups) => {
                let is_even = groups.windows(2).all(|pair| pair[0].len() == pair[1].len());
                if !is_even || !groups.iter().flatten().is_sorted() {
                    self.left_out.push("which ranks share a node in task_geometry".into());
                }
                groups.len() as u64
            }
        };
        self.set("--nodes", nodes);
        self.set("--ntasks", ranks);
        let (each, spare) = (ranks / nodes.max(1), ranks % nodes.max(1));
        // Slurm would round the ranks up to fill every node alike.
        match spare {
            0 => self.set("--ntasks-per-node", each),
            _ => self.set("--mincpus", each * u64::from(threads)),
        }
    }

    fn resources(&mut self, step: &Step) {
        step.threads.into_iter().for_each(|threads| self.set("--cpus-per-task", threads));
        let threads = u64::from(step.threads.unwrap_or(1).max(1));
        // To Slurm, no memory means all of it.
        match (step.node_memory_bytes, step.memory_bytes) {
            (Some(bytes), _) => self.set("--mem", format!("{}M", bytes.div_ceil(MEBIBYTE).max(1))),
            (_, Some(bytes)) => {
                self.set(
                    "--mem-per-cpu",
                    format!("{}M", bytes.div_ceil(MEBIBYTE * threads).max(1)),
                );
            }
            _ => {}
        }
        let gpus = (step.gpus > 0).then(|| format!("gpu:{}", step.gpus));
        let others = step.node_resources.iter().map(|(name, count)| format!("{name}:{count}"));
        self.set("--gres", Vec::from_iter(gpus.into_iter().chain(others)).join(","));
        self.left_out.extend(step.resources.iter().map(|(name, count)| format!("{name}({count})")));
        if step.exclusive {
            self.words.push("--exclusive".into());
        }
    }

    fn requirements(&mut self, step: &Step) {
        use Comparison::{AtLeast, Equal, Greater, Unequal};
        let (mut features, mut excluded) = (Vec::new(), Vec::new());
        let mut parts = Vec::from_iter(&step.requirements);
        while let Some(part) = parts.pop() {
            match part {
                Requirement::All(inner) => parts.extend(inner.iter().rev()),
                Requirement::Test(Attribute::Machine, Unequal, Value::Names(names))
                    if are_plain(names) =>
                {
                    excluded.extend(names.iter().cloned());
                }
                // Slurm's list is of nodes that the job must all have, and it may add others.
                Requirement::Test(Attribute::Machine, Equal, Value::Names(names))
                    if are_plain(names) && names.len() == 1 && step.layout.least_ranks() == 1 =>
                {
                    self.set("--nodelist", &names[0]);
                }
                Requirement::Test(Attribute::Pool, Equal, Value::Names(names)) => {
                    self.set("--partition", names.join(","));
                }
                Requirement::Test(Attribute::Disk, AtLeast | Greater, Value::Number(kibibytes)) => {
                    self.set("--tmp", format!("{}M", kibibytes.div_ceil(1024)));
                }
                other => match alternatives(other) {
                    Some(names) => features.push(names),
                    None => self.left_out.push(format!("the requirement {other}")),
                },
            }
        }
        // Slurm reads `a|b&c` from left to right, so the one choice that it can take goes first.
        features.sort_by_key(|names| names.len() == 1);
        let choice_count = features.iter().filter(|names| names.len() > 1).count();
        for names in features.drain(..choice_count.saturating_sub(1)) {
            self.left_out.push(format!("the choice of features {}", names.join(" or ")));
        }
        self.set("--constraint", Vec::from_iter(features.iter().map(|it| it.join("|"))).join("&"));
        self.set("--exclude", excluded.join(","));
        self.left_out.extend(step.preferences.iter().map(|it| format!("the preference {it}")));
    }

    fn schedule(&mut self, step: &Step, now_ms: u64) {
        if let Some(seconds) = step.time_limit.hard_seconds {
            self.set("--time", seconds.div_ceil(60).max(1));
        }
        // Counted from now, it needs no time zone.
        if let Some(start_ms) = step.start_at_ms.filter(|&start_ms| start_ms > now_ms) {
            self.set("--begin", format!("now+{}", (start_ms - now_ms).div_ceil(1000)));
        }
        match step.priority {
            Some(priority @ 51..) => self.left_out.push(format!("user_priority = {priority}")),
            Some(priority @ ..=49) => self.set("--nice", nice(priority)),
            _ => {}
        }
        if step.hold.system {
            self.left_out.push("the system's hold (the job has yours instead)".into());
        }
        self.words.push(if step.restart { "--requeue" } else { "--no-requeue" }.into());
        let word = &step.notification;
        let events =
            [(word.on_start, "BEGIN"), (word.on_success, "END"), (word.on_failure, "FAIL")];
        let events = Vec::from_iter(events.iter().filter(|it| it.0).map(|it| it.1));
        self.set("--mail-type", events.join(","));
        self.set("--mail-user", word.address.as_deref().unwrap_or_default());
    }
}

/// The features of which `requirement` asks for any one, if that is all that it asks.
fn alternatives(requirement: &Requirement) -> Option<Vec<String>> {
    match requirement {
        Requirement::Test(Attribute::Feature, Comparison::Equal, Value::Names(names)) => {
            are_plain(names).then(|| names.clone())
        }
        Requirement::Any(parts) => {
            parts.iter().map(alternatives).collect::<Option<Vec<_>>>().map(|it| it.concat())
        }
        _ => None,
    }
}

/// Whether Slurm would read none as an expression, or as a file of names.
fn are_plain(names: &[String]) -> bool {
    names.concat().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn indices(array: &Array) -> String {
    let runs = array.indices.chunk_by(|&one, &next| next.checked_sub(one) == Some(1));
    let runs = Vec::from_iter(runs.map(|run| format!("{}-{}", run[0], run[run.len() - 1])));
    runs.join(",") + &array.most_running.map(|most| format!("%{most}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use muster_batch::{Command, Payload, Plan};

    use super::*;

    fn options(step: Step, theirs: &[&str], names: &Names) -> (String, Vec<String>) {
        let submission = Submission {
            plan: Plan { name: "a.\0j".into(), steps: vec![step], ..Plan::default() },
            payload: Payload {
                commands: vec![Command { folder: "/w".into(), ..Command::default() }],
                slurm_words: theirs.iter().map(Text::from).collect(),
                ..Payload::default()
            },
        };
        let options = Options::of(&submission, 0, names, 0);
        let words = Vec::from_iter(options.words.iter().map(|it| it.as_os_str().to_str().unwrap()));
        (words.join(" "), options.left_out)
    }

    #[test]
    fn a_step_becomes_options_and_the_files_own_replace_ours_of_their_kind() {
        let test = |attribute, names: &[&str]| {
            let names = Value::Names(names.iter().map(|it| it.to_string()).collect());
            Requirement::Test(attribute, Comparison::Equal, names)
        };
        let step = Step {
            class: Some("long".into()),
            account: Some("old".into()),
            layout: Layout::Even { ranks: 14, nodes: 3 },
            threads: Some(2),
            memory_bytes: Some(1 << 30),
            requirements: Some(Requirement::All(vec![
                test(Attribute::Feature, &["ib"]),
                test(Attribute::Arch, &["R6000"]),
                test(Attribute::Feature, &["a", "b"]),
            ])),
            ..Step::default()
        };
        let names = Names {
            classes: [("long".into(), Class { partition: "cpu".into(), qos: "week".into() })]
                .into(),
            accounts: [("old".into(), "new".into())].into(),
        };
        let (words, left_out) = options(step.clone(), &[], &names);
        let expected = "--job-name=a --output=/dev/null --chdir=/w --partition=cpu --qos=week \
                        --account=new --nodes=3 --ntasks=14 --mincpus=8 --cpus-per-task=2 \
                        --mem-per-cpu=512M --constraint=a|b&ib --no-requeue";
        assert_eq!(words, expected);
        assert_eq!(left_out, [r#"the requirement Arch == "R6000""#]);

        let (words, _) = options(step, &["-N2", "--mem", "1G", "-o", "log"], &Names::default());
        let expected = "--job-name=a --chdir=/w --partition=long --account=old --cpus-per-task=2 \
                        --constraint=a|b&ib --no-requeue -N2 --mem 1G -o log";
        assert_eq!(words, expected);
    }
}
