//! Jobs across hosts, typed into an interactive shell.

use std::io::Write;
use std::process::Stdio;

use super::cluster;
use crate::support::{Hosts, On, Run, Running, binary, plain_program, wait_until};

pub const CTRL_C: &str = "\x03";
pub const CTRL_Z: &str = "\x1a";

/// A shell on `host1`, on a terminal that script(1) provides.
pub struct Terminal(Running);

impl Terminal {
    pub fn open(hosts: &Hosts) -> Terminal {
        let mut script = hosts.host(1).program("script");
        Terminal(
            script.args(["-qc", "PS1='prompt> ' sh -i", "/dev/null"]).stdin(Stdio::piped()).start(),
        )
    }

    /// Waits until `text` has been shown `count` times, and then presses `keys`.
    #[track_caller]
    pub fn after(&mut self, count: usize, text: &str, keys: &str) {
        wait_until(text, || self.0.stdout().matches(text).count() >= count);
        let keys = keys.replace("$RUN", &format!("'{}' run --bind none", binary().display()));
        self.0.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }
}

pub fn is_stopped(id: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|it| it.contains(") T "))
}

#[test]
fn a_job_outlives_a_long_suspension_and_two_ctrl_cs_kill_it() {
    let hosts = cluster(3);
    hosts.install(&plain_program("launcher/family.c"));
    let ranks = || {
        let all = hosts.all().iter().flat_map(|host| host.processes());
        all.filter(|it| it.name.starts_with("family")).map(|it| it.id).collect::<Vec<_>>()
    };
    let mut terminal = Terminal::open(&hosts);
    let line = "MUSTER_FAN_OUT=1 $RUN --hosts host[1-3] --host-timeout 4s ./family* stay\n";
    terminal.after(1, "prompt> ", line);
    terminal.after(3, "ready", CTRL_Z);
    terminal.after(2, "prompt> ", "sleep 5; fg\n");
    assert_eq!(ranks().into_iter().filter(|&id| is_stopped(id)).count(), 6);
    wait_until("the ranks go on", || !ranks().into_iter().any(is_stopped));
    terminal.after(0, "", CTRL_C);
    terminal.after(1, "Ctrl-C again", CTRL_C);
    terminal.after(3, "prompt> ", "echo status=$?.\n");
    terminal.0.wait_for_output("status=130.");
    assert!(ranks().is_empty());
}

#[test]
fn ssh_asks_its_questions_one_at_a_time_and_ignores_the_keys_for_the_job() {
    let hosts = cluster(3);
    hosts.install(&plain_program("launcher/listener.c"));
    hosts.host(1).write(".ssh/config", "GlobalKnownHostsFile none\n");
    let mut terminal = Terminal::open(&hosts);
    terminal.after(1, "prompt> ", "$RUN --hosts host2,host3 ./listener*\n");
    terminal.after(1, "(yes/no", "yes\n");
    terminal.after(2, "(yes/no", "yes\n");
    terminal.after(2, "ready", CTRL_C);
    terminal.after(2, "got 2.", CTRL_C);
    terminal.after(2, "prompt> ", "echo status=$?.\n");
    terminal.0.wait_for_output("status=130.");
}

#[test]
fn a_passphrase_can_be_typed_and_ctrl_c_at_its_prompt_leaves_the_terminal_usable() {
    let hosts = cluster(2);
    // An ssh that knows the cluster's key only under a passphrase.
    let lines = r#"
        install -m 600 $(awk '/IdentityFile/ { print $2 }' /etc/ssh/ssh_config) ~/key
        ssh-keygen -q -p -a 1 -N sesame -f ~/key
        sed 's|^IdentityFile.*|IdentityFile ~/key|' /etc/ssh/ssh_config > ~/config
        mkdir ~/bin; echo "exec $(command -v ssh) -F ~/config \"\$@\"" > ~/bin/ssh
        sed -i '1i #!/bin/sh' ~/bin/ssh; chmod +x ~/bin/ssh"#;
    hosts.host(1).shell(lines).succeed();
    let line = "PATH=~/bin:$PATH $RUN --hosts host2 sh -c 'echo on $(hostname)'\n";
    let mut terminal = Terminal::open(&hosts);
    terminal.after(1, "prompt> ", line);
    terminal.after(1, "Enter passphrase", "sesame\n");
    terminal.after(1, "on host2", "");
    terminal.after(2, "prompt> ", line);
    terminal.after(2, "Enter passphrase", CTRL_C);
    wait_until("muster has ended", || {
        !hosts.host(1).processes().iter().any(|it| it.name.starts_with("muster"))
    });
    terminal.after(3, "prompt> ", ": visible\n");
    terminal.after(1, ": visible", "");
}
