//! Intel's prebuilt benchmarks of nonblocking collectives and of one-sided calls.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::Shell;

use super::job::{Job, Transport};
use super::{Case, Checks};
use crate::peers::Peer;
use crate::system;

pub fn cases(shell: &Shell) -> Result<Vec<Case>> {
    system::install(shell, &[system::FOR_PYPI])?;
    let intel = Peer::Intel.install(shell)?;
    let case = |name: &'static str| {
        let intel = intel.clone();
        let case = Case::new(&format!("imb/{name}"), 3, move |job| run(job, &intel, name));
        Case { sample: Some(Transport::Memory), ..case }
    };
    Ok(["IMB-NBC", "IMB-RMA"].map(case).into())
}

fn run(job: &Job, intel: &Path, name: &str) -> Result<Checks> {
    let mut muster = job.muster_run("muster");
    muster.arg(intel.join("bin").join(name)).args(["-msglog", "0:18", "-iter", "4"]);
    let finished = job.finish_on_muster(&mut muster)?;
    let report = &finished.stdout;
    ensure!(finished.status.success() && report.contains("entering MPI_Finalize"), "{finished}");

    let list = report.lines().skip_while(|line| !line.contains("List of Benchmarks to run"));
    let names = list.skip(1).take_while(|line| !line.starts_with("#--"));
    let names = names.filter_map(|line| line.strip_prefix("# ")).map(str::trim);
    // Some names are followed by a sentence about them.
    let names = Vec::from_iter(names.filter(|name| !name.is_empty() && !name.contains(' ')));
    let has_run = |name| report.lines().any(|line| line.trim() == format!("# Benchmarking {name}"));
    ensure!(!names.is_empty() && names.iter().all(has_run), "some did not run: {finished}");
    Ok(Checks { passed: names.len() as u32, skipped: 0 })
}
