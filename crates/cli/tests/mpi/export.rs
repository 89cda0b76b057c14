//! `muster export`, and reading PICL. The judges give the other formats to their own readers.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Run, binary, command, mpi_program, muster, scratch};

/// Processor 1 waits for 0 for two seconds. It has what known writers differ in, and what is to be skipped.
const PICL: &str = "\
-202 -812 0.0 -1 -1 3 2 5 0 1
-3 -901 10.0 0 -1 0
-3 -901 10.0 1 -1 0
-3 7 10.0 0 -1 0
-3 -51 10.0 1 -1 1 2 3 99
-2 -911 11.0 0 0 3 \"%d %s %s\" 8 half way
-3 -221 11.5 0 -1 1 5 0.25
-4 7 12.0 0 -1 0
-3 -21 12.0 0 -1 4 2 800 3 1 -1
-4 -21 12.0 0 -1 0
-4 -52 12.0 1 -1 3 2 800 3 0
-3 -402 12.0 0 -1 1 2 5
-3 -402 12.0 1 -1 1 2 5
-4 -402 12.0 0 -1 0
-4 -402 12.0 1 -1 0
-4 -901 12.0 0 -1 0
-4 -901 12.0 1 -1 0
-101 -901 12.0 -1 -1 2 \"%d %lf\" -21 0.5
";

struct Folder(TempDir);

impl Folder {
    fn with(name: &str, text: &str) -> Folder {
        let folder = Folder(scratch());
        fs::write(folder.0.path().join(name), text).unwrap();
        folder
    }

    /// With `run`, which is that scene as `flag` records it.
    fn recorded(flag: &str, scene: &str, ranks: u32) -> Folder {
        let (folder, program) = (Folder(scratch()), mpi_program("trace/scenes.c"));
        folder.muster(&format!("run -n {ranks} {flag} run")).arg(program).arg(scene).succeed();
        folder
    }

    fn muster(&self, words: &str) -> Command {
        let mut command = muster();
        command.current_dir(&self.0).args(words.split(' '));
        command
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }

    fn report(&self, name: &str) -> Value {
        serde_json::from_str(&self.muster(&format!("report --json {name}")).succeed()).unwrap()
    }

    /// No cell may have a comma.
    fn rows(&self, name: &str) -> Vec<BTreeMap<String, String>> {
        let table = self.muster(&format!("export {name} --format csv -o -")).succeed();
        let mut lines = table.lines().map(|it| Vec::from_iter(it.split(',').map(str::to_owned)));
        let header = lines.next().unwrap();
        let row = |cells: Vec<String>| {
            assert_eq!(cells.len(), header.len(), "{cells:?}");
            header.iter().cloned().zip(cells).collect()
        };
        lines.map(row).collect()
    }
}

#[track_caller]
fn refuses(command: &mut Command, words: &str) {
    let finished = command.finish();
    assert!(!finished.status.success() && finished.stderr.contains(words), "{finished:?}");
}

#[test]
fn a_trace_keeps_its_first_finding_through_picl() {
    for (scene, ranks, kind) in [
        ("chain", 3, "late_sender"),
        ("nonblocking", 2, "late_sender"),
        ("collective", 3, "collective"),
    ] {
        let folder = Folder::recorded("--trace", scene, ranks);
        folder.muster("export run -o run.trf").succeed();
        let [before, after] = ["run", "run.trf"].map(|it| folder.report(it));
        let finding = |report: &Value| {
            let mut findings = report["findings"].as_array().unwrap().iter();
            findings.find(|it| it["kind"] == kind).unwrap_or_else(|| panic!("{report}")).clone()
        };
        let [old, new] = [&before, &after].map(finding);
        assert_eq!((&old["ranks"], &old["causes"]), (&new["ranks"], &new["causes"]), "{scene}");
        let [old, new] = [old, new].map(|it| it["seconds"].as_f64().unwrap());
        assert!((old - new).abs() < 1e-5, "{scene}: {old} and {new}");
        assert_eq!(before["message_sizes"], after["message_sizes"]);
    }
}

#[test]
fn picl_is_in_the_order_of_time_and_no_message_is_lost_on_the_way_back() {
    for (scene, message_count) in [("every_way", 26), ("threads", 300), ("ring", 4000)] {
        let folder = Folder::recorded("--trace", scene, 2);
        folder.muster("export run -o run.trf").succeed();
        let text = folder.read("run.trf");
        let lines = Vec::from_iter(text.lines().map(|it| Vec::from_iter(it.split(' '))));
        assert!(lines.is_sorted_by_key(|it| it[2].parse::<f64>().unwrap()), "{scene}");
        let count = |record| lines.iter().filter(|it| it[0] == record).count();
        assert_eq!(count("-3"), count("-4"), "{scene}");

        for name in ["run", "run.trf"] {
            let mut ends = BTreeMap::<_, Vec<_>>::new();
            for row in folder.rows(name).into_iter().filter(|it| !it["message"].is_empty()) {
                ends.entry(row["message"].clone()).or_default().push(row);
            }
            assert_eq!(ends.len(), message_count, "{scene}, {name}");
            for pair in ends.values() {
                let [one, other] = &pair[..] else { panic!("{scene}, {name}: {pair:?}") };
                assert_eq!([&one["rank"], &one["tag"]], [&other["peer"], &other["tag"]]);
            }
        }
    }
}

