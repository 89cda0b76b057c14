//! Debian's prebuilt `pvm-examples` print the same on muster as on real PVM.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::pvm::{apart, debians_program};
use crate::support::{Run, binary, command, scratch, source};

/// Each case of `debian.sh`, the other programs that it runs, and a phrase that shows that it worked.
const CASES: &[(&str, &[&str], &str)] = &[
    ("trsg", &[], "Test OK: Sum of Squares of first 20 integers is 2870"),
    ("frsg", &[], "Sum2 is 2870"),
    ("dbwtest", &[], "100000 doubles received correctly"),
    ("ibwtest", &[], "100000 doubles received correctly"),
    ("pbwtest", &[], "100000 doubles received correctly"),
    ("rbwtest", &[], "100000 doubles received correctly"),
    ("hello.pvm", &["hello_other"], "hello, world from host1"),
    ("master1", &["slave1"], "I got 300.000000 from 2"),
    ("fmaster1", &["fslave1"], "I got 300.0000000 from 2"),
    ("spmd", &[], "the 4 tid ring"),
    ("fspmd", &[], "the 4 tid ring"),
    ("timing", &["timing_slave"], "Message size 1000000"),
    ("hitc", &["hitc_slave"], "received no-more-work flag"),
    ("gexample", &[], "The 1-Norm is 210"),
    ("gexample-spawned", &[], "The 1-Norm is 5050"),
    ("fgexample", &[], "The 1-Norm is 5050"),
    ("fgexample-spawned", &[], "The 1-Norm is 5050"),
    ("inherita", &["inherit1", "inherit2", "inherit3"], "END - sent from inherit3"),
    ("inheritb", &[], "received from 1st inherit2"),
    ("task0", &["task1", "task_end", "gmbi", "rme"], "handled 2 service requests"),
    ("lmbi", &[], "0 mbox entries returned"),
    ("mhf_server", &["mhf_tickle"], "magic_numbers match 42"),
    ("ge", &[], "gid 3: sync"),
    ("gexamp", &[], "3: sync"),
    ("gs.pvm", &[], "gs.pvm ended with 0"),
    ("thb", &["tnb"], "leaving all the groups"),
    ("joinleave", &[], "Joined 300 times"),
    ("tjf", &[], "joined group31"),
    ("tjl", &[], "joined group31"),
    ("tst", &[], "left prognosis 0, negative 0"),
];

/// `xep` needs an X display, and `mtile` works only for it. `srm.pvm` needs `pvm_reg_rm`.
const LEFT_OUT: [&str; 3] = ["xep", "mtile", "srm.pvm"];

/// The lines of a file without what differs from run to run, sorted since tasks race to print.
fn comparable(file: &Path) -> Vec<String> {
    let mut sed = command("sed");
    let text = sed.env("LC_ALL", "C").arg("-Ef").arg(source("pvm/alike.sed")).arg(file).succeed();
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    lines.sort();
    lines
}

/// What the programs that the case starts print, and what their children do.
fn outputs(case: &str, on_real_pvm: bool) -> [Vec<String>; 2] {
    let folder = scratch();
    let mut run = apart(folder.path(), on_real_pvm);
    if !on_real_pvm {
        run.arg(binary()).args(["run", "-n", "1", "--mpi", "muster"]);
    }
    let finished = run
        .arg("sh")
        .arg(source("pvm/debian.sh"))
        .arg(case)
        .arg(debians_program("console"))
        .finish();
    assert!(finished.status.success(), "{finished:?}");
    let children = if on_real_pvm {
        // "[t80040000] 01/01 12:00:00 [t40002] TEXT"; the daemon's own lines have one pair of brackets.
        let log = fs::read_to_string(folder.path().join("log")).unwrap();
        let lines = log.lines().filter_map(|line| line.split_once(" [t")?.1.split_once("] "));
        lines.flat_map(|(_, text)| [text, "\n"]).collect()
    } else {
        finished.text() + &finished.stderr
    };
    fs::write(folder.path().join("children"), children).unwrap();
    ["printed", "children"].map(|name| comparable(&folder.path().join(name)))
}

/// The lines that one has more often than the other.
fn differences(ours: &[Vec<String>; 2], theirs: &[Vec<String>; 2]) -> String {
    let mut text = String::new();
    for (ours, theirs) in ours.iter().zip(theirs) {
        for line in BTreeSet::from_iter(ours.iter().chain(theirs)) {
            let [here, there] =
                [ours, theirs].map(|all| all.iter().filter(|&it| it == line).count());
            if here != there {
                text += &format!("{here} on muster, {there} on PVM: {line}\n");
            }
        }
    }
    text
}

#[test]
fn each_example_prints_the_same_on_both() {
    std::thread::scope(|scope| {
        // Some sleep for a second, so several go at once.
        for first in 0..6 {
            scope.spawn(move || {
                for (case, _, phrase) in CASES.iter().skip(first).step_by(6) {
                    let theirs = outputs(case, true);
                    let has_worked = theirs.iter().flatten().any(|line| line.contains(phrase));
                    assert!(has_worked, "{case} on real PVM: {theirs:#?}");
                    let ours = outputs(case, false);
                    assert!(ours == theirs, "{case} differs:\n{}", differences(&ours, &theirs));
                }
            });
        }
    });
}

#[test]
fn no_example_is_forgotten() {
    let files = command("dpkg-query").args(["--listfiles", "pvm-examples"]).succeed();
    let mut programs =
        BTreeSet::from_iter(files.lines().filter_map(|it| it.strip_prefix("/usr/bin/")));
    assert!(programs.len() > 40, "{files}");
    programs.retain(|name| {
        !LEFT_OUT.contains(name)
            && !CASES.iter().any(|(case, others, _)| case == name || others.contains(name))
    });
    assert_eq!(programs, BTreeSet::new());
}
