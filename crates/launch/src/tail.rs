//! The latest of a run's output, for visitors. It keeps the buffers that came, so it copies nothing until it is read.

use std::collections::VecDeque;

use muster_wire::Written;

/// So much fits in a socket at once, as it must when the run ends.
const MAX_BYTES: usize = 128 << 10;
/// What a piece counts for besides its bytes, so that tiny ones are bounded too.
const PIECE_BYTES: usize = 32;

#[derive(Default)]
pub struct Tail {
    pieces: VecDeque<Written>,
    kept_bytes: usize,
    /// All that has ever come.
    total_bytes: u64,
}

impl Tail {
    pub fn push(&mut self, mut piece: Written) {
        if piece.bytes.is_empty() {
            return;
        }
        self.total_bytes += piece.bytes.len() as u64;
        piece.bytes.drain(..piece.bytes.len().saturating_sub(MAX_BYTES - PIECE_BYTES));
        self.kept_bytes += piece.bytes.len() + PIECE_BYTES;
        self.pieces.push_back(piece);
        while self.kept_bytes > MAX_BYTES
            && let Some(oldest) = self.pieces.pop_front()
        {
            self.kept_bytes -= oldest.bytes.len() + PIECE_BYTES;
        }
    }

    /// What is left of all that has come after `position`, and the position behind that.
    pub fn since(&self, position: u64) -> (Vec<Written>, u64) {
        let mut start = self.total_bytes;
        let is_new = |piece: &&Written| {
            start -= piece.bytes.len() as u64;
            start >= position
        };
        let count = self.pieces.iter().rev().take_while(is_new).count();
        (self.pieces.range(self.pieces.len() - count..).cloned().collect(), self.total_bytes)
    }
}

#[cfg(test)]
mod tests {
    use muster_wire::Stream;

    use super::*;

    fn piece(bytes: &[u8]) -> Written {
        Written { rank: None, stream: Stream::Stdout, bytes: bytes.to_vec() }
    }

    #[test]
    fn a_reader_gets_each_piece_once_and_a_flood_leaves_only_its_end() {
        let mut tail = Tail::default();
        tail.push(piece(b"one"));
        tail.push(piece(b"two"));
        assert_eq!(tail.since(3), (vec![piece(b"two")], 6));
        assert_eq!(tail.since(6), (vec![], 6));

        (0..100_000).for_each(|_| tail.push(piece(b"x")));
        assert_eq!(tail.since(0).0.len(), MAX_BYTES / (1 + PIECE_BYTES));
        tail.push(piece(&[vec![0; 1 << 20], b"end".to_vec()].concat()));
        let (pieces, _) = tail.since(0);
        assert!(
            matches!(&pieces[..], [it] if it.bytes.len() < MAX_BYTES && it.bytes.ends_with(b"end"))
        );
    }
}
