//! Where a pool puts runs, and what reaches them there.

use muster_test_hosts::Host;

use crate::launch::cluster;
use crate::launch::terminal::{CTRL_C, CTRL_Z, Terminal, is_stopped};
use crate::support::{Hosts, On, Run, mpi_program, plain_program, source, wait_until};

fn set_load(host: &Host, averages: &str) {
    host.write("/tmp/loadavg", format!("{averages} 1/1 1\n"));
    host.administer("mountpoint -q /proc/loadavg || mount -n --bind /tmp/loadavg /proc/loadavg");
}

#[test]
fn a_run_goes_to_the_least_loaded_node_of_its_pool_and_partition() {
    let hosts = cluster(3);
    // They are far apart even when divided among very many processors.
    for (number, averages) in [(1, "900 0 0"), (2, "0 900 0"), (3, "450 450 0")] {
        set_load(hosts.host(number), averages);
    }
    hosts.up("--hosts host[1-3] --slots 2");
    assert_eq!(hosts.placed("-n 3"), "host2 host2 host3");
    let definition = "report_period = '1s'
        partitions.low.members = ['host[1-2]']
        partitions.high.members = ['host[2-3]']
        partitions.both.members = ['low', 'high']
        partitions.ends.members = ['both', '!host2']";
    hosts.define(&format!("load_average = 5\n{definition}"));
    assert_eq!(hosts.placed(""), "host1");
    hosts.define(definition);
    set_load(hosts.host(2), "2000 0 0");
    wait_until("the new load counts", || hosts.placed("") == "host3");

    assert_eq!(hosts.placed("--partition low"), "host1");
    assert_eq!(hosts.placed("--partition both --per-node 1"), "host1 host2 host3");
    assert_eq!(hosts.placed("--partition ends -n 4"), "host1 host1 host3 host3");
    let job = hosts.occupy("--partition low -n 4");
    assert_eq!(hosts.placed("--partition high -n 2"), "host3 host3");
    hosts.assert_refused("--partition high -n 3", &["partition high has 2 free", "host2 has 0"]);

    hosts.up("--pool spare --hosts host2:1");
    assert_eq!(hosts.placed("--pool spare"), "host2");
    let by_variable = r#"MUSTER_POOL=spare "$0" run hostname; "$0" run hostname"#;
    assert_eq!(hosts.host(1).shell(by_variable).succeed(), "host2\nhost3\n");
    hosts.muster(&["down", "--pool", "spare"]).succeed();
    hosts.release();
    assert!(job.finish().status.success());
}

#[test]
fn each_gpu_goes_to_one_job() {
    let hosts = cluster(2);
    let listing = "GPU 0: Mock (UUID: GPU-aaaa)\nGPU 1: Mock (UUID: GPU-bbbb)";
    for (host, listing) in hosts.all().iter().zip(["", listing]) {
        host.write("/tmp/nvidia-smi", format!("#!/bin/sh\necho '{listing}'\n"));
        host.install(&host.path("/tmp/nvidia-smi"));
    }
    hosts.up("--hosts host1,host2 --slots 4");
    let start = |flags: &str| {
        let rank = r#"echo "$(hostname) <${CUDA_VISIBLE_DEVICES-unset}>"
            until [ -e released ]; do sleep 0.02; done"#;
        let mut run = hosts.muster(&["run"]);
        let job = run.args(flags.split(' ')).args(["sh", "-c", rank]).start();
        job.wait_for_output(">\n");
        job
    };
    let jobs = ["--gpus 1", "--gpus 1", "--only host2"].map(start);
    hosts.assert_refused("--gpus 1", &["1 GPU on each node", "0 of 2 GPUs free"]);
    hosts.release();
    let seen = jobs.map(|job| job.finish().text()).concat();
    assert_eq!(seen, "host2 <GPU-aaaa>\nhost2 <GPU-bbbb>\nhost2 <>\n");
    assert_eq!(start("--gpus 2").finish().text(), "host2 <GPU-aaaa,GPU-bbbb>\n");
}

#[test]
fn programs_files_streams_and_keys_reach_nodes_that_share_no_folder_with_the_run() {
    let hosts = cluster(3);
    hosts.up("--hosts host2,host3 --slots 1");
    hosts.all().iter().for_each(|host| host.accept_logins_only_from(&[]));
    let lines = format!(
        r#"mkdir /tmp/own; cd /tmp/own; cp -r {}/. .; cp {} built
        "$0" run -n 2 ./built || echo $?
        "$0" run -n 2 --output 0 --ship ./built
        "$0" run -n 2 --output 0 main.c
        head -c 3000000 /dev/urandom >data
        "$0" run cat <data | cmp - data
        truncate -s 300K data; "$0" cp data"#,
        source("launcher/shipped").display(),
        mpi_program("launcher/shipped/main.c").display()
    );
    assert_eq!(
        hosts.host(1).shell(&lines).succeed(),
        "127\n42 on 2 ranks\n42 on 2 ranks\ncopied 1 file (300.00 KiB) to each of 2 hosts\n"
    );
    let copy_on = |host: &Host| std::fs::read(host.path("/tmp/own/data")).unwrap();
    assert!(hosts.all().iter().all(|host| copy_on(host) == copy_on(hosts.host(1))));
    press_keys(&hosts);
}

fn press_keys(hosts: &Hosts) {
    hosts.install(&plain_program("launcher/listener.c"));
    let stopped_count = || {
        let all = hosts.all().iter().flat_map(Host::processes);
        all.filter(|it| it.name == "listener" && is_stopped(it.id)).count()
    };
    let mut terminal = Terminal::open(hosts);
    terminal.after(1, "prompt> ", "$RUN -n 2 ./listener\n");
    terminal.after(2, "ready", CTRL_Z);
    wait_until("the ranks have stopped", || stopped_count() == 2);
    assert_eq!(hosts.listed("nodes", "slots_used"), "1 1");
    terminal.after(2, "prompt> ", "fg\n");
    wait_until("the ranks go on", || stopped_count() == 0);
    terminal.after(0, "", CTRL_C);
    terminal.after(2, "got 2.", CTRL_C);
    terminal.after(3, "prompt> ", "echo status=$?.\n");
    terminal.after(1, "status=130.", "");
    assert_eq!(hosts.listed("ps --last 1", "state status"), "failed:130");
}
