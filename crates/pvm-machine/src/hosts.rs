//! The machine's hosts. They keep their positions in the run's list when they are deleted.

use std::collections::VecDeque;

use muster_pvm_talk::{Answer, Code, HostInfo, LOCAL_BITS, MAX_HOSTS, Sink, Tid, Word, host_tid};

use crate::{Action, Line, Machine, Outcome, number};

const SIGTERM: i32 = 15;

/// What is known of a host. Its tid is filled in.
pub type Facts = HostInfo;

pub struct Host {
    pub facts: Facts,
    pub is_member: bool,
    is_lost: bool,
    pub last_local: i32,
    pub watchers: Vec<Sink>,
    clock_readers: VecDeque<Tid>,
}

impl Host {
    pub fn new(facts: Facts) -> Host {
        let (last_local, watchers, clock_readers) = Default::default();
        Host { facts, is_member: true, is_lost: false, last_local, watchers, clock_readers }
    }
}

/// For each name in a call, the tid or the code, unless that host is being reached.
pub type Addition = Vec<Option<i32>>;

pub fn tid_of(host: usize) -> Tid {
    (host as Tid + 1) << LOCAL_BITS
}

impl Machine {
    pub(crate) fn spans_hosts(&self) -> bool {
        self.hosts.iter().filter(|host| host.is_member).count() > 1
    }

    pub(crate) fn member(&self, tid: Tid) -> Result<usize, Code> {
        let position = ((host_tid(tid) >> LOCAL_BITS) as usize).wrapping_sub(1);
        self.hosts.get(position).filter(|it| it.is_member).map(|_| position).ok_or(Code::NoHost)
    }

    /// A member, if there is one of that name.
    pub(crate) fn find_host(&self, name: &str) -> Option<usize> {
        let called = (0..self.hosts.len()).filter(|&it| self.hosts[it].facts.is_called(name));
        called.min_by_key(|&it| (!self.hosts[it].is_member, self.hosts[it].facts.name != name))
    }

    pub(crate) fn host_list(&self) -> Vec<HostInfo> {
        let members = self.hosts.iter().enumerate().filter(|(_, host)| host.is_member);
        members.map(|(at, host)| HostInfo { tid: tid_of(at), ..host.facts.clone() }).collect()
    }

    pub(crate) fn add_hosts(&mut self, line: Line, names: Vec<String>) -> Outcome {
        if !self.additions.is_empty() {
            return Err(Code::Already);
        }
        let (mut addition, mut strangers) = (Addition::new(), Vec::new());
        for name in names {
            let known = self.find_host(&name).filter(|&it| !self.hosts[it].is_lost);
            addition.push(match known {
                Some(host) if self.hosts[host].is_member => Some(Code::DupHost as i32),
                Some(host) => {
                    self.hosts[host].is_member = true;
                    Some(tid_of(host))
                }
                None if name == "localhost" || strangers.contains(&name) => {
                    Some(Code::DupHost as i32)
                }
                None if self.hosts.len() + strangers.len() >= MAX_HOSTS => {
                    Some(Code::OutOfRes as i32)
                }
                None => {
                    strangers.push(name);
                    None
                }
            });
        }
        self.additions.insert(line, addition);
        self.actions.push_back(Action::AddHosts(line, strangers));
        Ok(None)
    }

    /// What has come of each host of [`Action::AddHosts`]: its position in the run's list, and what it is.
    pub fn handle_added(&mut self, line: Line, outcomes: Vec<Result<(usize, Facts), Code>>) {
        let Some(addition) = self.additions.remove(&line) else { return };
        let mut outcomes = outcomes.into_iter().map(|outcome| {
            let (position, facts) = outcome?;
            // Those that could not be reached have positions too.
            let absent = || Host { is_member: false, is_lost: true, ..Host::new(facts.clone()) };
            self.hosts.resize_with(self.hosts.len().max(position + 1), absent);
            self.hosts[position] = Host::new(facts);
            Ok(tid_of(position))
        });
        let mut next =
            || outcomes.next().unwrap_or(Err(Code::CantStart)).unwrap_or_else(|it| it as i32);
        let numbers = Vec::from_iter(addition.into_iter().map(|it| it.unwrap_or_else(&mut next)));
        let added = Vec::from_iter(numbers.iter().copied().filter(|&tid| tid > 0));
        for tid in Vec::from_iter(self.tasks.keys().copied().filter(|_| !added.is_empty())) {
            let task = self.tasks.get_mut(&tid).expect("it has just been listed");
            let (must_listen, notices) = (task.far_card.is_none(), task.new_host_notices.take());
            task.new_host_notices =
                notices.filter(|it| it.1 != 1).map(|(sink, count)| (sink, (count - 1).max(-1)));
            if must_listen {
                self.tell(tid, Word::Listen);
            }
            if let Some((sink, _)) = notices {
                self.post_numbers(sink, &[&[added.len() as i32], &added[..]].concat());
            }
        }
        self.actions.push_back(Action::Tell(line, Word::Answer(Ok(Answer::Numbers(numbers)))));
    }

    pub(crate) fn notify_of_new_hosts(&mut self, sink: Sink, count: i32) -> Outcome {
        let notices = (count != 0).then_some((sink, count.max(-1)));
        self.tasks.entry(sink.tid).and_modify(|task| task.new_host_notices = notices);
        number(0)
    }

    /// The first host holds the machine together, and a caller cannot do without its own.
    pub(crate) fn delete_hosts(&mut self, caller: Tid, names: &[String]) -> Outcome {
        let own = self.tasks[&caller].host;
        let delete =
            |name: &String| match self.find_host(name).filter(|&it| self.hosts[it].is_member) {
                None => Code::NoHost as i32,
                Some(host) if host == 0 || host == own => Code::BadParam as i32,
                Some(host) => {
                    for tid in self.tasks_on(host) {
                        let _ = self.signal(tid, SIGTERM);
                    }
                    self.dismiss(host);
                    0
                }
            };
        Ok(Some(Answer::Numbers(names.iter().map(delete).collect())))
    }

    /// Nothing more will come from this host.
    pub fn handle_lost(&mut self, host: usize) {
        if let Some(lost) = self.hosts.get_mut(host) {
            lost.is_lost = true;
            self.end_jobs_on(host);
            self.dismiss(host);
        }
    }

    pub(crate) fn read_clock(&mut self, caller: Tid, host: Tid) -> Outcome {
        let host = self.member(host)?;
        self.hosts[host].clock_readers.push_back(caller);
        self.actions.push_back(Action::ReadClock(host));
        Ok(None)
    }

    /// What a host's clock has shown, in microseconds since 1970.
    pub fn handle_clock(&mut self, host: usize, time: i64) {
        let reader = self.hosts.get_mut(host).and_then(|host| host.clock_readers.pop_front());
        reader.into_iter().for_each(|reader| self.answer(reader, Ok(Answer::Clock(time))));
    }

    fn tasks_on(&self, host: usize) -> Vec<Tid> {
        self.tasks.range(tid_of(host)..tid_of(host + 1)).map(|it| *it.0).collect()
    }

    fn dismiss(&mut self, host: usize) {
        self.hosts[host].is_member = false;
        self.tasks_on(host).into_iter().for_each(|tid| self.end(tid));
        for reader in std::mem::take(&mut self.hosts[host].clock_readers) {
            self.answer(reader, Err(Code::HostFail));
        }
        for sink in std::mem::take(&mut self.hosts[host].watchers) {
            self.post_numbers(sink, &[tid_of(host)]);
        }
    }
}
