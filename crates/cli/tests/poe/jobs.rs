//! `poe PROGRAM`.

use crate::support::{Account, Run};
use crate::{ordered, with_program};

#[test]
fn tasks_get_their_numbers_the_input_and_poes_labels() {
    let account = Account::new();
    account.script("task", r#"echo "$MP_CHILD of $MP_PROCS, $MP_LABELIO: $* $(cat)""#);
    let run =
        |flags| ordered(&account, &format!("echo in | poe -procs 2 task a {flags} -labelio yes b"));
    assert_eq!(run(""), "   0:0 of 2, yes: a b in\n   1:1 of 2, yes: a b in\n");
    assert_eq!(run("-stdinmode 1"), "   0:0 of 2, yes: a b \n   1:1 of 2, yes: a b in\n");
    assert_eq!(run("-stdinmode none -stdoutmode 1"), "   1:1 of 2, yes: a b \n");
    let nested = r#"poe "$0" run sh -c 'echo "${MP_CHILD-none}"'"#;
    assert_eq!(ordered(&account, nested), "none\n");
}

#[test]
fn a_variable_gives_the_number_of_tasks() {
    let printed = ordered(&Account::new(), "export MP_PROCS=64; poe printenv MP_CHILD");
    assert!(printed.lines().eq((0..64).map(|task| task.to_string())), "{printed}");
}

#[test]
fn settings_for_the_sp_run_here_and_the_info_level_says_what_is_told() {
    let account = with_program();
    let sp =
        "export MP_RESD=YES MP_HOSTFILE=NULL MP_EUILIB=us MP_EUIDEVICE=css0; echo '?' > host.list";
    let run = |settings| account.classic(&format!("{sp}; {settings} ./myprog")).finish();
    let small = run("MP_PROCS=4 MP_RMPOOL=0");
    assert!(small.text().contains("3 of 4"), "{small:?}");
    assert_eq!(small.stderr, "warning: MP_RMPOOL=0 has no effect: the job does not go to a pool\n");
    let large = run("MP_NODES=4 MP_TASKS_PER_NODE=4 MP_RMPOOL=2 MP_INFOLEVEL=0");
    assert!(large.text().contains("15 of 16") && large.stderr.is_empty(), "{large:?}");
    let told = run("MP_INFOLEVEL=3 MP_LABELIO=yes MP_ADAPTER_USE=dedicated");
    assert_eq!(told.text(), "   0:0 of 1\n");
    for part in ["MP_ADAPTER_USE=dedicated has no effect", "no adapter css0", "task 0 runs on"] {
        assert!(told.stderr.contains(part), "{told:?}");
    }
}

#[test]
fn a_slip_is_named_and_gives_status_one() {
    let account = Account::new();
    for (line, part) in [
        ("MP_CPU_USE=all poe true", "MP_CPU_USE cannot be \"all\"; it takes unique, multiple"),
        ("poe true -procs 2 -stdoutmode 2", "the last task is 1"),
        ("poe true -peers 2 -use a,b", "no pool is up"),
        ("poe -n 2 true", "poe has no flag -n"),
        ("poe true -hfile absent", "cannot read the host list absent"),
        (
            "echo localhost > one; poe true -hfile one -procs 2",
            "host list one: 2 tasks need a line each",
        ),
        ("poe true -euidevice absent7", "no address in the network absent7"),
        ("poe ./absent", "no such file"),
        ("poe", "no program is named"),
        ("echo 'mcp a b; true' | poe", "give it a line of its own"),
        ("printf 'true\\nmcp a b' | poe -procs 2 -pgmmodel mpmd", "the same line"),
        ("mpcc -qalign=packed a.c", "-qalign=packed cannot be followed"),
        ("mcpscat -x a b", "usage: mcpscat"),
    ] {
        let finished = account.classic(line).finish();
        assert!(finished.code() == Some(1) && finished.stderr.contains(part), "{finished:?}");
    }
}

#[test]
fn a_middling_status_stops_no_task_and_the_largest_counts() {
    let account = with_program();
    // The last task goes on only once the first has gone. Had that ended the job, its status would count.
    let lines = r#"[ "$MP_CHILD" = 1 ] || { echo $$ > "pid.$1"; exit "$1"; }
        until [ -s "pid.$1" ] && ! kill -0 "$(cat "pid.$1")" 2> /dev/null; do sleep 0.01; done
        $2; echo done; exit 9"#;
    account.script("task", lines);
    let outcome = |command| {
        let finished = account.classic(&format!("poe -procs 2 {command}")).finish();
        (finished.code().unwrap(), finished.text().contains("done"))
    };
    assert_eq!(
        ["task 3 true", "task 1 'sleep 1000'", "task 200 'sleep 1000'"].map(outcome),
        [(9, true), (1, false), (200, false)]
    );
    assert_eq!(outcome("sh -c 'kill -USR1 $$'"), (138, false));
    assert_eq!(outcome("./myprog abort"), (44, false));
    assert_eq!(outcome("sh -c '[ $MP_CHILD = 0 ] || exit 7; exec ./myprog'"), (7, false));
}

#[test]
fn scripts_choose_the_folder_and_add_to_the_report() {
    let account = Account::new();
    account.script("where", "echo /usr");
    let lines = "ulimit -Sc \"$(ulimit -Hc)\"; MP_REMOTEDIR=where poe sh -c 'pwd; ulimit -c' -coredir none -printenv ./where";
    let report = "MP_PROCS=1\nMP_COREDIR=none\nMP_PRINTENV=./where\nMP_REMOTEDIR=where\n/usr\n";
    assert_eq!(account.classic(lines).succeed(), format!("{report}/usr\n0\n"));
}

#[test]
fn help_counts_only_straight_after_poe() {
    let account = Account::new();
    assert!(ordered(&account, "poe -h").contains("-hostfile -hfile MP_HOSTFILE"));
    assert_eq!(ordered(&account, "poe echo -h"), "-h\n");
}
