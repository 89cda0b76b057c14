//! What a task's nodes do before and after its script, as its user.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};
use muster_batch::Text;
use muster_files::{Unpacker, Workspace};
use muster_pool::{Pool, STAGE_VARIABLE, Stage, results_folder};
use muster_tree::{Event, Link, Tree};

use crate::batch::queue::PoolQueue;
use crate::enclosure::Enclosure;
use crate::hosts::HostFlags;
use crate::services::Service;

/// Fills one node's copy, unless another node has made it in a folder that they share.
struct Arrival(Option<(Workspace, Unpacker)>);

impl Arrival {
    fn begin(stage: &Stage, node: &str) -> Result<Arrival> {
        let workspace = Workspace::make(stage.workspace.as_os_str().as_ref(), node)?;
        let open = |it: Workspace| Unpacker::new(&it.files()).map(|unpacker| (it, unpacker));
        Ok(Arrival(workspace.map(open).transpose()?))
    }

    fn take(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.0.iter_mut().try_for_each(|(_, unpacker)| unpacker.take(bytes))?)
    }

    fn finish(self) -> Result<()> {
        let Some((workspace, unpacker)) = self.0 else { return Ok(()) };
        unpacker.finish()?;
        Ok(workspace.seal()?)
    }
}

/// Fills the copies, and then becomes the program in `words`.
pub fn stage_in(words: &[OsString]) -> Result<ExitCode> {
    let (stage, (program, arguments)) =
        (Stage::given()?, words.split_first().context("no program is named")?);
    fill_copies(&stage).context("cannot bring the job's files")?;
    let start = Path::new(stage.start.as_os_str());
    std::env::set_current_dir(start)
        .with_context(|| format!("cannot enter {}", start.display()))?;
    let mut command = Command::new(program);
    command.args(arguments).env_remove(STAGE_VARIABLE);
    if let Some(path) = stage.input.as_ref().map(|it| it.as_os_str()) {
        command.stdin(File::open(path).with_context(|| format!("cannot open {}", path.display()))?);
    }
    let cause = command.exec();
    eprintln!("error: cannot run {}: {cause}", program.display());
    Ok(muster_job::status::of_unstarted(&cause).into())
}

fn fill_copies(stage: &Stage) -> Result<()> {
    let here = || format!("on {}", stage.first_node);
    let mut own = Arrival::begin(stage, &stage.first_node).with_context(here)?;
    let mut others = reach_others(stage)?;
    let mut queue = PoolQueue::new(Pool::at(stage.home())?.context("the pool has been stopped")?);
    let mut offset = 0;
    while offset < stage.staging.archive_bytes {
        let piece = queue.archive(stage.task.job, offset)?;
        ensure!(!piece.is_empty(), "the manager's copy is cut short");
        offset += piece.len() as u64;
        if let Some(tree) = &mut others {
            tree.broadcast(&piece);
            match tree.wait_for_room::<Result<(), String>>()? {
                Some(Event::Answer(host, said)) => {
                    bail!("on {}: {}", tree.name(host), said.err().unwrap_or_default())
                }
                Some(Event::Lost(_, loss)) => return Err(loss.into()),
                None => {}
            }
        }
        own.take(&piece).with_context(here)?;
    }
    own.finish().with_context(here)?;
    let Some(mut tree) = others else { return Ok(()) };
    tree.broadcast(&Vec::<u8>::new());
    for (host, said) in tree.gather::<Result<(), String>>()?.into_iter().enumerate() {
        said.map_err(|cause| anyhow!("on {}: {cause}", tree.name(host)))?;
    }
    Ok(())
}

fn reach_others(stage: &Stage) -> Result<Option<Tree>> {
    let enclosure = Enclosure::find()?.context("the job has no nodes")?;
    let machines = enclosure.ranks(&Default::default())?.machines;
    let others = Vec::from_iter(1..machines.names().len());
    if others.is_empty() {
        return Ok(None);
    }
    let mut tree = machines.later(&others).grow(&HostFlags::default().settings()?)?;
    tree.broadcast(&Service::Inputs);
    tree.broadcast(&(serde_json::to_string(stage)?, &machines.names()[1..]));
    Ok(Some(tree))
}

/// Another node's side of that. It answers once: at the end, or at its first failure.
pub fn serve(link: &mut Link) -> Result<()> {
    let (stage, names): (String, Vec<String>) = link.receive()?;
    let mut attempt = || {
        let mut arrival = Arrival::begin(&serde_json::from_str(&stage)?, &names[link.host()])?;
        loop {
            match link.receive::<Vec<u8>>()? {
                piece if piece.is_empty() => return arrival.finish(),
                piece => arrival.take(&piece)?,
            }
        }
    };
    let outcome = attempt().map_err(|error| format!("{error:#}"));
    link.send(&outcome)?;
    // The rest of the pieces are not to be taken for requests.
    while outcome.is_err() && link.receive::<Vec<u8>>().is_ok() {}
    Ok(())
}

/// Keeps what the task has written on this node, and removes the rest of its copy.
pub fn stage_out(arguments: &[OsString]) -> Result<ExitCode> {
    let (stage, [node, data]) = (Stage::given()?, arguments) else {
        bail!("only a pool starts this")
    };
    let (node, start) = (node.to_string_lossy(), Path::new(stage.start.as_os_str()));
    let Some(workspace) = Workspace::find(stage.workspace.as_os_str().as_ref(), &node) else {
        return Ok(ExitCode::SUCCESS);
    };
    let patterns = stage.staging.kept.iter().map(|it| Path::new(it.as_os_str()));
    workspace.keep_only(&Vec::from_iter(patterns));
    let is_here = |log: &Text| node == stage.first_node && Path::new(log.as_os_str()).is_file();
    for (log, name) in stage.logs.iter().filter(|(log, _)| is_here(log)) {
        let path = start.join(name.as_os_str());
        // `muster logs` has it in any case.
        let _ = fs::create_dir_all(path.with_file_name(""));
        let _ = fs::remove_file(&path);
        let _ = fs::copy(log.as_os_str(), &path);
    }
    let results =
        results_folder(data.as_ref(), &stage.pool, (stage.task, stage.staging.token), &node);
    workspace.move_to(&results)?;
    Ok(ExitCode::SUCCESS)
}
