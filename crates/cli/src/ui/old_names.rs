//! The X programs of POE, PSE and LoadLeveler, each of which opens the page that does its job.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, FromArgMatches, Parser};

use super::Ui;
use crate::table::tamed;
use crate::view::viewer_of;

pub const OLD_NAMES: [&str; 6] = ["vt", "xprofiler", "pmarray", "poestat", "psemon", "xloadl"];

/// muster's own flags that take a value, and the words that stand for them.
const VALUED_FLAGS: [(&str, &str); 3] =
    [("--port", "--port"), ("--pool", "--pool"), ("-farm", "--pool")];
const FILE_FLAGS: [&str; 2] = ["-tracefile", "-tfile"];

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    ui: Ui,
}

/// A command's words, sorted.
#[derive(Default)]
struct Words {
    own: Vec<OsString>,
    files: Vec<OsString>,
    ignored: Vec<OsString>,
}

pub fn run_as(name: &str, arguments: &[OsString]) -> Result<ExitCode> {
    let (page, about) = match name {
        "vt" => ("traces", "Show the trace FILE in a browser, or list your latest"),
        "xprofiler" => {
            ("traces", "Show the call graph of the profile FILE in a browser, or list your latest")
        }
        "pmarray" => ("lights", "Show the marker lights of your running jobs in a browser"),
        "xloadl" => ("queue", "Show the batch queue in a browser"),
        _ => ("nodes", "Show the pool's nodes in a browser"),
    };
    let takes_file = page == "traces";
    let Words { own, mut files, mut ignored } = sorted(arguments, takes_file);
    let usage = format!("{name} [OPTIONS]{}", if takes_file { " [FILE]" } else { "" });
    let command = Flags::command().about(about).override_usage(usage).no_binary_name(true);
    let Flags { ui } = Flags::from_arg_matches(&command.get_matches_from(own))?;
    // Xprofiler took the program first, and then its profiles.
    let file = files.pop();
    ignored.extend(files);
    if !ignored.is_empty() {
        let words = ignored.join(" ".as_ref());
        eprintln!(
            "{name}: this is a page in a browser, so these are ignored: {}",
            tamed(&words.to_string_lossy())
        );
    }
    let Some(file) = file else { return ui.serve(&format!("#page={page}")) };
    let (flag, fragment) = if name == "vt" { ("--trace", "") } else { ("--profile", "#tab=graph") };
    match viewer_of(Path::new(&file)) {
        Ok(viewer) => ui.serving.serve(fragment, &|request| viewer.answer(request)),
        Err(error) => bail!("{error:#}\n  {name} shows what `muster run {flag} FILE` has written"),
    }
}

fn sorted(arguments: &[OsString], takes_file: bool) -> Words {
    let (mut words, mut rest, mut is_after_flag) =
        (Words::default(), arguments.iter().cloned(), false);
    let mut named = None;
    while let Some(word) = rest.next() {
        let text = word.to_string_lossy();
        let may_be_value = std::mem::take(&mut is_after_flag);
        match VALUED_FLAGS.iter().find(|it| it.0 == text) {
            Some((_, flag)) => words.own.extend([flag.into()].into_iter().chain(rest.next())),
            None if text == "-h" || text == "-help" => words.own.push("--help".into()),
            None if text.starts_with("--") => words.own.push(word),
            None if takes_file && FILE_FLAGS.contains(&&*text) => named = rest.next(),
            None if text.starts_with('-') => {
                is_after_flag = true;
                words.ignored.push(word);
            }
            None if takes_file && (!may_be_value || Path::new(&word).is_file()) => {
                words.files.push(word)
            }
            None => words.ignored.push(word),
        }
    }
    words.files.extend(named);
    words
}
