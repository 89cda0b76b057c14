//! What has really happened, and what the pool has promised.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Arguments, Debug};
use std::hash::{DefaultHasher, Hasher};

use muster_sched::{Ask, JobId, ShareEnd};

use crate::machine::node_named;

#[derive(Debug, Default)]
pub struct Fate {
    pub client: usize,
    /// Where it ran. A job that never started has none.
    pub nodes: BTreeSet<String>,
    pub ends: Vec<ShareEnd>,
    /// What its client has said.
    pub status: Option<u8>,
    /// Whether some desk has agreed to kill it.
    pub may_die: bool,
    /// Whether the manager has.
    pub must_die: bool,
    /// Whether the only word of one of its ends may have been destroyed.
    pub is_blurred: bool,
}

#[derive(Default)]
pub struct Truth {
    pub now_ms: u64,
    /// Whether events are printed.
    pub is_told: bool,
    pub fates: BTreeMap<JobId, Fate>,
    /// Whether each node must be drained. Of one that is missing, either is right.
    pub drains: BTreeMap<usize, bool>,
    pub tasks: crate::tasks::Ledger,
    pub counts: BTreeMap<&'static str, u32>,
    events: DefaultHasher,
}

impl Truth {
    pub fn tell(&self, words: Arguments) {
        if self.is_told {
            println!("{:>6} {words}", self.now_ms);
        }
    }

    pub fn note(&mut self, event: &'static str, detail: impl Debug) {
        *self.counts.entry(event).or_default() += 1;
        let words = format!("{event}: {detail:?}");
        self.events.write(words.as_bytes());
        self.events.write_u64(self.now_ms);
        self.tell(format_args!("{words}"));
    }

    pub fn digest(&self) -> u64 {
        self.events.finish()
    }

    pub fn give_id(&mut self, job: &JobId, client: usize) {
        let earlier = self.fates.insert(job.clone(), Fate { client, ..Fate::default() });
        assert!(earlier.is_none(), "two jobs have the id {job}");
    }

    pub fn fate(&mut self, job: &JobId) -> &mut Fate {
        self.fates.get_mut(job).expect("a client has been given this id")
    }

    pub fn blur(&mut self, job: &JobId) {
        self.fate(job).is_blurred = true;
    }

    /// A desk has stored what `ask` changes.
    pub fn accept(&mut self, ask: Ask, is_manager: bool) {
        match ask {
            Ask::Kill { job, .. } => {
                self.note("a kill is promised", &job);
                self.fate(&job).may_die = true;
                self.fate(&job).must_die |= is_manager;
            }
            Ask::Drain { nodes, .. } => self.drains.extend([(node_named(&nodes[0]), true)]),
            Ask::Resume { nodes } => self.drains.extend([(node_named(&nodes[0]), false)]),
            Ask::Remove { nodes } => drop(self.drains.remove(&node_named(&nodes[0]))),
            _ => {}
        }
    }

    /// The manager has gone back to a backup. Only what nodes still know must come back.
    pub fn go_back(&mut self) {
        self.drains.clear();
        for fate in self.fates.values_mut() {
            (fate.must_die, fate.is_blurred) = (false, fate.is_blurred || !fate.ends.is_empty());
        }
    }
}
