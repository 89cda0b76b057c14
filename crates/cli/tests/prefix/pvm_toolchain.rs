//! Building PVM programs, and the choice of their library.

use std::fs;
use std::path::Path;

use crate::support::{Account, Finished, Run, source};

const RPATH: &str = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/vendor";
const RUNPATH: &str = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/vendor";

/// Builds `./program` for another PVM, which lies in `vendor/`.
fn build_for_other(account: &Account, flags: &[&str]) {
    fs::create_dir_all(account.path("vendor")).unwrap();
    for (name, part) in [("libpvm3.so.3", "-DTASKS"), ("libgpvm3.so.3", "-DGROUPS")] {
        let mut compiler = account.command("cc");
        compiler.args(["-shared", "-fPIC", part, &format!("-Wl,-soname,{name}"), "-o"]);
        compiler.arg(format!("vendor/{name}")).arg(source("prefix/other_pvm.c")).succeed();
    }
    let mut compiler = account.command("cc");
    compiler.arg(source("prefix/which_pvm.c")).arg("-I").arg(account.prefix().join("include"));
    compiler.args(["-o", "program", "-Lvendor", "-l:libgpvm3.so.3", "-l:libpvm3.so.3", "-ldl"]);
    compiler.args(flags).succeed();
}

fn run(account: &Account, words: &str) -> Finished {
    account.muster(&["run"]).args(words.split(' ')).finish()
}

/// Checks that one task has run, and had all its calls from under `folder`.
#[track_caller]
fn assert_loaded_from(finished: &Finished, folder: &Path) {
    let (text, folder) = (finished.text(), folder.canonicalize().unwrap());
    let is_there = |file| Path::new(file).canonicalize().is_ok_and(|it| it.starts_with(&folder));
    assert!(text.lines().count() == 2 && text.lines().all(is_there), "{finished:?}");
}

#[test]
fn any_of_pvms_libraries_links_in_any_order_and_brings_no_mpi() {
    let account = Account::with_home("my home");
    account.copy_source("which_pvm.c", "main.c");
    for flags in [
        "-Wl,--as-needed -lpvm3 -lgpvm3 -lpgpvm2",
        "-Wl,--as-needed -l gpvm3",
        "-Wl,--no-as-needed -lpgpvm2 -lfpvm3 -lgpvm3 -lpvm3",
    ] {
        account.muster(&["cc", "main.c", "-ldl"]).args(flags.split(' ')).succeed();
        let program = || account.command(account.path("a.out"));
        assert_loaded_from(&program().finish(), &account.prefix());
        let libraries = program().env("LD_TRACE_LOADED_OBJECTS", "1").succeed();
        assert!(!libraries.contains("libmpi"), "{flags}: {libraries}");
    }
    assert_loaded_from(&run(&account, "./a.out"), &account.home().join("cache"));
}

#[test]
fn a_program_of_the_nineties_compiles_and_records_only_with_use_pgtrace() {
    let account = Account::new();
    account.copy_source("old_pvm.c", "main.c");
    for (flag, records) in [("-UUSE_PGTRACE", false), ("-DUSE_PGTRACE", true)] {
        let strict = ["cc", "-std=gnu89", "-pedantic", "-Wall", "-Werror", flag, "main.c"];
        account.muster(&strict).args(["-lpvm3", "-lpgpvm2"]).succeed();
        assert_eq!(run(&account, "./a.out recording").text(), "enrolled\n");
        assert_eq!(account.path("recording").exists(), records);
    }
}

#[test]
fn a_pvm_program_or_source_starts_as_one_task_unless_ranks_are_counted() {
    let account = Account::new();
    account.copy_source("which_pvm.c", "body.h");
    fs::write(account.path("main.c"), "#include \"body.h\"\n").unwrap();
    account.muster(&["cc", "main.c", "-lpvm3", "-ldl"]).succeed();
    for command in ["./a.out", "env A=b ./a.out", "main.c"] {
        let finished = run(&account, &format!("--hosts localhost:3 {command}"));
        assert_loaded_from(&finished, account.home());
    }
    assert_eq!(run(&account, "--hosts localhost:3 -n 2 ./a.out").text().lines().count(), 4);
}

#[test]
fn another_pvm_is_kept_with_a_note_unless_musters_is_asked_for() {
    for (account, flag) in [(Account::new(), RUNPATH), (Account::with_home("my home"), RPATH)] {
        build_for_other(&account, &[flag]);
        let kept = run(&account, "./program");
        assert_loaded_from(&kept, &account.path("vendor"));
        assert!(kept.stderr.contains("`--mpi muster`") && kept.stderr.lines().count() == 1);
        for command in ["./program", "env A=b ./program"] {
            let swapped = run(&account, &format!("--mpi muster {command}"));
            assert_loaded_from(&swapped, account.home());
            assert_eq!(swapped.stderr, "");
        }
    }
}

#[test]
fn a_script_gets_musters_pvm_with_no_preload_that_would_slow_an_mpi_program() {
    let account = Account::new();
    build_for_other(&account, &[RUNPATH]);
    account.script("job", "echo $LD_PRELOAD >preloads; ./program");
    assert_loaded_from(&run(&account, "--mpi muster ./job"), account.home());
    let preloads = fs::read_to_string(account.path("preloads")).unwrap();
    assert!(!preloads.contains("pvm3") && preloads.contains("swap-mpi"), "{preloads}");
}

#[test]
fn a_program_that_lacks_any_of_pvms_libraries_gets_all_of_musters() {
    let account = Account::new();
    // Even on a machine that has a PVM installed.
    build_for_other(&account, &[RUNPATH, "-Wl,-z,nodefaultlib"]);
    let lines =
        r#"for name in libc.so.6 libdl.so.2; do ln -s "$(cc -print-file-name=$name)" vendor; done"#;
    account.shell(lines).succeed();
    for name in ["libgpvm3.so.3", "libpvm3.so.3"] {
        fs::remove_file(account.path("vendor").join(name)).unwrap();
        assert_loaded_from(&run(&account, "./program"), account.home());
    }
}
