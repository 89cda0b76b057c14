//! Reading `muster report --json`.

use serde_json::Value;

use super::{Account, Run, source};

impl Account {
    /// The report of a file in the working folder.
    #[track_caller]
    pub fn report(&self, words: &[&str]) -> Value {
        serde_json::from_str(&self.muster(&["report", "--json"]).args(words).succeed()).unwrap()
    }
}

/// The number of the line of `tests/programs/NAME` that has `words`.
#[track_caller]
pub fn line_of(name: &str, words: &str) -> usize {
    let text = std::fs::read_to_string(source(name)).unwrap();
    text.lines().position(|line| line.contains(words)).expect("no line has those words") + 1
}

/// The first row of a list whose field at `pointer` is `value`.
#[track_caller]
pub fn row<'a>(list: &'a Value, pointer: &str, value: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it.pointer(pointer).is_some_and(|it| it == value));
    found.unwrap_or_else(|| panic!("no {pointer} is {value} in {list:#}"))
}

/// For the scene `every_way` on two ranks, whatever their MPI.
#[track_caller]
pub fn assert_every_way(report: &Value) {
    assert_eq!(
        report["message_sizes"],
        serde_json::json!([{"most_bytes": 8, "count": 26, "bytes": 208}])
    );
    let notes = report["notes"].to_string();
    assert!(!notes.contains("not in the file") && !notes.contains("was recorded"), "{notes}");
    let calls = [
        ("MPI_Waitall", 12, 96),
        ("MPI_Mprobe", 2, 16),
        ("MPI_Gather", 2, 16),
        ("MPI_Alltoallv", 2, 32),
        ("MPI_Put", 2, 32),
    ];
    for (call, count, bytes) in calls {
        let site = row(&report["call_sites"], "/call", call);
        assert_eq!((&site["count"], &site["bytes"]), (&count.into(), &bytes.into()), "{site}");
        assert!(site["location"]["source"].as_str().is_some_and(|it| it.contains(call)), "{site}");
    }
}
