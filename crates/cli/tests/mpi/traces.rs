//! `muster run --trace`, `muster report` and `muster watch`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Account, Run, assert_every_way, line_of, mpi_program, row, source, standard_abi_program,
    wait_until,
};

const SCENES: &str = "trace/scenes.c";

/// An account with a `MUSTER_HOME` that has been used, which saves unpacking.
pub fn account() -> Account {
    Account::with_home(crate::support::home().to_str().unwrap())
}

fn traced(account: &Account, scene: &str, ranks: u32, flags: &[&str]) -> Command {
    let mut command = account.muster(&["run", "--trace", "t", "-n", &ranks.to_string()]);
    command.args(flags).arg(mpi_program(SCENES)).arg(scene);
    command
}

fn report_of(scene: &str, ranks: u32) -> Value {
    let account = account();
    assert!(traced(&account, scene, ranks, &[]).succeed().starts_with("done\n"));
    account.report(&["t"])
}

#[test]
fn each_kind_of_wait_is_found_at_its_line_with_its_cause() {
    let cases = [
        ("chain", 4, "late_sender", json!(["1", "2", "3"]), "0"),
        ("nonblocking", 2, "late_sender", json!(["0"]), "1"),
        ("late_receiver", 2, "late_receiver", json!(["0"]), "1"),
        ("collective", 3, "collective", json!(["0", "1"]), "2"),
        ("finalize", 3, "finalize", json!(["0", "2"]), "1"),
        ("pause", 2, "late_sender", json!(["1"]), "0"),
        ("spawn", 1, "late_sender", json!(["0"]), "1.1"),
    ];
    std::thread::scope(|scope| {
        for (scene, ranks, kind, waiters, cause) in cases {
            scope.spawn(move || {
                let report = report_of(scene, ranks);
                let finding = row(&report["findings"], "/kind", kind);
                assert_eq!(
                    (&finding["ranks"], &finding["causes"]),
                    (&waiters, &json!([cause])),
                    "{scene}: {finding}"
                );
                assert_eq!(finding["location"]["line"], line_of(SCENES, &format!("/* {scene} */")));
                assert_eq!(report["critical_path"][0]["rank"], cause, "{scene}");
            });
        }
    });
}

#[test]
fn a_balanced_run_has_no_finding_and_can_be_compared_with_another() {
    let account = account();
    traced(&account, "chain", 2, &[]).succeed();
    fs::rename(account.path("t"), account.path("before")).unwrap();
    traced(&account, "balanced", 3, &[]).succeed();
    let both = account.report(&["before", "t"]);
    assert_eq!(both["after"]["findings"], json!([]));
    assert!(both["after"]["load_balance"].as_f64() > both["before"]["load_balance"].as_f64());
    assert_eq!(row(&both["changes"], "/name", "MPI_Recv in chain")["after_seconds"], 0.0);
    assert!(account.muster(&["report", "t"]).succeed().starts_with("No finding"));
    let text = account.muster(&["report", "before"]).succeed();
    assert!(
        text.starts_with("1. rank 1 spent ")
            && text.contains("% of the run waiting for rank 0 at scenes.c:"),
        "{text}"
    );
}

#[test]
fn every_way_of_sending_is_paired_under_both_interfaces() {
    assert_every_way(&report_of("every_way", 2));
    let account = Account::with_home("my home");
    account
        .muster(&["run", "-n", "2"])
        .arg(standard_abi_program(SCENES))
        .arg("every_way")
        .env("MUSTER_TRACE", "t")
        .succeed();
    assert_every_way(&account.report(&["t"]));
}

#[test]
fn threads_are_recorded_and_a_forked_child_is_not() {
    let report = report_of("threads", 2);
    assert_eq!(row(&report["call_sites"], "/call", "MPI_Sendrecv_replace")["count"], 300);
    assert_eq!((&report["notes"], &report["regions"]), (&json!([]), &json!([])));
}

#[test]
fn regions_nest_and_their_names_stay_text() {
    let account = account();
    traced(&account, "regions", 2, &["--no-source"]).succeed();
    let (report, own) = (account.report(&["t"]), account.report(&["t", "--rank", "1"]));
    let [step, inner, open] = ["step", "=inner \"<b>\"\x1b[2J", "left open"]
        .map(|it| row(&report["regions"], "/name", it));
    assert_eq!([&step["count"], &open["count"], &own["regions"][0]["count"]], [6, 2, 3]);
    let seconds = |region: &Value, field: &str| region[field].as_f64().unwrap();
    assert!(
        (seconds(step, "seconds") - seconds(step, "own_seconds") - seconds(inner, "seconds")).abs()
            < 1e-6
    );
    assert!(!account.muster(&["report", "t"]).succeed().contains('\x1b'));
    assert!(
        !String::from_utf8_lossy(&fs::read(account.path("t")).unwrap()).contains("static void")
    );
}

