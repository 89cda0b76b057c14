use super::*;

fn wish(rank_count: u32, info: &[(&str, &str)]) -> Result<Wish, String> {
    let info: Vec<_> = info.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    Wish::new(Program { rank_count, ..Default::default() }, "sub".as_ref(), &info)
}

/// On `a`, `me@b` and `c.lab`, of 2, 2 and 4 slots, with the caller alone on `a`.
fn seated(wishes: &[(u32, &[(&str, &str)])]) -> Result<Seating, String> {
    let host =
        |name: &str, slots, load| Seat { name: name.into(), slots, load, ..Default::default() };
    let mut seats = [host("a", 2, 1), host("me@b", 2, 0), host("c.lab", 4, 0)];
    seats[1].own_name = Some("node-7".to_owned());
    let wishes: Result<Vec<_>, _> = wishes.iter().map(|&(count, info)| wish(count, info)).collect();
    seat(&wishes?, &seats, 0)
}

#[test]
fn free_slots_fill_first_and_then_hosts_share_by_their_slots() {
    assert_eq!(seated(&[(2, &[])]).unwrap().shares, [(0, 1), (1, 1)]);
    assert_eq!(seated(&[(15, &[])]).unwrap().shares, [(0, 3), (1, 4), (2, 8)]);
    assert_eq!(seated(&[(7, &[]), (8, &[])]).unwrap().shares, [(0, 3), (1, 4), (2, 8)]);
}

#[test]
fn a_host_goes_by_any_of_its_names() {
    for (name, host) in [("B", 1), ("node-7", 1), ("c", 2), ("a.lab", 0), ("localhost", 0)] {
        assert_eq!(seated(&[(3, &[("host", name)])]).unwrap().shares, [(host, 3)], "{name}");
    }
    let error = seated(&[(1, &[("host", "c.other")])]).unwrap_err();
    assert!(error.starts_with("c.other is not among this run's hosts (a, me@b, c.lab)"), "{error}");
}

#[test]
fn named_hosts_keep_their_order_and_counts_and_are_served_first() {
    assert_eq!(seated(&[(4, &[("host", "c:1,a:3")])]).unwrap().shares, [(2, 1), (0, 3)]);
    assert_eq!(seated(&[(1, &[]), (1, &[("host", "a")])]).unwrap().shares, [(1, 1), (0, 1)]);
}

#[test]
fn soft_takes_the_most_that_fit_or_else_the_fewest() {
    for (soft, count) in [("1:100", 7), ("2:10:2", 6), ("20:0:-5", 5), ("0, 9,12", 9)] {
        assert_eq!(seated(&[(20, &[("soft", soft)])]).unwrap().counts, [count], "{soft}");
    }
    for soft in ["", "1:2:0", "many", "21"] {
        assert!(seated(&[(20, &[("soft", soft)])]).unwrap_err().contains("`soft`"), "{soft}");
    }
}

#[test]
fn the_size_is_bounded() {
    for wishes in [&[(0, &[][..])][..], &[(u32::MAX, &[]), (2, &[])]] {
        assert!(seated(wishes).unwrap_err().starts_with("a job takes 1 to"));
    }
}

#[test]
fn wdir_starts_from_the_callers_folder_and_env_takes_lines() {
    let program =
        wish(1, &[("wdir", "x"), ("env", "A=b=c\r\n\nD=\n"), ("arch", "?")]).unwrap().program;
    assert_eq!(program.folder.unwrap(), "sub/x");
    assert_eq!(program.environment, [("A".into(), "b=c".into()), ("D".into(), "".into())]);
    assert!(wish(1, &[("env", "A")]).is_err());
}
