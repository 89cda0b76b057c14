//! The forms that all listings share: columns, fields between `!`, and labelled lines.

/// A year, month, day, hour, minute and second in the reader's zone. Months and days count from 1.
#[derive(Debug, Clone, Copy)]
pub struct LocalTime(pub [i32; 6]);

/// Turns milliseconds since 1970 into that.
pub type Clock<'a> = &'a dyn Fn(u64) -> LocalTime;

/// How a listing looks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Format {
    /// The usual columns.
    #[default]
    Standard,
    /// `-l`: a block of labelled lines for each.
    Long,
    /// `-f`: these columns.
    Chosen(Vec<Column>),
    /// `-r`: these fields, between `!`.
    Raw(Vec<Column>),
}

/// One field of a listing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Column {
    /// What follows its `%`.
    pub(super) code: &'static str,
    pub(super) heading: &'static str,
    pub(super) width: usize,
    pub(super) fit: Fit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// What is too long is cut.
    Cut,
    /// It pushes the rest aside, since a part of it would name something else.
    Whole,
    /// The same, aligned to the right.
    Number,
}

pub(super) const fn column(
    code: &'static str,
    heading: &'static str,
    width: usize,
    fit: Fit,
) -> Column {
    Column { code, heading, width, fit }
}

pub(super) fn headings(columns: &[Column]) -> String {
    joined(columns, " ", |it| format!("{:1$}", it.heading, it.width))
}

pub(super) fn rule(columns: &[Column]) -> String {
    joined(columns, " ", |it| "-".repeat(it.width))
}

/// `value` gives the field of a code.
pub(super) fn row(columns: &[Column], value: impl Fn(&str) -> String) -> String {
    joined(columns, " ", |&Column { code, width, fit, .. }| {
        let text = plain(&value(code));
        match fit {
            Fit::Cut => format!("{text:width$.width$}"),
            Fit::Whole => format!("{text:width$}"),
            Fit::Number => format!("{text:>width$}"),
        }
    })
}

pub(super) fn raw_row(columns: &[Column], value: impl Fn(&str) -> String) -> String {
    joined(columns, "!", |it| plain(&value(it.code)).replace('!', "?"))
}

fn joined(columns: &[Column], gap: &str, cell: impl Fn(&Column) -> String) -> String {
    Vec::from_iter(columns.iter().map(cell)).join(gap)
}

pub(super) fn labelled(label: &str, value: &str) -> String {
    format!("{label:>19}: {}", plain(value))
}

/// Someone's text, which can neither steer a terminal nor start a line.
pub(super) fn plain(text: &str) -> String {
    let steers = |it: char| {
        it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace(steers, "?")
}

/// Such as `1+02:00:00 (93600 seconds)`.
pub(super) fn limit(seconds: Option<u64>) -> String {
    let Some(all) = seconds else { return "undefined".to_owned() };
    let days = if all < 86_400 { String::new() } else { format!("{}+", all / 86_400) };
    format!("{days}{:02}:{:02}:{:02} ({all} seconds)", all / 3600 % 24, all / 60 % 60, all % 60)
}

pub(super) fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

impl LocalTime {
    pub(super) fn for_column(self) -> String {
        let [_, month, day, hour, minute, _] = self.0;
        format!("{month:2}/{day:<2} {hour:02}:{minute:02}")
    }

    pub(super) fn for_field(self) -> String {
        let [year, month, day, hour, minute, _] = self.0;
        format!("{month:02}/{day:02}/{year} {hour:02}:{minute:02}")
    }

    /// As C's `ctime` has it.
    pub(super) fn in_full(self) -> String {
        let [year, month, day, hour, minute, second] = self.0;
        // Zeller's congruence, whose years begin in March.
        let (years, months) = if month < 3 { (year - 1, month + 12) } else { (year, month) };
        let days = day + 13 * (months + 1) / 5 + years + years / 4 - years / 100 + years / 400;
        let nth = |names: &'static str, it: i32| names.split(' ').nth(it as usize).unwrap_or("???");
        let weekday = nth("Sat Sun Mon Tue Wed Thu Fri", days % 7);
        let month = nth("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec", month - 1);
        format!("{weekday} {month} {day:2} {hour:02}:{minute:02}:{second:02} {year}")
    }
}
