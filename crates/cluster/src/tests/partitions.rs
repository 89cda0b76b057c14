use proptest::collection::vec;
use proptest::prelude::*;

use super::{assert_refused, parsed, seeded};
use crate::{Access, Definition};

/// A definition from pairs of a partition and its members.
fn text_of(partitions: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> String {
    let tables = partitions.into_iter().map(|(name, members)| {
        format!("[partitions.{}]\nmembers = '{}'\n", name.to_string(), members.to_string())
    });
    tables.collect()
}

fn held(definition: &Definition, name: &str, nodes: &str) -> String {
    let partition = definition.resolve().into_iter().find(|it| it.name == name).unwrap();
    Vec::from_iter(nodes.split(' ').filter(|node| partition.contains(node))).join(" ")
}

#[test]
fn members_nest_and_are_left_out_in_any_order() {
    let definition = parsed(&text_of([
        ("Fast", "!n2, N[1-3]"),
        ("rest", "!FAST, All"),
        ("back", "all !rest"),
        ("none", "n1 !all"),
    ]));
    let nodes = "n1 n2 n3 later";
    assert_eq!(held(&definition, "Fast", nodes), "n1 n3");
    assert_eq!(held(&definition, "rest", nodes), "n2 later");
    assert_eq!(held(&definition, "back", nodes), "n1 n3");
    assert_eq!(held(&definition, "none", nodes), "");
    assert_eq!(held(&definition, "all", nodes), nodes);
}

#[test]
fn a_partition_takes_only_nodes_from_its_members() {
    let text = "[partitions.a]\nmembers = 'b'\n[partitions.b]\nusers = 'ann'\nexclusive = true";
    let outer = &parsed(text).resolve()[0];
    assert_eq!((&outer.access, outer.exclusive), (&Access::default(), false));
}

#[test]
fn a_cycle_is_named() {
    let text = text_of([("a", "b"), ("b", "c"), ("c", "n1 !b")]);
    let expected = "line 3: a partition is a member of itself (b -> c -> b)";
    assert_refused(Definition::parse(&text), expected);
}

#[test]
fn a_cycle_made_by_hand_holds_no_node() {
    let mut definition = parsed(&text_of([("a", "n1")]));
    definition.partitions.get_mut("a").unwrap().members.push("a".to_owned());
    assert_eq!(held(&definition, "a", "n1 n2"), "");
}

#[test]
fn diamonds_nest_to_the_limit_and_no_deeper() {
    // There are 4 to the power of 31 paths from top to bottom.
    let diamonds = |depth: usize| {
        text_of((0..depth * 4).map(|it| {
            let members = if it < 4 { "n1".to_owned() } else { format!("p{}_[0-3]", it / 4 - 1) };
            (format!("p{}_{}", it / 4, it % 4), members)
        }))
    };
    assert_eq!(held(&parsed(&diamonds(32)), "p31_0", "n1 n2"), "n1");
    assert_refused(Definition::parse(&diamonds(33)), "nested more than 32 deep in p32_0");
}

#[test]
fn counts_past_the_limits_are_refused() {
    assert_refused(Definition::parse(&text_of((0..1001).map(|it| (it, "")))), "at most 1000");
    let text = text_of([("a", "a[1-60000] b[1-60000]")]);
    assert_refused(Definition::parse(&text), "more than 100000 nodes");
}

#[test]
fn warnings_name_strangers_and_empty_partitions() {
    let partitions = text_of([("a", "node1 ndoe2"), ("b", "!node1"), ("c", "a node[2-9]")]);
    let definition = parsed(&format!("load_servers = 'far'\n[nodes.nod1]\n{partitions}"));
    let expected = [
        "load_servers: far is not a node of the pool",
        "nodes: nod1 is not a node of the pool; did you mean node1?",
        "partition a: ndoe2 is not a node of the pool; did you mean node2?",
        "partition c: node3 and 6 more are not nodes of the pool",
        "partition b holds no node: add all to its members",
    ];
    assert_eq!(definition.warnings(["node1", "node2"]), expected);
}

/// The rule as the manual gives it. A member below 0 is a node, and 0 is `all`.
fn holds(partitions: &[Vec<(bool, i32)>], partition: usize, node: i32) -> bool {
    let is_among = |sign: bool| {
        partitions[partition].iter().filter(|it| it.0 == sign).any(|&(_, member)| match member {
            ..0 => member == node,
            0 => true,
            _ => holds(partitions, member as usize - 1, node),
        })
    };
    is_among(false) && !is_among(true)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn sets_follow_the_rule_for_any_nesting(
        mut partitions in vec(vec((prop::bool::weighted(0.3), -5..6), 0..5), 1..7),
    ) {
        for (members, position) in partitions.iter_mut().zip(0..) {
            members.retain(|(_, member)| *member <= position);
        }
        let written = |&(is_left_out, member): &(bool, i32)| {
            let name = match member {
                ..0 => format!("n{member}_[1-30]"),
                0 => "all".to_owned(),
                _ => format!("p{}", member - 1),
            };
            format!("{}{name} ", if is_left_out { "!" } else { "" })
        };
        let tables = partitions.iter().enumerate().map(|(position, members)| {
            (format!("p{position}"), String::from_iter(members.iter().map(written)))
        });
        let resolved = parsed(&text_of(tables)).resolve();
        for (position, partition) in resolved[..partitions.len()].iter().enumerate() {
            for node in -6..0 {
                let expected = holds(&partitions, position, node);
                prop_assert_eq!(partition.contains(&format!("n{node}_17")), expected);
            }
        }
    }
}
