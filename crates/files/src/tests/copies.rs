use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::{Lab, Scratch, entries};
use crate::protocol::{Ask, MAX_DEPTH, Piece};
use crate::source::BATCH_BYTES;
use crate::{Distribution, Error, Gathering, Layout, Report, Sources};

fn send(lab: &mut Lab, paths: &[PathBuf], target: &str, distribution: Distribution) -> Report {
    let sources = Sources::new(paths, Some(target.as_ref()), "/".as_ref(), distribution).unwrap();
    sources.send_to(lab, &mut drop).unwrap()
}

/// Copies `sources` to the hosts whose working folders are `homes`.
fn copy(scratch: &Scratch, sources: &str, homes: &str, target: &str) -> Report {
    let mut lab = Lab::new(&scratch.paths(homes));
    send(&mut lab, &scratch.paths(sources), target, Distribution::Everywhere)
}

fn gather(scratch: &Scratch, homes: &str, source: &str, target: &str, layout: Layout) -> Report {
    let (sources, target) = (vec![source.into()], scratch.path(target));
    let gathering = Gathering { sources, working_folder: "/".into(), target, layout };
    gathering.fetch_from(&mut Lab::new(&scratch.paths(homes)), &mut drop).unwrap()
}

/// Bytes that span several batches.
fn long(last: u8) -> Vec<u8> {
    (0..3 * BATCH_BYTES).map(|index| (index % 251) as u8).chain([last]).collect()
}

#[test]
fn a_folder_arrives_with_its_modes_times_links_and_odd_names() {
    let scratch = Scratch::with(&[("d/locked/new\nline", "1"), ("d/none", "")]);
    scratch.write(OsStr::from_bytes(b"d/caf\xe9"), long(0));
    scratch.write(format!("d/{}", "n".repeat(255)), vec![0; BATCH_BYTES]);
    fs::create_dir(scratch.path("d/empty")).unwrap();
    symlink("/no/where", scratch.path("d/link")).unwrap();
    let old = UNIX_EPOCH - Duration::new(86_400, 5);
    File::open(scratch.path("d/none")).unwrap().set_modified(old).unwrap();
    let chmod = |path, mode| fs::set_permissions(scratch.path(path), Permissions::from_mode(mode));
    chmod("d/none", 0o751).and_then(|()| chmod("d/locked", 0o550)).unwrap();

    assert!(copy(&scratch, "d", "a b", ".").succeeded());
    scratch.write("d/locked/new\nline", "2");
    assert!(copy(&scratch, "d", "a b", ".").succeeded());
    assert!(gather(&scratch, "a b", "d", "back", Layout::ByHost).succeeded());
    let state = |top: &str| {
        let top = scratch.path(top);
        let describe = |(name, it): (PathBuf, fs::Metadata)| {
            let (contents, target) = (fs::read(top.join(&name)), top.join(&name).read_link());
            (name, it.mode(), it.modified().unwrap(), contents.ok(), target.ok())
        };
        entries(&top).into_iter().map(describe).collect::<Vec<_>>()
    };
    let copies = ["a/d", "b/d", "back/a/d", "back/b/d"];
    assert!(copies.iter().all(|copy| state(copy) == state("d")));
    for top in copies.iter().chain(&["d"]) {
        fs::set_permissions(scratch.path(top).join("locked"), Permissions::from_mode(0o700))
            .unwrap();
    }
}

#[test]
fn the_target_is_a_name_unless_it_is_a_folder() {
    for (sources, target, expected) in [
        ("f", "new/name", "new/name=1 old/"),
        ("f", "old", "old/f=1"),
        ("f", "new/", "new/f=1 old/"),
        ("d", "new", "new/g=2 old/"),
        ("d", "old", "old/d/g=2"),
        ("d/.", "old", "old/g=2"),
        ("old", "old", "old/h=3"),
        ("f d/. d", "new", "new/d/g=2 new/f=1 new/g=2 old/"),
    ] {
        let scratch = Scratch::with(&[("f", "1"), ("d/g", "2"), ("old/h", "3")]);
        fs::create_dir_all(scratch.path("a/old")).unwrap();
        assert!(copy(&scratch, sources, "a", target).succeeded());
        assert_eq!(scratch.list("a"), expected, "{sources} to {target}");
    }
}

