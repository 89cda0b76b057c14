//! `muster run --pty`.

use crate::support::terminal::{CTRL_C, PROMPT, Terminal};
use crate::support::{Hosts, On, Run};

#[test]
fn a_shell_has_a_terminal_and_the_runs_slots_until_it_exits() {
    let hosts = Hosts::with_pool(3, 2);
    let mut terminal = Terminal::open(&mut hosts.host(1).program("sh"));
    terminal.enter(r#"stty rows 30 cols 90; before=$(stty -g); export PS1='in''ner> '"#);
    terminal.enter(r#""$MUSTER" run --pty -n 4 --exclude host1 sh -i; echo status=$?."#);
    terminal.expect("inner> ");
    terminal.enter("echo $(stty size; muster run hostname | sort; poe 'hostname' | wc -l).");
    terminal.expect("30 90 host2 host2 host3 host3 4.");
    assert_eq!(hosts.listed("ps", "ranks"), "4");

    let size = rustix::termios::Winsize { ws_row: 20, ws_col: 70, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&terminal.keyboard, size).unwrap();
    terminal.enter(
        r#"until [ "$(stty size)" = '20 70' ]; do :; done; sh -c 'echo as''leep; exec sleep 600'"#,
    );
    terminal.expect("asleep");
    terminal.press(CTRL_C);
    terminal.expect("inner> ");
    terminal.enter("exit 7");
    terminal.expect("status=7.");
    terminal
        .enter(&format!(r#"[ "$before" = "$(stty -g)" ] && PS1='{PROMPT}' && echo re''stored"#));
    terminal.expect("restored");
    assert_eq!(hosts.listed("ps", "ranks"), "");

    terminal.enter(r#""$MUSTER" run --pty sh -c 'echo he''re; sleep 600'; echo status=$?."#);
    terminal.expect("here");
    hosts.muster(&["kill", "2"]).succeed();
    assert!(terminal.expect("status=125.").contains("job 2 was killed by"));
    let over_ssh = hosts.muster(&["run", "--pty", "--hosts", "host3", "sh", "-c", "hostname; tty"]);
    assert!({ over_ssh }.succeed().contains("host3\r\n/dev/pts/"));
    let piped = hosts.host(1).shell(r#"echo 'echo $((6 * 7)).' | "$0" run --pty bash"#).succeed();
    assert!(piped.contains("42."), "{piped}");
    assert_eq!(hosts.muster(&["run", "--pty", "absent"]).finish().code(), Some(127));
}
