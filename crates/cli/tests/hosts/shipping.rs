//! `--ship`, `--ship-dir`, and source files, on hosts that share nothing with the launcher.

use muster_test_hosts::Signal;

use crate::support::{Finished, Hosts, On, Run, mpi_program, source, wait_until};

/// Runs lines of shell on `host1`, in a folder that no other host has.
fn in_private(hosts: &Hosts, lines: &str) -> Finished {
    hosts.host(1).shell(&format!("mkdir -p /tmp/own; cd /tmp/own\n{lines}")).finish()
}

#[track_caller]
fn output_of(hosts: &Hosts, lines: &str) -> String {
    let finished = in_private(hosts, lines);
    assert!(finished.status.success(), "{finished:?}");
    finished.text()
}

/// Prints how many whole millions of bytes `host1` sends during `command`.
fn counting_millions(command: &str) -> String {
    format!(
        "sent() {{ awk '/eth0/ {{ print $10 }}' /proc/net/dev; }}
        before=$(sent); {command}; echo $((($(sent) - before) / 1000000))"
    )
}

#[test]
fn a_shipped_program_runs_where_it_was_missing_and_is_sent_only_once() {
    let hosts = Hosts::new(2);
    let program = mpi_program("launcher/shipped/main.c");
    let lines = format!(
        r#"cp {} p; head -c 2000000 /dev/urandom >>p; "$0" run --hosts host2:2 ./p"#,
        program.display()
    );
    let finished = in_private(&hosts, &lines);
    assert_eq!(finished.code(), Some(127));
    assert!(
        finished.stderr.contains("host2") && finished.stderr.contains("--ship"),
        "{finished:?}"
    );

    let run = counting_millions(r#""$0" run --hosts host2:2 --output 0 --ship ./p"#);
    assert_eq!(output_of(&hosts, &run), "42 on 2 ranks\n2\n");
    assert_eq!(output_of(&hosts, &format!("touch p; {run}")), "42 on 2 ranks\n0\n");
    assert_eq!(in_private(&hosts, r#""$0" run --hosts host2 --ship ./no"#).code(), Some(127));
    hosts.wait_until_idle();
}

#[test]
fn a_source_file_is_sent_with_its_headers_and_compiled_once_for_each_change() {
    let hosts = Hosts::new(2);
    hosts.host(2).write("/tmp/counting-cc", "#!/bin/sh\necho >>/tmp/compiled\nexec cc \"$@\"\n");
    hosts.host(2).shell("chmod +x /tmp/counting-cc").succeed();
    let lines = format!(
        r#"cp -r {}/. .
        run() {{ MUSTER_CC=/tmp/counting-cc "$0" run --hosts host2 "$@" main.c; }}
        run; run --ship-dir parts; sed -i s/42/43/ parts/answer.h; run"#,
        source("launcher/shipped").display()
    );
    assert_eq!(output_of(&hosts, &lines), "42 on 1 ranks\n42 on 1 ranks\n43 on 1 ranks\n");
    assert_eq!(hosts.host(2).read("/tmp/compiled"), "\n\n");

    let finished =
        in_private(&hosts, r#"echo '#error' >parts/all.h; "$0" run --hosts host2 main.c"#);
    assert!(finished.stderr.contains("\nparts/all.h:1:"), "{finished:?}");
    assert!(finished.stderr.ends_with("on host2: main.c did not compile\n"), "{finished:?}");
}

#[test]
fn ranks_work_in_a_copy_of_the_folder_and_what_they_write_comes_back() {
    let hosts = Hosts::with(3, |plan| plan.share_home());
    let lines = r#"
        mkdir -p job/sub; echo in >job/sub/state; head -c 2000000 /dev/urandom >job/big
        echo 'cat sub/state; hostname >sub/state' >job/go; chmod +x job/go
        "$0" run --hosts host2,host3 --ship-dir job job/go
        cat job/sub/state muster-output/1/host?/sub/state; find muster-output -type f | wc -l"#;
    let finished = in_private(&hosts, lines);
    assert_eq!(finished.text(), "in\nin\nin\nhost2\nhost3\n2\n", "{finished:?}");
    assert_eq!(finished.stderr, "muster: the job wrote 2 files (12 B), now in muster-output/1\n");

    let inside = r#"cd job/sub; "$0" run --hosts host2,host3 --ship-dir .. cat state; ls"#;
    assert_eq!(output_of(&hosts, &counting_millions(inside)), "in\nin\nstate\n0\n");
    assert_eq!(hosts.host(2).shell("ls -A ~/.local/share/muster/work-v1").succeed(), "");
}

#[test]
fn a_failed_job_still_returns_its_files_and_a_cut_off_host_keeps_them() {
    let hosts = Hosts::new(2);
    let run = |end: &str| {
        format!(
            r#"mkdir -p /tmp/own; cd /tmp/own; echo >input
            exec "$0" run --hosts host2 --host-timeout 4s --ship-dir . sh -c 'echo 7 >result; {end}'"#
        )
    };
    assert_eq!(hosts.host(1).shell(&run("exit 3")).finish().code(), Some(3));
    assert_eq!(hosts.host(1).read("/tmp/own/muster-output/1/host2/result"), "7\n");

    let running = hosts.host(1).shell(&run("echo ready; sleep 1000")).start();
    running.wait_for_output("ready");
    hosts.host(2).cut();
    let finished = running.finish();
    let (_, folder) = finished.stderr.split_once("on host2 stays in ").expect(&finished.stderr);
    wait_until("only the result is left", || {
        hosts.host(2).shell(&format!("ls -A {folder}")).succeed() == "result\n"
    });
}

#[test]
fn a_missing_library_or_an_old_glibc_is_named_with_its_host() {
    let hosts = Hosts::new(2);
    let build = r#"
        mkdir lib; echo 'int f(void) { return 0; }' | cc -xc -shared -fPIC -o lib/librare.so -
        echo 'int f(void); int main(void) { return f(); }' | cc -xc -o needy - -Llib -lrare
        echo 'int main(void) {}' | cc -xc -o modern -; sed -i 's/GLIBC_2\.[0-9][0-9]/GLIBC_9.99/' modern"#;
    output_of(&hosts, build);
    for (program, expected) in [
        ("needy", r#"on host2: "needy" needs librare.so, which the host lacks"#),
        ("modern", r#"on host2: "modern" needs GLIBC_9.99, and the host's /"#),
    ] {
        let finished = in_private(&hosts, &format!(r#""$0" run --hosts host2 --ship ./{program}"#));
        assert!(finished.code() == Some(127) && finished.stderr.contains(expected), "{finished:?}");
    }
    output_of(&hosts, r#"LD_LIBRARY_PATH=lib "$0" run --hosts host2 --ship-dir . ./needy"#);
}

#[test]
fn the_next_job_sweeps_what_a_crash_left_but_neither_results_nor_a_running_jobs_copy() {
    let hosts = Hosts::new(2);
    let start = || {
        let lines = r#"mkdir -p /tmp/own; cd /tmp/own; echo >input
            exec "$0" run --hosts host2 --ship-dir . sh -c 'echo >result; echo ready; sleep 1000'"#;
        let running = hosts.host(1).shell(lines).start();
        running.wait_for_output("ready");
        running
    };
    let files = || {
        hosts
            .host(2)
            .shell("cd ~/.local/share/muster/work-v1; ls */ | grep -v / | sort | xargs")
            .succeed()
    };
    let crashed = start();
    for signal in [Signal::STOP, Signal::KILL] {
        hosts.host(2).processes().iter().for_each(|process| process.signal(signal));
    }
    assert_eq!(crashed.finish().code(), Some(125));
    assert_eq!(files(), "input result\n");

    let _running = [start(), start()];
    assert_eq!(files(), "input input result result result\n");
}

#[test]
fn an_argument_may_name_a_file_in_the_shipped_folder_as_the_shell_sees_it() {
    let hosts = Hosts::new(2);
    let lines = r#"
        mkdir -p job/data; echo in >job/data/in; echo >other; echo >job/other
        "$0" run --hosts host2 --ship-dir job/data sh -c 'cp ./job/data/in job/data/out; find . -type f' | sort
        cat muster-output/1/host2/job/data/out"#;
    assert_eq!(output_of(&hosts, lines), "./job/data/in\n./job/data/out\nin\n");
}
