//! The `mpi` crate, built against the prefix as a user's dependency, and its own examples.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::job::{Finished, Job};
use super::{Case, Checks};
use crate::{system, workspace};

const MANIFEST: &str = r#"
[package]
name = "user"
edition = "2021"

[dependencies]
mpi = { version = "=0.8.2", features = ["complex", "derive"] }
num-complex = "0.4"

[features]
user-operations = []
default = ["user-operations"]

[lints.rust]
unexpected_cfgs = "allow"

[profile.dev]
debug = false

[workspace]
"#;

pub fn cases(shell: &Shell) -> Result<Vec<Case>> {
    system::install(shell, &[system::FOR_RSMPI])?;
    let project = workspace::target().join("conformance/rsmpi");
    let _inside = shell.push_dir(shell.create_dir(&project)?);
    shell.write_file("Cargo.toml", MANIFEST)?;
    shell.write_file("src/lib.rs", "")?;
    let graph = cmd!(shell, "cargo metadata --quiet --format-version 1").read()?;
    let graph: serde_json::Value = serde_json::from_str(&graph)?;
    let package = graph["packages"].as_array().into_iter().flatten().find(|it| it["name"] == "mpi");
    let manifest =
        package.and_then(|it| it["manifest_path"].as_str()).context("cargo lists no mpi")?;

    let examples = shell.read_dir(Path::new(manifest).with_file_name("examples"))?;
    let case = |example: std::path::PathBuf| {
        let name = example.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let (project, title) = (project.clone(), format!("rsmpi/{name}"));
        Case::new(&title, 4, move |job| run(job, &project, &example, &name))
    };
    Ok(examples.into_iter().map(case).collect())
}

fn run(job: &Job, project: &Path, source: &Path, name: &str) -> Result<Checks> {
    let program = job.subject.build_once(&format!("rsmpi/{name}"), |output| {
        std::fs::create_dir_all(project.join("examples"))?;
        std::fs::copy(source, project.join(format!("examples/{name}.rs")))?;
        let mut shell = Command::new("sh");
        shell.args(["-ec", r#"eval "$("$0" env)"; cargo build --quiet --example "$1""#]);
        shell.arg(&job.subject.binary).arg(name).current_dir(project);
        shell.env("MUSTER_HOME", &job.subject.home).env("CARGO_TARGET_DIR", "target");
        Finished::successfully(&mut shell)?;
        Ok(std::fs::copy(project.join("target/debug/examples").join(name), output).map(drop)?)
    })?;
    let finished = job.finish_on_muster(job.muster_run("auto").arg(program))?;
    ensure!(finished.status.success(), "{finished}");
    Ok(Checks::default())
}
