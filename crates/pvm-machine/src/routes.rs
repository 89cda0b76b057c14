//! Tells a sender how to call a task, and passes messages on to one that cannot be called yet.

use std::time::Duration;

use muster_pvm_talk::{Address, Answer, Code, Letter, Tid, Word};

use crate::{Machine, Outcome, number};

/// A task that has just been spawned mostly enrols within a few milliseconds.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Seeker {
    caller: Tid,
    wanted: Tid,
    until: Option<Duration>,
}

impl Machine {
    pub(crate) fn listen(&mut self, caller: Tid, card: String) -> Outcome {
        self.tasks.entry(caller).and_modify(|task| task.far_card = Some(card));
        self.tell(caller, Word::Listening);
        self.answer_seekers_of(caller);
        Ok(None)
    }

    pub(crate) fn locate(
        &mut self,
        caller: Tid,
        wanted: Tid,
        is_patient: bool,
        now: Duration,
    ) -> Outcome {
        if let Some(address) = self.introduce(caller, wanted)? {
            return Ok(Some(Answer::Located(address)));
        }
        let task = self.tasks.get_mut(&wanted).ok_or(Code::NoTask)?;
        let until = (!is_patient).then(|| *task.awaited_until.get_or_insert(now + PATIENCE));
        self.seekers.push(Seeker { caller, wanted, until });
        Ok(None)
    }

    /// A letter never follows a direct message, since the task hears it before it can be called.
    pub(crate) fn forward(&mut self, caller: Tid, wanted: Tid, letter: Letter) -> Outcome {
        match self.introduce(caller, wanted)? {
            Some(address) => Ok(Some(Answer::Located(address))),
            None if self.has_room_for_letters(wanted) => {
                self.post(wanted, letter);
                number(0)
            }
            None => {
                self.seekers.push(Seeker { caller, wanted, until: None });
                Ok(None)
            }
        }
    }

    /// When [`Self::handle_time`] next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        self.seekers.iter().filter_map(|it| it.until).min()
    }

    /// Lets the senders go on who have waited long enough.
    pub fn handle_time(&mut self, now: Duration) {
        let is_due = |it: &mut Seeker| it.until.is_some_and(|until| until <= now);
        for seeker in Vec::from_iter(self.seekers.extract_if(.., is_due)) {
            self.answer(seeker.caller, Ok(Answer::NotYet(self.tasks[&seeker.wanted].rank)));
        }
    }

    pub(crate) fn answer_seekers_of(&mut self, tid: Tid) {
        let is_concerned = |it: &mut Seeker| it.wanted == tid || it.caller == tid;
        for seeker in Vec::from_iter(self.seekers.extract_if(.., is_concerned)) {
            match self.introduce(seeker.caller, seeker.wanted).transpose() {
                Some(outcome) => self.answer(seeker.caller, outcome.map(Answer::Located)),
                None => self.seekers.push(seeker),
            }
        }
    }

    fn introduce(&mut self, caller: Tid, wanted: Tid) -> Result<Option<Address>, Code> {
        let own_host = self.tasks.get(&caller).ok_or(Code::NoTask)?.host;
        let task = self.tasks.get_mut(&wanted).ok_or(Code::NoTask)?;
        let far_host = (task.host != own_host).then(|| self.hosts[task.host].facts.name.clone());
        let card = match far_host {
            Some(_) => task.far_card.clone(),
            None => task.line.map(|_| task.near_card.clone()),
        };
        let Some(card) = card else { return Ok(None) };
        let address = Address { name: task.name, rank: task.rank, card, far_host };
        task.acquaintances.insert(caller);
        self.tasks.entry(caller).and_modify(|task| _ = task.acquaintances.insert(wanted));
        Ok(Some(address))
    }
}
