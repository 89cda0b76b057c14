//! Spells out names with ranges in them, such as `r[1-2]n[01-04,7]`.

use std::ops::RangeInclusive;

use super::{HostError, MAX_NAME_BYTES, excerpt};

struct Numbers {
    values: RangeInclusive<u64>,
    /// The first number's digits, leading zeros included.
    width: usize,
}

/// The names that `pattern` stands for, with the last range counting fastest.
///
/// Their number and length are checked before any is made.
pub fn expand(pattern: &str, room: usize) -> Result<Vec<String>, HostError> {
    let malformed = || HostError::Range(excerpt(pattern));
    let mut parts = Vec::new();
    let (mut count, mut longest) = (1u64, 0);
    let mut rest = pattern;
    while let Some((text, after)) = rest.split_once('[') {
        let (inside, after) = after.split_once(']').ok_or_else(malformed)?;
        let sets: Option<Vec<_>> = inside.split(',').map(numbers).collect();
        let sets = sets.ok_or_else(malformed)?;
        count = count.saturating_mul(sets.iter().map(Numbers::count).fold(0, u64::saturating_add));
        longest += text.len() + sets.iter().map(Numbers::most_digits).max().unwrap_or(0);
        parts.push((text, sets));
        rest = after;
    }
    if count > room as u64 {
        return Err(HostError::TooMany(excerpt(pattern)));
    }
    if longest + rest.len() > MAX_NAME_BYTES {
        return Err(HostError::Name(excerpt(pattern)));
    }

    let mut names = vec![String::new()];
    for (text, sets) in &parts {
        let continued = |start: String| {
            sets.iter().flat_map(Numbers::spelled).map(move |end| format!("{start}{text}{end}"))
        };
        names = names.into_iter().flat_map(continued).collect();
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn numbers(text: &str) -> Option<Numbers> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (first.trim(), last.trim());
    let values = first.parse().ok()?..=last.parse().ok()?;
    (!values.is_empty() && !text.contains('+')).then_some(Numbers { values, width: first.len() })
}

impl Numbers {
    fn count(&self) -> u64 {
        (self.values.end() - self.values.start()).saturating_add(1)
    }

    fn most_digits(&self) -> usize {
        self.width.max(self.values.end().to_string().len())
    }

    fn spelled(&self) -> impl Iterator<Item = String> {
        self.values.clone().map(|value| format!("{value:00$}", self.width))
    }
}
