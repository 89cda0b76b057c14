//! Who logs in where, and what the user is told when that fails.

use super::{assert_failure, cluster, shell};
use crate::support::{On, Run};

#[test]
fn ranks_are_placed_by_slots_with_one_login_a_host_and_none_for_this_one() {
    let hosts = cluster(4);
    let lines = "$RUN --output ordered -n 5 --hosts host2,host1,host3:2,host2,host4 hostname";
    assert_eq!(shell(&hosts, lines).succeed(), "host2\nhost2\nhost1\nhost3\nhost3\n");
    let counts: Vec<_> = hosts.all().iter().map(|host| host.logins().len()).collect();
    assert_eq!(counts, [0, 1, 1, 0]);
    hosts.wait_until_idle();
}

#[test]
fn mpiexec_takes_the_usual_flags_for_hosts() {
    let hosts = cluster(2);
    let lines = r#"
        printf 'host2\nhost1\n' > list; mpiexec=$("$0" prefix)/bin/mpiexec
        $mpiexec -f list -ppn 2 -wdir /tmp -l sh -c 'echo $(hostname) $PWD' | sort
        $mpiexec -host host1,host2 true : hostname"#;
    let expected = "0: host2 /tmp\n1: host2 /tmp\n2: host1 /tmp\n3: host1 /tmp\nhost2\n";
    assert_eq!(shell(&hosts, lines).succeed(), expected);
}

#[test]
fn inner_hosts_log_in_to_the_rest_unless_they_cannot() {
    let hosts = cluster(7);
    hosts.host(5).accept_logins_only_from(&[hosts.host(1)]);
    let firewall = "nft 'table ip wall { chain out { type filter hook output priority 0; \
                    ip daddr 10.77.0.7 drop; }; }'";
    hosts.host(3).administer(firewall);
    // Only the user's own list of keys counts.
    hosts.host(2).write(".ssh/config", "GlobalKnownHostsFile /dev/null\n");
    let finished = shell(&hosts, "MUSTER_FAN_OUT=2 $RUN --hosts host[2-7] true").finish();
    assert!(finished.status.success() && finished.stderr.is_empty(), "{finished:?}");
    let callers: Vec<_> = (2..=7).map(|host| hosts.host(host).logins().concat()).collect();
    assert_eq!(callers, [1, 1, 2, 1, 3, 1].map(|host| format!("10.77.0.{host}")));
    hosts.wait_until_idle();
}

#[test]
fn an_alias_means_what_it_means_to_the_user_from_any_host() {
    let hosts = cluster(5);
    hosts.host(3).add_user("guest");
    hosts.host(1).write(
        ".ssh/config",
        "Host big\n HostName host3\n User guest\n\
         Host far\n HostName host4\n ProxyJump host2\n\
         Host host1\n HostName host5\n\
         Host *\n RequestTTY force\n RemoteCommand exit 9\n",
    );
    hosts.host(2).write(".ssh/config", "Host big\n HostName host4\n ProxyJump host5\n");
    hosts.host(2).write("/etc/hosts", "10.77.0.4 host3 big\n10.77.0.4 host4\n");
    let lines = "$DEEP --output ordered --hosts host2,big,far,host1 sh -c 'echo $USER@$(hostname)'";
    let expected = "tester@host2\nguest@host3\ntester@host4\ntester@host5\n";
    assert_eq!(shell(&hosts, lines).succeed(), expected);
    assert_eq!(hosts.host(3).logins(), ["10.77.0.2"]);
}

#[test]
fn a_jump_host_that_turns_a_crowd_away_is_asked_again_and_the_tree_grows_behind_it() {
    let hosts = cluster(22);
    hosts.host(1).write(".ssh/config", "Host * !host2\n ProxyJump host2\n");
    shell(&hosts, "$RUN --hosts host[3-22] true").succeed();
    assert_eq!(hosts.host(18).logins(), ["10.77.0.2"]);
    assert_eq!(hosts.host(22).logins(), ["10.77.0.3"]);
}

#[test]
fn another_user_on_this_machine_is_logged_in() {
    let hosts = cluster(1);
    hosts.host(1).add_user("guest");
    assert_eq!(shell(&hosts, "$RUN --hosts guest@host1 printenv USER").succeed(), "guest\n");
}

