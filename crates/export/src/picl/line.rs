//! One line of a file.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};

pub struct Line<'a> {
    pub record: i32,
    pub event: i32,
    pub seconds: f64,
    pub processor: i64,
    pub process: i64,
    /// What follows the descriptor. Writers miscount their fields, so the count is not used.
    pub data: &'a str,
}

impl Line<'_> {
    pub fn parse(mut text: &str) -> Result<Line<'_>> {
        ensure!(
            !text.contains('\r'),
            "it has a carriage return within it; end lines with newlines"
        );
        let rest = &mut text;
        let (record, event) = (field(rest, "the record type")?, field(rest, "the event type")?);
        let seconds = field(rest, "the time in seconds")?;
        let (processor, process) = (field(rest, "the processor")?, field(rest, "the process")?);
        field::<u32>(rest, "the number of data fields")?;
        let data = match text.strip_prefix('"') {
            Some(quoted) => {
                quoted.split_once('"').context("its descriptor has no closing quote")?.1
            }
            None => split_word(text).1,
        };
        Ok(Line { record, event, seconds, processor, process, data: data.trim_start() })
    }

    /// The first data, with those names. Any others are left alone.
    pub fn integers<const N: usize>(&self, names: [&str; N]) -> Result<[i64; N]> {
        let (mut rest, mut values) = (self.data, [0; N]);
        for (value, name) in values.iter_mut().zip(names) {
            *value = field(&mut rest, name)?;
        }
        Ok(values)
    }
}

pub fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Takes it from the front of `text`.
pub fn field<T: FromStr>(text: &mut &str, name: &str) -> Result<T> {
    let word;
    (word, *text) = split_word(text);
    ensure!(!word.is_empty(), "it ends before {name}");
    let shown = || word.chars().take(30).collect::<String>();
    word.parse().ok().with_context(|| format!("{:?} is not a number that can be {name}", shown()))
}
