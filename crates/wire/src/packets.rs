//! A byte stream on a pipe that others write to as well.
//!
//! A pipe never mixes a small write with another. So the stream is cut into packets, each a mark, a
//! length of two little-endian bytes and that many of the stream's. The reader skips all else.

use std::os::fd::OwnedFd;

use rustix::io::{Errno, write};

const MARK: &[u8] = b"\xf5muster\x01";
/// Linux's `PIPE_BUF`.
const PACKET_BYTES: usize = 4096;
const PAYLOAD_BYTES: usize = PACKET_BYTES - MARK.len() - size_of::<u16>();

/// Writes as much of `bytes` as `pipe` takes now, and says how much that was.
pub fn write_to(pipe: &OwnedFd, bytes: &[u8]) -> Result<usize, Errno> {
    let mut written_bytes = 0;
    for payload in bytes.chunks(PAYLOAD_BYTES) {
        let packet = [MARK, &(payload.len() as u16).to_le_bytes(), payload].concat();
        match write(pipe, &packet) {
            Ok(count) if count == packet.len() => written_bytes += payload.len(),
            Ok(_) => return Err(Errno::MSGSIZE),
            Err(error) if written_bytes == 0 => return Err(error),
            Err(_) => break,
        }
    }
    Ok(written_bytes)
}

/// Moves the whole packets' payload from `mixed` to `stream`, and leaves only the start of the next.
pub fn sift(mixed: &mut Vec<u8>, stream: &mut Vec<u8>) {
    let mut rest = &mixed[..];
    while rest.len() >= MARK.len() {
        let Some(packet) = rest.strip_prefix(MARK) else {
            rest = &rest[1..];
            continue;
        };
        let split = |(length, after): (&[u8; 2], _)| {
            <[u8]>::split_at_checked(after, u16::from_le_bytes(*length).into())
        };
        let Some((payload, after)) = packet.split_first_chunk().and_then(split) else { break };
        stream.extend(payload);
        rest = after;
    }
    mixed.drain(..mixed.len() - rest.len());
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn the_stream_is_found_amid_chatter_however_it_is_read() {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let (writer, sent) = (OwnedFd::from(writer), MARK.repeat(1500));
        for part in sent.chunks(5000) {
            write(&writer, &[b"hello\n", &MARK[..3]].concat()).unwrap();
            assert_eq!(write_to(&writer, part), Ok(part.len()));
        }
        drop(writer);
        let mut all = Vec::new();
        reader.read_to_end(&mut all).unwrap();
        for size in [1, 7, PACKET_BYTES, all.len()] {
            let (mut mixed, mut stream) = (Vec::new(), Vec::new());
            for piece in all.chunks(size) {
                mixed.extend(piece);
                sift(&mut mixed, &mut stream);
            }
            assert!(stream == sent && mixed.is_empty(), "in pieces of {size}");
        }
    }
}
