//! Programs on muster's library, under other people's launchers.

use crate::support::{Finished, Hosts, On, Run, Slurm, home, mpi_program, peer};

/// Puts `exchange` in the shared folder, with the library beside it.
fn install_exchange(hosts: &Hosts) {
    hosts.install(&mpi_program("judges/exchange.c"));
    let copy = r#"cp "$(MUSTER_HOME=$1 "$0" prefix)/lib/libmpi.so.12" ."#;
    hosts.host(1).shell(copy).arg(home()).succeed();
}

#[track_caller]
fn assert_agreed(output: &str) {
    assert!(output.starts_with("4 ranks agree on muster"), "{output}");
}

#[track_caller]
fn assert_refused(finished: &Finished, advice: &str) {
    assert!(!finished.status.success() && finished.stdout.is_empty(), "{finished:?}");
    assert!(finished.stderr.contains(advice), "{finished:?}");
}

#[test]
fn srun_starts_them_with_pmi2_and_is_told_what_is_missing_without() {
    let slurm = Slurm::new(2);
    install_exchange(&slurm);
    let srun =
        |flags: &str| slurm.shell(&format!("LD_LIBRARY_PATH=$PWD srun -N2 -n4 {flags} ./exchange"));
    for layout in ["block", "cyclic"] {
        assert_agreed(&srun(&format!("--mpi=pmi2 --distribution={layout}")).succeed());
    }
    for kind in ["none", "pmix"] {
        assert_refused(&srun(&format!("--mpi={kind}")).finish(), "--mpi=pmi2");
    }
}

#[test]
fn mpichs_mpiexec_starts_them_across_hosts() {
    let hosts = Hosts::new(3);
    install_exchange(&hosts);
    for mpiexec in [peer("mpich").join("bin/mpiexec"), "mpiexec.mpich".into()] {
        let mut command = hosts.host(1).program(mpiexec);
        command.args(["-hosts", "host2,host3", "-n", "4", "-genv", "LD_LIBRARY_PATH"]);
        assert_agreed(&command.arg(hosts.shared()).arg("./exchange").succeed());
    }
}

#[test]
fn under_open_mpis_mpirun_they_say_what_is_missing() {
    let hosts = Hosts::new(1);
    install_exchange(&hosts);
    let mut mpirun = hosts.host(1).program(peer("openmpi").join("bin/mpirun"));
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "-n", "4", "env", "LD_LIBRARY_PATH=."]);
    assert_refused(&mpirun.arg("./exchange").finish(), "muster run");
}
