//! `--mpi auto|muster|own`, for each way that a program can find its library.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Account, Run, assert_ran_on_muster, source};

const RPATH: &str = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/vendor";
const RUNPATH: &str = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/vendor";
const OTHER: &str = "other\n";

/// Builds `vendor/FILE`, a library with that soname.
fn build_library(account: &Account, source_name: &str, file: &str, flags: &[&str]) {
    fs::create_dir_all(account.path("vendor")).unwrap();
    let mut compiler = compiler(account, source_name);
    compiler.args([
        "-shared",
        "-fPIC",
        "-o",
        &format!("vendor/{file}"),
        &format!("-Wl,-soname,{file}"),
    ]);
    compiler.args(flags).succeed();
}

/// The system's compiler, with MPICH's ABI from muster's header and libraries from `vendor/`.
fn compiler(account: &Account, source_name: &str) -> Command {
    let mut compiler = account.command("cc");
    compiler
        .arg(source(&format!("prefix/{source_name}")))
        .arg("-I")
        .arg(account.prefix().join("include"));
    compiler.args(["-Lvendor", "-Wl,--no-as-needed"]);
    compiler
}

/// Builds `./program` for another vendor's library of that name.
fn build_for_other(account: &Account, library: &str, flags: &[&str]) {
    build_library(account, "other_library.c", library, &[]);
    let mut compiler = compiler(account, "which_library.c");
    compiler.args(["-o", "program"]).args(flags).arg(format!("-l:{library}")).succeed();
}

fn run(account: &Account, mpi: &str, command: &[&str]) -> Command {
    let mut muster = account.muster(&["run", "--mpi", mpi]);
    muster.args(command);
    muster
}

#[test]
fn only_mpi_muster_replaces_a_library_that_the_program_finds() {
    // A blank matters, because LD_PRELOAD cannot hold one.
    for account in [Account::new(), Account::with_home("my home")] {
        for library in ["libmpi.so.12", "libmpich.so.12"] {
            for flags in [&[RPATH][..], &[RUNPATH], &[]] {
                build_for_other(&account, library, flags);
                let on = |mpi| {
                    let library_path = flags.is_empty().then_some(("LD_LIBRARY_PATH", "vendor"));
                    run(&account, mpi, &["./program"]).envs(library_path).succeed()
                };
                assert_eq!([on("auto"), on("own")], [OTHER; 2], "{library} {flags:?}");
                assert_ran_on_muster(&on("muster"));
            }
        }
    }
}

