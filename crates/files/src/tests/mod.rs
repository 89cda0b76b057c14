//! Whole transfers, with threads for hosts and a folder of its own as each one's working folder.

mod copies;
mod hostile;
mod shipping;
mod staging;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use tempfile::TempDir;

use crate::host::serve_controller;
use crate::peers::{Controller, Event, Hosts};
use crate::protocol::{Answer, Ask, Piece};
use crate::{Error, Holdings, Store};

/// Sees each ask on its way, and may change it.
type Tap = Box<dyn FnMut(&mut Ask)>;

struct Lab {
    asks: Vec<Sender<Ask>>,
    answers: Receiver<Event>,
    threads: Vec<JoinHandle<()>>,
    homes: Vec<PathBuf>,
    /// The contents of files that the controller has sent, counting a message to several once.
    sent_bytes: u64,
    tap: Tap,
}

struct Wire(usize, Receiver<Ask>, Sender<Event>);

impl Lab {
    fn new(homes: &[PathBuf]) -> Self {
        Self::with_cache(homes, Store::LIMIT_BYTES)
    }

    fn with_cache(homes: &[PathBuf], limit_bytes: u64) -> Self {
        let (to_controller, answers) = channel();
        let start = |(host, home): (usize, &PathBuf)| {
            fs::create_dir_all(home).unwrap();
            let (to_host, asks) = channel();
            let mut wire = Wire(host, asks, to_controller.clone());
            let store = Store { cache: home.join("cache"), data: home.join("data"), limit_bytes };
            let serve = move || {
                let mut holdings = Holdings::new(Ok(store));
                while serve_controller(&mut wire, &mut holdings).is_ok() {}
            };
            (to_host, std::thread::spawn(serve))
        };
        let (asks, threads) = homes.iter().enumerate().map(start).unzip();
        Self { asks, answers, threads, homes: homes.to_vec(), sent_bytes: 0, tap: Box::new(|_| ()) }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.asks.clear();
        self.threads.drain(..).for_each(|thread| thread.join().unwrap());
    }
}

impl Hosts for Lab {
    fn roll(&self) -> Vec<(String, Option<String>)> {
        ('a'..).take(self.asks.len()).map(|name| (name.to_string(), None)).collect()
    }

    fn send_to(&mut self, hosts: &[usize], ask: &Ask) {
        let mut ask = ask.clone();
        (self.tap)(&mut ask);
        if let Ask::Pieces(pieces) = &ask {
            self.sent_bytes += Piece::tally(pieces).bytes;
        }
        for &host in hosts {
            let mut ask = ask.clone();
            let paths = match &mut ask {
                Ask::Probe(path) => std::slice::from_mut(path),
                Ask::Survey(paths, _) => paths,
                _ => &mut [],
            };
            paths.iter_mut().for_each(|path| path.working_folder = self.homes[host].clone().into());
            self.asks[host].send(ask).unwrap();
        }
    }

    fn next(&mut self) -> Result<Event, Error> {
        Ok(self.answers.recv_timeout(std::time::Duration::from_secs(120)).unwrap())
    }

    fn wait_for_room(&mut self) -> Result<Option<Event>, Error> {
        Ok(self.answers.try_recv().ok())
    }
}

impl Controller for Wire {
    fn host(&self) -> usize {
        self.0
    }

    fn receive(&mut self) -> Result<Ask, Error> {
        self.1.recv().map_err(Error::from_text)
    }

    fn send(&mut self, answer: &Answer) -> Result<(), Error> {
        self.2.send((self.0, Ok(answer.clone()))).map_err(Error::from_text)
    }
}

struct Scratch(TempDir);

impl Scratch {
    /// Holds `files`, each with its text.
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn paths(&self, names: &str) -> Vec<PathBuf> {
        names.split(' ').map(|name| self.path(name)).collect()
    }

    fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        write(&self.path(name), contents);
    }

    /// All beneath a folder on one line: `file=text`, `link>target` and `empty-folder/`.
    fn list(&self, name: impl AsRef<Path>) -> String {
        let top = self.path(name);
        let describe = |(name, found): (PathBuf, fs::Metadata)| {
            let (path, name) = (top.join(&name), name.display());
            match found.file_type() {
                kind if kind.is_dir() => {
                    path.read_dir().unwrap().next().is_none().then(|| format!("{name}/"))
                }
                kind if kind.is_symlink() => {
                    Some(format!("{name}>{}", path.read_link().unwrap().display()))
                }
                _ => Some(format!("{name}={}", fs::read_to_string(path).unwrap())),
            }
        };
        entries(&top).into_iter().filter_map(describe).collect::<Vec<_>>().join(" ")
    }
}

fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

fn entries(top: &Path) -> BTreeMap<PathBuf, fs::Metadata> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap().map(Result::unwrap) {
            let metadata = entry.metadata().unwrap();
            folders.extend(metadata.is_dir().then(|| entry.path()));
            found.insert(entry.path().strip_prefix(top).unwrap().to_owned(), metadata);
        }
    }
    found
}
