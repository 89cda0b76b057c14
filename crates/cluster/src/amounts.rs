//! Sizes and times, read and written exactly.

use std::time::Duration;

use crate::Error;
use crate::names::shown;

const SIZE_UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// Reads a size such as `64GiB`, `1.5g` or `512 MB`. Every unit is a power of 1024.
pub fn parse_bytes(text: &str) -> Result<u64, Error> {
    let refuse = |cause: &str| Error(format!("{} {cause}", shown(text)));
    let malformed = || refuse("is not a size: write a number and K, M, G or T, such as 1.5G");
    let lower = text.trim().to_ascii_lowercase();
    let unit = lower.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    let number = &lower[..lower.len() - unit.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    // Twelve places tell single bytes of a tebibyte apart, nearly, and leave room in a u128.
    let (fraction, rest) = fraction.split_at(fraction.len().min(12));
    let digits: u128 = format!("{whole}{fraction}").parse().map_err(|_| malformed())?;
    let power = match unit.trim_start().as_bytes() {
        _ if rest.contains('.') => return Err(malformed()),
        [] => return Err(refuse("has no unit: add K, M, G or T, as in 512M or 64G")),
        b"b" => 0,
        [letter] | [letter, b'b' | b'i'] | [letter, b'i', b'b'] => {
            1 + b"kmgt".iter().position(|it| it == letter).ok_or_else(malformed)?
        }
        _ => return Err(malformed()),
    };
    let scaled = digits.checked_mul(1 << (10 * power));
    // A store keeps signed numbers.
    match scaled.and_then(|it| i64::try_from(it / 10_u128.pow(fraction.len() as u32)).ok()) {
        None => Err(refuse("is too large a size")),
        Some(0) => Err(refuse("is less than a byte")),
        Some(bytes) => Ok(bytes as u64),
    }
}

/// In the largest unit that loses nothing.
pub fn exact_bytes(bytes: u64) -> String {
    let power = (bytes.trailing_zeros() as usize / 10).min(SIZE_UNITS.len() - 1);
    format!("{}{}", bytes >> (10 * power), SIZE_UNITS[power])
}

pub fn parse_time(text: &str, least_seconds: u64, most_seconds: u64) -> Result<Duration, String> {
    let [least, most] = [least_seconds, most_seconds].map(Duration::from_secs);
    match clock_time(text.trim()).map_or_else(|| humantime::parse_duration(text.trim()), Ok) {
        Ok(time) if (least..=most).contains(&time) => Ok(time),
        Ok(_) => {
            let [least, most] = [least, most].map(exact_time);
            Err(format!("{} is not from {least} to {most}", shown(text)))
        }
        Err(_) => Err(format!(
            "{} is not a time: write a number and s, m, h or d, such as \"30s\" or \"10:00:00\"",
            shown(text)
        )),
    }
}

/// Hours, minutes and seconds. Two numbers are not taken, since schedulers differ on their meaning.
fn clock_time(text: &str) -> Option<Duration> {
    let numbers = text.splitn(3, ':').map(|part| part.parse::<u32>().ok().map(u64::from));
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [hours, minutes @ ..60, seconds @ ..60] => {
            Some(Duration::from_secs(hours * 3600 + minutes * 60 + seconds))
        }
        _ => None,
    }
}

/// In the largest unit that loses nothing.
pub fn exact_time(time: Duration) -> String {
    let seconds = time.as_secs();
    if time.subsec_nanos() != 0 || seconds == 0 {
        return humantime::format_duration(time).to_string();
    }
    let larger = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (length, unit) =
        larger.into_iter().find(|it| seconds.is_multiple_of(it.0)).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}
