//! `muster cc`, its classic names, and what build systems ask of them.

use crate::support::{Account, Run, assert_ran_on_muster};

fn account_with_source(home: &str) -> Account {
    let account = Account::with_home(home);
    account.copy_source("which_library.c", "main.c");
    account
}

#[test]
fn compiling_and_linking_apart_draws_no_warning() {
    let account = account_with_source("home");
    for arguments in [&["cc", "-Wall", "-Wpedantic", "-c", "main.c"][..], &["cc", "main.o"]] {
        let finished = account.muster(arguments).finish();
        assert!(finished.status.success() && finished.stderr.is_empty(), "{finished:?}");
    }
    assert_ran_on_muster(&account.command(account.path("a.out")).succeed());
}

#[test]
fn the_shown_command_builds_a_program_whatever_the_paths_hold() {
    for home in ["my home", "it's \"a,b\" #1"] {
        let account = account_with_source(home);
        let line = r#"eval "$("$0" cc -show main.c -o 'the $program')"; './the $program'"#;
        assert_ran_on_muster(&account.shell(line).succeed());
    }
}

#[test]
fn the_shown_flags_build_a_program_in_either_dialect() {
    let account = account_with_source("home");
    for (compile, link) in
        [("-show-compile-info", "-show-link-info"), ("--showme:compile", "-showme:link")]
    {
        let line = format!(r#"eval "cc $("$0" cc {compile}) main.c $("$0" cc {link})"; ./a.out"#);
        assert_ran_on_muster(&account.shell(&line).succeed());
    }
}

#[test]
fn the_library_is_added_only_when_there_is_something_to_link() {
    let account = Account::new();
    let given = |arguments| account.muster(arguments).env("MUSTER_CC", "echo").succeed();
    assert!(given(&["cc", "main.c", "-lm"]).contains(" main.c -lm -Wl,-rpath"));
    assert!(given(&["cc", "main.c"]).ends_with(" -lmpi\n"));
    for arguments in
        [&["cc", "-c", "main.c"][..], &["cc", "-E", "-"], &["cc", "-v"], &["cc", "--help"]]
    {
        assert!(!given(arguments).contains("-lmpi"), "{arguments:?}");
    }
}

#[test]
fn each_classic_name_calls_the_compiler_of_its_language() {
    let account = Account::new();
    let commands = account.prefix().join("bin");
    for (name, compiler) in [("mpicc", "my-cc "), ("mpicxx", "my-c++ "), ("mpic++", "my-c++ ")] {
        let mut command = account.command(commands.join(name));
        command.env("MUSTER_CC", "my-cc").env("MUSTER_CXX", "my-c++").env("CC", "mpicc");
        assert!(command.arg("-show").succeed().starts_with(compiler), "{name}");
    }
}

#[test]
fn the_compilers_status_is_passed_on() {
    let account = Account::new();
    let compiler = account.script("compiler", "exit 7");
    assert_eq!(account.muster(&["cc", "x.c"]).env("MUSTER_CC", compiler).finish().code(), Some(7));
}

#[test]
fn a_missing_compiler_is_named_with_the_variable_that_picks_it() {
    let account = account_with_source("home");
    for subcommand in ["cc", "run"] {
        let failed = account.muster(&[subcommand, "main.c"]).env("MUSTER_CC", "absent-cc").finish();
        assert_eq!(failed.code(), Some(125), "{failed:?}");
        assert!(
            failed.stderr.contains("absent-cc") && failed.stderr.contains("MUSTER_CC"),
            "{failed:?}"
        );
    }
}

#[test]
fn env_puts_the_classic_commands_first_and_leaves_the_library_path_alone() {
    let account = Account::with_home("my home");
    let line = r#"unset PKG_CONFIG_PATH; eval "$("$0" env)"
                  command -v mpicc; echo "$PKG_CONFIG_PATH"; echo "${LD_LIBRARY_PATH-unset}""#;
    let prefix = account.prefix();
    let expected = format!("{0}/bin/mpicc\n{0}/lib/pkgconfig\nunset\n", prefix.display());
    assert_eq!(account.shell(line).succeed(), expected);
}
