//! What a rank starts with, and what happens when it cannot start.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::{Run, binary, plain_program, scratch};
use crate::{in_shell, run, run_script, sorted_lines};

fn write_file(path: &Path, contents: &[u8], mode: u32) {
    // A child writes it: a descriptor open here could leak into another test's fork, and the
    // kernel refuses to execute a file that is open for writing.
    let draft = path.with_extension("draft");
    fs::write(&draft, contents).unwrap();
    in_shell(r#"cp "$1" "$2""#).arg(&draft).arg(path).succeed();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn ranks_know_their_place() {
    let script = "echo $MUSTER_RANK/$MUSTER_SIZE $MUSTER_LOCAL_RANK $PMI_RANK/$PMI_SIZE $KEPT";
    let text = run_script("-n 2 --local", script).env("KEPT", "kept").succeed();
    assert_eq!(sorted_lines(&text), ["0/2 0 0/2 kept", "1/2 1 1/2 kept"]);
    assert_eq!(run_script("", "echo $MUSTER_SIZE").succeed(), "1\n");
}

#[test]
fn arguments_arrive_exactly() {
    let arguments = ["--", "", ":", "-n", "--help", "a b", "$HOME", "*", "\n", "--"];
    for flags in ["", "--"] {
        let mut job = run(flags);
        job.args(["printf", "[%s]"]).args(arguments).arg(OsStr::from_bytes(b"\xff\xfe"));
        let expected = arguments.map(|argument| format!("[{argument}]")).concat();
        assert_eq!(job.finish().stdout, [expected.as_bytes(), b"[\xff\xfe]"].concat());
    }
    assert_eq!(run("echo -- --label").succeed(), "-- --label\n");
}

#[test]
fn ranks_share_values_through_pmi() {
    let script = r#""$0" 'cmd=init pmi_version=1 pmi_subversion=1' \
        "cmd=put kvsname=k key=$PMI_RANK value=from=$PMI_RANK" cmd=barrier_in \
        "cmd=get kvsname=k key=$((1 - PMI_RANK))" 'cmd=get kvsname=k key=PMI_process_mapping' \
        cmd=finalize"#;
    let text = run_script("-n 2 --label", script).arg(plain_program("launcher/pmi.c")).succeed();
    for (rank, value) in [(0, "from=1"), (1, "from=0"), (1, "(vector,(0,1,2))")] {
        let line = format!("{rank}: cmd=get_result rc=0 msg=success value={value}\n");
        assert!(text.contains(&line), "{text}");
    }
}

#[test]
fn an_enclosing_jobs_variables_do_not_reach_ranks() {
    let mut job = run("env");
    job.env("PMI_PORT", "1").env("PMIX_NAMESPACE", "outer").env("MUSTER_RANK", "7");
    let text = job.succeed();
    assert!(!text.contains("PMI_PORT=") && !text.contains("PMIX_"), "{text}");
    let ranks: Vec<_> = text.lines().filter(|line| line.starts_with("MUSTER_RANK=")).collect();
    assert_eq!(ranks, ["MUSTER_RANK=0"]);
}

#[test]
fn a_rank_can_run_a_job_of_its_own() {
    let mut job = run("-n 2 --label");
    job.arg(binary()).args(["run", "-n", "2", "--label", "printenv", "MUSTER_RANK"]);
    assert_eq!(sorted_lines(&job.succeed()), ["0: 0: 0", "0: 1: 1", "1: 0: 0", "1: 1: 1"]);
}

#[test]
fn a_rank_gets_the_users_descriptors_and_of_musters_only_pmi() {
    let count = |launchers: &str| {
        let text = in_shell(&format!("{launchers} ls /proc/self/fd 7</dev/null")).succeed();
        assert!(text.lines().any(|descriptor| descriptor == "7"), "{text}");
        text.lines().count()
    };
    assert_eq!(count("$RUN -n 5 --output 4"), count("") + 1);
    assert_eq!(count("$RUN $RUN"), count("") + 1);
}

#[test]
fn ranks_start_with_default_signals_and_an_empty_mask() {
    let script =
        "trap '' INT HUP PIPE CHLD USR1; exec $RUN grep -E 'Sig(Blk|Ign)' /proc/self/status";
    let text = in_shell(script).succeed();
    assert_eq!(text.lines().count(), 2);
    // The C library keeps signals 32 and 33 to itself.
    let reserved = 0b11 << 31;
    for line in text.lines() {
        let mask = u64::from_str_radix(line.split_once('\t').unwrap().1, 16).unwrap();
        assert_eq!(mask & !reserved, 0, "{line}");
    }
}

#[test]
fn many_ranks_start_under_a_low_limit_on_open_files_and_inherit_it() {
    for (limit, expected) in [("-Sn 200", "200\n"), ("-n 1024", "1024\n")] {
        let text = in_shell(&format!("ulimit {limit}; $RUN -n 256 sh -c 'ulimit -n'")).succeed();
        assert_eq!(text, expected.repeat(256));
    }
}

#[test]
fn a_job_beyond_the_hard_limit_starts_no_rank() {
    let finished = in_shell("ulimit -n 100; $RUN -n 64 echo started").finish();
    assert_eq!((finished.code(), finished.text().as_str()), (Some(125), ""));
    assert!(finished.stderr.contains("ulimit -Hn"), "{finished:?}");
}

#[test]
fn a_script_needs_no_shebang_and_no_leading_dot() {
    let folder = scratch();
    write_file(&folder.path().join("greet-all"), b"echo \"hello $1\"\n", 0o755);
    let text = run("-n 2 greet-all world").current_dir(&folder).succeed();
    assert_eq!(text, "hello world\n".repeat(2));
}

#[test]
fn the_current_folder_does_not_shadow_the_path() {
    let folder = scratch();
    write_file(&folder.path().join("echo"), b"#!/bin/sh\necho impostor\n", 0o755);
    assert_eq!(run("echo real").current_dir(&folder).succeed(), "real\n");
}

#[test]
fn a_program_that_cannot_run_is_one_line_with_a_shells_status() {
    let folder = scratch();
    write_file(&folder.path().join("plain-text"), b"echo\n", 0o644);
    write_file(&folder.path().join("orphan"), b"#!/no/such/python -u\n", 0o755);
    write_file(&folder.path().join("windows"), b"#!/bin/sh\r\necho\r\n", 0o755);
    write_file(&folder.path().join("foreign"), b"\x7fELF\0\0\0\0", 0o755);
    for (program, status, reason) in [
        ("no-such-program", 127, "not found"),
        ("./no-such-program", 127, "no such file"),
        ("no-such-source.c", 127, "not found"),
        ("plain-text", 126, "chmod +x"),
        ("./", 126, "folder"),
        ("./orphan", 126, "/no/such/python"),
        ("./windows", 126, "Windows"),
        ("./foreign", 126, "kind of machine"),
    ] {
        let finished = run("-n 8").arg(program).current_dir(&folder).finish();
        assert_eq!((finished.code(), finished.stderr.lines().count()), (Some(status), 1));
        assert!(
            finished.stderr.contains(program) && finished.stderr.contains(reason),
            "{finished:?}"
        );
    }
}

#[test]
fn a_wrong_flag_is_named_and_starts_nothing() {
    for (flags, named) in [
        ("-n 0", "-n"),
        ("-n 99999999", "-n"),
        ("-n 2 --output 2", "--output"),
        ("--stdin 1", "--stdin"),
        ("--output sorted", "--output"),
        ("--timeout soon", "--timeout"),
        ("--lable", "--lable"),
    ] {
        let finished = run(flags).args(["echo", "started"]).finish();
        assert!(!finished.status.success() && finished.stdout.is_empty(), "{finished:?}");
        assert!(finished.stderr.contains(named), "{finished:?}");
    }
}

#[test]
fn mpiruns_spelling_of_the_count_gets_advice() {
    let finished = run("-np 2 true").finish();
    assert_eq!(finished.code(), Some(2));
    assert!(finished.stderr.contains("write -n N"), "{finished:?}");
}

#[test]
fn likely_guesses_get_the_right_command() {
    for (words, tip) in [
        ("trace ./a", "muster run --trace"),
        ("-n 2 ./a", "try muster run -n 2 ./a"),
        ("run --np 2 ./a", "the number of ranks is -n"),
        ("submit --check -- ./a", "into a script"),
    ] {
        let refused = crate::support::muster().args(words.split(' ')).finish();
        assert!(refused.stderr.contains(tip) && refused.code() == Some(2), "{refused:?}");
    }
}
