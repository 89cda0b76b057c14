//! A task's life: it is spawned or turns up, enrols, and ends.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::time::Duration;

use muster_pvm_talk::{
    Answer, Code, Enrolment, Event, LOCAL_BITS, Letter, Rank, Sink, TaskInfo, Tid, Word, host_tid,
};

use crate::{Action, Line, Machine, Outcome, number};

const MOST_OBITUARIES: usize = 4096;
/// The requests for notice that a task or a host takes.
const MOST_WATCHERS: usize = 1 << 16;

#[derive(Default)]
pub struct Task {
    pub name: u64,
    pub host: usize,
    pub rank: Rank,
    /// Or the code that stands for none.
    pub parent: i32,
    pub program: OsString,
    pub context: i32,
    /// Whether it is the one that its rank was started to be.
    pub is_principal: bool,
    pub line: Option<Line>,
    pub process: i32,
    pub near_card: String,
    pub far_card: Option<String>,
    /// Until then a sender waits for it to enrol.
    pub awaited_until: Option<Duration>,
    /// What waits for it to enrol.
    pub letters: Vec<Letter>,
    pub unread_bytes: u64,
    pub acquaintances: BTreeSet<Tid>,
    pub watchers: Vec<Sink>,
    pub new_host_notices: Option<(Sink, i32)>,
}

impl Machine {
    /// Gives it a tid and a name.
    pub(crate) fn create(&mut self, mut task: Task) -> Result<Tid, Code> {
        let (host, locals) = (&mut self.hosts[task.host], (1 << LOCAL_BITS) - 1);
        let candidates = (0..locals).map(|step| (host.last_local + step) % locals + 1);
        let base = crate::hosts::tid_of(task.host);
        let mut free = candidates.filter(|local| !self.tasks.contains_key(&(base | local)));
        host.last_local = free.next().ok_or(Code::OutOfRes)?;
        let tid = base | host.last_local;
        self.task_count = self.task_count.wrapping_add(1);
        task.name = u64::from(self.task_count) << 32 | tid as u64;
        self.tasks.insert(tid, task);
        Ok(tid)
    }

    pub(crate) fn enrol(&mut self, line: Line, host: usize, card: String, process: i32) -> Outcome {
        self.hosts.get(host).filter(|it| it.is_member).ok_or(Code::SysErr)?;
        let (rank, parent) = (line.rank, Code::NoParent as i32);
        let tid = match self.unclaimed.remove(&rank).filter(|it| self.tasks.contains_key(it)) {
            Some(tid) => tid,
            None => self.create(Task { host, rank, parent, ..Task::default() })?,
        };
        self.lines.insert(line, tid);
        let must_listen = self.spans_hosts();
        let task = self.tasks.get_mut(&tid).expect("it has just been found");
        (task.line, task.process, task.near_card) = (Some(line), process, card);
        let Task { name, parent, context, is_principal, .. } = *task;
        for letter in std::mem::take(&mut task.letters) {
            self.tell(tid, Word::Letter(letter));
        }
        let output = self.sink_of(rank).filter(|_| is_principal);
        let is_rank = false;
        let enrolment =
            Enrolment { tid, name, rank, parent, context, output, must_listen, is_rank };
        self.answer(tid, Ok(Answer::Enrolled(enrolment)));
        self.answer_seekers_of(tid);
        Ok(None)
    }

    /// The process has called `pvm_exit`, or has ended.
    pub fn handle_hung_up(&mut self, line: Line) {
        self.lines.get(&line).copied().into_iter().for_each(|tid| self.end(tid));
    }

    /// A rank has ended, or will never start. Other processes of it may still be tasks.
    pub fn handle_rank_ended(&mut self, rank: Rank) {
        self.unclaimed.remove(&rank).into_iter().for_each(|tid| self.end(tid));
        self.close_output(rank);
    }

