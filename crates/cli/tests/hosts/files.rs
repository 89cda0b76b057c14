//! `muster cp`, `scatter` and `gather`.

use muster_test_hosts::{Host, Signal, process_behind};
use serde_json::{Value, json};

use crate::support::{Hosts, On, Run, Running, wait_until};

/// Each entry's kind, mode, time, link and checksum.
const DESCRIBE: &str =
    "find . -printf '%p %y %m %T@ %l\\n' | sort; find . -type f -exec cksum {} + | sort";

fn names_in(host: &Host, folder: &str) -> String {
    host.shell(&format!("cd {folder}; find . -mindepth 1 -printf '%P\\n' | sort | xargs")).succeed()
}

#[test]
fn a_folder_goes_down_a_chain_of_hosts_and_comes_back_the_same() {
    let hosts = Hosts::new(4);
    let lines = r#"
        export MUSTER_FAN_OUT=1
        mkdir -p /tmp/work/data/empty /tmp/work/data/locked; cd /tmp/work/data
        head -c 3000000 /dev/urandom >"$(printf 'caf\351\nau lait')"
        echo 'echo hi' >locked/tool; chmod 750 locked/tool; touch -d 1999-01-01 locked/tool
        ln -s ../nowhere link; chmod 555 locked; cd ..
        "$0" cp --hosts 'host[2-4]' data
        "$0" gather --hosts host2,host4 data back"#;
    assert_eq!(
        hosts.host(1).shell(lines).succeed(),
        "copied 3 files (2.86 MiB) to each of 3 hosts\ncopied 6 files (5.72 MiB) from 2 hosts\n"
    );
    let describe = |host, folder: &str| {
        hosts.host(host).shell(&format!("cd /tmp/work/{folder}; {DESCRIBE}")).succeed()
    };
    for (host, folder) in [(2, "data"), (3, "data"), (4, "data"), (1, "back/host4/data")] {
        assert_eq!(describe(host, folder), describe(1, "data"));
    }
    hosts.wait_until_idle();
}

#[test]
fn a_file_for_many_hosts_crosses_each_link_once() {
    let hosts = Hosts::new(4);
    let lines = r#"
        export MUSTER_FAN_OUT=1
        sent() { awk '/eth0/ { print $10 }' /proc/net/dev; }
        head -c 8000000 /dev/urandom >/tmp/big; touch /tmp/small
        "$0" cp --hosts 'host[2-4]' /tmp/small >&2
        before=$(sent)
        "$0" cp --hosts 'host[2-4]' /tmp/big >&2
        echo $((($(sent) - before) / 8000000))"#;
    assert_eq!(hosts.host(1).shell(lines).succeed(), "1\n");
    hosts.host(4).shell("test $(wc -c </tmp/big) = 8000000").succeed();
}

#[test]
fn scatter_deals_files_out_and_gather_merges_them() {
    let hosts = Hosts::new(3);
    let lines = r#"
        mkdir /tmp/in; cd /tmp; for n in 1 2 3 4; do echo $n >in/$n.txt; done
        "$0" scatter --hosts 'host[1-3]' in '~/part'
        "$0" gather --hosts 'host[1-3]' --merge '~/part/*.txt' out
        diff -r in out"#;
    hosts.host(1).shell(lines).succeed();
    let shares = [1, 2, 3].map(|host| names_in(hosts.host(host), "~/part"));
    assert_eq!(shares, ["1.txt 4.txt\n", "2.txt\n", "3.txt\n"]);

    let lines = r#""$0" scatter --hosts 'host[1-3]' -r /tmp/in/1.txt /tmp/in/2.txt '~/few'"#;
    assert_eq!(hosts.host(1).shell(lines).succeed(), "copied 1 file (2 B) to each of 2 hosts\n");
}

#[test]
fn hosts_that_share_a_folder_neither_write_it_twice_nor_touch_the_source() {
    let hosts = Hosts::new(3);
    let lines = r#"
        echo 1 >/tmp/f; mkdir data; echo 2 >data/g; ln data/g hard
        "$0" cp --hosts host2,host3 /tmp/f .
        "$0" cp --hosts 'host[1-3]' data
        test data/g -ef hard"#;
    assert_eq!(
        hosts.host(1).shell(lines).succeed(),
        "copied 1 file (2 B) to each of 2 hosts; 1 sees another host's copy\n\
         copied nothing; 3 see the source itself\n"
    );
    assert_eq!(names_in(hosts.host(2), "."), "data data/g f hard\n");
}

