//! What ranks write, and how it comes out.

use std::io::Write;
use std::process::Stdio;

use crate::processes::Marked;
use crate::support::{Run, plain_program, scratch, wait_until};
use crate::{in_shell, run, run_script, sorted_lines};

/// The line that `lines.c` prints in `rank`.
fn line_of(rank: u8, length: usize) -> String {
    char::from(b'a' + rank).to_string().repeat(length)
}

fn assert_lines_whole(flags: &str, count: usize, length: usize) {
    let mut job = run(&format!("-n 4 {flags}"));
    job.arg(plain_program("launcher/lines.c")).args([count.to_string(), length.to_string()]);
    let text = job.succeed();
    for rank in 0..4 {
        let label = if flags.is_empty() { String::new() } else { format!("{rank}: ") };
        let expected = label + &line_of(rank, length);
        assert_eq!(text.lines().filter(|line| *line == expected).count(), count, "rank {rank}");
    }
    assert_eq!(text.lines().count(), 4 * count);
}

#[test]
fn a_flood_of_lines_stays_whole_and_under_the_right_label() {
    assert_lines_whole("--label", 80_000, 30);
    assert_lines_whole("", 80_000, 30);
}

#[test]
fn very_long_lines_stay_whole_and_under_the_right_label() {
    assert_lines_whole("--label", 20, 100_000);
    assert_lines_whole("", 20, 100_000);
}

#[test]
fn lines_stay_whole_when_both_streams_share_a_pipe() {
    let script = r#"$RUN -n 2 sh -c '"$0" 20 100000 >&2 & "$0" 20 100000; wait' "$1" 2>&1"#;
    let text = in_shell(script).arg(plain_program("launcher/lines.c")).succeed();
    let expected = [0, 1].map(|rank| (line_of(rank, 100_000) + "\n").repeat(40)).concat();
    assert!(sorted_lines(&text) == sorted_lines(&expected));
}

#[test]
fn the_two_streams_stay_apart() {
    let finished = run_script("--label", "echo out; echo err >&2").finish();
    assert_eq!((finished.text().as_str(), finished.stderr.as_str()), ("0: out\n", "0: err\n"));
}

#[test]
fn a_prompt_shows_before_it_is_answered() {
    let script = r#"[ $MUSTER_RANK = 1 ] || { printf 'name? '; read name; echo "hello $name"; }"#;
    let job = run_script("-n 2 --label", script).stdin(Stdio::piped()).start();
    job.wait_for_output("0: name? ");
    job.child.stdin.as_ref().unwrap().write_all(b"you\n").unwrap();
    assert_eq!(job.finish().text(), "0: name? hello you\n");
}

#[test]
fn an_unfinished_line_is_never_glued_to_another_ranks() {
    let script = "if [ $MUSTER_RANK = 0 ]; then printf start; read x; read x; printf end; \
                  else read x; echo other; fi";
    let job = run_script("-n 2 --label --stdin all", script).stdin(Stdio::piped()).start();
    job.wait_for_output("0: start");
    job.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    job.wait_for_output("other");
    assert_eq!(job.finish().text(), "0: start\n1: other\n0: end\n");
}

#[test]
fn bytes_pass_unchanged_without_labels() {
    let folder = scratch();
    let bytes: Vec<u8> = (0..3_000_001_u32).map(|at| (at.wrapping_mul(at) >> 7) as u8).collect();
    std::fs::write(folder.path().join("data"), &bytes).unwrap();
    for flags in ["", "-n 3"] {
        let mut job = run_script(flags, "[ $MUSTER_RANK != 0 ] || cat data");
        assert!(job.current_dir(&folder).finish().stdout == bytes);
    }
    assert_eq!(run(r"-n 2 printf \377x").finish().stdout, b"\xffx\xffx");
}

#[test]
fn all_that_a_dying_rank_wrote_arrives() {
    let script = r#""$0" 3000 99; printf unfinished; printf dying >&2; kill -KILL $$"#;
    let finished = run_script("", script).arg(plain_program("launcher/lines.c")).finish();
    assert!(finished.text() == (line_of(0, 99) + "\n").repeat(3000) + "unfinished");
    assert!(finished.stderr.starts_with("dying\nerror: rank 0"), "{finished:?}");
}

#[test]
fn one_ranks_output_can_be_chosen_while_all_errors_show() {
    let script = "echo out $MUSTER_RANK; echo err $MUSTER_RANK >&2";
    let finished = run_script("-n 3 --output 1", script).finish();
    assert_eq!(finished.text(), "out 1\n");
    assert_eq!(sorted_lines(&finished.stderr), ["err 0", "err 1", "err 2"]);
}

