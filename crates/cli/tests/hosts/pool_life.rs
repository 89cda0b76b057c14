//! How a pool of several hosts is started, changed, mended and stopped.

use muster_test_hosts::Host;
use serde_json::Value;

use crate::support::{Daemons, Finished, Hosts, On, Run, binary};

const POOL: &str = ".local/share/muster/pools-v1/default";

/// Lines of shell on a host that sees the shared folder, where `muster` is the binary.
fn on(host: &Host, lines: &str) -> Finished {
    host.shell(&format!("PATH=$PWD:$PATH\n{lines}")).finish()
}

#[track_caller]
fn assert_fails(finished: &Finished, words: &[&str]) {
    let says_all = words.iter().all(|words| finished.stderr.contains(words));
    assert!(finished.code() == Some(125) && says_all, "{finished:?}");
}

fn nodes(summary: &Value) -> String {
    let shown = |node: &Value| format!("{}:{}", node["name"].as_str().unwrap(), node["slots"]);
    Vec::from_iter(summary["nodes"].as_array().unwrap().iter().map(shown)).join(" ")
}

#[test]
fn a_pool_of_this_machine_grows_and_shrinks_while_a_job_runs() {
    let hosts = Hosts::new(3);
    let both = r#""$0" up --slots 1 & "$0" up --slots 1; wait $!"#;
    assert_eq!(hosts.host(1).shell(both).succeed().matches("alone, with 1 slot\n").count(), 2);
    let listeners = hosts.host(1).administer("ss -Hltn 'sport != :22'");
    assert_eq!(listeners.matches(" 127.0.0.1:").count(), 2, "{listeners}");
    assert_eq!(listeners.lines().count(), 2, "{listeners}");
    let job = hosts.occupy("-n 1");

    let partly =
        hosts.muster(&["up", "--hosts", "HOST2:2,absent,tester@host3", "--slots=1"]).finish();
    assert_fails(&partly, &["cannot reach absent"]);
    assert!(partly.text().contains("4 slots on 3 nodes"), "{partly:?}");
    assert_eq!(hosts.placed("-n 3"), "host2 host2 host3");

    assert_fails(&hosts.muster(&["down"]).finish(), &["would end 1 job: 1", "--force"]);
    assert_fails(&hosts.muster(&["down", "--hosts", "host1"]).finish(), &["would end 1 job"]);
    hosts.muster(&["down", "--hosts", "host2"]).succeed();
    assert!(!hosts.host(2).path(POOL).exists());
    assert_eq!(nodes(&hosts.up("--slots 2")), "host1:2 host3:2");
    hosts.release();
    assert!(job.finish().status.success());

    hosts.muster(&["down"]).succeed();
    hosts.wait_until_idle();
    assert!(!hosts.host(3).path(POOL).exists() && !hosts.host(1).path(POOL).join("key").exists());
    assert_eq!(hosts.muster(&["down"]).succeed(), "no pool is up\n");
    hosts.up("");
    assert_eq!(hosts.muster(&["run", "printenv", "MUSTER_JOB_ID"]).succeed(), "3\n");
    hosts.muster(&["down", "--purge"]).succeed();
    assert!(!hosts.host(1).path(POOL).exists());
}

