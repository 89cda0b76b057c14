//! A desk's SQLite file.
//!
//! A transaction holds one turn or several. Most need only outlast the process, since nodes would tell a
//! manager again what a loss of power took; those that [must last](Changes::must_last) wait for the disk.

mod filings;

use std::cmp::Reverse;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use muster_batch::Payload;
use muster_sched::{Archive, Changes, Filing, JobId, Record, Stored};
use rusqlite::{Connection, OpenFlags, Params, ToSql, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::home::failure;

/// `user_version`.
const FORMAT: u32 = 2;
/// `application_id`: "must".
const APPLICATION: u32 = 0x6d75_7374;

/// That of format 1.
const SCHEMA: &str = "
    CREATE TABLE pool (last_number INTEGER NOT NULL, definition TEXT NOT NULL,
                       revision INTEGER NOT NULL, boot TEXT NOT NULL, syncs INTEGER NOT NULL);
    CREATE TABLE nodes (name TEXT PRIMARY KEY, member TEXT NOT NULL);
    CREATE TABLE jobs (id TEXT PRIMARY KEY, is_settled INTEGER NOT NULL,
                       ended_at_ms INTEGER, record TEXT NOT NULL);
    CREATE INDEX jobs_by_end ON jobs (ended_at_ms) WHERE ended_at_ms IS NOT NULL;
    CREATE INDEX unsettled_jobs ON jobs (id) WHERE NOT is_settled;
    INSERT INTO pool VALUES (0, '', 0, '', 0);";

/// A store that was left open on another boot, or is a backup, may have lost its last jobs' numbers.
const SKIPPED_NUMBERS: u64 = 1000;
/// So many old jobs at most are deleted in one turn.
const EXPIRY_BATCH: u32 = 2000;

type Outcome<Value> = Result<Value, Box<dyn std::error::Error>>;

pub struct Store {
    path: PathBuf,
    connection: Connection,
    /// What could not be written yet.
    pending: Changes,
    stored_number: u64,
    waits_for_disk: bool,
}

impl Store {
    /// Opens the file, or makes it.
    pub fn open(path: &Path) -> Result<(Store, Stored), Error> {
        let open = || -> Outcome<_> {
            // SQLite would let all read it, and gives its log the same mode. A failure recurs below.
            let _ = File::options().write(true).create_new(true).mode(0o600).open(path);
            let connection = Connection::open(path)?;
            prepare(&connection)?;
            let stored = load(&connection)?;
            Ok((connection, stored))
        };
        let (connection, stored) = open().map_err(failure(path))?;
        let (path, stored_number) = (path.into(), stored.last_number);
        let pending = Changes { last_number: stored_number, ..Changes::default() };
        Ok((Store { path, connection, pending, stored_number, waits_for_disk: true }, stored))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Takes a turn's changes, and says whether they must be [saved](Self::save) at once.
    pub fn add(&mut self, changes: Changes) -> bool {
        let pending = &mut self.pending;
        pending.last_number = changes.last_number;
        pending.definition = changes.definition.or(pending.definition.take());
        pending.members.extend(changes.members);
        pending.jobs.extend(changes.jobs);
        pending.closed.extend(changes.closed);
        pending.filed = changes.filed;
        pending.must_last |= changes.must_last;
        pending.must_last || self.lacks_settings()
    }

    /// Writes all that has been added. If that fails it is kept, but for new batch jobs.
    pub fn save(&mut self) -> Result<(), Error> {
        let pending = &self.pending;
        let is_unchanged = pending.last_number == self.stored_number && pending.jobs.is_empty();
        if is_unchanged && !pending.must_last && !self.lacks_settings() {
            return Ok(());
        }
        self.write().map_err(failure(&self.path))?;
        self.stored_number = self.pending.last_number;
        self.pending = Changes { last_number: self.stored_number, ..Changes::default() };
        Ok(())
    }

    /// Whether a change to the definition or to a node has not been written.
    pub fn lacks_settings(&self) -> bool {
        self.pending.definition.is_some() || !self.pending.members.is_empty()
    }

    /// Deletes some of the jobs that ended before this time, but none of the batch jobs in `spared`.
    pub fn expire(&self, before_ms: u64, spared: &[u64]) -> Result<(), Error> {
        // A task without a row has yet to run, so the rows of a job that is not over must stay.
        let statements = [
            "DELETE FROM jobs WHERE rowid IN (SELECT rowid FROM jobs WHERE ended_at_ms < ?1 AND is_settled \
             AND coalesce(filing, 0) NOT IN (SELECT value FROM json_each(?3)) \
             AND NOT EXISTS (SELECT 1 FROM filings WHERE number = jobs.filing AND filings.ended_at_ms IS NULL) LIMIT ?2)",
            "DELETE FROM filings WHERE number IN (SELECT number FROM filings WHERE ended_at_ms < ?1 \
             AND number NOT IN (SELECT value FROM json_each(?3)) LIMIT ?2)",
        ];
        let values = params![before_ms as i64, EXPIRY_BATCH, encode(&spared)];
        let delete = |it| self.connection.execute(it, values).map(drop);
        statements.into_iter().try_for_each(delete).map_err(failure(&self.path))
    }

    /// Whether a batch job that has not ended was submitted with `token`. If in doubt, one was.
    pub fn has_open_filing(&self, token: u64) -> bool {
        let query = "SELECT count(*) FROM filings WHERE token = ? AND ended_at_ms IS NULL";
        self.connection.query_row(query, [token as i64], |row| row.get(0)).unwrap_or(true)
    }

    /// Notes that nothing has been lost.
    pub fn close(self) -> Result<(), Error> {
        let statement = "PRAGMA synchronous = FULL; UPDATE pool SET boot = ''";
        self.connection.execute_batch(statement).map_err(failure(&self.path))
    }

    fn write(&mut self) -> Outcome<()> {
        let Changes { last_number, definition, members, jobs, must_last, .. } = &self.pending;
        if self.waits_for_disk != *must_last {
            let level = if *must_last { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.waits_for_disk = *must_last;
        }
        let transaction = self.connection.transaction()?;
        // Only a transaction that changes something waits for the disk, so one that must counts itself.
        if *last_number != self.stored_number || jobs.values().all(Option::is_none) {
            let counts = params![*last_number as i64, *must_last];
            execute(&transaction, "UPDATE pool SET last_number = ?, syncs = syncs + ?", counts)?;
        }
        if let Some((text, revision)) = definition {
            let statement = "UPDATE pool SET definition = ?, revision = ?";
            transaction.execute(statement, params![text, *revision as i64])?;
        }
        for (name, member) in members {
            match member {
                Some(member) => transaction
                    .execute("REPLACE INTO nodes VALUES (?, ?)", params![name, encode(member)])?,
                None => transaction.execute("DELETE FROM nodes WHERE name = ?", [name])?,
            };
        }
        for (id, record) in jobs {
            match record {
                Some(record) => {
                    let ended_at_ms = record.ended_at_ms.map(|time| time as i64);
                    let filing = record.task.as_ref().map(|_| id.number as i64);
                    let row =
                        params![id.key(), record.is_settled(), ended_at_ms, encode(record), filing];
                    execute(&transaction, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)", row)?
                }
                None => transaction.execute("DELETE FROM jobs WHERE id = ?", [id.key()])?,
            };
        }
        filings::write(&transaction, &self.pending)?;
        Ok(transaction.commit()?)
    }
}

impl Archive for Store {
    fn recall(&self, job: &JobId) -> Option<Record> {
        if let Some(record) = self.pending.jobs.get(job) {
            return record.clone();
        }
        let query = "SELECT record FROM jobs WHERE id = ?";
        let row = text(&self.connection, query, job.key());
        serde_json::from_str(&row.ok()?).ok()
    }

    fn latest(&self, count: usize) -> Vec<Record> {
        let query = format!(
            "SELECT record FROM jobs WHERE ended_at_ms IS NOT NULL \
             ORDER BY ended_at_ms DESC, rowid DESC LIMIT {count}"
        );
        let written = read_all(&self.connection, &query).inspect_err(|error| crate::log(error));
        // While the disk is full, the latest are not in the file.
        let unwritten = &self.pending.jobs;
        let ended = unwritten.values().rev().flatten().filter(|it| it.ended_at_ms.is_some());
        let is_current = |record: &Record| !unwritten.contains_key(&record.job.id);
        let written = written.unwrap_or_default().into_iter().filter(is_current);
        let mut records = Vec::from_iter(ended.cloned().chain(written));
        records.sort_by_key(|record| Reverse(record.ended_at_ms));
        records.truncate(count);
        records
    }

    fn latest_tasks(&self, count: usize, users: &[String]) -> Vec<Record> {
        let read = || -> Outcome<Vec<Record>> {
            let mut statement = self.connection.prepare(
                "SELECT record FROM jobs WHERE ended_at_ms IS NOT NULL AND filing IS NOT NULL \
                 AND NOT record ->> '$.task.is_superseded' \
                 AND (?1 = '[]' OR record ->> '$.job.user' IN (SELECT value FROM json_each(?1))) \
                 ORDER BY ended_at_ms DESC, rowid DESC LIMIT ?2",
            )?;
            let texts = statement
                .query_map(params![encode(&users), count as i64], |row| row.get::<_, String>(0))?;
            texts.map(|text| Ok(serde_json::from_str(&text?)?)).collect()
        };
        self.with_unwritten(read(), |record| record.ended_at_ms.is_some())
    }

    fn family(&self, job: u64) -> Vec<Record> {
        self.with_unwritten(filings::family(&self.connection, job), |it| it.job.id.number == job)
    }

    fn filing(&self, job: u64) -> Option<Filing> {
        self.one("SELECT filing FROM filings WHERE number = ?", job)
    }

    fn filing_with(&self, token: u64) -> Option<Filing> {
        self.one("SELECT filing FROM filings WHERE token = ?", token)
    }

    fn payload(&self, job: u64) -> Option<Payload> {
        self.one("SELECT payload FROM filings WHERE number = ?", job)
    }
}

impl Store {
    fn one<Row: DeserializeOwned>(&self, query: &str, key: u64) -> Option<Row> {
        let row = text(&self.connection, query, key as i64);
        serde_json::from_str(&row.ok()?).ok()
    }

    /// Tasks' records as they are, though the disk may be full.
    fn with_unwritten(
        &self,
        written: Outcome<Vec<Record>>,
        is_meant: impl Fn(&Record) -> bool,
    ) -> Vec<Record> {
        let mut records = written.inspect_err(|error| crate::log(error)).unwrap_or_default();
        records.retain(|record| !self.pending.jobs.contains_key(&record.job.id));
        let unwritten = self.pending.jobs.values().flatten();
        records.extend(unwritten.filter(|it| it.task.is_some() && is_meant(it)).cloned());
        records
    }
}

/// Writes a consistent copy of the store at `path` to the empty file `copy`, while its desk goes on.
pub fn back_up(path: &Path, copy: &Path) -> Result<(), Error> {
    let attempt = || -> Outcome<()> {
        let target = rusqlite::types::ValueRef::Text(copy.as_os_str().as_encoded_bytes());
        let source = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        source.execute("VACUUM INTO ?", [rusqlite::types::ToSqlOutput::Borrowed(target)])?;
        Connection::open(copy)?.execute("UPDATE pool SET boot = 'backup'", [])?;
        Ok(())
    };
    attempt().map_err(failure(copy))
}

fn prepare(connection: &Connection) -> Outcome<()> {
    let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let is_new = number("schema_version")? == 0;
    if !is_new && number("application_id")? != APPLICATION {
        return Err("it is not a pool's store".into());
    }
    if number("user_version")? > FORMAT {
        return Err("a later release of muster wrote it".into());
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
    if is_new {
        connection.execute_batch(&format!(
            "BEGIN; {SCHEMA} PRAGMA application_id = {APPLICATION}; \
             PRAGMA user_version = 1; COMMIT"
        ))?;
    }
    if number("user_version")? == 1 {
        let additions = filings::SCHEMA;
        connection.execute_batch(&format!("BEGIN; {additions} PRAGMA user_version = 2; COMMIT"))?;
    }
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let statement = "UPDATE pool SET last_number = last_number + iif(boot = '', 0, ?1), boot = ?2 \
                     WHERE boot != ?2";
    connection.execute(statement, params![SKIPPED_NUMBERS as i64, boot.trim()])?;
    Ok(())
}

fn load(connection: &Connection) -> Outcome<Stored> {
    let (last_number, definition, revision): (i64, _, i64) =
        connection.query_row("SELECT last_number, definition, revision FROM pool", [], |row| {
            row.try_into()
        })?;
    Ok(Stored {
        last_number: last_number as u64,
        definition,
        revision: revision as u64,
        members: read_all(connection, "SELECT member FROM nodes")?,
        filings: filings::load(connection)?,
        recent: filings::recent(connection, crate::wall_ms())?,
        jobs: read_all(connection, "SELECT record FROM jobs WHERE NOT is_settled")?,
    })
}

/// These two keep the statement, since compiling one takes longer than running it.
fn execute(
    connection: &Connection,
    statement: &str,
    values: impl Params,
) -> rusqlite::Result<usize> {
    connection.prepare_cached(statement)?.execute(values)
}

fn text(connection: &Connection, query: &str, key: impl ToSql) -> rusqlite::Result<String> {
    connection.prepare_cached(query)?.query_row([key], |row| row.get(0))
}

fn read_all<Row: DeserializeOwned>(connection: &Connection, query: &str) -> Outcome<Vec<Row>> {
    let mut statement = connection.prepare(query)?;
    let texts = statement.query_map([], |row| row.get::<_, String>(0))?;
    texts.map(|text| Ok(serde_json::from_str(&text?)?)).collect()
}

fn encode(row: &impl Serialize) -> String {
    serde_json::to_string(row).expect("a row is plain data")
}

#[cfg(test)]
mod tests;