    /// Nothing is left of these ranks.
    pub(crate) fn end_ranks(&mut self, ranks: std::ops::RangeInclusive<Rank>) {
        let (first, last) = ranks.clone().into_inner();
        let lines = Line { rank: first, number: 0 }..=Line { rank: last, number: u32::MAX };
        let tids = self.lines.range(lines).map(|it| *it.1);
        Vec::from_iter(tids).into_iter().for_each(|tid| self.end(tid));
        let unclaimed = self.unclaimed.range(ranks.clone()).map(|it| *it.0);
        let left = Vec::from_iter(unclaimed.chain(self.outputs.range(ranks).map(|it| *it.0)));
        left.into_iter().for_each(|rank| self.handle_rank_ended(rank));
    }

    pub(crate) fn end(&mut self, tid: Tid) {
        let Some(task) = self.tasks.remove(&tid) else { return };
        task.line.iter().for_each(|line| _ = self.lines.remove(line));
        for &other in &task.acquaintances {
            self.tasks.get_mut(&other).map(|it| it.acquaintances.remove(&tid));
            self.tell(other, Word::Gone(task.name));
        }
        self.answer_seekers_of(tid);
        self.leave_groups(tid);
        self.mailboxes.handle_ended(tid);
        task.watchers.into_iter().for_each(|sink| self.post_numbers(sink, &[tid]));
        self.obituaries.truncate(MOST_OBITUARIES - 1);
        self.obituaries.push_front((task.rank, tid));
    }

    pub(crate) fn task_list(&self, which: Tid) -> Outcome {
        let tids = match which {
            0 => 0..=Tid::MAX,
            _ if host_tid(which) == which => {
                self.member(which)?;
                which..=which | ((1 << LOCAL_BITS) - 1)
            }
            _ => which..=which,
        };
        let describe = |(&tid, task): (&Tid, &Task)| TaskInfo {
            tid,
            parent: task.parent.max(0),
            is_spawned: task.is_principal && task.rank.job > 0,
            program: task.program.clone(),
            process: task.process,
        };
        Ok(Some(Answer::Tasks(self.tasks.range(tids).map(describe).collect())))
    }

    pub(crate) fn signal(&mut self, tid: Tid, signal: i32) -> Outcome {
        if let Some(&Task { rank, line, .. }) = self.tasks.get(&tid) {
            self.actions.push_back(Action::Signal { rank, line: line.map(|it| it.number), signal });
        }
        number(0)
    }

    /// What has happened already, or is cancelled, is told at once.
    pub(crate) fn notify(
        &mut self,
        kind: Event,
        sink: Sink,
        tids: Vec<Tid>,
        cancels: bool,
    ) -> Outcome {
        for tid in tids {
            let watchers = match kind {
                Event::TaskExit => self.tasks.get_mut(&tid).map(|it| &mut it.watchers),
                Event::HostDelete => self.member(tid).ok().map(|it| &mut self.hosts[it].watchers),
            };
            let due = match watchers {
                None => usize::from(!cancels),
                Some(watchers) if cancels => watchers.extract_if(.., |it| *it == sink).count(),
                Some(watchers) if watchers.len() == MOST_WATCHERS => return Err(Code::OutOfRes),
                Some(watchers) => {
                    watchers.push(sink);
                    0
                }
            };
            (0..due).for_each(|_| self.post_numbers(sink, &[tid]));
        }
        number(0)
    }

    /// How many processes are tasks.
    pub fn enrolled_count(&self) -> usize {
        self.lines.len()
    }

    /// The tid that a rank has, or has had last.
    pub fn tid_of(&self, rank: Rank) -> Option<Tid> {
        let mut lines =
            self.lines.range(Line { rank, number: 0 }..=Line { rank, number: u32::MAX });
        let living = lines.next().map(|it| it.1).or(self.unclaimed.get(&rank));
        let last = || self.obituaries.iter().find(|it| it.0 == rank).map(|it| it.1);
        living.copied().or_else(last)
    }

    /// The rank of a task that is alive, or has lately ended.
    pub fn rank_of(&self, tid: Tid) -> Option<Rank> {
        let late = || self.obituaries.iter().find(|it| it.1 == tid).map(|it| it.0);
        self.tasks.get(&tid).map(|task| task.rank).or_else(late)
    }
}
