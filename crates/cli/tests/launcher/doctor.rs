//! `muster doctor` with no hosts.

use serde_json::Value;

use crate::support::{Account, Run};

#[test]
fn alone_it_examines_this_machine_and_leaves_no_mark() {
    let account = Account::new();
    let text = account.shell(r#"ulimit -n 300; "$0" doctor; ls -A"#).succeed();
    for part in ["ok       logins\n", "skipped  network\n", "only 300 files", "mend: as root"] {
        assert!(text.contains(part), "{text}");
    }
    assert!(!text.contains(".muster-doctor"), "{text}");
}

#[test]
fn an_error_shows_in_the_status_and_in_json() {
    let account = Account::with_home("a:b");
    let finished = account.muster(&["doctor", "--json"]).finish();
    let report: Value = serde_json::from_slice(&finished.stdout).unwrap();
    assert_eq!((finished.code(), &report["ok"]), (Some(1), &false.into()), "{finished:?}");
    assert_eq!(report["hosts"][0]["folders"]["working_folder"], "shared");
    assert_eq!(report["hosts"][0]["system"]["muster"], env!("CARGO_PKG_VERSION"));
}
