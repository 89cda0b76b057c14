//! All ranks' gdbs behind some seats. It does no I/O, and the time is an argument.
//!
//! The first seat is the main prompt's. Any others are the ranks' panes.

mod round;

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::time::Duration;

use muster_job::status::OWN_FAILURE;
use muster_job::{RankId, RankSet};
use muster_wire::{GdbNews, GdbOrder};

use crate::array::Inquiry;
use crate::command::{Choice, Command, ForGdb, HELP, Kind, Reader, is_motion};
use crate::fold::{Answer, fold};
use crate::rank::{Errand, Rank, State};
use round::{Purpose, Round};

pub const MAIN: usize = 0;

/// Each gdb takes tens of megabytes, and a descriptor of its agent's.
const MAX_RANKS: usize = 1024;
const USUAL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub enum Effect {
    Order(GdbOrder),
    Show(usize, String),
    /// This seat may give a line, at this prompt.
    Prompt(usize, String),
    Completions(usize, Vec<String>),
}

/// Why the session is over.
#[derive(Debug, Clone, PartialEq)]
pub enum Parting {
    Quit(Option<u8>),
    Detach,
    Kill,
    /// There is nothing left to debug, and the job's end is to be awaited.
    RunOut,
    Failed(String),
}

#[derive(Default)]
struct Seat {
    chosen: Vec<u32>,
    reader: Reader,
    round: Option<Round>,
    is_prompted: bool,
    /// What an empty line repeats.
    last_motion: String,
}

struct Member {
    rank: Rank,
    /// The seat whose command it had last, and whether that asked for exact numbers.
    asker: usize,
    is_exact: bool,
    pane: Option<usize>,
}

pub struct Session {
    members: BTreeMap<u32, Member>,
    size: u32,
    seats: Vec<Seat>,
    /// For the main seat. They wait for others that may be equal, until the time that follows.
    unshown: Vec<Answer>,
    show_at: Option<Duration>,
    patience: Duration,
    /// Whether the ranks have left their start.
    pub has_begun: bool,
    is_failing: bool,
    untold_failure: Option<String>,
    is_deadlocked: bool,
    has_run_into_deadlock: bool,
    /// Whether some command was refused by all that it went to.
    pub has_erred: bool,
    pub parting: Option<Parting>,
    effects: VecDeque<Effect>,
}

impl Session {
    /// Those of a job of `size` that are to be debugged.
    pub fn choose(size: u32, Choice(choice): &Choice) -> Result<Vec<u32>, String> {
        let set =
            choice.clone().unwrap_or_else(|| RankSet::of_runs([(0, 0, size.saturating_sub(1))]));
        match set.runs().last() {
            Some(&(_, _, last)) if last >= size => {
                Err(format!("there is no rank {last}; the job's last is {}", size - 1))
            }
            _ if set.len() > MAX_RANKS => Err(format!(
                "at most {MAX_RANKS} ranks can be debugged at once; choose some with --ranks"
            )),
            _ => Ok(set.iter().map(|id| id.rank).collect()),
        }
    }

    pub fn new(size: u32, ranks: &[u32], gdb: OsString, has_panes: bool) -> Session {
        let member = |(&number, seat): (&u32, usize)| {
            let pane = has_panes.then_some(seat);
            (number, Member { rank: Rank::new(), asker: MAIN, is_exact: false, pane })
        };
        let panes = ranks.iter().filter(|_| has_panes).map(|&rank| vec![rank]);
        let seat = |chosen: Vec<u32>| {
            let round = Some(Round::new(Purpose::Start, chosen.clone(), Duration::ZERO));
            Seat { chosen, round, ..Seat::default() }
        };
        Session {
            members: ranks.iter().zip(1..).map(member).collect(),
            size,
            seats: [ranks.to_vec()].into_iter().chain(panes).map(seat).collect(),
            unshown: Vec::new(),
            show_at: None,
            patience: USUAL_PATIENCE,
            has_begun: false,
            untold_failure: None,
            is_failing: false,
            is_deadlocked: false,
            has_run_into_deadlock: false,
            has_erred: false,
            parting: None,
            effects: [Effect::Order(GdbOrder::Attach(set_of(ranks), gdb))].into(),
        }
    }

    /// The status that the job deserves as it stands, if something has gone wrong with it.
    pub fn fault(&self) -> Option<u8> {
        let fault = self.members.values().find_map(|member| member.rank.fault);
        let is_stuck =
            self.has_run_into_deadlock && self.members.values().any(|it| !it.rank.is_gone());
        fault.or((is_stuck || self.is_failing).then_some(OWN_FAILURE))
    }

