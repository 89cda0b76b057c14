//! Folds the ranks' equal answers into one.
//!
//! Some parts of an answer differ between ranks as a matter of course. They keep no answers apart,
//! and where they do differ they are shown as `...`.

use std::collections::HashMap;

use muster_job::RankSet;

/// A shorter hexadecimal number is no address, or is as good as null.
const ADDRESS_DIGITS: usize = 5;

/// Each of these stands before a number that is the process's or gdb's own.
const COUNTERS: [&str; 3] = ["(LWP ", "(process ", " process "];

/// What one rank has to say.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub rank: u32,
    pub text: String,
    /// Whether the user has asked for the very numbers.
    pub is_exact: bool,
}

/// Text that has to be equal, and the text after it that need not be.
type Piece<'a> = (&'a str, &'a str);

/// Each distinct answer under the ranks that gave it. A rank's several answers keep their order.
pub fn fold(mut answers: Vec<Answer>) -> String {
    let mut counts = HashMap::<u32, usize>::new();
    let turn = |answer: &Answer| {
        (*counts.entry(answer.rank).and_modify(|it| *it += 1).or_default(), answer.rank)
    };
    answers.retain(|answer| !answer.text.trim().is_empty());
    let mut answers = Vec::from_iter(answers.iter().map(turn).zip(&answers));
    answers.sort_by_key(|(turn, _)| *turn);

    let (mut groups, mut positions) = (Vec::<(Vec<u32>, Vec<Piece>)>::new(), HashMap::new());
    for ((turn, rank), answer) in answers {
        let pieces = pieces(answer.text.trim_start_matches('\n').trim_end(), answer.is_exact);
        let key = (turn, Vec::from_iter(pieces.iter().map(|(fixed, _)| *fixed)));
        let position = *positions.entry(key).or_insert(groups.len());
        let Some((ranks, shared)) = groups.get_mut(position) else {
            groups.push((vec![rank], pieces));
            continue;
        };
        ranks.push(rank);
        shared.iter_mut().zip(pieces).filter(|(a, b)| a.1 != b.1).for_each(|(a, _)| a.1 = "...");
    }
    let shown = |(ranks, pieces): (Vec<u32>, Vec<Piece>)| {
        let text = String::from_iter(pieces.into_iter().flat_map(|(fixed, loose)| [fixed, loose]));
        let title = RankSet::from_iter(ranks).titled();
        // The lines of a table stay under each other.
        let mut lines = text.lines().map(is_source);
        let has_headline =
            matches!((lines.next(), lines.next()), (_, None) | (Some(false), Some(true)));
        format!(
            "{title}:{}{}\n",
            if has_headline { " " } else { "\n  " },
            text.replace('\n', "\n  ")
        )
    };
    groups.into_iter().map(shown).collect()
}

/// Whether gdb shows a line of the program there.
pub fn is_source(line: &str) -> bool {
    line.split_once('\t').is_some_and(|(number, _)| number.parse::<u32>().is_ok())
}

fn pieces(text: &str, is_exact: bool) -> Vec<Piece<'_>> {
    let (mut pieces, mut fixed_from, mut line_from) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        for (from, to) in loose_spans(line, is_exact) {
            let (from, to) = (line_from + from, line_from + to);
            pieces.push((&text[fixed_from..from], &text[from..to]));
            fixed_from = to;
        }
        line_from += line.len();
    }
    pieces.push((&text[fixed_from..], ""));
    pieces
}

