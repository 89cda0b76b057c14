//! Names, times and amounts, as short as a listing needs them.

use muster_cluster::shown_bytes;

/// A name around the number that tells it from its siblings. These sort as people count.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Numbered<'a> {
    before: &'a str,
    after: &'a str,
    number: Option<u32>,
    digits: &'a str,
}

impl Numbered<'_> {
    pub fn new(name: &str) -> Numbered<'_> {
        // A domain's digits are the same for all, but an address has its number last.
        let is_address = name.chars().all(|it| it.is_ascii_digit() || it == '.');
        let host = name.split('.').next().filter(|_| !is_address).unwrap_or(name);
        let end = host.trim_end_matches(|it: char| !it.is_ascii_digit()).len();
        let start = name[..end].trim_end_matches(|it: char| it.is_ascii_digit()).len();
        let digits = &name[start..end];
        match digits.parse().ok() {
            None => Numbered { before: name, after: "", number: None, digits: "" },
            number => Numbered { before: &name[..start], after: &name[end..], number, digits },
        }
    }

    fn is_sibling_of(&self, other: &Numbered) -> bool {
        let are_numbered = self.number.is_some() && other.number.is_some();
        are_numbered && (self.before, self.after) == (other.before, other.after)
    }

    fn precedes(&self, other: &Numbered) -> bool {
        let next = self.number.map_or(0, u64::from) + 1;
        other.digits == format!("{next:0width$}", width = self.digits.len())
    }
}

/// Such as `a,node[01-16,20]`, which every command that takes nodes reads back.
pub fn folded(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names = Vec::from_iter(names);
    let mut names = Vec::from_iter(names.iter().map(|name| Numbered::new(name.as_ref())));
    names.sort_unstable();
    names.dedup();
    let range = |run: &[Numbered]| match run {
        [first, .., last] => format!("{}-{}", first.digits, last.digits),
        _ => run[0].digits.to_owned(),
    };
    let family = |siblings: &[Numbered]| {
        let Numbered { before, after, digits, .. } = siblings[0];
        let ranges = Vec::from_iter(siblings.chunk_by(|a, b| a.precedes(b)).map(range)).join(",");
        match siblings.len() {
            1 => format!("{before}{digits}{after}"),
            _ => format!("{before}[{ranges}]{after}"),
        }
    };
    Vec::from_iter(names.chunk_by(|a, b| a.is_sibling_of(b)).map(family)).join(",")
}

/// A length of time in its two largest units, such as `3m07s`.
pub fn span(seconds: f64) -> String {
    match seconds as u64 {
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole @ ..86_400 => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
        whole => format!("{}d{:02}h", whole / 86_400, whole / 3600 % 24),
    }
}

/// Such as `1.5/16 GiB`.
pub fn share_of_bytes(part: u64, whole: u64) -> String {
    let unit = 1_u64 << (whole.max(1).ilog2() / 10 * 10);
    let amount = part as f64 / unit as f64;
    format!("{amount:.digits$}/{}", shown_bytes(whole), digits = usize::from(amount < 9.95))
}

/// `text`, with dots in place of what lies past `most_characters`.
pub fn cut(text: String, most_characters: usize) -> String {
    match text.chars().nth(most_characters) {
        Some(_) => text.chars().take(most_characters - 3).chain("...".chars()).collect(),
        None => text,
    }
}

/// A dash stands for nothing, so that each row of a table has as many words.
pub fn or_dash(text: Option<impl ToString>) -> String {
    text.map(|it| it.to_string()).filter(|it| !it.is_empty()).unwrap_or("-".to_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use muster_job::expand_host_names;

    use super::*;

    #[test]
    fn folded_names_are_short_and_read_back_as_the_same_nodes() {
        for (list, short) in [
            ("node[01-16],b,a,node20,node", "a,b,node,node[01-16,20]"),
            ("n10,n9,n8,n8", "n[8-10]"),
            ("n1,n02,n3,n099,n100", "n[1,02,3,099-100]"),
            ("r1n[1-2].x86.org,r2n1.x86.org", "r1n[1-2].x86.org,r2n1.x86.org"),
            ("10.0.0.[1-3]", "10.0.0.[1-3]"),
            ("n99999999999998,n99999999999999", "n99999999999998,n99999999999999"),
        ] {
            let names = |list| BTreeSet::from_iter(expand_host_names(list).unwrap());
            assert_eq!(folded(expand_host_names(list).unwrap()), short);
            assert_eq!(names(short), names(list));
        }
    }

    #[test]
    fn times_and_sizes_take_the_units_that_suit_them() {
        assert_eq!([59.9, 187.0, 3600.0, 97_200.0].map(span), ["59s", "3m07s", "1h00m", "1d03h"]);
        assert_eq!(share_of_bytes(3 << 29, 16 << 30), "1.5/16 GiB");
    }
}
