//! The syntax of one message.

/// No legal message is longer, so neither side buffers more.
pub const MAX_LINE_BYTES: usize = 8192;

/// An abort's explanation is cut to this, which fits a line even when every byte is escaped.
const MAX_MESSAGE_BYTES: usize = 4000;

/// A message without its newline.
#[derive(Clone, Copy)]
pub struct Line<'a>(pub &'a str);

impl<'a> Line<'a> {
    /// The value of the first word called `name`. A value may itself hold `=`.
    pub fn field(self, name: &str) -> Option<&'a str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    /// The explanation of an abort or a refusal, a field of muster's own. It may hold blanks, so it ends the line.
    pub fn reason(self) -> Option<String> {
        self.0.split_once(" reason=").map(|(_, text)| unescape(text))
    }
}

/// Makes any text fit in the `reason` field.
pub fn escape(text: &str) -> String {
    let kept = text.char_indices().take_while(|&(offset, _)| offset < MAX_MESSAGE_BYTES);
    let kept: String = kept.map(|(_, character)| character).collect();
    kept.replace('\\', "\\\\").replace('\n', "\\n")
}

fn unescape(text: &str) -> String {
    let pieces: Vec<_> = text.split("\\\\").map(|piece| piece.replace("\\n", "\n")).collect();
    pieces.join("\\")
}

/// Makes any bytes one printable word.
pub fn percent_encode(bytes: &[u8]) -> String {
    let mut word = String::with_capacity(bytes.len());
    for &byte in bytes {
        if byte.is_ascii_graphic() && byte != b'%' {
            word.push(byte.into());
        } else {
            word += &format!("%{byte:02X}");
        }
    }
    word
}

/// Undoes [`percent_encode`].
pub fn percent_decode(mut word: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(word.len());
    while let [first, rest @ ..] = word {
        let digits =
            rest.get(..2).filter(|_| *first == b'%').and_then(|it| str::from_utf8(it).ok());
        let coded = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(coded.unwrap_or(*first));
        word = if coded.is_some() { &rest[2..] } else { rest };
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_split_at_its_first_equals_sign() {
        let line = Line("cmd=put keyring=1 key=a/b[0] value=segments=9");
        assert_eq!(line.field("key"), Some("a/b[0]"));
        assert_eq!(line.field("value"), Some("segments=9"));
        assert_eq!(line.field("rc"), None);
    }

    #[test]
    fn any_text_survives_as_a_message() {
        for text in ["", "two\nlines", "a\\nb \\\n reason=x", "\\\\\\", "größe = 3"] {
            let line = format!("cmd=abort exitcode=1 reason={}", escape(text));
            assert!(!line.contains('\n'));
            assert_eq!(Line(&line).reason().as_deref(), Some(text));
        }
    }

    #[test]
    fn a_huge_message_is_cut_to_fit_a_line() {
        assert!(escape(&"\n".repeat(100_000)).len() + 64 < MAX_LINE_BYTES);
    }
}
