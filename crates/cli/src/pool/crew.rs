//! Gets a pool's errands done: here at once, and on other hosts through ssh.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;

use anyhow::{Result, anyhow, ensure};
use muster_job::parse_host_list;
use muster_pool::{Card, Daemon, Errand, Home, Outcome, Task};
use muster_seal::Key;
use muster_tree::{Event, Link, Settings, Tree};

use crate::services::Service;

/// What an errand has led to, or else a message that names the host.
pub type Report = Result<Outcome, String>;

/// Where an errand is run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Here,
    /// What ssh takes as a destination.
    Login(String),
}

impl Place {
    pub fn of_manager(home: &Home, card: &Card) -> Result<Place> {
        let name = &card.manager.name;
        let is_own_name = [muster_pool::own_host_name(), home.host_name()].contains(name);
        let was_alone_here =
            card.is_local && !card.is_up && home.store_file(Daemon::Manager).exists();
        let is_here = home.setup(Daemon::Manager)?.is_some_and(|it| it.name == *name)
            || (card.manager_login.is_none() && (is_own_name || was_alone_here));
        let login = card.manager_login.as_ref().unwrap_or(name);
        Ok(if is_here { Place::Here } else { Place::Login(login.clone()) })
    }

    /// `None` for a node that came with a token, since ssh may not reach it.
    pub fn of_node(home: &Home, name: &str, login: Option<&str>) -> Result<Option<Place>> {
        Ok(match home.setup(Daemon::Node)?.is_some_and(|it| it.name == name) {
            true => Some(Place::Here),
            false => login.map(|login| Place::Login(login.to_owned())),
        })
    }
}

/// Keeps another `muster up` or `down` from working on these files, until the value is dropped.
pub fn lock(home: &Home) -> Result<File> {
    ensure!(
        !home.is_shared || rustix::process::geteuid().is_root(),
        "only root can start, join or stop the shared pool {}",
        home.name
    );
    let notice = "muster: waiting for another command that starts or stops the pool";
    let advice = match home.is_shared {
        true => {
            "a shared pool keeps its files there: make the folder writable, or leave out --shared"
        }
        false => "a pool keeps its files there; MUSTER_HOME names another folder",
    };
    home.lock(|| eprintln!("{notice} {}", home.name))
        .map_err(|error| anyhow!("{error}\n  {advice}"))
}

/// The logins made so far, each of which serves any number of errands.
pub struct Crew {
    home: Home,
    key: Key,
    settings: Settings,
    trees: Vec<Tree>,
    /// Each login's tree, and its position in that.
    seats: HashMap<String, (usize, usize)>,
}

impl Crew {
    pub fn new(home: &Home, key: &Key, settings: Settings) -> Crew {
        let settings = Settings { needs_all: false, ..settings };
        let (home, key) = (home.clone(), key.clone());
        Crew { home, key, settings, trees: Vec::new(), seats: HashMap::new() }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Logs in wherever that has not been tried yet, all at once.
    pub fn reach<'a>(&mut self, places: impl IntoIterator<Item = &'a Place>) -> Result<()> {
        let fresh = places.into_iter().filter_map(|place| match place {
            Place::Login(login) if !self.seats.contains_key(login) => Some(login),
            _ => None,
        });
        // A stored login goes onto ssh's command line, so it must pass as one that was typed.
        let parse = |login: &String| Some((login.clone(), parse_host_list(login).ok()?.pop()?));
        let (logins, hosts): (Vec<_>, Vec<_>) =
            BTreeSet::from_iter(fresh).into_iter().filter_map(parse).unzip();
        if !hosts.is_empty() {
            let tree = self.trees.len();
            self.trees.push(Tree::grow(&hosts, &self.settings)?);
            self.seats.extend(logins.into_iter().zip((0..).map(|host| (tree, host))));
        }
        Ok(())
    }

    /// Why a place that was to be [reached](Self::reach) is of no use.
    pub fn loss(&self, place: &Place) -> Option<String> {
        let Place::Login(login) = place else { return None };
        match self.seats.get(login) {
            Some(&(tree, host)) => self.trees[tree].loss(host).map(ToString::to_string),
            None => Some(format!("cannot reach {login:?}: ssh takes no such name")),
        }
    }

    pub fn run_one(&mut self, place: &Place, task: Task) -> Result<Outcome> {
        self.run(vec![(place.clone(), task)])?.remove(0).map_err(anyhow::Error::msg)
    }

    /// Runs all at once, and reports in the same order.
    pub fn run(&mut self, tasks: Vec<(Place, Task)>) -> Result<Vec<Report>> {
        self.reach(tasks.iter().map(|(place, _)| place))?;
        let mut reports = Vec::from_iter(tasks.iter().map(|(place, _)| self.loss(place).map(Err)));
        let (mut own, mut awaited) = (Vec::new(), vec![HashMap::new(); self.trees.len()]);
        for (position, (place, task)) in tasks.into_iter().enumerate() {
            let (pool, is_shared) = (self.home.name.clone(), self.home.is_shared);
            let errand = Errand { pool, is_shared, key: self.key.clone(), task };
            match place {
                _ if reports[position].is_some() => {}
                Place::Here => own.push((position, errand)),
                Place::Login(login) => {
                    let (tree, host) = self.seats[&login];
                    self.trees[tree].send(host, &Service::Pool);
                    self.trees[tree].send(host, &errand);
                    awaited[tree].entry(host).or_insert_with(Vec::new).push(position);
                }
            }
        }
        self.trees.iter_mut().for_each(Tree::flush);
        for (position, errand) in own {
            reports[position] = Some(errand.run().map_err(|error| error.to_string()));
        }
        for (tree, mut awaited) in self.trees.iter_mut().zip(awaited) {
            while !awaited.is_empty() {
                match tree.next::<Report>()? {
                    Event::Answer(host, report) => {
                        let Some(mut positions) = awaited.remove(&host) else { continue };
                        let report = report.map_err(|it| format!("on {}: {it}", tree.name(host)));
                        reports[positions.remove(0)] = Some(report);
                        awaited.extend((!positions.is_empty()).then_some((host, positions)));
                    }
                    Event::Lost(host, loss) => {
                        for position in awaited.remove(&host).unwrap_or_default() {
                            reports[position] = Some(Err(loss.to_string()));
                        }
                    }
                }
            }
        }
        Ok(reports.into_iter().flatten().collect())
    }
}

/// A host's side.
pub fn serve_errand(link: &mut Link) -> Result<()> {
    let report: Report = link.receive::<Errand>()?.run().map_err(|error| error.to_string());
    Ok(link.send(&report)?)
}
