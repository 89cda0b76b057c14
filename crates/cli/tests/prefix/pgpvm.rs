//! `PGSORT` and `PG`, and what the other tools make of a PVM program's trace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::support::{Account, Run, row, source, workspace};

/// With those programs of `examples/pvm`, built to record.
fn account_with(examples: &[&str]) -> Account {
    let account = Account::new();
    for name in examples {
        let mut compiler = account.muster(&["cc", "-g", "-DUSE_PGTRACE", "-o", name]);
        compiler.arg(workspace().join(format!("examples/pvm/{name}.c"))).arg("-lpvm3").succeed();
    }
    account
}

/// The entries and the exits of an event, in their order: the record's type, and the processor.
fn records(account: &Account, file: &str, event: &str) -> Vec<(i32, u32)> {
    let text = fs::read_to_string(account.path(file)).unwrap();
    let lines = text.lines().map(|line| Vec::from_iter(line.split(' ')));
    let chosen = lines.filter(|fields| fields[1] == event);
    chosen.map(|fields| (fields[0].parse().unwrap(), fields[3].parse().unwrap())).collect()
}

/// For each message that was received, its size as sent and as received.
fn paired_sizes(account: &Account, file: &str) -> Vec<Vec<String>> {
    let text = account.muster(&["export", file, "--format", "csv", "-o", "-"]).succeed();
    let mut rows = text.lines().map(|line| Vec::from_iter(line.split(',')));
    let headings = rows.next().unwrap();
    let [message, bytes] =
        ["message", "bytes"].map(|name| headings.iter().position(|it| *it == name).unwrap());
    let mut sizes = BTreeMap::<_, Vec<_>>::new();
    for row in rows.filter(|row| !row[message].is_empty()) {
        sizes.entry(row[message]).or_default().push(row[bytes].to_owned());
    }
    sizes.into_values().collect()
}

#[test]
fn two_waves_of_eight_children_show_on_nine_processors_and_are_reported_as_pvm() {
    let account = account_with(&["parent", "child"]);
    let finished = account.classic("./parent run && PGSORT run").finish();
    assert_eq!(finished.text(), "78498 primes below 1000000\nrun.trf: 17 tasks on 9 processors\n");
    assert!(!finished.stderr.contains("warning"), "{finished:?}");
    let mut counting = records(&account, "run.trf", "7");
    counting.retain(|&(record, _)| record == -3);
    assert_eq!(counting.len(), 16);
    assert!(BTreeSet::from_iter(counting.iter().map(|it| it.1)).into_iter().eq(1..=8));
    assert_eq!(records(&account, "run.trf", "-601").len(), 16, "each is idle between the waves");

    let sorted = account.report(&["run.trf"]);
    assert_eq!(sorted["ranks"].as_array().unwrap().len(), 9);
    assert_eq!(row(&sorted["regions"], "/name", "task 7")["count"], 16);
    let idle = row(&sorted["call_sites"], "/call", "idle");
    assert_eq!(idle["waiting_seconds"], idle["seconds"]);
    assert!(!sorted["notes"].to_string().contains("paired"), "{sorted:#}");

    let report = account.report(&["run"]);
    assert!(!report["waits"].to_string().contains("finalize"), "no task waits at its end");
    let exits =
        report["call_sites"].as_array().unwrap().iter().filter(|it| it["call"] == "pvm_exit");
    assert_eq!(exits.map(|it| it["count"].as_u64().unwrap()).sum::<u64>(), 17);
    for file in ["run", "run.trf"] {
        let text = account.muster(&["report", file]).succeed();
        assert!(!text.contains("MPI") && text.contains(" calls\n"), "{text}");
    }
}

#[test]
fn the_count_of_a_label_shows_the_sorts_overlapping() {
    let account = account_with(&["sort_master", "sort_worker"]);
    let lines = r#""$0" run ./sort_master 1200000 4 run; PGSORT run; PG run.trf -o page.html"#;
    let output = account.classic(lines).succeed();
    assert_eq!(output, "1200000 numbers sorted by 4 workers\nrun.trf: 5 tasks on 5 processors\n");
    let counts = records(&account, "run.trf", "5").into_iter().scan(0, |count, (record, _)| {
        *count += if record == -3 { 1 } else { -1 };
        Some(*count)
    });
    let counts = Vec::from_iter(counts);
    assert!(counts.len() == 8 && counts.iter().any(|&count| count > 1), "{counts:?}");
    assert!(fs::read_to_string(account.path("page.html")).unwrap().starts_with("<!"));
}

#[test]
fn messages_stay_paired_when_more_tasks_run_at_once_than_there_are_processors() {
    let account = Account::new();
    let mut compiler = account.muster(&["cc", "-DUSE_PGTRACE", "-o", "crowd"]);
    compiler.arg(source("prefix/crowd.c")).arg("-lpvm3").succeed();
    for (limit, processors) in [(0, "5 processors"), (2, "2 processors"), (1, "1 processor")] {
        let lines = format!(r#""$0" run ./crowd {limit}; PGSORT crowd.trace"#);
        let finished = account.classic(&lines).finish();
        assert_eq!(finished.text(), format!("crowd.trace.trf: 5 tasks on {processors}\n"));
        assert_eq!(finished.stderr.contains("5 tasks ran at once"), limit > 0, "{finished:?}");
        assert_eq!(records(&account, "crowd.trace.trf", "7").len(), 8);
        let sizes = paired_sizes(&account, "crowd.trace.trf");
        assert_eq!(sizes.len(), 11, "{sizes:?}");
        assert!(sizes.iter().all(|it| it.len() == 2 && it[0] == it[1]), "{limit}: {sizes:?}");
    }
}

#[test]
fn pgsort_says_why_a_file_will_not_do_and_writes_nothing() {
    let account = Account::new();
    fs::write(account.path("notes"), "hello\n").unwrap();
    account.muster(&["run", "--trace", "empty", "true"]).succeed();
    for (file, words) in
        [("absent", "cannot read absent"), ("notes", "not a trace"), ("empty", "call pg_tids")]
    {
        let refused = account.classic(&format!("PGSORT {file}")).finish();
        assert!(refused.code() == Some(125) && refused.stderr.contains(words), "{refused:?}");
        assert!(!account.path(&format!("{file}.trf")).exists());
    }
}
