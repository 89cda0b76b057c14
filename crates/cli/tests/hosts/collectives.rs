//! The C programs that check the collectives, on uneven hosts.

use crate::support::{Hosts, Run, binary, mpi_program};

#[test]
fn collectives_give_the_same_results_on_uneven_hosts() {
    let hosts = Hosts::with(5, |plan| plan.share(binary().parent().unwrap()));
    for name in ["data_movement", "reductions", "collective_order"] {
        let program = hosts.install(&mpi_program(&format!("mpi/{name}.c")));
        let mut job = hosts.muster(&["run", "--hosts", "host1:2,host2:1,host3:3,host4:1,host5:2"]);
        assert_eq!(job.arg(program).succeed(), "passed\n", "{name}");
    }
}
