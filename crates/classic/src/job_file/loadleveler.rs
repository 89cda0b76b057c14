//! Makes steps of LoadLeveler's directives.

use std::collections::HashMap;

use muster_batch::{Command, Hold, Notification, ProcessLimit, Step, Text};

use super::expression::{parse_requirement, parse_step_dependency};
use super::lines::Directive;
use super::messages::{Problem, Warnings, choose, is_not};
use super::variables::{Entry, Keywords, unquoted};
use super::{
    MAX_STEPS, Reading, Setting, amounts, environment, keywords, placement, times, within,
};

const MAX_STEP_NAME_BYTES: usize = 255;

pub(super) fn read(
    directives: &[Directive],
    setting: &Setting,
    reading: &mut Reading,
    warnings: &mut Warnings,
) -> Result<(), Problem> {
    let Some(last) = directives.iter().rposition(|it| it.is_queue) else {
        let cause = "the `queue` line is missing: put `# @ queue` below the last directive";
        return Err(Problem { line: None, cause: cause.to_owned() });
    };
    if let Some(late) = directives[last..].iter().find(|it| it.value.is_some()) {
        warnings.add(late.line, "directives below the last `queue` line are ignored");
    }
    let mut keywords = Keywords::new(setting, warnings);
    let mut earlier = HashMap::new();
    for directive in &directives[..=last] {
        if !directive.is_queue {
            enter(directive, &mut keywords)?;
            continue;
        }
        if keywords.step == MAX_STEPS {
            let cause = format!("a job has at most {MAX_STEPS} steps: for more, use an array");
            return Err(Problem::at(directive.line, cause));
        }
        if let Some(name) = keywords.bytes("job_name", "job_name")?.filter(|_| keywords.step == 0) {
            reading.submission.plan.name = Text(unquoted(&name).to_vec());
        }
        let mut step = read_step(&mut keywords, &earlier)?;
        let mut command = read_command(&mut keywords)?;
        placement::read_needs(&mut keywords, &mut step, &mut command)?;
        environment::read(&mut keywords, &mut command)?;
        earlier.insert(step.name.clone(), keywords.step as u32);
        reading.add_step(step, command, std::mem::take(&mut keywords.sources));
        keywords.entries.remove("step_name");
        keywords.entries.remove("dependency");
        keywords.step += 1;
    }
    Ok(())
}

/// Puts a directive in force. An empty value takes a keyword back.
fn enter<'a>(directive: &'a Directive, keywords: &mut Keywords<'a>) -> Result<(), Problem> {
    let (line, keyword) = (directive.line, directive.keyword.as_str());
    if keyword == "queue" {
        return Err(Problem::at(line, "`queue` must stand alone on its line"));
    }
    let Some(value) = directive.value.as_deref().map(<[u8]>::trim_ascii) else {
        if keywords::is_followed(keyword) {
            return Err(Problem::at(line, format!("the = is missing: write {keyword} = value")));
        }
        if !keyword.is_empty() && !keywords.warnings.is_full() {
            let text = keywords::warning(keyword).unwrap_or_default();
            keywords.warnings.add(line, text);
        }
        return Ok(());
    };
    let before = keywords.entries.get(keyword).map(|entry| entry.value);
    if keyword == "job_name" && keywords.step > 0 {
        if before != Some(value) {
            keywords.warnings.add(line, "job_name counts only in the first step");
        }
    } else if value.is_empty() {
        keywords.entries.remove(keyword);
    } else {
        keywords.entries.insert(keyword, Entry { line, step: keywords.step, value });
        let is_new = before.is_none() && !keywords.warnings.is_full();
        if let Some(text) = is_new.then(|| keywords::warning(keyword)).flatten() {
            keywords.warnings.add(line, text);
        }
    }
    Ok(())
}

