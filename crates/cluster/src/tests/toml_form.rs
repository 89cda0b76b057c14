use std::time::Duration;

use proptest::prelude::*;

use super::{FULL, assert_refused, parsed, seeded};
use crate::draft::{NODE_KEYS, PARTITION_KEYS, POOL_KEYS};
use crate::queue_tables::Table;
use crate::{Definition, Format, NodeSettings, from_pse, to_pse};

#[test]
fn every_key_is_read_and_written_back() {
    let definition = parsed(FULL);
    assert_eq!(definition.report_period, Duration::from_secs(60));
    assert_eq!(definition.administrators.groups, ["wheel"]);
    assert_eq!(definition.to_toml(), FULL);
    assert_eq!(Definition::default().to_toml(), "format = 1\n");
}

#[test]
fn the_template_gives_the_defaults_and_a_sound_example_of_each_key() {
    assert_eq!(parsed(Definition::TEMPLATE), Definition::default());
    let examples = Definition::TEMPLATE.replace("\n# ", "\n## ").replace("\n#", "\n");
    assert_eq!(parsed(&examples).partitions.len(), 1);
    let rules = [Table::Class, Table::Caps].map(|table| table.keys().unwrap()).concat();
    for key in [&POOL_KEYS[..], &NODE_KEYS, &PARTITION_KEYS, &rules].concat() {
        assert!(examples.contains(&format!("\n{key} = ")), "{key}");
    }
}

#[test]
fn a_file_from_windows_reads_the_same() {
    assert_eq!(parsed(&format!("\u{feff}{}", FULL.replace('\n', "\r\n"))), parsed(FULL));
}

#[test]
fn a_list_may_be_one_string_and_a_partition_a_number() {
    let definition = parsed(
        "load_servers = 'N[1,3], b, n1'\nusers = 'ann, !bob'\ndefault_partition = 7\n\
         [partitions.7]\n[partitions.8]\nmembers = [7]",
    );
    assert_eq!(definition.load_servers, ["n1", "n3", "b"]);
    assert_eq!(definition.access.users, ["ann", "!bob"]);
    assert_eq!(definition.default_partition.as_deref(), Some("7"));
    assert_eq!(definition.partitions["8"].members, ["7"]);
}

#[test]
fn a_later_table_overrides_only_the_keys_that_it_has() {
    let text = "[nodes.'Z[1-2]']\nslots = 4\nmemory = '1K'\n[nodes.'a, z2']\nslots = 0";
    let settings = parsed(text).node_settings();
    assert_eq!(Vec::from_iter(settings.keys()), ["a", "z1", "z2"]);
    assert_eq!(settings["z1"].slots, Some(4));
    let expected =
        NodeSettings { slots: Some(0), memory_bytes: Some(1024), ..NodeSettings::default() };
    assert_eq!(settings["z2"], expected);
}

