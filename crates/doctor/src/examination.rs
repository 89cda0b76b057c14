//! The controller's side: it questions all hosts step by step, and records what they say.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use muster_network::{PortRange, Selection};
use muster_tree::{Error, Event, Tree};
use rustix::event::{Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::folders::Marks;
use crate::reach::{CALL_LIMIT, Door, callees};
use crate::service::{Question, microseconds};
use crate::{Call, PoolRecord, Sharing, System, Vitals};

/// Of this many readings of a clock, the one with the shortest round trip counts.
const CLOCK_READINGS: usize = 8;

/// What a run on the hosts would use.
pub struct Plan {
    /// The folder that it would start in.
    pub working_folder: PathBuf,
    /// Its `--network`.
    pub network: Selection,
    /// Its `--ports`.
    pub ports: PortRange,
    /// How long a host may stay silent.
    pub host_timeout: Duration,
    /// How the hosts were reached.
    pub reached_by: Way,
}

/// What starts muster on a host.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Way {
    #[default]
    Local,
    Ssh,
    Slurm,
    Pool,
}

/// All that was found out.
#[derive(Debug, Default, Serialize)]
pub struct Examination {
    /// The machine that asked.
    pub controller: System,
    /// Its working folder.
    pub working_folder: String,
    /// The ports on which the hosts listened.
    pub ports: String,
    /// The hosts, in the user's order.
    pub hosts: Vec<HostRecord>,
    /// How they were reached.
    pub reached_by: Way,
    /// The pool that was asked for them.
    pub pool: Option<PoolRecord>,
}

/// What was found out about one host, up to its failure.
#[derive(Debug, Clone, Default, Serialize)]
pub struct HostRecord {
    /// What the user calls it.
    pub name: String,
    /// Why it was not reached, or dropped out. Later lines give details and advice.
    pub failure: Option<String>,
    /// What it found out alone.
    #[serde(flatten)]
    pub vitals: Option<Vitals>,
    /// Which of the controller's folders it sees.
    pub folders: Option<Sharing>,
    /// How its clock stands.
    pub clock: Option<Clock>,
    /// The addresses that it offers to other hosts.
    pub addresses: Vec<String>,
    /// Why it could not listen for them.
    pub listen_error: Option<String>,
    /// Its attempts to reach them.
    pub calls: Vec<Call>,
}

/// A host's clock against the controller's.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Clock {
    /// How far it is ahead.
    pub offset_seconds: f64,
    /// By how much that may be wrong: half of the round trip.
    pub uncertainty_seconds: f64,
}

/// Examines the hosts of `tree`, whose services must be in [`serve`](crate::serve).
///
/// It fails only if this machine does. A host that fails is recorded, and asked no more.
pub fn examine(tree: &mut Tree, plan: &Plan) -> Result<Examination, Error> {
    let record = |host| HostRecord {
        name: tree.name(host).to_owned(),
        failure: tree.loss(host).map(ToString::to_string),
        ..Default::default()
    };
    let hosts = (0..tree.host_count()).map(record).collect();
    let mut examiner = Examiner { tree, hosts, patience: plan.host_timeout + 2 * CALL_LIMIT };

    for (host, vitals, _) in examiner.ask_all(&Question::Vitals, "its folders and libraries")? {
        examiner.hosts[host].vitals = Some(vitals);
    }
    examiner.compare_folders(plan)?;
    examiner.read_clocks()?;
    if examiner.hosts.len() > 1 {
        examiner.call_around(plan)?;
    }
    Ok(Examination {
        controller: System::measure(),
        working_folder: plan.working_folder.display().to_string(),
        ports: plan.ports.to_string(),
        hosts: examiner.hosts,
        reached_by: plan.reached_by,
        pool: None,
    })
}

struct Examiner<'a> {
    tree: &'a mut Tree,
    hosts: Vec<HostRecord>,
    /// How long a step may take. A service can hang while its relay still answers heartbeats.
    patience: Duration,
}

/// Each with its host, and the time at which it came.
type Answers<Answer> = Vec<(usize, Answer, Instant)>;

