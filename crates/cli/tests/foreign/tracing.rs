//! The recorder, where words are narrow or their bytes in the other order.

use crate::support::Architecture::{Aarch64, I686, S390x};
use crate::support::{Built, Hosts, On, Run, assert_every_way, source};

#[test]
fn ranks_on_unlike_processors_are_in_one_trace() {
    let hosts = Hosts::with(4, |plan| plan.emulate(2, S390x).emulate(3, I686).emulate(4, Aarch64));
    for (host, architecture) in [(2, S390x), (3, I686), (4, Aarch64)] {
        hosts.host(host).install(&architecture.binary());
    }
    for pair in ["host2,host3", "host4,host1"] {
        let line = r#"cd; "$0" run --hosts $1 --trace t "$2" every_way >&2; "$0" report --json t"#;
        let report = hosts.host(1).shell(line).arg(pair).arg(source("trace/scenes.c")).succeed();
        assert_every_way(&serde_json::from_str(&report).unwrap());
    }
}
