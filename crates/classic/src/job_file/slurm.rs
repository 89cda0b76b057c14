//! Makes a step of `#SBATCH` lines.

use muster_batch::{
    Attribute, Command, Comparison, Hold, Notification, Requirement, Step, Text, Value,
};

use super::amounts::{count, number, range, size};
use super::environment::{assignment, is_name, own};
use super::expression::parse_constraint;
use super::lines::SlurmLine;
use super::messages::{Problem, Warnings, choose, is_not, printable};
use super::placement::Counts;
use super::slurm_options::Options;
use super::{
    MAX_EXPANDED_BYTES, Reading, Setting, parse_array, parse_dependency, parse_slurm_time,
    parse_start, within,
};

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

pub(super) fn read(
    lines: &[SlurmLine],
    setting: &Setting,
    reading: &mut Reading,
    warnings: &mut Warnings,
) -> Result<(), Problem> {
    let mut options = Options::read(lines, warnings)?;
    let plan = &mut reading.submission.plan;
    if let Some(name) = options.bytes("job-name", "job_name") {
        plan.name = Text(name.to_vec());
    }
    plan.array = options.parsed("array", "array", parse_array)?;
    options
        .drop_forms("dependency", &["singleton", "aftercorr", "afterburstbuffer", "after:", "_"]);
    let mut step = Step {
        name: "0".to_owned(),
        class: options.string("qos", "class"),
        partition: read_partition(&mut options),
        account: options.string("account", "account"),
        comment: options.string("comment", "comment"),
        exclusive: options.bytes("exclusive", "exclusive").is_some(),
        time_limit: options.parsed("time", "time_limit", parse_slurm_time)?.unwrap_or_default(),
        dependency: options.parsed("dependency", "dependency", parse_dependency)?,
        start_at_ms: options.parsed("begin", "start_at_ms", |it| parse_start(it, setting))?,
        hold: Hold { user: options.bytes("hold", "hold").is_some(), system: false },
        restart: options.bytes("requeue", "restart") != Some(b"no"),
        notification: read_notification(&mut options)?,
        ..Step::default()
    };
    let nodes = read_placement(&mut options, &mut step)?;
    read_memory(&mut options, &mut step)?;
    step.gpus = read_gpus(&mut options, nodes)?;

    let names = Names { job: &plan.name.0, user: setting.user, is_array: plan.array.is_some() };
    let index = if names.is_array { format!("_{}", Text::INDEX) } else { String::new() };
    let default_output = Text::from(&format!("slurm-{}{index}.out", Text::JOB));
    let mut command = Command {
        folder: within(
            setting.folder.as_os_str(),
            options.bytes("chdir", "folder").unwrap_or_default(),
        ),
        input: read_path(&mut options, "input", &names)?,
        output: read_path(&mut options, "output", &names)?.or(Some(default_output)),
        error: read_path(&mut options, "error", &names)?,
        ..Command::default()
    };
    let export = options.bytes("export", "variables").unwrap_or(b"ALL");
    follow_export(export, setting, &mut command)
        .map_err(|cause| options.problem("export", &cause))?;
    reading.add_step(step, command, options.sources);
    Ok(())
}

fn read_partition(options: &mut Options) -> Option<String> {
    let list = options.string("partition", "partition")?;
    if list.contains(',') {
        options.warn("partition", "only the first of the list is used");
    }
    list.split(',').next().map(str::to_owned)
}

fn read_notification(options: &mut Options) -> Result<Notification, Problem> {
    let mut wanted = Notification {
        address: options.string("mail-user", "notify_user"),
        ..Notification::default()
    };
    for event in options.string("mail-type", "notification").iter().flat_map(|it| it.split(',')) {
        let others = ["REQUEUE", "TIME_LIMIT", "STAGE_OUT", "ARRAY_TASKS", "INVALID_DEPEND"];
        let upper = event.to_ascii_uppercase();
        if others.iter().any(|it| upper.starts_with(it)) {
            options.warn("mail-type", "only BEGIN, END, FAIL and ALL are followed");
            continue;
        }
        let events = [
            ("ALL", [true, true, true]),
            ("BEGIN", [true, false, false]),
            ("END", [false, true, true]),
            ("FAIL", [false, false, true]),
            ("NONE", [false, false, false]),
        ];
        let [start, success, failure] =
            choose(event, &events).map_err(|it| options.problem("mail-type", &it))?;
        wanted.on_start |= start;
        wanted.on_success |= success;
        wanted.on_failure |= failure;
    }
    Ok(wanted)
}

