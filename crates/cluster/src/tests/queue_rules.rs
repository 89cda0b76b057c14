use std::time::Duration;

use super::{FULL, assert_refused, parsed};
use crate::{Definition, from_pse};

const RESERVED: &str = "[reservations.r]\nfrom = 2027-01-05T08:00:00Z\nduration = '1h'\n";

#[test]
fn names_are_folded_and_times_take_each_form() {
    let text = "default_class = 'SHORT'\n[partitions.Gpu]\n[classes.Short]\npartition = 'GPU'\n\
                max_time = '5days'\ndefault_time = '100:30:05'\n[classes.b]\nmax_time = 10:00:00\n\
                [aliases.arch]\nR6000 = 'X86_64'\n[resources]\nMatlab = 4";
    let rules = parsed(text).queueing;
    let short = &rules.classes[rules.default_class()];
    assert_eq!(short.partition.as_deref(), Some("Gpu"));
    let times = [short.max_time, short.default_time, rules.classes["b"].max_time];
    assert_eq!(times, [432_000, 361_805, 36_000].map(|it| Some(Duration::from_secs(it))));
    assert_eq!((&*rules.architecture_aliases["r6000"], rules.resources["matlab"]), ("x86_64", 4));
}

#[test]
fn an_offset_moves_a_time_to_utc() {
    for from in [
        "2027-01-05T08:00:00+01:00",
        "'2027-01-05 08:00 +01:00'",
        "'2027-01-05t07:00:00z'",
        "2027-01-04T21:30:00-09:30",
    ] {
        let rules = parsed(&format!("[reservations.r]\nfrom = {from}\nduration = '1h'")).queueing;
        let times = (rules.reservations[0].from_ms, rules.reservations[0].until_ms);
        assert_eq!(times, (1_799_132_400_000, 1_799_136_000_000), "{from}");
    }
}

#[test]
fn a_reservation_spells_out_its_nodes_or_refuses_to() {
    let with = |nodes: &str| {
        let partitions = "[partitions]\nSome.members = 'n[1-3] !n2'\nmost.members = 'all !n1'\n\
                          whole.members = 'all'\nnone.members = []";
        let definition = Definition::parse(&format!("{RESERVED}nodes = '{nodes}'\n{partitions}"));
        definition.map(|it| it.queueing.reservations[0].nodes.join(" "))
    };
    assert_eq!(with("Z, some, n[3-4]").unwrap(), "n1 n3 n4 z");
    assert_eq!([with("all, n1").unwrap(), with("whole").unwrap()], ["", ""]);
    assert_refused(
        with("most"),
        "line 4: reservations.r: the partition most is all nodes but some",
    );
    assert_refused(with("none"), "holds no node");
    assert_refused(with("!n1"), "only a partition can leave nodes out");
    assert_refused(with("a[1-60000] b[1-60000]"), "more than 100000 nodes");
}

#[test]
fn features_add_up_and_a_later_amount_wins() {
    let text = "[nodes.'n[1-2]']\nfeatures = 'IB, avx2'\nresources = { a = 1, B = 2 }\n\
                [nodes.n2]\nfeatures = ['bigmem', 'ib']\nresources.b = 3";
    let settings = parsed(text).node_settings();
    assert_eq!(settings["n1"].features, ["avx2", "ib"]);
    assert_eq!(settings["n2"].features, ["avx2", "bigmem", "ib"]);
    assert_eq!(settings["n2"].resources, [("a".into(), 1), ("b".into(), 3)].into());
}

