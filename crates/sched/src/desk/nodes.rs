//! What a desk does with its nodes' words.

use std::collections::BTreeMap;
use std::time::Duration;

use muster_cluster::Usage;
use muster_seal::Line;

use super::{Archive, Desk, Party, Role};
use crate::placement::{Offer, Room};
use crate::{
    Endpoint, FromNode, Holding, JobId, Member, NodeState, NodeView, Profile, Reason, Report,
    Share, Stage, Standing, Terms, ToNode, Validity,
};

/// A node that misses this many reports, and a little more, is down.
const MISSED_REPORTS: u32 = 3;
const GRACE: Duration = Duration::from_secs(2);
/// The most nodes that a pool can have.
const MAX_NODES: usize = 100_000;

pub struct Node {
    pub member: Member,
    pub line: Option<Line>,
    /// The latest on which it has said hello, even if that is closed.
    last_line: Line,
    /// Whether it has said on that line what it holds.
    pub is_reporting: bool,
    pub heard_at: Option<Duration>,
    incarnation: u64,
    report: Report,
    /// When that report came.
    reported_at: Duration,
    /// What it was last told.
    terms: Option<Box<Terms>>,
    /// The berths there that are not over.
    pub shares: BTreeMap<JobId, Share>,
}

impl Node {
    pub fn new(member: Member) -> Node {
        Node {
            member,
            line: None,
            last_line: 0,
            is_reporting: false,
            heard_at: None,
            incarnation: 0,
            report: Report::default(),
            reported_at: Duration::ZERO,
            terms: None,
            shares: BTreeMap::new(),
        }
    }

    /// For a ticket that is to last about `life` from `now`.
    pub fn validity(&self, now: Duration, life: Duration) -> Validity {
        let until_ms = self.report.clock_ms + (now - self.reported_at + life).as_millis() as u64;
        Validity { incarnation: self.incarnation, until_ms }
    }

    pub fn offer(&self, load_average_minutes: u32) -> Offer<'_> {
        let Member { profile, standing } = &self.member;
        let whole = Room::of(standing, &profile.inventory);
        let which = [1, 5, 15].iter().position(|&it| it == load_average_minutes).unwrap_or(0);
        Offer {
            member: &self.member,
            is_reporting: self.is_reporting,
            whole,
            free: whole.less(self.shares.values()),
            load: self.report.load.averages[which] / profile.inventory.cpus.len().max(1) as f32,
            wanted_by: None,
            reserved_for: None,
        }
    }

    pub fn load(&self) -> muster_cluster::Load {
        self.report.load
    }

    fn state(&self) -> NodeState {
        match &self.member.standing {
            _ if !self.is_reporting => NodeState::Down,
            Standing { drain: Some(_), .. } => NodeState::Drained,
            Standing { sickness: Some(_), .. } => NodeState::Unhealthy,
            _ => NodeState::Up,
        }
    }
}

impl Desk {
    /// A node has said something.
    pub fn handle_node(&mut self, line: Line, message: FromNode, archive: &impl Archive) {
        let (name, message) = match (self.parties.get(&line), message) {
            (Some(Party::Node(None)), FromNode::Hello { profile, incarnation, standing }) => {
                return self.welcome(line, *profile, incarnation, standing);
            }
            (Some(Party::Node(Some(name))), message) => (name.clone(), message),
            _ => return,
        };
        self.node(&name).heard_at = Some(self.clock.steady);
        match message {
            FromNode::Hello { .. } => self.hang_up(line),
            FromNode::Holdings(holdings, report) => {
                self.compare_books(&name, holdings, archive);
                self.take_report(&name, report);
            }
            FromNode::Report(report) => self.take_report(&name, report),
            FromNode::Profile(profile) => self.take_profile(&name, *profile),
            FromNode::Standing(standing) => self.take_standing(&name, standing),
            FromNode::Agreed(standing) => {
                self.take_standing(&name, standing);
                if let Some(count @ 2..) = self.owing.remove(&name) {
                    self.owing.insert(name, count - 1);
                }
            }
            FromNode::Began(holding) => self.handle_began(&name, holding, archive),
            FromNode::Declined { job, cause } => {
                if matches!(self.stage(&job, &name), Some(Stage::Ticketed(_))) {
                    self.close_berth(
                        &job,
                        &name,
                        Usage::default(),
                        Some(Reason::Unstarted { cause }),
                    );
                }
            }
            FromNode::Ended(end) => {
                if self.role == Role::Manager {
                    self.unnoted.entry(line).or_default().push(end.holding.job.id.clone());
                }
                self.handle_ended(&name, *end, archive);
            }
            FromNode::Leaving => self.forget_node(&name),
        }
    }

