use super::{FULL, assert_refused, parsed};
use crate::{Format, from_pse, to_pse};

const FARM: &str = include_str!("farm.pse");

#[test]
fn a_database_reads_as_its_toml_with_a_warning_for_each_idle_token() {
    let (definition, warnings) = from_pse(FARM).unwrap();
    let expected = "default_partition = 'everyone'\nload_servers = 'argon, neon'\n\
        report_period = '30s'\nload_average = 15\nusers = '!guest'\n\
        partitions.BIGMEM.members = 'xenon radon'\n\
        partitions.everyone.members = 'argon neon BIGMEM !radon'";
    assert_eq!(definition, parsed(expected));
    let expected = [
        "line 7: PSE_SERVICE has no effect: a pool's ports are chosen when it starts",
        "line 9: PSE_FILESYSTEM has no effect: muster mounts no file system",
        "line 15: PSE_UPDATE_PERIOD has no effect: it counts only in configuration_data",
        "line 16: PSE_COLOUR has no effect: muster does not know it",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_partition_inherits_what_it_does_not_set() {
    let text = "a MUSTER_EXCLUSIVE no\nb PSE_MEMBERS n1\nconfiguration_data MUSTER_EXCLUSIVE yes\n";
    for listing in ["", "configuration_data PSE_PARTITIONS a b"] {
        let partitions = from_pse(&format!("{text}{listing}")).unwrap().0.partitions;
        assert_eq!((partitions["a"].exclusive, partitions["b"].exclusive), (false, true));
    }
}

#[test]
fn access_that_pse_would_judge_otherwise_is_pointed_out() {
    let text = "configuration_data PSE_GROUPS lab\na PSE_USERS ann\nb PSE_MEMBERS A";
    let (definition, warnings) = from_pse(text).unwrap();
    assert_eq!(definition.access.groups, ["lab"]);
    assert!(warnings[0].ends_with("both must admit a user"), "{warnings:?}");
    assert!(warnings[1].contains("the nodes of A, but not its users"), "{warnings:?}");
}

#[test]
fn only_what_pse_lacks_gets_a_token_of_our_own() {
    let (text, warnings) = to_pse(&from_pse(FARM).unwrap().0);
    assert!(text.contains("configuration_data PSE_UPDATE_PERIOD 30\n"), "{text}");
    assert!(!text.contains("MUSTER_") && warnings.is_empty(), "{text}{warnings:?}");
    let (text, warnings) = to_pse(&parsed(FULL));
    assert!(text.contains("MUSTER_NODES n[1-4] slots=8 memory=64GiB \"scratch=/big disk\"\n"));
    assert!(warnings.contains(&"MUSTER_NODES is muster's own, and not PSE's".to_owned()));
}

#[test]
fn a_slip_that_would_open_the_pool_or_lose_a_setting_is_an_error() {
    for (text, expected) in [
        (
            "configuration_data PSE_USER ann",
            "line 1: PSE_USER is not a token; did you mean PSE_USERS?",
        ),
        ("configuraton_data PSE_USERS ann", "did you mean configuration_data?"),
        ("fsat PSE_USERS ann\nconfiguration_data PSE_PARTITIONS fast", "did you mean fast?"),
        ("configuration_data MUSTER_NOVELTY 1", "not a token that this muster knows"),
        (
            "a MUSTER_NOVELTY 1\nconfiguration_data MUSTER_FORMAT 2",
            "line 2: MUSTER_FORMAT: 2 is newer",
        ),
        ("configuration_data PSE_MEMBERS a", "belongs on a partition's line"),
        ("configuration_data PSE_UPDATE_PERIOD 601", "is not from 1s to 10m"),
        ("configuration_data MUSTER_HEALTH_CHECK test -d /home", "in double quotes"),
        ("configuration_data MUSTER_HEALTH_CHECK \"test", "lacks its closing quote"),
        ("configuration_data MUSTER_NODES a cores=4", "none of slots, memory, scratch"),
        ("a MUSTER_EXCLUSIVE yes\nA MUSTER_EXCLUSIVE no", "line 1 gives another value"),
        ("a PSE_MEMBERS b\nb PSE_MEMBERS a", "(a -> b -> a)"),
        ("\nPSE_MEMBERS a b", "line 2: \"PSE_MEMBERS a b\" is not a section, a token and values"),
    ] {
        assert_refused(from_pse(text), expected);
    }
}

#[test]
fn the_first_line_that_is_no_comment_tells_the_format() {
    for text in [FARM, "\u{feff}# a\r\n\r\nfast\tpse_members a", "Configuration_Data USERS a"] {
        assert_eq!(Format::of(text), Format::Pse, "{text}");
    }
    for text in [FULL, "", "# a PSE_MEMBERS b", "health_check= PSE_X", "users ann"] {
        assert_eq!(Format::of(text), Format::Toml, "{text}");
    }
}