#[test]
fn each_failing_host_is_named_with_its_reason_and_the_others_are_served() {
    let hosts = Hosts::new(4);
    hosts.host(2).administer("mkdir /tmp/to && mount -t tmpfs -o size=64k,mode=777 tmpfs /tmp/to");
    hosts.host(2).shell("echo old >/tmp/to/f").succeed();
    hosts.host(3).shell("mkdir -p /tmp/to/f").succeed();
    let copy = |flags| {
        let lines = format!(
            r#"head -c 1000000 /dev/urandom >f; "$0" cp {flags} --hosts 'host[2-4],x@host4' f /tmp/to"#
        );
        hosts.host(1).shell(&lines).finish()
    };
    let finished = copy("");
    assert_eq!(finished.code(), Some(125));
    assert_eq!(finished.text(), "copied 1 file (976.56 KiB) to 1 host; 3 failed\n");
    for expected in [
        "error: on host2: /tmp/to/f: cannot write it: No space left on device\n",
        "error: on host3: /tmp/to/f: cannot write it: a folder is in its place; move that away\n",
        "x@host4",
    ] {
        assert!(finished.stderr.contains(expected), "{finished:?}");
    }
    assert_eq!(hosts.host(2).shell("cd /tmp/to; ls -A; cat f").succeed(), "f\nold\n");

    let report: Value = serde_json::from_slice(&copy("--json").stdout).unwrap();
    let served = json!({
        "host": "host4", "ok": true, "files": 1, "bytes": 1_000_000,
        "written_by": null, "shares_source": false, "skipped": [], "errors": [],
    });
    assert_eq!((&report["ok"], &report["hosts"][2]), (&json!(false), &served));
    assert!(report["hosts"][3]["errors"][0].as_str().unwrap().contains("x@host4"));
    hosts.host(4).shell("cmp f /tmp/to/f").succeed();
}

/// Starts a transfer too long to finish, and returns once `receiver` is writing into `/tmp/to`.
fn start_endless(hosts: &Hosts, arguments: &[&str], receiver: usize) -> Running {
    for host in [1, 2] {
        let lines = "mkdir -p /tmp/to; echo old >/tmp/to/f; truncate -s 100G /tmp/f";
        hosts.host(host).shell(lines).succeed();
    }
    let running = hosts.muster(arguments).start();
    wait_until("a file is being written", || {
        let open = hosts.host(receiver).shell("ls -l /proc/[0-9]*/fd").finish();
        open.text().contains("/tmp/to/#")
    });
    running
}

#[test]
fn an_interrupted_transfer_leaves_the_old_file_and_nothing_else() {
    let hosts = Hosts::new(2);
    let copy = ["cp", "--hosts", "host2", "/tmp/f", "/tmp/to"];
    let gather = ["gather", "--merge", "--hosts", "host2", "/tmp/f", "/tmp/to"];
    for (arguments, receiver, signal) in
        [(&copy[..], 2, Signal::KILL), (&copy, 2, Signal::TERM), (&gather, 1, Signal::TERM)]
    {
        let running = start_endless(&hosts, arguments, receiver);
        process_behind(&running.child).signal(signal);
        assert!(!running.finish().status.success());
        hosts.wait_until_idle();
        assert_eq!(hosts.host(receiver).shell("cd /tmp/to; ls -A; cat f").succeed(), "f\nold\n");
    }
}

#[test]
fn a_host_that_is_cut_off_during_a_copy_is_named() {
    let hosts = Hosts::new(2);
    let arguments = ["cp", "--host-timeout", "4s", "--hosts", "host2", "/tmp/f", "/tmp/to"];
    let running = start_endless(&hosts, &arguments, 2);
    hosts.host(2).cut();
    let finished = running.finish();
    assert!(finished.code() == Some(125) && finished.stderr.contains("host2"), "{finished:?}");
    assert_eq!(hosts.host(2).shell("cd /tmp/to; ls -A; cat f").succeed(), "f\nold\n");
}

#[test]
fn a_target_in_the_style_of_scp_is_refused() {
    let hosts = Hosts::new(1);
    let finished = hosts.muster(&["cp", "--hosts", "host1", "/etc/hosts", "host1:/tmp"]).finish();
    assert!(finished.stderr.contains("seems to name a host"), "{finished:?}");
    assert_eq!(names_in(hosts.host(1), "."), "\n");
}

#[test]
fn the_progress_bar_is_for_terminals_alone() {
    let hosts = Hosts::new(2);
    let lines = r#"
        head -c 1000000 /dev/urandom >f
        "$0" cp --hosts host2 f /tmp
        TERM=xterm script -qec "stty cols 100; $0 cp --hosts host2 f /tmp" /dev/null"#;
    let finished = hosts.host(1).shell(lines).finish();
    assert!(finished.text().contains("/976.56 KiB") && finished.stderr.is_empty(), "{finished:?}");
}
