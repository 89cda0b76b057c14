//! The limits that containers set, in a private mount namespace.

use crate::assert_agreed;
use crate::support::{Account, Run, binary, source};

fn with_mounts(account: &Account, lines: &str) -> std::process::Command {
    let mut unshare = account.command("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-ec", lines]).arg(binary());
    unshare.arg(source("judges/exchange.c"));
    unshare
}

#[test]
fn a_job_that_moves_256_mib_fits_in_64_mb_of_dev_shm_and_leaves_nothing_there() {
    let lines = r#"mount -t tmpfs -o size=64m tmpfs /dev/shm
                   "$0" run -n 16 "$1" 262144
                   test -z "$(ls -A /dev/shm)""#;
    assert_agreed(&with_mounts(&Account::new(), lines).succeed(), 16, "muster");
}

#[test]
fn windows_of_70_mb_work_with_64_mb_of_dev_shm() {
    let lines = r#"mount -t tmpfs -o size=64m tmpfs /dev/shm
                   "$0" run -n 16 "$2" what_is_put_arrives_and_can_be_got_in_every_kind_of_epoch"#;
    let account = Account::new();
    let output = with_mounts(&account, lines).arg(source("mpi/window_access.c")).succeed();
    assert_eq!(output, "passed\n");
}

#[test]
fn a_home_that_became_read_only_still_serves_what_was_unpacked_and_compiled() {
    let lines = r#""$0" run "$1" > /dev/null
                   mount --bind -o ro "$MUSTER_HOME" "$MUSTER_HOME"
                   "$0" run -n 2 "$1""#;
    assert_agreed(&with_mounts(&Account::new(), lines).succeed(), 2, "muster");
}

#[test]
fn a_full_disk_is_reported_and_the_next_use_recovers() {
    let lines = r#"mkdir "$MUSTER_HOME"; mount -t tmpfs -o size=64k tmpfs "$MUSTER_HOME"
                   "$0" prefix && exit 1
                   mount -o remount,size=256m "$MUSTER_HOME"
                   "$0" run -n 2 "$1""#;
    let finished = with_mounts(&Account::new(), lines).finish();
    assert!(finished.stderr.contains("No space left on device"), "{finished:?}");
    assert_agreed(&finished.text(), 2, "muster");
}

#[test]
fn mpi_io_on_a_full_or_read_only_disk_fails_on_every_rank_with_the_right_class() {
    let lines = r#"mkdir small; mount -t tmpfs -o size=512k tmpfs small; cd small
                   "$0" run -n 3 "$2" full
                   mount -o remount,ro "$PWD"
                   "$0" run -n 3 "$2" read_only"#;
    let output = with_mounts(&Account::new(), lines).arg(source("judges/small_disk.c")).succeed();
    assert_eq!(output, "passed\npassed\n");
}
