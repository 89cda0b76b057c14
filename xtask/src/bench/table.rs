//! Collects each round's times, and prints them as a Markdown table with their targets.

use std::fmt::{Display, Formatter};

use super::contender::Name;

/// The most that muster's time may be of the best peer's.
fn target(row: &str) -> f64 {
    match row {
        "latency-8B" | "allreduce-8B" => 0.85,
        "stream-8B" | "allreduce-1MiB" | "crowded" => 0.8,
        "tcp-latency-8B" => 0.9,
        "tcp-stream-8B" => 0.5,
        _ if row.starts_with("init,") => 0.1,
        _ if row.starts_with("/bin/true,") || row.starts_with("ssh,") => 0.7,
        _ => 1.0,
    }
}

pub struct Table {
    contenders: Vec<Name>,
    rows: Vec<Row>,
}

struct Row {
    name: String,
    times: Vec<(Name, f64)>,
}

impl Table {
    pub fn new(contenders: Vec<Name>) -> Self {
        Self { contenders, rows: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn record(&mut self, row: &str, contender: Name, microseconds: f64) {
        let time = (contender, microseconds);
        match self.rows.iter_mut().find(|known| known.name == row) {
            Some(known) => known.times.push(time),
            None => self.rows.push(Row { name: row.to_owned(), times: vec![time] }),
        }
    }
}

impl Row {
    fn ascending(&self, whose: impl Fn(Name) -> bool) -> Vec<f64> {
        let chosen = self.times.iter().filter(|(name, _)| whose(*name));
        let mut times: Vec<f64> = chosen.map(|(_, time)| *time).collect();
        times.sort_by(f64::total_cmp);
        times
    }

    fn ratio(&self) -> Option<f64> {
        let ours = *self.ascending(|name| name == Name::Muster).first()?;
        Some(ours / self.ascending(|name| name != Name::Muster).first()?)
    }

    fn cell(&self, contender: Name) -> String {
        match self.ascending(|name| name == contender).as_slice() {
            [] if self.name.starts_with("ssh,")
                && matches!(contender, Name::Openmpi | Name::Intel) =>
            {
                String::new()
            }
            [] => "failed".to_owned(),
            times => format!("{} ({})", figure(times[0]), figure(times[times.len() / 2])),
        }
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut Formatter) -> std::fmt::Result {
        let names: String = self.contenders.iter().map(|name| format!(" {name} |")).collect();
        writeln!(formatter, "| |{names} ratio | target | |")?;
        writeln!(formatter, "|---|{}---|", "--:|".repeat(self.contenders.len() + 2))?;
        let (mut compared, mut met) = (0, 0);
        for row in &self.rows {
            write!(formatter, "| {} |", row.name)?;
            for &contender in &self.contenders {
                write!(formatter, " {} |", row.cell(contender))?;
            }
            let target = target(&row.name);
            let Some(ratio) = row.ratio() else {
                writeln!(formatter, " | {target} | |")?;
                continue;
            };
            compared += 1;
            met += usize::from(ratio <= target);
            writeln!(formatter, " {ratio:.2} | {target} | {} |", verdict(ratio, target))?;
        }
        writeln!(formatter, "\n{met} of {compared} targets met.")
    }
}

pub fn verdict(measured: f64, limit: f64) -> &'static str {
    if measured <= limit { "met" } else { "**missed**" }
}

/// Three significant digits, or a whole number.
pub fn figure(value: f64) -> String {
    let decimals = [1.0, 10.0, 100.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table_of(row: &str, times: &[(Name, f64)]) -> String {
        let mut table = Table::new(vec![Name::Muster, Name::Mpich, Name::Intel]);
        times.iter().for_each(|&(name, time)| table.record(row, name, time));
        table.to_string()
    }

    #[test]
    fn the_ratio_is_our_best_round_over_the_best_round_of_any_peer() {
        let ours = [(Name::Muster, 9.0), (Name::Muster, 1.0), (Name::Muster, 3.0)];
        let theirs = [(Name::Mpich, 400.0), (Name::Intel, 2.0)];
        let table = table_of("latency-8B", &[&ours[..], &theirs].concat());
        let row = "| latency-8B | 1.00 (3.00) | 400 (400) | 2.00 (2.00) | 0.50 | 0.85 | met |";
        assert!(table.contains(row), "{table}");
    }

    #[test]
    fn being_fastest_still_misses_a_stricter_target() {
        let table = table_of("init, 2 ranks", &[(Name::Muster, 0.5), (Name::Mpich, 1.0)]);
        assert!(table.contains("| failed | 0.50 | 0.1 | **missed** |"), "{table}");
        assert!(table.contains("0 of 1 targets met"), "{table}");
    }
}
