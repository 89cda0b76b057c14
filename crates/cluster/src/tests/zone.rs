use proptest::prelude::*;

use super::{assert_refused, seeded};
use crate::MAX_DEFINITION_BYTES;
use crate::zone::{self, Head, Sealed};

const DOMAIN: &str = "Pool.example.org";
const SEAL: &str = "c2VhbCBvZiB0aGUgcG9vbA==";

/// Each record's strings, joined, as a name server would load them.
fn load(zone: &str) -> Vec<Vec<u8>> {
    let mut records = Vec::<Vec<u8>>::new();
    for line in zone.lines().filter(|line| !line.starts_with(';')) {
        records.extend((!line.starts_with(' ')).then(Vec::new));
        let mut rest = line.split_once('"').unwrap().1;
        let mut string = Vec::new();
        while !rest.starts_with('"') {
            let (byte, length) = match rest.as_bytes() {
                [b'\\', b'0'..=b'9', ..] => (rest[1..4].parse().unwrap(), 4),
                [b'\\', byte, ..] => (*byte, 2),
                bytes => (bytes[0], 1),
            };
            string.push(byte);
            rest = &rest[length..];
        }
        assert!(matches!(rest, "\"" | "\" )") && string.len() <= 255, "{line}");
        records.last_mut().unwrap().extend(string);
    }
    records
}

fn sealed(text: &str, seal: &str) -> Sealed {
    Sealed { text: text.to_owned(), revision: 4, seal: seal.to_owned() }
}

fn read(records: &[Vec<u8>]) -> Result<Sealed, crate::Error> {
    zone::read(&Head::read(DOMAIN, records)?, records)
}

#[test]
fn a_whole_zone_shows_the_text_line_by_line() {
    let expected = r#"pool.example.org. 300 IN SOA ns.example.org. hostmaster.pool.example.org. 7 3600 600 1209600 300
pool.example.org. 300 IN NS ns.example.org.
; A muster pool's definition. It is sealed: a change made here is refused.
_muster.pool.example.org. 300 IN TXT "muster-pool format=1 revision=4 parts=1 seal=c2VhbCBvZiB0aGUgcG9vbA=="
1._muster.pool.example.org. 300 IN TXT ( "muster-part 1 c2VhbCBv "
  "format = 1\010"
  "users = \"zo\195\171\"\010" )
"#;
    let text = "format = 1\nusers = \"zoë\"\n";
    assert_eq!(
        zone::write_whole(&sealed(text, SEAL), DOMAIN, "ns.example.org.", 7).unwrap(),
        expected
    );
}

#[test]
fn the_longest_text_in_the_most_parts_comes_back() {
    let mut text = format!("{}\n", "x".repeat(950)).repeat(1200);
    text.truncate(MAX_DEFINITION_BYTES);
    assert!(read(&load(&zone::write(&sealed(&text, SEAL), DOMAIN).unwrap())).unwrap().text == text);
    assert_refused(zone::write(&sealed(&(text + "x"), SEAL), DOMAIN), "longer than 1 MiB");
}

#[test]
fn no_argument_can_add_a_record() {
    assert_refused(zone::write(&sealed("", SEAL), "a.org\n@ A 192.0.2.1"), "is not a domain");
    assert_refused(zone::write(&sealed("", "a\" \"b"), DOMAIN), "is not a seal");
    assert_refused(zone::write_whole(&sealed("", SEAL), DOMAIN, "a b", 1), "is not a domain");
    assert_refused(
        zone::write_whole(&sealed("", SEAL), "a.org", "ns.a.org", 1),
        "would have no address",
    );
}

#[test]
fn missing_stale_and_foreign_records_are_told_apart() {
    let version = |seal| load(&zone::write(&sealed("format = 1\n", seal), DOMAIN).unwrap());
    let (new, old) = (version(SEAL), version("b2xkZXIgc2VhbA=="));
    let stale = "1._muster.pool.example.org. is missing, or belongs to another version";
    assert_refused(read(&[new[0].clone(), old[1].clone()]), stale);
    assert_refused(read(&[new, old].concat()), "holds several definitions");
    assert_refused(read(&[b"v=spf1 -all".to_vec()]), "holds no pool");
    assert_refused(read(&[b"muster-pool format=2".to_vec()]), "upgrade it");
    assert_refused(
        read(&[b"muster-pool format=1 revision=4 parts=99999 seal=AA".to_vec()]),
        "is damaged",
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_comes_back_from_records_in_any_order(
        piece in "(?s)(.|[\"\\\\\n;()0-9]){0,60}",
        repeats in 0..200_usize,
        turn in 0..20_usize,
    ) {
        let text = piece.repeat(repeats);
        let mut records = load(&zone::write(&sealed(&text, SEAL), DOMAIN).unwrap());
        records.push(b"v=spf1 -all".to_vec());
        records.reverse();
        let turn = turn % records.len();
        records.rotate_left(turn);
        prop_assert_eq!(read(&records), Ok(sealed(&text, SEAL)));
    }
}
