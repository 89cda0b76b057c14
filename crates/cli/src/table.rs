//! Listings for a terminal, which no text in them can steer.

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::shell::print;

/// A longer cell pushes the rest of its own row aside, and leaves the others as they are.
const MAX_COLUMN_WIDTH: usize = 64;

/// The headings and then each row, in columns. A column that is empty in every row is left out.
pub fn lines(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let mut table = vec![Vec::from_iter(headings.iter().map(|&heading| heading.to_owned()))];
    table.extend(rows.into_iter().map(|row| row.iter().map(|cell| tamed(cell)).collect()));
    let measure = |column: usize| {
        let widest = table[1..].iter().map(|row| row[column].chars().count()).max();
        let width = widest.unwrap_or(0).clamp(headings[column].len(), MAX_COLUMN_WIDTH);
        (widest != Some(0)).then_some((column, width))
    };
    let columns = Vec::from_iter((0..headings.len()).filter_map(measure));
    let line = |row: &Vec<String>| {
        let cells = columns.iter().map(|&(column, width)| format!("{:width$}  ", row[column]));
        cells.collect::<String>().trim_end().to_owned()
    };
    table.iter().map(line).collect()
}

/// Someone's text, with each character that would steer a terminal spelled out.
pub fn tamed(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        match steers(character) {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

/// Besides the controls, some characters break a line or reverse the order of what follows.
fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Prints a command's whole answer.
pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<ExitCode> {
    print(lines.into_iter().map(|line| tamed(&line) + "\n").collect::<String>().as_bytes())
}

/// The same, as JSON.
pub fn print_json(answer: &impl Serialize) -> Result<ExitCode> {
    let mut text = String::new();
    // JSON's own escapes stop at the controls below the blank.
    for character in serde_json::to_string_pretty(answer)?.chars().chain(['\n']) {
        match character > ' ' && steers(character) {
            true => write!(text, "\\u{:04x}", u32::from(character))?,
            false => text.push(character),
        }
    }
    print(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_around_hostile_text_and_an_empty_one_is_left_out() {
        let rows = [["é\x1b[2J", "", "1"], ["b", "", "\u{202e}\n"]];
        let table = lines(&["name", "note", "n"], rows.map(|row| row.map(String::from).to_vec()));
        assert_eq!(table, ["name        n", r"é\u{1b}[2J  1", r"b           \u{202e}\n"]);
    }
}
