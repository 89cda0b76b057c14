//! Jobs typed into an interactive shell on a pseudo-terminal.

use crate::processes::Marked;
use crate::support::terminal::{CTRL_C, CTRL_D, CTRL_Z, PROMPT, Terminal};
use crate::support::{command, plain_program, scratch, source};

fn open() -> (Terminal, Marked) {
    let mut shell = command("sh");
    let marked = Marked::new(shell.env("FAMILY", plain_program("launcher/family.c")));
    (Terminal::open(&mut shell), marked)
}

#[test]
fn typed_lines_reach_rank_0_until_ctrl_d() {
    let (mut terminal, _marked) = open();
    terminal.enter("$RUN -n 2 --label sh -c 'printf %s? $MUSTER_RANK; tr a-z A-Z'");
    terminal.expect("0: 0?");
    terminal.enter("typed");
    terminal.press(CTRL_D);
    terminal.expect("TYPED");
    terminal.expect_status(0);
}

#[test]
fn ctrl_c_once_is_passed_on_and_twice_kills() {
    let (mut terminal, marked) = open();
    terminal.enter(r#"$RUN "$FAMILY" stay daemon"#);
    terminal.expect("ready");
    terminal.press(CTRL_C);
    terminal.expect("Ctrl-C again");
    assert_eq!(marked.named("family").len(), 4);
    terminal.press(CTRL_C);
    terminal.expect_status(130);
    assert_eq!(marked.living().len(), 1);
}

#[test]
fn ctrl_c_ends_a_loop_of_jobs() {
    let (mut terminal, _marked) = open();
    terminal.enter("while :; do $RUN sh -c 'echo size=$MUSTER_SIZE; exec sleep 999'; done");
    terminal.expect("size=1");
    terminal.press(CTRL_C);
    terminal.expect(PROMPT);
}

#[test]
fn ctrl_z_suspends_the_ranks_and_bg_and_fg_resume_them() {
    let (mut terminal, marked) = open();
    terminal.enter("$RUN -n 2 --label --stdin all cat");
    terminal.enter("before");
    terminal.expect("0: before");
    terminal.press(CTRL_Z);
    terminal.expect(PROMPT);
    marked.wait_until_stopped("cat", 2);
    terminal.enter("bg");
    marked.wait_until_stopped("cat", 0);
    terminal.expect(PROMPT);
    terminal.enter("fg");
    terminal.expect("--label");
    terminal.enter("after");
    terminal.expect("1: after");
    terminal.press(CTRL_D);
    terminal.expect_status(0);
}

#[test]
fn a_background_job_is_not_stopped_by_typing_that_is_not_for_it() {
    let (mut terminal, _marked) = open();
    // The second line lies unread for as long as the shell waits, which is until the job has ended.
    terminal.enter("$RUN --label sh -c 'sleep 0.5; echo ended' & wait\necho typed=$?.");
    terminal.expect("0: ended");
    terminal.expect("typed=0.");
}

#[test]
fn a_rank_that_opens_the_terminal_gets_an_error_and_is_not_stopped() {
    let (mut terminal, _marked) = open();
    terminal.enter("$RUN cat /dev/tty");
    terminal.expect("exited with status 1");
}

#[test]
fn closing_the_terminal_ends_the_job() {
    let (mut terminal, marked) = open();
    terminal.enter("$RUN -n 2 sh -c 'echo size=$MUSTER_SIZE; sleep 999'");
    terminal.expect("size=2");
    drop(terminal.keyboard);
    marked.wait_until_none_left();
}

const POE_ON_PATH: &str = r#"PATH=$("$MUSTER" prefix)/bin:$PATH; export MP_TASK_AFFINITY=-1"#;

#[test]
fn poe_prompts_for_each_step_and_again_after_a_slip() {
    let (mut terminal, _marked) = open();
    terminal
        .enter(&format!("{POE_ON_PATH}; poe printenv MP_PROCS -newjob yes -procs 2 -labelio yes"));
    terminal.expect("1:2");
    for (line, answer) in
        [("echo 'open", "a quote is not closed"), ("echo task$MP_CHILD; exit 3", "1:task1")]
    {
        terminal.expect("Enter program name (or quit): ");
        terminal.enter(line);
        terminal.expect(answer);
    }
    terminal.expect("Enter program name (or quit): ");
    terminal.enter("quit");
    terminal.expect_status(3);
}

#[test]
fn in_the_shell_of_srun_a_program_from_mpcc_starts_itself_unless_a_launcher_has() {
    let ((mut terminal, _marked), folder) = (open(), scratch());
    let (folder, tasks) = (folder.path().display(), source("poe/tasks.c"));
    terminal.enter(&format!("{POE_ON_PATH}; cd '{folder}' && mpcc '{}'", tasks.display()));
    terminal.expect_status(0);
    terminal.enter("export SLURM_PTY_PORT=1 SLURM_STEP_ID=0 PMIX_RANK=0; ./a.out -procs 2");
    terminal.expect("1 of 2");
    terminal.expect_status(0);
    terminal.enter("MPI_LOCALRANKID=0 ./a.out -procs 2");
    terminal.expect("0 of 1 [-procs] [2]");
}
