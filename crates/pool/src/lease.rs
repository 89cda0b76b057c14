//! The nodes that a command has got from a pool, from asking for them to giving them back.

mod holds;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use muster_job::Host;
use muster_job::status::OWN_FAILURE;
use muster_sched::{Answer, Ask, Demand, Endpoint, JobId, Placement, Reason, Refusal};
use muster_seal::Credential;
use muster_tree::{Settings, Tree};

use crate::bridge::Call;
use crate::{Allocation, Connection, Directory, Error, Pool, bridge, doors, home};
pub(crate) use holds::Holds;

/// How often a run is placed anew because a node turned its ticket down, or a desk went away.
const MAX_PLACINGS: u32 = 20;
/// How long a run that waits leaves between calls, while no desk answers.
const RECALL_PAUSE: Duration = Duration::from_millis(500);
/// How long a run that is over waits for its slots to be free.
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

/// What a run asks for.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Its nodes. The release is filled in.
    pub demand: Demand,
    /// What `muster ps` shows.
    pub command: Vec<String>,
    /// How long it waits if it does not fit. [`Duration::MAX`] is for ever.
    pub wait: Option<Duration>,
    /// How long its machine may be silent before its nodes give it up.
    pub host_timeout: Duration,
}

/// What a person should hear while nodes are being found.
#[derive(Debug)]
pub enum Notice<'a> {
    /// The run waits as this job, for what the text says.
    Waiting(&'a JobId, &'a str),
    /// A node is left out, as the sentence says.
    LeftOut(&'a str),
}

/// Dropping it ends all that runs on its nodes, and frees their slots, unless they are a batch task's.
///
/// A fork of its process can grow trees on its copy, which says nothing on the lines: two speakers
/// would break their encryption.
pub struct Lease {
    /// A visit has none, nor has a run inside a batch task.
    pub job: Option<JobId>,
    /// Each node once, with a slot for each rank that it has room for.
    pub hosts: Vec<Host>,
    /// Where the first one's daemon listens.
    pub first_port: u16,
    /// Positions in `hosts`, each with how many of the next ranks it runs. One may recur.
    pub turns: Vec<(usize, u32)>,
    /// The id of the process that has got it.
    holder: u32,
    tenure: Tenure,
}

/// Who keeps the nodes.
enum Tenure {
    Own(Box<Mutex<Lines>>),
    /// The warden of a batch task does. These lead to its nodes, by their names.
    Borrowed(HashMap<String, Call>),
}

struct Lines {
    desk: Connection,
    holds: Holds,
    nodes: Vec<(Endpoint, Credential)>,
    status: u8,
}

