//! Lines as TCP gives them: in order, but late, stuck behind a cut, or open at one end only.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use muster_sched::{Answer, Ask, FromNode, Pass, Refusal, ToNode};
use muster_seal::Line;

use crate::random::Random;

/// All but desks give a line up when the other machine has acknowledged nothing for this long.
const SILENCE_PATIENCE_MS: u64 = 20_000;
/// The nodes' machines come first.
pub const NODE_COUNT: usize = 4;
pub const MANAGER_HOST: usize = NODE_COUNT;
pub const HOST_COUNT: usize = NODE_COUNT + 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Process {
    Manager,
    LoadServer(usize),
    Daemon(usize),
    /// On a node, for the claim that came on a line.
    Warden(usize, Line),
    Client(usize),
    Administrator,
}

#[derive(Debug)]
pub enum Packet {
    Call(Pass),
    Answered,
    Ask(Ask),
    Answer(Answer),
    FromNode(FromNode),
    ToNode(ToNode),
    Verdict(Result<(), Refusal>),
    Hold,
    Release(u8),
    Closed,
}

struct End {
    process: Process,
    is_open: bool,
    /// What it has sent, each with the time before which it cannot arrive.
    sent: VecDeque<(u64, Packet)>,
    acknowledged_at_ms: u64,
}

pub struct Network {
    random: Random,
    now_ms: u64,
    pub longest_delay_ms: u64,
    /// Until when nothing gets from one host to another.
    pub cut_until_ms: [[u64; HOST_COUNT]; HOST_COUNT],
    listening: BTreeSet<Process>,
    lines: BTreeMap<Line, [End; 2]>,
    last_line: Line,
    mail: BTreeMap<Process, VecDeque<(Line, Packet)>>,
}

impl Process {
    pub fn host(self) -> usize {
        match self {
            Process::LoadServer(node) | Process::Daemon(node) | Process::Warden(node, _) => node,
            Process::Manager => MANAGER_HOST,
            Process::Client(number) => MANAGER_HOST + 1 + number % 2,
            Process::Administrator => MANAGER_HOST + 1,
        }
    }
}

impl Network {
    pub fn new(random: Random) -> Network {
        let (cut_until_ms, listening, lines, mail) = Default::default();
        let (now_ms, longest_delay_ms, last_line) = (0, 200, 0);
        Network {
            random,
            now_ms,
            longest_delay_ms,
            cut_until_ms,
            listening,
            lines,
            last_line,
            mail,
        }
    }

    pub fn listen(&mut self, process: Process) {
        self.listening.insert(process);
    }

    pub fn dial(&mut self, caller: Process, callee: Process, pass: Pass) -> Line {
        let acknowledged_at_ms = self.now_ms;
        let end =
            |process, is_open| End { process, is_open, sent: VecDeque::new(), acknowledged_at_ms };
        self.last_line += 1;
        self.lines.insert(self.last_line, [end(caller, true), end(callee, false)]);
        self.send(caller, self.last_line, Packet::Call(pass));
        self.last_line
    }

    pub fn send(&mut self, sender: Process, line: Line, packet: Packet) {
        let due_ms = self.now_ms + self.random.within(0..self.longest_delay_ms);
        if let Some(end) = self.open_end(sender, line) {
            end.is_open = !matches!(packet, Packet::Closed);
            end.sent.push_back((due_ms, packet));
        }
    }

    pub fn close(&mut self, process: Process, line: Line) {
        self.send(process, line, Packet::Closed);
    }

    pub fn hand_over(&mut self, line: Line, from: Process, to: Process) {
        self.open_end(from, line).into_iter().for_each(|end| end.process = to);
    }

    pub fn receive(&mut self, process: Process) -> Option<(Line, Packet)> {
        loop {
            let (line, packet) = self.mail.get_mut(&process)?.pop_front()?;
            if let Some(end) = self.open_end(process, line) {
                end.is_open = !matches!(packet, Packet::Closed);
                return Some((line, packet));
            }
        }
    }

    pub fn caller(&self, line: Line) -> Option<Process> {
        self.lines.get(&line).map(|ends| ends[0].process)
    }

    pub fn has_mail(&self, process: Process) -> bool {
        self.mail.get(&process).is_some_and(|mail| !mail.is_empty())
    }

    /// Its kernel still sends what it had written, and then closes its lines.
    pub fn exit(&mut self, process: Process) {
        self.listening.remove(&process);
        self.mail.remove(&process);
        let own = self.lines.iter().filter(|(_, ends)| ends.iter().any(|it| it.process == process));
        for line in Vec::from_iter(own.map(|(line, _)| *line)) {
            self.close(process, line);
        }
    }

    /// The other ends are told nothing.
    pub fn power_off(&mut self, host: usize) {
        self.listening.retain(|process| process.host() != host);
        for end in self.lines.values_mut().flatten().filter(|end| end.process.host() == host) {
            end.is_open = false;
            end.sent.clear();
        }
    }

    pub fn is_quiet(&self) -> bool {
        let is_report = |it: &(u64, Packet)| matches!(it.1, Packet::FromNode(FromNode::Report(_)));
        self.lines.values().flatten().all(|end| end.sent.iter().all(is_report))
    }

    pub fn advance(&mut self, now_ms: u64) {
        self.now_ms = now_ms;
        let Network { lines, mail, listening, cut_until_ms, .. } = self;
        lines.retain(|&line, [caller, callee]| {
            let (first, second) = (caller.process.host(), callee.process.host());
            let passes = [cut_until_ms[first][second], cut_until_ms[second][first]];
            let passes = [passes[0] <= now_ms, passes[1] <= now_ms];
            let mut carry = |from: &mut End, to: &mut End, does_pass: bool| {
                while does_pass && from.sent.front().is_some_and(|it| it.0 <= now_ms) {
                    let (_, packet) = from.sent.pop_front().unwrap();
                    if matches!(packet, Packet::Call(_)) {
                        to.is_open = listening.contains(&to.process);
                    }
                    match packet {
                        _ if to.is_open => {
                            mail.entry(to.process).or_default().push_back((line, packet))
                        }
                        Packet::Closed => {}
                        _ => to.sent.push_back((now_ms, Packet::Closed)),
                    }
                }
                let is_desk = matches!(from.process, Process::Manager | Process::LoadServer(_));
                if is_desk || (passes[0] && passes[1] && to.is_open) {
                    from.acknowledged_at_ms = now_ms;
                } else if from.acknowledged_at_ms + SILENCE_PATIENCE_MS < now_ms {
                    from.sent.clear();
                    if from.is_open {
                        mail.entry(from.process).or_default().push_back((line, Packet::Closed));
                    }
                }
            };
            carry(caller, callee, passes[0]);
            carry(callee, caller, passes[1]);
            caller.is_open || callee.is_open || !caller.sent.is_empty()
        });
    }

    fn open_end(&mut self, process: Process, line: Line) -> Option<&mut End> {
        self.lines.get_mut(&line)?.iter_mut().find(|end| end.process == process && end.is_open)
    }
}
