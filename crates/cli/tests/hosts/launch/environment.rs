//! What follows a job to its hosts.

use super::{assert_failure, cluster, shell};
use crate::support::Run;

#[test]
fn the_folder_and_the_variables_follow_but_not_those_of_one_machine() {
    let hosts = cluster(2);
    hosts.host(2).write(".bashrc", "export PATH=$PATH:/host/bin OWN=host BOTH=host\n");
    let lines = r#"
        export PATH=/job/bin:$PATH BOTH="it's
two lines" DISPLAY=:0 SSH_AUTH_SOCK=/agent TMPDIR=/var/tmp; umask 027; ulimit -Ss 4000
        $RUN --hosts host2 --transport tcp --ports 50000-50009 sh -c '
            echo $PWD ${PATH%%:*} ${PATH##*:} $OWN "$BOTH" "[$DISPLAY$SSH_AUTH_SOCK$TMPDIR]"
            echo $MUSTER_TRANSPORT $MUSTER_PORTS $(umask) $(ulimit -s)'"#;
    let folder = hosts.shared().display();
    let expected =
        format!("{folder} /job/bin /host/bin host it's\ntwo lines []\ntcp 50000-50009 0027 4000\n");
    assert_eq!(shell(&hosts, lines).succeed(), expected);
}

#[test]
fn without_the_folder_ranks_start_at_home_but_run_no_namesake_there() {
    let hosts = cluster(2);
    let finished = shell(&hosts, "mkdir /tmp/only; cd /tmp/only; $RUN --hosts host2 pwd").finish();
    assert_eq!(finished.text(), "/run/home/tester\n");
    assert!(finished.stderr.contains("cannot enter /tmp/only on host2"), "{finished:?}");

    let lines = "ssh host2 cp /bin/true solver; cd /tmp/only; $RUN --hosts host2 ./solver";
    let phrases = ["on host2", "/tmp/only/solver", "--ship"];
    assert_failure(&shell(&hosts, lines).finish(), 127, &phrases);
}

#[test]
fn setup_may_call_a_function_that_only_an_interactive_shell_has() {
    let hosts = cluster(5);
    let function = "activate() { echo activating; export CHOSEN=$1 PATH=/$1/bin:$PATH; }\n";
    let guarded = format!("case $- in *i*) ;; *) return;; esac\n{function}");
    let fish = "status is-interactive; and function activate; \
                set -gx CHOSEN $argv; set -gx PATH /$argv/bin $PATH; end\n";
    let tcsh = "alias activate 'setenv CHOSEN \\!:1; setenv PATH /\\!:1/bin:$PATH'\n";
    for (host, (name, file, text)) in (2..).zip([
        ("bash", ".bashrc", &*guarded),
        ("fish", ".config/fish/config.fish", fish),
        ("tcsh", ".cshrc", tcsh),
        ("zsh", ".zshrc", function),
    ]) {
        hosts.host(host).set_shell(&format!("/bin/{name}"));
        hosts.host(host).write(file, text);
    }
    let lines = r#"PATH=/job/bin:$PATH $RUN --hosts host[2-5] --setup 'activate sim' \
        sh -c 'echo $CHOSEN $PATH | cut -d: -f1,2'"#;
    assert_eq!(shell(&hosts, lines).succeed(), "sim /sim/bin:/job/bin\n".repeat(4));
}

#[test]
fn a_setup_that_fails_on_one_host_starts_no_rank_and_shows_its_words() {
    let hosts = cluster(2);
    let setup = "sleep 1000 & test $(hostname) = host1 || { echo no such module; false; }";
    let lines = format!("$RUN --hosts host1,host2 --setup '{setup}' touch started");
    assert_failure(&shell(&hosts, &lines).finish(), 125, &["on host2", "no such module"]);
    assert!(!hosts.shared().join("started").exists());
    hosts.wait_until_idle();
}

#[test]
fn no_variable_or_setup_command_is_on_a_hosts_command_line() {
    let hosts = cluster(3);
    let lines = "export TOKEN=hush; exec $DEEP --hosts host2,host3 \
                 --setup ': hush; touch $(hostname); sleep 1000' true";
    let _job = shell(&hosts, lines).start();
    let has_started = |name| hosts.shared().join(name).exists();
    crate::support::wait_until("both set up", || has_started("host2") && has_started("host3"));
    for process in [2, 3].into_iter().flat_map(|host| hosts.host(host).processes()) {
        assert!(!process.command.contains("hush"), "{process:?}");
    }
}

#[test]
fn a_folder_an_argument_and_a_variable_may_hold_any_bytes() {
    let hosts = cluster(2);
    let lines = r#"
        export ODD="$(printf 'a \377"b')"; mkdir "$ODD"; cd "$ODD"; echo found > "$ODD"
        $RUN --hosts host2 --setup 'test -f "$ODD"' cat "$ODD"
        MUSTER_HOME="$PWD/own" $RUN --hosts host2 --ship-dir . cat "$ODD""#;
    assert_eq!(shell(&hosts, lines).succeed(), "found\nfound\n");
}