#[test]
fn a_bad_rule_is_refused_with_its_line_and_the_way_out() {
    let classes = String::from_iter((0..1001).map(|number| format!("[classes.c{number}]\n")));
    for (text, expected) in [
        (
            "default_class = 'shrot'\n[classes.short]",
            "line 1: the default class shrot is not defined; did you mean short?",
        ),
        ("default_class = 'interactive'\n[classes.interactive]", "choose another default class"),
        (
            "[classes.a]\npartition = 'gpus'\n[partitions.gpu]",
            "line 2: classes.a: the partition \"gpus\" is not defined; did you mean gpu?",
        ),
        (
            "[classes.a]\nmax_time = '1h'\ndefault_time = '2h'",
            "line 3: classes.a: default_time, 2h",
        ),
        ("[classes.a]\nmax_time = '10:00'", "\"10:00:00\""),
        ("[classes.a]\nmaxtime = '1h'", "did you mean max_time?"),
        ("[classes.a]\n[classes.A]", "line 2: a has settings at line 1"),
        ("[classes.'a b']", "cannot name a class"),
        ("[classes.a]\ndescription = \"\\u001b\"", "write one line"),
        (&classes, "line 1001: a pool may have at most 1000 classes"),
        ("[caps]\njobs = -1", "line 2: jobs: \"-1\" is not a whole number"),
        ("[caps.users.ann.lee]", "quote a name that has dots"),
        ("[caps.users.'a,b']", "not the name of one user"),
        (
            "[reservations.r]\nfrom = 2027-01-05T08:00:00",
            "lacks its offset from UTC: write it as 2027-01-05T08:00:00+01:00",
        ),
        ("[reservations.r]\nfrom = '2027-02-30T08:00:00Z'", "is not a date"),
        ("[reservations.r]\nfrom = 2027-01-05", "is not a date, a time and an offset"),
        ("[reservations.r]", "line 1: reservations.r: it has no start"),
        (&format!("{RESERVED}until = 2027-01-06T08:00:00Z"), "both until and duration"),
        (
            "[reservations.r]\nfrom = 2027-01-05T08:00:00Z\nuntil = 2027-01-05T09:00:00+01:00",
            "line 3: reservations.r: until must be after from",
        ),
        ("[resources]\na = 1\nA = 2", "line 2 gives it already"),
        ("[resources]\n\"\\u001b\" = 1", "line 2: \"\\u{1b}\": "),
        ("[aliases.os]", "none of arch, opsys, adapter"),
        ("[aliases.arch]\ndefault_class = 'a'", "move it above the first [table]"),
        ("[nodes.a]\nfeatures = 'a&b'", "cannot name a feature"),
        ("[nodes.'n[1-100000]']\nfeatures = 'a b c d e f g h i j k'", "more than 1000000"),
        ("before_job = 1", "it takes no integer"),
    ] {
        assert_refused(Definition::parse(text), expected);
    }
    for (text, expected) in [
        ("configuration_data MUSTER_CLASS a maxtime=1h", "did you mean max_time?"),
        ("configuration_data MUSTER_CLASS a description=two words", "is not key=value"),
        ("configuration_data MUSTER_CAPS jobs=1 jobs=2", "gives it already"),
        ("configuration_data MUSTER_CLAS a", "did you mean MUSTER_CLASS?"),
        ("gpu MUSTER_CAPS jobs=1", "belongs on a line of configuration_data"),
    ] {
        assert_refused(from_pse(text), expected);
    }
}

#[test]
fn an_unknown_reserved_node_and_a_default_class_with_no_limits_draw_warnings() {
    let definition = parsed(&format!("{RESERVED}nodes = 'node1 nod2'\n[classes.short]"));
    let warnings = definition.warnings(["node1", "node2"]);
    assert_eq!(warnings[0], "reservation r: nod2 is not a node of the pool; did you mean node2?");
    assert!(warnings[1].ends_with("has no limits: set default_class"), "{warnings:?}");
    for text in [RESERVED, "[classes.default]", "default_class = 'a'\n[classes.a]"] {
        assert_eq!(parsed(text).warnings(["node1"]), [""; 0], "{text}");
    }
}

#[test]
fn changed_rules_are_summed_up() {
    let new =
        parsed(&format!("after_job = 'x'\n[classes.a]\n[classes.b]\n[caps]\njobs = 1\n{RESERVED}"));
    let expected = [
        "changed after_job, caps",
        "added classes a, b",
        "removed caps of user ann",
        "added reservation r",
    ];
    assert_eq!(new.changes_from(&parsed("[caps.users.ann]\njobs = 1")), expected);
}

#[test]
fn only_commands_and_scratch_folders_take_the_owner() {
    let differs = |old, new| parsed(FULL).runs_as_owner_differs(&parsed(&FULL.replace(old, new)));
    for old in ["mounted?", "test -w", "logger", "msmtp", "big disk"] {
        assert!(differs(old, "other"), "{old}");
    }
    assert!(!differs("short", "other"));
}

#[test]
fn the_manuals_examples_are_sound() {
    let blocks = include_str!("../../../../docs/queue-rules.md").split("```").skip(1).step_by(2);
    let definitions = blocks.map(|block| match block.strip_prefix("toml") {
        Some(text) => parsed(text),
        None => from_pse(block).unwrap().0,
    });
    assert_eq!(definitions.filter(|it| *it != Definition::default()).count(), 6);
}