#[test]
fn a_target_that_is_a_folder_on_one_host_is_one_on_all() {
    let scratch = Scratch::with(&[("f", "1"), ("a/t/old", "0"), ("c/t", "a file")]);
    let report = copy(&scratch, "f", "a b c", "t");
    assert_eq!([scratch.list("a"), scratch.list("b")], ["t/f=1 t/old=0", "t/f=1"]);
    assert!(report.hosts[2].outcome.errors.listed[0].ends_with("c/t: Not a directory"));
    assert_eq!(scratch.list("c"), "t=a file");
}

#[test]
fn two_sources_with_one_name_are_refused() {
    let scratch = Scratch::with(&[("x/f", "1"), ("y/f", "2")]);
    let (paths, top) = (scratch.paths("x/f y/f"), Path::new("/"));
    let sources = Sources::new(&paths, Some(top), top, Distribution::Everywhere);
    assert!(matches!(sources, Err(Error::SameName(..))));
}

#[test]
fn a_pipe_is_neither_sent_nor_replaced_and_set_user_id_is_dropped() {
    let scratch = Scratch::with(&[("d/f", "1"), ("d/tool", "2"), ("a/d/other", "")]);
    for name in ["d/pipe", "a/d/f"] {
        rustix::fs::mkfifoat(rustix::fs::CWD, scratch.path(name), 0o600.into()).unwrap();
    }
    fs::set_permissions(scratch.path("d/tool"), Permissions::from_mode(0o6755)).unwrap();
    let report = copy(&scratch, "d", "a", ".");
    assert!(report.here.skipped.listed[0].contains("d/pipe: it is a device, a socket or a pipe"));
    assert!(report.hosts[0].outcome.errors.listed[0].ends_with("a pipe is in its place"));
    assert_eq!(scratch.path("a/d/tool").metadata().unwrap().mode() & 0o7777, 0o755);
}

#[test]
fn hosts_that_share_the_target_write_it_once() {
    let scratch = Scratch::with(&[("d/f", "1")]);
    let report = copy(&scratch, "d", "nfs own nfs", "t/");
    let writers: Vec<_> = report.hosts.iter().map(|host| host.written_by.as_deref()).collect();
    assert_eq!(writers, [None, None, Some("a")]);
    assert_eq!([scratch.list("nfs"), scratch.list("own")], ["t/d/f=1"; 2]);
}

#[test]
fn a_host_that_shares_the_source_leaves_it_alone() {
    for (sources, target) in [("s/d", "d"), ("s/d", "."), ("s/d/f", "d/f"), ("s/link", "link")] {
        let scratch = Scratch::with(&[("s/d/f", "1")]);
        symlink("d/f", scratch.path("s/link")).unwrap();
        let report = copy(&scratch, sources, "s s own", target);
        let shares: Vec<_> = report.hosts.iter().map(|host| host.shares_source).collect();
        assert_eq!((report.succeeded(), shares), (true, vec![true, true, false]), "{sources}");
        assert_eq!(scratch.list("s"), "d/f=1 link>d/f");
        assert_eq!(report.hosts[2].outcome.copied.files, 1);
    }
}

#[test]
fn a_folder_is_not_copied_into_itself() {
    let scratch = Scratch::with(&[("s/f", "1"), ("s/t/g", "2")]);
    let report = copy(&scratch, "s", "s", "t/");
    assert!(report.hosts[0].outcome.errors.listed[0].ends_with("which is inside the source"));
    assert_eq!(scratch.list("s"), "f=1 t/g=2");
}

