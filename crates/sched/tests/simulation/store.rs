//! A desk's file, as the pool's store keeps it.

use std::collections::BTreeMap;

use muster_batch::Payload;
use muster_sched::{Archive, Changes, Filing, JobId, Member, Record, Stored};

use crate::random::Random;

/// A store that may have lost its last jobs' numbers skips so many.
const SKIPPED_NUMBERS: u64 = 1000;

#[derive(Clone, Default)]
pub struct Tables {
    last_number: u64,
    definition: (String, u64),
    members: BTreeMap<String, Member>,
    pub jobs: BTreeMap<JobId, Record>,
    filings: BTreeMap<u64, (Filing, Payload)>,
    closed: BTreeMap<u64, u64>,
}

#[derive(Default)]
pub struct Store {
    pub tables: Tables,
    on_disk: Tables,
    /// The turns since the last that had to last.
    in_cache: Vec<Changes>,
    /// How many of the last of those nobody has been told of, so that they may be in no file yet.
    unwritten_count: usize,
    highest_number: u64,
}

impl Tables {
    fn apply(&mut self, changes: &Changes) {
        fn put<Key: Ord + Clone, Row: Clone>(
            table: &mut BTreeMap<Key, Row>,
            rows: &BTreeMap<Key, Option<Row>>,
        ) {
            for (key, row) in rows {
                match row {
                    Some(row) => table.insert(key.clone(), row.clone()),
                    None => table.remove(key),
                };
            }
        }
        self.last_number = changes.last_number;
        changes.definition.iter().for_each(|it| self.definition = it.clone());
        put(&mut self.members, &changes.members);
        put(&mut self.jobs, &changes.jobs);
        self.filings.extend(changes.filed.iter().map(|it| (it.0.number, it.clone())));
        self.closed.extend(&changes.closed);
    }
}

impl Store {
    pub fn load(&self) -> Stored {
        let Tables {
            last_number,
            definition: (definition, revision),
            members,
            jobs,
            filings,
            closed,
        } = self.tables.clone();
        let jobs = jobs.into_values().filter(|record| !record.is_settled()).collect();
        let members = members.into_values().collect();
        let open = filings.into_iter().filter(|(number, _)| !closed.contains_key(number));
        let filings = open.map(|(number, (filing, _))| (filing, self.family(number))).collect();
        Stored { last_number, definition, revision, members, jobs, filings, recent: Vec::new() }
    }

    /// A turn `is_quiet` if it sends nothing.
    pub fn save(&mut self, changes: Changes, is_quiet: bool) {
        let has_settings = changes.definition.is_some() || !changes.members.is_empty();
        let may_wait = is_quiet && !changes.must_last && !has_settings;
        self.unwritten_count = if may_wait { self.unwritten_count + 1 } else { 0 };
        self.tables.apply(&changes);
        self.highest_number = self.highest_number.max(changes.last_number);
        let must_last = changes.must_last;
        self.in_cache.push(changes);
        if must_last {
            self.in_cache.drain(..).for_each(|changes| self.on_disk.apply(&changes));
        }
    }

    /// Its desk has been killed.
    pub fn drop_unwritten(&mut self) {
        self.in_cache.truncate(self.in_cache.len() - std::mem::take(&mut self.unwritten_count));
        self.tables = self.on_disk.clone();
        self.in_cache.iter().for_each(|changes| self.tables.apply(changes));
    }

    pub fn lose_power(&mut self, random: &mut Random) {
        let kept_count = if random.one_in(2) { 0 } else { random.below(self.in_cache.len() + 1) };
        self.in_cache[..kept_count].iter().for_each(|changes| self.on_disk.apply(changes));
        self.restore(self.on_disk.clone());
    }

    /// Whether the skipped numbers cover all that have been given since. If not, ids recur.
    pub fn can_restore(&self, backup: &Tables) -> bool {
        self.highest_number <= backup.last_number + SKIPPED_NUMBERS
    }

    pub fn restore(&mut self, mut tables: Tables) {
        tables.last_number += SKIPPED_NUMBERS;
        (self.on_disk, self.tables, self.in_cache) = (tables.clone(), tables, Vec::new());
        self.unwritten_count = 0;
    }
}

impl Archive for Store {
    fn recall(&self, job: &JobId) -> Option<Record> {
        self.tables.jobs.get(job).cloned()
    }

    fn latest(&self, count: usize) -> Vec<Record> {
        let ended = self.tables.jobs.values().rev().filter(|it| it.ended_at_ms.is_some());
        ended.take(count).cloned().collect()
    }

    fn family(&self, job: u64) -> Vec<Record> {
        let rows =
            self.tables.jobs.values().filter(|it| it.task.is_some() && it.job.id.number == job);
        rows.cloned().collect()
    }

    fn filing(&self, job: u64) -> Option<Filing> {
        Some(self.tables.filings.get(&job)?.0.clone())
    }

    fn filing_with(&self, token: u64) -> Option<Filing> {
        self.tables.filings.values().map(|it| &it.0).find(|it| it.token == token).cloned()
    }

    fn payload(&self, job: u64) -> Option<Payload> {
        Some(self.tables.filings.get(&job)?.1.clone())
    }
}
