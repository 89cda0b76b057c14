//! Who gets the launcher's standard input.

use std::process::Stdio;

use crate::support::{Run, scratch};
use crate::{in_shell, run, sorted_lines};

#[test]
fn input_goes_to_the_chosen_ranks_and_the_others_read_nothing() {
    for (flags, expected) in [
        ("", &["0: data"][..]),
        ("--stdin 2", &["2: data"]),
        ("--stdin all", &["0: data", "1: data", "2: data"]),
    ] {
        let text = in_shell(&format!("echo data | $RUN -n 3 --label {flags} cat")).succeed();
        assert_eq!(sorted_lines(&text), expected);
    }
}

#[test]
fn input_that_no_rank_gets_is_left_for_the_next_command() {
    let text = in_shell("echo data | { $RUN --label --stdin none cat; cat; }").succeed();
    assert_eq!(text, "data\n");
}

#[test]
fn far_more_input_than_fits_in_memory_reaches_a_slow_reader() {
    let source = "seq 1 1000000000 | head -c 200000000";
    let expected = in_shell(&format!("{source} | cksum")).succeed();
    let script = format!("ulimit -d 40000; {source} | $RUN sh -c 'dd bs=1024 2>/dev/null | cksum'");
    assert_eq!(in_shell(&script).succeed(), expected);
}

#[test]
fn ranks_that_stop_reading_do_not_hold_up_the_others() {
    let script = "seq 300000 | $RUN -n 4 --stdin all sh -c '
        case $MUSTER_RANK in 0) exit;; 1) exec <&-;; *) tail -n 1;; esac'";
    assert_eq!(in_shell(script).succeed(), "300000\n300000\n");
}

#[test]
fn a_rank_that_reads_only_when_another_has_finished_gets_all_of_it() {
    let expected = in_shell("seq 1000000 | cksum").succeed().repeat(2);
    let script = "seq 1000000 | $RUN -n 2 --stdin all sh -c '
        until [ $MUSTER_RANK = 0 -o -e done ]; do sleep 0.01; done; cksum; touch done'";
    assert_eq!(in_shell(script).current_dir(scratch().path()).succeed(), expected);
}

#[test]
fn ranks_that_read_at_different_speeds_get_the_same_with_or_without_room_on_disk() {
    let expected = in_shell("seq 1000000 | cksum").succeed().repeat(3);
    for room in [":", "ulimit -f 500", "export TMPDIR=/nonexistent"] {
        let rank = "dd bs=$((100 << 5 * MUSTER_RANK)) 2>/dev/null | cksum";
        let script = format!("{room}; seq 1000000 | $RUN -n 3 --stdin all sh -c '{rank}'");
        assert_eq!(in_shell(&script).succeed(), expected, "{room}");
    }
}

#[test]
fn a_job_ends_though_its_input_does_not() {
    assert_eq!(in_shell("yes | $RUN -n 2 head -n 1").succeed(), "y\n");
    let (reader, _writer) = std::io::pipe().unwrap();
    assert_eq!(run("echo done").stdin(Stdio::from(reader)).succeed(), "done\n");
}

#[test]
fn input_that_cannot_be_read_is_not_passed_off_as_empty() {
    let finished = in_shell("$RUN cat </").finish();
    assert_eq!(finished.code(), Some(125));
    assert!(finished.stderr.contains("cannot read standard input"), "{finished:?}");
}
