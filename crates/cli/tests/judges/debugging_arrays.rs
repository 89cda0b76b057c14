//! The command `array` of `muster debug`, with real gdb.

use std::path::Path;

use crate::support::{Account, Run, line_of, muster, source};

/// Runs the commands on 3 ranks. The answer to each must have its texts.
#[track_caller]
pub fn assert_answers(program: &Path, status: i32, dialogue: &[(&str, &[&str])]) {
    let mut debugger = muster();
    debugger.args(["debug", "-n", "3", "--batch"]);
    let finished =
        debugger.args(dialogue.iter().flat_map(|it| ["-ex", it.0])).arg(program).finish();
    let text = finished.text();
    let answers = Vec::from_iter(text.split("(ranks 0-2) ").skip(1));
    assert_eq!((answers.len(), finished.code()), (dialogue.len(), Some(status)), "{finished:?}");
    for (answer, (_, texts)) in answers.iter().zip(dialogue) {
        assert!(texts.iter().all(|it| answer.contains(it)), "{texts:?} are not all in:\n{answer}");
    }
}

#[test]
fn a_section_in_c_is_put_together_from_ranks_wherever_they_have_stopped() {
    let waiting = format!(
        "waiting in hpf_sort_up, called from main at arrays.c:{}",
        line_of("debug/arrays.c", "/* sort */")
    );
    let section = "\
a[0:4][-1:2], 32-bit integer
  rank 0: [0:1][-1:2], in main
  rank 1: [2:3][-1:2]
a[1:3][-1:1:2] =
    |  -1   1
  --+--------
  1 |  10  12
  2 |  20  22
  3 |  30  32
";
    let dialogue: &[(&str, &[&str])] = &[
        ("array kinds[0]", &["error: ranks 0-2: kinds is not a distributed array"]),
        ("break look", &[]),
        ("continue", &[&waiting]),
        ("array a[1:3][::2]", &[section]),
        ("print only != 0", &["rank 0: $1 = 1"]),
        ("print only", &["`array only` shows its elements"]),
        ("array only", &["1 |  10  11  12  13\n  2 |   ?", "ranks 1-2: no frame has only"]),
        ("array indirect[1][2]", &["indirect[1][2] = 13\n"]),
        ("ranks 1 array a[1:2][0]", &["|   ?  21\n"]),
        ("array big", &["rank 1: [1:999997:3]", "at most 1000 are shown"]),
        ("array big[::1000]", &["999000", " 2.5\n"]),
        ("array big[:1000]", &["error: ranks 0-2: that is 1001 elements"]),
        ("array copies", &["|  0  0\n", "the copies differ; `rank 2 array copies`"]),
        ("array a[5]", &["error: ranks 0-2: a[5] is outside the bounds a[0:4][-1:2]"]),
        ("array unmade", &["is not made yet"]),
        ("array rank", &["rank is not a distributed array"]),
        ("array (kinds[0])", &["rank 2: no element", " -128 ", " 1\n"]),
        ("array (kinds[1])", &[" -300 ", " 2\n"]),
        ("array (kinds[2])", &[" -70000 ", " 3\n"]),
        ("array (kinds[3])", &[" -9223372036854775808 ", " 4\n"]),
        ("array (kinds[4])", &["0.1  5.0\n"]),
        ("array (kinds[5])", &[" 1e-300 ", " 6.0\n"]),
        ("array (kinds[6])", &["(1.0,-2.0)   (7.0,0.0)\n"]),
        ("array (kinds[7])", &["(0.5,1.0)  (8.0,0.0)\n"]),
        ("array (kinds[8])", &["T  F\n"]),
        ("array (kinds[9])", &["F  T\n"]),
        ("set language rust", &[]),
        ("array a[4.., 2]", &[" 43\n"]),
    ];
    let account = Account::new();
    account.muster(&["cc", "-g", "-o", "look"]).arg(source("debug/arrays.c")).succeed();
    assert_answers(&account.path("look"), 1, dialogue);
}
