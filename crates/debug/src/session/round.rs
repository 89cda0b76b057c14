//! From a seat's command to its next prompt.
//!
//! A rank that runs may wait in MPI for one that is stopped. So once a rank is stopped, the main
//! prompt looks at the others now and then: it halts them, and lets them go on unless all are found
//! in the same calls as at the look before.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Effect, MAIN, Parting, Session, set_of};
use crate::array::Inquiry;
use crate::command::{ForGdb, Kind, is_motion};
use crate::fold::{Answer, fold};
use crate::place::Place;
use crate::program::NO_GDB;
use crate::rank::{Outcome, Rank, State};

/// The first look comes after so much silence, and each further one after twice as much.
const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Ranks that fail together get this long to do so.
const NOTICE: Duration = Duration::from_millis(300);
/// gdb may take a stop for one of its own, so it is sent again.
const HALT_PERIOD: Duration = Duration::from_millis(500);
/// How long a stop waits for others that are like it, while a command goes on and when none does.
const FOLDING_TIMES: [Duration; 2] = [Duration::from_secs(2), Duration::from_millis(200)];
/// What runs prints its remarks this often.
const REMARK_PERIOD: Duration = Duration::from_millis(200);
/// After this long, a start that waits for scripts says so.
const HINT_DELAY: Duration = Duration::from_secs(5);
/// A second Ctrl-C after this long gives up on those that have not answered the first.
const GIVING_UP_DELAY: Duration = Duration::from_secs(1);

pub enum Purpose {
    Start,
    /// To give this, once the ranks that run have been stopped for it.
    Give(ForGdb),
    Answers,
    /// The ranks that run are stopped for this too.
    Array(Inquiry),
    Wait,
    Stop,
    Completion,
}

pub struct Round {
    purpose: Purpose,
    ranks: Vec<u32>,
    began_at: Duration,
    heard_at: Duration,
    /// When the first rank stopped by itself.
    stopped_at: Option<Duration>,
    /// When those that run are halted, or halted again.
    halt_at: Option<Duration>,
    /// Whether that is only for a look.
    is_looking: bool,
    pause: Duration,
    last_look: Vec<(u32, Place)>,
    interrupted_at: Option<Duration>,
    is_given_up: bool,
    has_hinted: bool,
    any_succeeded: bool,
    any_erred: bool,
}

impl Round {
    pub fn new(purpose: Purpose, ranks: Vec<u32>, now: Duration) -> Round {
        let halts = match &purpose {
            Purpose::Give(command) => command.kind != Kind::Continue,
            purpose => matches!(purpose, Purpose::Stop | Purpose::Array(_)),
        };
        Round {
            purpose,
            ranks,
            began_at: now,
            heard_at: now,
            stopped_at: None,
            halt_at: halts.then_some(now),
            is_looking: false,
            pause: FIRST_PAUSE,
            last_look: Vec::new(),
            interrupted_at: None,
            is_given_up: false,
            has_hinted: false,
            any_succeeded: false,
            any_erred: false,
        }
    }

    pub fn hear(&mut self, now: Duration) {
        self.heard_at = now;
    }

    pub fn interrupt(&mut self, ranks: Vec<u32>, now: Duration) {
        self.is_given_up = *self.interrupted_at.get_or_insert(now) + GIVING_UP_DELAY <= now;
        self.stop(ranks, now + HALT_PERIOD);
        if let Purpose::Give(_) | Purpose::Array(_) = self.purpose {
            self.purpose = Purpose::Stop;
        }
    }

    fn stop(&mut self, ranks: Vec<u32>, at: Duration) {
        if !matches!(self.purpose, Purpose::Give(_) | Purpose::Completion) {
            (self.ranks, self.is_looking) = (ranks, false);
            self.halt_at = Some(self.halt_at.map_or(at, |earlier| earlier.min(at)));
        }
    }
}