#[test]
fn an_error_gives_the_line_the_cause_and_the_way_out() {
    for (text, expected) in [
        ("\nuser = 'a'", "line 2: \"user\" is not a key of the pool; did you mean users?"),
        ("[partition.a]", "did you mean partitions?"),
        ("[nodes.a]\ncolour = 1", "the keys are slots, memory, scratch"),
        ("[nodes.a]\nmetrics_port = 1", "move it above the first [table]"),
        ("[nodes.a.example.org]", "quote a name that has dots"),
        ("\n[nodes.n[1-4]]", "line 2: \"[nodes.n[1-4]]\" is not TOML"),
        ("[nodes]\nslots = 4", "write [nodes.NAME]"),
        ("format =\u{a0}1", "no-break space"),
        ("[nodes.all]", "all is a partition"),
        ("[nodes.a]\n[nodes.A]", "line 2: \"a\" has settings already"),
        ("[nodes.a]\nslots = -1", "line 2: slots: \"-1\" is not a whole number"),
        ("[nodes.a]\nmemory = 64", "has no unit"),
        ("[nodes.a]\nscratch = 'tmp'", "full path"),
        ("novelty = 1\nformat = 2", "line 2: format: 2 is newer"),
        ("report_period = 5", "such as \"30s\""),
        ("report_period = '11m'", "is not from 1s to 10m"),
        ("load_average = 2", "is not 1, 5 or 15"),
        ("metrics_port = 65536", "from 1 to 65535"),
        ("health_check = true", "it takes no boolean"),
        ("users = 'ann bob'", "put commas between names"),
        ("users = ['! bob']", "is not a name"),
        ("load_servers = ['a',\n'me@b']", "line 2: load_servers: \"me@b\" is more than a name"),
        ("load_servers = 'n[1-65]'", "at most 64"),
        ("default_partition = 'gpus'\n[partitions.gpu]", "not defined; did you mean gpu?"),
        ("[partitions.ALL]", "every pool has the partition all"),
        ("[partitions.'a b']", "cannot name a partition"),
        ("[partitions.a]\n[partitions.A]", "line 2: A is the partition a of line 1"),
        ("[partitions.a]\nmembers = 'n:4'", "leave out user and slots"),
        ("[partitions.a]\nmembers = '!'", "name is missing"),
        ("\"\\u001b[2J\" = 1", "\"\\u{1b}[2J\" is not a key"),
        ("u\0s\0", "save it as UTF-8"),
        (&"\n".repeat((1 << 20) + 1), "longer than 1 MiB"),
    ] {
        assert_refused(Definition::parse(text), expected);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_settings_survive_both_forms(
        command in "[^\\x00]{0,20}x[\"\\\\;# \n\r\t]{0,4}",
        folder in "/\\PC{0,20}",
        group in "[a-z;#\"\\\\$][a-z @é]{0,8}[a-z]",
        memory in (1..1_u64 << 20, 0..43_u32),
        milliseconds in 1000..600_000_u64,
        description in "\\PC{0,20}",
        word in "[a-z0-9_][a-z0-9_.-]{0,8}[0-9]",
        from in 0..250_000_000_000_000_u64,
        priority in any::<i32>(),
    ) {
        let mut definition = parsed(FULL);
        let rules = &mut definition.queueing;
        rules.after_job = Some(command.clone());
        let access = crate::Access { users: Vec::new(), groups: vec![group.clone()] };
        let max_time = Some(Duration::from_millis(milliseconds));
        let class = crate::Class { description, priority, access, max_time, ..Default::default() };
        rules.classes.insert(word.clone(), class);
        rules.user_caps.insert(group.replace(' ', "="), rules.caps);
        rules.resources.insert(word.clone(), memory.0 << memory.1);
        rules.system_aliases.insert(word.clone(), word.clone());
        (rules.reservations[0].from_ms, rules.reservations[0].until_ms) = (from, from + milliseconds);
        definition.nodes[1].1.resources.insert(word.clone(), from);
        definition.nodes[1].1.features.push(word);
        definition.health_check = Some(command);
        definition.access.groups.push(group);
        definition.report_period = Duration::from_millis(milliseconds);
        definition.keep_history = Duration::from_secs(milliseconds * 60);
        definition.nodes[0].1.scratch = Some(folder);
        definition.nodes[0].1.memory_bytes = Some(memory.0 << memory.1);
        for (text, format) in [(definition.to_toml(), Format::Toml), (to_pse(&definition).0, Format::Pse)] {
            prop_assert_eq!(Format::of(&text), format);
            prop_assert_eq!(&format.read(&text).unwrap().0, &definition);
        }
    }

    #[test]
    fn a_damaged_text_is_refused_with_its_line_or_reads_as_something_writable(
        place in any::<prop::sample::Index>(),
        damage in "[\\[\\]\"!,=. \n0-9a-zé-]{1,3}",
    ) {
        let damaged = |mut text: String| {
            text.insert_str(place.index(text.len()), &damage);
            text
        };
        let from_database = from_pse(&damaged(to_pse(&parsed(FULL)).0)).map(|read| read.0);
        for outcome in [Definition::parse(&damaged(FULL.to_owned())), from_database] {
            match outcome {
                Ok(definition) => prop_assert_eq!(parsed(&definition.to_toml()), definition),
                Err(error) => prop_assert!(error.to_string().starts_with("line "), "{error}"),
            }
        }
    }
}
