//! Messages that the machine itself delivers.

use muster_pvm_talk::{DAEMON_TID, Letter, Sink, Tid, Word, XDR};

use crate::{Machine, Outcome};

/// Once a task is so far behind, senders wait for it, and output that it should catch is printed.
const MOST_UNREAD_BYTES: u64 = 32 << 20;

impl Machine {
    pub(crate) fn has_room_for_letters(&self, tid: Tid) -> bool {
        self.tasks.get(&tid).is_some_and(|task| task.unread_bytes < MOST_UNREAD_BYTES)
    }

    pub(crate) fn credit(&mut self, caller: Tid, bytes: u64) -> Outcome {
        self.tasks.entry(caller).and_modify(|it| it.unread_bytes -= bytes.min(it.unread_bytes));
        Ok(None)
    }

    pub(crate) fn post(&mut self, tid: Tid, letter: Letter) {
        let Some(task) = self.tasks.get_mut(&tid) else { return };
        task.unread_bytes += letter.weight();
        match task.line {
            Some(_) => self.tell(tid, Word::Letter(letter)),
            None => task.letters.push(letter),
        }
    }

    pub(crate) fn post_numbers(&mut self, sink: Sink, numbers: &[i32]) {
        self.post_packed(sink, numbers, &[]);
    }

    /// As `pvm_pkint` and then `pvm_pkbyte` would pack them.
    pub(crate) fn post_packed(
        &mut self,
        Sink { tid, tag, context }: Sink,
        numbers: &[i32],
        bytes: &[u8],
    ) {
        let mut body = Vec::from_iter(numbers.iter().flat_map(|number| number.to_be_bytes()));
        body.extend(bytes);
        body.resize(body.len().next_multiple_of(4), 0);
        let (from, rank) = (DAEMON_TID, None);
        self.post(tid, Letter { from, rank, tag, context, wait_id: 0, encoding: XDR, body });
    }
}
