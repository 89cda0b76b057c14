//! Where the prefix goes, and that it stays whole.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::support::{self, Account, Run, assert_ran_on_muster};

const FILES: [&str; 12] = [
    "bin/mpicc",
    "bin/mpicxx",
    "bin/mpiCC",
    "bin/mpic++",
    "bin/mpiexec",
    "bin/mpirun",
    "include/mpi.h",
    "lib/libmpi.so",
    "lib/libmpi.so.12",
    "lib/libmpich.so.12",
    "lib/pkgconfig/mpi.pc",
    "lib/pkgconfig/muster.pc",
];

fn each_file<T>(prefix: &Path, look: impl Fn(&Path) -> std::io::Result<T>) -> [T; FILES.len()] {
    FILES.map(|name| look(&prefix.join(name)).unwrap_or_else(|error| panic!("{name}: {error}")))
}

#[test]
fn a_whole_prefix_is_not_written_again() {
    let account = Account::new();
    let identity = |file: &Path| fs::metadata(file).map(|found| (found.ino(), found.ctime_nsec()));
    assert_eq!(each_file(&account.prefix(), identity), each_file(&account.prefix(), identity));
}

#[test]
fn a_damaged_prefix_mends_itself() {
    let account = Account::new();
    let prefix = account.prefix();
    let whole = each_file(&prefix, |file| fs::read(file));

    let header = prefix.join("include/mpi.h");
    fs::write(&header, vec![b'?'; header.metadata().unwrap().len() as usize]).unwrap();
    fs::write(prefix.join("lib/libmpi.so.12"), "").unwrap();
    fs::remove_dir_all(prefix.join("lib/pkgconfig")).unwrap();
    fs::remove_file(prefix.join("bin/mpirun")).unwrap();
    fs::remove_file(prefix.join("lib/libmpi.so")).unwrap();
    fs::write(prefix.join("lib/libmpi.so"), "no link").unwrap();
    fs::set_permissions(prefix.join("bin/mpicc"), fs::Permissions::from_mode(0o644)).unwrap();

    assert!(each_file(&account.prefix(), |file| fs::read(file)) == whole);
    account.command(prefix.join("bin/mpicc")).arg("-show").succeed();
}

#[test]
fn a_run_brings_the_prefix_up_to_its_own_build() {
    let account = Account::new();
    let program = account.build("which_library");
    fs::write(account.prefix().join("lib/libmpi.so.12"), "another build").unwrap();
    account.muster(&["run", "true"]).succeed();
    assert_ran_on_muster(&account.command(program).succeed());
}

#[test]
fn a_program_runs_after_all_state_was_deleted() {
    let account = Account::new();
    account.build("which_library");
    fs::remove_dir_all(account.home()).unwrap();
    assert_ran_on_muster(&account.muster(&["run", "./which_library"]).succeed());
}

#[test]
fn many_first_uses_at_once_by_two_installations_all_succeed() {
    let account = Account::new();
    account.copy_source("which_library.c", "main.c");
    let binaries = [support::binary().to_owned(), account.install(support::binary(), "second")];
    let names: Vec<_> = (0..8).map(|index| format!("./program{index}")).collect();
    let compilers = names
        .iter()
        .zip(binaries.iter().cycle())
        .map(|(name, binary)| account.command(binary).args(["cc", "main.c", "-o", name]).start());
    for (compiler, name) in compilers.collect::<Vec<_>>().into_iter().zip(&names) {
        let finished = compiler.finish();
        assert!(finished.status.success(), "{finished:?}");
        assert_ran_on_muster(&account.command(account.path(name)).succeed());
    }
}

#[test]
fn the_classic_commands_work_after_the_binary_has_moved() {
    let account = Account::new();
    let installed = account.install(support::binary(), "muster");
    let prefix = account.command(&installed).arg("prefix").succeed();
    fs::rename(installed, account.path("elsewhere")).unwrap();

    let commands = Path::new(prefix.trim_end()).join("bin");
    account.copy_source("which_library.c", "main.c");
    account.command(commands.join("mpicc")).arg("main.c").succeed();
    let mut launcher = account.command(commands.join("mpiexec"));
    assert_ran_on_muster(&launcher.args(["-n", "1", "./a.out"]).succeed());
}

#[test]
fn the_classic_commands_hand_over_to_an_upgraded_binary() {
    let account = Account::new();
    let installed = account.install(support::binary(), "muster");
    let prefix = account.command(&installed).arg("prefix").succeed();
    account.script("muster", r#"echo "the upgrade got $*""#);
    let mut compiler = account.command(Path::new(prefix.trim_end()).join("bin/mpicc"));
    assert_eq!(compiler.arg("-show").succeed(), "the upgrade got -show\n");
}

#[test]
fn muster_home_beats_the_xdg_folders_which_beat_home() {
    let account = Account::new();
    fs::create_dir(account.path("user")).unwrap();
    let mut muster = account.muster(&["prefix"]);
    muster.env("HOME", account.path("user")).env("XDG_DATA_HOME", account.path("xdg"));
    let is_under =
        |folder: &str, prefix: String| Path::new(&prefix).starts_with(account.path(folder));
    assert!(is_under("relative", muster.env("MUSTER_HOME", "relative").succeed()));
    assert!(is_under("xdg/muster", muster.env_remove("MUSTER_HOME").succeed()));
    assert!(is_under(
        "user/.local/share/muster",
        muster.env("XDG_DATA_HOME", "relative").succeed()
    ));
}

#[test]
fn only_mpi_programs_need_a_usable_home_and_the_error_says_what_to_set() {
    let account = Account::new();
    account.build("which_library");
    // Not even root can create a folder in /proc.
    for home in [None, Some(account.path("absent")), Some("/proc".into())] {
        let finish = |arguments: &[&str]| {
            let mut muster = account.muster(arguments);
            for name in ["MUSTER_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HOME"] {
                muster.env_remove(name);
            }
            muster.envs(home.as_ref().map(|home| ("HOME", home))).finish()
        };
        assert_eq!(finish(&["run", "echo", "fine"]).text(), "fine\n");
        for refused in [finish(&["prefix"]), finish(&["run", "./which_library"])] {
            assert_eq!(refused.code(), Some(125), "{refused:?}");
            assert!(refused.stderr.contains("set MUSTER_HOME"), "{refused:?}");
        }
    }
    assert!(!account.path("absent").exists());
}

#[test]
fn a_home_that_no_library_path_can_name_is_refused() {
    let refused = Account::with_home("a:b").muster(&["prefix"]).finish();
    assert!(refused.stderr.contains("may not contain ':'"), "{refused:?}");
}