#[test]
fn ordered_output_that_outgrows_memory_waits_on_disk() {
    let folder = scratch();
    // Rank 0 writes last, so the others' 120 MB have to be kept.
    let script = r#"ulimit -d 60000; $RUN -n 3 --output ordered sh -c '
        until [ $MUSTER_RANK != 0 ] || [ -e 1 -a -e 2 ]; do sleep 0.01; done
        yes $(printf %0999d $MUSTER_RANK) | head -n 60000; touch $MUSTER_RANK' | uniq -c"#;
    let text = in_shell(script).current_dir(&folder).env("TMPDIR", folder.path()).succeed();
    let runs: Vec<_> = text.lines().map(str::trim_start).collect();
    assert_eq!(runs, [0, 1, 2].map(|rank| format!("60000 {rank:0999}")));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn ordered_output_shows_the_first_rank_live_and_survives_a_failure() {
    let script = "echo from $MUSTER_RANK; echo written >&2; read x; exit 3";
    let job = run_script("-n 3 --output ordered --label --stdin all", script)
        .stdin(Stdio::piped())
        .start();
    job.wait_for_output("0: from 0\n");
    wait_until("all have written", || job.stderr().matches("written").count() == 3);
    let finished = job.finish();
    assert_eq!(finished.code(), Some(3));
    assert_eq!(finished.text(), "0: from 0\n1: from 1\n2: from 2\n");
}

#[test]
fn ordered_output_with_nowhere_to_wait_is_an_error() {
    let mut job =
        run_script("-n 2 --output ordered", "[ $MUSTER_RANK = 1 ] && exec yes; sleep 999");
    let finished = job.env("TMPDIR", "/no/such/folder").finish();
    assert_eq!(finished.code(), Some(125));
    assert!(
        finished.stderr.contains("TMPDIR") && finished.text().starts_with("y\n"),
        "{finished:?}"
    );
}

#[test]
fn head_ends_the_job_quietly_whether_or_not_it_writes_on() {
    for rank in ["yes", "sh -c 'echo y; sleep 999'"] {
        let mut pipeline = in_shell(&format!("($RUN -n 3 {rank}; echo $? >&2) | head -1"));
        let marked = Marked::new(&mut pipeline);
        let finished = pipeline.finish();
        assert_eq!((finished.text().as_str(), finished.stderr.as_str()), ("y\n", "141\n"));
        marked.assert_none_left();
    }
}

#[test]
fn head_on_standard_error_ends_the_job_too() {
    let pipeline = "($RUN -n 2 sh -c 'yes >&2' 2>&1 >/dev/null; echo $? >&2) | head -1";
    let finished = in_shell(pipeline).finish();
    assert_eq!((finished.text().as_str(), finished.stderr.as_str()), ("y\n", "141\n"));
}

#[test]
fn a_full_disk_is_an_error_even_at_the_very_end() {
    for rank in ["yes", "echo once"] {
        let finished = in_shell(&format!("$RUN {rank} >/dev/full")).finish();
        assert_eq!(finished.code(), Some(125));
        assert!(finished.stderr.contains("No space left"), "{finished:?}");
    }
}

#[test]
fn closed_standard_streams_do_no_harm() {
    let script = "$RUN -n 2 sh -c 'cat && echo out && echo err >&2 && exit 5' <&- >&- 2>&-";
    assert_eq!(in_shell(script).finish().code(), Some(5));
}

#[test]
fn a_stalled_reader_delays_neither_a_failure_nor_its_message_and_loses_nothing() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let script =
        "if [ $MUSTER_RANK = 0 ]; then head -c 300000 /dev/zero; exit 3; else exec sleep 999; fi";
    let job = run_script("-n 2", script).stdout(writer).start();
    wait_until("the failure is reported", || job.stderr().contains("1 other rank was stopped"));
    assert_eq!(std::io::copy(&mut reader, &mut std::io::sink()).unwrap(), 300_000);
    assert_eq!(job.finish().code(), Some(3));
}

#[test]
fn a_stalled_reader_does_not_outlast_the_timeout_or_fill_memory() {
    let (_reader, writer) = std::io::pipe().unwrap();
    let mut job = in_shell("ulimit -d 60000; $RUN -n 2 --timeout 1s yes");
    assert_eq!(job.stdout(writer).finish().code(), Some(124));
}
