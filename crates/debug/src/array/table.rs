//! A section's elements under their indices.

use muster_mapping::Style;

use super::section::{Section, Span};

/// A wider table goes on below.
const WIDTH: usize = 100;

type Values<'a> = dyn Fn(&[i64]) -> &'a str + 'a;

/// The two dimensions that vary fastest in memory make a matrix, and there is one for each index of the others.
pub fn lines(name: &str, section: &Section, style: Style, value: &Values) -> Vec<String> {
    let title = format!("{name}{}", section.shown(style));
    let free = Vec::from_iter((0..section.0.len()).filter(|&it| !section.0[it].is_fixed));
    match free[..] {
        _ if section.size() == 0 => vec![format!("{title} is empty")],
        [] => vec![format!("{title} = {}", value(&section.indices()[0]))],
        [across] => [vec![title + " ="], matrix(section, None, across, value)].concat(),
        [down, across] => [vec![title + " ="], matrix(section, Some(down), across, value)].concat(),
        [first, .., last] => {
            let slowest = if style == Style::C { first } else { last };
            let slice = |index| {
                let mut spans = section.0.clone();
                spans[slowest] = Span::only(index);
                lines(name, &Section(spans), style, value)
            };
            section.0[slowest].indices().flat_map(slice).collect()
        }
    }
}

fn matrix(section: &Section, down: Option<usize>, across: usize, value: &Values) -> Vec<String> {
    let columns = Vec::from_iter(section.0[across].indices());
    let mut rows = vec![(String::new(), Vec::from_iter(columns.iter().map(i64::to_string)))];
    for row in section.indices().chunks(columns.len()) {
        let label = down.map(|it| row[0][it].to_string()).unwrap_or_default();
        rows.push((label, row.iter().map(|index| value(index).to_owned()).collect()));
    }
    let margin = 2 + rows.iter().map(|it| it.0.len()).max().unwrap_or(0);
    let width = 2 + rows.iter().flat_map(|it| &it.1).map(String::len).max().unwrap_or(0);
    let fitting = (WIDTH.saturating_sub(margin + 2) / width).max(1);

    let mut lines = Vec::new();
    for start in (0..columns.len()).step_by(fitting) {
        for (number, (label, cells)) in rows.iter().enumerate() {
            let cells = cells[start..].iter().take(fitting).map(|it| format!("{it:>width$}"));
            let cells = String::from_iter(cells);
            lines.push(format!("{label:>margin$} |{cells}"));
            lines.extend(
                (number == 0)
                    .then(|| format!("  {}+{}", "-".repeat(margin - 1), "-".repeat(cells.len()))),
            );
        }
    }
    lines
}
