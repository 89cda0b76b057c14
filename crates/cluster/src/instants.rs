//! Dates with a time of day, as milliseconds since 1970. This crate knows no time zone.

use std::time::{Duration, UNIX_EPOCH};

use crate::names::shown;

/// The end of the year 9999, after which a date has no four digits.
pub const LAST_MS: u64 = 253_402_300_799_999;
const FORM: &str = "2027-01-05T08:00:00+01:00";

/// Reads RFC 3339's form. A blank may stand for the `T`, and the seconds may be left out.
pub fn parse_instant(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_ascii_uppercase();
    let milliseconds = match split_offset(&upper) {
        Some((local, minutes)) => local_ms(local.trim_end())
            .and_then(|local| local.checked_add_signed(-minutes * 60_000))
            .filter(|&instant| instant <= LAST_MS),
        None if local_ms(&upper).is_some() => {
            return Err(format!("{} lacks its offset from UTC: write it as {FORM}", shown(text)));
        }
        None => None,
    };
    milliseconds.ok_or_else(|| {
        format!("{} is not a date, a time and an offset from UTC: write it as {FORM}", shown(text))
    })
}

/// In UTC, and in a form that TOML takes with no quotes.
pub fn exact_instant(milliseconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(milliseconds.min(LAST_MS));
    match milliseconds % 1000 {
        0 => humantime::format_rfc3339_seconds(time).to_string(),
        _ => humantime::format_rfc3339_millis(time).to_string(),
    }
}

/// What stands before the offset, and the offset in minutes.
fn split_offset(text: &str) -> Option<(&str, i64)> {
    if let Some(local) = text.strip_suffix('Z') {
        return Some((local, 0));
    }
    let (local, offset) = text.split_at_checked(text.len().checked_sub("+01:00".len())?)?;
    let (hours, minutes) = offset.strip_prefix(['+', '-'])?.split_once(':')?;
    let below = |text: &str, end| text.parse::<u8>().ok().filter(|&it| it < end).map(i64::from);
    let minutes = below(hours, 24)? * 60 + below(minutes, 60)?;
    Some((local, if offset.starts_with('-') { -minutes } else { minutes }))
}

fn local_ms(text: &str) -> Option<u64> {
    if !text.is_ascii() || text.contains(['Z', '+']) {
        return None;
    }
    let seconds = if text.len() == "2027-01-05T08:00".len() { ":00" } else { "" };
    let time = humantime::parse_rfc3339_weak(&format!("{text}{seconds}")).ok()?;
    time.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}
