//! Checks the browser pages, and tests them in Chromium. Only this takes Node.js.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{system, workspace};

pub fn install(shell: &Shell) -> Result<()> {
    system::install(shell, &[system::FOR_PAGES])?;
    let changed =
        |path: &str| workspace::root().join(path).metadata().and_then(|it| it.modified()).ok();
    if changed("node_modules/.package-lock.json") < changed("package-lock.json") {
        cmd!(shell, "npm ci --ignore-scripts --no-audit --no-fund").run()?;
    }
    Ok(())
}

pub fn lint(shell: &Shell) -> Result<()> {
    install(shell)?;
    Ok(cmd!(shell, "npm run --silent lint").run()?)
}

/// Runs the files whose names contain `filter`.
pub fn test(shell: &Shell, filter: Option<&str>) -> Result<()> {
    install(shell)?;
    let muster = workspace::build_for_tests(shell)?;
    let is_chosen = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".test.js") && name.contains(filter.unwrap_or_default())
    };
    let files = shell.read_dir("tests/browser")?.into_iter().filter(|file| is_chosen(file));
    // Cargo puts its build folders on the library path, and they may hold a `libmpi.so`.
    let tests =
        cmd!(shell, "node --test --test-reporter=spec {files...}").env_remove("LD_LIBRARY_PATH");
    Ok(tests.env("MUSTER", muster).run()?)
}
