//! Remembers the end of what a rank wrote, for the message if it fails.

use muster_wire::Stream;

/// A longer line is shown by its end.
const KEPT_BYTES: usize = 200;

#[derive(Default)]
pub struct LastLine {
    /// The last bytes of each stream.
    tails: [Vec<u8>; 2],
    /// Which of them last had more than blanks.
    latest: usize,
}

impl LastLine {
    pub fn record(&mut self, stream: Stream, bytes: &[u8]) {
        let tail = &mut self.tails[stream as usize];
        tail.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
        if !bytes.trim_ascii_start().is_empty() {
            self.latest = stream as usize;
        }
    }

    /// The last line that is not blank, made safe for a terminal.
    pub fn text(&self) -> Option<String> {
        let tail = &self.tails[self.latest];
        let trimmed = tail.trim_ascii_end();
        let line = trimmed.rsplit(|byte| b"\r\n".contains(byte)).next()?;
        let is_cut = line.len() == trimmed.len() && tail.len() == KEPT_BYTES;
        let text = tamed(&String::from_utf8_lossy(line));
        (!line.is_empty()).then(|| if is_cut { format!("...{text}") } else { text })
    }
}

/// With each control character spelled out.
pub fn tamed(text: &str) -> String {
    let spell =
        |it: char| if it.is_control() { it.escape_default().to_string() } else { it.into() };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(writes: &[(Stream, &[u8])]) -> Option<String> {
        let mut last_line = LastLine::default();
        writes.iter().for_each(|&(stream, bytes)| last_line.record(stream, bytes));
        last_line.text()
    }

    #[test]
    fn it_is_the_latest_line_of_either_stream_that_is_not_blank() {
        use Stream::{Stderr, Stdout};
        let writes =
            [(Stdout, &b"a\n"[..]), (Stderr, b"b\nc"), (Stderr, b"d\n\n"), (Stdout, b"\n")];
        assert_eq!(after(&writes).unwrap(), "cd");
        assert_eq!(after(&[(Stdout, b" \n")]), None);
    }

    #[test]
    fn it_is_short_and_cannot_steer_a_terminal() {
        let line = after(&[(Stream::Stdout, &[b'x'; 5000]), (Stream::Stdout, b"\x1b[2J\xff")]);
        assert_eq!(line.unwrap(), format!("...{}\\u{{1b}}[2J\u{fffd}", "x".repeat(195)));
    }
}
