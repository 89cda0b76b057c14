//! MPI-IO from several hosts.

use crate::support::{Hosts, Run, binary, mpi_program};

#[test]
fn hosts_that_share_a_folder_share_a_file_and_those_that_do_not_are_told_so() {
    let hosts = Hosts::with(3, |plan| plan.share(binary().parent().unwrap()));
    let run = ["run", "--hosts", "host1:1,host2:3,host3:1"];
    for name in ["files", "file_errors"] {
        let program = hosts.install(&mpi_program(&format!("mpi/{name}.c")));
        assert_eq!(hosts.muster(&run).arg(program).succeed(), "passed\n", "{name}");
    }
    let views = hosts.install(&mpi_program("mpi/file_views.c"));
    assert_eq!(hosts.muster(&run).arg(&views).succeed(), "passed\n");

    let finished = hosts.muster(&run).args(["env", "-C", "/tmp"]).arg(&views).finish();
    assert!(finished.stderr.contains("a file system that their hosts share"), "{finished:?}");
    assert_eq!(finished.code(), Some(1), "{finished:?}");
}
