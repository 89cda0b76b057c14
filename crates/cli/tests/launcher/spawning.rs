//! Jobs that a rank spawns.

use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::processes::{Marked, send, wait_for_all};
use crate::support::{Run, binary, command, mpi_program, scratch, wait_until};
use crate::{run, sorted_lines};

/// `muster run` with the spawner, and these steps for it.
pub fn spawner(flags: &str, steps: &str) -> Command {
    let mut run = run(flags);
    run.arg(mpi_program("launcher/spawner.c")).args(steps.split_whitespace());
    run
}

/// The end of a spawn step whose ranks run `script`, in which `$0` is the spawner.
fn then_script<'a>(command: &'a mut Command, script: &str) -> &'a mut Command {
    command.args(["sh", "-c", script]).arg(mpi_program("launcher/spawner.c"))
}

#[test]
fn spawned_jobs_have_their_own_ranks_and_labels_and_can_spawn_in_turn() {
    let mut job =
        spawner("-n 2 --label --output ordered", "spawn 1 SELF show : 2 SELF show , spawn 1");
    then_script(&mut job, r#"exec "$0" spawn 1 SELF show"#).env("MPIEXEC_UNIVERSE_SIZE", "9");
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let expected = "0: spawn: 3\n0: spawn: 1\n\
        1.0: HOST 0/3 program 0 universe 9 muster\n1.1: HOST 1/3 program 1 universe 9 muster\n\
        1.2: HOST 2/3 program 1 universe 9 muster\n2.0: spawn: 1\n3.0: HOST 0/1 program 0 universe 9 muster\n";
    assert_eq!(job.succeed(), expected.replace("HOST", &host));
}

#[test]
fn any_argument_survives() {
    let long = "x".repeat(30_000);
    let arguments = ["two words", "", "a=b;c", "one\nendcmd\n", "%41 $HOME", "größe", &long];
    let mut job = spawner("--output ordered", "spawn 1");
    then_script(&mut job, r#"printf '[%s]' "$@"; exec "$0""#).args(arguments);
    assert_eq!(job.succeed(), format!("spawn: 1\n[{}]", arguments.join("][")));
}

#[test]
fn info_keys_choose_the_folder_the_program_the_variables_and_the_count() {
    let folder = scratch();
    let setup = r#"mkdir bin work; printf 'echo "$(pwd) $A $B"; exec "$SPAWNER"' >bin/tool; chmod +x bin/tool"#;
    command("sh").args(["-ec", setup]).current_dir(&folder).succeed();
    let mut job = spawner("--per-node 4 -n 1 --output ordered", "spawn");
    job.args([
        "env=A=1 2\nB=3",
        "wdir=work",
        "path=none:bin",
        "host=localhost",
        "soft=2:9:2",
        "9",
        "tool",
    ]);
    let output =
        job.env("SPAWNER", mpi_program("launcher/spawner.c")).current_dir(&folder).succeed();
    let line = format!("{}/work 1 2 3\n", folder.path().canonicalize().unwrap().display());
    assert_eq!(output, format!("spawn: 2\n{line}{line}"));
}

#[test]
fn the_machines_cpus_are_no_reason_to_spawn_fewer_ranks() {
    let most = std::thread::available_parallelism().unwrap().get() + 1;
    let output = spawner("-n 1", &format!("spawn soft=1:{most} {most} SELF")).succeed();
    assert_eq!(output, format!("spawn: {most}\n"));
}

#[test]
fn a_job_that_cannot_start_is_an_error_for_its_caller_and_the_run_goes_on() {
    let folder = scratch();
    command("sh")
        .args(["-ec", "echo '#!/missing' >bad; chmod +x bad"])
        .current_dir(&folder)
        .succeed();
    let failures = [
        ("1 ./absent", "no such file"),
        // The first program has started by the time that the second turns out not to.
        ("2 sleep 999 : 1 ./bad", "its interpreter, /missing, does not exist"),
        ("wdir=absent 1 SELF", "cannot enter"),
        ("hostfile=absent 1 SELF", "cannot read the host file"),
        ("soft=7 2 SELF", "`soft` allows no number from 1 to 2"),
        ("100000 SELF", "at most 100000 ranks at a time"),
    ];
    let steps: String = failures.iter().map(|(step, _)| format!("spawn {step} , ")).collect();
    let mut job = spawner("", &(steps + "spawn 1 SELF"));
    let marked = Marked::new(&mut job);
    let output = job.current_dir(&folder).succeed();
    let answers: Vec<_> = output.split("spawn: ").skip(1).collect();
    for ((_, reason), answer) in failures.iter().zip(&answers) {
        assert!(answer.starts_with("refused") && answer.contains(reason), "{answer}");
    }
    assert_eq!(answers[failures.len()..], ["1\n"]);
    marked.assert_none_left();
}

#[test]
fn a_spawned_ranks_failure_is_named_and_ends_the_run() {
    for (script, status, words) in [
        (
            "echo last words; kill -ABRT $$",
            134,
            "died of SIGABRT; 1 other rank was stopped\n  its last line: \"last words\"",
        ),
        ("true", 125, "exited without calling MPI_Init"),
    ] {
        let finished = then_script(&mut spawner("", "spawn 1"), script).finish();
        assert_eq!(finished.code(), Some(status), "{finished:?}");
        assert!(finished.stderr.starts_with("error: spawned rank 1.0 (sh) on "), "{finished:?}");
        assert!(finished.stderr.contains(words), "{finished:?}");
    }
}

#[test]
fn the_run_outlasts_its_first_job_and_signals_reach_the_rest() {
    let mut job = spawner("", "spawn 2");
    then_script(
        &mut job,
        r#"trap 'echo heard; exit 0' TERM; "$0"; setsid sleep 999 & echo ready; wait"#,
    );
    let marked = Marked::new(&mut job);
    let job = job.start();
    wait_for_all(&job, 2, "ready");
    wait_until("the first job is over", || marked.named("spawner").is_empty());
    // One that is stopped before its exec would keep the shell's name.
    wait_until("both sleeps have started", || marked.named("sleep").len() == 2);
    send(&job, Signal::TSTP);
    marked.wait_until_stopped("sleep", 2);
    send(&job, Signal::CONT);
    send(&job, Signal::TERM);
    let finished = job.finish();
    assert_eq!(sorted_lines(&finished.text()), ["heard", "heard", "ready", "ready", "spawn: 2"]);
    assert_eq!(finished.code(), Some(0), "{finished:?}");
    marked.assert_none_left();
}

#[test]
fn a_timeout_or_a_killed_launcher_ends_spawned_ranks_too() {
    let mut job = spawner("--timeout 1", "spawn 2 SELF pause");
    let marked = Marked::new(&mut job);
    assert_eq!(job.finish().code(), Some(124));
    marked.assert_none_left();

    let mut job = spawner("", "spawn 2 SELF pause");
    let marked = Marked::new(&mut job);
    let job = job.start();
    job.wait_for_output("spawn: 2");
    send(&job, Signal::KILL);
    marked.wait_until_none_left();
}

#[test]
fn a_program_without_a_launcher_spawns_through_a_helper_that_ends_with_it() {
    let alone = |steps: &str| {
        let mut program = command(mpi_program("launcher/spawner.c"));
        program
            .args(steps.split(' '))
            .env("PATH", binary().parent().unwrap())
            .stdin(Stdio::piped());
        (Marked::new(&mut program), program.start())
    };
    let (marked, program) = alone("spawn 2 SELF show");
    let finished = program.finish();
    assert!(finished.status.success(), "{finished:?}");
    assert_eq!(finished.text().matches("/2 program 0").count(), 2, "{finished:?}");
    marked.assert_none_left();

    let (marked, program) = alone("spawn 2 SELF pause , wait");
    program.wait_for_output("spawn: 2");
    send(&program, Signal::KILL);
    marked.wait_until_none_left();
}
