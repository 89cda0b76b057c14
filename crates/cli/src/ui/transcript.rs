//! Output as the page gets it: the latest text, in pieces, from a position on.

use std::collections::{BTreeMap, VecDeque};

use muster_job::RankId;
use muster_wire::{Stream, Written};
use serde::{Deserialize, Serialize};

/// No answer has more, so a flood shows as its end.
pub const MOST_BYTES: usize = 256 << 10;
/// What a piece counts for besides its text.
const PIECE_BYTES: usize = 32;

/// How far a reader has come.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// What `from` counts in. A job that starts again has another.
    source: String,
    from: u64,
    /// For a batch job: its file of errors.
    pub errors: bool,
}

#[derive(Default, Serialize)]
pub struct Excerpt {
    pub source: String,
    pub pieces: Vec<Piece>,
    pub skipped_bytes: u64,
    pub next: u64,
    /// A batch job's file, and whether its errors have another.
    pub path: Option<String>,
    pub has_error_file: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Piece {
    pub rank: Option<String>,
    pub is_error: bool,
    pub text: String,
}

/// A run's, as far as it has been heard.
#[derive(Default)]
pub struct Transcript {
    source: String,
    /// Each with its position and its length in the run's own bytes.
    pieces: VecDeque<(u64, u64, Piece)>,
    kept_bytes: usize,
    total_bytes: u64,
    /// The start of a character whose end is yet to come.
    unfinished: BTreeMap<(Option<RankId>, Stream), Vec<u8>>,
}

impl Cursor {
    pub fn position_in(&self, source: &str) -> u64 {
        if self.source == source { self.from } else { 0 }
    }
}

impl Transcript {
    pub fn new() -> Transcript {
        Transcript {
            source: format!("{:x}", muster_seal::random_number()),
            ..Transcript::default()
        }
    }

    /// `written` is the end of the `total_bytes` that there have been.
    pub fn add(&mut self, written: Vec<Written>, total_bytes: u64) {
        let new_bytes: u64 = written.iter().map(|it| it.bytes.len() as u64).sum();
        let mut position = total_bytes.saturating_sub(new_bytes);
        if position != std::mem::replace(&mut self.total_bytes, total_bytes) {
            // A reader is told of one gap only, at the start.
            (self.pieces, self.kept_bytes, self.unfinished) = Default::default();
        }
        for Written { rank, stream, bytes } in written {
            let rest = self.unfinished.entry((rank, stream)).or_default();
            rest.extend(&bytes);
            let whole = Vec::from_iter(rest.drain(..whole_length(rest)));
            let text = String::from_utf8_lossy(&whole).into_owned();
            self.kept_bytes += text.len() + PIECE_BYTES;
            let (rank, is_error) = (rank.map(|it| it.to_string()), stream == Stream::Stderr);
            self.pieces.push_back((position, bytes.len() as u64, Piece { rank, is_error, text }));
            position += bytes.len() as u64;
        }
        while self.kept_bytes > MOST_BYTES && self.pieces.len() > 1 {
            let oldest = self.pieces.pop_front();
            self.kept_bytes -= oldest.map_or(0, |it| it.2.text.len() + PIECE_BYTES);
        }
    }

    pub fn since(&self, cursor: &Cursor) -> Excerpt {
        let from = cursor.position_in(&self.source);
        let new = || self.pieces.iter().filter(|it| it.0 >= from);
        Excerpt {
            source: self.source.clone(),
            pieces: new().map(|it| it.2.clone()).collect(),
            skipped_bytes: self
                .total_bytes
                .saturating_sub(from)
                .saturating_sub(new().map(|it| it.1).sum()),
            next: self.total_bytes,
            ..Excerpt::default()
        }
    }
}

/// How many of the bytes come before a character that is cut off at the end.
pub fn whole_length(bytes: &[u8]) -> usize {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |it| it.invalid());
    let is_cut = str::from_utf8(last).is_err_and(|it| it.error_len().is_none());
    bytes.len() - if is_cut { last.len() } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(bytes: &[u8]) -> Vec<Written> {
        vec![Written { rank: None, stream: Stream::Stdout, bytes: bytes.to_vec() }]
    }

    #[test]
    fn a_character_may_come_in_two_pieces_and_a_gap_is_counted() {
        let mut transcript = Transcript::new();
        let text = |it: &Excerpt| String::from_iter(it.pieces.iter().map(|it| &*it.text));
        transcript.add(written(b"\xffcaf\xc3"), 5);
        transcript.add(written(b"\xa9"), 6);
        let first = transcript.since(&Cursor::default());
        assert_eq!((&*text(&first), first.skipped_bytes), ("\u{fffd}café", 0));

        transcript.add(written(b"end"), 1009);
        let next =
            transcript.since(&Cursor { source: first.source, from: first.next, errors: false });
        assert_eq!((&*text(&next), next.skipped_bytes, next.next), ("end", 1000, 1009));
    }
}
