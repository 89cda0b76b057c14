//! Names as people write them: in lists, in ranges, and misspelled.

use crate::ALL;

/// The section of PSE's database that is no partition.
pub const POOL_SECTION: &str = "configuration_data";
const MAX_PARTITION_NAME_BYTES: usize = 63;
const MAX_WORD_BYTES: usize = 63;

/// The candidate that `name` is most likely a misspelling of, if any is close. Case does not count.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let most_edits = (name.len() / 3).clamp(1, 3).min(name.len().saturating_sub(1));
    let extends = |long: &str, short: &str| long.split_once('.').is_some_and(|it| it.0 == short);
    candidates
        .into_iter()
        .filter_map(|candidate| {
            // One has a domain, and the other lacks it.
            if extends(candidate, name.as_str()) || extends(&name, candidate) {
                return Some((0, candidate));
            }
            let is_close = candidate.len().abs_diff(name.len()) <= most_edits;
            is_close.then(|| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        })
        .filter(|(edits, _)| *edits <= most_edits)
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}

/// Such as `1 job` or `2 jobs`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The end of a message about an unknown name, or nothing.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map_or(String::new(), |near| format!("; did you mean {near}?"))
}

/// The start of a user's text, made safe for a terminal.
pub fn shown(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Splits a list of nodes at the commas and blanks that are outside brackets.
pub fn split_nodes(text: &str) -> impl Iterator<Item = String> {
    let mut in_brackets = false;
    let separates = move |character: char| {
        in_brackets = character == '[' || (in_brackets && character != ']');
        !in_brackets && (character == ',' || character.is_whitespace())
    };
    let items = text.split(separates).filter(|item| !item.is_empty());
    items.map(|item| item.split_whitespace().collect())
}

/// Spells out names and ranges, in lower case.
pub fn expand(pattern: &str) -> Result<Vec<String>, String> {
    // A list of hosts may hold logins and slots, which would be dropped here without a word.
    let has_slots = |item: String| item.matches(':').count() == 1 || item.contains("]:");
    if pattern.contains('@') || split_nodes(pattern).any(has_slots) {
        return Err(format!("{} is more than a name: leave out user and slots", shown(pattern)));
    }
    match muster_job::expand_host_names(&pattern.to_ascii_lowercase()) {
        Ok(names) if names.is_empty() => Err("a node's name is missing".to_owned()),
        Ok(names) => Ok(names),
        Err(error) => Err(error.to_string()),
    }
}

/// Whether a member is left out, and what it names.
pub fn signed(member: &str) -> (bool, &str) {
    member.strip_prefix('!').map_or((false, member), |rest| (true, rest))
}

/// Splits a list of users or groups at its commas. A directory's groups often hold blanks.
pub fn split_accounts(text: &str, allows_blanks: bool) -> Result<Vec<String>, String> {
    let check = |item: &str| {
        let name = signed(item).1;
        let is_odd = |it: char| it.is_control() || "!:*".contains(it);
        if name.is_empty() || name.len() > 256 || name.trim() != name || name.contains(is_odd) {
            Err(format!("{} is not a name: write ann, or !ann to leave her out", shown(item)))
        } else if !allows_blanks && name.contains(char::is_whitespace) {
            Err(format!("{} holds a blank: put commas between names", shown(item)))
        } else {
            Ok(item.to_owned())
        }
    };
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(check).collect()
}

pub fn check_partition_name(name: &str) -> Result<(), String> {
    let is_plain = (1..=MAX_PARTITION_NAME_BYTES).contains(&name.len())
        && !name.starts_with('-')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_plain {
        Err(format!(
            "{} cannot name a partition: use letters, digits, dashes and underscores, \
             at most {MAX_PARTITION_NAME_BYTES}, with no dash first",
            shown(name)
        ))
    } else if name.eq_ignore_ascii_case(ALL) {
        Err(format!("every pool has the partition {ALL}, of all nodes: choose another name"))
    } else if name.eq_ignore_ascii_case(POOL_SECTION) {
        Err(format!("{POOL_SECTION} has a meaning in PSE's format: choose another name"))
    } else {
        Ok(())
    }
}

/// The name of `what`, such as "a class", in lower case.
pub fn plain_word(name: &str, what: &str) -> Result<String, String> {
    let is_plain = (1..=MAX_WORD_BYTES).contains(&name.len())
        && !name.starts_with(['-', '.'])
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_plain.then(|| name.to_ascii_lowercase()).ok_or_else(|| {
        format!(
            "{} cannot name {what}: use letters, digits, dashes, dots and underscores, \
             at most {MAX_WORD_BYTES}, with no dash or dot first",
            shown(name)
        )
    })
}