#[test]
fn an_equal_file_is_kept_and_one_that_only_looks_equal_is_replaced() {
    let scratch = Scratch::with(&[]);
    let inode_after_copying = |last| {
        scratch.write("f", long(last));
        File::open(scratch.path("f")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        assert!(copy(&scratch, "f", "a", ".").succeeded());
        assert!(fs::read(scratch.path("a/f")).unwrap() == long(last));
        scratch.path("a/f").metadata().unwrap().ino()
    };
    let first = inode_after_copying(1);
    assert_eq!(inode_after_copying(1), first);
    assert_ne!(inode_after_copying(2), first);
}

#[test]
fn a_file_that_changes_is_read_again_and_one_that_keeps_changing_is_not_delivered() {
    for (mut changes, arrives) in [(1, true), (usize::MAX, false)] {
        let scratch = Scratch::with(&[("a/log", "old")]);
        scratch.write("log", long(0));
        let mut log = File::options().append(true).open(scratch.path("log")).unwrap();
        let mut lab = Lab::new(&scratch.paths("a"));
        lab.tap = Box::new(move |ask| {
            if changes > 0 && matches!(ask, Ask::Pieces(pieces) if !pieces.is_empty()) {
                changes -= 1;
                log.write_all(b"more").unwrap();
            }
        });
        let report = send(&mut lab, &scratch.paths("log"), ".", Distribution::Everywhere);
        assert_eq!(report.succeeded(), arrives);
        let expected = if arrives { [long(0), b"more".into()].concat() } else { b"old".into() };
        assert!(fs::read(scratch.path("a/log")).unwrap() == expected);
    }
}

#[test]
fn damage_on_the_way_leaves_the_old_file() {
    let scratch = Scratch::with(&[("f", "new"), ("a/f", "old")]);
    let mut lab = Lab::new(&scratch.paths("a"));
    lab.tap = Box::new(|ask| {
        if let Ask::Pieces(pieces) = ask
            && let [_, Piece::Data(data), _] = &mut pieces[..]
        {
            data[0] ^= 1;
        }
    });
    let report = send(&mut lab, &scratch.paths("f"), ".", Distribution::Everywhere);
    assert!(report.hosts[0].outcome.errors.listed[0].ends_with("the checksum differs"));
    assert_eq!(scratch.list("a"), "f=old");
}

#[test]
fn nesting_past_the_limit_is_an_error_that_spares_the_rest() {
    let scratch = Scratch::with(&[("d/z", "1")]);
    scratch.write("d/".repeat(MAX_DEPTH + 1) + "f", "");
    let report = copy(&scratch, "d", "a", ".");
    assert!(report.here.errors.listed[0].ends_with("nested more than 200 deep"));
    assert!(scratch.path("a/d/z").exists());
}

#[test]
fn scatter_deals_in_turn_and_a_merging_gather_undoes_it() {
    let scratch = Scratch::with(&[("d/1", "1"), ("d/2/x", "2"), ("d/3", "3")]);
    let mut lab = Lab::new(&scratch.paths("a b"));
    assert!(send(&mut lab, &scratch.paths("d"), "t", Distribution::InTurn).succeeded());
    assert_eq!([scratch.list("a"), scratch.list("b")], ["t/1=1 t/3=3", "t/2/x=2"]);
    assert!(gather(&scratch, "a b", "t/*", "back", Layout::Merged).succeeded());
    assert_eq!(scratch.list("back"), scratch.list("d"));
}

#[test]
fn a_merge_keeps_the_first_of_two_unlike_files_and_says_so() {
    let scratch = Scratch::with(&[("a/f", "1"), ("a/g", "="), ("b/f", "2"), ("b/g", "=")]);
    let report = gather(&scratch, "a b", "?", "t", Layout::Merged);
    let [problem] = &report.hosts[1].outcome.errors.listed[..] else { panic!("{report:?}") };
    assert!(problem.contains("t/f: a has another file of this name"));
    assert_eq!(scratch.list("t"), "f=1 g==");
}

#[test]
fn what_a_wildcard_matched_stays_in_the_name() {
    let scratch = Scratch::with(&[("[a]/out/r1/log", "1"), ("[a]/out/r2/log", "2")]);
    let report = gather(&scratch, "[a] b", "out/r*/log", "t", Layout::ByHost);
    assert_eq!(scratch.list("t"), "a/r1/log=1 a/r2/log=2");
    assert!(report.succeeded() && report.hosts[1].outcome.skipped.count == 1);
    for source in ["out", "none*"] {
        assert!(!gather(&scratch, "[a] b", source, "t", Layout::ByHost).succeeded());
    }
}

#[test]
fn a_gather_into_a_shared_source_does_not_gather_its_own_results() {
    let scratch = Scratch::with(&[("s/f", "1")]);
    for _ in 0..2 {
        assert!(gather(&scratch, "s s", ".", "s", Layout::ByHost).succeeded());
        assert_eq!(scratch.list("s"), "a/f=1 b/f=1 f=1");
    }
    let report = gather(&scratch, "s", "f", "s", Layout::Merged);
    assert!(report.hosts[0].outcome.skipped.listed[0].ends_with("in the target folder already"));
}

#[test]
fn a_file_that_states_no_size_is_read_to_its_end() {
    let scratch = Scratch::with(&[]);
    assert!(gather(&scratch, "a", "/proc/sys/kernel/ostype", "t", Layout::Merged).succeeded());
    assert_eq!(scratch.list("t"), "ostype=Linux\n");
}
