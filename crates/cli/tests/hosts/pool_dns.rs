//! A pool's definition, through a real DNS server.

use std::fs;

use crate::support::{Hosts, On, Run, Running, wait_until};

const SERVER_SETTINGS: &str = r#"
server:
    ip-address: 10.77.0.2
    port: 5300
    username: ""
    database: ""
    zonesdir: "."
    zonelistfile: "/tmp/zone.list"
    xfrdfile: ""
    pidfile: ""
remote-control:
    control-enable: no
"#;

/// Starts nsd on `host2`, with each zone from the shared file of its name.
fn serve(hosts: &Hosts, zones: &[&str]) -> Running {
    let entry = |zone| format!("zone:\n    name: {zone}\n    zonefile: {zone}\n");
    let settings = SERVER_SETTINGS.to_owned() + &String::from_iter(zones.iter().map(entry));
    fs::write(hosts.shared().join("nsd.conf"), settings).unwrap();
    let mut server = hosts.host(2).shell("PATH=$PATH:/usr/sbin; exec nsd -d -c nsd.conf").start();
    wait_until("nsd serves", || {
        assert!(server.child.try_wait().unwrap().is_none(), "{}", server.stderr());
        server.stderr().contains("nsd started")
    });
    server
}

#[test]
fn only_a_zone_with_the_pools_seal_and_no_older_than_its_definition_is_applied() {
    let hosts = Hosts::new(2);
    let comments = "# a \"line\" with \\ and ; and é, to fill several records\n".repeat(100);
    let next = format!("{comments}[partitions.wide]\nmembers = ['all']\n");
    fs::write(hosts.shared().join("next.toml"), &next).unwrap();
    let lines = r#"
        "$0" up
        echo 'load_average = 5' | "$0" config apply -
        zone() { "$0" config zone "$@" --name-server host2.test; }
        zone old.test > old.test
        zone new.test next.toml > new.test
        zone forged.test next.toml | sed s/wide/evil/ > forged.test
        zone renumbered.test | sed s/revision=1/revision=9/ > renumbered.test"#;
    hosts.host(1).shell(lines).succeed();
    let _server = serve(&hosts, &["old.test", "new.test", "forged.test", "renumbered.test"]);

    let config = |words: &str| {
        let mut command = hosts.muster(&["config"]);
        command.args(words.split(' ')).args(["--server", "host2:5300"]);
        command
    };
    let assert_refused = |words: &str, cause: &str| {
        let refused = config(words).finish();
        assert!(refused.code() == Some(125) && refused.stderr.contains(cause), "{refused:?}");
    };
    assert_eq!(config("apply --dns old.test").succeed(), "nothing changed\n");
    assert_refused("apply --dns forged.test --force", "does not have the seal");
    assert_refused("apply --dns renumbered.test", "does not have the seal");
    assert_refused("apply --dns none.old.test", "does not exist");
    let look = config("show --dns forged.test").finish();
    assert!(look.text().contains("partitions.evil") && look.stderr.contains("seal"), "{look:?}");

    assert!(config("apply --dns new.test").succeed().contains("added partition wide"));
    assert_eq!(hosts.muster(&["config"]).succeed(), next);
    hosts.muster(&["run", "--partition", "wide", "true"]).succeed();
    assert_eq!(config("apply --dns new.test").succeed(), "nothing changed\n");
    assert_refused("apply --dns old.test", "sealed before the pool's last change");
    assert!(config("apply --dns old.test --force").succeed().contains("removed partition wide"));
    assert_refused("apply --dns new.test", "sealed before the pool's last change");
}
