//! The workflow engine cylc, which takes muster's commands for LoadLeveler's.

use std::fs;

use crate::support::{Account, Run, peer, source};

/// cylc's scheduler listens on every address, so it gets a network that has only loopback.
/// The pool goes with the namespace's first process, however the test ends.
/// Its jobs are login shells, which find cylc only by their profile.
const SESSION: &str = r#"
    ip link set lo up
    hostname localhost
    export HOME=$PWD PATH=$("$0" prefix)/bin:$1/bin:$PATH
    echo "PATH=\"$PATH\"" > .bash_profile
    "$0" up --slots 4 >&2
    cylc install ./flow --no-run-name >&2
    cylc play --no-detach flow >&2
    llq"#;

const PLATFORM: &str = "
[platforms]
    [[pool]]
        hosts = localhost
        install target = localhost
        job runner = loadleveler
";

#[test]
fn cylc_submits_polls_and_kills_jobs() {
    let account = Account::new();
    fs::create_dir(account.path("flow")).unwrap();
    fs::copy(source("judges/flow.cylc"), account.path("flow/flow.cylc")).unwrap();
    fs::create_dir_all(account.path(".cylc/flow")).unwrap();
    fs::write(account.path(".cylc/flow/global.cylc"), PLATFORM).unwrap();
    let mut unshare = account.command("unshare");
    unshare.args(["--map-root-user", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]);
    unshare.args(["sh", "-ec", SESSION]).arg(crate::support::binary()).arg(peer("cylc"));
    assert_eq!(unshare.succeed(), "llq: There is currently no job status to report.\n");

    let log = |task: &str, name: &str| {
        let path = format!("cylc-run/flow/log/job/1/{task}/01/{name}");
        fs::read_to_string(account.path(&path)).unwrap()
    };
    assert!(log("quick", "job.status").contains("CYLC_JOB_ID=localhost."));
    assert!(log("quick", "job.out").contains("step localhost."));
    // It never started, so only llq could tell cylc that it was alive, and only llcancel end it.
    let activity = log("held", "job-activity.log");
    assert!(activity.contains(r#""job_runner_exit_polled": 0"#), "{activity}");
    assert!(activity.contains("[jobs-kill ret_code] 0"), "{activity}");
    assert!(log("endless", "job.status").contains("CYLC_JOB_EXIT=TERM"));
}
