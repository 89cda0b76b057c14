//! Error codes: the sentences behind ours, and the classes and codes that a program adds.
//!
//! A code of ours is its class plus a serial number, which finds its sentence while that is among
//! the latest. A program's own codes lie above `MPI_ERR_LASTCODE`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::constants::{self as c, CLASS_NAMES, ERR_LASTCODE};
use crate::fault::Result;

const CLASS_BITS: u32 = 8;
const SERIALS: i32 = ERR_LASTCODE >> CLASS_BITS;
/// How many sentences are kept. An older code still gives its class's general text.
const REMEMBERED: usize = 256;

/// The value of the attribute `MPI_LASTUSEDCODE`, whose address programs are given.
pub static LAST_USED: AtomicI32 = AtomicI32::new(ERR_LASTCODE);

struct Added {
    class: i32,
    text: Vec<u8>,
}

pub struct Codes {
    serial: i32,
    sentences: VecDeque<(i32, String)>,
    added: BTreeMap<i32, Added>,
}

/// The process's codes. Any thread may ask about one at any time, hence the lock.
pub fn codes() -> MutexGuard<'static, Codes> {
    static CODES: Mutex<Codes> = Mutex::new(Codes::new());
    CODES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Codes {
    const fn new() -> Self {
        Self { serial: 0, sentences: VecDeque::new(), added: BTreeMap::new() }
    }

    /// A new code of `class` whose text is `sentence`.
    pub fn issue(&mut self, class: i32, sentence: String) -> i32 {
        self.serial = self.serial % SERIALS + 1;
        let code = self.serial << CLASS_BITS | class;
        self.sentences.truncate(REMEMBERED - 1);
        self.sentences.push_front((code, sentence));
        code
    }

    pub fn class_of(&self, code: i32) -> Result<i32> {
        let class = code & ((1 << CLASS_BITS) - 1);
        let is_class = name_of(class).is_some()
            || (c::T_ERR_MEMORY..=c::T_ERR_NOT_ACCESSIBLE).contains(&class);
        match self.added.get(&code) {
            Some(added) => Ok(added.class),
            None if code == c::SUCCESS || code == ERR_LASTCODE => Ok(code),
            None if (1..ERR_LASTCODE).contains(&code) && class != c::SUCCESS && is_class => {
                Ok(class)
            }
            None => Err(fault!(ERR_ARG, "{code} is not an error code that MPI has returned")),
        }
    }

    pub fn text_of(&self, code: i32) -> Result<Vec<u8>> {
        if let Some(added) = self.added.get(&code) {
            return Ok(added.text.clone());
        }
        let class = self.class_of(code)?;
        let text = match self.sentences.iter().find(|(issued, _)| *issued == code) {
            Some((_, sentence)) => sentence.clone(),
            None => format!("{}: {}", name_of(class).unwrap_or("MPI_T_ERR"), meaning_of(class)),
        };
        Ok(text.into_bytes())
    }

    /// Adds a code of `class`, or else a class.
    pub fn add(&mut self, class: Option<i32>) -> Result<i32> {
        if let Some(class) = class {
            let is_class = class != c::SUCCESS && self.class_of(class).ok() == Some(class);
            ensure!(is_class, ERR_ARG, "{class} is not an error class");
        }
        let code = self.highest().checked_add(1);
        let code = code.ok_or_else(|| fault!(ERR_NO_MEM, "every error code is in use"))?;
        self.added.insert(code, Added { class: class.unwrap_or(code), text: Vec::new() });
        self.publish_last_class();
        Ok(code)
    }

    /// The text of a code or class that the program added.
    pub fn added_text(&mut self, code: i32) -> Result<&mut Vec<u8>> {
        let text = self.added.get_mut(&code).map(|added| &mut added.text);
        text.ok_or_else(|| {
            fault!(ERR_ARG, "{code} did not come from MPI_Add_error_class or MPI_Add_error_code")
        })
    }

    pub fn remove(&mut self, code: i32, is_class: bool) -> Result {
        let has_text = !self.added_text(code)?.is_empty();
        let members = self.added.values().filter(|added| added.class == code).count();
        ensure!(is_class || members == 0, ERR_ARG, "{code} is a class; use MPI_Remove_error_class");
        ensure!(!is_class || members > 0, ERR_ARG, "{code} is a code; use MPI_Remove_error_code");
        ensure!(members <= 1, ERR_ARG, "class {code} still has codes; remove them first");
        ensure!(
            !has_text,
            ERR_ARG,
            "{code} still has a string; call MPI_Remove_error_string first"
        );
        self.added.remove(&code);
        self.publish_last_class();
        Ok(())
    }

    fn highest(&self) -> i32 {
        self.added.last_key_value().map_or(ERR_LASTCODE, |(&code, _)| code)
    }

    fn publish_last_class(&self) {
        let last = self.added.iter().rfind(|(code, added)| added.class == **code);
        LAST_USED.store(last.map_or(ERR_LASTCODE, |(&code, _)| code), Ordering::Relaxed);
    }
}

