//! Makes one rank's error every rank's, and finds ranks that do not make the same call.

use crate::network::{Combining, Team};
use crate::trace::{Region, region};
use crate::{Array, Layout, Result, Style};

/// A longer message is cut.
const MESSAGE_WORDS: usize = 64;

/// One collective operation, from its checks to its end. It is a region of that name in a trace.
pub struct Call {
    name: String,
    team: Team,
    /// Of all that must be the same on every rank. It is the same on unlike machines.
    hash: u64,
    problem: Option<String>,
    /// That of its first array.
    style: Option<Style>,
    _region: Region,
}

impl Call {
    pub fn new(name: impl Into<String>, team: &Team) -> Call {
        let name = name.into();
        let mut call = Call {
            _region: region(&name),
            name: String::new(),
            team: team.clone(),
            hash: 0,
            problem: None,
            style: None,
        };
        call.note(name.bytes().map(u64::from));
        Call { name, ..call }
    }

    pub fn on(name: impl Into<String>, array: &Array) -> Call {
        let mut call = Call::new(name, &array.team);
        call.note_array(array);
        call
    }

    pub fn note(&mut self, words: impl IntoIterator<Item = u64>) {
        for word in words.into_iter().chain([u64::MAX]) {
            self.hash = (self.hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }

    pub fn note_layout(&mut self, layout: &Layout) {
        for it in &layout.axes {
            self.note([
                it.lower as u64,
                it.extent,
                it.stride,
                it.offset,
                it.block,
                it.ranks.into(),
                it.step.into(),
            ]);
            self.note([it.shadow[0], it.shadow[1], it.is_periodic.into()]);
        }
        self.note(
            layout
                .spares
                .iter()
                .flat_map(|it| [it.step, it.only.unwrap_or(u32::MAX)].map(u64::from)),
        );
    }

    /// Another operand, which must be of the same ranks.
    pub fn note_array(&mut self, array: &Array) {
        self.note([array.serial, array.kind as u64]);
        self.note_layout(&array.layout);
        let is_ours = std::rc::Rc::ptr_eq(&array.team, &self.team);
        self.require(is_ours, || {
            "its arrays are not all on one communicator, or some are plain and some distributed"
                .into()
        });
        let style = *self.style.get_or_insert(array.layout.style);
        self.require(style == array.layout.style, || {
            "some of its arrays are in C's order, and some in Fortran's".into()
        });
    }

    /// One that must have the shape of `array`.
    pub fn note_operand(&mut self, what: &str, operand: &Array, array: &Array) {
        self.note_array(operand);
        let shape = |it: &Array| it.layout.style.shown(it.layout.extents());
        self.require(operand.layout.extents() == array.layout.extents(), || {
            format!("{what} has the shape {}, but the array has {}", shape(operand), shape(array))
        });
    }

    /// The same for a mask or a segment, if there is one.
    pub fn note_flags(&mut self, what: &str, flags: Option<&Array>, array: &Array) {
        self.note([flags.is_some().into()]);
        if let Some(flags) = flags {
            self.note_operand(what, flags, array);
            self.require(flags.kind.is_logical(), || {
                format!("{what} is {}, and not logical", flags.kind.name())
            });
        }
    }

    pub fn note_dimension(&mut self, dimension: Option<usize>, array: &Array) {
        let count = array.layout.axes.len();
        self.note(dimension.map(|it| it as u64));
        self.require(dimension.is_none_or(|it| it < count), || {
            format!("DIM names no dimension of an array that has {count}")
        });
    }

    pub fn require(&mut self, holds: bool, problem: impl FnOnce() -> String) {
        if !holds {
            self.problem.get_or_insert_with(problem);
        }
    }

    /// Gives the caller's `outcome` only if all is well on every rank. It may be called again later on.
    pub fn agree<Value>(&mut self, outcome: Result<Value>) -> Result<Value> {
        let outcome = self.problem.take().map_or(outcome, Err);
        let (rank, size) = (self.team.rank(), self.team.size());
        let mut words = [
            if outcome.is_err() { (size - rank).into() } else { 0 },
            outcome.is_ok().into(),
            self.hash,
            !self.hash,
        ];
        self.team.allreduce(&mut words, Combining::Maximum)?;
        self.team.agreements().update(|count| count + 1);
        let sentence = match words {
            [0, _, highest, lowest] if highest == !lowest => return outcome,
            [0, ..] => {
                "the ranks do not all make this call, with the same arrays and the same arguments"
                    .to_owned()
            }
            [countdown, is_any_well, ..] => {
                let speaker = size - countdown as u32;
                let sentence = self.share(outcome.err().filter(|_| rank == speaker))?;
                if is_any_well == 0 { sentence } else { format!("on rank {speaker}, {sentence}") }
            }
        };
        Err(format!("{}: {sentence}", self.name))
    }

    fn share(&self, sentence: Option<String>) -> Result<String> {
        let mut bytes = sentence.unwrap_or_default().into_bytes();
        bytes.resize(MESSAGE_WORDS * 8, 0);
        let mut words =
            Vec::from_iter(bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)));
        self.team.allreduce(&mut words, Combining::Maximum)?;
        let bytes = Vec::from_iter(
            words.into_iter().flat_map(u64::to_le_bytes).take_while(|&byte| byte != 0),
        );
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
