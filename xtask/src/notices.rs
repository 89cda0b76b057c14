//! The licence notices of the crates that are compiled into the binary and its library.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

const INTRODUCTION: &str = "muster contains Rust's standard library, which is copyright the Rust \
    Project contributors\nand under MIT OR Apache-2.0, and the crates below. Their notices follow \
    the list.\n\n";

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    license: Option<String>,
    authors: Vec<String>,
    manifest_path: PathBuf,
    /// Absent for the workspace's own.
    source: Option<String>,
}

/// One text that lists the crates, and then gives each distinct notice once.
pub fn gather(shell: &Shell, target: &str) -> Result<String> {
    let roots = [
        "--package=muster-cli",
        "--package=muster-abi",
        "--package=muster-recorder",
        "--package=muster-pvm",
        "--package=muster-hpf-abi",
        "--package=muster-sentry",
    ];
    let tree = cmd!(shell, "cargo tree --locked {roots...} --edges=normal,no-proc-macro");
    let linked = tree.args(["--prefix=none", "--target", target]).read()?;
    let metadata = cmd!(shell, "cargo metadata --format-version=1 --filter-platform={target}");
    let metadata: Metadata = serde_json::from_str(&metadata.read()?)?;

    let mut text = INTRODUCTION.to_owned();
    let mut notices = BTreeMap::<String, Vec<&str>>::new();
    for found in metadata.packages.iter().filter(|found| found.source.is_some()) {
        let title = format!("{} v{}", found.name, found.version);
        if !linked.lines().any(|line| line.trim_end_matches(" (*)") == title) {
            continue;
        }
        let licence = found.license.as_ref().with_context(|| format!("{title} has no licence"))?;
        let own = notices_in(found.manifest_path.parent().context("no folder")?)?;
        writeln!(text, "{title}: {licence}")?;
        if own.is_empty() {
            writeln!(text, "  It comes with no notice. Its authors: {}", found.authors.join(", "))?;
        }
        own.into_iter().for_each(|notice| notices.entry(notice).or_default().push(&found.name));
    }
    for (notice, names) in notices {
        writeln!(text, "\n======== {}\n\n{}", names.join(", "), notice.trim_end())?;
    }
    Ok(text)
}

fn notices_in(folder: &Path) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let starts = ["LICEN", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE"];
        if starts.iter().any(|start| name.starts_with(start)) && entry.path().is_file() {
            notices.push(String::from_utf8_lossy(&std::fs::read(entry.path())?).into_owned());
        }
    }
    Ok(notices)
}