#[test]
fn an_inner_host_does_not_accept_a_key_that_the_user_would_not() {
    let hosts = cluster(3);
    hosts.host(2).write(".ssh/config", "StrictHostKeyChecking no\n");
    let lines = r#"
        mkdir -p ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/other
        echo "host3 $(cat ~/other.pub)" > ~/.ssh/known_hosts
        printf 'Host host3\n GlobalKnownHostsFile /dev/null\n' > ~/.ssh/config
        $DEEP --hosts host2,host3 true"#;
    let phrases = ["cannot reach host3", "HOST IDENTIFICATION HAS CHANGED"];
    assert_failure(&shell(&hosts, lines).finish(), 125, &phrases);
    assert!(hosts.host(3).logins().is_empty());
}

#[test]
fn banners_and_chatty_start_up_files_of_any_shell_do_not_show() {
    let hosts = cluster(6);
    let chatter = "echo hello\nprintf unfinished\nsh -c 'printf grumble >&2'\n";
    for (host, (name, file)) in (2..).zip([
        ("bash", ".bashrc"),
        ("dash", ".profile"),
        ("fish", ".config/fish/config.fish"),
        ("tcsh", ".cshrc"),
        ("zsh", ".zshenv"),
    ]) {
        hosts.host(host).set_shell(&format!("/bin/{name}"));
        hosts.host(host).set_banner("Authorised use only\n");
        hosts.host(host).write(file, chatter);
    }
    let lines = "$RUN --hosts host[2-6] --setup 'echo \"set up\"' echo rank";
    let finished = shell(&hosts, lines).finish();
    assert_eq!((finished.text(), &*finished.stderr), ("rank\n".repeat(5), ""));
}

#[test]
fn a_failed_login_is_explained_in_the_words_of_ssh_and_starts_no_rank() {
    let hosts = cluster(5);
    hosts.host(1).write(".ssh/config", "LogLevel QUIET\nHost host4\n GlobalKnownHostsFile none\n");
    hosts.host(3).accept_logins_only_from(&[]);
    hosts.host(5).set_shell("/usr/sbin/nologin");
    for (host, phrases) in [
        ("host3", ["Permission denied", "ssh-copy-id host3"]),
        ("host4", ["Host key verification failed", "once in a terminal"]),
        ("host5", ["cannot reach host5", "not available"]),
        ("nowhere", ["cannot reach nowhere", "Could not resolve"]),
    ] {
        let lines = format!("setsid -w $DEEP --hosts host2,{host} touch started");
        assert_failure(&shell(&hosts, &lines).finish(), 125, &phrases);
    }
    assert!(!hosts.shared().join("started").exists());
    hosts.wait_until_idle();
}

#[test]
fn a_host_name_cannot_be_an_option_of_ssh() {
    let hosts = cluster(1);
    let finished = hosts.host(1).shell(r#""$0" run '--hosts=-oProxyCommand=:>mark' true"#).finish();
    assert_failure(&finished, 125, &["--hosts"]);
    assert!(!hosts.shared().join("mark").exists());
}

#[test]
fn what_a_start_up_file_leaves_printing_does_not_disturb_the_job() {
    let hosts = cluster(3);
    let chatter = "while echo hello; echo grumble >&2; do sleep 0.01; done &\n";
    [2, 3].iter().for_each(|&host| hosts.host(host).write(".bashrc", chatter));
    let lines = "seq 1000000 | cksum; $DEEP --hosts host2,host3 --output 1 seq 1000000 | cksum";
    let finished = shell(&hosts, lines).finish();
    let text = finished.text();
    let (direct, relayed) = text.split_once('\n').unwrap();
    assert_eq!((direct, &*finished.stderr), (relayed.trim_end(), ""));
}

#[test]
fn an_ssh_that_hangs_over_its_configuration_is_given_up() {
    let hosts = cluster(1);
    let lines = r#"
        printf '#!/bin/sh\nexec sleep 1000\n' > ssh; chmod +x ssh
        PATH=$PWD:$PATH $RUN --host-timeout 1s --hosts host1,host2 true"#;
    assert_failure(&shell(&hosts, lines).finish(), 125, &["cannot reach host2"]);
    hosts.wait_until_idle();
}