#[test]
fn a_pool_outlives_the_machine_that_started_it_and_up_mends_it() {
    let hosts = Hosts::new(3);
    let (laptop, second, third) = (hosts.host(1), hosts.host(2), hosts.host(3));
    second.administer(
        "nft add table inet wall
         nft add chain inet wall out '{ type filter hook output priority 0; }'
         nft add rule inet wall out ip daddr 10.77.0.1 tcp dport != 22 ct state new reject with tcp reset",
    );
    let walled = hosts.muster(&["up", "--hosts", "host2", "--port", "9000"]).finish();
    assert_fails(&walled, &["host2 has started, but cannot reach", "port 9000", "--manager"]);
    hosts.wait_until_idle();

    assert_eq!(nodes(&hosts.up("--hosts host2:1,host3:1 --manager host2")), "host2:1 host3:1");
    assert!(laptop.daemon("manager").is_none() && laptop.daemon("node").is_none());
    laptop.cut();
    std::fs::remove_dir_all(third.path(".cache/muster/hosts-1")).unwrap();
    let from_third = format!("~/{POOL}/binaries/host3/* run -n 2 hostname | sort");
    assert_eq!(third.shell(&from_third).succeed(), "host2\nhost3\n");
    laptop.restore();

    let (job, survivor) = (hosts.occupy("-n 2"), second.daemon("node").unwrap().id);
    second.kill_daemon("manager");
    third.kill_daemon("node");
    hosts.up("");
    assert_eq!(second.daemon("node").unwrap().id, survivor);
    let setup = format!("{POOL}/hosts/host2/node/setup.json");
    second.write(&setup, second.read(&setup).replace(r#""release": ""#, r#""release": "old"#));
    hosts.up("--hosts host2");
    assert_ne!(second.daemon("node").unwrap().id, survivor);
    assert_fails(&hosts.muster(&["run", "true"]).finish(), &["0 free"]);

    second.kill_daemon("manager");
    third.kill_daemon("node");
    hosts.muster(&["down", "--force"]).succeed();
    assert!(!job.finish().status.success());
    hosts.wait_until_idle();
    assert_eq!(hosts.placed("-n 3"), "host1 host1 host1");
    let alone = hosts.muster(&["up"]).finish();
    assert!(alone.status.success() && alone.stderr.contains("--manager host2`"), "{alone:?}");
    hosts.muster(&["down", "--purge"]).succeed();
    assert!(hosts.all().iter().all(|host| !host.path(POOL).exists()));
}

#[test]
fn a_pool_outlasts_a_change_of_its_machines_name() {
    let hosts = Hosts::new(1);
    hosts.up("--slots 1");
    let laptop = hosts.host(1);
    let job_id = || hosts.muster(&["run", "printenv", "MUSTER_JOB_ID"]).succeed();
    laptop.administer("hostname cafe");
    assert_eq!((nodes(&hosts.up("")), job_id()), ("host1:1".into(), "1\n".into()));
    hosts.muster(&["down"]).succeed();
    hosts.wait_until_idle();
    assert_eq!((nodes(&hosts.up("--slots 1")), job_id()), ("cafe:1".into(), "2\n".into()));

    // As after a restart.
    std::fs::remove_dir_all(laptop.path(POOL).join("boots")).unwrap();
    assert_fails(&hosts.muster(&["down", "--force"]).finish(), &["is up on cafe alone"]);
    laptop.kill_daemon("manager");
    laptop.kill_daemon("node");
    hosts.muster(&["down", "--force", "--purge"]).succeed();
    assert!(!laptop.path(POOL).exists());
}

#[test]
fn hosts_that_share_a_home_form_a_pool_whose_manager_moves_with_a_backup() {
    let hosts = Hosts::with(3, |plan| plan.share_home());
    hosts.classic("pse_remote_install -slots 1 host1 host2").succeed();
    let farmd = format!("{}/bin/farmd -slots 2", hosts.muster(&["prefix"]).succeed().trim_end());
    assert_eq!(
        hosts.host(3).shell(&farmd).succeed(),
        "host3 is in the pool default, with 2 slots\n"
    );
    assert_eq!(hosts.placed("-n 4"), "host1 host2 host3 host3");

    hosts.muster(&["backup", "copy"]).succeed();
    assert_fails(&hosts.muster(&["up", "--manager", "host2"]).finish(), &["--restore"]);
    let cut_short =
        hosts.host(1).shell(r#"head -c 5000 copy >half; "$0" up --restore half"#).finish();
    assert_fails(&cut_short, &["the backup is of no use"]);
    let job = hosts.occupy("-n 1");
    assert_eq!(nodes(&hosts.up("--manager host2 --restore copy")), "host1:1 host2:1 host3:2");
    assert!(hosts.host(1).daemon("manager").is_none() && hosts.host(2).daemon("manager").is_some());
    hosts.release();
    assert!(job.finish().status.success());
    assert_eq!(hosts.muster(&["run", "printenv", "MUSTER_JOB_ID"]).succeed(), "1002\n");
    hosts.up("--restore copy");
    let kept = format!("ls ~/{POOL}/hosts/*/manager/store*.db");
    assert_eq!(hosts.host(1).shell(&kept).succeed().lines().count(), 3);

    hosts.muster(&["down"]).succeed();
    hosts.wait_until_idle();
    assert!(!hosts.host(1).path(POOL).join("key").exists());
}

#[test]
fn machines_join_with_a_token_that_has_not_expired() {
    let hosts = Hosts::new(3);
    let (second, third) = (hosts.host(2), hosts.host(3));
    hosts.install(binary());
    let tokens = r#""$0" up --slots 1; "$0" token --life 1ms >old; "$0" token >token"#;
    hosts.host(1).shell(tokens).succeed();
    assert_fails(&on(second, "muster join <old"), &["the token has expired"]);
    assert_fails(&on(second, "muster join --name host1 <token"), &["under the name host1"]);
    assert!(!second.path(POOL).exists());
    let joined = on(second, "muster join --token-file token --slots 0; muster run hostname");
    assert_eq!(joined.text(), "host2 is in the pool default, with 0 slots\nhost1\n", "{joined:?}");

    assert_fails(&on(third, "muster up; muster join <token"), &["this machine is in another pool"]);
    assert_fails(
        &hosts.muster(&["up", "--hosts", "host3"]).finish(),
        &["on host3: it is in another"],
    );
    let joined = on(third, "muster down; muster join --name Third --slots 1 <token");
    assert_eq!(hosts.placed("--only third"), "host3", "{joined:?}");

    // With the manager's host out of reach, the nodes that the roster names are still told.
    assert!(on(third, "muster up").status.success());
    hosts.host(1).kill_daemon("manager");
    hosts.host(1).accept_logins_only_from(&[]);
    assert_fails(&on(third, "muster down"), &["host1 may still have some of the pool"]);
    assert!(!second.path(POOL).exists());
    hosts.muster(&["down"]).succeed();
    hosts.wait_until_idle();
}
