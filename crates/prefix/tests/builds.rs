//! Different builds of muster that share one home.

use std::fs;
use std::path::{Path, PathBuf};

use muster_prefix::{CarriedFile, Folders, ModuleSource, Payload, Prefix, Runtime};

const LIBRARY_BYTES: usize = 1 << 16;

/// A build whose files have the same size as every other's, and hold only `number`.
fn build(number: u8) -> Payload {
    let bytes = vec![number; LIBRARY_BYTES].leak();
    let file = CarriedFile { name: "libmpi.so.12", bytes, fingerprint: u64::from(number) << 8 };
    Payload {
        target: "some-target",
        version: "1.0.0",
        commands: &["mpicc"],
        headers: &[],
        libraries: vec![file].leak(),
        objects: &[],
        aliases: &[],
        stand_ins: &[],
        modules: ModuleSource { text: |_| String::new(), fingerprint: 0, arrays: Vec::new },
    }
}

fn folders_in(home: &Path) -> Folders {
    Folders { data: home.join("data"), cache: home.join("cache") }
}

fn supplied_folder(folders: &Folders, build: &Payload) -> PathBuf {
    Runtime::unpack(folders, build).unwrap().supply().remove(0).1.into()
}

/// The number of the build whose library is in `folder`, which must be whole.
fn build_in(folder: &Path) -> u8 {
    let library = fs::read(folder.join("libmpi.so.12")).unwrap();
    assert!(library == [library[0]; LIBRARY_BYTES]);
    library[0]
}

#[test]
fn an_upgrade_changes_the_prefixs_library_but_not_its_path() {
    let home = tempfile::tempdir().unwrap();
    let folders = folders_in(home.path());
    let libraries = Prefix::unpack(&folders, &build(1)).unwrap().library_dir();
    Prefix::refresh(&folders, &build(2)).unwrap();
    assert_eq!(build_in(&libraries), 2);
}

#[test]
fn another_architecture_leaves_this_ones_prefix_alone() {
    let home = tempfile::tempdir().unwrap();
    let folders = folders_in(home.path());
    let libraries = Prefix::unpack(&folders, &build(1)).unwrap().library_dir();
    Prefix::unpack(&folders, &Payload { target: "another-target", ..build(2) }).unwrap();
    assert_eq!(build_in(&libraries), 1);
}

#[test]
fn builds_that_unpack_at_once_each_supply_their_own_library_and_see_no_torn_file() {
    let home = tempfile::tempdir().unwrap();
    let folders = &folders_in(home.path());
    std::thread::scope(|scope| {
        for number in 1..=3 {
            scope.spawn(move || {
                let build = build(number);
                for _ in 0..20 {
                    build_in(&Prefix::unpack(folders, &build).unwrap().library_dir());
                    assert_eq!(build_in(&supplied_folder(folders, &build)), number);
                }
            });
        }
    });
}

#[test]
fn only_the_latest_builds_libraries_are_kept() {
    let home = tempfile::tempdir().unwrap();
    let folders = folders_in(home.path());
    let supplied: Vec<_> =
        (1..=12).map(|number| supplied_folder(&folders, &build(number))).collect();
    assert_eq!(supplied.iter().filter(|folder| folder.exists()).count(), 8);
    assert_eq!(build_in(&supplied[11]), 12);
}
