//! Archives, a task's workspace, and the merging of its results.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::{Merger, Packer, Unpacker, Workspace};

fn fill(folder: &Path, files: &str) {
    for (name, contents) in files.split(' ').filter_map(|it| it.split_once('=')) {
        fs::create_dir_all(folder.join(name).with_file_name("")).unwrap();
        fs::write(folder.join(name), contents).unwrap();
    }
}

fn listing(folder: &Path) -> String {
    let mut files = Vec::new();
    crate::stamps::visit(folder, false, &mut |path, _| {
        let name = path.strip_prefix(folder).unwrap().display();
        files.extend(fs::read_to_string(path).map(|contents| format!("{name}={contents}")));
    });
    files.sort();
    files.join(" ")
}

fn unpack(bytes: &[u8], step: usize) -> Result<String, crate::Error> {
    let folder = tempfile::tempdir().unwrap();
    let mut unpacker = Unpacker::new(folder.path())?;
    bytes.chunks(step).try_for_each(|part| unpacker.take(part))?;
    unpacker.finish().map(|_| listing(folder.path()))
}

#[test]
fn an_archive_unpacks_from_parts_of_any_size_and_never_when_cut_short() {
    let source = tempfile::tempdir().unwrap();
    fill(source.path(), "a=1 in/b=2 in/muster-output/c=3 out/d=4");
    let (top, extra) = (source.path(), (source.path().join("a"), "x/y".into()));
    let packer = Packer::of_inputs(Some((top, &top.join("in"))), vec![extra], Vec::new()).unwrap();
    let bytes = Vec::from_iter(packer.flatten());
    for step in [1, 7, bytes.len()] {
        assert_eq!(unpack(&bytes, step).unwrap(), "in/b=2 x/y=1");
    }
    assert!((0..bytes.len()).all(|length| unpack(&bytes[..length], 50).is_err()));
}

#[test]
fn an_archive_of_format_1_unpacks() {
    assert_eq!(unpack(include_bytes!("format-1.archive"), 50).unwrap(), "in/a=1 link=1");
}

#[test]
fn only_what_was_written_and_matches_is_kept() {
    for (patterns, expected) in [
        ("", "changed=new logs/deep/x.dat=3 out.dat=1 run/log=2"),
        ("*.dat run", "out.dat=1 run/log=2"),
        ("**/*.dat", "logs/deep/x.dat=3 out.dat=1"),
        ("logs/* c?anged", "changed=new logs/deep/x.dat=3"),
    ] {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, results) = (scratch.path().join("work"), scratch.path().join("kept/1"));
        let workspace = Workspace::make(&folder, "a").unwrap().unwrap();
        fill(&workspace.files(), "in.dat=0 changed=before run/input=0");
        workspace.seal().unwrap();
        assert!(Workspace::make(&folder, "b").unwrap().is_none());
        assert!(Workspace::find(&folder, "b").is_none());
        fill(&workspace.files(), "changed=new out.dat=1 run/log=2 logs/deep/x.dat=3");
        workspace.keep_only(&Vec::from_iter(patterns.split_whitespace().map(Path::new)));
        workspace.move_to(&results).unwrap();
        assert_eq!((&*listing(&results), folder.exists()), (expected, false));
    }
}

#[test]
fn a_kept_link_keeps_its_target_and_an_earlier_attempts_results_go() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, results) = (scratch.path().join("work"), scratch.path().join("kept"));
    let workspace = Workspace::make(&folder, "a").unwrap().unwrap();
    fill(&results, "stale=0");
    fill(&workspace.files(), "in=0");
    workspace.seal().unwrap();
    fill(&workspace.files(), "steps/8=8 steps/9=9");
    symlink("steps/9", workspace.files().join("latest")).unwrap();
    workspace.keep_only(&[Path::new("latest")]);
    workspace.move_to(&results).unwrap();
    assert_eq!(listing(&results), "latest=9 steps/9=9");
}

#[test]
fn results_of_one_name_are_all_kept_and_no_link_is_followed() {
    for (replaces, mine) in [(true, "mine=a"), (false, "mine.a=a mine=old")] {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        fill(
            root.path(),
            "a/same=1 a/log=a a/mine=a b/same=1 b/log=b b/way/x=b to/mine=old far/x=safe",
        );
        symlink(path("far"), path("a/way")).unwrap();
        let mut merger = Merger::new(replaces);
        ["a", "b"].iter().for_each(|node| merger.merge(&path(node), &path("to"), node).unwrap());
        assert_eq!(listing(&path("to")), format!("log.b=b log=a {mine} same=1 way.b/x=b"));
        assert_eq!(listing(&path("far")), "x=safe");
    }
}
