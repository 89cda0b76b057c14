//! What can be seen to be wrong before a queue is asked, and how a refusal points at its line.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use muster_batch::{Command, Rejection, Submission, TaskId, Text};
use muster_classic::job_file::Reading;

use crate::table::tamed;

/// Prints the file's warnings, and refuses a job whose files could not be opened.
pub fn check_here(reading: &Reading) -> Result<()> {
    warn(reading, &reading.warnings);
    let Submission { plan, payload } = &reading.submission;
    let index = plan.array.as_ref().and_then(|array| array.indices.first().copied());
    for (step, command) in payload.commands.iter().enumerate() {
        let Err((field, reason)) = check_paths(command, TaskId { index, ..TaskId::default() })
        else {
            continue;
        };
        let refusal = refusal(reading, &Rejection { step, field: field.to_owned(), reason });
        // What it waits for may be about to make the file.
        match plan.steps[step].dependency {
            Some(_) if field == "input" => {}
            Some(_) => eprintln!("warning: {refusal}"),
            None => return Err(refusal),
        }
    }
    Ok(())
}

/// An error names the field at fault.
fn check_paths(command: &Command, task: TaskId) -> Result<(), (&'static str, String)> {
    let folder = PathBuf::from(command.folder.filled(task));
    let lack = |kind: &str, path: &Path| {
        format!("the {kind} folder {} does not exist; make it first", path.display())
    };
    if !folder.is_dir() {
        return Err(("folder", lack("initial", &folder)));
    }
    let resolve = |path: &Option<Text>| Some(folder.join(path.as_ref()?.filled(task)));
    if let Some(input) = resolve(&command.input).filter(|input| !input.exists()) {
        return Err(("input", format!("the input file {} does not exist", input.display())));
    }
    for (field, path) in [("output", &command.output), ("error", &command.error)] {
        let Some(path) = resolve(path) else { continue };
        if path.is_dir() {
            return Err((field, format!("{} is a folder; name a file in it", path.display())));
        }
        if let Some(parent) = path.parent().filter(|parent| !parent.is_dir()) {
            return Err((field, lack(field, parent)));
        }
    }
    Ok(())
}

pub fn warn(reading: &Reading, warnings: &[String]) {
    for warning in warnings {
        let text = match warning.strip_prefix("line ") {
            Some(rest) => format!("{}:{rest}", reading.file_name),
            None => warning.clone(),
        };
        eprintln!("warning: {}", tamed(&text));
    }
}

pub fn refusal(reading: &Reading, Rejection { step, field, reason }: &Rejection) -> Error {
    let (steps, line) = (&reading.submission.plan.steps, reading.line_of(*step, field));
    match steps.get(*step).filter(|_| steps.len() > 1 && line.is_none()) {
        Some(step) => located(&reading.file_name, None, &format!("step {}: {reason}", step.name)),
        None => located(&reading.file_name, line, reason),
    }
}

/// The place and the reason, then the line's text, and then any advice that the reason has.
pub fn located(file: &str, line: Option<(usize, &str)>, reason: &str) -> Error {
    let mut lines = Vec::from_iter(reason.split('\n').map(str::to_owned));
    match line {
        Some((number, text)) => {
            lines[0] = format!("{file}:{number}: {}", lines[0]);
            lines.insert(1, format!("  {number} | {text}"));
        }
        None if file.is_empty() => {}
        None => lines[0] = format!("{file}: {}", lines[0]),
    }
    anyhow!(Vec::from_iter(lines.iter().map(|line| tamed(line))).join("\n"))
}
