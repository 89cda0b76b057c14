//! Lengths of time, and dates.

use muster_batch::TimeLimit;

use super::messages::is_not;
use super::{Setting, amounts};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
/// Far from where a sum of milliseconds would overflow.
const MAX_SECONDS: u64 = 1000 * 365 * DAY;

/// Reads LoadLeveler's `hard[,soft]`, each `[[hours:]minutes:]seconds` or a length such as `1h30m`.
pub fn parse_time_limit(text: &str) -> Result<TimeLimit, String> {
    let (hard_seconds, soft_seconds) = amounts::limits(text, seconds)?;
    if hard_seconds == Some(0) || text.trim().is_empty() {
        return Err(is_not(
            text,
            "a time in which a job can run: give a second or more, or unlimited",
        ));
    }
    Ok(TimeLimit { hard_seconds, soft_seconds: soft_seconds.filter(|&it| it > 0) })
}

/// One of LoadLeveler's lengths of time, to the nearest second.
pub(super) fn seconds(text: &str) -> Result<u64, String> {
    let by_clock = || {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        fraction.bytes().all(|it| it.is_ascii_digit()).then_some(())?;
        Some(sum(whole.rsplit(':'), &[1, MINUTE, HOUR])? + u64::from(fraction >= "5"))
    };
    let wanted = "a time such as 90 (seconds), 10:00 (minutes), 36:00:00 or 1h30m";
    by_clock().or_else(|| with_units(text)).ok_or_else(|| is_not(text, wanted))
}

/// Reads Slurm's `minutes[:seconds]`, `hours:minutes:seconds` or `days-hours[:minutes[:seconds]]`.
pub fn parse_slurm_time(text: &str) -> Result<TimeLimit, String> {
    let lower = text.trim().to_ascii_lowercase();
    let seconds = match lower.split_once('-') {
        _ if matches!(lower.as_str(), "unlimited" | "infinite" | "-1") => Some(0),
        Some((days, rest)) => {
            sum([days].into_iter().chain(rest.split(':')), &[DAY, HOUR, MINUTE, 1])
        }
        None if lower.contains(':') => sum(lower.rsplit(':'), &[1, MINUTE, HOUR]),
        None => sum([lower.as_str()].into_iter(), &[MINUTE]),
    };
    let seconds =
        seconds.ok_or_else(|| is_not(text, "a time such as 30 (minutes), 2:00:00 or 1-12"))?;
    Ok(TimeLimit { hard_seconds: Some(seconds).filter(|&it| it > 0), soft_seconds: None })
}

fn whole(text: &str) -> Option<u32> {
    text.trim().parse().ok().filter(|_| !text.contains('+'))
}

/// Each part times its unit.
fn sum<'a>(parts: impl Iterator<Item = &'a str>, units: &[u64]) -> Option<u64> {
    let terms = parts.enumerate().map(|(at, part)| Some(u64::from(whole(part)?) * units.get(at)?));
    terms.sum::<Option<u64>>().filter(|&it| it <= MAX_SECONDS)
}

/// Such as `2h` or `1 day 30 minutes`.
fn with_units(text: &str) -> Option<u64> {
    let units =
        [("seconds", 1), ("minutes", MINUTE), ("hours", HOUR), ("days", DAY), ("weeks", 7 * DAY)];
    let lower = text.trim().to_ascii_lowercase();
    let (mut rest, mut total) = (lower.as_str(), 0);
    while !rest.is_empty() && total <= MAX_SECONDS {
        let (digits, after) = rest.split_at(rest.find(|it: char| it.is_ascii_alphabetic())?);
        let (name, after) =
            after.split_at(after.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(after.len()));
        let (_, unit) = units.iter().find(|(it, _)| it.starts_with(name))?;
        total += u64::from(whole(digits)?) * unit;
        rest = after;
    }
    (!lower.is_empty() && total <= MAX_SECONDS).then_some(total)
}

/// Reads when to start, in milliseconds since 1970: `12/31/2030 22:00`, `2030-12-31T22:00`, `tomorrow`,
/// `noon` or `now+1h`. A time of day that has passed is tomorrow's.
pub fn parse_start(text: &str, setting: &Setting) -> Result<u64, String> {
    start(text, setting, next_day(setting.today))
}

