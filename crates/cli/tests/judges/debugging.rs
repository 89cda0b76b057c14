//! `muster debug`, with real gdb and tmux.

use std::fs;
use std::process::Command;

use crate::support::terminal::{CTRL_C, CTRL_D, Terminal};
use crate::support::{Account, Finished, OtherMpi, Run, line_of, source, wait_until};

const RELAY: &str = "debug/relay.c";
const UP: &str = "\x1b[A";

/// With `./relay` built.
fn account() -> Account {
    let account = Account::new();
    account.muster(&["cc", "-g", "-o", "relay"]).arg(source(RELAY)).succeed();
    account
}

/// Where the line with this comment is.
fn at(mark: &str) -> String {
    format!("relay.c:{}", line_of(RELAY, &format!("/* {mark} */")))
}

fn shell(account: &Account) -> Terminal {
    let mut terminal = Terminal::open(account.command("sh").env_remove("TMUX"));
    terminal.enter("export TERM=xterm; stty rows 50 cols 200; modes=$(stty -g)");
    terminal
}

/// The command line of each process that has the account's home.
fn processes(account: &Account) -> Vec<String> {
    let mark = format!("MUSTER_HOME={}\0", account.home().display());
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let folders = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let own = folders.filter(|folder| read(folder.join("environ")).contains(&mark));
    own.map(|folder| read(folder.join("cmdline")).replace('\0', " ")).collect()
}

fn with_commands<'a>(debugger: &'a mut Command, commands: &[&str]) -> &'a mut Command {
    debugger.arg("--batch").args(commands.iter().flat_map(|command| ["-ex", command]))
}

#[track_caller]
fn assert_shows(finished: &Finished, status: i32, texts: &[&str]) {
    let shown = finished.text() + &finished.stderr;
    let missing = Vec::from_iter(texts.iter().filter(|text| !shown.contains(**text)));
    assert!(missing.is_empty() && finished.code() == Some(status), "{missing:?} {finished:?}");
}