impl Pool {
    /// Gets nodes for a run.
    pub fn lease(&self, request: Request, mut tell: impl FnMut(Notice)) -> Result<Lease, Error> {
        let Request { mut demand, command, wait, host_timeout } = request;
        demand.release = muster_prefix::Build::own()?.release;
        let give_up_at = wait.and_then(|wait| Instant::now().checked_add(wait));
        let (mut placings, mut has_waited, mut kept) = (0, false, None);
        let mut unreached = HashSet::new();
        let may_wait = || wait.is_some() && give_up_at.is_none_or(|time| Instant::now() < time);
        loop {
            let (command, origin) = (command.clone(), home::own_host_name());
            let ask = Ask::Place { demand: demand.clone(), command, origin, waits: wait.is_some() };
            // The manager may have moved since the last try.
            let latest =
                if placings > 0 || has_waited { Pool::at(self.home.clone())? } else { None };
            let connected =
                kept.take().map_or_else(|| latest.as_ref().unwrap_or(self).connect(), Ok);
            let was_reached = connected.is_ok();
            let placed = connected.and_then(|mut desk| {
                Ok((place(&mut desk, &ask, give_up_at, &mut has_waited, &mut tell)?, desk))
            });
            placings += 1;
            let (placement, mut desk) = match placed {
                // A run that has begun to wait outlasts a restart of the manager.
                Err(Error::Unreachable(_))
                    if has_waited
                        && may_wait()
                        && self.home.card()?.is_some_and(|card| card.is_up) =>
                {
                    std::thread::sleep(RECALL_PAUSE);
                    placings = 0;
                    continue;
                }
                Err(Error::Unreachable(_)) if was_reached && placings < MAX_PLACINGS => continue,
                // It needs a node that has not answered, and can wait for that once the desk knows.
                Err(Error::Refused(_))
                    if may_wait()
                        && placings < MAX_PLACINGS
                        && demand.unfit.iter().any(|name| unreached.contains(name)) =>
                {
                    demand.unfit.retain(|name| !unreached.contains(name));
                    std::thread::sleep(RECALL_PAUSE);
                    continue;
                }
                outcome => outcome?,
            };
            let (mut holds, refusals) = Holds::claim(&placement.nodes, host_timeout)?;
            if refusals.is_empty() {
                return Ok(Lease::new(placement, desk, holds));
            }
            let claimed = holds.names();
            holds.release(OWN_FAILURE);
            kept = match desk.ask(&Ask::Withdraw { claimed }) {
                Err(killed @ Error::Refused(_)) => return Err(killed),
                outcome => outcome.is_ok().then_some(desk),
            };
            for (name, refusal) in refusals {
                let sentence = format!("{name} does not take the run: {refusal}");
                match refusal {
                    _ if placings >= MAX_PLACINGS => return Err(Error::Refused(sentence)),
                    Refusal::Stale(_) => std::thread::sleep(Duration::from_millis(placings.into())),
                    Refusal::Unfit(_) => {
                        tell(Notice::LeftOut(&sentence));
                        demand.unfit.push(name);
                    }
                    Refusal::Unreachable(_) => {
                        if unreached.insert(name.clone()) {
                            tell(Notice::LeftOut(&sentence));
                        }
                        demand.unfit.push(name);
                    }
                }
            }
        }
    }

    /// Gets a way onto every node that `request`'s first part allows, without slots, to run no rank.
    pub fn visit(&self, request: Request, mut tell: impl FnMut(Notice)) -> Result<Lease, Error> {
        let release = muster_prefix::Build::own()?.release;
        let mut desk = self.connect()?;
        let ask = Ask::Visit(Demand { release, ..request.demand });
        let Answer::Placed(mut placement) = desk.ask(&ask)? else { return Err(desk.unexpected()) };
        let (holds, refusals) = Holds::claim(&placement.nodes, request.host_timeout)?;
        for (name, refusal) in refusals {
            placement.nodes.retain(|(endpoint, _)| endpoint.name != name);
            placement.left_out.push(format!("{name} cannot be visited: {refusal}"));
        }
        placement.left_out.iter().for_each(|sentence| tell(Notice::LeftOut(sentence)));
        if placement.nodes.is_empty() {
            return Err(Error::Refused("no node is left; `muster nodes` shows why".to_owned()));
        }
        Ok(Lease::new(placement, desk, holds))
    }
}

fn place(
    desk: &mut Connection,
    ask: &Ask,
    give_up_at: Option<Instant>,
    has_waited: &mut bool,
    tell: &mut impl FnMut(Notice),
) -> Result<Placement, Error> {
    let (job, lack) = match desk.ask(ask)? {
        Answer::Placed(placement) => return Ok(placement),
        Answer::Waiting { job, lack } => (job, lack),
        _ => return Err(desk.unexpected()),
    };
    *has_waited = true;
    tell(Notice::Waiting(&job, &lack));
    let dismissed =
        |error| if let Error::Refused(text) = error { Error::Dismissed(text) } else { error };
    match desk.receive(give_up_at).map_err(dismissed)? {
        Some(Answer::Placed(placement)) => Ok(placement),
        Some(_) => Err(desk.unexpected()),
        None => Err(Error::Busy(format!(
            "job {job} has waited in vain for as long as it was to: {lack}"
        ))),
    }
}

impl Lease {
    fn new(placement: Placement, desk: Connection, holds: Holds) -> Lease {
        let Placement { job, nodes, turns, .. } = placement;
        let lines = Mutex::new(Lines { desk, holds, nodes: nodes.clone(), status: OWN_FAILURE });
        Lease::over(job, nodes, turns, Tenure::Own(Box::new(lines)))
    }

