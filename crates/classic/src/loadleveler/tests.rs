use std::collections::BTreeMap;
use std::ffi::OsString;

use muster_batch::{Hold, TaskId, TaskState, TaskView};

use super::machines::{Machine, Manager};
use super::steps::{Listing, keep_unfinished};
use super::*;

fn call(line: &str) -> Result<Call, String> {
    let (link, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let arguments = Vec::from_iter(arguments.split_whitespace().map(OsString::from));
    Tool::named(link).unwrap().0.parse(&arguments, "host.example.org")
}

fn view(id: &str, state: TaskState) -> TaskView {
    let has_run = state >= TaskState::Running;
    TaskView {
        id: id.parse::<TaskId>().unwrap(),
        user: "alice".into(),
        class: "short".into(),
        origin: "host.example.org".into(),
        priority: 50,
        state,
        started_at_ms: has_run.then_some(0),
        nodes: Vec::from_iter(has_run.then(|| "n1".to_owned())),
        ..TaskView::default()
    }
}

fn llq(line: &str, views: &[TaskView]) -> Vec<String> {
    let Request::Steps { selection, format, .. } = call(line).unwrap().request else { panic!() };
    let time = LocalTime([2027, 1, 3, 12, 5, 9]);
    let mut views = views.to_vec();
    keep_unfinished(&mut views);
    views.retain(|view| selection.has(view));
    let is_query = selection != Selection::default();
    Listing { format: &format, is_query, clock: &|_| time, submissions: &BTreeMap::new() }
        .lines(&views)
}

#[test]
fn the_usual_listing_has_loadlevelers_widths() {
    let expected = [
        "Id                       Owner      Submitted   ST PRI Class        Running On ",
        "------------------------ ---------- ----------- -- --- ------------ -----------",
        "host.123.0               alice       1/3  12:05 R  50  short        n1         ",
        "",
        "1 job step(s) in queue, 0 waiting, 0 pending, 1 running, 0 held, 0 preempted",
    ];
    let views = [view("123", TaskState::Running)];
    assert_eq!(llq("llq", &views), expected);
    assert!(llq("llq -u bob alice", &views)[4].starts_with("1 job step(s) in query, "));
    assert_eq!(llq("llq -c long", &views), ["llq: There is currently no job status to report."]);
}

#[test]
fn ended_steps_stay_only_while_their_job_is_not_over() {
    use TaskState::*;
    let views = [("1.1", Blocked), ("2_7", Waiting), ("1.0", Finished), ("3", Failed)];
    let views = views.map(|(id, state)| view(id, state));
    let expected = ["host.1.0!C!0", "host.1.1!NQ!", "host.2.7!I!"];
    assert_eq!(llq("llq -r %id %st %cc", &views), expected);
    assert_eq!(llq("llq -r %id host.1.0 2.7 other.1", &views), ["host.1.0", "host.2.7"]);
}

#[test]
fn fields_and_labels_are_as_clients_parse_them() {
    let views = [TaskView { time_limit_seconds: Some(8_640_010), ..view("5", TaskState::Running) }];
    let raw = llq("llq -j host.5 -r %st %dd %cc %jt %c %Xs", &views);
    assert_eq!(raw, ["R!01/03/2027 12:05!!Serial!short!alice"]);
    let long = llq("llq -l -x 5", &views);
    for line in [
        "===== Job Step host.5.0 =====",
        "         Queue Date: Sun Jan  3 12:05:09 2027",
        "Wall Clk Hard Limit: 100+00:00:10 (8640010 seconds)",
    ] {
        assert!(long.iter().any(|it| it == line), "{long:#?}");
    }
}

#[test]
fn a_name_neither_steers_the_terminal_nor_adds_a_field_or_a_line() {
    let views = [TaskView { name: "a!b\n\x1b[2J\u{202e}".into(), ..view("5", TaskState::Held) }];
    assert_eq!(llq("llq -r %jn %st", &views), ["a?b??[2J?!H"]);
    assert_eq!(llq("llq -f %jn %st", &views)[2], "a!b??[2J?            H ");
    assert_eq!(llq("llq -l", &views)[2], "           Job Name: a!b??[2J?");
}

#[test]
fn every_field_has_a_value() {
    let views = [view("5", TaskState::Running)];
    let codes = steps::COLUMNS.map(|it| it.code).join(" %");
    assert_eq!(llq(&format!("llq -r %{codes}"), &views)[0].split('!').count(), 16);
    let (machines, manager) = ([Machine::default()], Manager::default());
    let all = Format::Raw(machines::COLUMNS.to_vec());
    assert_eq!(machines::lines(&machines, &manager, &all)[0].split('!').count(), 14);
    assert_eq!(machines::lines(&machines, &manager, &Format::Long).len(), 16);
}

#[test]
fn ids_are_read_in_all_their_forms() {
    let read = |word, host| Name::parse(word, host).map(|it| (it.host, it.job, it.step));
    let host = || Some("h".to_owned());
    assert_eq!(read("7", "h"), Some((None, 7, None)));
    assert_eq!(read("7.2", "h"), Some((None, 7, Some(2))));
    assert_eq!(read("h.7", "h"), Some((host(), 7, None)));
    assert_eq!(read("h.example.org.7.2", "h"), Some((host(), 7, Some(2))));
    assert_eq!(read("7.2", "7.example.org"), Some((Some("7".into()), 2, None)));
    for word in ["", "h", "h.", "h.7.", "+7", "7.99999999999"] {
        assert_eq!(read(word, "h"), None, "{word}");
    }
}

#[test]
fn a_suffix_or_a_flag_names_the_pool() {
    assert_eq!(Tool::named("llq2"), Some((Tool::Queue, Some("2"))));
    assert_eq!(Tool::named("llclass"), Some((Tool::Class, None)));
    assert_eq!(Tool::named("ll"), None);
    for line in ["llq -X big", "llsubmit --pool=big -", "llcancel 1 --pool big"] {
        assert_eq!(call(line).unwrap().pool.as_deref(), Some("big"));
    }
}

#[test]
fn changes_are_read_and_slips_are_named() {
    for (line, expected) in [
        ("llprio -5 1", Action::AddToPriority(-5)),
        ("llprio 1 +5", Action::AddToPriority(5)),
        ("llprio -p 0 1", Action::SetPriority(0)),
        ("llhold -s 1", Action::Hold(Hold { user: false, system: true })),
        ("llhold -r -u ann", Action::Release(Hold { user: true, system: true })),
    ] {
        let Request::Change { action, .. } = call(line).unwrap().request else { panic!("{line}") };
        assert_eq!(action, expected);
    }
    for (line, words) in [
        ("llcancel", "no job is named"),
        ("llcancel -u", "-u lacks a value"),
        ("llcancel all", "all is not an id"),
        ("llprio -p 101 1", "from 0 to 100"),
        ("llprio 1", "give a priority"),
        ("llq -r %id %zz", "%zz is not a field"),
        ("llclass -r", "unknown flag -r"),
        ("llsubmit a b", "one job file"),
    ] {
        assert!(call(line).unwrap_err().contains(words), "{line}");
    }
}

#[test]
fn machines_are_listed_in_loadlevelers_columns() {
    let machine =
        Machine { name: "n01".into(), architecture: "x86_64".into(), ..Machine::default() };
    let manager = Manager { name: "n01".into(), queued_count: 12, running_count: 3 };
    let lines = machines::lines(&[machine], &manager, &Format::Standard);
    let expected = [
        "Name                      Schedd InQ  Act Startd Run LdAvg Idle Arch      OpSys    ",
        "n01                       Avail    12   3 Idle     0 0.00     0 x86_64    Linux    ",
        "",
        "x86_64/Linux                1 machines     12  jobs      0  running",
        "Total Machines              1 machines     12  jobs      0  running",
    ];
    assert_eq!(lines[..5], expected);
}
