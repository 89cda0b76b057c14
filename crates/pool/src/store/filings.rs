//! The store's table of batch jobs as they were submitted.

use muster_sched::{Changes, Filing, Record};
use rusqlite::{Connection, params};

use super::{Outcome, encode, execute, read_all};

/// Usage that is older than a week counts for less than a hundredth.
const RECENT_MS: u64 = 7 * 86_400_000;
const MOST_RECENT: u32 = 50_000;
const SHORT_MS: u64 = 10_000;

/// What format 2 adds to format 1. Each start reads `payload`, so that lies before a long array's indices.
pub const SCHEMA: &str = "
    CREATE TABLE filings (number INTEGER PRIMARY KEY, token INTEGER NOT NULL, ended_at_ms INTEGER,
                          payload TEXT NOT NULL, filing TEXT NOT NULL);
    CREATE INDEX filings_by_token ON filings (token);
    CREATE INDEX filings_by_end ON filings (ended_at_ms);
    ALTER TABLE jobs ADD COLUMN filing INTEGER;
    CREATE INDEX jobs_by_filing ON jobs (filing) WHERE filing IS NOT NULL;";

pub fn write(transaction: &Connection, Changes { filed, closed, .. }: &Changes) -> Outcome<()> {
    for (filing, payload) in filed {
        let row =
            params![filing.number as i64, filing.token as i64, encode(filing), encode(payload)];
        execute(
            transaction,
            "REPLACE INTO filings (number, token, filing, payload) VALUES (?, ?, ?, ?)",
            row,
        )?;
    }
    for (&number, &time) in closed {
        let statement = "UPDATE filings SET ended_at_ms = ? WHERE number = ?";
        execute(transaction, statement, [time as i64, number as i64])?;
    }
    Ok(())
}

/// The jobs that have not ended, each with its tasks' rows.
pub fn load(connection: &Connection) -> Outcome<Vec<(Filing, Vec<Record>)>> {
    let query = "SELECT filing FROM filings WHERE ended_at_ms IS NULL ORDER BY number";
    let with_rows = |filing: Filing| Ok((family(connection, filing.number)?, filing));
    let open = read_all(connection, query)?.into_iter().map(with_rows);
    open.map(|it: Outcome<_>| it.map(|(rows, filing)| (filing, rows))).collect()
}

pub fn family(connection: &Connection, number: u64) -> Outcome<Vec<Record>> {
    read_all(connection, &format!("SELECT record FROM jobs WHERE filing = {}", number as i64))
}

/// The tasks that count in their users' shares, earliest first. Short ones would only slow a start.
pub fn recent(connection: &Connection, now_ms: u64) -> Outcome<Vec<Record>> {
    let since_ms = now_ms.saturating_sub(RECENT_MS);
    let query = format!(
        "SELECT record FROM (SELECT record, ended_at_ms FROM jobs WHERE ended_at_ms > {since_ms} \
         AND filing IS NOT NULL ORDER BY ended_at_ms DESC LIMIT {MOST_RECENT}) \
         WHERE ended_at_ms - (record ->> '$.job.started_at_ms') >= {SHORT_MS} ORDER BY ended_at_ms"
    );
    read_all(connection, &query)
}
