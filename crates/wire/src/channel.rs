//! Messages over a byte stream, without ever blocking.
//!
//! Each direction opens with [`GREETING`]. A message is then its length, as four little-endian
//! bytes, and its postcard encoding.

use std::io;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read, write};
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, shutdown};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::packets;

/// Names the protocol and its version.
const GREETING: &[u8] = b"muster wire 9\n";
const LENGTH_BYTES: usize = 4;
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const READ_BYTES: usize = 128 << 10;

/// Why a channel is of no more use.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The other end has gone.
    #[error("the connection closed")]
    Closed,
    /// The other end is something else, or another version.
    #[error("the other end is not this version of muster")]
    Greeting,
    /// The bytes are no message.
    #[error("a message was damaged")]
    Damaged,
    /// The socket failed.
    #[error(transparent)]
    Socket(io::Error),
}

/// A message's encoding, for a connection that carries it inside another message.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("a vector takes any message")
}

/// The message that `body` encodes.
pub fn decode<'a, Message: Deserialize<'a>>(body: &'a [u8]) -> Result<Message, Error> {
    postcard::from_bytes(body).or(Err(Error::Damaged))
}

/// One end of a connection that sends `Out` and receives `In`, or `()` where the types vary.
pub struct Channel<Out, In> {
    socket: OwnedFd,
    /// Where to write, if `socket` is a pipe that only reads.
    writer: Option<OwnedFd>,
    writes_packets: bool,
    /// What has been read but not sifted, if the other end writes packets.
    mixed: Option<Vec<u8>>,
    is_broken: bool,
    received_bytes: u64,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    /// How much of `incoming` has been decoded.
    consumed_bytes: usize,
    greeted: bool,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    /// Takes over a connected stream socket.
    pub fn new(socket: OwnedFd) -> Self {
        Channel {
            socket,
            writer: None,
            writes_packets: false,
            mixed: None,
            is_broken: false,
            received_bytes: 0,
            outgoing: GREETING.to_vec(),
            incoming: Vec::new(),
            consumed_bytes: 0,
            greeted: false,
            messages: PhantomData,
        }
    }

    /// Takes over two pipes, from the first of which `received` has been read already.
    pub fn over_pipes(reader: OwnedFd, writer: OwnedFd, received: Vec<u8>) -> io::Result<Self> {
        ioctl_fionbio(&reader, true)?;
        ioctl_fionbio(&writer, true)?;
        Ok(Channel { writer: Some(writer), incoming: received, ..Channel::new(reader) })
    }

    /// For the end whose pipe others may print to as well.
    pub fn writing_amid_chatter(self) -> Self {
        Channel { writes_packets: true, ..self }
    }

    /// For the other end, which skips what they print.
    pub fn reading_amid_chatter(mut self) -> Self {
        let mixed = self.mixed.insert(std::mem::take(&mut self.incoming));
        packets::sift(mixed, &mut self.incoming);
        self
    }

    /// Queues a message for [`flush`](Self::flush).
    pub fn send(&mut self, message: &Out) {
        self.send_any(message);
    }

    /// Queues a message that is encoded already.
    pub fn send_encoded(&mut self, body: &[u8]) {
        self.outgoing.extend((body.len() as u32).to_le_bytes());
        self.outgoing.extend(body);
    }

    /// Queues a message of any type.
    pub fn send_any(&mut self, message: &impl Serialize) {
        let start = self.outgoing.len();
        self.outgoing.extend([0; LENGTH_BYTES]);
        postcard::to_io(message, &mut self.outgoing).expect("a vector takes any message");
        let length = (self.outgoing.len() - start - LENGTH_BYTES) as u32;
        self.outgoing[start..][..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    }

    /// How many bytes are queued.
    pub fn backlog_bytes(&self) -> usize {
        self.outgoing.len()
    }

    /// Writes as much as the socket takes now.
    ///
    /// If the other end has gone, [`fill`](Self::fill) says so once its last messages are read.
    pub fn flush(&mut self) {
        if self.outgoing.is_empty() {
            return;
        }
        let outcome = match &self.writer {
            Some(writer) if self.writes_packets => packets::write_to(writer, &self.outgoing),
            Some(writer) => write(writer, &self.outgoing),
            None => send(&self.socket, &self.outgoing, SendFlags::DONTWAIT | SendFlags::NOSIGNAL),
        };
        match outcome {
            Ok(count) => drop(self.outgoing.drain(..count)),
            Err(Errno::AGAIN | Errno::INTR | Errno::NOBUFS | Errno::NOMEM) => {}
            Err(_) => (self.outgoing, self.is_broken) = (Vec::new(), true),
        }
    }

    /// Whether a write has found the other end gone.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    /// Drops what is queued, and lets the other end of a socket read its end.
    pub fn hang_up(&mut self) {
        self.outgoing.clear();
        let _ = shutdown(&self.socket, Shutdown::Write);
    }

    /// Whether bytes have arrived that [`fill`](Self::fill) has yet to read.
    pub fn has_unread(&self) -> bool {
        ioctl_fionread(&self.socket).is_ok_and(|count| count > 0)
    }

    /// How many bytes have been read so far.
    pub fn received_bytes(&self) -> u64 {
        self.received_bytes
    }

    /// What to wait for before calling [`flush`](Self::flush) again, if anything is queued.
    pub fn write_interest(&self) -> Option<PollFd<'_>> {
        let writer = self.writer.as_ref().unwrap_or(&self.socket);
        (!self.outgoing.is_empty()).then(|| PollFd::new(writer, PollFlags::OUT))
    }