impl Session {
    /// Does all that follows from what has been handled, and says when to be called again at the latest.
    pub fn turn(&mut self, now: Duration) -> Option<Duration> {
        self.collect(now);
        let deadlines =
            Vec::from_iter((0..self.seats.len()).filter_map(|seat| self.advance(seat, now)));
        if self.members.values().all(|member| member.rank.is_gone()) {
            self.parting.get_or_insert(Parting::RunOut);
        }
        if self.parting.is_some() || self.show_at.is_some_and(|time| time <= now) {
            self.show();
        }
        self.send_errands();
        for seat in 0..self.seats.len() {
            if self.parting.is_none()
                && self.seats[seat].round.is_none()
                && !self.seats[seat].is_prompted
            {
                self.seats[seat].is_prompted = true;
                self.effects.push_back(Effect::Prompt(seat, self.prompt(seat)));
            }
        }
        deadlines.into_iter().chain(self.show_at).min()
    }

    /// Something has gone wrong, so all ranks are kept as they are.
    pub(super) fn stop_soon(&mut self, now: Duration) {
        let ranks = self.numbers();
        let round = &mut self.seats[MAIN].round;
        round
            .get_or_insert_with(|| Round::new(Purpose::Wait, Vec::new(), now))
            .stop(ranks, now + NOTICE);
    }

    /// Takes what the ranks have to say, but for the stops of a look.
    fn collect(&mut self, now: Duration) {
        let mut any_crashed = false;
        for (&number, member) in &mut self.members {
            let round = &mut self.seats[member.asker].round;
            let mut round = round.as_mut().filter(|it| it.ranks.binary_search(&number).is_ok());
            let is_looking = round.as_ref().is_some_and(|it| it.is_looking);
            let is_kept = |it: &Outcome| (is_looking && it.is_halted) || it.is_completion;
            let outcome = member.rank.outcome.take_if(|it| !is_kept(it));
            let remarks = outcome.is_some().then(|| member.rank.take_remarks());
            let Some(outcome) = outcome else {
                if member.rank.has_remarks() {
                    self.show_at =
                        Some(self.show_at.unwrap_or(Duration::MAX).min(now + REMARK_PERIOD));
                }
                continue;
            };
            if let Some(round) = &mut round {
                *(if outcome.is_error { &mut round.any_erred } else { &mut round.any_succeeded }) =
                    true;
                if outcome.has_run && member.rank.state == State::Stopped {
                    round.stopped_at.get_or_insert(now);
                }
            }
            let is_for_main = member.asker == MAIN || member.rank.is_gone();
            any_crashed |= member.asker == MAIN && outcome.has_run && member.rank.has_crashed();
            let is_answer = round
                .as_ref()
                .is_some_and(|it| !outcome.has_run || matches!(it.purpose, Purpose::Start));
            if is_for_main && !is_answer {
                self.show_at.get_or_insert(now + FOLDING_TIMES[usize::from(round.is_none())]);
            }
            let others = Some(member.asker).filter(|&it| it != MAIN && Some(it) != member.pane);
            for text in remarks.into_iter().chain([outcome.text]).filter(|it| !it.trim().is_empty())
            {
                let answer = Answer { rank: number, text, is_exact: member.is_exact };
                let plain = || format!("{}\n", answer.text.trim_end());
                self.effects.extend(member.pane.map(|pane| Effect::Show(pane, plain())));
                self.effects
                    .extend(others.map(|seat| Effect::Show(seat, fold(vec![answer.clone()]))));
                self.unshown.extend(is_for_main.then_some(answer));
            }
            if is_for_main && round.is_none() {
                self.show_at.get_or_insert(now);
            }
        }
        if any_crashed {
            self.stop_soon(now);
        }
    }

