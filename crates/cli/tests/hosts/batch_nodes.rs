//! Batch jobs on several nodes: what runs inside them, and what becomes of them when a node fails.

use std::fs;

use muster_test_hosts::Host;

use crate::support::{Daemons, Finished, Hosts, On, Run, mpi_program, peer, wait_until};

/// `placed LAUNCHER...` prints a letter for each rank: `a` for the job's first node, and so on.
const PLACED: &str = r#"
letters() {
    awk 'BEGIN { while (getline name < ENVIRON["LOADL_HOSTFILE"]) if (!(name in of)) of[name] = ++count }
         { printf "%s", $1 in of ? sprintf("%c", 96 + of[$1]) : $1 } END { print "" }'
}
placed() {
    "$@" sh -c 'echo ${OMPI_COMM_WORLD_RANK:-${MUSTER_RANK:-$PMI_RANK}} $(hostname)' |
        sort -n | cut -d' ' -f2 | letters
}
last=$(sort -u "$LOADL_HOSTFILE" | grep -vx $(hostname) | tail -1)
"#;

/// The manager's host is left out, so it shows if a rank strays.
const ELSEWHERE: &str = r#"requirements = (Machine != "host1")"#;

/// Queues a parallel job with these keywords, parted by semicolons.
#[track_caller]
fn submit(hosts: &Hosts, keywords: &str, script: &str) {
    let lines = ["job_type = parallel", "output = $(jobid).out", "error = $(jobid).err"];
    let lines = lines.into_iter().chain(keywords.split("; ")).chain(["queue"]);
    let head = String::from_iter(lines.map(|line| format!("# @ {line}\n")));
    fs::write(hosts.shared().join("job.cmd"), format!("#!/bin/sh\n{head}{PLACED}{script}\n"))
        .unwrap();
    hosts.muster(&["submit", "job.cmd"]).succeed();
}

fn read(hosts: &Hosts, file: &str) -> String {
    fs::read_to_string(hosts.shared().join(file)).unwrap_or_default()
}

fn end_of(hosts: &Hosts, job: u32) -> Finished {
    hosts.muster(&["wait", &job.to_string()]).finish()
}

#[track_caller]
fn assert_prints(hosts: &Hosts, job: u32, expected: &str) {
    let end = end_of(hosts, job);
    let errors = read(hosts, &format!("{job}.err"));
    assert_eq!(read(hosts, &format!("{job}.out")), expected, "job {job}: {errors}");
    assert!(end.status.success(), "{end:?} {errors}");
}

/// Runs a job whose lines must each print what stands beside them, and log in nowhere.
#[track_caller]
fn assert_lines(hosts: &Hosts, keywords: &str, lines: &[(&str, &str)]) {
    let logins = || hosts.all().iter().map(|host| host.logins().len()).sum::<usize>();
    let earlier = logins();
    let script = lines.iter().enumerate().map(|(at, it)| format!("printf '{at}: '; {}\n", it.0));
    let expected = lines.iter().enumerate().map(|(at, it)| format!("{at}: {}\n", it.1));
    submit(hosts, keywords, &String::from_iter(script));
    assert_prints(hosts, 1, &String::from_iter(expected));
    assert_eq!(logins(), earlier);
}

