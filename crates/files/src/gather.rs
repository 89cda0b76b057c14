//! The controller's side of `gather`.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use muster_tree::Tree;

use crate::Error;
use crate::peers::Hosts;
use crate::protocol::{Answer, Ask, Checksum, Piece, RemotePath};
use crate::report::{Report, Tally};
use crate::session::{OUT_OF_TURN, Observer, Session};
use crate::sink::{Folder, Sink, Top, Violation, checked};
use crate::temporary::Token;

/// How many hosts send at once. Each has a descriptor open here for each level of its folders.
const HOSTS_AT_ONCE: usize = 16;

/// Where in the target folder a host's files go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Into a folder with the host's name.
    ByHost,
    /// Straight in. Of two unlike files with one name, the earlier host's stays.
    Merged,
}

/// Files and folders on the hosts, and the folder here that they are to go into.
pub struct Gathering {
    /// They may hold wildcards.
    pub sources: Vec<PathBuf>,
    /// What relative sources start from.
    pub working_folder: PathBuf,
    /// It is made if it is missing.
    pub target: PathBuf,
    /// How the hosts' files are kept apart.
    pub layout: Layout,
}

impl Gathering {
    /// Fetches them from the hosts of `tree`, which must be serving files.
    pub fn fetch(&self, tree: &mut Tree, observer: Observer) -> Result<Report, Error> {
        self.fetch_from(tree, observer)
    }

    pub(crate) fn fetch_from(
        &self,
        hosts: &mut dyn Hosts,
        observer: Observer,
    ) -> Result<Report, Error> {
        let mut session = Session::new(hosts, observer);
        let remote = |path: &PathBuf| RemotePath {
            path: path.into(),
            working_folder: self.working_folder.clone().into(),
        };
        let target = Target::make(&self.target, self.layout)?;
        let token = Token::new();
        // A host that shares this folder must not send what has just arrived in it.
        let folders = target.make_host_folders(&mut session);
        let markers: Vec<_> =
            folders.iter().map(|folder| token.mark(folder, self.layout as usize)).collect();
        let sources = self.sources.iter().map(remote).collect();
        let senders = survey(&mut session, &Ask::Survey(sources, token))?;
        drop(markers);
        let found_none = senders.iter().all(|(_, total)| total.is_none());
        target.receive(&mut session, senders.into_iter().map(|(host, _)| host).collect())?;
        if self.layout == Layout::ByHost {
            // Only an empty one goes.
            folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        }
        if found_none && session.report.succeeded() {
            session.report.here.errors.add("no host has anything to gather");
        }
        Ok(session.close())
    }
}

/// Has the hosts find what they will send, and says how much each has.
pub fn survey(session: &mut Session, ask: &Ask) -> Result<Vec<(usize, Option<Tally>)>, Error> {
    let totals = session.ask(&session.working(), ask, |answer| match answer {
        Answer::Surveyed(total) => Some(total),
        _ => None,
    })?;
    totals.values().flatten().for_each(|total| session.progress.total.add(*total));
    Ok(totals.into_iter().collect())
}

/// The folder that hosts send into.
pub struct Target<'a> {
    path: &'a Path,
    folder: Folder,
    layout: Layout,
    /// In a merged folder, who sent each name and with what contents.
    claims: HashMap<PathBuf, (usize, Checksum)>,
}

impl<'a> Target<'a> {
    pub fn make(path: &'a Path, layout: Layout) -> Result<Self, Error> {
        let folder = Folder::make(path).map_err(Error::writing(path))?;
        Ok(Self { path, folder, layout, claims: HashMap::new() })
    }

    fn make_host_folders(&self, session: &mut Session) -> Vec<PathBuf> {
        if self.layout == Layout::Merged {
            return vec![self.path.to_owned()];
        }
        let hosts = session.working().into_iter();
        hosts.filter_map(|host| Some(self.host_folder(session, host)?.1)).collect()
    }

