//! A batch job's output, read from another machine.

use crate::pool_shared::assert_refused;
use crate::support::{Hosts, On, Run};

#[test]
fn logs_come_from_the_jobs_node_with_no_shared_folder_and_only_to_their_owner() {
    let hosts = Hosts::with_users(2);
    let first = hosts.host(1);
    first.shell("muster up --shared --hosts host1:1,host2:1").succeed();
    let alice = |lines: &str| first.shell_as("alice", &format!("cd; {lines}")).succeed();
    let submit = r#"muster submit --require 'Machine == "host2"'"#;
    let long = alice(&format!("{submit} -- sh -c 'hostname; seq 300000'; muster logs -f 1"));
    assert!(long.starts_with("1\nhost2\n1\n2\n") && long.lines().count() == 300_002);
    let named = format!("{submit} --wait --output out -- echo far; test ! -e out; muster logs 2");
    assert_eq!(alice(&named), "2\nfar\n");
    assert_refused(first, "bob", "muster logs 1", "job 1 is alice's");
    assert_refused(
        first,
        "alice",
        "muster hold --system $(muster submit --hold -- true)",
        "only an",
    );
}
