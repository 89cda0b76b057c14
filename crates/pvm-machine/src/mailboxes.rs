//! The database of messages, by name and index.

use std::collections::BTreeMap;

use muster_pvm_talk::mailbox::*;
use muster_pvm_talk::{Answer, Code, EntryInfo, Letter, MailboxRequest, Name, Tid};

use crate::{Machine, Outcome, number};

const MOST_BYTES: u64 = 256 << 20;

struct Entry {
    /// 0 once that task has ended.
    owner: Tid,
    flags: i32,
    letter: Letter,
}

impl Entry {
    fn yields_to(&self, caller: Tid) -> Result<(), Code> {
        let is_open = self.owner == caller || self.flags & OVERWRITABLE != 0;
        is_open.then_some(()).ok_or(Code::Denied)
    }
}

#[derive(Default)]
pub struct Mailboxes {
    entries: BTreeMap<(Name, i32), Entry>,
    bytes: u64,
    /// Who waits for which name and index, with which flags.
    waiting: Vec<(Tid, Name, i32, i32)>,
}

impl Mailboxes {
    pub fn handle_ended(&mut self, tid: Tid) {
        self.waiting.retain(|it| it.0 != tid);
        self.entries.retain(|(name, _), entry| {
            let stays = entry.owner != tid || entry.flags & PERSISTENT != 0;
            entry.owner = if entry.owner == tid { 0 } else { entry.owner };
            self.bytes -= if stays { 0 } else { weight(name, &entry.letter) };
            stays
        });
    }

    fn from(&self, name: &Name, index: i32) -> impl Iterator<Item = (i32, &Entry)> {
        let range = (name.clone(), index)..=(name.clone(), i32::MAX);
        self.entries.range(range).map(|(key, entry)| (key.1, entry))
    }

    fn put(
        &mut self,
        owner: Tid,
        name: Name,
        flags: i32,
        free_index: Option<i32>,
        letter: Letter,
    ) -> Result<i32, Code> {
        let mut index = free_index.unwrap_or(flags >> INDEX_SHIFT);
        if flags & MULTI_INSTANCE != 0 && index == 0 && free_index.is_none() {
            index = self.from(&name, 0).zip(0..).take_while(|it| it.0.0 == it.1).count() as i32;
        }
        if self.bytes + weight(&name, &letter) > MOST_BYTES {
            return Err(Code::OutOfRes);
        }
        let key = (name, index);
        match self.entries.get(&key) {
            Some(_) if free_index.is_some() => return Err(Code::Denied),
            Some(_) => drop(self.remove(owner, &key)?),
            None => {}
        }
        self.bytes += weight(&key.0, &letter);
        self.entries.insert(key, Entry { owner, flags, letter });
        Ok(index)
    }

    fn get(&mut self, caller: Tid, name: &Name, index: i32, flags: i32) -> Result<Letter, Code> {
        let found = self.from(name, index).next();
        let found = found.filter(|it| it.0 == index || flags & FIRST_AVAILABLE != 0);
        match found.ok_or(Code::NotFound)? {
            (_, entry) if flags & READ_AND_DELETE == 0 => Ok(entry.letter.clone()),
            (index, _) => self.remove(caller, &(name.clone(), index)),
        }
    }

    fn remove(&mut self, caller: Tid, key: &(Name, i32)) -> Result<Letter, Code> {
        self.entries.get(key).ok_or(Code::NotFound)?.yields_to(caller)?;
        let letter = self.entries.remove(key).expect("it has just been found").letter;
        self.bytes -= weight(&key.0, &letter);
        Ok(letter)
    }

    fn list(&self) -> Vec<(Name, Vec<EntryInfo>)> {
        let mut classes = Vec::<(Name, Vec<EntryInfo>)>::new();
        for ((name, index), &Entry { owner, flags, .. }) in &self.entries {
            let info = EntryInfo { index: *index, owner, flags };
            match classes.last_mut().filter(|it| it.0 == *name) {
                Some((_, infos)) => infos.push(info),
                None => classes.push((name.clone(), vec![info])),
            }
        }
        classes
    }
}

fn weight(name: &Name, letter: &Letter) -> u64 {
    name.len() as u64 + letter.weight()
}

impl Machine {
    pub(crate) fn serve_mailbox(&mut self, caller: Tid, request: MailboxRequest) -> Outcome {
        let all = &mut self.mailboxes;
        match request {
            MailboxRequest::Put { name, flags, free_index, letter } => {
                let index = all.put(caller, name.clone(), flags, free_index, letter)?;
                for (tid, name, index, flags) in
                    Vec::from_iter(all.waiting.extract_if(.., |it| it.1 == name))
                {
                    let outcome =
                        self.serve_mailbox(tid, MailboxRequest::Get { name, index, flags });
                    outcome.transpose().into_iter().for_each(|answer| self.answer(tid, answer));
                }
                number(index)
            }
            MailboxRequest::Get { name, index, flags } => {
                match all.get(caller, &name, index, flags) {
                    Err(Code::NotFound) if flags & WAIT != 0 => {
                        all.waiting.push((caller, name, index, flags));
                        Ok(None)
                    }
                    outcome => Ok(Some(Answer::Letter(outcome?))),
                }
            }
            MailboxRequest::Delete { name, index } => {
                all.remove(caller, &(name, index)).and(number(index))
            }
            MailboxRequest::List => Ok(Some(Answer::Entries(all.list()))),
        }
    }
}
