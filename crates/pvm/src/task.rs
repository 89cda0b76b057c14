//! What an enrolled process has, and taking in all that comes to it.

use foldhash::HashMap;
use muster_pvm_talk::{Answer, Enrolment, Rank, Request, Tid, Word};
use muster_transport::{Label, Name, Parcel, Roamer, Settings};
use muster_witness::Balance;

use crate::buffers::{Buffer, Envelope};
use crate::library::Library;
use crate::line::Line;
use crate::testimony::Testimony;
use crate::{Result, fail};

/// The controller hears of the letters that have been read, once they add up to this.
const CREDIT_BYTES: u64 = 1 << 20;

pub struct Task {
    pub own: Enrolment,
    pub line: Line,
    pub roamer: Roamer,
    /// The living tasks that it has sent to or heard from.
    pub contacts: HashMap<Tid, Contact>,
    /// Whether an answer is due. Answers bear no numbers, so a signal's handler may not ask meanwhile.
    pub is_asking: bool,
    pub answer: Option<Result<Answer>>,
    pub release: Option<Result<Answer>>,
    pub testimony: Testimony,
    pub looks: u32,
    /// Those that have ended since the last answer, which may be their address.
    pub last_gone: Vec<Name>,
    is_listening: bool,
    uncredited_bytes: u64,
}

pub struct Contact {
    pub name: Name,
    pub rank: Rank,
    pub balance: Balance,
}

impl Task {
    pub fn new(own: Enrolment, line: Line, roamer: Roamer) -> Task {
        let (contacts, answer, release, testimony, looks, is_listening, uncredited_bytes) =
            Default::default();
        let (last_gone, is_asking) = Default::default();
        Task {
            own,
            line,
            roamer,
            contacts,
            is_asking,
            answer,
            release,
            testimony,
            looks,
            last_gone,
            is_listening,
            uncredited_bytes,
        }
    }

    #[inline]
    pub fn contact(&mut self, name: Name, rank: Rank) -> &mut Contact {
        let fresh = || Contact { name, rank, balance: Balance::default() };
        let contact = self.contacts.entry(name.0 as Tid).or_insert_with(fresh);
        if contact.name != name {
            *contact = fresh();
        }
        contact
    }
}

impl Envelope {
    #[inline]
    pub fn label(&self) -> Label {
        let Rank { job, rank } = self.rank.unwrap_or_default();
        [self.tag as u32, self.context as u32, self.wait_id as u32, self.encoding, job, rank, 0]
    }
}

impl Library {
    /// Takes what has come, and says whether anything has. A `thorough` look takes system calls, and also finds
    /// new senders and the controller's words.
    #[inline]
    pub fn progress(&mut self, is_thorough: bool) -> Result<bool> {
        let task = self.task.as_mut().ok_or(muster_pvm_talk::Code::SysErr)?;
        if is_thorough {
            task.roamer.take_calls().unwrap_or_else(|error| fail(&error.to_string()));
        }
        let has_moved = task.roamer.receive(&mut self.buffers.spares);
        if has_moved {
            self.shelve()?;
        }
        Ok(has_moved | (is_thorough && self.hear_all()?))
    }

    pub fn hear_all(&mut self) -> Result<bool> {
        let mut any = false;
        while let Some(word) = self.task()?.line.hear(false) {
            self.heed(word)?;
            any = true;
        }
        Ok(any)
    }

    pub fn heed(&mut self, word: Word) -> Result<()> {
        let task = self.task.as_mut().ok_or(muster_pvm_talk::Code::SysErr)?;
        match word {
            Word::Answer(answer) => (task.answer, task.last_gone) = (Some(answer), Vec::new()),
            Word::Release(answer) => task.release = Some(answer),
            Word::Letter(letter) => {
                task.uncredited_bytes += letter.weight();
                if task.uncredited_bytes >= CREDIT_BYTES {
                    task.line.ask(&Request::Taken(std::mem::take(&mut task.uncredited_bytes)));
                }
                self.arrive(letter.into());
            }
            // Its last messages must come before the notice of its end.
            Word::Gone(name) => {
                task.roamer.take_calls().unwrap_or_else(|error| fail(&error.to_string()));
                task.last_gone.push(Name(name));
                task.roamer.forget(Name(name), &mut self.buffers.spares);
                self.shelve()?;
                self.task()?.contacts.remove(&(name as Tid));
            }
            Word::Listen => self.listen()?,
            Word::Listening => {}
        }
        Ok(())
    }

    /// Lets other hosts call. What they have forwarded so far is taken before any of their calls.
    pub fn listen(&mut self) -> Result<()> {
        let task = self.task()?;
        if std::mem::replace(&mut task.is_listening, true) {
            return Ok(());
        }
        let settings = Settings::from_environment();
        let card = settings.and_then(|it| task.roamer.far_card(&it, fail).map(str::to_owned));
        task.line.ask(&Request::Listen(card.unwrap_or_else(|error| fail(&error.to_string()))));
        while let Some(word) = self.task()?.line.hear(true).filter(|it| *it != Word::Listening) {
            self.heed(word)?;
        }
        self.hear_all().map(drop)
    }

    #[inline]
    fn shelve(&mut self) -> Result<()> {
        let mut parcels = std::mem::take(&mut self.task()?.roamer.parcels);
        for Parcel { from, label, body } in parcels.drain(..) {
            let [tag, context, wait_id, encoding, job, rank, _] = label;
            let rank = Rank { job, rank };
            self.task()?.contact(from, rank).balance.received += 1;
            let (tag, context, wait_id) = (tag as i32, context as i32, wait_id as i32);
            let (source, rank) = (from.0 as Tid, Some(rank));
            let envelope =
                Envelope { source, rank, destination: 0, tag, context, wait_id, encoding };
            self.arrive(Buffer { envelope, body, ..Buffer::default() });
        }
        self.task()?.roamer.parcels = parcels;
        Ok(())
    }
}