    /// The nodes of the batch task that this process is part of. No desk is asked.
    pub fn within(Allocation { nodes, turns, .. }: Allocation) -> Lease {
        if nodes.len() > 200 {
            crate::allow_many_sockets();
        }
        let directory = Directory::new();
        let call = |(endpoint, ticket): &(Endpoint, Credential)| {
            let numbers = directory.numbers(endpoint, doors::RELAY);
            let addresses = numbers.iter().map(|number| number.address).collect();
            let name = endpoint.name.clone();
            (name.clone(), Call { name, addresses, ticket: ticket.clone() })
        };
        let tenure = Tenure::Borrowed(nodes.iter().map(call).collect());
        Lease::over(None, nodes, turns, tenure)
    }

    fn over(
        job: Option<JobId>,
        nodes: Vec<(Endpoint, Credential)>,
        turns: Vec<(usize, u32)>,
        tenure: Tenure,
    ) -> Lease {
        let first_port = nodes.first().map_or(0, |(endpoint, _)| endpoint.port);
        let mut slots = HashMap::<usize, u32>::new();
        turns.iter().for_each(|&(node, ranks)| *slots.entry(node).or_default() += ranks);
        let hosts = nodes.into_iter().enumerate().map(|(position, (endpoint, _))| Host {
            user: None,
            name: endpoint.name,
            slots: slots.get(&position).copied(),
        });
        Lease { job, hosts: hosts.collect(), first_port, turns, holder: std::process::id(), tenure }
    }

    /// The way for a program on its first node to use all of it, unless it is a batch task's already.
    pub fn allocation(&self, threads: u32) -> Option<Allocation> {
        let (id, nodes) = (self.job.as_ref()?.task(), self.lines()?.nodes.clone());
        Some(Allocation { id, nodes, turns: self.turns.clone(), threads })
    }

    /// Whether it has only the node on which a batch task's script runs, which is this machine.
    pub fn is_only_here(&self) -> bool {
        matches!(&self.tenure, Tenure::Borrowed(calls) if calls.len() == 1)
    }

    /// Grows a tree over some of its nodes, which keeps the lease. There may be several at once.
    pub fn grow(self: &Arc<Self>, hosts: &[Host], settings: &Settings) -> Result<Tree, Error> {
        let call = |host: &Host| match &self.tenure {
            Tenure::Own(lines) => lock(lines).holds.way_to_relay(&host.name),
            Tenure::Borrowed(calls) => calls[&host.name].clone(),
        };
        let mut tree = bridge::grow(hosts.iter().map(call).collect(), settings)?;
        tree.keep(Arc::clone(self));
        Ok(tree)
    }

    /// Why the pool has cut the run short, if it has, as a message with advice on further lines.
    pub fn inquire(&self) -> Option<String> {
        let job = self.job.as_ref().filter(|_| self.holder == std::process::id())?;
        let reason = self.lines()?.holds.inquire()?;
        let advice = match reason {
            Reason::OutOfMemory { .. } => "\n  --memory gives each rank more",
            _ => "",
        };
        Some(format!("job {job} {reason}{advice}"))
    }

    /// Says what exit status the pool is to remember.
    pub fn set_status(&self, status: u8) {
        if let Some(mut lines) = self.lines() {
            lines.status = status;
        }
    }

    fn lines(&self) -> Option<MutexGuard<'_, Lines>> {
        if let Tenure::Own(lines) = &self.tenure { Some(lock(lines)) } else { None }
    }
}

fn lock(lines: &Mutex<Lines>) -> MutexGuard<'_, Lines> {
    lines.lock().expect("nothing panics while it holds the lines")
}

impl Drop for Lease {
    /// Returns once the slots are free, so that the user's next run fits.
    fn drop(&mut self) {
        if self.holder != std::process::id() {
            return;
        }
        let Tenure::Own(lines) = &mut self.tenure else { return };
        let Ok(Lines { desk, holds, status, .. }) = lines.get_mut() else { return };
        let deadline = Instant::now() + RELEASE_PATIENCE;
        holds.release(*status);
        if self.job.is_some() {
            desk.send(&Ask::Finish { status: *status });
            if desk.receive(Some(deadline)).is_ok() {
                return;
            }
        }
        holds.await_ends(deadline);
    }
}