/// Reads the layout and the conditions on nodes, and gives the fewest nodes.
fn read_placement(options: &mut Options, step: &mut Step) -> Result<u32, Problem> {
    options.drop_forms("constraint", &["[", "*"]);
    options.drop_forms("nodes", &[",", ":"]);
    options.drop_forms("nodelist", &["/"]);
    options.drop_forms("exclude", &["/"]);
    let hosts = |text: &str| muster_job::expand_host_names(text).map_err(|it| it.to_string());
    let machines =
        |comparison, names| Requirement::Test(Attribute::Machine, comparison, Value::Names(names));
    let mut conditions =
        Vec::from_iter(options.parsed("constraint", "requirements", parse_constraint)?);
    let mut counts = Counts {
        total: options.parsed("ntasks", "layout", count)?,
        each: options.parsed("ntasks-per-node", "layout", count)?,
        nodes: options.parsed("nodes", "layout", range)?,
    };
    if let Some(mut names) =
        options.parsed("nodelist", "requirements", hosts)?.filter(|it| !it.is_empty())
    {
        names.sort_unstable();
        names.dedup();
        let listed = (names.len() as u32).min(counts.total.unwrap_or(u32::MAX));
        if counts.nodes.get_or_insert((listed, listed)).0 as usize > names.len() {
            options.warn(
                "nodelist",
                "the job needs more nodes than these, so they are only preferred",
            );
            step.preferences = Some(machines(Comparison::Equal, names));
        } else {
            conditions.push(machines(Comparison::Equal, names));
        }
    }
    let excluded = options.parsed("exclude", "requirements", hosts)?;
    conditions.extend(excluded.map(|names| machines(Comparison::Unequal, names)));
    step.requirements =
        if conditions.len() > 1 { Some(Requirement::All(conditions)) } else { conditions.pop() };
    let line = options.sources.get("layout").copied();
    step.layout = counts.layout().map_err(|cause| Problem { line, cause })?;
    if let Some(warning) = counts.warning() {
        options.warn("nodes", warning);
    }
    step.threads = options.parsed("cpus-per-task", "threads", count)?.filter(|&it| it > 1);
    let filled = counts.total.zip(counts.each).map_or(1, |(total, each)| total.div_ceil(each));
    Ok(counts.nodes.map_or(1, |(least, _)| least).max(filled))
}

fn read_memory(options: &mut Options, step: &mut Step) -> Result<(), Problem> {
    let threads = step.threads.unwrap_or(1).into();
    let of_rank = |text: &str| {
        let bytes = size(text, "m")?.checked_mul(threads).filter(|&it| i64::try_from(it).is_ok());
        bytes.ok_or_else(|| "it is too large a size".to_owned())
    };
    step.memory_bytes =
        options.parsed("mem-per-cpu", "memory_bytes", of_rank)?.filter(|&it| it > 0);
    match options.parsed("mem", "node_memory_bytes", |it| size(it, "m"))? {
        // All of a node's memory leaves none for another job.
        Some(0) => step.exclusive = true,
        Some(bytes) => {
            options.warn("mem-per-cpu", "it is ignored beside --mem");
            (step.memory_bytes, step.node_memory_bytes) = (None, Some(bytes));
        }
        None => {}
    }
    Ok(())
}

