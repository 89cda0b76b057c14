//! Reaches the machine's hosts: all that the run lists at first, and later those that a task adds.

use std::time::Duration;

use muster_job::{Architecture, RankId, parse_host_list};
use muster_pvm_machine::{Facts, Line, Machine};
use muster_pvm_talk::{Code, MAX_HOSTS, signature};
use muster_wire::Post;

use super::super::Controller;
use super::super::dynamic::Errand;
use super::rank_of;
use crate::verdict::Cause;

/// Hosts that are to be reached together, for the task that adds them or else for the machine's start.
pub(in crate::controller) struct Muster {
    pub hosts: Vec<usize>,
    adder: Option<Line>,
}

/// For each name, its position in the run's list or why it has none, and whether that is yet to be seen.
pub(super) type Addition = Vec<(Result<usize, Code>, bool)>;

impl Controller<'_> {
    pub(super) fn convene(&mut self, now: Duration) {
        let hosts = Vec::from_iter(
            (0..self.roster.seats().len()).filter(|&it| self.roster.seats()[it].loss.is_none()),
        );
        if self.roster.seats().len() > MAX_HOSTS {
            let sentence = format!("a PVM program can have at most {MAX_HOSTS} hosts");
            return self.supervisor.handle_failure(Cause::Own(sentence), now);
        }
        self.supervisor.outlive_ranks();
        self.queue(Errand::Hosts(Muster { hosts, adder: None }), now);
    }

    pub(super) fn add_hosts(&mut self, line: Line, names: Vec<String>, now: Duration) {
        let mut enlist = |name: &String| {
            let host = parse_host_list(name)
                .ok()
                .filter(|it| it.len() == 1)
                .ok_or(Code::BadParam)?
                .remove(0);
            if let Err(reason) = self.agents.enlist(&host) {
                self.output.say(format!("muster: cannot add {name}: {reason}\n"));
                return Err(Code::CantStart);
            }
            Ok(self.roster.enlist(host.to_string()))
        };
        let addition =
            Addition::from_iter(names.iter().map(&mut enlist).map(|it| (it, it.is_ok())));
        let hosts = addition.iter().filter_map(|it| it.0.ok()).collect();
        self.pvm.additions.insert(line, addition);
        self.queue(Errand::Hosts(Muster { hosts, adder: Some(line) }), now);
    }

    pub(in crate::controller) fn handle_mustered(
        &mut self,
        Muster { hosts, adder }: Muster,
        outcome: Result<(), String>,
        now: Duration,
    ) {
        let Some(line) = adder else {
            return match outcome {
                Ok(()) => self.start_machine(now),
                Err(message) => self.supervisor.handle_failure(Cause::Own(message), now),
            };
        };
        match (&outcome, &hosts[..]) {
            (Ok(()), _) | (_, []) => {}
            (Err(message), &[host]) => {
                self.output.say(format!("muster: cannot add a host: {message}\n"));
                self.roster.handle_gone(host, message.clone());
            }
            // One that fails takes its tree with it, so each gets a turn of its own.
            (Err(_), _) => {
                let alone = |host| Errand::Hosts(Muster { hosts: vec![host], adder });
                return hosts.into_iter().for_each(|host| self.queue(alone(host), now));
            }
        }
        let Some(mut addition) = self.pvm.additions.remove(&line) else { return };
        for entry in addition.iter_mut().filter(|it| it.0.is_ok_and(|host| hosts.contains(&host))) {
            *entry = (outcome.as_ref().map_or(Err(Code::CantStart), |()| entry.0), false);
        }
        if addition.iter().any(|it| it.1) {
            self.pvm.additions.insert(line, addition);
            return;
        }
        let outcomes =
            addition.into_iter().map(|(host, _)| host.map(|it| (it, self.facts_of(it)))).collect();
        if let Some(machine) = &mut self.pvm.machine {
            machine.handle_added(line, outcomes);
        }
    }

    /// Says whether the run goes on without a host that has had these agents.
    pub(in crate::controller) fn bear_loss(
        &mut self,
        host: usize,
        posts: &[Post],
        message: &str,
    ) -> bool {
        let is_bearable = host > 0 && posts.iter().all(|post| self.is_brood(post.job));
        if is_bearable {
            self.output.say(format!("warning: {message}\n  the tasks of the other hosts go on\n"));
            posts.iter().for_each(|&post| self.write_off(post));
        }
        is_bearable
    }

    fn start_machine(&mut self, now: Duration) {
        let facts = (0..self.roster.seats().len()).map(|host| self.facts_of(host)).collect();
        let first_job =
            Vec::from_iter((0..self.roster.size(0)).map(|rank| RankId { job: 0, rank }));
        let mut machine =
            Machine::new(facts, first_job.iter().map(|&it| self.roster.host_of(it)).collect());
        let ended = first_job.into_iter().filter(|&rank| !self.supervisor.runs(rank));
        ended.for_each(|rank| machine.handle_rank_ended(rank_of(rank)));
        let lost = self.roster.seats().iter().enumerate().filter(|it| it.1.loss.is_some());
        lost.for_each(|(host, _)| machine.handle_lost(host));
        self.pvm.machine = Some(machine);
        for (line, host, news) in std::mem::take(&mut self.pvm.held) {
            self.handle_task(line, host, news, now);
        }
    }

    /// This machine is the only one that has not described itself.
    fn facts_of(&self, host: usize) -> Facts {
        let seat = &self.roster.seats()[host];
        let architecture =
            seat.architecture.clone().unwrap_or_else(muster_prefix::own_architecture);
        let own_name = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        Facts {
            tid: 0,
            name: seat.name.rsplit('@').next().unwrap_or_default().to_owned(),
            own_name: seat.own_name.clone().unwrap_or_else(own_name),
            architecture: architecture.pvm_name().to_owned(),
            signature: signature_of(&architecture),
        }
    }
}

fn signature_of(architecture: &Architecture) -> u32 {
    let name = architecture.as_str();
    signature(
        ["s390x", "ppc64"].contains(&name),
        if ["i686", "armv7l"].contains(&name) { 4 } else { 8 },
    )
}