#[test]
fn picl_is_read_as_its_writers_write_it_and_as_editors_save_it() {
    let folder = Folder::with("old.trf", PICL);
    let (report, rows) = (folder.report("old.trf"), folder.rows("old.trf"));
    let finding = &report["findings"][0];
    assert_eq!(
        json!([finding["kind"], finding["ranks"], finding["causes"], finding["seconds"]]),
        json!(["late_sender", ["1"], ["0"], 2.0])
    );
    assert_eq!(report["regions"][0]["name"], "task 7");
    let marker = rows.last().unwrap();
    assert_eq!([&marker["name"], &marker["start_seconds"]], ["half way", "1.000000000"]);

    for variant in [
        format!("\u{feff}{}", PICL.replace('\n', "\r\n")),
        PICL.replace('\n', " \n\n  ").replace(" -1", "\t-1"),
        PICL.trim_end().to_owned(),
    ] {
        // Without its extension, it is known by its first line.
        assert_eq!(Folder::with("old", &variant).rows("old"), rows, "{variant:?}");
    }
}

#[test]
fn a_picl_message_that_arrives_before_it_was_sent_is_mended() {
    let text = "-3 -52 0 1 -1 0\n-4 -52 0.5 1 -1 3 2 8 0 0\n-3 1 0.75 1 -1 0\n-4 1 0.875 1 -1 0\n\
        -3 -21 1 0 -1 3 2 8 0 1\n-4 -21 1 0 -1 0\n";
    let rows = Folder::with("early.trf", text).rows("early.trf");
    let times = |name| {
        let row = rows.iter().find(|it| it["name"] == name).unwrap();
        [&*row["start_seconds"], &*row["seconds"]]
    };
    assert_eq!(times("receive"), ["0.000000000", "1.000000001"]);
    assert_eq!(times("task 1"), ["1.250000000", "0.125000000"]);
}

#[test]
fn junk_in_picl_is_refused_with_its_line() {
    let long = "9".repeat(1 << 20);
    for (line, words) in [
        ("hello", "\"hello\" is not a number that can be the record type"),
        ("-3 -21 1,5 0 -1 0", "\"1,5\" is not a number that can be the time"),
        ("-3 -21 nan 0 -1 0", "its time is not within"),
        ("-3 -21 2 0", "it ends before the process"),
        ("-3 -21 2 0 -1 2 2 8 0", "it ends before the destination"),
        ("-3 -21 2 0 -1 3 2 -8 0 1", "a message has -8 bytes"),
        ("-3 -21 2 0 -1 3 2 8 0 99999", "processor 99999 is not from 0 to 16383"),
        ("-3 1 0.5 0 -1 0", "it is earlier than processor 0's last event"),
        ("-2 -911 2 0 -1 1 \"%d", "its descriptor has no closing quote"),
        ("4 1 2 0 0 0", "its record type is not negative"),
        (&long, "it is longer than the limit"),
    ] {
        let folder = Folder::with("bad.trf", &format!("-3 -901 1 0 -1 0\n\n{line}\n"));
        let words = format!("bad.trf: line 3 does not follow PICL's format: {words}");
        refuses(&mut folder.muster("report bad.trf"), &words);
    }
    refuses(&mut Folder::with("empty.trf", "\n").muster("report empty.trf"), "it has no events");
    refuses(&mut Folder::with("notes", "hello\n").muster("report notes"), "it is not a trace");
}

#[test]
fn a_profile_is_refused_by_the_formats_that_need_events() {
    let folder = Folder::recorded("--profile", "ring", 2);
    for name in ["out.pftrace", "out.otf2", "out.trf", "out.csv"] {
        refuses(&mut folder.muster(&format!("export run -o {name}")), "which has no events");
    }
    folder.muster("export run -o out.pprof").succeed();
    assert_eq!(folder.names(), ["out.pprof", "run"]);
}

#[test]
fn no_export_costs_the_user_a_file() {
    let folder = Folder::with("old.trf", PICL);
    std::os::unix::fs::symlink("old.trf", folder.0.path().join("link.csv")).unwrap();
    fs::write(folder.0.path().join("solver"), "a program").unwrap();
    for (words, refusal) in [
        ("-o ./old.trf", "that would overwrite it"),
        ("-o link.csv", "that would overwrite it"),
        ("-o solver.otf2", "OTF2 needs the name ./solver too"),
        ("-o solver --format otf2", "solver is not a folder"),
        ("-o - --format otf2", "OTF2 is several files"),
        ("-o solver", "add --format perfetto|otf2|picl|pprof|csv"),
        ("-o absent/out.csv", "cannot write in the folder absent"),
    ] {
        refuses(&mut folder.muster(&format!("export old.trf {words}")), refusal);
    }
    let mut without = folder.muster("export old.trf -o out.otf2");
    refuses(without.env("MUSTER_OTF2_LIBRARY", "./absent.so"), "libopen-trace-format2-10");
    assert_eq!(folder.names(), ["link.csv", "old.trf", "solver"]);
    assert_eq!([folder.read("old.trf"), folder.read("solver")], [PICL, "a program"]);
}

#[test]
fn an_export_that_fails_half_way_leaves_the_older_file() {
    let folder = Folder::recorded("--trace", "ring", 2);
    fs::write(folder.0.path().join("out"), "older").unwrap();
    for format in ["perfetto", "picl", "csv"] {
        let script =
            format!("trap '' XFSZ; ulimit -f 8; \"$0\" export run --format {format} -o out");
        let mut limited = command("sh");
        refuses(
            limited.current_dir(&folder.0).args(["-c", &script]).arg(binary()),
            "File too large",
        );
    }
    assert_eq!(folder.names(), ["out", "run"]);
    assert_eq!(folder.read("out"), "older");
}
