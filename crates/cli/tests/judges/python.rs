//! mpi4py's wheel, as `pip install` leaves it, on machines with and without another MPI.

use std::process::Command;

use crate::assert_agreed;
use crate::support::{Account, OtherMpi, Run, binary, peer, source};

/// Empties the loader's cache and the system's MPI libraries, in a private mount namespace.
pub const HIDE_MPI: &str = r#"
    for file in /etc/ld.so.cache /usr/lib/*/libmpi.so* /usr/lib/*/libmpich.so*; do
        mount --bind /dev/null "$file"
    done"#;

/// Runs a line of shell in the activated environment. `$0` is the binary, and `x.py` an MPI program.
pub fn shell(account: &Account, preparation: &str, line: &str) -> Command {
    std::fs::copy(source("judges/exchange.py"), account.path("x.py")).unwrap();
    let lines = format!("{preparation}\n. \"$1/bin/activate\"\n{line}");
    let mut unshare = account.command("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-ec", &lines]);
    unshare.arg(binary()).arg(peer("mpi4py"));
    unshare
}

#[test]
fn with_no_other_mpi_python_gets_musters_however_it_is_started() {
    let account = Account::with_home("my home");
    let alone = shell(&account, HIDE_MPI, r#""$0" run --mpi own python x.py"#).finish();
    assert!(alone.stderr.contains("cannot load MPI library"), "{alone:?}");

    account.script("job", "exec python -m mpi4py x.py");
    for line in [
        r#""$0" run -n 4 python x.py"#,
        r#"deactivate; "$0" run -n 4 "$1/bin/python" x.py"#,
        r#""$0" run -n 4 env A=b sh -c 'python x.py'"#,
        r#""$("$0" prefix)/bin/mpiexec" -n 4 ./job"#,
    ] {
        assert_agreed(&shell(&account, HIDE_MPI, line).succeed(), 4, "muster");
    }
}

#[test]
fn python_keeps_an_mpi_that_it_finds_unless_musters_is_asked_for() {
    let account = Account::new();
    let mpich = format!("{HIDE_MPI}\nexport LD_LIBRARY_PATH={:?}", peer("mpich").join("lib"));
    for (preparation, other) in [("", OtherMpi::OpenMpi4), (&*mpich, OtherMpi::Mpich5)] {
        let run =
            |flags| shell(&account, preparation, &format!(r#""$0" run -n 2 {flags} python x.py"#));
        assert_agreed(&run("").succeed(), 2, other.description());
        assert_agreed(&run("--mpi muster").succeed(), 2, "muster");
    }
}

#[test]
fn what_python_is_offered_does_not_replace_the_library_of_a_program_that_it_starts() {
    let account = Account::new();
    account.install(&OtherMpi::Mpich5.program("judges/exchange.c"), "exchange");
    let line = r#""$0" run -n 2 python -c 'import os; os.execv("exchange", ["exchange"])'"#;
    assert_agreed(&shell(&account, HIDE_MPI, line).succeed(), 2, OtherMpi::Mpich5.description());
}

#[test]
fn a_pool_of_futures_works_with_spawned_workers_and_with_those_of_the_job() {
    let account = Account::new();
    std::fs::copy(source("judges/pool.py"), account.path("pool.py")).unwrap();
    for (preparation, line) in [
        (HIDE_MPI, r#""$0" run -n 1 python pool.py"#),
        (HIDE_MPI, r#""$0" run -n 4 python -m mpi4py.futures pool.py"#),
        ("", r#""$0" run -n 1 --mpi muster --transport tcp python pool.py"#),
    ] {
        let output = shell(&account, preparation, line).succeed();
        assert_eq!(output, "328350 3 muster\n".repeat(2), "{line}");
    }
}
