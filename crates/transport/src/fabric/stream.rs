//! The streams of bytes to and from one peer, made of datagrams that may come in any order. Pure.

use crate::Peer;
use crate::secret::Secret;
use std::collections::VecDeque;

/// A sender may be so many datagrams ahead of what its peer has read, which bounds the peer's memory.
pub const WINDOW: u32 = 64;

/// Four little-endian words, and a seal over them and the length.
pub const HEADER_BYTES: usize = 32;

/// What precedes a datagram's bytes. With none, it only tells `consumed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub from: Peer,
    pub to: Peer,
    sequence: u32,
    /// How many of the receiver's own datagrams the sender has read.
    consumed: u32,
}

impl Header {
    /// Fills the start of a datagram.
    pub fn write(self, secret: &Secret, datagram: &mut [u8]) {
        let words = [self.from.0, self.to.0, self.sequence, self.consumed].map(u32::to_le_bytes);
        let seal = seal(secret, words.as_flattened(), datagram.len());
        datagram[..16].copy_from_slice(words.as_flattened());
        datagram[16..HEADER_BYTES].copy_from_slice(&seal.to_le_bytes());
    }

    /// The header and the bytes of a datagram, if a holder of the secret has made it.
    pub fn read<'a>(secret: &Secret, datagram: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (words, rest) = datagram.split_first_chunk::<16>()?;
        let (stated, bytes) = rest.split_first_chunk()?;
        if u128::from_le_bytes(*stated) != seal(secret, words, datagram.len()) {
            return None;
        }
        let word = |index: u32| (u128::from_le_bytes(*words) >> (32 * index)) as u32;
        Some((
            Self { from: Peer(word(0)), to: Peer(word(1)), sequence: word(2), consumed: word(3) },
            bytes,
        ))
    }
}

fn seal(secret: &Secret, words: &[u8], length: usize) -> u128 {
    let mut statement = [0; 20];
    statement[..16].copy_from_slice(words);
    statement[16..].copy_from_slice(&(length as u32).to_le_bytes());
    secret.seal(&statement)
}

/// All counts are of datagrams that hold bytes, and wrap round.
#[derive(Default)]
pub struct Stream {
    sent: u32,
    /// How many of those the peer has read.
    acknowledged: u32,
    consumed: u32,
    /// How many of those the peer has been told of.
    reported: u32,
    /// The datagrams from number `consumed` on. One that has yet to come is empty.
    arrived: VecDeque<Vec<u8>>,
    /// How much of the first has been read.
    offset: usize,
}

impl Stream {
    pub fn may_send(&self) -> bool {
        self.sent.wrapping_sub(self.acknowledged) < WINDOW
    }

    /// Whether the peer needs a header, with bytes or without, to go on sending.
    pub fn owes_report(&self) -> bool {
        self.consumed.wrapping_sub(self.reported) >= WINDOW / 2
    }

    pub fn next_header(&self, from: Peer, to: Peer) -> Header {
        Header { from, to, sequence: self.sent, consumed: self.consumed }
    }

    /// A datagram with [`Self::next_header`] and so many bytes has gone.
    pub fn handle_sent(&mut self, bytes: usize) {
        self.sent = self.sent.wrapping_add(u32::from(bytes > 0));
        self.reported = self.consumed;
    }

    /// Ignores what is stale or repeated.
    pub fn handle_datagram(&mut self, header: Header, bytes: &[u8]) {
        if self.sent.wrapping_sub(header.consumed) < self.sent.wrapping_sub(self.acknowledged) {
            self.acknowledged = header.consumed;
        }
        let place = header.sequence.wrapping_sub(self.consumed) as usize;
        if bytes.is_empty() || place >= WINDOW as usize {
            return;
        }
        if self.arrived.len() <= place {
            self.arrived.resize(place + 1, Vec::new());
        }
        if self.arrived[place].is_empty() {
            self.arrived[place] = bytes.to_vec();
        }
    }

    pub fn is_readable(&self) -> bool {
        self.arrived.front().is_some_and(|bytes| !bytes.is_empty())
    }

    /// Fills as much of `room` as it can, and returns how much.
    pub fn read(&mut self, room: &mut [u8]) -> usize {
        let mut filled = 0;
        while filled < room.len() && self.is_readable() {
            let rest = &self.arrived[0][self.offset..];
            let count = rest.len().min(room.len() - filled);
            room[filled..][..count].copy_from_slice(&rest[..count]);
            (filled, self.offset) = (filled + count, self.offset + count);
            if count == rest.len() {
                self.arrived.pop_front();
                (self.offset, self.consumed) = (0, self.consumed.wrapping_add(1));
            }
        }
        filled
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn only_a_datagram_sealed_with_the_secret_is_read() {
        let (secret, other) = (Secret::parse("1").unwrap(), Secret::parse("2").unwrap());
        let header = Stream::default().next_header(Peer(3), Peer(4));
        let mut datagram = [7; HEADER_BYTES + 2];
        header.write(&secret, &mut datagram);
        assert_eq!(Header::read(&secret, &datagram), Some((header, &[7, 7][..])));
        assert_eq!(Header::read(&other, &datagram), None);
        for index in 0..HEADER_BYTES {
            let mut changed = datagram;
            changed[index] ^= 1;
            assert_eq!(Header::read(&secret, &changed), None);
            assert_eq!(Header::read(&secret, &datagram[..=index]), None);
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn bytes_come_in_order_however_datagrams_are_shuffled_and_repeated(turns in proptest::collection::vec(any::<usize>(), 600)) {
            let first = u32::MAX - 100;
            let near_the_wrap = || Stream { sent: first, acknowledged: first, consumed: first, reported: first, ..Stream::default() };
            let (mut sender, mut receiver) = (near_the_wrap(), near_the_wrap());
            let (mut under_way, mut reports, mut written, mut read) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for turn in turns {
                while sender.may_send() {
                    let bytes = vec![written.len() as u8; 1 + written.len() % 5];
                    written.extend_from_slice(&bytes);
                    under_way.push((sender.next_header(Peer(0), Peer(1)), bytes));
                    sender.handle_sent(1);
                }
                if !under_way.is_empty() {
                    let (header, bytes) = under_way.swap_remove(turn % under_way.len());
                    (0..=turn >> 8 & 1).for_each(|_| receiver.handle_datagram(header, &bytes));
                }
                let mut room = vec![0; turn >> 16 & 63];
                let count = receiver.read(&mut room);
                read.extend_from_slice(&room[..count]);
                if receiver.owes_report() {
                    reports.push(receiver.next_header(Peer(1), Peer(0)));
                    receiver.handle_sent(0);
                }
                if !reports.is_empty() {
                    sender.handle_datagram(reports[(turn >> 24) % reports.len()], &[]);
                }
                prop_assert!(receiver.arrived.len() <= WINDOW as usize);
            }
            prop_assert!(read.len() > 10 * WINDOW as usize && written.starts_with(&read));
        }
    }
}
