//! Programs that others built for their own MPI, on muster's library.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::peer;
use crate::support::{Account, Finished, Run};

/// Runs it, and insists that the loader bound every MPI call in `ranks` processes to muster's library.
pub fn finish_on_muster(account: &Account, ranks: usize, command: &mut Command) -> Finished {
    fs::create_dir(account.path("loader")).unwrap();
    command.env("LD_DEBUG", "bindings").env("LD_DEBUG_OUTPUT", account.path("loader/process"));
    let finished = command.finish();
    assert!(finished.status.success(), "{finished:?}");

    let logs = fs::read_dir(account.path("loader")).unwrap();
    let logs: Vec<_> = logs.map(|log| fs::read_to_string(log.unwrap().path()).unwrap()).collect();
    // "binding file PROGRAM [0] to LIBRARY [0]: normal symbol `MPI_Send'"
    for binding in
        logs.iter().flat_map(|log| log.lines()).filter(|line| line.contains("symbol `MPI_"))
    {
        let (_, library) = binding.split_once("] to ").unwrap();
        assert!(Path::new(library).starts_with(account.home()), "{binding}");
    }
    assert_eq!(logs.iter().filter(|log| log.contains("symbol `MPI_Finalize'")).count(), ranks);
    finished
}

#[test]
fn debians_netpipe_finds_every_message_intact() {
    // Plain, preposted, synchronous, one way, and at odd addresses.
    for mode in [&[][..], &["-a"], &["-S"], &["-s"], &["-O", "1,3"]] {
        let account = Account::new();
        let mut muster =
            account.muster(&["run", "-n", "2", "--mpi", "muster", "NPmpich2", "-i", "-n", "20"]);
        let finished = finish_on_muster(&account, 2, muster.args(mode));
        let report = finished.text() + &finished.stderr;
        assert!(report.matches("Integrity check passed").count() > 40, "{finished:?}");
        assert!(!report.contains("failed"), "{finished:?}");
    }
}

#[test]
fn intels_benchmarks_run_to_their_end() {
    let account = Account::new();
    let mut muster = account.muster(&["run", "-n", "3", "--mpi", "muster"]);
    muster.arg(peer("intel").join("bin/IMB-MPI1")).args(["-msglog", "0:20", "-iter", "10"]);
    // Intel's own library is within the program's reach, as it is for Intel's users.
    let report =
        finish_on_muster(&account, 3, muster.env("LD_LIBRARY_PATH", peer("intel").join("lib")))
            .text();
    for benchmark in ["PingPong", "Exchange", "Allreduce", "Reduce_scatter", "Alltoallv", "Barrier"]
    {
        assert!(report.contains(&format!("# Benchmarking {benchmark} ")), "{benchmark}: {report}");
    }
    assert!(report.contains("All processes entering MPI_Finalize"), "{report}");
}
