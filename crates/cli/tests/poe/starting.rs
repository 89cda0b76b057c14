//! Programs from `mpcc`, which start themselves.

use crate::support::{Account, Run, binary, source};
use crate::{ordered, with_program};

#[test]
fn a_program_starts_itself_in_parallel_and_sees_none_of_poes_flags() {
    let account = with_program();
    // No PATH leads to poe.
    let mut direct = account.command("./myprog");
    direct.args(["-procs", "3", "arg1", "arg2", "-stdoutmode", "2"]);
    assert_eq!(direct.succeed(), "2 of 3 [arg1] [arg2]\n");
    let run = |lines| ordered(&account, lines);
    assert_eq!(run("cp myprog a.out; PATH=$PATH:; MP_PROCS=2 a.out"), "0 of 2\n1 of 2\n");
    assert_eq!(run(r#"poe myprog \"this is one arg\""#), "0 of 1 [this is one arg]\n");
    assert_eq!(run("MP_FENCE=-- ./myprog -procs 1 -- -procs 3"), "0 of 1 [-procs] [3]\n");
    assert_eq!(run("MP_NOARGLIST=yes ./myprog -procs 3"), "0 of 1 [-procs] [3]\n");
}

#[test]
fn it_starts_itself_on_pses_options_only_where_those_are_meant() {
    let account = with_program();
    let run = |lines| ordered(&account, lines);
    assert_eq!(run("./myprog x -peers 2 -bind_to_cpu y"), "0 of 2 [x] [y]\n1 of 2 [x] [y]\n");
    assert_eq!(run("PSE_PEERS=2 ./myprog -on localhost"), "0 of 2\n1 of 2\n");
    assert_eq!(run("PSE_PEERS=2 ./myprog -local"), "0 of 1\n");
    assert_eq!(run("./myprog -procs 1 -on x -debug"), "0 of 1 [-on] [x] [-debug]\n");
    let native = r#""$0" run --output ordered -peers 2 -on localhost --label ./myprog -use x"#;
    assert_eq!(run(native), "0: 0 of 2 [-use] [x]\n1: 1 of 2 [-use] [x]\n");
    let warned = account.classic("./myprog -peers 1 -loadserver a,b").finish();
    assert!(warned.text() == "0 of 1\n" && warned.stderr.lines().count() == 1, "{warned:?}");
}

#[test]
fn it_does_not_start_again_under_a_launcher_or_when_nothing_asks_for_poe() {
    let account = with_program();
    let run = |lines| ordered(&account, lines);
    assert_eq!(run("MP_PROCS=2 poe ./myprog"), "0 of 2\n1 of 2\n");
    assert_eq!(run(r#""$0" run ./myprog -procs 3"#), "0 of 1 [-procs] [3]\n");
    assert_eq!(run("OMPI_COMM_WORLD_SIZE=1 ./myprog -procs 3"), "0 of 1 [-procs] [3]\n");
    for task in ["PMIX_RANK=0", "SLURM_STEP_ID=1"] {
        let nested = format!("SLURM_PTY_PORT=1 {task} setsid --wait ./myprog -procs 3");
        assert_eq!(ordered(&account, &nested), "0 of 1 [-procs] [3]\n");
    }
    let plain = account.command("./myprog").arg("wait").start();
    plain.wait_for_output("0 of 1");
    let running = std::fs::read_link(format!("/proc/{}/exe", plain.child.id())).unwrap();
    assert!(running.ends_with("myprog"), "{running:?}");
}

#[test]
fn it_still_starts_itself_after_an_upgrade() {
    let account = Account::new();
    let installed = account.install(binary(), "muster");
    let mut build = account.command("sh");
    build
        .args(["-ec", r#""$(./muster prefix)/bin/mpxlc_r" "$0""#])
        .arg(source("poe/tasks.c"))
        .succeed();
    account.install(binary(), "muster");
    let job = account.command("./a.out").args(["wait", "-procs", "2"]).start();
    job.wait_for_output("1 of 2");
    let launcher = std::fs::read_link(format!("/proc/{}/exe", job.child.id())).unwrap();
    assert_eq!(launcher, installed.canonicalize().unwrap());
}
