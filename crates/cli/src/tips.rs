//! What was probably meant by a command line that is refused.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

const POOL_FLAGS: [&str; 10] = [
    "--pool",
    "--partition",
    "--only",
    "--exclude",
    "--nodes",
    "--threads",
    "--memory",
    "--gpus",
    "--exclusive",
    "--wait",
];

/// Commands that muster lacks, each with what does their work.
const GUESSES: [(&[&str], &str); 7] = [
    (&["trace"], "muster run --trace FILE PROGRAM"),
    (&["profile"], "muster run --profile FILE PROGRAM"),
    (&["check"], "muster run --check PROGRAM"),
    (&["stop"], "muster down, for a pool; muster kill, for a job"),
    (&["start"], "muster up, for a pool; muster run, for a job"),
    (&["status", "jobs", "list", "ls"], "muster ps, muster queue or muster nodes"),
    (&["exec", "mpiexec", "mpirun"], "muster run -n 4 PROGRAM"),
];
/// Flags of `muster run` that a batch job's script gives to it.
const RUN_FLAGS: [&str; 4] = ["--trace", "--profile", "--check", "--label"];

/// `arguments` start with the program's name.
pub fn add_to(mut error: Error, arguments: &[OsString]) -> Error {
    let words = Vec::from_iter(arguments.iter().skip(1).filter_map(|word| word.to_str()));
    if let Some(tip) = tip(&error, &words) {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn tip(error: &Error, words: &[&str]) -> Option<String> {
    if let Some(command) = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string) {
        let (_, meant) = GUESSES.iter().find(|it| it.0.contains(&&*command))?;
        return Some(format!("try {meant}"));
    }
    let culprit = error.get(ContextKind::InvalidArg)?.to_string();
    match (error.kind(), *words.first()?) {
        (ErrorKind::UnknownArgument, "-n" | "-np") => {
            Some(format!("try muster run {}", words.join(" ")))
        }
        (ErrorKind::UnknownArgument, "run" | "debug" | "submit") if culprit == "--np" => {
            Some("the number of ranks is -n".to_owned())
        }
        (ErrorKind::UnknownArgument, "run" | "debug" | "submit") if culprit == "-N" => {
            Some("the number of ranks is -n, and that of a pool's nodes is --nodes".to_owned())
        }
        (ErrorKind::UnknownArgument, "submit") if RUN_FLAGS.contains(&&*culprit) => {
            Some(format!("put `muster run {culprit} ...` into a script, and submit that"))
        }
        (ErrorKind::UnknownArgument, "up" | "down") if !culprit.starts_with('-') => {
            Some(format!("to name hosts, write --hosts {culprit}; to name a pool, --pool NAME"))
        }
        (ErrorKind::UnknownArgument, "kill") => {
            let signal = words.iter().find(|word| word.starts_with(&culprit))?.strip_prefix('-')?;
            let is_signal = signal.starts_with(|it: char| it.is_ascii_digit() || it.is_uppercase());
            is_signal.then(|| format!("to send that signal, write -s {signal}"))
        }
        (ErrorKind::ArgumentConflict, _) => {
            let both = format!("{culprit} {}", error.get(ContextKind::PriorArg)?);
            let names_hosts =
                |word: &&str| word.starts_with("--hosts") || word.starts_with("--hostfile");
            let is_meant = both.contains("--host")
                && words.iter().any(names_hosts)
                && POOL_FLAGS.iter().any(|flag| both.contains(flag));
            is_meant.then(|| {
                "named hosts are reached with ssh, outside any pool; \
                 --only LIST chooses among a pool's nodes"
                    .to_owned()
            })
        }
        _ => None,
    }
}
