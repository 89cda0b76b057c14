use super::*;

fn shown(hosts: Vec<Host>) -> String {
    let show = |host: &Host| match host.slots {
        Some(slots) => format!("{host}*{slots}"),
        None => host.to_string(),
    };
    hosts.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn list(text: &str) -> String {
    shown(parse_host_list(text).unwrap())
}

fn file(text: &str) -> String {
    shown(parse_host_file(text.as_bytes()).unwrap())
}

#[test]
fn a_list_gives_users_names_and_slots() {
    assert_eq!(list("a,me@b:4, c.lab.org:2\n10.0.0.1,"), "a me@b*4 c.lab.org*2 10.0.0.1");
    assert_eq!(list("me@corp.org@a"), "me@corp.org@a");
}

#[test]
fn repeats_add_up_where_the_host_was_first_named() {
    assert_eq!(list("a,b,A,b:3,me@a,c:0"), "a*2 b*4 me@a");
    assert_eq!(file("n1\nn1\nn2\nn1\n"), "n1*3 n2");
    assert_eq!(expand_host_names("n[1-2],n1").unwrap(), ["n1", "n2", "n1"]);
}

#[test]
fn ipv6_takes_a_count_only_after_brackets() {
    assert_eq!(list("::1,fd00::1:4,[fd00::2]:4,[fd00::3]"), "::1 fd00::1:4 fd00::2*4 fd00::3");
    assert_eq!(list("fe80::1%eth0,me@[fe80::2%ib0.1]:2"), "fe80::1%eth0 me@fe80::2%ib0.1*2");
    for text in ["a:1:2", "[fd00::1", "[fd00::1]4", "fe80::1%", "fe80::1%eth0:4", "::1%$(x)"] {
        assert_eq!(parse_host_list(text), Err(HostError::Address(text.into())));
    }
}

#[test]
fn ranges_keep_their_zeros_and_multiply() {
    assert_eq!(list("node[08-11]"), "node08 node09 node10 node11");
    assert_eq!(list("n[9-10,007]-ib,10.0.0.[1-2]"), "n9-ib n10-ib n007-ib 10.0.0.1 10.0.0.2");
    assert_eq!(list("me@r[1-2]n[3-4]:8"), "me@r1n3*8 me@r1n4*8 me@r2n3*8 me@r2n4*8");
    for text in ["n[", "n[]", "n[3-1]", "n[a-c]", "n[1,]", "n[[1]]", "n[1-2-3]", "n[+1]"] {
        assert_eq!(parse_host_list(text), Err(HostError::Range(text.into())));
    }
}

#[test]
fn a_huge_range_is_refused_before_it_is_spelled_out() {
    let product = "n[1-1000]x[1-1000]y[1-1000]";
    for text in ["n[1-9999999999]", "n[0-18446744073709551615]", product, "n[0-100000]"] {
        assert_eq!(parse_host_list(text), Err(HostError::TooMany(text.into())));
    }
    assert_eq!(parse_host_list("n[1-100000]").unwrap().len(), MAX_HOST_NAMES);
    assert_eq!(parse_host_list("n[1-100000],::1"), Err(HostError::TooMany("::1".into())));
    let wide = format!("n[{}1-9]", "0".repeat(1 << 20));
    assert!(matches!(parse_host_list(&wide), Err(HostError::Name(_))));
}

#[test]
fn nothing_that_a_shell_or_ssh_would_act_on_is_a_name() {
    for name in ["-oProxyCommand", "-[1-2]", "a;b", "$(a)", "`a`", "a/b", "..", "a'", "n]", "é"] {
        assert!(matches!(parse_host_list(name), Err(HostError::Name(_))), "{name}");
    }
    for user in ["-l", "a;b", "", "a@"] {
        assert_eq!(parse_host_list(&format!("{user}@a")), Err(HostError::User(user.into())));
    }
    for slots in ["", "x", "-1", "100001"] {
        assert_eq!(parse_host_list(&format!("a:{slots}")), Err(HostError::Slots(slots.into())));
    }
    assert_eq!(parse_host_list(" , "), Err(HostError::Empty));
}

#[test]
fn files_are_read_in_the_forms_of_mpich_and_open_mpi() {
    assert_eq!(file("a:4 ifhn=a-ib binding=user:0,1\nb user=me # two\n#c"), "a*4 me@b");
    assert_eq!(
        file("a slots=4 max_slots=8\nb max-slots=3\nhead slots=0\nn[1,3] slots = 2\n::1 cpu=2"),
        "a*4 b*3 n1*2 n3*2 ::1*2"
    );
}

#[test]
fn a_file_may_be_saved_by_any_editor() {
    assert_eq!(file("\u{feff}a:4\r\n\r\n\t b\tSLOTS=2 \rc\u{a0}slots=1"), "a*4 b*2 c*1");
    assert_eq!(shown(parse_host_file(b"a # caf\xe9").unwrap()), "a");
    assert_eq!(parse_host_file(b"\xff\xfea\0").unwrap_err().problem, HostError::NotText);
}

#[test]
fn an_error_in_a_file_names_its_line() {
    for (line, problem) in [
        ("b slot=4", HostError::Word("slot=4".into())),
        ("b 4", HostError::Word("4".into())),
        ("b port=2222", HostError::Port),
        ("b:2 slots=4", HostError::Twice("number of slots")),
        ("me@b user=you", HostError::Twice("user")),
        ("b slots=4 max_slots=2", HostError::AboveMaximum { slots: 4, most: 2 }),
        ("a:100000", HostError::Slots("100001".into())),
    ] {
        let found = parse_host_file(format!("a\r\n\r\n{line}\r\n").as_bytes());
        assert_eq!(found, Err(HostFileError { line: Some(3), problem }));
    }
}
