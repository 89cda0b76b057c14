//! Numbers for contexts. One outlives the task that took it, since others may go on using it.

use std::collections::BTreeSet;

use muster_pvm_talk::{Code, LOCAL_BITS};

/// As in PVM. Programs make up small ones of their own.
const FIRST: i32 = (1 << LOCAL_BITS) + 1;
const MOST_AT_ONCE: usize = 1 << 20;

#[derive(Default)]
pub struct Contexts {
    taken: BTreeSet<i32>,
    /// A freed one rests until all have had their turn, lest late messages be taken for new ones.
    turn: i32,
}

impl Contexts {
    pub fn take(&mut self) -> Result<i32, Code> {
        while self.taken.len() < MOST_AT_ONCE {
            let context = FIRST + self.turn;
            self.turn = (self.turn + 1) % (1 << 30);
            if self.taken.insert(context) {
                return Ok(context);
            }
        }
        Err(Code::OutOfRes)
    }

    pub fn free(&mut self, context: i32) -> Result<(), Code> {
        self.taken.remove(&context).then_some(()).ok_or(Code::NotFound)
    }
}
