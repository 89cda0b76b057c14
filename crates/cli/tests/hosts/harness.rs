//! The test hosts are what the other tests take them for.

use muster_test_hosts::{Plan, Process, Signal, process_behind};

use crate::support::{Hosts, On, Run, binary, wait_until};

#[test]
fn hosts_share_one_folder_and_nothing_else() {
    let hosts = Hosts::new(3);
    let lines = r#"
        touch note /tmp/note /dev/shm/note ~/note
        ssh host2 "hostname; ls -d $PWD/note /tmp/note /dev/shm/note note $0 2>/dev/null; true"
        ssh host3 ssh host1 hostname"#;
    let expected = format!("host2\n{}/note\nhost1\n", hosts.shared().display());
    assert_eq!(hosts.host(1).shell(lines).succeed(), expected);
    assert_eq!(hosts.host(1).logins(), ["10.77.0.3"]);
    assert!(hosts.muster(&["--version"]).succeed().starts_with("muster "));
    hosts.wait_until_idle();
}

#[test]
fn a_plan_can_share_the_home_and_the_binary() {
    let hosts = Hosts::with(2, |plan| plan.share_home().share(binary().parent().unwrap()));
    hosts.host(1).write("note", "from host1");
    assert_eq!(hosts.host(2).read("note"), "from host1");
    hosts.host(2).shell(r#""$0" --version"#).succeed();
}

#[test]
fn hosts_have_no_way_out_and_cannot_change_the_machine() {
    let hosts = Hosts::new(1);
    let routes = hosts.host(1).shell("ip route").succeed();
    assert!(routes.starts_with("10.77.0.0/24") && routes.lines().count() == 1, "{routes}");
    assert_eq!(hosts.host(1).shell("test -w /etc").finish().code(), Some(1));
}

#[test]
fn a_host_takes_its_own_accounts_addresses_and_banner() {
    let hosts = Hosts::new(3);
    let (first, second) = (hosts.host(1), hosts.host(2));
    second.set_shell("/bin/sh");
    second.set_banner("Welcome\n");
    second.add_user("guest");
    second.add_dead_end("docker0", "172.17.0.1/16");
    second.add_address("fd00::2/64");
    first.add_address("fd00::1/64");
    let finished = first.shell("ssh fd00::2 'echo $SHELL'; ssh guest@host2 pwd").finish();
    assert_eq!(finished.text(), "/bin/sh\n/run/home/guest\n", "{finished:?}");
    assert_eq!(finished.stderr, "Welcome\nWelcome\n");

    second.accept_logins_only_from(&[first]);
    first.shell("ssh host2 true").succeed();
    assert_eq!(hosts.host(3).shell("ssh host2 true").finish().code(), Some(255));
}

#[test]
fn a_cut_or_frozen_host_is_silent_until_it_is_mended() {
    let hosts = Hosts::new(3);
    hosts.host(2).cut();
    hosts.host(3).freeze();
    let logins = ["host2", "host3"].map(|host| {
        hosts.host(1).program("ssh").args(["-oConnectTimeout=1", host, "true"]).start()
    });
    for finished in logins.map(|login| login.finish()) {
        assert!(finished.stderr.contains("timed out"), "{finished:?}");
    }
    hosts.host(2).restore();
    hosts.host(3).thaw();
    hosts.host(1).shell("ssh host2 true; ssh host3 true").succeed();
}

#[test]
fn a_signal_reaches_the_program_behind_a_command() {
    let hosts = Hosts::new(1);
    let running = hosts.host(1).shell("trap 'exit 7' TERM; echo ready; sleep 1000 & wait").start();
    running.wait_for_output("ready");
    process_behind(&running.child).signal(Signal::TERM);
    wait_until("only sleep is left", || hosts.host(1).processes().len() == 1);
    hosts.host(1).processes()[0].signal(Signal::KILL);
    assert_eq!(running.finish().code(), Some(7));
}

#[test]
fn all_that_ran_on_the_hosts_ends_with_them() {
    let cluster = Plan::new(2).start().unwrap();
    cluster.host(1).shell("ssh host2 'setsid sleep 1000 >/dev/null 2>&1 &'").succeed();
    let sleeper = || cluster.host(2).processes().into_iter().find(|found| found.name == "sleep");
    wait_until("it sleeps", || sleeper().is_some());
    let id = sleeper().unwrap().id;
    cluster.host(2).freeze();
    drop(cluster);
    assert!(Process::with_id(id).is_none());
}
