//! Counts, sizes and lists of consumable resources.

use muster_job::MAX_RANKS;

use super::messages::is_not;

/// A number of nodes, tasks or threads.
pub(super) fn count(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|it| (1..=MAX_RANKS).contains(it));
    count.ok_or_else(|| is_not(text, &format!("a number from 1 to {MAX_RANKS}")))
}

pub(super) fn number<Number: std::str::FromStr>(text: &str) -> Result<Number, String> {
    text.trim().parse().map_err(|_| is_not(text, "a whole number, or is too large"))
}

/// The fewest and the most nodes, from `2`, `2,4` or `2-4`.
pub fn range(text: &str) -> Result<(u32, u32), String> {
    let (least, most) = text.split_once([',', '-']).unwrap_or((text, ""));
    let least = if least.is_empty() && text.starts_with(',') { 1 } else { count(least)? };
    let most = if most.trim().is_empty() { least } else { count(most)? };
    (least <= most)
        .then_some((least, most))
        .ok_or_else(|| is_not(text, "a range: the smaller number goes first"))
}

/// In bytes. It may be nothing, or in LoadLeveler's words of four bytes.
pub(super) fn size(text: &str, default_unit: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let unit = lower.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    let digits = &lower[..lower.len() - unit.len()];
    let unit = if unit.is_empty() { default_unit } else { unit.trim_start() };
    let (unit, word_bytes) =
        unit.strip_suffix('w').map_or((unit.to_owned(), 1), |it| (format!("{it}b"), 4));
    let (unit, scale) = match unit.as_str() {
        "pb" => ("tb", 1 << 10),
        "eb" => ("tb", 1 << 20),
        other => (other, 1),
    };
    let is_zero = digits.parse() == Ok(0.0);
    let bytes =
        muster_cluster::parse_bytes(&format!("{}{unit}", if is_zero { "1" } else { digits }));
    let bytes = bytes.ok().and_then(|it| it.checked_mul(word_bytes * scale));
    let bytes =
        bytes.filter(|&it| i64::try_from(it).is_ok()).map(|it| if is_zero { 0 } else { it });
    bytes.ok_or_else(|| is_not(text, "a size such as 512mb or 1.5gb, or is too large"))
}

/// A hard limit and a soft one, from `hard[,soft]`. `None` is unlimited, or not given.
pub(super) fn limits(
    text: &str,
    parse: impl Fn(&str) -> Result<u64, String>,
) -> Result<(Option<u64>, Option<u64>), String> {
    let one = |text: &str| match text.trim().to_ascii_lowercase().as_str() {
        "" | "unlimited" | "rlim_infinity" | "copy" => Ok(None),
        _ => parse(text.trim()).map(Some),
    };
    let (hard, soft) = text.split_once(',').unwrap_or((text, ""));
    let (hard, soft) = (one(hard)?, one(soft)?);
    Ok((hard, soft.map(|soft| soft.min(hard.unwrap_or(soft)))))
}

/// The names, in lower case, and the amounts of `name(amount) name(amount)`.
pub(super) fn consumables(text: &str) -> Result<Vec<(String, u64)>, String> {
    let items = text.split_inclusive(')').map(|it| it.trim_matches([' ', '\t', ',', ';']));
    let one = |item: &str| {
        let parts = item.strip_suffix(')').and_then(|it| it.split_once('('));
        let parts = parts.filter(|(name, _)| super::environment::is_name(name.trim().as_bytes()));
        let (name, amount) = parts.ok_or_else(|| is_not(item, "like ConsumableCpus(4)"))?;
        let name = name.trim().to_ascii_lowercase();
        let is_memory = name.starts_with("consumable") && name.ends_with("memory");
        let amount = match name.as_str() {
            "consumablecpus" => count(amount)?.into(),
            _ if is_memory => size(amount, "mb")?,
            _ => number::<u32>(amount)?.into(),
        };
        Ok((name, amount))
    };
    items.filter(|item| !item.is_empty()).map(one).collect()
}
