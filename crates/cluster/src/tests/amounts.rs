use super::assert_refused;
use crate::{nearest, parse_bytes};

#[test]
fn every_spelling_of_a_unit_is_a_power_of_1024() {
    for text in ["1.5G", "1.5gb", " 1.5 GiB ", "1.5Gi", "1536M", "1572864k", "1610612736B"] {
        assert_eq!(parse_bytes(text), Ok(3 << 29), "{text}");
    }
    assert_eq!(parse_bytes(".5T"), Ok(1 << 39));
}

#[test]
fn a_size_that_could_be_misread_is_refused() {
    assert_refused(parse_bytes("512"), "has no unit");
    assert_refused(parse_bytes("0G"), "less than a byte");
    assert_refused(parse_bytes("99999999999999999999999999999T"), "too large");
    for text in ["", "G", "-1G", "1,5G", "1.2.3G", "1.0000000000000.1G", "1e3M", "4X", "4é"] {
        assert_refused(parse_bytes(text), "is not a size");
    }
}

#[test]
fn only_a_close_name_is_suggested() {
    assert_eq!(nearest("COMPTUE", ["gpu", "compute"]), Some("compute"));
    assert_eq!(nearest("login", ["gpu", "compute"]), None);
    assert_eq!(nearest("a", ["b"]), None);
}
