//! The table of settings, for people.

use super::table::{Effect, SETTINGS, Setting};

const USAGE: &str = "\
Usage: poe [-h] [PROGRAM] [ARGS and FLAGS...]

Runs a parallel job as IBM's POE did. With no PROGRAM, it reads commands from
MP_CMDFILE or standard input. Hosts come from ./host.list, from an enclosing
Slurm allocation, from a pool that is up, or are this machine. Each flag takes
a value, and beats its variable. `man muster-poe` has more, and `man muster-pse`
has -peers, -on and the other flags of Digital's PSE, which work here too.
";

/// What `poe -h` prints.
pub fn help() -> String {
    let (mut text, mut idle) = (USAGE.to_owned(), String::new());
    for setting in SETTINGS {
        let names = [flags(setting, ""), setting.variable.to_owned()].join(" ");
        let head = format!("  {}: {}\n", names.trim(), setting.values);
        match setting.effect {
            Effect::Does(what) => text += &format!("\n{head}      {what}"),
            _ => idle += &head,
        }
    }
    format!("{text}\n\nThese are checked, and have no effect:\n\n{idle}")
}

/// The manual's tables, in Markdown: the settings that work, that warn, and that are not needed.
pub fn tables() -> [String; 3] {
    let mut tables = ["what it does", "why it does nothing", "why it does nothing"]
        .map(|last| format!("| variable | flag | values | {last} |\n|---|---|---|---|\n"));
    for setting in SETTINGS {
        let (table, text) = match setting.effect {
            Effect::Does(what) => (0, what),
            Effect::Lacking(reason, _) => (1, reason),
            Effect::Needless(reason) => (2, reason),
        };
        let (variable, flags, values) = (setting.variable, flags(setting, "`"), setting.values);
        tables[table] += &format!("| `{variable}` | {flags} | {values} | {text} |\n");
    }
    tables
}

fn flags(setting: &Setting, quote: &str) -> String {
    let flags: Vec<_> = setting.flags.iter().map(|flag| format!("{quote}-{flag}{quote}")).collect();
    flags.join(" ")
}
