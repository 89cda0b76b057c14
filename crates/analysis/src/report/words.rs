//! Numbers and ranks, for people.

use crate::Run;

/// A list of ranks names no more stretches than this.
const MOST_STRETCHES: usize = 6;

/// Three digits, and a unit that suits them.
pub fn shown_seconds(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units
        .into_iter()
        .find(|(scale, _)| seconds.abs() >= scale * 0.9995)
        .unwrap_or((1e-9, "ns"));
    if seconds == 0.0 {
        "0".to_owned()
    } else {
        format!("{} {unit}", three_digits(seconds / scale))
    }
}

pub fn shown_size(bytes: u64) -> String {
    match bytes.max(1).ilog2() / 10 {
        0 => format!("{bytes} B"),
        power => {
            let amount = three_digits(bytes as f64 / (1_u64 << (10 * power)) as f64);
            format!(
                "{} {}iB",
                amount.trim_end_matches(".00").trim_end_matches(".0"),
                b"KMGTPE"[power as usize - 1] as char
            )
        }
    }
}

fn three_digits(number: f64) -> String {
    format!("{number:.*}", usize::from(number.abs() < 99.95) + usize::from(number.abs() < 9.995))
}

/// As in "1 call" or "12,000 calls". With no noun it is the number alone.
pub fn counted(count: u64, noun: &str) -> String {
    let digits = count.to_string().into_bytes();
    let groups = Vec::from_iter(digits.rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{} {noun}{}", groups.join(","), if count == 1 || noun.is_empty() { "" } else { "s" })
        .trim_end()
        .to_owned()
}

/// As in "rank 0" or "ranks 1-3, 7". They must rise.
pub fn shown_ranks(run: &Run, ranks: &[u32]) -> String {
    let at = |number: &u32| &run.ranks[*number as usize];
    let stretches =
        Vec::from_iter(ranks.chunk_by(|one, next| {
            (at(one).job, at(one).rank + 1) == (at(next).job, at(next).rank)
        }));
    let shown = |stretch: &&[u32]| match stretch {
        [first, .., last] => format!("{}-{}", at(first), at(last)),
        one => at(&one[0]).to_string(),
    };
    let mut text = Vec::from_iter(stretches.iter().take(MOST_STRETCHES).map(shown)).join(", ");
    if let more @ 1.. = stretches.iter().skip(MOST_STRETCHES).map(|it| it.len()).sum::<usize>() {
        text += &format!(" and {more} more");
    }
    format!("rank{} {text}", if ranks.len() == 1 { "" } else { "s" })
}
