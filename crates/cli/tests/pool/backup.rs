//! `muster backup`, and how long the store keeps a job.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use muster_pool::Daemon;
use rusqlite::Connection;

use crate::Pool;
use crate::config::{assert_refused, define};
use crate::support::{Run, wait_until};

/// The count of ended jobs in a fresh backup, which must be sound.
fn backed_up_history(pool: &Pool) -> u32 {
    pool.muster(&["backup", "copy.db"]).succeed();
    let copy = Connection::open(pool.path("copy.db")).unwrap();
    let verdict: String = copy.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
    copy.query_row("SELECT count(ended_at_ms) FROM jobs", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_backup_is_sound_and_private_while_jobs_start_and_end() {
    let pool = Pool::with_slots(1);
    let runs = pool.shell(r#"for job in 1 2 3 4 5 6; do "$0" run true; done"#).start();
    wait_until("a backup has all jobs", || backed_up_history(&pool) == 6);
    assert!(runs.finish().status.success());
    let store = pool.files("default").store_file(Daemon::Manager);
    for file in [pool.path("copy.db"), store.with_extension("db-wal"), store] {
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    fs::write(pool.path("notes.txt"), "mine").unwrap();
    for file in [pool.path("notes.txt"), pool.files("default").store_file(Daemon::Manager)] {
        assert_refused(pool.muster(&["backup"]).arg(file), "is no backup");
    }
    assert_eq!(fs::read_to_string(pool.path("notes.txt")).unwrap(), "mine");
    assert_eq!(backed_up_history(&pool), 6);
    assert_refused(&mut pool.muster(&["backup", "."]), "not a plain file");
    assert_refused(
        &mut pool.muster(&["backup", "missing/copy.db"]),
        "cannot write missing/copy.db",
    );
}

#[test]
fn history_expires_and_a_running_job_does_not() {
    let pool = Pool::with_slots(2);
    let _job = pool.occupy("");
    pool.run("", "true").succeed();
    assert_eq!(backed_up_history(&pool), 1);
    define(&pool, "keep_history = '1s'");
    let store = Connection::open(pool.files("default").store_file(Daemon::Manager)).unwrap();
    let ids =
        || store.query_row("SELECT group_concat(id) FROM jobs", [], |row| row.get(0)).unwrap();
    wait_until("only the running job is left", || Some("1".to_owned()) == ids());
}
