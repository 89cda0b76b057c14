//! Brings back what a job wrote in its shipped folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use muster_tree::Tree;

use crate::Error;
use crate::gather::{Layout, Target, survey};
use crate::peers::Hosts;
use crate::protocol::Ask;
use crate::report::Report;
use crate::session::{Observer, Session};
use crate::temporary::Token;

/// In the working folder. Each job gets a numbered folder in it.
pub const FOLDER: &str = "muster-output";

/// What a job wrote.
pub struct Returned {
    /// Where it is now, with a folder for each host, unless no host had any.
    pub folder: Option<PathBuf>,
    /// A host with errors has kept its files.
    pub report: Report,
}

/// Moves what the job wrote to a new folder beneath `home`. The hosts must be serving files.
pub fn collect_written(
    tree: &mut Tree,
    home: &Path,
    observer: Observer,
) -> Result<Returned, Error> {
    collect_from(tree, home, observer)
}

pub fn collect_from(
    hosts: &mut dyn Hosts,
    home: &Path,
    observer: Observer,
) -> Result<Returned, Error> {
    let mut session = Session::new(hosts, observer);
    let totals = survey(&mut session, &Ask::SurveyWritten(Token::new()))?.into_iter();
    let mut senders: Vec<_> = totals.filter_map(|(host, total)| total.map(|_| host)).collect();
    let mut folder = None;
    if !senders.is_empty() {
        let parent = home.join(FOLDER);
        let path = folder.insert(make_numbered(&parent).map_err(Error::writing(&parent))?);
        Target::make(path, Layout::ByHost)?.receive(&mut session, senders.clone())?;
        // The hosts are about to delete the only other copy.
        let synced = fs::File::open(&path).and_then(|folder| Ok(rustix::fs::syncfs(folder)?));
        synced.map_err(Error::writing(path))?;
    }
    senders.retain(|&host| session.report.hosts[host].succeeded());
    session.conclude(&senders, &Ask::Discard)?;
    Ok(Returned { folder, report: session.close() })
}

/// Makes a folder in `parent` whose name is a higher number than any there.
fn make_numbered(parent: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let names = fs::read_dir(parent)?.flatten().map(|entry| entry.file_name());
    let highest = names.filter_map(|name| name.to_str()?.parse::<u32>().ok()).max();
    let mut number = u64::from(highest.unwrap_or(0));
    loop {
        number += 1;
        let folder = parent.join(number.to_string());
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| folder),
        }
    }
}