fn read_step(keywords: &mut Keywords, earlier: &HashMap<String, u32>) -> Result<Step, Problem> {
    let setting = keywords.setting;
    let name = keywords.parsed("step_name", "name", |name| step_name(name, earlier))?;
    if keywords.string("checkpoint", "checkpoint")?.is_some_and(|it| !it.eq_ignore_ascii_case("no"))
    {
        keywords.warn("checkpoint", "checkpoint is ignored: the queue takes no checkpoints");
    }
    let answers = [("yes", true), ("no", false), ("true", true), ("false", false)];
    Ok(Step {
        name: name.unwrap_or_else(|| keywords.step.to_string()),
        class: keywords.string("class", "class")?,
        partition: keywords.string("partition", "partition")?,
        account: keywords.string("account_no", "account")?,
        group: keywords.string("group", "group")?,
        comment: keywords.string("comment", "comment")?,
        layout: placement::read_layout(keywords)?,
        requirements: keywords.parsed("requirements", "requirements", parse_requirement)?,
        preferences: keywords.parsed("preferences", "preferences", parse_requirement)?,
        time_limit: keywords
            .parsed("wall_clock_limit", "time_limit", times::parse_time_limit)?
            .unwrap_or_default(),
        dependency: keywords
            .parsed("dependency", "dependency", |it| parse_step_dependency(it, earlier))?,
        start_at_ms: keywords
            .parsed("startdate", "start_at_ms", |it| times::start(it, setting, setting.today))?,
        hold: keywords.parsed("hold", "hold", hold)?.unwrap_or_default(),
        priority: keywords.parsed("user_priority", "priority", priority)?,
        restart: keywords.parsed("restart", "restart", |it| choose(it, &answers))?.unwrap_or(true),
        notification: Notification {
            address: keywords.string("notify_user", "notify_user")?,
            ..keywords.parsed("notification", "notification", notification)?.unwrap_or_default()
        },
        ..Step::default()
    })
}

fn step_name(name: &str, earlier: &HashMap<String, u32>) -> Result<String, String> {
    let is_plain = name.chars().all(|it| it.is_alphanumeric() || "._-+".contains(it));
    // Numbers are the names of steps that were given none.
    let is_foreign_number = name.parse::<usize>().is_ok_and(|it| it > earlier.len());
    if !is_plain || name.len() > MAX_STEP_NAME_BYTES || is_foreign_number {
        return Err(is_not(name, "a short word of letters, digits, dots, - and _"));
    }
    match earlier.contains_key(name) {
        true => Err(format!("an earlier step is also named {name}")),
        false => Ok(name.to_owned()),
    }
}

fn hold(text: &str) -> Result<Hold, String> {
    let kinds = [("user", (true, false)), ("system", (false, true)), ("usersys", (true, true))];
    choose(text, &kinds).map(|(user, system)| Hold { user, system })
}

fn priority(text: &str) -> Result<u8, String> {
    text.parse().ok().filter(|&it| it <= 100).ok_or_else(|| is_not(text, "a number from 0 to 100"))
}

fn notification(text: &str) -> Result<Notification, String> {
    let kinds = [
        ("always", [true, true, true]),
        ("complete", [false, true, true]),
        ("error", [false, false, true]),
        ("never", [false, false, false]),
        ("start", [true, false, false]),
    ];
    let [on_start, on_success, on_failure] = choose(text, &kinds)?;
    Ok(Notification { on_start, on_success, on_failure, address: None })
}

fn read_command(keywords: &mut Keywords) -> Result<Command, Problem> {
    let folder = keywords.path("initialdir", "folder")?.unwrap_or_default();
    let folder = within(keywords.setting.folder.as_os_str(), &folder.0);
    let arguments =
        shlex::bytes::split(&keywords.bytes("arguments", "arguments")?.unwrap_or_default());
    let arguments =
        arguments.ok_or_else(|| keywords.problem("arguments", "a quote is not closed"))?;
    let output = keywords.path("output", "output")?;
    let error = keywords.path("error", "error")?;
    Ok(Command {
        program: keywords
            .path("executable", "program")?
            .map(|it| within(folder.as_os_str(), &it.0)),
        arguments: arguments.into_iter().map(Text).collect(),
        shell: keywords.path("shell", "shell")?,
        folder,
        input: keywords.path("input", "input")?,
        error: error.or_else(|| output.as_ref().map(|_| "/dev/null".into())),
        output,
        limits: read_limits(keywords)?,
        ..Command::default()
    })
}

fn read_limits(keywords: &mut Keywords) -> Result<Vec<ProcessLimit>, Problem> {
    let mut limits = Vec::new();
    for (keyword, resource) in keywords::PROCESS_LIMITS {
        let amount = |text: &str| match resource {
            "cpu" => times::seconds(text),
            "locks" | "nofile" | "nproc" => amounts::number(text),
            _ => amounts::size(text, "b"),
        };
        let read = |text: &str| {
            Ok((amounts::limits(text, amount)?, text.to_ascii_lowercase().contains("copy")))
        };
        match keywords.parsed(keyword, "limits", read)? {
            Some((_, true)) => keywords.warn(
                keyword,
                format!("{keyword} is ignored: with copy, the node's own limit holds"),
            ),
            Some(((hard, soft), false)) => {
                limits.push(ProcessLimit {
                    resource: resource.to_owned(),
                    hard,
                    soft: soft.or(hard),
                });
            }
            None => {}
        }
    }
    Ok(limits)
}