#[test]
fn one_prompt_steps_folds_remembers_and_stops_all_ranks() {
    let account = Account::new();
    let mut terminal = shell(&account);
    terminal.enter(&format!(r#""$MUSTER" debug -n 3 '{}' idle"#, source(RELAY).display()));
    terminal.expect("ranks 0-2: stopped in main at relay.c:");
    let mut ask = |prompt: &str, line: &str, answer: &str| {
        terminal.expect(prompt);
        terminal.enter(line);
        terminal.expect(answer);
    };
    let all = "(ranks 0-2) ";
    ask(all, &format!("break {}", at("ready")), "ranks 0-2: Breakpoint 1 at 0x");
    ask(
        all,
        "continue",
        &format!("ranks 0-2: Breakpoint 1, main (argc=2, argv=...) at {}", at("ready")),
    );
    ask(all, "print rank / 2", "ranks 0-1: $1 = 0\r\nrank 2: $1 = 1\r\n");
    ask(all, "ranks 1-2", "\n");
    ask("(ranks 1-2) ", &UP.repeat(2), "rank 1: $2 = 0\r\nrank 2: $2 = 1\r\n");
    ask("(ranks 1-2) ", "print nowh\t", "ranks 1-2: $3 = (int *) 0x0");
    let receiving = format!("in MPI_Recv, called from main at {}", at("receive"));
    ask("(ranks 1-2) ", "continue", &format!("ranks 1-2: waiting {receiving}"));
    ask("(ranks 1-2) ", "ranks all", "\n");
    ask(all, "break MPI_Finalize", "Breakpoint 2");
    ask(all, "continue &", "rank 0 is ready\r\n");
    ask(all, "wait", "wait\r\n");
    terminal.press(CTRL_C);
    terminal.expect(&format!("ranks 1-2: stopped {receiving}"));
    terminal.expect(all);

    // What comes while a line is typed goes above it.
    terminal.enter("continue &");
    terminal.expect("\n");
    terminal.expect(all);
    terminal.press("wai");
    terminal.expect("wai");
    fs::write(account.path("go"), "").unwrap();
    terminal.expect(&format!(" has 42\r\n{all}wai"));
    terminal.expect("Breakpoint 2, in MPI_Finalize");
    terminal.enter("t");
    terminal.enter("print number");
    terminal.expect(" = 42\r\n");
    terminal.expect(all);
    terminal.press(CTRL_D);
    terminal.expect_status(0);
    terminal.enter(r#"[ "$modes" = "$(stty -g)" ] && echo re''stored"#);
    terminal.expect("restored");
    assert_eq!(processes(&account), ["sh -i "]);
    assert!(
        fs::read_to_string(account.home().join("data/debug-history")).unwrap().contains("rank / 2")
    );
}

#[test]
fn a_script_inspects_a_crash_and_its_bystanders_and_has_the_crashs_status() {
    let account = account();
    let script = "\u{feff}# what went wrong\r\nrun\r\nbt\r\nrank 1 print argc\r\n";
    fs::write(account.path("commands"), script).unwrap();
    let arguments = ["debug", "-n", "3", "--script", "commands", "./relay", "crash"];
    let texts = [
        &*format!("rank 0: received SIGSEGV (Segmentation fault) in main at {}", at("crash")),
        "(ranks 0-2) bt\nrank 0: #0  main (argc=2",
        "rank 1: $1 = 2\n",
    ];
    assert_shows(&account.muster(&arguments).finish(), 139, &texts);
    assert_eq!(processes(&account), [""; 0]);
}

#[test]
fn a_step_that_waits_for_another_rank_is_finished_by_the_next() {
    let account = account();
    let (receive, barrier) = (at("receive"), at("barrier"));
    let commands = format!(
        "break {receive}\nbreak work\ncommands\nprint seed\nend\ncontinue\nrank 1 next\n\
         rank 0 tbreak {barrier}\nrank 0 continue\nrank 1 next\nprint number\nprint absent\ncontinue\n"
    );
    fs::write(account.path("commands"), commands).unwrap();
    account.script("wrapper", "date >/dev/null; ./relay; echo done >&2");
    let texts = [
        "$1 = 7\n",
        &format!("rank 1: waiting in MPI_Recv, called from main at {receive}"),
        &format!("rank 1: stopped in main at {barrier}"),
        "= 42\n",
        "ranks 0-1: No symbol \"absent\" in current context.",
        "rank 1 has 42\n",
        "ranks 0-1: exited with status 0",
        "done\ndone\n",
    ];
    assert_shows(&account.shell(r#""$0" debug -n 2 ./wrapper <commands"#).finish(), 1, &texts);
}

#[test]
fn a_failure_or_a_deadlock_keeps_the_other_ranks_for_inspection() {
    let account = account();
    let debug = |mishap, commands: &[&str]| {
        with_commands(&mut account.muster(&["debug", "-n", "2"]), commands)
            .args(["./relay", mishap])
            .start()
    };
    let aborting = debug("abort", &["continue", "rank 0 print size", "continue", "continue"]);
    let erring = debug("error", &["continue"]);
    let exiting = debug("exit", &["continue", "rank 1 print argc"]);
    let stuck = debug("deadlock", &["continue", "status"]);
    let called = format!("rank 0: stopped in MPI_Abort, called from main at {}", at("abort"));
    assert_shows(&aborting.finish(), 9, &[&called, "rank 0: $1 = 2"]);
    let called = format!("rank 0: stopped in MPI_Send, called from main at {}", at("error"));
    assert_shows(&erring.finish(), 6, &[&called, "has only ranks 0 to 1\n  the job is kept"]);
    assert_shows(&exiting.finish(), 3, &["rank 0: exited with status 3", "rank 1: $1 = 2"]);
    assert_shows(&stuck.finish(), 125, &["deadlock", "rank 1: stopped in MPI_Recv"]);
}

#[test]
fn a_running_job_is_attached_to_and_runs_on_after_any_parting() {
    let account = account();
    account.script("wrapper", "./relay idle; true");
    let job = account.muster(&["run", "-n", "2", "./wrapper"]).start();
    (0..2).for_each(|rank| job.wait_for_output(&format!("rank {rank} is ready")));
    let attach = ["debug", "--attach", &job.child.id().to_string()];
    let first = with_commands(&mut account.muster(&attach), &["break work", "continue"]).start();
    first.wait_for_output("continue\n");
    assert_shows(&account.muster(&attach).finish(), 125, &["another `muster debug` has this job"]);
    // Its breakpoint must not stay in the program.
    drop(first);
    wait_until("gdb has left", || {
        !processes(&account).iter().any(|it| it.contains("--interpreter"))
    });
    let second = with_commands(&mut account.muster(&attach), &["print rank"]).finish();
    assert_shows(&second, 0, &["rank 0: $1 = 0\nrank 1: $1 = 1\n"]);
    fs::write(account.path("go"), "").unwrap();
    assert_shows(&job.finish(), 0, &["rank 1 has 42"]);
}

#[test]
fn each_rank_gets_a_pane_and_none_is_left() {
    let account = account();
    // A socket's path has to be short.
    let sockets = tempfile::tempdir().unwrap();
    let tmux = |words: &[&str]| {
        account
            .command("tmux")
            .env("TMUX_TMPDIR", sockets.path())
            .env_remove("TMUX")
            .args(words)
            .finish()
            .text()
    };
    let shows = |pane: &str, text: &str| {
        wait_until(text, || tmux(&["capture-pane", "-pJt", pane]).contains(text))
    };
    let mut terminal = shell(&account);
    let folder = sockets.path().display();
    terminal.enter(&format!(
        r#"HOME=$PWD TMUX_TMPDIR='{folder}' "$MUSTER" debug --windows -n 2 ./relay"#
    ));
    terminal.expect("(ranks 0-1)");
    assert_eq!(tmux(&["list-panes", "-F", "#{pane_title}"]), "all ranks\nrank 0\nrank 1\n");
    terminal.press(&format!("advance {}\r", at("ready")));
    shows("%2", "/* ready */");
    tmux(&["send-keys", "-t", "%2", "print rank + 70", "Enter"]);
    shows("%2", "$1 = 71");
    terminal.press("continue\r");
    terminal.expect("ranks 0-1: exited with status 0");
    terminal.expect_status(0);
    wait_until("tmux has ended", || processes(&account) == ["sh -i "]);
}

#[test]
fn a_missing_gdb_is_one_line() {
    let account = Account::new();
    let finished =
        account.muster(&["debug", "-n", "3", "/bin/true"]).env("PATH", "/absent").finish();
    assert_shows(&finished, 125, &["error: gdb is not found on "]);
    assert_eq!((finished.text().as_str(), finished.stderr.lines().count()), ("", 1));
}

#[test]
fn fortran_another_mpi_and_the_classic_commands_lead_to_the_same_prompt() {
    let (account, halves) = (account(), "debug/halves.f90");
    let line = |mark| format!("halves.f90:{}", line_of(halves, mark));
    let commands = [&*format!("break {}", line("! print")), "continue", "print half"];
    let fortran = with_commands(&mut account.muster(&["debug", "-n", "2"]), &commands)
        .arg(source(halves))
        .start();
    let commands = ["break MPI_Send", "continue", "detach"];
    let mut debugger = account.muster(&["debug", "-n", "2"]);
    let open_mpi =
        with_commands(&mut debugger, &commands).arg(OtherMpi::OpenMpi4.program(RELAY)).start();
    let classic = "echo status | MP_DEBUG_INITIAL_STOP=work pdbx ./relay -procs 1
                   echo 'print 6 * 7' | \"$0\" run -peers 2 -debug ./relay";
    assert_shows(
        &account.classic(classic).finish(),
        0,
        &["rank 0: stopped in work", "ranks 0-1: $1 = 42"],
    );
    let waits = format!("in MPI_Barrier, called from halves at {}", line("! barrier"));
    assert_shows(
        &fortran.finish(),
        0,
        &[&format!("halves at {}", line("! start")), &waits, "rank 1: $1 = 0.5"],
    );
    assert_shows(&open_mpi.finish(), 0, &["rank 1: waiting in MPI_Recv", "rank 1 has 42"]);
}
