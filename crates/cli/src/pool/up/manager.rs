//! Gets a pool's manager running.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use muster_pool::{Card, Connection, Home, Pool, Task};
use muster_prefix::Build;

use crate::pool::backup::STORE_MARK;
use crate::pool::crew::{Crew, Place};

const PIECE_BYTES: u64 = 1 << 20;

/// The manager's host checks the rest of it.
pub fn open_backup(path: &Path) -> Result<File> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut start = [0; STORE_MARK.len()];
    let is_store = file.read_exact_at(&mut start, 0).is_ok() && start == *STORE_MARK;
    ensure!(is_store, "{} is not a file that `muster backup` wrote", path.display());
    Ok(file)
}

/// Has the manager run as `card` says, which replaces the `known` one, and calls it.
pub fn establish(
    crew: &mut Crew,
    home: &Home,
    known: &Card,
    card: Card,
    backup: Option<File>,
) -> Result<(Pool, Connection)> {
    let place = Place::of_manager(home, &card)?;
    let pool = Pool { home: home.clone(), card: known.clone() };
    let is_current = card == *known && known.manager_release == Build::own()?.release;
    // Only there can it be seen whether the manager's addresses have changed.
    if is_current
        && backup.is_none()
        && place != Place::Here
        && let Ok(manager) = pool.connect_to_manager()
    {
        return Ok((pool, manager));
    }
    let restores = backup.is_some();
    if let Some(backup) = backup {
        send(crew, &place, backup)?;
    }
    let outcome = crew.run_one(&place, Task::RunManager { card, restores }).map_err(|error| {
        let advice = match known.is_up && !restores {
            true => {
                "if the manager's host is gone, `muster up --manager HOST --restore FILE` moves it"
            }
            false => "the manager was to run there; --manager chooses another host",
        };
        if crew.loss(&place).is_some() { anyhow!("{error}\n  {advice}") } else { error }
    })?;
    home.adopt_card(&outcome.card)?;
    if restores && known.is_up && known.manager.name != outcome.card.manager.name {
        retire(crew, &pool)?;
    }
    let pool = Pool { home: home.clone(), card: outcome.card };
    let manager = pool.connect_to_manager().map_err(|error| {
        let advice = "a firewall may be in the way; --port and --network choose where it listens";
        anyhow!("{}\n  {advice}", error.without_advice())
    })?;
    Ok((pool, manager))
}

fn send(crew: &mut Crew, place: &Place, backup: File) -> Result<()> {
    for offset in (0..backup.metadata()?.len()).step_by(PIECE_BYTES as usize) {
        let mut bytes = Vec::new();
        (&backup).take(PIECE_BYTES).read_to_end(&mut bytes).context("cannot read the backup")?;
        crew.run_one(place, Task::Receive { offset, bytes })?;
    }
    Ok(())
}

/// Ends the manager that `old` had. Its host has usually died, and is then not waited for.
fn retire(crew: &mut Crew, old: &Pool) -> Result<()> {
    let place = Place::of_manager(&old.home, &old.card)?;
    if place == Place::Here || old.connect_to_manager().is_ok() {
        let context = || format!("the old manager on {} still runs", old.card.manager.name);
        crew.run_one(&place, Task::RetireManager).with_context(context)?;
    }
    Ok(())
}
