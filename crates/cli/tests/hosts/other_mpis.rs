//! Other MPIs' programs across hosts.

use std::process::Command;

use crate::support::{Hosts, On, OtherMpi, Run, Slurm};
use crate::torch::misleading_hosts;

const UNEVEN: &str = "host1:1,host2:2,host3:1";

/// Runs a program of `mpi` behind `env`, and with no flag but the hosts.
fn run(hosts: &Hosts, mpi: OtherMpi, source: &str) -> Command {
    let mut muster = hosts.muster(&["run", "--hosts", UNEVEN, "env"]);
    muster.args(mpi.variables().iter().map(|(name, value)| format!("{name}={}", value.display())));
    muster.arg(hosts.install(&mpi.program(source)));
    muster
}

#[track_caller]
fn assert_nothing_is_left(hosts: &Hosts) {
    hosts.wait_until_idle();
    for host in hosts.all() {
        assert_eq!(
            host.shell("ls -A /dev/shm; find /tmp -maxdepth 1 -name 'ompi*' -o -name 'pmix*'")
                .succeed(),
            ""
        );
    }
}

fn runs_as_one_job(mpi: OtherMpi) {
    let hosts = misleading_hosts();
    let running = run(&hosts, mpi, "judges/place.c").start();
    for (rank, neighbours) in [1, 2, 2, 1].into_iter().enumerate() {
        let library = mpi.description();
        running.wait_for_output(&format!(
            "{rank} of 4, {neighbours} here, program 0, sum 6, {library}"
        ));
    }
    // MPICH on UCX sometimes hangs in MPI_Finalize across hosts, under its own launcher too.
    if !matches!(mpi, OtherMpi::Mpich4 | OtherMpi::Mpich5) {
        let finished = running.finish();
        assert!(finished.status.success(), "{finished:?}");
        assert_nothing_is_left(&hosts);
    }
}

#[test]
fn mpich_4_runs_across_hosts() {
    runs_as_one_job(OtherMpi::Mpich4);
}

#[test]
fn mpich_5_runs_across_hosts() {
    runs_as_one_job(OtherMpi::Mpich5);
}

#[test]
fn intel_mpi_runs_across_hosts() {
    runs_as_one_job(OtherMpi::Intel);
}

#[test]
fn open_mpi_4_runs_across_hosts() {
    runs_as_one_job(OtherMpi::OpenMpi4);
}

#[test]
fn open_mpi_5_runs_across_hosts() {
    runs_as_one_job(OtherMpi::OpenMpi5);
}

#[test]
fn an_open_mpi_rank_that_aborts_ends_the_job_on_all_hosts() {
    let hosts = misleading_hosts();
    let finished = run(&hosts, OtherMpi::OpenMpi5, "launcher/fate.c").args(["abort", "7"]).finish();
    assert!(finished.stderr.contains("rank 1 on host2 aborted with code 7"), "{finished:?}");
    assert_eq!(finished.code(), Some(7));
    assert_nothing_is_left(&hosts);
}

#[test]
fn a_host_without_libpmix_is_named_unless_the_program_brings_its_own() {
    let hosts = misleading_hosts();
    hosts.host(3).administer(
        "for file in /usr/lib*/libpmix.so.2 /usr/lib/*/libpmix.so.2; do
            [ ! -e $file ] || mount --bind /dev/null $file; done",
    );
    run(&hosts, OtherMpi::OpenMpi5, "judges/exchange.c").succeed();

    let finished = run(&hosts, OtherMpi::OpenMpi4, "judges/exchange.c").finish();
    assert!(finished.stderr.contains("on host3 libpmix.so.2 does not load"), "{finished:?}");
    assert!(!finished.status.success());

    // It stands for a program with a PMIx client built in, which greets the server and waits.
    let client = r#"echo $PMIX_NAMESPACE >/dev/tcp/127.0.0.1/${PMIX_SERVER_URI4##*:}; sleep 1000"#;
    let finished = hosts.muster(&["run", "--hosts", "host3:2", "bash", "-c", client]).finish();
    for part in ["cannot serve PMIx on host3", "libpmix2 (Debian, Ubuntu)"] {
        assert!(finished.stderr.contains(part), "{finished:?}");
    }
    assert_eq!(finished.code(), Some(125));
    assert_nothing_is_left(&hosts);
}

#[test]
fn open_mpi_and_intel_mpi_run_as_one_job_inside_a_slurm_allocation() {
    let slurm = Slurm::with_muster(2);
    for mpi in [OtherMpi::OpenMpi4, OtherMpi::OpenMpi5, OtherMpi::Intel] {
        slurm.install(&mpi.program("judges/exchange.c"));
        let mut job = slurm.allocate("-N2 -n3", "muster run ./exchange");
        let text = job.envs(mpi.variables()).succeed();
        assert!(text.contains(&format!("3 ranks agree on {}", mpi.description())), "{text}");
    }
}