    pub(super) fn node(&mut self, name: &str) -> &mut Node {
        self.nodes.get_mut(name).expect("a node is known while it has a line")
    }

    fn welcome(&mut self, line: Line, profile: Profile, incarnation: u64, standing: Standing) {
        let name = profile.endpoint.name.clone();
        let known = self.nodes.get(&name);
        // What a dead daemon had sent can arrive after its successor's words.
        if known.is_some_and(|node| line < node.last_line) {
            return self.hang_up(line);
        }
        let old_line = known.and_then(|node| node.line);
        let is_another = known.is_some_and(|it| it.member.profile.identity != profile.identity);
        let refusal = match known {
            _ if self.is_stopping => Some("the pool is stopping".to_owned()),
            _ if old_line.is_some() && is_another => {
                Some(format!("another machine is in the pool under the name {name}"))
            }
            None if self.nodes.len() >= MAX_NODES => Some(format!("it has {MAX_NODES} nodes")),
            _ => None,
        };
        if let Some(reason) = refusal {
            self.order(line, ToNode::Refused(reason));
            return self.hang_up(line);
        }
        old_line.into_iter().for_each(|old_line| self.hang_up(old_line));
        self.parties.insert(line, Party::Node(Some(name.clone())));

        // A manager that has lost its store learns of a drain from the node.
        let first = || Node::new(Member { standing: standing.clone(), ..Member::default() });
        let node = self.nodes.entry(name.clone()).or_insert_with(first);
        (node.line, node.incarnation, node.terms) = (Some(line), incarnation, None);
        (node.last_line, node.heard_at) = (line, Some(self.clock.steady));
        self.take_profile(&name, profile);
        self.take_standing(&name, standing);
        self.send_terms(&name);
    }

    fn take_profile(&mut self, name: &str, profile: Profile) {
        if self.nodes[name].member.profile != profile && profile.endpoint.name == name {
            self.node(name).member.profile = profile;
            self.save_node(name);
            self.update_load_servers();
        }
    }

    /// What the node does not hold has ended, though it has not said how.
    fn compare_books(&mut self, name: &str, holdings: Vec<Holding>, archive: &impl Archive) {
        let mut missing = self.node(name).shares.clone();
        for holding in holdings {
            missing.remove(&holding.job.id);
            self.handle_began(name, holding, archive);
        }
        for job in missing.into_keys() {
            // A batch task comes on the node's line, so one that has not come on an earlier line never will.
            let reason = match self.stage(&job, name) {
                Some(Stage::Held) => lost_on(name),
                _ => self.fate_of_ticket(&job, name),
            };
            if reason != Reason::Abandoned {
                self.close_berth(&job, name, Usage::default(), Some(reason));
            }
        }
        self.node(name).is_reporting = true;
        self.touched.extend(self.nodes[name].shares.keys().cloned());
        self.has_new_room = true;
    }

    /// Any claim before the report has been heard of, so a ticket that has expired was never used.
    fn take_report(&mut self, name: &str, report: Report) {
        let now = self.clock.steady;
        let node = self.node(name);
        (node.report, node.reported_at) = (report, now);
        let node = &self.nodes[name];
        let has_expired = |job: &&JobId| match self.stage(job, name) {
            Some(Stage::Ticketed(validity)) => !validity.holds(node.incarnation, report.clock_ms),
            _ => false,
        };
        for job in Vec::from_iter(node.shares.keys().filter(has_expired).cloned()) {
            let reason = self.fate_of_ticket(&job, name);
            self.close_berth(&job, name, Usage::default(), Some(reason));
        }
    }