    fn show(&mut self) {
        for (&rank, member) in &mut self.members {
            let text = member.rank.take_remarks();
            self.effects.extend(
                member
                    .pane
                    .filter(|_| !text.is_empty())
                    .map(|pane| Effect::Show(pane, text.clone())),
            );
            self.unshown.extend((member.asker == MAIN).then_some(Answer {
                rank,
                text,
                is_exact: true,
            }));
        }
        self.show_at = None;
        let text = fold(std::mem::take(&mut self.unshown));
        self.effects.extend((!text.is_empty()).then_some(Effect::Show(MAIN, text)));
    }

    fn advance(&mut self, seat: usize, now: Duration) -> Option<Duration> {
        let mut round = self.seats[seat].round.take()?;
        let is_continued = matches!(&round.purpose, Purpose::Give(it) if it.kind == Kind::Continue);
        let is_awaited = |rank: &Rank| rank.is_busy() && !(is_continued && rank.is_moving());
        let busy = Vec::from_iter(
            round.ranks.iter().copied().filter(|it| is_awaited(&self.members[it].rank)),
        );
        if round.is_given_up && !busy.is_empty() {
            self.show();
            let text = format!("{}: no answer yet\n", set_of(&busy).titled());
            self.effects.push_back(Effect::Show(seat, text));
            return None;
        }
        if busy.is_empty() {
            let goes_on = self.conclude(seat, &mut round, now);
            self.seats[seat].round = goes_on.then_some(round);
            return goes_on.then_some(now);
        }
        let deadline = match round.purpose {
            _ if seat != MAIN => None,
            Purpose::Start => self.hint(&mut round, now),
            Purpose::Answers => self.watch_stragglers(&mut round, &busy, now),
            _ => None,
        };
        if round.halt_at.is_some_and(|time| time <= now) {
            self.each(&busy, Rank::halt);
            round.halt_at = Some(now + HALT_PERIOD);
        }
        let halt_at = round.halt_at;
        self.seats[seat].round = Some(round);
        deadline.into_iter().chain(halt_at).min()
    }

    fn hint(&mut self, round: &mut Round, now: Duration) -> Option<Duration> {
        let sought = self.members.iter().filter(|it| it.1.rank.state == State::Sought);
        let sought = Vec::from_iter(sought.map(|it| *it.0));
        let due_at = Some(round.began_at + HINT_DELAY)
            .filter(|_| !round.has_hinted && !sought.is_empty())?;
        round.has_hinted = due_at <= now;
        if round.has_hinted {
            let text = "the script has started no MPI program yet; Ctrl-C stops what it runs";
            self.effects
                .push_back(Effect::Show(MAIN, format!("{}: {text}\n", set_of(&sought).titled())));
        }
        Some(due_at)
    }

    /// Sees to it that ranks which cannot arrive are halted.
    fn watch_stragglers(&self, round: &mut Round, busy: &[u32], now: Duration) -> Option<Duration> {
        let busy = || busy.iter().map(|number| &self.members[number].rank);
        let any_stopped = self.members.values().any(|member| member.rank.state == State::Stopped);
        if round.halt_at.is_some()
            || !(any_stopped || self.is_deadlocked)
            || !busy().all(Rank::is_moving)
        {
            return None;
        }
        let can_look = busy().all(Rank::can_pause);
        let end_at =
            round.stopped_at.or((!can_look).then_some(round.began_at)).map(|it| it + self.patience);
        let look_at = can_look.then_some(round.heard_at + round.pause);
        let due_at = end_at.into_iter().chain(look_at).min()?;
        if due_at <= now {
            (round.halt_at, round.is_looking) = (Some(now), end_at.is_none_or(|time| now < time));
        }
        Some(due_at)
    }

