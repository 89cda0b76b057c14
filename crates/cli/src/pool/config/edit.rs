//! Lets a person change a definition in their editor.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, IsTerminal};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use muster_pool::Pool;

use super::text::{Checked, read_bytes};
use super::{Form, Manager, PoolFlag};
use crate::shell::print;

#[derive(Args)]
pub struct Edit {
    /// Edit it in this format
    #[arg(long, value_enum, default_value_t)]
    format: Form,

    #[command(flatten)]
    pub pool: PoolFlag,
}

impl Edit {
    pub fn run(self) -> Result<ExitCode> {
        edit_pool(&self.pool.find()?, self.format)
    }
}

pub fn edit_pool(pool: &Pool, form: Form) -> Result<ExitCode> {
    let Manager { current, revision, .. } = Manager::of(pool)?;
    let name = format!("{}.{}", pool.home.name, if form == Form::Toml { "toml" } else { "db" });
    // It calls anew, since the manager may restart or move while a person edits.
    edit(name.as_ref(), current.written_as(form).0.as_bytes(), |checked, _| {
        let stopped = || format!("the pool {} was stopped meanwhile", pool.home.name);
        Manager::of(&Pool::at(pool.home.clone())?.with_context(stopped)?)?
            .apply(checked, Some(revision))
    })
}

/// Opens a private copy of `original` called `name`, and gives a sound change to `save`. The copy
/// stays if it holds a change that was not saved.
pub fn edit(
    name: &Path,
    original: &[u8],
    save: impl FnOnce(&Checked, &[u8]) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let mut builder = tempfile::Builder::new();
    let folder =
        builder.prefix("muster-edit-").permissions(Permissions::from_mode(0o700)).tempdir();
    let folder = folder.context("cannot make a copy to edit; TMPDIR names the folder for it")?;
    let copy = folder.path().join(name);
    std::fs::write(&copy, original).with_context(|| format!("cannot write {}", copy.display()))?;
    let attempt = || loop {
        run_editor(&copy)?;
        let bytes = read_bytes(&copy).context("cannot read the edited copy")?;
        match Checked::new(&bytes) {
            _ if bytes == original => return print(b"nothing changed\n"),
            Ok(checked) => return save(&checked, &bytes),
            Err(error) if wants_to_mend(&error) => {}
            Err(error) => return Err(error),
        }
    };
    attempt().map_err(|error| {
        if !read_bytes(&copy).is_ok_and(|bytes| bytes != original) {
            return error;
        }
        let _ = folder.keep();
        anyhow!("{error:#}\n  your edit is kept in {}", copy.display())
    })
}

fn run_editor(file: &Path) -> Result<()> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let editor = ["VISUAL", "EDITOR"].into_iter().find_map(variable).unwrap_or("vi".into());
    // The variable may hold flags too, as in `code --wait`.
    let line = OsString::from_iter([editor.clone(), r#" "$1""#.into()]);
    let status = Command::new("/bin/sh").arg("-c").arg(line).arg("sh").arg(file).status()?;
    ensure!(status.success(), "the editor {editor:?} failed ({status}); VISUAL or EDITOR names it");
    Ok(())
}

fn wants_to_mend(error: &anyhow::Error) -> bool {
    if !io::stdin().is_terminal() {
        return false;
    }
    eprint!("error: {error:#}\nEdit it again? [Y/n] ");
    let answer = io::stdin().lines().next().and_then(Result::ok);
    answer.is_some_and(|answer| !answer.trim().starts_with(['n', 'N']))
}