#[test]
fn musters_launchers_keep_to_the_jobs_nodes_and_order() {
    let hosts = Hosts::with_pool(3, 2);
    hosts.install(&mpi_program("judges/exchange.c"));
    fs::write(hosts.shared().join("host.list"), "host1\n").unwrap();
    let refusal = "2>&1 | grep -o 'host1 is not a node of this job'";
    let lines = [
        ("placed muster run", "aba"),
        ("placed muster run -n 2", "ab"),
        ("placed muster run -n 6", "aaaabb"),
        ("placed muster run --per-node 1", "ab"),
        ("placed muster run --hosts $last:2", "bb"),
        ("placed muster run --exclude $(hostname)", "b"),
        ("placed poe", "aba"),
        ("MP_NODES=2 MP_TASKS_PER_NODE=2 placed poe", "aabb"),
        // As an administrator's link at /usr/bin/poe would be.
        ("ln -s $(readlink $(command -v muster)) /tmp/poe; placed /tmp/poe", "aba"),
        ("placed $(muster prefix)/bin/mpiexec", "aba"),
        ("placed $(muster prefix)/bin/mpiexec -n 2 -host $last", "bb"),
        ("muster run ./exchange | cut -c1-13", "3 ranks agree"),
        ("(muster run true & muster run true && wait $!); echo $?", "0"),
        ("muster run -n 2 sh -c '/proc/$PPID/exe run hostname' | sort -u | wc -l", "2"),
        ("echo data > /tmp/in; muster cp /tmp/in >&2; muster-rsh $last cat /tmp/in", "data"),
        ("echo $(echo in | muster-rsh $last 'cat; exit 7'; echo $?)", "in 7"),
        (&format!("muster run --hosts host1 true {refusal}"), "host1 is not a node of this job"),
        (&format!("poe true -hostfile host.list {refusal}"), "host1 is not a node of this job"),
    ];
    assert_lines(&hosts, &format!("task_geometry = {{(0,2)(1)}}; {ELSEWHERE}"), &lines);
}

#[test]
fn mpichs_and_open_mpis_own_launchers_keep_to_the_jobs_nodes() {
    let hosts = Hosts::with_pool(3, 2);
    hosts.install(&mpi_program("judges/exchange.c"));
    let own = |name| peer(name).join("bin/mpiexec").display().to_string();
    let lines = [
        ("placed mpiexec.mpich", "aab"),
        (&format!("placed {}", own("mpich")), "aab"),
        ("placed mpiexec.openmpi --allow-run-as-root", "aab"),
        (&format!("placed {} --allow-run-as-root", own("openmpi")), "aab"),
        (
            "cp $(muster prefix)/lib/libmpi.so.12 .; \
             LD_LIBRARY_PATH=$PWD mpiexec.mpich ./exchange | cut -c1-13",
            "3 ranks agree",
        ),
    ];
    assert_lines(&hosts, &format!("node = 2; total_tasks = 3; {ELSEWHERE}"), &lines);
}

#[test]
fn a_program_that_starts_itself_and_a_submitted_command_get_all_tasks() {
    let hosts = Hosts::with_pool(2, 2);
    let source = "#include <stdio.h>\nint main(void) { puts(\"task\"); }\n";
    fs::write(hosts.shared().join("task.c"), source).unwrap();
    hosts.classic("mpcc task.c -o task").succeed();
    submit(&hosts, "node = 2; total_tasks = 3", "./task");
    assert_prints(&hosts, 1, "task\ntask\ntask\n");

    hosts.muster(&["submit", "-n", "4", "--", "sh", "-c", "hostname >> ran"]).succeed();
    assert!(end_of(&hosts, 2).status.success());
    assert_eq!(["host1", "host2"].map(|name| read(&hosts, "ran").matches(name).count()), [2, 2]);
}

#[test]
fn a_job_files_keywords_lay_its_tasks_out() {
    let hosts = Hosts::with_pool(3, 3);
    let layouts = [
        ("node = 2,5; tasks_per_node = 2", "aabbcc"),
        ("node = 3; total_tasks = 4", "aabc"),
        ("blocking = 2; total_tasks = 5", "aabbc"),
        ("task_geometry = {(0,3)(1)(2,4)}", "abcac"),
        ("node = 1; tasks_per_node = 2", "aa"),
    ];
    for ((keywords, expected), job) in layouts.into_iter().zip(1..) {
        submit(&hosts, keywords, "placed poe");
        assert_prints(&hosts, job, &format!("{expected}\n"));
    }

    let script = "sort $LOADL_HOSTFILE; until [ -e released ]; do sleep 0.02; done";
    submit(&hosts, &format!("node = 2; node_usage = not_shared; {ELSEWHERE}"), script);
    wait_until("it runs", || read(&hosts, "6.out") == "host2\nhost3\n");
    submit(&hosts, "node = 1,3", "poe hostname");
    assert_prints(&hosts, 7, "host1\n");
    hosts.release();
    assert_prints(&hosts, 6, "host2\nhost3\n");
}

