//! `muster backup`.

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, ValueHint};
use muster_sched::{Answer, Ask};

use super::{PoolFlag, replacement};

/// How every database of SQLite's starts.
pub const STORE_MARK: &[u8; 16] = b"SQLite format 3\0";
/// Where its header says whether it has a write-ahead log, and whose it is.
const WRITE_VERSION_AT: usize = 18;
const APPLICATION_AT: Range<usize> = 68..72;

#[derive(Args)]
pub struct Backup {
    /// The file to write; only an earlier backup is replaced
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten)]
    pool: PoolFlag,
}

impl Backup {
    pub fn run(self) -> Result<ExitCode> {
        let mut manager = self.pool.find()?.connect_to_manager()?;
        let mut attempt = || {
            let file = replacement::target(&self.file)?;
            ensure!(
                is_expendable(&file)?,
                "it is there already, and is no backup\n  give another name, or remove it first"
            );
            replacement::replace(&file, 0o600, |copy| {
                let mut answer = manager.ask(&Ask::Backup)?;
                while let Answer::Piece(piece) = answer {
                    copy.write_all(&BASE64_STANDARD.decode(piece)?)?;
                    answer = manager.next_answer()?;
                }
                ensure!(matches!(answer, Answer::Done), manager.unexpected());
                Ok(())
            })
        };
        attempt().with_context(|| format!("cannot write {}", self.file.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Whether `file` is missing, empty or a backup. A store that a daemon has used has a log, and is none.
fn is_expendable(file: &Path) -> Result<bool> {
    if !file.exists() {
        return Ok(true);
    }
    let header = muster_agent::read_start(file, APPLICATION_AT.end)?;
    let is_store = header.starts_with(STORE_MARK) && header.get(APPLICATION_AT) == Some(b"must");
    Ok(header.is_empty() || (is_store && header[WRITE_VERSION_AT] == 1))
}
