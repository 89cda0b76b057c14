//! Open MPI's programs on one machine, which muster serves through PMIx.

use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::assert_agreed;
use crate::support::{Account, OtherMpi, Run};

/// `muster run` with these flags. Open MPI is kept off the network.
fn run(account: &Account, flags: &str) -> Command {
    let mut muster = account.muster(&["run"]);
    muster.args(flags.split_whitespace()).env("OMPI_MCA_pml", "ob1").env("OMPI_MCA_btl", "^tcp");
    muster
}

#[test]
fn programs_run_as_one_job_also_one_after_another_behind_a_script() {
    let account = Account::new();
    for mpi in OtherMpi::OPEN_MPIS {
        let exchange = mpi.program("judges/exchange.c");
        assert_agreed(&run(&account, "-n 5").arg(&exchange).succeed(), 5, mpi.description());
        account.script("job", &format!("'{0}' && '{0}'", exchange.display()));
        let text = run(&account, "-n 2 ./job").succeed();
        assert_eq!(text.matches("2 ranks agree").count(), 2, "{text}");
    }
}

#[test]
fn each_program_of_a_job_knows_its_number() {
    let account = Account::new();
    let mpiexec = account.prefix().join("bin/mpiexec");
    for place in OtherMpi::OPEN_MPIS.map(|mpi| mpi.program("judges/place.c")) {
        let mut job = account.command(&mpiexec);
        job.args(["-n", "1"]).arg(&place).args([":", "-n", "2"]).arg(&place);
        let text = job.env("OMPI_MCA_pml", "ob1").env("OMPI_MCA_btl", "^tcp").succeed();
        for line in ["0 of 3, 3 here, program 0", "2 of 3, 3 here, program 1"] {
            assert!(text.contains(line), "{text}");
        }
    }
}

#[test]
fn a_rank_that_aborts_or_skips_init_or_finalize_ends_the_job() {
    let account = Account::new();
    for fate in OtherMpi::OPEN_MPIS.map(|mpi| mpi.program("launcher/fate.c")) {
        for (script, status, message) in [
            (r#""$0" abort 7"#, 7, "aborted with code 7"),
            (r#""$0" exit 0"#, 125, "exited without calling MPI_Finalize"),
            (r#"test $RANK = 1 || "$0" return"#, 125, "exited without calling MPI_Init"),
        ] {
            let finished = run(&account, "-n 2 sh -c").arg(script).arg(&fate).finish();
            let blames = |line: &str| line.starts_with("error: rank 1 ") && line.contains(message);
            assert!(finished.stderr.lines().any(blames), "{finished:?}");
            assert_eq!(finished.code(), Some(status));
        }
    }
}

#[test]
fn shared_memory_and_session_files_go_with_a_job_whose_rank_or_agent_is_killed() {
    let account = Account::new();
    let temporary = account.path("temporary");
    std::fs::create_dir(&temporary).unwrap();
    let show = r#"echo $(grep -om1 '/dev/shm/.*' /proc/$PPID/maps) $PPID \
        $(cut -d' ' -f4 /proc/$PPID/stat) shown; exec sleep 1000"#;
    for (mpi, victim) in [(OtherMpi::OpenMpi4, 1), (OtherMpi::OpenMpi5, 2)] {
        let mut job = run(&account, "-n 2");
        job.arg(mpi.program("launcher/fate.c")).args(["start", show]).env("TMPDIR", &temporary);
        let running = job.start();
        running.wait_for_output("shown");
        let text = running.stdout();
        let words: Vec<_> = text[text.find("/dev/shm/").unwrap()..].split_whitespace().collect();
        let folder = Path::new(words[0]).parent().unwrap();
        assert!(Path::new(words[0]).exists());
        kill_process(Pid::from_raw(words[victim].parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        assert!(!running.finish().status.success());
        assert!(!folder.exists(), "{folder:?}");
        assert_eq!(temporary.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_slurm_batch_jobs_variables_do_not_split_the_job() {
    let mpi = OtherMpi::OpenMpi4;
    let account = Account::new();
    let mut job = run(&account, "--local -n 2");
    job.envs([("SLURM_JOBID", "3"), ("SLURM_NODELIST", "localhost")]);
    assert_agreed(&job.arg(mpi.program("judges/exchange.c")).succeed(), 2, mpi.description());
}
