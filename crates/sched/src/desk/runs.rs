//! What a run says to its desk, and the tickets that it gets.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use muster_cluster::{Caller, Usage};
use muster_seal::{Credential, Line};

use super::queue::Request;
use super::{Archive, Awaited, Desk, Party, tamed};
use crate::placement::Plan;
use crate::{
    Answer, Berth, Demand, Endpoint, Holding, Job, JobId, Pass, Placement, Reason, Record, Stage,
    Ticket, Validity,
};

/// A client has this long to claim its tickets. If it dies first, their slots are free after that.
/// It is longer than a client's call to a node may take, and a client that is late is placed again.
const TICKET_LIFE: Duration = Duration::from_secs(8);
/// How long a run that is over waits to hear that its slots are free.
const FINISH_PATIENCE: Duration = Duration::from_secs(2);
/// How much of a command line is kept.
const MAX_COMMAND_CHARACTERS: usize = 1024;
const MAX_NAME_CHARACTERS: usize = 253;

impl Desk {
    pub(super) fn request(
        &mut self,
        line: Line,
        caller: &Caller,
        demand: Demand,
        (command, origin): (Vec<String>, String),
        waits: bool,
    ) -> Result<(), String> {
        demand.check()?;
        let mut room = MAX_COMMAND_CHARACTERS;
        let shortened = command.iter().map_while(|word| {
            let word = (room > 0).then(|| tamed(word, room))?;
            room = room.saturating_sub(word.chars().count() + 1);
            Some(word)
        });
        let job = Job {
            id: JobId { server: self.own_server(), ..JobId::default() },
            user: caller.name.clone(),
            command: shortened.collect(),
            origin: tamed(&origin, MAX_NAME_CHARACTERS),
            ranks: demand.parts.iter().map(|part| part.least_ranks() as u32).sum(),
            submitted_at_ms: self.clock.wall_ms,
            ..Job::default()
        };
        if self.own_job(line).replace(job.id.clone()).is_some() {
            self.take_request(|request| request.line == line);
        }
        let record = Record { job, ..Record::default() };
        self.enqueue(Request::new(line, record, caller.clone(), demand, waits))
    }

    pub(super) fn finish(
        &mut self,
        line: Line,
        job: Option<JobId>,
        status: u8,
        archive: &impl Archive,
    ) -> Option<Answer> {
        self.reopen(job.as_ref(), archive);
        let Some(record) = job.and_then(|job| self.jobs.get_mut(&job)) else {
            return Some(Answer::Done);
        };
        record.learn(Some(status), None);
        let id = record.job.id.clone();
        self.touched.insert(id.clone());
        self.answer_when(line, Awaited::EndOf(id), FINISH_PATIENCE)
    }

    /// A client that lies here gains nothing: a node reports what it holds, and has the last word.
    pub(super) fn withdraw(
        &mut self,
        line: Line,
        job: Option<JobId>,
        claimed: &[String],
        archive: &impl Archive,
    ) -> Option<Answer> {
        self.reopen(job.as_ref(), archive);
        let Some(record) = job.and_then(|job| self.jobs.get_mut(&job)) else {
            return Some(Answer::Done);
        };
        // A run that was killed while it claimed its tickets must not ask for new ones.
        let kill = record.reason.clone().filter(|it| matches!(it, Reason::Killed { .. }));
        record.is_withdrawn = kill.is_none();
        let claimed = HashSet::<&String>::from_iter(claimed);
        let is_unused = |(name, berth): &(&String, &Berth)| {
            matches!(berth.stage, Stage::Ticketed(_)) && !claimed.contains(name)
        };
        let unused = Vec::from_iter(record.berths.iter().filter(is_unused).map(|it| it.0.clone()));
        let id = record.job.id.clone();
        self.touched.insert(id.clone());
        unused.iter().for_each(|name| self.close_berth(&id, name, Usage::default(), None));
        match kill {
            Some(reason) => Some(Answer::Refused(format!("job {id} {reason}"))),
            None => self.answer_when(line, Awaited::EndOf(id), FINISH_PATIENCE),
        }
    }

    /// The nodes' word of a job's end may come before its client's.
    fn reopen(&mut self, job: Option<&JobId>, archive: &impl Archive) {
        let settled = job.filter(|job| !self.jobs.contains_key(job));
        settled.and_then(|job| archive.recall(job)).into_iter().for_each(|it| self.enter(it));
    }

    pub(super) fn visit(&mut self, caller: &Caller, demand: &Demand) -> Result<Placement, String> {
        demand.check()?;
        let (offers, mut placement) = (self.offers(), Placement::default());
        let mut names = Vec::new();
        for &node in &self.rules.scopes(demand, caller, &offers)?[0].nodes {
            let name = offers[node].name();
            match &offers[node] {
                offer if !offer.is_reporting => placement.left_out.push(format!("{name} is down")),
                offer if offer.member.profile.release != demand.release => {
                    placement.left_out.push(format!("{name} runs another release of muster"))
                }
                _ => names.push(name.to_owned()),
            }
        }
        placement.nodes = names.iter().map(|name| self.issue(name, &caller.name, None).0).collect();
        Ok(placement)
    }

    pub(super) fn start(&mut self, request: Request, plan: &Plan, names: &HashMap<usize, String>) {
        let mut record = Record { lack: None, ..request.record };
        let placement = self.issue_tickets(&mut record, plan, names);
        self.touched.insert(record.job.id.clone());
        self.enter(record);
        self.answer(request.line, Answer::Placed(placement));
    }

    /// Makes `record` that of a job which has started, with a berth on each node of `plan`.
    pub(super) fn issue_tickets(
        &mut self,
        record: &mut Record,
        plan: &Plan,
        names: &HashMap<usize, String>,
    ) -> Placement {
        record.job.ranks = plan.turns.iter().map(|(_, ranks)| ranks).sum();
        record.job.started_at_ms = Some(self.clock.wall_ms);
        let mut placement = Placement { job: Some(record.job.id.clone()), ..Placement::default() };
        let mut positions = HashMap::new();
        for &(node, ranks) in &plan.turns {
            let position = *positions.entry(node).or_insert(placement.nodes.len());
            placement.turns.push((position, ranks));
            if position == placement.nodes.len() {
                let (name, share) = (&names[&node], plan.shares[&node]);
                let holding = Holding { job: record.job.clone(), share };
                let (ticket, validity) = self.issue(name, &record.job.user, Some(holding));
                placement.nodes.push(ticket);
                let berth = Berth { share, stage: Stage::Ticketed(validity) };
                record.berths.insert(name.clone(), berth);
            }
        }
        placement
    }

    pub(super) fn own_job(&mut self, line: Line) -> &mut Option<JobId> {
        match self.parties.get_mut(&line) {
            Some(Party::User(_, job)) => job,
            _ => unreachable!("a request goes with its line"),
        }
    }

    fn issue(
        &mut self,
        name: &str,
        user: &str,
        holding: Option<Holding>,
    ) -> ((Endpoint, Credential), Validity) {
        self.last_serial += 1;
        let node = &self.nodes[name];
        let validity = node.validity(self.clock.steady, TICKET_LIFE);
        let (node_name, user) = (name.to_owned(), user.to_owned());
        let ticket = Ticket { node: node_name, user, validity, holding, serial: self.last_serial };
        let credential = self.key.issue(&Pass::Ticket(Box::new(ticket)));
        ((node.member.profile.endpoint.clone(), credential), validity)
    }
}