    fn take_standing(&mut self, name: &str, mut standing: Standing) {
        if self.role == Role::Manager {
            standing.drain = self.nodes[name].member.standing.drain.clone();
        }
        if self.nodes[name].member.standing != standing {
            self.node(name).member.standing = standing;
            self.save_node(name);
        }
    }

    pub(super) fn save_node(&mut self, name: &str) {
        let member = self.nodes.get(name).map(|node| node.member.clone());
        self.changes.members.insert(name.to_owned(), member);
        self.has_new_room = true;
    }

    /// Its jobs may go on, since it cannot tell a dead desk from a cut link.
    pub(super) fn handle_node_gone(&mut self, name: &str) {
        let node = self.node(name);
        (node.line, node.is_reporting) = (None, false);
        self.touched.extend(self.nodes[name].shares.keys().cloned());
        self.owing.remove(name);
        // A waiting run may have been keeping others' nodes for a start that now cannot come.
        self.has_new_room = true;
    }

    pub(super) fn forget_node(&mut self, name: &str) {
        self.nodes[name].line.into_iter().for_each(|line| self.hang_up(line));
        for job in self.nodes[name].shares.clone().into_keys() {
            self.close_berth(&job, name, Usage::default(), Some(lost_on(name)));
        }
        self.nodes.remove(name);
        self.save_node(name);
        self.update_load_servers();
    }

    pub(super) fn drop_silent_nodes(&mut self) {
        let patience = self.rules.definition.report_period * MISSED_REPORTS + GRACE;
        let is_silent =
            |node: &&Node| node.heard_at.is_some_and(|it| it + patience < self.clock.steady);
        for line in Vec::from_iter(self.nodes.values().filter(is_silent).filter_map(|it| it.line)) {
            self.hang_up(line);
        }
    }

    pub(super) fn find_load_servers(&self) -> Vec<Endpoint> {
        let named = self.rules.definition.load_servers.iter();
        named
            .filter_map(|name| Some(self.nodes.get(name)?.member.profile.endpoint.clone()))
            .collect()
    }

    fn update_load_servers(&mut self) {
        if self.find_load_servers() != self.load_servers {
            self.send_all_terms();
        }
    }

    pub(super) fn send_all_terms(&mut self) {
        self.load_servers = self.find_load_servers();
        Vec::from_iter(self.nodes.keys().cloned()).iter().for_each(|name| self.send_terms(name));
    }

    /// Tells a node what has changed for it, if anything.
    pub(super) fn send_terms(&mut self, name: &str) {
        let (Role::Manager, Some(line)) = (&self.role, self.nodes[name].line) else { return };
        let own = self.rules.node_settings.get(name).cloned().unwrap_or_default();
        let is_load_server = self.load_servers.iter().any(|server| server.name == name);
        let terms = Box::new(Terms {
            slots: own.slots,
            memory_bytes: own.memory_bytes,
            scratch: own.scratch,
            drain: self.nodes[name].member.standing.drain.clone(),
            load_servers: self.load_servers.clone(),
            definition: is_load_server.then(|| self.definition.clone()),
            ..Terms::common_to(&self.rules.definition)
        });
        if self.node(name).terms.replace(terms.clone()).as_ref() != Some(&terms) {
            self.order_and_await(name, line, ToNode::Terms(terms));
        }
    }

    pub(super) fn order_and_await(&mut self, name: &str, line: Line, order: ToNode) {
        *self.owing.entry(name.to_owned()).or_default() += 1;
        self.order(line, order);
    }

    /// The nodes, in the order of their names.
    pub fn node_views(&self) -> Vec<NodeView> {
        let view = |(name, node): (&String, &Node)| NodeView {
            member: node.member.clone(),
            state: node.state(),
            load: node.report.load,
            silence: node.heard_at.map(|time| self.clock.steady - time),
            partitions: self.rules.partitions_of(name).map(|it| it.name.clone()).collect(),
            shares: node.shares.clone().into_iter().collect(),
        };
        self.nodes.iter().map(view).collect()
    }
}

fn lost_on(node: &str) -> Reason {
    Reason::Lost { node: node.to_owned() }
}
