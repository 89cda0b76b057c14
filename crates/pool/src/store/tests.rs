use muster_sched::{JobState, Stage};

use super::*;

const FORMAT_1: &str = include_str!("format-1.sql");
const FORMAT_2: &str = include_str!("format-2.sql");

fn file_from(statements: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    Connection::open(&path)
        .unwrap()
        .execute_batch(&format!("BEGIN; {statements}; COMMIT"))
        .unwrap();
    (folder, path)
}

#[test]
fn a_store_of_format_1_opens_with_its_nodes_jobs_and_history() {
    let (_folder, path) = file_from(FORMAT_1);
    let (store, stored) = Store::open(&path).unwrap();
    assert_eq!((&*stored.definition, stored.revision), ("load_average = 5", 1));
    assert_eq!(stored.last_number, 2 + SKIPPED_NUMBERS);
    let ([node], [running]) = (&stored.members[..], &stored.jobs[..]) else { panic!("{stored:?}") };
    assert_eq!((&*node.profile.endpoint.name, node.standing.slots), ("a", 2));
    assert_eq!((running.state(), running.berths["a"].stage), (JobState::Running, Stage::Held));
    let ended = store.latest(10);
    assert!(matches!(&ended[..], [it] if it.state() == JobState::Finished && it.job.user == "ann"));
}

#[test]
fn a_store_of_format_2_opens_with_its_batch_jobs() {
    let (_folder, path) = file_from(FORMAT_2);
    let (store, stored) = Store::open(&path).unwrap();
    let [(steps, ended), (shipped, _), (_, running)] = &stored.filings[..] else {
        panic!("{stored:?}")
    };
    let [first, second] = &steps.plan.steps[..] else { panic!("{steps:?}") };
    assert_eq!((first.time_limit.soft_seconds, ended[0].status), (Some(300), Some(3)));
    assert!(first.requirements.is_some() && second.dependency.is_some() && second.hold.user);
    assert_eq!(shipped.plan.steps[0].memory_bytes, Some(100 << 20));
    assert_eq!(running[0].state(), JobState::Running);
    assert_eq!(store.filing(2).unwrap().plan.array.unwrap().indices, [1, 2]);
    assert_eq!(store.latest_tasks(10, &[]).len(), 3);
    assert!(store.payload(1).unwrap().script.unwrap().0.ends_with(b"exit 3\n"));
    assert_eq!(store.payload(3).unwrap().staging.unwrap().kept, ["*.dat".into()]);
}

#[test]
fn a_later_or_foreign_file_is_refused_untouched() {
    let text = file_from("SELECT 1");
    std::fs::write(&text.1, "format = 1\n".repeat(100)).unwrap();
    for ((folder, path), words) in [
        (file_from(&format!("{FORMAT_1} PRAGMA user_version = 3")), "a later release"),
        (file_from("CREATE TABLE pool (depth)"), "not a pool's store"),
        (text, "not a database"),
    ] {
        let before = std::fs::read(&path).unwrap();
        let refusal = Store::open(&path).err().unwrap().to_string();
        assert!(refusal.contains(words) && refusal.contains("store.db"), "{refusal}");
        assert!(std::fs::read(&path).unwrap() == before);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_backup_opens_as_a_store_and_gives_no_jobs_number_again() {
    let (folder, path) = file_from(FORMAT_1);
    let (store, live) = Store::open(&path).unwrap();
    let copy = folder.path().join("copy.db");
    back_up(&path, &copy).unwrap();
    let (restored, stored) = Store::open(&copy).unwrap();
    assert_eq!((restored.latest(10), stored.jobs), (store.latest(10), live.jobs));
    assert_eq!(stored.last_number, live.last_number + SKIPPED_NUMBERS);
}

#[test]
fn a_job_that_cannot_be_written_is_in_the_history_and_is_written_later() {
    let (_folder, path) = file_from(FORMAT_1);
    let (mut store, stored) = Store::open(&path).unwrap();
    let earlier = store.latest(1).remove(0);
    let ended_at_ms = earlier.ended_at_ms.map(|time| time + 1);
    let later = Record { ended_at_ms, ..stored.jobs[0].clone() };
    let jobs = [(later.job.id.clone(), Some(later.clone()))].into();
    let history = [later, earlier];

    store.connection.pragma_update(None, "query_only", true).unwrap();
    store.add(Changes { jobs, ..Changes::default() });
    assert!(store.save().is_err());
    assert_eq!((&store.latest(10)[..], &store.latest(1)[..]), (&history[..], &history[..1]));
    store.connection.pragma_update(None, "query_only", false).unwrap();
    store.save().unwrap();
    assert_eq!(Store::open(&path).unwrap().0.latest(10), history);
}
