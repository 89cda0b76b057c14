//! Makes a job file of a form's fields, and has it checked or queued as `muster submit` would.

use std::ffi::OsStr;

use anyhow::Result;
use muster_classic::job_file::{self, describe};
use muster_pool::Pool;
use serde::{Deserialize, Serialize};

use super::Dashboard;
use crate::batch::Target;
use crate::batch::queue::PoolQueue;
use crate::batch::submit::{check_here, submit_reading};
use crate::settings::Destination;

/// It names a job that has no name, and comes first in messages about a line.
const FILE_NAME: &str = "job";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Form {
    name: String,
    class: String,
    partition: String,
    account: String,
    ranks: String,
    nodes: String,
    threads: String,
    memory: String,
    gpus: String,
    time: String,
    start: String,
    requirements: String,
    folder: String,
    output: String,
    exclusive: bool,
    hold: bool,
    script: String,
}

#[derive(Default, Serialize)]
pub struct Verdict {
    text: String,
    /// With any, nothing was submitted.
    problems: Vec<Problem>,
    warnings: Vec<String>,
    /// How it was read, and whether a pool has seen it, as in `muster submit --dry-run --json`.
    description: Option<String>,
    is_checked: bool,
    id: Option<String>,
}

#[derive(Debug, Serialize)]
struct Problem {
    field: Option<&'static str>,
    line: Option<usize>,
    text: String,
}

/// Each line, with the field that it comes from.
#[derive(Default)]
struct Draft {
    lines: Vec<(Option<&'static str>, String)>,
    problems: Vec<Problem>,
}

impl Draft {
    fn of(form: &Form) -> Draft {
        let mut draft = Draft::default();
        let mut script = form.script.lines().peekable();
        draft.lines.push((
            None,
            script.next_if(|it| it.starts_with("#!")).unwrap_or("#!/bin/sh").to_owned(),
        ));
        draft.add("name", "job_name", &form.name);
        draft.add("class", "class", &form.class);
        draft.add("partition", "partition", &form.partition);
        draft.add("account", "account_no", &form.account);
        draft.add("nodes", "node", &form.nodes);
        draft.add("ranks", "total_tasks", &form.ranks);
        draft.add("threads", "parallel_threads", &form.threads);
        match form.memory.trim() {
            "" => {}
            size if size.contains(['(', ')']) => draft.refuse("memory", "give a size, such as 2gb"),
            size => draft.add("memory", "resources", &format!("ConsumableMemory({size})")),
        }
        draft.add("gpus", "gpus_per_node", &form.gpus);
        draft.add("exclusive", "node_usage", if form.exclusive { "not_shared" } else { "" });
        draft.add("requirements", "requirements", &form.requirements);
        draft.add("time", "wall_clock_limit", &form.time);
        draft.add("start", "startdate", &form.start);
        draft.add("hold", "hold", if form.hold { "user" } else { "" });
        draft.add("folder", "initialdir", &form.folder);
        draft.add("output", "output", &form.output);
        draft.add("output", "error", &form.output);
        draft
            .lines
            .extend(["# @ environment = COPY_ALL", "# @ queue"].map(|it| (None, it.to_owned())));
        let head_length = draft.lines.len();
        draft.lines.extend(script.map(|line| (Some("script"), line.to_owned())));
        if draft.lines[head_length..].iter().all(|it| it.1.trim().is_empty()) {
            draft.refuse("script", "say what the job is to run");
        }
        draft
    }

    /// Adds a directive whose value will be read as it is, or else a problem.
    fn add(&mut self, field: &'static str, keyword: &str, value: &str) {
        let value = value.trim();
        let is_bare = !value.contains(['#', '\\', '"', '\'']);
        let quote = ["\"", "'"].into_iter().find(|it| !value.contains(it));
        match is_bare.then_some("").or(quote) {
            _ if value.is_empty() => {}
            _ if value.contains(char::is_control) => {
                self.refuse(field, "keep it to one line, with no control characters")
            }
            _ if value.contains("$(") && !["output", "folder"].contains(&field) => {
                self.refuse(field, "a job file takes $( for the start of a variable; leave it out");
            }
            None => self.refuse(field, "a job file's value can hold \" or ', but not both"),
            Some(quote) => {
                self.lines.push((Some(field), format!("# @ {keyword} = {quote}{value}{quote}")))
            }
        }
    }