fn name_of(class: i32) -> Option<&'static str> {
    CLASS_NAMES.iter().find(|(known, _)| *known == class).map(|(_, name)| *name)
}

fn meaning_of(class: i32) -> &'static str {
    match class {
        c::SUCCESS => "no error",
        c::ERR_BUFFER => "a buffer's address is wrong, or the attached buffer is full",
        c::ERR_COUNT => "a count is negative or too large",
        c::ERR_TYPE => "a datatype is invalid or not committed",
        c::ERR_TAG => "a tag is out of range",
        c::ERR_COMM => "a communicator is invalid",
        c::ERR_RANK => "a rank is out of range",
        c::ERR_ROOT => "the root is out of range",
        c::ERR_GROUP => "a group is invalid",
        c::ERR_OP => "an operation is invalid, or does not fit the datatype",
        c::ERR_TOPOLOGY => "the communicator has the wrong topology",
        c::ERR_DIMS => "the dimensions are invalid",
        c::ERR_ARG => "an argument is invalid",
        c::ERR_TRUNCATE => "a message was longer than the buffer that received it",
        c::ERR_INTERN => "the library is at fault",
        c::ERR_IN_STATUS => "a request failed; its status has the code in MPI_ERROR",
        c::ERR_PENDING => "the request has neither failed nor completed",
        c::ERR_REQUEST => "a request is invalid",
        c::ERR_INFO..=c::ERR_INFO_NOKEY => "an info object, key or value is invalid",
        c::ERR_KEYVAL => "an attribute key is invalid",
        c::ERR_NO_MEM => "memory has run out",
        c::ERR_BASE => "the address did not come from MPI_Alloc_mem",
        c::ERR_ERRHANDLER => "an error handler is invalid",
        c::ERR_UNSUPPORTED_OPERATION => "muster does not have this function",
        c::ERR_VALUE_TOO_LARGE => "a value does not fit in its variable",
        _ => "the call failed",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(codes: &Codes, code: i32) -> String {
        String::from_utf8(codes.text_of(code).unwrap()).unwrap()
    }

    #[test]
    fn a_code_keeps_its_class_after_its_sentence_is_forgotten() {
        let mut codes = Codes::new();
        let code = codes.issue(c::ERR_RANK, "rank 9 is too high".to_owned());
        for _ in 1..REMEMBERED {
            codes.issue(c::ERR_TAG, "another".to_owned());
        }
        assert_eq!(text(&codes, code), "rank 9 is too high");
        codes.issue(c::ERR_TAG, "one too many".to_owned());
        assert_eq!(text(&codes, code), "MPI_ERR_RANK: a rank is out of range");
        assert_eq!(codes.class_of(code).unwrap(), c::ERR_RANK);
        assert_eq!(codes.sentences.len(), REMEMBERED);
    }

    #[test]
    fn serial_numbers_wrap_below_the_last_code() {
        let mut codes = Codes { serial: SERIALS - 1, ..Codes::new() };
        for _ in 0..3 {
            let code = codes.issue(c::ERR_ERRHANDLER, String::new());
            assert!(c::ERR_ERRHANDLER < code && code < ERR_LASTCODE);
        }
    }

    #[test]
    fn a_class_is_removed_only_after_its_codes_and_strings() {
        let mut codes = Codes::new();
        let class = codes.add(None).unwrap();
        let code = codes.add(Some(class)).unwrap();
        assert_eq!(codes.class_of(code).unwrap(), class);
        assert!(codes.add(Some(code)).is_err());
        codes.added_text(code).unwrap().push(b'x');
        assert!(codes.remove(class, true).is_err() && codes.remove(code, false).is_err());
        codes.added_text(code).unwrap().clear();
        codes.remove(code, false).unwrap();
        codes.remove(class, true).unwrap();
        assert!(codes.class_of(class).is_err());
    }
}