#[test]
fn in_a_shared_pool_a_jobs_runs_are_its_users_on_every_node() {
    let hosts = Hosts::with_users(2);
    hosts.host(1).shell("muster up --shared --hosts host1:1,host2:1").succeed();
    let lines = r#"
        cd /tmp
        printf '%s\n' '#!/bin/sh' '# @ job_type = parallel' '# @ node = 2' '# @ queue' \
            '(poe id -u; mpiexec.mpich id -u) | sort > /tmp/ids' > job.cmd
        muster submit job.cmd >&2
        muster wait 1"#;
    hosts.host(1).shell_as("alice", lines).succeed();
    let ids = hosts.all().iter().find_map(|host| fs::read_to_string(host.path("/tmp/ids")).ok());
    assert_eq!(ids.unwrap(), "2001\n2001\n2002\n2002\n");
}

/// Notes its second node in `ID.starts`, and then waits, unless it has started before.
const LASTING: &str = r#"
[ -e $MUSTER_JOB_ID.starts ] && exec echo again
poe sh -c '[ $MP_CHILD = 0 ] || hostname > $MUSTER_JOB_ID.starts; setsid sleep 600 & exec sleep 600'
"#;

fn second_node(hosts: &Hosts, job: u32) -> &Host {
    let noted = || read(hosts, &format!("{job}.starts"));
    wait_until("the job runs", || noted().ends_with('\n'));
    hosts.all().iter().find(|host| host.name() == noted().trim()).unwrap()
}

#[track_caller]
fn await_no_trace_of_jobs(hosts: &Hosts) {
    let is_clean = |host: &Host| {
        let mut files = fs::read_dir(host.path("/tmp")).unwrap().flatten();
        host.processes().iter().all(|it| ["muster-manager", "muster-node"].contains(&&*it.name))
            && !files.any(|it| it.file_name().to_string_lossy().starts_with("muster-job"))
    };
    wait_until("nothing is left of the jobs", || hosts.all().iter().all(is_clean));
    hosts.await_listed("nodes", "slots_used", "0 0");
}

#[test]
fn a_job_that_loses_its_second_node_runs_again_only_if_it_may() {
    let hosts = Hosts::with_pool(2, 1);
    submit(&hosts, "node = 2; restart = yes", LASTING);
    second_node(&hosts, 1).kill_daemon("warden");
    assert_prints(&hosts, 1, "again\n");

    submit(&hosts, "node = 2; restart = no", LASTING);
    let second = second_node(&hosts, 2);
    second.kill_daemon("warden");
    let end = end_of(&hosts, 2);
    let says_why = end.stderr.contains("lost") && end.stderr.contains(&second.name());
    assert!(!end.status.success() && says_why && read(&hosts, "2.out").is_empty(), "{end:?}");
    await_no_trace_of_jobs(&hosts);
}

#[test]
fn a_cancelled_job_leaves_nothing_on_any_node() {
    let hosts = Hosts::with_pool(2, 1);
    submit(&hosts, "node = 2", &format!("muster-rsh $last 'sleep 600' &{LASTING}"));
    second_node(&hosts, 1);
    hosts.muster(&["cancel", "1"]).succeed();
    let end = end_of(&hosts, 1);
    assert!(end.code() == Some(143) && end.stderr.contains("killed by"), "{end:?}");
    await_no_trace_of_jobs(&hosts);
}

#[test]
fn a_job_whose_node_is_cut_off_goes_on_and_runs_only_once() {
    let hosts = Hosts::with_pool(3, 1);
    hosts.define("report_period = '1s'");
    let script = "hostname >> starts; until [ -e released ]; do sleep 0.02; done\n\
                  muster run echo done; exit 7";
    submit(&hosts, &format!("restart = yes; {ELSEWHERE}"), script);
    wait_until("it runs", || read(&hosts, "starts").ends_with('\n'));
    let starts = read(&hosts, "starts");
    let node = hosts.all().iter().find(|host| host.name() == starts.trim()).unwrap();
    node.cut();
    let states = if node.name() == "host2" { "up down up" } else { "up up down" };
    hosts.await_listed("nodes", "state", states);
    hosts.release();
    wait_until("it has ended", || node.daemon("warden").is_none());
    node.restore();
    assert_eq!(end_of(&hosts, 1).code(), Some(7));
    assert_eq!((read(&hosts, "starts"), read(&hosts, "1.out")), (starts, "done\n".into()));
}
