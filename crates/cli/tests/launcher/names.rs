//! The name service, within a run and between runs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::processes::send;
use crate::spawning::spawner;
use crate::support::{Run, scratch, wait_until};

fn in_home(home: &Path, steps: &str) -> Command {
    let mut job = spawner("--output ordered", steps);
    job.env("MUSTER_HOME", home);
    job
}

/// What came of each step, without the words of a refusal.
fn outcomes(output: &str) -> Vec<&str> {
    output.lines().filter_map(|line| line.split(": ").nth(1)).collect()
}

#[test]
fn another_run_finds_a_name_for_as_long_as_its_publisher_lives() {
    let home = scratch();
    let mut server = in_home(home.path(), "publish gone 1 unpublish gone publish");
    let server = server.args(["my ocean", "port 7%", "wait"]).stdin(Stdio::piped()).start();
    server.wait_for_output("unpublish: done\npublish: done");
    let client = || {
        let mut client = in_home(home.path(), "lookup gone");
        client
            .args(["lookup", "my ocean", "publish", "my ocean", "new", "unpublish", "my ocean"])
            .succeed()
    };
    assert_eq!(outcomes(&client()), ["refused", "port 7%", "refused", "refused"]);

    let board = home.path().join(format!("data/names-v1-{}", rustix::process::geteuid().as_raw()));
    let files = || Vec::from_iter(board.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((files().len(), mode(&board), mode(&files()[0])), (1, 0o700, 0o600));

    send(&server, Signal::KILL);
    server.finish();
    wait_until("the name is free", || {
        outcomes(&client()) == ["refused", "refused", "done", "done"]
    });
    assert!(files().is_empty());
}

#[test]
fn the_jobs_of_a_run_share_names_even_where_other_runs_cannot() {
    let home = scratch();
    let board = home.path().join(format!("data/names-v1-{}", rustix::process::geteuid().as_raw()));
    std::fs::create_dir_all(&board).unwrap();
    std::fs::set_permissions(&board, PermissionsExt::from_mode(0o755)).unwrap();
    let finished = in_home(home.path(), "publish a 1 publish a 2 spawn 1 SELF lookup a").finish();
    assert_eq!(outcomes(&finished.text()), ["done", "refused", "1", "1"], "{finished:?}");
    assert_eq!(finished.stderr.matches("it is not yours alone").count(), 1, "{finished:?}");
    assert_eq!(board.read_dir().unwrap().count(), 0);
}

#[test]
fn names_are_bounded() {
    let steps: String = (0..257).map(|number| format!("publish {number} port ")).collect();
    let output = in_home(scratch().path(), &steps).succeed();
    assert_eq!(output.matches("done").count(), 256);
    assert!(output.contains("at most 256 names"), "{output}");
}