    /// What to wait for on a socket or pipes. One who `reads` nothing now still hears of the end.
    pub fn interests(&self, reads: bool) -> impl Iterator<Item = PollFd<'_>> {
        let reading = if reads { PollFlags::IN } else { PollFlags::empty() };
        self.write_interest().into_iter().chain([PollFd::new(&self.socket, reading)])
    }

    /// What to wait for on a socket before calling [`flush`](Self::flush) and [`fill`](Self::fill) again.
    pub fn interest(&self) -> PollFd<'_> {
        let writing = if self.outgoing.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        PollFd::new(&self.socket, PollFlags::IN | writing)
    }

    /// Reads some of what has arrived. Call [`receive`](Self::receive) until it has no more.
    pub fn fill(&mut self) -> Result<(), Error> {
        self.incoming.drain(..std::mem::take(&mut self.consumed_bytes));
        let length_before = self.incoming.len();
        let buffer = self.mixed.as_mut().unwrap_or(&mut self.incoming);
        buffer.reserve(READ_BYTES);
        let room = spare_capacity(buffer);
        let outcome = match self.writer {
            Some(_) => read(&self.socket, room),
            None => recv(&self.socket, room, RecvFlags::DONTWAIT).map(|(count, _)| count),
        };
        self.mixed.iter_mut().for_each(|mixed| packets::sift(mixed, &mut self.incoming));
        self.received_bytes += (self.incoming.len() - length_before) as u64;
        match outcome {
            Ok(0) | Err(Errno::CONNRESET) => Err(Error::Closed),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            Err(error) => Err(Error::Socket(error.into())),
        }
    }

    /// The next message that has arrived whole.
    pub fn receive(&mut self) -> Result<Option<In>, Error> {
        self.receive_encoded()?.map(decode).transpose()
    }

    /// The same, still encoded.
    pub fn receive_encoded(&mut self) -> Result<Option<&[u8]>, Error> {
        if !self.greeted {
            let Some(greeting) = self.incoming.get(..GREETING.len()) else { return Ok(None) };
            if greeting != GREETING {
                return Err(Error::Greeting);
            }
            (self.greeted, self.consumed_bytes) = (true, GREETING.len());
        }
        let Some((length, rest)) = self.incoming[self.consumed_bytes..].split_first_chunk() else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(*length) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(Error::Damaged);
        }
        let Some(body) = rest.get(..length) else { return Ok(None) };
        self.consumed_bytes += LENGTH_BYTES + length;
        Ok(Some(body))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::{Order, Report, Stream};

    fn receive_from(bytes: &[u8]) -> Result<Option<Order>, Error> {
        let (near, mut far) = UnixStream::pair().unwrap();
        far.write_all(bytes).unwrap();
        let mut channel = Channel::<Report, Order>::new(near.into());
        channel.fill()?;
        channel.receive()
    }

    #[test]
    fn messages_larger_than_the_socket_arrive_whole_and_in_order() {
        let (near, far) = UnixStream::pair().unwrap();
        let mut sender = Channel::<Order, Report>::new(near.into());
        let mut receiver = Channel::<Report, Order>::new(far.into());
        let sent = [Order::Resume, Order::Input(vec![7; 3 << 20]), Order::Kill];
        sent.iter().for_each(|order| sender.send(order));
        let mut received = Vec::new();
        while received.len() < sent.len() {
            sender.flush();
            receiver.fill().unwrap();
            received.extend(std::iter::from_fn(|| receiver.receive().unwrap()));
        }
        assert!(received == sent);
        drop(sender);
        assert!(matches!(receiver.fill(), Err(Error::Closed)));
    }

    #[test]
    fn the_encoding_is_the_same_on_every_host() {
        let order = receive_from(b"muster wire 9\n\x04\0\0\0\x02\x01\xac\x02").unwrap();
        assert_eq!(order, Some(Order::Credit(Stream::Stderr, 300)));
    }

    #[test]
    fn another_version_and_garbage_are_refused() {
        assert!(matches!(receive_from(b"muster wire 2\n"), Err(Error::Greeting)));
        assert!(matches!(receive_from(b"muster wire 9\n\xff\xff\xff\xff"), Err(Error::Damaged)));
        assert!(matches!(receive_from(b"muster wire 9\n\x01\0\0\0\x7f"), Err(Error::Damaged)));
    }
}