    pub fn poll(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    pub fn handle_news(&mut self, news: GdbNews, now: Duration) {
        match news {
            GdbNews::Said(number, bytes) => {
                self.rank(number).into_iter().for_each(|rank| rank.handle_bytes(&bytes));
                self.seats[MAIN].round.iter_mut().for_each(|round| round.hear(now));
            }
            GdbNews::Lacks(number, reason) => {
                self.rank(number)
                    .into_iter()
                    .for_each(|rank| rank.leave(State::Lost(reason.clone())));
            }
            GdbNews::Left(number) => {
                let rank = self.rank(number).filter(|rank| rank.state != State::Sought);
                let words = "gdb has let go, since the job is being ended";
                rank.into_iter().for_each(|rank| rank.leave(State::Lost(words.to_owned())));
            }
            GdbNews::Ended(number, ending) => {
                self.rank(number).into_iter().for_each(|rank| rank.handle_ending(ending));
            }
            GdbNews::Failing(lines) => {
                (self.is_failing, self.untold_failure) = (true, Some(lines));
                self.stop_soon(now);
            }
            GdbNews::Deadlock => {
                self.is_deadlocked = true;
                // One that was found before is why the user has come.
                if self.members.values().any(|member| member.rank.is_moving()) {
                    self.has_run_into_deadlock = true;
                    self.stop_soon(now);
                }
            }
            GdbNews::Taken => {
                let sentence = "another `muster debug` has this job; quit that one first";
                self.parting = Some(Parting::Failed(sentence.to_owned()));
            }
        }
    }

    /// Takes the line that `seat` was prompted for. If it was `typed`, an empty one repeats a motion.
    pub fn handle_line(&mut self, seat: usize, line: &str, is_typed: bool, now: Duration) {
        let Seat { reader, last_motion, is_prompted, .. } = &mut self.seats[seat];
        *is_prompted = false;
        let is_repeat = is_typed && line.trim().is_empty() && !reader.wants_more();
        let line = if is_repeat { last_motion.clone() } else { line.to_owned() };
        *last_motion =
            if is_motion(&line) && !reader.wants_more() { line.clone() } else { String::new() };
        let Some(parsed) = reader.take(&line) else { return };
        if let Err(sentence) = parsed.and_then(|(choice, it)| self.obey(seat, choice, it, now)) {
            self.has_erred = true;
            self.effects.push_back(Effect::Show(seat, format!("error: {sentence}\n")));
        }
    }

    /// No more lines will come.
    pub fn handle_end_of_lines(&mut self) {
        if self.seats[MAIN].reader.wants_more() {
            self.has_erred = true;
            self.effects
                .push_back(Effect::Show(MAIN, "error: the last command lacks its end\n".into()));
        }
        self.parting.get_or_insert(Parting::Quit(None));
    }

    /// Ctrl-C, which `ends_prompt` if the line editor took it.
    pub fn handle_interrupt(&mut self, seat: usize, ends_prompt: bool, now: Duration) {
        let ranks = if seat == MAIN { self.numbers() } else { self.seats[seat].chosen.clone() };
        let seat = &mut self.seats[seat];
        seat.is_prompted &= !ends_prompt;
        seat.reader = Reader::default();
        let round = seat.round.get_or_insert_with(|| Round::new(Purpose::Wait, Vec::new(), now));
        round.interrupt(ranks.clone(), now);
        self.each(&ranks, Rank::interrupt);
    }

    /// Asks the gdb of one of the seat's ranks how a line could go on.
    pub fn handle_completion(&mut self, seat: usize, start: &str, now: Duration) {
        let is_free = |number: &u32| self.members[number].rank.state == State::Stopped;
        let free = self.seats[seat].chosen.iter().copied().find(is_free);
        match free.filter(|_| self.seats[seat].round.is_none() && start.len() < 1000) {
            Some(number) => {
                self.each(&[number], |rank| rank.complete(start));
                self.seats[seat].round = Some(Round::new(Purpose::Completion, vec![number], now));
            }
            None => self.effects.push_back(Effect::Completions(seat, Vec::new())),
        }
    }

    fn obey(
        &mut self,
        seat: usize,
        choice: Option<Choice>,
        command: Command,
        now: Duration,
    ) -> Result<(), String> {
        let ranks = match choice {
            Some(choice) => self.resolve(&choice)?,
            None if command == Command::Status && seat == MAIN => self.numbers(),
            None => self.seats[seat].chosen.clone(),
        };
        // Ranks may wait for one that has crashed.
        let command = if command == Command::Wait && self.fault().is_some() {
            Command::Interrupt
        } else {
            command
        };
        let mut begin =
            |purpose| self.seats[seat].round = Some(Round::new(purpose, ranks.clone(), now));
        match command {
            Command::Nothing => {}
            Command::Wait => begin(Purpose::Wait),
            Command::Interrupt => begin(Purpose::Stop),
            Command::Array(request) => begin(Purpose::Array(Inquiry::new(request, &ranks))),
            Command::Choose => self.seats[seat].chosen = ranks,
            Command::Status => self.effects.push_back(Effect::Show(seat, self.status(&ranks))),
            Command::Help => self.effects.push_back(Effect::Show(seat, HELP.to_owned())),
            Command::Patience(time) => self.patience = time,
            Command::Detach => self.parting = Some(Parting::Detach),
            Command::Kill => self.parting = Some(Parting::Kill),
            Command::Quit(status) => self.parting = Some(Parting::Quit(status)),
            Command::Run { .. } if self.has_begun => {
                return Err(
                    "the job has begun; `continue` goes on, and a new `muster debug` starts afresh"
                        .into(),
                );
            }
            Command::Run { goes_on: false } => {}
            Command::Run { goes_on: true } => {
                let line = "continue".to_owned();
                begin(Purpose::Give(ForGdb { line, kind: Kind::Continue, ..ForGdb::default() }));
            }
            Command::Gdb(it)
                if it.kind == Kind::Continue
                    && self.is_failing
                    && ranks.len() == self.members.len() =>
            {
                self.parting = Some(Parting::RunOut);
            }
            Command::Gdb(_) if ranks.iter().all(|it| self.members[it].rank.is_gone()) => {
                return Err(self.status(&ranks).trim_end().to_owned());
            }
            Command::Gdb(command) => begin(Purpose::Give(command)),
        }
        Ok(())
    }

    fn resolve(&self, choice: &Choice) -> Result<Vec<u32>, String> {
        if choice.0.is_none() {
            return Ok(self.numbers());
        }
        let ranks = Session::choose(self.size, choice)?;
        match ranks.iter().find(|it| !self.members.contains_key(it)) {
            Some(rank) => Err(format!("rank {rank} has no gdb, since --ranks leaves it out")),
            None => Ok(ranks),
        }
    }

    fn status(&self, ranks: &[u32]) -> String {
        let answer = |&number: &u32| {
            let rank = &self.members[&number].rank;
            let text = match &rank.state {
                State::Sought => "starting".to_owned(),
                State::Busy if rank.is_moving() => "running".to_owned(),
                State::Busy => "its gdb is at work".to_owned(),
                State::Stopped => format!("stopped {}", rank.place.shown()),
                State::Ended(words) | State::Lost(words) => words.clone(),
            };
            Answer { rank: number, text, is_exact: true }
        };
        fold(ranks.iter().map(answer).collect())
    }

    fn prompt(&self, seat: usize) -> String {
        match &self.seats[seat] {
            Seat { reader, .. } if reader.wants_more() => "> ".to_owned(),
            Seat { chosen, .. } => format!("({}) ", set_of(chosen).titled()),
        }
    }

    /// Ranks that want the same share an order.
    fn send_errands(&mut self) {
        // A rank's errands keep their order.
        while self.members.values().any(|member| !member.rank.errands.is_empty()) {
            let (mut lines, mut breaks) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
            let (mut halts, mut wakes) = (Vec::new(), Vec::new());
            for (&number, member) in
                self.members.iter_mut().filter(|it| !it.1.rank.errands.is_empty())
            {
                match member.rank.errands.remove(0) {
                    Errand::Say(text) => lines.entry(text).or_default().push(number),
                    Errand::Break => breaks.push(number),
                    Errand::Halt(process) => halts.push((number, process)),
                    Errand::Wake(process) => wakes.push((number, process)),
                }
            }
            let signals = [
                (!breaks.is_empty()).then(|| GdbOrder::Break(set_of(&breaks))),
                (!halts.is_empty()).then_some(GdbOrder::Halt(halts)),
                (!wakes.is_empty()).then_some(GdbOrder::Wake(wakes)),
            ];
            let lines = lines.into_iter().map(|(text, ranks)| GdbOrder::Say(set_of(&ranks), text));
            self.effects.extend(lines.chain(signals.into_iter().flatten()).map(Effect::Order));
        }
    }

    fn numbers(&self) -> Vec<u32> {
        self.members.keys().copied().collect()
    }

    fn rank(&mut self, number: u32) -> Option<&mut Rank> {
        self.members.get_mut(&number).map(|member| &mut member.rank)
    }

    fn each(&mut self, ranks: &[u32], mut action: impl FnMut(&mut Rank)) {
        ranks.iter().for_each(|&number| self.rank(number).into_iter().for_each(&mut action));
    }
}

fn set_of(ranks: &[u32]) -> RankSet {
    ranks.iter().map(|&rank| RankId { job: 0, rank }).collect()
}

#[cfg(test)]
mod tests;
