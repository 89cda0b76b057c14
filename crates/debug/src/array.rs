//! The command `array`: a section of a distributed array, put together from the ranks' parts. It does no I/O.

mod part;
mod section;
mod table;

use std::collections::BTreeMap;

use muster_job::RankSet;
use muster_mapping::{Axis, Style, Summary};

use crate::rank::{Rank, State};
use part::{Part, Search};
pub use section::Request;
use section::Section;

/// So many ranks' shares are told.
const MAX_SHARES: usize = 8;

/// How gdb shows a variable that is an array in C, Rust and Fortran.
const HANDLES: [&str; 3] =
    ["= (hpf_array) 0x", "= muster_arrays::array::Array<", "= ( hpf_array = ( handle = "];

/// One command, until every rank has answered.
pub struct Inquiry {
    request: Request,
    searches: BTreeMap<u32, Search>,
}

/// What follows gdb's answer to `line`, if that has only printed an array's handle.
pub fn hint(line: &str, answer: &str) -> Option<String> {
    let (_, name) = line.split_once(' ').filter(|it| matches!(it.0, "p" | "print"))?;
    let value = answer.strip_prefix('$')?.split_once(' ')?.1;
    let is_handle = HANDLES.iter().any(|it| value.starts_with(it));
    is_handle.then(|| format!("`array {}` shows its elements\n", name.trim()))
}

impl Inquiry {
    pub fn new(request: Request, ranks: &[u32]) -> Inquiry {
        Inquiry { request, searches: ranks.iter().map(|&it| (it, Search::default())).collect() }
    }

    /// Takes a rank's answers, and asks it the next questions. It says whether there are any.
    pub fn advance(&mut self, number: u32, rank: &mut Rank) -> bool {
        let Some(search) = self.searches.get_mut(&number) else { return false };
        if let State::Ended(words) | State::Lost(words) = &rank.state {
            *search = Search::Failed(words.clone());
        }
        let questions = search.advance(&self.request, rank);
        if !questions.is_empty() {
            rank.inquire(&questions);
        }
        !questions.is_empty()
    }

    /// Ranks of different communicators may have different arrays under the one name.
    pub fn answer(&self) -> Result<String, String> {
        let (mut arrays, mut failures) = (Vec::<Vec<(u32, &Part)>>::new(), Vec::new());
        for (&number, search) in &self.searches {
            match search.outcome() {
                Ok(part) => match arrays.iter_mut().find(|it| it[0].1.is_like(part)) {
                    Some(parts) => parts.push((number, part)),
                    None => arrays.push(vec![(number, part)]),
                },
                Err(reason) => failures.push((number, reason.to_owned())),
            }
        }
        let failures = by_ranks(failures);
        if arrays.is_empty() {
            return Err(failures.join("\n  "));
        }
        let (mut text, mut errors) = (String::new(), Vec::new());
        for parts in &arrays {
            match self.shown(parts) {
                Ok(shown) => text += &shown,
                Err(sentence) => {
                    errors.push(format!("{}: {sentence}", titled(parts.iter().map(|it| it.0))))
                }
            }
        }
        if text.is_empty() {
            return Err(errors.join("\n  "));
        }
        Ok(errors.iter().chain(&failures).fold(text, |text, line| text + line + "\n"))
    }

    fn shown(&self, parts: &[(u32, &Part)]) -> Result<String, String> {
        let (name, summary) = (&self.request.name, &parts[0].1.summary);
        let section = self.request.section(summary)?;
        let whole = Section::whole(summary).shown(summary.style);
        let mut lines = vec![format!("{name}{whole}, {}", summary.kind.name())];

        let is_relevant = |part: &Part| self.request.is_whole() || !part.elements.is_empty();
        let relevant = parts.iter().filter(|it| is_relevant(it.1));
        let mut shares = by_ranks(relevant.map(|(number, part)| (*number, share(part))));
        if shares.len() > MAX_SHARES {
            let rest = shares.split_off(MAX_SHARES - 1).len();
            shares.push(format!("and {rest} more parts"));
        }
        lines.extend(shares.iter().map(|line| format!("  {line}")));
        match section.excess(name, summary.style) {
            Some(sentence) if self.request.is_whole() => lines.push(sentence),
            Some(sentence) => return Err(sentence),
            None => lines.extend(self.elements(&section, parts)),
        }
        Ok(lines.join("\n") + "\n")
    }

    fn elements(&self, section: &Section, parts: &[(u32, &Part)]) -> Vec<String> {
        let (mut values, mut dissenters) = (BTreeMap::new(), Vec::new());
        for (number, part) in parts {
            for (index, value) in &part.elements {
                if *values.entry(&index[..]).or_insert(&value[..]) != value {
                    dissenters.push(*number);
                }
            }
        }
        let value = |index: &[i64]| values.get(index).copied().unwrap_or("?");
        let mut lines = table::lines(&self.request.name, section, parts[0].1.summary.style, &value);
        if (values.len() as u64) < section.size() {
            lines.push("? is on a rank that is not chosen, or cannot show it".to_owned());
        }
        dissenters.dedup();
        if !dissenters.is_empty() {
            let who = titled(dissenters);
            lines.push(format!(
                "the copies differ; `{who} array {}` shows others",
                self.request.text
            ));
        }
        lines
    }
}

fn titled(ranks: impl IntoIterator<Item = u32>) -> String {
    RankSet::from_iter(ranks).titled()
}

/// A line for each distinct text, in the order of the ranks.
fn by_ranks(texts: impl IntoIterator<Item = (u32, String)>) -> Vec<String> {
    let mut groups = BTreeMap::<String, Vec<u32>>::new();
    texts.into_iter().for_each(|(rank, text)| groups.entry(text).or_default().push(rank));
    let mut groups = Vec::from_iter(groups.into_iter().map(|(text, ranks)| (ranks, text)));
    groups.sort();
    groups.into_iter().map(|(ranks, text)| format!("{}: {text}", titled(ranks))).collect()
}

/// The indices that a rank has, and whose variable it is if not the selected frame's.
fn share(part: &Part) -> String {
    let Summary { style, axes, is_held, .. } = &part.summary;
    let indices = axes.iter().map(|(axis, place, _)| indices(axis, *place));
    let indices = indices.collect::<Option<Vec<_>>>().filter(|_| *is_held);
    let share = indices.map_or("no element".to_owned(), |it| subscripts(*style, style.ordered(it)));
    part.function.iter().fold(share, |share, function| format!("{share}, in {function}"))
}

fn indices(axis: &Axis, place: u32) -> Option<String> {
    let count = axis.count(place);
    let at = |local| axis.lower + axis.global(local, place) as i64;
    let last = at(count.checked_sub(1)?);
    if count > 2 && (axis.block, axis.stride) == (1, 1) && axis.ranks > 1 {
        return Some(format!("{}:{last}:{}", at(0), axis.ranks));
    }
    let run = |run: std::ops::Range<u64>| match [run.start, run.end - 1]
        .map(|it| axis.lower + it as i64)
    {
        [first, last] if first == last => first.to_string(),
        [first, last] => format!("{first}:{last}"),
    };
    let mut runs = Vec::from_iter(axis.stretches_of(place, 0..axis.extent).take(4).map(run));
    runs.iter_mut().skip(3).for_each(|it| *it = format!("... {last}"));
    Some(runs.join(" "))
}

/// As the array's language writes them. They are in its order.
fn subscripts(style: Style, items: Vec<String>) -> String {
    match style {
        Style::C => format!("[{}]", items.join("][")),
        Style::Fortran => format!("({})", items.join(", ")),
    }
}

#[cfg(test)]
mod tests;
