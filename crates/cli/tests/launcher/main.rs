//! The launcher's promises, checked through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod binding;
mod cleanup;
mod doctor;
mod failures;
mod input;
mod mpiexec;
mod names;
mod offers;
mod output;
mod processes;
mod signals;
mod spawning;
mod starting;
mod terminal;

use std::process::Command;

use support::{binary, command, muster};

/// `muster run` with these flags. It claims no cores, which the tests of binding wait for.
fn run(flags: &str) -> Command {
    let mut run = muster();
    run.args(["run", "--bind", "none"]).args(flags.split_whitespace());
    run
}

/// The same, with every rank running `script`.
fn run_script(flags: &str, script: &str) -> Command {
    let mut run = run(flags);
    run.args(["sh", "-c", script]);
    run
}

/// A shell that runs `script`, in which `$RUN` is [`run`]'s command.
fn in_shell(script: &str) -> Command {
    let mut shell = command("sh");
    let script = script.replace("$RUN", r#""$MUSTER" run --bind none"#);
    shell.args(["-c", &script, "sh"]).env("MUSTER", binary());
    shell
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
