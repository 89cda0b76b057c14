//! PSE's `psedbedit`: edits a pool's definition in PSE's format, or a database in a file.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use muster_cluster::{Definition, MAX_DEFINITION_BYTES, to_pse};
use muster_pool::Pool;

use super::edit::{edit, edit_pool};
use super::text::read_bytes;
use super::{Form, warn};
use crate::pool::replacement;
use crate::shell::print;

const USAGE: &str = "usage: psedbedit [-farm NAME | FILE]\n  \
    It opens a pool's definition, or FILE, in $VISUAL or $EDITOR, and checks the change.";

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    match arguments {
        [] => edit_pool(&Pool::needed(None)?, Form::Pse),
        [flag, name] if flag == "-farm" => {
            edit_pool(&Pool::needed(Some(&name.to_string_lossy()))?, Form::Pse)
        }
        [flag] if ["-h", "-help", "--help"].iter().any(|it| flag == it) => {
            print(format!("{USAGE}\n").as_bytes())
        }
        [file] if !is_flag(file) => {
            edit_file(file.as_ref()).with_context(|| file.to_string_lossy().into_owned())
        }
        _ => bail!(USAGE),
    }
}

fn edit_file(file: &Path) -> Result<ExitCode> {
    let file = replacement::target(file)?;
    let read = || match read_bytes(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    };
    let before = read()?;
    let original = before.clone().unwrap_or_else(|| to_pse(&Definition::default()).0.into_bytes());
    ensure!(original.len() <= MAX_DEFINITION_BYTES, "it is longer than 1 MiB");
    edit(file.file_name().context("it is not a file")?.as_ref(), &original, |checked, bytes| {
        checked.warnings.iter().for_each(warn);
        ensure!(read()? == before, "someone else has changed it meanwhile");
        replacement::replace(&file, 0o666, |new| {
            if let Ok(old) = fs::metadata(&file) {
                new.set_permissions(old.permissions())?;
            }
            Ok(new.write_all(bytes)?)
        })?;
        Ok(ExitCode::SUCCESS)
    })
}