/// Builds a `./program` whose library is nowhere, even on a machine that has an MPI installed.
fn build_without_library(account: &Account, library: &str) {
    build_for_other(account, library, &[RUNPATH, "-Wl,-z,nodefaultlib"]);
    fs::remove_file(account.path("vendor").join(library)).unwrap();
    account.shell(r#"ln -s "$(cc -print-file-name=libc.so.6)" vendor"#).succeed();
}

#[test]
fn a_program_that_finds_no_library_gets_musters_unless_told_not_to() {
    for library in ["libmpi.so.12", "libmpich.so.12"] {
        let account = Account::new();
        build_without_library(&account, library);
        assert_ran_on_muster(&run(&account, "auto", &["./program"]).succeed());
        assert_ran_on_muster(&run(&account, "muster", &["./program"]).succeed());
        let failed = run(&account, "own", &["./program"]).finish();
        assert!(!failed.status.success() && failed.stderr.contains(library), "{failed:?}");
    }
}

#[test]
fn a_program_is_seen_by_its_bare_name_and_among_a_wrappers_arguments() {
    let account = Account::new();
    build_without_library(&account, "libmpi.so.12");
    assert_ran_on_muster(&run(&account, "auto", &["env", "A=b", "./program"]).succeed());
    assert_ran_on_muster(&run(&account, "auto", &["program"]).succeed());
    assert_ran_on_muster(&account.shell(r#"PATH=$PWD:$PATH; cd /; "$0" run program"#).succeed());
}

#[test]
fn a_library_that_only_another_library_needs_is_supplied_too() {
    let account = Account::new();
    build_library(&account, "other_library.c", "libmpi.so.12", &[]);
    let flags = ["-l:libmpi.so.12", "-Wl,-z,nodefaultlib"];
    build_library(&account, "profiling_tool.c", "libsolver.so", &flags);
    let flags = ["-o", "program", "-lsolver", "-Wl,-rpath-link,vendor", RUNPATH];
    compiler(&account, "which_library.c").args(flags).succeed();
    let described = run(&account, "auto", &["./program"]).succeed();
    assert_ran_on_muster(described.strip_prefix("profiled ").unwrap());
}

#[test]
fn the_launcher_supplies_its_own_builds_library_and_not_the_prefixs() {
    let account = Account::new();
    account.build("loaded_from");
    let loaded_from = |mpi| run(&account, mpi, &["./loaded_from"]).succeed();
    assert!(Path::new(&loaded_from("auto")).starts_with(account.home().join("cache")));
    assert!(Path::new(&loaded_from("own")).starts_with(account.prefix()));
}

#[test]
fn a_program_built_for_muster_takes_another_library_only_under_mpi_own() {
    let account = Account::new();
    account.build("which_library");
    build_library(&account, "other_library.c", "libmpi.so.12", &[]);
    let on =
        |mpi| run(&account, mpi, &["./which_library"]).env("LD_LIBRARY_PATH", "vendor").succeed();
    assert_ran_on_muster(&on("auto"));
    assert_eq!(on("own"), OTHER);
}

#[test]
fn a_library_path_given_to_mpiexec_counts_as_found() {
    let account = Account::new();
    build_for_other(&account, "libmpi.so.12", &[]);
    let mut mpiexec = account.command(account.prefix().join("bin/mpiexec"));
    assert_eq!(mpiexec.args(["-genv", "LD_LIBRARY_PATH", "vendor", "./program"]).succeed(), OTHER);
}

#[test]
fn a_script_keeps_its_programs_library_unless_muster_is_asked_for() {
    for account in [Account::new(), Account::with_home("my home")] {
        build_for_other(&account, "libmpi.so.12", &[]);
        account.script("job", "LD_LIBRARY_PATH=vendor:$LD_LIBRARY_PATH ./program");
        assert_eq!(run(&account, "auto", &["./job"]).succeed(), OTHER);
        assert_ran_on_muster(&run(&account, "muster", &["./job"]).succeed());
    }
}

#[test]
fn a_program_without_mpi_gets_no_library_that_a_linked_program_would_load_and_no_prefix() {
    let account = Account::new();
    // Whether it is offered a library at all depends on this machine having none.
    let lines = r#"echo "$LD_PRELOAD"; test -z "$LD_LIBRARY_PATH" || ls "$LD_LIBRARY_PATH""#;
    let given = run(&account, "auto", &["sh", "-c", lines]).env_remove("LD_PRELOAD").succeed();
    assert!(["\n", "\nlibmpi.so\n"].contains(&&*given), "{given}");
    assert!(!account.home().join("data").exists());
}

#[test]
fn a_program_that_could_load_another_mpi_by_name_is_offered_none() {
    let account = Account::new();
    build_library(&account, "other_library.c", "libmpi.so.40", &[]);
    let mut muster = run(&account, "auto", &["printenv", "LD_LIBRARY_PATH"]);
    assert_eq!(muster.env("LD_LIBRARY_PATH", "/mine:vendor").succeed(), "/mine:vendor\n");
}

#[test]
fn a_swap_keeps_the_users_own_paths() {
    let account = Account::new();
    let mut muster = run(&account, "muster", &["printenv", "LD_LIBRARY_PATH", "LD_PRELOAD"]);
    let values = muster.env("LD_LIBRARY_PATH", "/mine").env("LD_PRELOAD", "libm.so.6").succeed();
    assert!(values.contains(":/mine\n") && values.ends_with(":libm.so.6\n"), "{values}");
}

#[test]
fn a_linked_profiling_tool_still_sees_the_calls_after_a_swap() {
    let account = Account::new();
    build_library(&account, "profiling_tool.c", "libtool.so", &[]);
    build_for_other(&account, "libmpi.so.12", &[RPATH, "-ltool"]);
    let described = run(&account, "muster", &["./program"]).succeed();
    assert_ran_on_muster(described.strip_prefix("profiled ").expect("the tool was bypassed"));
}

#[test]
fn a_program_with_another_binary_interface_is_never_captured() {
    let account = Account::new();
    build_for_other(&account, "libmpi.so.40", &[RUNPATH]);
    assert_eq!(run(&account, "auto", &["./program"]).succeed(), OTHER);

    let refused = run(&account, "muster", &["./program"]).finish();
    assert_eq!(refused.code(), Some(125), "{refused:?}");
    assert!(refused.stderr.contains("cannot replace libmpi.so.40"), "{refused:?}");

    account.script("job", "./program");
    assert_eq!(run(&account, "muster", &["./job"]).succeed(), OTHER);
}

#[test]
fn several_ranks_of_an_open_mpi_program_are_refused_without_pmix() {
    let account = Account::new();
    build_for_other(&account, "libmpi.so.40", &[RUNPATH]);
    let run = |mpi| {
        let mut job = run(&account, mpi, &["-n", "2", "./program"]);
        job.env("MUSTER_PMI", "pmi1");
        job
    };
    let refused = run("auto").finish();
    assert_eq!((refused.code(), refused.text().as_str()), (Some(125), ""));
    assert!(refused.stderr.contains("needs Open MPI's libmpi.so.40"), "{refused:?}");
    assert_eq!(run("own").succeed(), OTHER.repeat(2));
}

#[test]
fn several_ranks_of_an_mpi_program_are_refused_an_empty_environment() {
    let account = Account::new();
    build_for_other(&account, "libmpi.so.12", &[RUNPATH]);
    let words = ["-n", "2", "env", "-i", "A=b", "./program"];
    let refused = run(&account, "auto", &words).finish();
    assert_eq!((refused.code(), refused.text().as_str()), (Some(125), ""));
    assert!(refused.stderr.contains("`env -i` removes"), "{refused:?}");
    assert_eq!(run(&account, "own", &words).succeed(), OTHER.repeat(2));
    run(&account, "auto", &["-n", "2", "env", "-i", "/bin/true"]).succeed();
}

#[test]
fn the_loader_that_a_mere_argument_names_is_not_run() {
    let account = Account::new();
    account.script("loader", "touch ran");
    build_for_other(&account, "libmpi.so.12", &["-Wl,--dynamic-linker=./loader"]);
    run(&account, "auto", &["cksum", "./program"]).succeed();
    assert!(!account.path("ran").exists());
}
