//! Digital PSE's flags on the command lines of `muster run` and `muster debug`, and gdb's `-ex`.

use std::ffi::OsString;

use anyhow::{Error, Result};
use clap::Args;
use muster_classic::pse::Options;

use crate::debug::Debug;

/// Gives `arguments`, with `muster run`'s own flags in the place of those of PSE before PROGRAM.
pub fn translate(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let is_pses =
        |word: &OsString| Options::default().read_flag(word, Some("tcp".as_ref())) != Ok(0);
    let is_debug = arguments.get(1).is_some_and(|word| word == "debug");
    let is_run = arguments.get(1).is_some_and(|word| word == "run");
    if !(is_debug || is_run && arguments[2..].iter().any(is_pses)) {
        return Ok(arguments);
    }
    let run = Debug::augment_args(clap::Command::new("debug"));
    let takes_next = |word: &OsString| {
        let is_named = |flag: &&clap::Arg| {
            flag.get_long().is_some_and(|long| *word == *format!("--{long}"))
                || flag.get_short().is_some_and(|short| *word == *format!("-{short}"))
        };
        let flag = run.get_arguments().find(is_named);
        let flag = flag.filter(|flag| flag.get_id() != "attach");
        flag.is_some_and(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set())
    };
    let (mut options, mut kept, mut rest) = (Options::default(), Vec::new(), &arguments[2..]);
    while let [word, others @ ..] = rest
        && word.as_encoded_bytes().starts_with(b"-")
        && word != "--"
    {
        let next = others.first().map(OsString::as_os_str);
        let mut count = options.read_flag(word, next).map_err(Error::msg)?;
        if count == 0 {
            let word = if is_debug && word == "-ex" { "--ex".into() } else { word.clone() };
            let is_job = word == "--attach"
                && next.is_some_and(|it| !it.as_encoded_bytes().starts_with(b"-"));
            count = 1 + usize::from(is_job || (next.is_some() && takes_next(&word)));
            kept.push(word);
            kept.extend_from_slice(&rest[1..count]);
        }
        rest = &rest[count..];
    }
    options.warnings().for_each(|warning| eprintln!("warning: {warning}"));
    let command = if options.debugs { "debug".into() } else { arguments[1].clone() };
    Ok([&arguments[..1], &[command], &own_flags(options), &kept, rest].concat())
}

fn own_flags(options: Options) -> Vec<OsString> {
    if options.is_local {
        return vec!["--local".into()];
    }
    let flags = [
        ("-n", options.peers.map(|count| count.to_string())),
        ("--pool", options.farm),
        ("--partition", options.partition),
        ("--on", options.on),
        ("--only", options.only),
        ("--exclude", options.exclude),
        ("--bind", options.binds.then(|| "core".to_owned())),
    ];
    let words = flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?.into()]));
    words.flatten().collect()
}