    /// Takes the next step of a round whose ranks have all answered, and says whether it goes on.
    fn conclude(&mut self, seat: usize, round: &mut Round, now: Duration) -> bool {
        if round.is_looking {
            self.judge_look(round, now);
            return true;
        }
        match std::mem::replace(&mut round.purpose, Purpose::Answers) {
            Purpose::Start => self.check_start(),
            Purpose::Give(command) => {
                self.show();
                for number in &round.ranks {
                    let member = self.members.get_mut(number).expect("it was chosen among them");
                    (member.asker, member.is_exact) = (seat, command.kind == Kind::Exact);
                    if member.rank.state == State::Stopped {
                        member.rank.start(&command);
                    }
                }
                self.has_begun |= is_motion(&command.line);
                *round = Round::new(Purpose::Answers, std::mem::take(&mut round.ranks), now);
                return !command.is_in_background;
            }
            Purpose::Array(mut inquiry) => {
                let mut is_asking = false;
                for (&number, member) in &mut self.members {
                    is_asking |= inquiry.advance(number, &mut member.rank);
                }
                if is_asking {
                    round.purpose = Purpose::Array(inquiry);
                    return true;
                }
                self.show();
                let answer = inquiry.answer().inspect_err(|_| self.has_erred = true);
                let text = answer.unwrap_or_else(|sentence| format!("error: {sentence}\n"));
                self.effects.push_back(Effect::Show(seat, text));
            }
            Purpose::Completion => {
                let outcome = self.rank(round.ranks[0]).and_then(|rank| rank.outcome.take());
                let lines = outcome.map(|it| it.completions).unwrap_or_default();
                self.effects.push_back(Effect::Completions(seat, lines));
            }
            Purpose::Answers => self.has_erred |= round.any_erred && !round.any_succeeded,
            Purpose::Wait | Purpose::Stop => {}
        }
        if seat == MAIN {
            self.show();
            let any_left = self.members.values().any(|member| !member.rank.is_gone());
            if let Some(lines) = self.untold_failure.take().filter(|_| any_left) {
                let text = lines + "  the job is kept until you continue or quit\n";
                self.effects.push_back(Effect::Show(MAIN, text));
            }
        }
        false
    }

    fn judge_look(&mut self, round: &mut Round, now: Duration) {
        let halted = round.ranks.iter().map(|&number| (number, &self.members[&number].rank));
        let halted =
            halted.filter(|(_, rank)| rank.outcome.as_ref().is_some_and(|it| it.is_halted));
        let look = Vec::from_iter(halted.map(|(number, rank)| (number, rank.place.clone())));
        let is_like = |(a, b): (&(u32, Place), &(u32, Place))| a.0 == b.0 && a.1.is_same_call(&b.1);
        let are_stuck =
            look.len() == round.last_look.len() && look.iter().zip(&round.last_look).all(is_like);
        self.each(&Vec::from_iter(look.iter().map(|it| it.0)), |rank| match &mut rank.outcome {
            Some(outcome) if are_stuck => {
                outcome.text = outcome.text.replacen("stopped", "waiting", 1)
            }
            _ => {
                rank.outcome = None;
                rank.go_on();
            }
        });
        (round.is_looking, round.halt_at, round.heard_at) = (false, None, now);
        (round.last_look, round.pause) = (look, LONGEST_PAUSE.min(2 * round.pause));
    }

    /// A host with no gdb ends the session, and so does any loss that leaves no rank.
    fn check_start(&mut self) {
        let losses =
            BTreeSet::from_iter(self.members.values().filter_map(|it| match &it.rank.state {
                State::Lost(sentence) => Some(sentence.as_str()),
                _ => None,
            }));
        let hosts = Vec::from_iter(losses.iter().filter_map(|it| it.strip_prefix(NO_GDB)));
        let sentence = match losses.first() {
            _ if !hosts.is_empty() => format!(
                "gdb is not found on {}; install it, or give its path with --gdb",
                hosts.join(", ")
            ),
            Some(loss) if self.members.values().all(|it| it.rank.is_gone()) => (*loss).to_owned(),
            _ => return,
        };
        self.unshown.clear();
        self.parting = Some(Parting::Failed(sentence));
    }
}