    /// If it cannot be opened, the host fails.
    fn host_folder(&self, session: &mut Session, host: usize) -> Option<(Folder, PathBuf)> {
        if self.layout == Layout::Merged {
            return Some((self.folder.clone(), self.path.to_owned()));
        }
        let name = session.report.hosts[host].host.clone();
        let path = self.path.join(&name);
        let opened = checked(name.as_ref())
            .map_err(Error::from_text)
            .and_then(|name| self.folder.enter(name, 0o777).map_err(Error::writing(&path)));
        let folder = opened.map_err(|error| session.fail(host, &error.to_string())).ok()?;
        Some((folder, path))
    }

    /// Has `senders`, which have made their surveys, send.
    pub fn receive(mut self, session: &mut Session, senders: Vec<usize>) -> Result<(), Error> {
        // One at a time, it is the order of the hosts that settles a clash, and not their speed.
        let at_once = if self.layout == Layout::Merged { 1 } else { HOSTS_AT_ONCE };
        let (mut waiting, mut sinks) = (senders.into_iter(), HashMap::new());
        loop {
            while sinks.len() < at_once
                && let Some(host) = waiting.next()
            {
                if session.is_working(host)
                    && let Some((folder, path)) = self.host_folder(session, host)
                {
                    sinks.insert(host, Sink::new(folder, &path, Top::Inside));
                    session.tell(&[host], &Ask::Send);
                }
            }
            if sinks.is_empty() {
                return Ok(());
            }
            let (host, answer) = session.next()?;
            let Some(mut sink) = sinks.remove(&host) else {
                session.fail(host, OUT_OF_TURN);
                continue;
            };
            let ended = match answer {
                Some(Answer::Pieces(pieces)) => match self.take(session, host, &mut sink, pieces) {
                    Ok(()) => {
                        sinks.insert(host, sink);
                        continue;
                    }
                    Err(violation) => Err(violation.to_string()),
                },
                Some(Answer::Finished(theirs)) => {
                    sink.outcome.append_notes(&theirs);
                    sink.check_whole().map_err(|violation| violation.to_string())
                }
                _ => Err(OUT_OF_TURN.to_owned()),
            };
            session.report.hosts[host].outcome.copied = sink.outcome.copied;
            session.report.hosts[host].outcome.append_notes(&sink.outcome);
            ended.unwrap_or_else(|problem| session.fail(host, &problem));
        }
    }

    fn take(
        &mut self,
        session: &mut Session,
        host: usize,
        sink: &mut Sink,
        pieces: Vec<Piece>,
    ) -> Result<(), Violation> {
        session.advance(Piece::tally(&pieces));
        for piece in pieces {
            let Some((path, rival)) = self.clash(host, sink, &piece) else {
                sink.take(piece)?;
                continue;
            };
            let rival = &session.report.hosts[rival].host;
            let problem = format!("{rival} has another file of this name; leave out --merge");
            sink.outcome.errors.add_about(&path, problem);
            if sink.file_name().is_some() {
                sink.take(Piece::Abandon)?;
            }
        }
        Ok(())
    }

    /// The path and the host of an unlike file that `piece` would replace.
    fn clash(&mut self, host: usize, sink: &Sink, piece: &Piece) -> Option<(PathBuf, usize)> {
        let (name, contents): (&OsStr, Checksum) = match piece {
            _ if self.layout == Layout::ByHost => return None,
            Piece::End(checksum) => (sink.file_name()?, *checksum),
            Piece::Link { name, target, .. } => {
                (name, blake3::derive_key("link", target.as_bytes()))
            }
            _ => return None,
        };
        match self.claims.entry(sink.path_of(name)) {
            Entry::Occupied(claim) if claim.get().1 != contents => {
                Some((claim.key().clone(), claim.get().0))
            }
            claim => {
                claim.or_insert((host, contents));
                None
            }
        }
    }
}
