//! Batch jobs handed to a real Slurm.

use std::process::Command;

use serde_json::Value;

use crate::support::{Run, Slurm, wait_until};

const STEPS: &str = r#"#!/bin/sh
# @ output = $(step_name).$(jobid).out
# @ step_name = fetch.data
# @ queue
# @ step_name = solve
# @ dependency = fetch.data == 0
# @ queue
# @ step_name = retry
# @ dependency = fetch.data == 4 || solve == CC_REMOVED
# @ queue
# @ step_name = rescue
# @ dependency = fetch.data == 3 && solve == CC_NOTRUN && retry == CC_NOTRUN
# @ queue
echo "$LOADL_STEP_ID"
[ "$LOADL_STEP_NAME" != fetch.data ] || exit 3
"#;

const STEPS_ENDS: &str = "1.0 failed 3, 1.1 not-run 125, 1.2 not-run 125, 1.3 finished 0";

/// Lines of shell on the login node, with muster's files where the nodes see them.
fn login(slurm: &Slurm, lines: &str) -> Command {
    let mut command = slurm.shell(lines);
    command.env("MUSTER_HOME", slurm.shared().join("home")).env("MUSTER_SUBMIT_TO", "slurm");
    command
}

fn write(slurm: &Slurm, name: &str, text: &str) {
    let path = slurm.shared().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

fn read(slurm: &Slurm, name: &str) -> Option<String> {
    std::fs::read_to_string(slurm.shared().join(name)).ok()
}

/// The id, the state and any exit status of each task in a listing's JSON.
fn states(mut listing: Command) -> String {
    let listing: Value = serde_json::from_str(&listing.succeed()).unwrap();
    let tasks = listing["jobs"].as_array().unwrap();
    let row = |task: &Value| format!("{} {} {}", task["id"], task["state"], task["exit_status"]);
    let mut rows = Vec::from_iter(tasks.iter().map(row));
    rows.sort();
    rows.join(", ").replace('"', "").replace(" null", "")
}

#[test]
fn steps_follow_their_dependencies_and_their_ends_outlast_slurms_memory() {
    let slurm = Slurm::new(1);
    write(&slurm, "steps.cmd", STEPS);
    assert_eq!(login(&slurm, "muster submit steps.cmd").succeed(), "1\n");
    assert!(slurm.host(1).processes().iter().all(|process| !process.name.starts_with("muster")));

    // No muster looks on until Slurm has forgotten the job.
    wait_until("all have ended", || slurm.shell("squeue --noheader").succeed().is_empty());
    slurm.shell("scontrol shutdown slurmctld").succeed();
    wait_until("the controller is gone", || {
        slurm.host(1).processes().iter().all(|process| process.name != "slurmctld")
    });
    assert_eq!(
        slurm.shell("cd /tmp; /usr/sbin/slurmctld -c; squeue --noheader --states=all").succeed(),
        ""
    );

    assert_eq!(login(&slurm, "muster wait 1").finish().code(), Some(3));
    assert_eq!(states(login(&slurm, "muster history --json")), STEPS_ENDS);
    let outputs = ["solve", "retry", "rescue"].map(|step| read(&slurm, &format!("{step}.1.out")));
    assert_eq!(outputs, [None, None, Some("host1.1.3\n".into())]);
}

#[test]
fn dependencies_work_where_the_nodes_do_not_see_the_home_folder() {
    let slurm = Slurm::new(1);
    write(&slurm, "steps.cmd", STEPS);
    let finished = slurm.shell("muster submit --to slurm --wait steps.cmd").finish();
    assert_eq!(finished.code(), Some(3), "{finished:?}");
    assert_eq!(states(slurm.shell("muster history --to slurm --json")), STEPS_ENDS);
}

#[test]
fn a_job_gets_its_layout_its_limits_and_its_words_as_text() {
    let slurm = Slurm::new(2);
    write(
        &slurm,
        "home/config/settings.toml",
        "submit_to = 'slurm'\n[slurm]\nclasses.short = 'all'\naccounts.old = 'new'",
    );
    let file = r#"# @ job_type = parallel
# @ class = short
# @ account_no = old
# @ node = 2
# @ total_tasks = 7
# @ requirements = (Arch == "R6000") && (OpSys == "AIX43")
# @ environment = RUN = run$(jobid); $KEPT
# @ stack_limit = 16mb, 4mb
# @ wall_clock_limit = 10:00, 1
# @ output = out
# @ queue
#SBATCH --comment="two words"
trap 'echo warned; exit 9' XCPU
echo "$LOADL_PROCESSOR_LIST|$RUN|$KEPT|$DROPPED|$1|$(ulimit -s)"
squeue --noheader --jobs=$SLURM_JOB_ID --format='%P|%a|%l|%k'
sleep 600 & wait
"#;
    write(&slurm, "job.cmd", file);
    let mut submit = login(&slurm, r#"muster submit --wait job.cmd "$KEPT""#);
    submit
        .env("KEPT", "it's $(false)\r\n`false`")
        .env("DROPPED", "x")
        .env_remove("MUSTER_SUBMIT_TO");
    let finished = submit.finish();
    assert_eq!(finished.code(), Some(9), "{finished:?}");
    let warnings = Vec::from_iter(finished.stderr.lines().filter(|it| it.starts_with("warning")));
    assert!(
        matches!(warnings[..], [it] if it.contains("Arch") && it.contains("OpSys")),
        "{warnings:?}"
    );
    let expected = "host2 host2 host2 host2 host3 host3 host3|run1|it's $(false)\r\n`false`||\
                    it's $(false)\r\n`false`|4096\nall|new|10:00|two words\n";
    let output = read(&slurm, "out").unwrap();
    assert!(output.starts_with(expected) && output.ends_with("warned\n"), "{output}");
    slurm.wait_until_no_job_is_left();
}

#[test]
fn jobs_are_held_released_and_cancelled_and_a_refused_one_leaves_nothing() {
    let slurm = Slurm::new(1);
    let queue = || states(login(&slurm, "muster queue --json"));
    write(&slurm, "bad.cmd", "# @ queue\n# @ class = alll\n# @ queue\ntouch ran\n");
    let refused = login(&slurm, "muster submit bad.cmd").finish();
    assert!(
        refused.stderr.contains("bad.cmd:2") && refused.stderr.contains("mean all?"),
        "{refused:?}"
    );
    assert_eq!((queue(), read(&slurm, "ran")), (String::new(), None));

    let lines =
        "muster submit --hold --array 0,5 -- sh -c 'echo $MUSTER_JOB_ID; exit $MUSTER_ARRAY_INDEX'";
    let array = login(&slurm, lines).succeed().trim().to_owned();
    assert_eq!(queue(), format!("{array}_0 held, {array}_5 held"));
    assert!(login(&slurm, &format!("muster why {array}")).succeed().contains("is held"));

    let file = "# @ step_name = a\n# @ queue\n# @ dependency = a == CC_REMOVED\n# @ queue\n\
                touch ran$LOADL_STEP_NUMBER; [ $LOADL_STEP_NAME != a ] || sleep 600\n";
    write(&slurm, "long.cmd", file);
    let job = login(&slurm, "muster submit long.cmd").succeed().trim().to_owned();
    wait_until("its first step runs", || read(&slurm, "ran0").is_some());
    assert!(queue().ends_with(&format!("{job}.0 running, {job}.1 blocked")), "{}", queue());
    let refused = login(&slurm, &format!("muster hold {job}.0")).finish();
    assert!(refused.stderr.contains("runs already"), "{refused:?}");
    let lines = format!("muster release {array}_0; muster wait {array}_0; muster release {array}");
    login(&slurm, &format!("set -e; {lines}")).succeed();
    let lines = format!("muster cancel {job}.0; muster wait {job}.1");
    login(&slurm, &lines).succeed();
    assert!(read(&slurm, "ran1").is_some());
    assert_eq!(login(&slurm, &format!("muster wait {array}")).finish().code(), Some(5));
    let output = read(&slurm, &format!("home/data/slurm/test/{array}/0_5.log"));
    assert_eq!(output, Some(format!("{array}_5\n")));
    assert_eq!(queue(), "");
    slurm.wait_until_no_job_is_left();
}

#[test]
fn poe_and_a_parallel_command_run_on_the_allocation() {
    let slurm = Slurm::new(2);
    let file = "# @ job_type = parallel\n# @ node = 2\n# @ tasks_per_node = 1\n# @ output = poe.out\n\
                # @ queue\npoe hostname -stdoutmode ordered\n";
    write(&slurm, "poe.cmd", file);
    let lines =
        "muster wait $(muster submit poe.cmd) $(muster submit -n 2 --output run.out -- echo ran)";
    login(&slurm, lines).succeed();
    assert_eq!(read(&slurm, "poe.out").unwrap(), "host2\nhost3\n");
    assert_eq!(read(&slurm, "run.out").unwrap(), "ran\nran\n");
}