/// The GPUs on each of `nodes`.
fn read_gpus(options: &mut Options, nodes: u32) -> Result<u32, Problem> {
    let mut most = 0;
    for option in ["gres", "gpus-per-node", "gpus"] {
        let mut gpus = 0_u32;
        for item in options.string(option, "gpus").iter().flat_map(|it| it.split(',')) {
            let mut parts = item.trim_start_matches("gres/").split(':');
            if option == "gres" && parts.next() != Some("gpu") {
                options.warn(option, "only gpu is counted");
                continue;
            }
            let parts = Vec::from_iter(parts);
            let is_count = |text: &str| text.bytes().all(|it| it.is_ascii_digit() || it == b'-');
            let (model, amount) = match parts[..] {
                [] => (None, "1"),
                [amount] if is_count(amount) => (None, amount),
                [model] => (Some(model), "1"),
                [model, .., amount] => (Some(model), amount),
            };
            if let Some(model) = model {
                options.warn(
                    option,
                    &format!("the model {} is ignored: any GPU may be given", printable(model)),
                );
            }
            gpus = gpus.saturating_add(number(amount).map_err(|it| options.problem(option, &it))?);
        }
        most = most.max(if option == "gpus" { gpus.div_ceil(nodes) } else { gpus });
    }
    Ok(most)
}

/// What a file's name may refer to.
struct Names<'a> {
    job: &'a [u8],
    user: &'a str,
    is_array: bool,
}

fn read_path(
    options: &mut Options,
    option: &'static str,
    names: &Names,
) -> Result<Option<Text>, Problem> {
    let Some(mut rest) = options.bytes(option, option) else { return Ok(None) };
    let mut path = Vec::new();
    while let Some(start) =
        rest.iter().position(|&it| it == b'%').filter(|_| path.len() < MAX_PATH_BYTES)
    {
        path.extend_from_slice(&rest[..start]);
        let width = rest[start + 1..].iter().take_while(|it| it.is_ascii_digit()).count();
        let (pattern, after) = rest[start..].split_at((width + 2).min(rest.len() - start));
        if width > 0 {
            options.warn(option, "numbers are not padded with zeros");
        }
        match pattern.get(width + 1) {
            // Slurm gives each element a number of its own, so their files must differ here too.
            Some(b'j' | b'J') if names.is_array => {
                path.extend([Text::JOB, "_", Text::INDEX].concat().bytes())
            }
            Some(b'j' | b'J' | b'A') => path.extend(Text::JOB.bytes()),
            Some(b'a') => path.extend(Text::INDEX.bytes()),
            Some(b'x') => path.extend_from_slice(names.job),
            Some(b'u') => path.extend(names.user.bytes()),
            Some(b'n' | b't') => path.push(b'0'),
            Some(b's') => path.extend(b"batch"),
            Some(b'%') | None => path.push(b'%'),
            Some(_) => {
                options.warn(option, &format!("{} stays as it is", printable(pattern)));
                path.extend_from_slice(pattern);
            }
        }
        rest = after;
    }
    path.extend_from_slice(rest);
    if path.len() >= MAX_PATH_BYTES {
        return Err(
            options.problem(option, &format!("a path must be shorter than {MAX_PATH_BYTES} bytes"))
        );
    }
    Ok(Some(Text(path)))
}

fn follow_export(list: &[u8], setting: &Setting, command: &mut Command) -> Result<(), String> {
    let (mut quote, mut total_bytes) = (None, 0);
    let separates = |byte: &u8| {
        match (quote, *byte) {
            (None, b'"' | b'\'') => quote = Some(*byte),
            (Some(open), byte) if open == byte => quote = None,
            _ => {}
        }
        quote.is_none() && *byte == b','
    };
    for item in list.split(separates) {
        let (name, value) = match &item.to_ascii_uppercase()[..] {
            b"ALL" => {
                command.copies_environment = true;
                continue;
            }
            b"NONE" | b"NIL" | b"" => continue,
            _ => assignment(item)
                .map_or_else(|| (item, own(item, setting)), |(name, value)| (name, Some(value))),
        };
        if !is_name(name) {
            return Err(is_not(item, "ALL, NONE, NAME or NAME=value"));
        }
        total_bytes += value.map_or(0, <[u8]>::len);
        if total_bytes > MAX_EXPANDED_BYTES {
            return Err(format!("the values come to more than {} MiB", MAX_EXPANDED_BYTES >> 20));
        }
        command.variables.push((Text(name.to_vec()), value.map(|it| Text(it.to_vec()))));
    }
    Ok(())
}
