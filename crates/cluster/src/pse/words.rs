//! The words of a line. One in double quotes is a string of TOML, and so can hold anything.

use toml::de::DeValue;

use crate::names::shown;
use crate::toml_form::quoted;

/// The words before any comment.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() && !rest.starts_with([';', '#']) {
        let length = if rest.starts_with('"') {
            let (word, length) = unquote(rest).ok_or_else(|| {
                format!("{} lacks its closing quote, or has a stray backslash", shown(rest))
            })?;
            words.push(word);
            length
        } else {
            let length = rest.find(ends_word).unwrap_or(rest.len());
            words.push(rest[..length].to_owned());
            length
        };
        rest = rest[length..].trim_start();
    }
    Ok(words)
}

/// `word` as [`split`] will read it back.
pub fn written(word: &str) -> String {
    let is_special = |it: char| ends_word(it) || it.is_control() || it == '"';
    if word.is_empty() || word.contains(is_special) { quoted(word) } else { word.to_owned() }
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || character == ';' || character == '#'
}

/// The string at the start of `text`, and its length there.
fn unquote(text: &str) -> Option<(String, usize)> {
    let mut is_escaped = false;
    let closes = |byte: u8| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    };
    let length = text.bytes().skip(1).position(closes)? + 2;
    let value = DeValue::parse(&text[..length]).ok()?;
    Some((value.get_ref().as_str()?.to_owned(), length))
}
