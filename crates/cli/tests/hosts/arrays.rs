//! Distributed arrays across hosts.

use crate::support::arrays::program;
use crate::support::{Hosts, Run, source};

#[test]
fn arrays_span_hosts_and_the_debugger_puts_them_together() {
    let hosts = Hosts::new(3);
    let places = ["--hosts", "host2:2,host3:1"];
    for (name, arguments) in [("examples", &[][..]), ("mapping", &["file"])] {
        let mut run = hosts.muster(&["run"]);
        run.args(places).arg(hosts.install(&program(name))).args(arguments);
        assert_eq!(run.succeed(), "passed\n", "{name}");
    }

    hosts.muster(&["cc", "-g", "-o", "look"]).arg(source("debug/arrays.c")).arg("-lhpf").succeed();
    let commands = ["break hpf_sort_up", "continue", "array a[::2][2]"].map(|it| ["-ex", it]);
    let mut debug = hosts.muster(&["debug", "--batch"]);
    let shown = debug.args(places).args(commands.concat()).arg("./look").succeed();
    assert!(shown.contains("|   3  23  43\n"), "{shown}");
}