/// The numbers of values and frames, addresses, process ids, and the arguments in a frame's line.
fn loose_spans(line: &str, is_exact: bool) -> Vec<(usize, usize)> {
    let bytes = line.as_bytes();
    let end_of = |from: usize, belongs: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|it| belongs(it)).count()
    };
    let mut spans = Vec::new();
    if line.starts_with(['$', '#']) && bytes.get(1).is_some_and(u8::is_ascii_digit) {
        spans.push((1, end_of(1, u8::is_ascii_digit)));
    }
    if is_exact || is_source(line) {
        return spans;
    }
    let arguments_end = [") at ", ") from "].iter().find_map(|it| line.rfind(it));
    let arguments_end = arguments_end.filter(|_| !line.starts_with('$')).unwrap_or(0);
    let mut at = spans.last().map_or(0, |span| span.1);
    while at < bytes.len() {
        let (before, rest) = bytes.split_at(at);
        let span = if rest[0] == b'=' && at < arguments_end {
            (at + 1, end_of_argument(&bytes[..arguments_end], at + 1))
        } else if rest.starts_with(b"0x")
            && end_of(at + 2, u8::is_ascii_hexdigit) >= at + 2 + ADDRESS_DIGITS
        {
            (at + 2, end_of(at + 2, u8::is_ascii_hexdigit))
        } else if rest[0].is_ascii_digit()
            && COUNTERS.iter().any(|it| before.ends_with(it.as_bytes()))
        {
            (at, end_of(at, u8::is_ascii_digit))
        } else {
            at = end_of_token(bytes, at);
            continue;
        };
        at = span.1;
        spans.push(span);
    }
    spans
}

fn end_of_argument(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    while at < bytes.len() && !(depth == 0 && bytes[at] == b',') {
        depth += i32::from(b"({".contains(&bytes[at])) - i32::from(b")}".contains(&bytes[at]));
        at = end_of_token(bytes, at);
    }
    at.min(bytes.len())
}

/// Steps over one byte, or over a whole quotation.
fn end_of_token(bytes: &[u8], from: usize) -> usize {
    let (quote @ (b'"' | b'\''), mut at) = (bytes[from], from + 1) else { return from + 1 };
    while at < bytes.len() && bytes[at] != quote {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(texts: &[&str], is_exact: bool) -> String {
        let answer =
            |(text, rank): (&&str, u32)| Answer { rank, text: format!("{text}\n"), is_exact };
        fold(texts.iter().zip(0..).map(answer).collect())
    }

    #[test]
    fn equal_answers_become_one_and_silence_is_left_out() {
        let shown = folded(&["$1 = 5", "$1 = 6", "$1 = 5", "", "$2 = 5", "$1 = 5"], false);
        assert_eq!(shown, "ranks 0,2,4-5: $... = 5\nrank 1: $1 = 6\n");
    }

    #[test]
    fn addresses_ids_and_arguments_keep_no_ranks_apart() {
        let pointers = ["$1 = (int *) 0x7ffd1000", "$1 = (int *) 0x7ffe2000", "$1 = (int *) 0x0"];
        assert_eq!(
            folded(&pointers, false),
            "ranks 0-1: $1 = (int *) 0x...\nrank 2: $1 = (int *) 0x0\n"
        );
        let threads = ["* 1 Thread 0x7f0011 (LWP 7)", "* 1 Thread 0x7f0022 (LWP 80)"];
        assert_eq!(folded(&threads, false), "ranks 0-1: * 1 Thread 0x... (LWP ...)\n");
        let frames = [0, 1]
            .map(|it| format!("#0  f (s=0x4000{it} \"é, )\", n=8, me={it}) at a.c:4\n4\tx=1;"));
        assert_eq!(
            folded(&[&frames[0], &frames[1]], false),
            "ranks 0-1: #0  f (s=..., n=8, me=...) at a.c:4\n  4\tx=1;\n"
        );
    }

    #[test]
    fn the_programs_data_always_does() {
        let kept_apart = |first: &str, second: &str, is_exact| {
            assert_eq!(
                folded(&[first, second], is_exact),
                format!("rank 0: {first}\nrank 1: {second}\n")
            );
        };
        kept_apart(r#"$1 = "a process 1""#, r#"$1 = "a process 2""#, false);
        kept_apart("$1 = '0x111111'", "$1 = '0x222222'", false);
        kept_apart("$1 = 0xdeadbeef", "$1 = 0xfeedface", true);
        kept_apart(r#"$1 = {n=1, s = "(x) at y"}"#, r#"$1 = {n=2, s = "(x) at y"}"#, false);
    }

    #[test]
    fn a_ranks_answers_keep_their_order() {
        let answer =
            |(rank, text): (u32, &str)| Answer { rank, text: text.into(), is_exact: false };
        let answers = [(1, "b"), (1, "a"), (0, "b"), (0, "a"), (0, "a")].map(answer);
        assert_eq!(fold(answers.into()), "ranks 0-1: b\nranks 0-1: a\nrank 0: a\n");
    }
}