impl Examiner<'_> {
    fn compare_folders(&mut self, plan: &Plan) -> Result<(), Error> {
        let (marks, _files) = Marks::write(&plan.working_folder);
        for (host, sharing, _) in self.ask_all(&Question::Look(marks), "the working folder")? {
            self.hosts[host].folders = Some(sharing);
        }
        Ok(())
    }

    fn read_clocks(&mut self) -> Result<(), Error> {
        for _ in 0..CLOCK_READINGS {
            let (asked_at, own_time) = (Instant::now(), microseconds());
            for (host, time, came_at) in self.ask_all::<i64>(&Question::Time, "its clock")? {
                let uncertainty_seconds = (came_at - asked_at).as_secs_f64() / 2.0;
                let offset_seconds = (time - own_time) as f64 / 1e6 - uncertainty_seconds;
                let clock = &mut self.hosts[host].clock;
                if clock.is_none_or(|best| uncertainty_seconds < best.uncertainty_seconds) {
                    *clock = Some(Clock { offset_seconds, uncertainty_seconds });
                }
            }
        }
        Ok(())
    }

    fn call_around(&mut self, plan: &Plan) -> Result<(), Error> {
        let (network, ports) = (plan.network.to_string(), plan.ports.to_string());
        let mut doors = Vec::new();
        let question = Question::Listen { network, ports };
        for (host, door, _) in self.ask_all::<Result<Door, String>>(&question, "its addresses")? {
            match door {
                Ok(door) => {
                    self.hosts[host].addresses = door.addresses.clone();
                    doors.push((host, door));
                }
                Err(sentence) => self.hosts[host].listen_error = Some(sentence),
            }
        }
        doors.retain(|&(host, _)| self.hosts[host].failure.is_none());
        doors.sort_by_key(|&(host, _)| host);
        for (position, (host, own)) in doors.iter().enumerate() {
            let named = callees(position, doors.len()).into_iter().map(|callee| {
                let (callee, door) = &doors[callee];
                (self.hosts[*callee].name.clone(), door.clone())
            });
            self.tree.send(*host, &Question::Call(own.clone(), named.collect()));
        }
        let callers = doors.iter().map(|&(host, _)| host).collect();
        for (host, calls, _) in self.collect(callers, "the other hosts")? {
            self.hosts[host].calls = calls;
        }
        Ok(())
    }

    fn ask_all<Answer: DeserializeOwned>(
        &mut self,
        question: &Question,
        subject: &str,
    ) -> Result<Answers<Answer>, Error> {
        let living: Vec<_> =
            (0..self.hosts.len()).filter(|&host| self.hosts[host].failure.is_none()).collect();
        self.tree.send_to(&living, question);
        self.collect(living.into_iter().collect(), subject)
    }

    fn collect<Answer: DeserializeOwned>(
        &mut self,
        mut awaited: BTreeSet<usize>,
        subject: &str,
    ) -> Result<Answers<Answer>, Error> {
        let (deadline, mut answers) = (Instant::now() + self.patience, Vec::new());
        while !awaited.is_empty() {
            match self.tree.poll() {
                Some(Event::Answer(host, answer)) if awaited.remove(&host) => {
                    answers.push((host, answer, Instant::now()));
                }
                Some(Event::Answer(..)) => {}
                Some(Event::Lost(host, loss)) => {
                    awaited.remove(&host);
                    self.hosts[host].failure.get_or_insert(loss.to_string());
                }
                None if self.exchange(deadline)? => {}
                None => break,
            }
        }
        for host in awaited {
            self.hosts[host].failure = Some(format!(
                "it answers, but hangs when it looks at {subject}\n  \
                 a network file system there may be stuck; see whether `df` returns on that host"
            ));
        }
        Ok(answers)
    }

    /// Moves some bytes, and says whether there was still time for that.
    fn exchange(&mut self, deadline: Instant) -> Result<bool, Error> {
        let Some(remaining) = deadline.checked_duration_since(Instant::now()) else {
            return Ok(false);
        };
        self.tree.flush();
        // After a failure the caller merely comes back early.
        let _ = poll(&mut [self.tree.interest()], Timespec::try_from(remaining).ok().as_ref());
        self.tree.fill().map(|()| true)
    }
}