    fn refuse(&mut self, field: &'static str, text: &str) {
        if !self.problems.iter().any(|it| it.field == Some(field)) {
            self.problems.push(Problem { field: Some(field), line: None, text: text.to_owned() });
        }
    }

    fn text(&self) -> String {
        self.lines.iter().map(|(_, line)| format!("{line}\n")).collect()
    }

    fn problem_at(&self, line: Option<usize>, text: String) -> Problem {
        let field = line.and_then(|it| self.lines.get(it.checked_sub(1)?)?.0);
        Problem { field, line, text }
    }

    /// A queue's refusal has its place, its reason, the line itself and then any advice.
    fn problem_of(&self, refusal: &anyhow::Error) -> Problem {
        let text = format!("{refusal:#}");
        let rest = text.strip_prefix(&format!("{FILE_NAME}:")).unwrap_or(&text);
        let placed =
            rest.split_once(": ").and_then(|(line, rest)| Some((line.parse().ok()?, rest)));
        let Some((line, rest)) = placed else {
            return self.problem_at(None, rest.trim().to_owned());
        };
        let parts = rest.lines().enumerate().filter(|it| it.0 != 1).map(|it| it.1.trim());
        self.problem_at(Some(line), Vec::from_iter(parts).join("\n"))
    }
}

impl Dashboard {
    pub(super) fn hand_in(&self, form: &Form, only_check: bool) -> Result<Verdict> {
        let mut draft = Draft::of(form);
        let problems = std::mem::take(&mut draft.problems);
        let mut verdict = Verdict { text: draft.text(), problems, ..Verdict::default() };
        let setting = self.submitter.setting(OsStr::new(FILE_NAME));
        let mut reading = match job_file::read(verdict.text.as_bytes(), &setting) {
            Ok(reading) => reading,
            Err(error) => {
                verdict.problems.push(draft.problem_at(error.line, error.cause));
                return Ok(verdict);
            }
        };
        if reading.submission.plan.steps.len() > 1 {
            let text =
                "the form makes one step; `muster submit` takes a file with several".to_owned();
            verdict.problems.push(Problem { field: Some("script"), line: None, text });
        }
        // They go to the page, and not to the terminal.
        verdict.warnings =
            [&mut reading.warnings, &mut reading.slurm_warnings].map(std::mem::take).concat();
        verdict.description = Some(describe(&reading.submission));
        let only_check = only_check || !verdict.problems.is_empty();
        let pool = Pool::choose(self.pool_name.as_deref())?;
        verdict.is_checked = pool.is_some() || !only_check;
        let outcome = check_here(&reading).and_then(|()| match pool {
            None if only_check => Ok(0),
            Some(pool) if only_check => submit_reading(&mut PoolQueue::new(pool), &reading, true),
            _ => {
                let target = Target { pool: self.pool_name.clone(), to: Some(Destination::Pool) };
                submit_reading(&mut *target.open_or_start()?, &reading, false)
            }
        });
        match outcome {
            Ok(job) => verdict.id = (!only_check).then(|| job.to_string()),
            Err(refusal) => verdict.problems.push(draft.problem_of(&refusal)),
        }
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::submit::Submitter;

    fn named(name: &str) -> Draft {
        Draft::of(&Form { name: name.to_owned(), script: "true".to_owned(), ..Form::default() })
    }

    #[test]
    fn a_name_is_read_back_as_it_was_typed_or_else_refused() {
        let submitter = Submitter::here().unwrap();
        for name in
            ["a # @ class = x", "ends in \\", "'quoted'", "say \"it\"", "# @ queue", "é = <b>"]
        {
            let reading =
                job_file::read(named(name).text().as_bytes(), &submitter.setting("job".as_ref()));
            let reading = reading.unwrap();
            assert_eq!(reading.submission.plan.name.0, name.as_bytes());
            assert_eq!((reading.submission.plan.steps.len(), reading.warnings), (1, vec![]));
        }
        for name in ["a\n# @ class = x", "a\r# @ queue", "a\0", "\"a\" 'b'", "$(home)"] {
            let draft = named(name);
            assert!(matches!(draft.problems[..], [Problem { field: Some("name"), .. }]), "{name}");
            assert_eq!(draft.text(), named("").text());
        }
    }
}
