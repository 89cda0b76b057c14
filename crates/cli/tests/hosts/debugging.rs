//! `muster debug` across hosts.

use crate::support::terminal::{CTRL_C, Terminal};
use crate::support::{Hosts, On, Run, source, wait_until};

#[test]
fn one_prompt_reaches_ranks_on_other_hosts_and_leaves_nothing_there() {
    let hosts = Hosts::new(3);
    let mut terminal = Terminal::open(&mut hosts.host(1).program("sh"));
    let relay = source("debug/relay.c");
    terminal.enter(&format!(
        r#""$MUSTER" debug --hosts host2,host3 --ship '{}' idle"#,
        relay.display()
    ));
    terminal.expect("ranks 0-1: stopped in main at relay.c:");
    terminal.enter("shell hostname");
    terminal.expect("rank 0: host2\r\nrank 1: host3\r\n");
    terminal.enter("continue");
    (0..2).for_each(|_| drop(terminal.expect(" is ready")));
    terminal.press(CTRL_C);
    terminal.expect("rank 1: stopped in ");
    terminal.enter("print size");
    terminal.expect("ranks 0-1: $1 = 2");
    terminal.enter("quit 7");
    terminal.expect_status(7);
    drop(terminal);
    hosts.wait_until_idle();
}

#[test]
fn a_batch_job_on_another_node_is_attached_to_by_its_id() {
    let hosts = Hosts::with_pool(2, 1);
    let submit = r#""$0" submit --require 'Machine == "host2"' -- muster run sleep 600"#;
    assert_eq!(hosts.host(1).shell(submit).succeed(), "1\n");
    let attach = ["debug", "--attach", "1", "-ex", "shell hostname", "-ex", "kill"];
    wait_until("it answers", || hosts.muster(&attach).finish().text().contains("rank 0: host2\n"));
    assert_eq!(hosts.muster(&["wait", "1"]).finish().code(), Some(137));
}
