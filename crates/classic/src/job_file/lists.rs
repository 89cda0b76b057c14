//! Slurm's lists of an array's indices, and of jobs to wait for.

use muster_batch::{Array, Dependency, Outcome};

use super::MAX_ARRAY_ELEMENTS;
use super::messages::{choose, is_not};

/// Reads a list such as `1-100:2,7%4`: ranges with their strides, and how many may run at once.
pub fn parse_array(text: &str) -> Result<Array, String> {
    let malformed = || is_not(text, "a list of indices such as 1-100, 0-30:10,7 or 1-100%4");
    let number = |text: &str| text.trim().parse::<u32>().map_err(|_| malformed());
    let (list, most) = text.split_once('%').map_or((text, None), |(list, most)| (list, Some(most)));
    let most_running = most.map(number).transpose()?.filter(|&it| it > 0);
    let mut indices = Vec::new();
    for item in list.trim().trim_start_matches('[').trim_end_matches(']').split(',') {
        let (range, stride) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last, stride) = (number(first)?, number(last)?, number(stride)?);
        let strides =
            last.checked_sub(first).and_then(|it| it.checked_div(stride)).ok_or_else(malformed)?;
        if indices.len() as u64 + u64::from(strides) >= MAX_ARRAY_ELEMENTS {
            return Err(format!("an array has at most {MAX_ARRAY_ELEMENTS} elements"));
        }
        indices.extend((first..=last).step_by(stride as usize));
    }
    indices.sort_unstable();
    indices.dedup();
    Ok(Array { indices, most_running })
}

/// Reads a list such as `afterok:12:13,afterany:9`. Bare numbers must succeed, and with `?` in the
/// place of the commas one job is enough.
pub fn parse_dependency(text: &str) -> Result<Dependency, String> {
    let malformed = || is_not(text, "a list of jobs such as 12,13 or afterok:12:13,afterany:9");
    let kinds = [
        ("afterok", Outcome::Succeeded),
        ("afternotok", Outcome::Failed),
        ("afterany", Outcome::Ended),
    ];
    let joined = |parts: Vec<Dependency>, join: fn(Vec<Dependency>) -> Dependency| {
        <[Dependency; 1]>::try_from(parts).map_or_else(join, |[only]| only)
    };
    let is_either = text.contains('?');
    let mut outcome = Outcome::Succeeded;
    let mut items = Vec::new();
    for item in text.split(if is_either { '?' } else { ',' }) {
        let mut jobs = item.trim();
        if jobs.starts_with(char::is_alphabetic) {
            let (kind, rest) = jobs.split_once(':').ok_or_else(malformed)?;
            (outcome, jobs) = (choose(kind, &kinds)?, rest);
        }
        let one = |job: &str| job.trim().parse().map(|job| Dependency::Job { job, outcome });
        let all: Vec<_> =
            jobs.split(':').map(one).collect::<Result<_, _>>().map_err(|_| malformed())?;
        items.extend(all);
    }
    Ok(joined(items, if is_either { Dependency::Any } else { Dependency::All }))
}
