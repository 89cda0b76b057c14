//! A parallel write and read back, on Debian's HDF5 as it was built for MPICH.

use std::process::Command;

use anyhow::{Result, ensure};
use xshell::Shell;

use super::job::{Finished, Job, Transport};
use super::{Case, Checks};
use crate::{system, workspace};

pub fn cases(shell: &Shell) -> Result<Vec<Case>> {
    system::install(shell, &[system::FOR_HDF5])?;
    let runs = [(1, None), (3, Some(Transport::Tcp)), (4, Some(Transport::Memory))];
    Ok(runs.map(|(ranks, sample)| Case { sample, ..Case::new("hdf5/matrices", ranks, run) }).into())
}

fn run(job: &Job) -> Result<Checks> {
    let program = job.subject.build_once("hdf5", |output| {
        let mut compiler = Command::new("h5pcc.mpich");
        compiler.current_dir(job.folder()).args(["-shlib", "-Wall", "-Wextra", "-Werror"]);
        compiler.arg(workspace::root().join("tests/conformance/hdf5.c"));
        Finished::successfully(compiler.arg("-o").arg(output)).map(drop)
    })?;
    let finished = job.finish_on_muster(job.muster_run("muster").arg(program))?;
    ensure!(finished.status.success() && finished.stdout == "4 matrices read back\n", "{finished}");
    Ok(Checks::default())
}
