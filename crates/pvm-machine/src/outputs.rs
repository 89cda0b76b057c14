//! The output of spawned tasks, which another task may catch.

use muster_pvm_talk::output::{BEGIN, END, SPAWNED};
use muster_pvm_talk::{Rank, Sink, Tid};

use crate::{Machine, Outcome, number};

pub struct Source {
    tid: Tid,
    sink: Sink,
}

impl Machine {
    /// Takes what a rank has written, and says whether a task has caught it.
    pub fn handle_output(&mut self, rank: Rank, bytes: &[u8]) -> bool {
        let source = self.outputs.get(&rank).filter(|it| self.has_room_for_letters(it.sink.tid));
        let Some(&Source { tid, sink }) = source.filter(|_| !bytes.is_empty()) else {
            return false;
        };
        self.post_packed(sink, &[tid, bytes.len() as i32], bytes);
        true
    }

    pub(crate) fn sink_of(&self, rank: Rank) -> Option<Sink> {
        self.outputs.get(&rank).map(|source| source.sink)
    }

    pub(crate) fn open_output(&mut self, rank: Rank, tid: Tid, parent: Tid, sink: Sink) {
        self.outputs.insert(rank, Source { tid, sink });
        [SPAWNED, BEGIN].into_iter().for_each(|kind| self.post_numbers(sink, &[tid, kind, parent]));
    }

    pub(crate) fn close_output(&mut self, rank: Rank) {
        if let Some(Source { tid, sink }) = self.outputs.remove(&rank) {
            self.post_numbers(sink, &[tid, END]);
        }
    }

    pub(crate) fn stop_catching(&mut self, caller: Tid) -> Outcome {
        self.outputs.retain(|_, source| source.sink.tid != caller);
        number(0)
    }

    pub(crate) fn redirect(&mut self, caller: Tid, sink: Option<Sink>) -> Outcome {
        let task = &self.tasks[&caller];
        let (rank, parent) = (task.rank, task.parent.max(0));
        if task.is_principal && rank.job > 0 && self.sink_of(rank) != sink {
            self.close_output(rank);
            sink.into_iter().for_each(|sink| self.open_output(rank, caller, parent, sink));
        }
        number(0)
    }
}