/// The same, with a time of day that has passed taken on the day `late`.
pub(super) fn start(text: &str, setting: &Setting, late: [i32; 3]) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let at = |[year, month, day]: [i32; 3], [hour, minute, second]: [i32; 3]| {
        (setting.local_time)([year, month, day, hour, minute, second])
    };
    let moment = || {
        if let Some(rest) = lower.strip_prefix("now") {
            let delay = if rest.is_empty() { "0" } else { rest.trim_start().strip_prefix('+')? };
            return Some(setting.now_ms + 1000 * seconds(delay).ok()?);
        }
        if let Some(time) = time_of_day(&lower) {
            let today = at(setting.today, time)?;
            return if today < setting.now_ms { at(late, time) } else { Some(today) };
        }
        if let Some(day) = date(&lower, setting.today) {
            return at(day, [0; 3]);
        }
        // No date has more than a few of these before its time.
        let mut cuts = lower.match_indices([' ', '\t', 't', '-']).take(8);
        cuts.find_map(|(cut, _)| {
            let (first, second) = (lower[..cut].trim(), lower[cut + 1..].trim());
            let both = |day, time| at(date(day, setting.today)?, time_of_day(time)?);
            both(first, second).or_else(|| both(second, first))
        })
    };
    let wanted = "a time such as 12/31/2030 22:00 (month first), 2030-12-31T22:00, 22:00 or now+1h";
    moment().ok_or_else(|| is_not(text, wanted))
}

fn numbers(text: &str, separator: char) -> Option<Vec<i32>> {
    text.split(separator).take(4).map(|part| whole(part)?.try_into().ok()).collect()
}

fn time_of_day(text: &str) -> Option<[i32; 3]> {
    let named = [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];
    if let Some((_, hour)) = named.iter().find(|(name, _)| *name == text) {
        return Some([*hour, 0, 0]);
    }
    let half = [("am", 0), ("pm", 12)]
        .iter()
        .find_map(|(it, hours)| Some((text.strip_suffix(it)?, *hours)));
    let [hour, minute, second] = match numbers(half.map_or(text, |(rest, _)| rest), ':')?[..] {
        [hour] if half.is_some() => [hour, 0, 0],
        [hour, minute] => [hour, minute, 0],
        [hour, minute, second] => [hour, minute, second],
        _ => return None,
    };
    let hour = match half {
        Some((_, hours)) => (1..=12).contains(&hour).then_some(hour % 12 + hours)?,
        None => hour,
    };
    (hour < 24 && minute < 60 && second < 60).then_some([hour, minute, second])
}

fn date(text: &str, today: [i32; 3]) -> Option<[i32; 3]> {
    match text {
        "today" => return Some(today),
        "tomorrow" => return Some(next_day(today)),
        _ => {}
    }
    let separator = text.chars().find(|it| "-/.".contains(*it));
    let [year, month, day] = match (separator, &numbers(text, separator.unwrap_or('/'))?[..]) {
        (_, &[year @ 1000..=9999, month, day]) => [year, month, day],
        (Some('/' | '.'), &[month, day, year]) => [year, month, day],
        (Some('/' | '.'), &[month, day]) => {
            [today[0] + i32::from([month, day] < [today[1], today[2]]), month, day]
        }
        (None, &[packed]) if text.len() == 6 => [packed % 100, packed / 10_000, packed / 100 % 100],
        _ => return None,
    };
    let year = match year {
        0..70 => 2000 + year,
        70..100 => 1900 + year,
        _ => year,
    };
    let exists = (1..=12).contains(&month) && (1..=days_in(year, month)).contains(&day);
    (exists && (1970..=9999).contains(&year)).then_some([year, month, day])
}

fn days_in(year: i32, month: i32) -> i32 {
    match month {
        2 => 28 + i32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

fn next_day([year, month, day]: [i32; 3]) -> [i32; 3] {
    match (day < days_in(year, month), month < 12) {
        (true, _) => [year, month, day + 1],
        (false, true) => [year, month + 1, 1],
        (false, false) => [year + 1, 1, 1],
    }
}