/// As a rank, this test is the program.
#[test]
fn a_rust_program_names_regions() {
    if std::env::var_os("MUSTER_RECORDER").is_some() {
        drop(muster_mpi::trace::region("kept"));
        muster_mpi::trace::pause();
        return drop(muster_mpi::trace::region("left out"));
    }
    let account = account();
    account
        .muster(&["run", "--trace", "t"])
        .arg(std::env::current_exe().unwrap())
        .arg("a_rust_program_names_regions")
        .succeed();
    assert!(
        matches!(&account.report(&["t"])["regions"].as_array().unwrap()[..], [it] if it["name"] == "kept")
    );
}

#[test]
fn a_killed_rank_keeps_its_events_and_a_cut_file_opens_as_far_as_it_goes() {
    let account = account();
    assert_eq!(traced(&account, "crash", 2, &[]).finish().code(), Some(137));
    let report = account.report(&["t"]);
    assert_eq!(row(&report["call_sites"], "/call", "MPI_Sendrecv_replace")["count"], 20);
    assert_eq!(
        row(&report["findings"], "/kind", "unfinished")["location"]["line"],
        line_of(SCENES, "/* crash */")
    );

    let bytes = fs::read(account.path("t")).unwrap();
    fs::write(account.path("half"), &bytes[..bytes.len() / 2]).unwrap();
    let half = account.report(&["half"]);
    assert!((400_000..600_000).contains(&half["event_count"].as_u64().unwrap()));
    assert!(half["notes"][0].as_str().unwrap().contains("as far as it goes"));
}

#[test]
fn at_a_size_limit_or_a_full_disk_the_job_goes_on_and_the_report_says_so() {
    let (account, program) = (account(), mpi_program(SCENES));
    for (line, cause) in [
        (r#""$0" run -n 2 --trace t --trace-limit 1M "$1" flood"#, "size limit"),
        // The rings are files too, so only the launcher gets the limit.
        (
            r#"ulimit -S -f 2000; "$0" run -n 2 --trace t sh -c 'ulimit -S -f unlimited; exec "$0" flood' "$1""#,
            "could not be written",
        ),
    ] {
        let finished = account.shell(line).arg(&program).finish();
        assert!(
            finished.text() == "done\n"
                && finished.code() == Some(0)
                && finished.stderr.contains("warning: t "),
            "{finished:?}"
        );
        let report = account.report(&["t"]);
        assert!(
            report["notes"][0]
                .as_str()
                .is_some_and(|it| it.contains(cause) && it.contains("dropped")),
            "{report:#}"
        );
        assert!((100_000..600_000).contains(&report["event_count"].as_u64().unwrap()));
    }
}

#[test]
fn only_an_earlier_trace_is_replaced_and_only_a_trace_is_read() {
    let account = account();
    fs::write(account.path("solver"), "precious").unwrap();
    for (words, message) in [
        (&["run", "--trace", "solver", "touch", "ran"][..], "no earlier trace"),
        (&["run", "--trace", "absent/t", "touch", "ran"], "absent/t"),
        (&["report", "solver"], "solver"),
    ] {
        let finished = account.muster(words).finish();
        assert!(finished.code() == Some(125) && finished.stderr.contains(message), "{finished:?}");
    }
    assert_eq!(
        (fs::read(account.path("solver")).unwrap(), account.path("ran").exists()),
        (b"precious".into(), false)
    );
    // A run that a rank starts is not part of the trace, and leaves the file alone.
    account
        .shell(r#"MUSTER_TRACE=t "$0" run "$0" run -n 2 "$1" ring"#)
        .arg(mpi_program(SCENES))
        .succeed();
    assert_eq!(account.muster(&["run", "--trace", "t", "./typo"]).finish().code(), Some(127));
    let report = account.report(&["t"]);
    assert!(
        report["ranks"].as_array().unwrap().len() == 1
            && report["notes"][0].as_str().unwrap().contains("no call or region was recorded")
    );
}

#[test]
fn poes_markers_and_the_hosts_are_seen_live_with_no_trace() {
    let account = account();
    account.muster(&["cc", "-o", "markers"]).arg(source("trace/markers.c")).succeed();
    let job = account.classic("exec poe ./markers -procs 2 -pmlights 3").start();
    let look = || {
        account.muster(&["watch", "--once", "--json", &job.child.id().to_string()]).finish().text()
    };
    let expected = json!([{"id": "0", "lights": [null, 10], "text": "of 3"}, {"id": "1", "lights": [null, 11], "text": "of 3"}]);
    wait_until("both have set their lights", || {
        serde_json::from_str(&look()).is_ok_and(|it: Value| {
            it["ranks"] == expected && it["hosts"][0]["used_memory_bytes"].as_u64() > Some(0)
        })
    });
    fs::write(account.path("go"), "").unwrap();
    assert_eq!(job.finish().code(), Some(0));
    account.classic("poe ./markers -procs 2 -tracelevel 9").succeed();
    assert_eq!(
        row(&account.report(&["markers.trc"])["call_sites"], "/call", "MPI_Init")["count"],
        2
    );
}
