//! One encrypted TCP connection, which never blocks.
//!
//! After the caller's [`Knock`], each direction is records: a length of two big-endian bytes, and a
//! Noise message. Their plain bytes are a stream, in which a message is a length of four and JSON.

use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};
use serde::Serialize;
use snow::{HandshakeState, TransportState};

use crate::{Credential, Key, Tag};

const MAGIC: &[u8; 8] = b"muster\x00\x01";
const PROTOCOL: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
const HANDSHAKE_BYTES: usize = 48;
const CHECK_BYTES: usize = 16;
const MAX_RECORD_BYTES: usize = u16::MAX as usize;
const FIRST_READ_BYTES: usize = 16 << 10;

const MAX_PASS_BYTES: usize = 256 << 10;
const MAX_REQUEST_BYTES: usize = 8 << 20;
const MAX_ANSWER_BYTES: usize = 256 << 20;

/// Why a link is of no more use.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The other end has gone.
    #[error("the connection closed")]
    Closed,
    /// The handshake failed.
    #[error("what listens there is not of this pool, or has another key")]
    Stranger,
    /// A record or a message makes no sense.
    #[error("a message was damaged")]
    Damaged,
    /// Time ran out.
    #[error("it does not answer")]
    Silent,
    /// The socket failed.
    #[error(transparent)]
    Socket(#[from] io::Error),
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Error {
        Error::Socket(errno.into())
    }
}

/// Which of the parties behind one port a caller wants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Door(pub u8);

/// All that a caller says in the clear. It proves nothing, and only says which secret to try.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Knock {
    /// Whom it wants.
    pub door: Door,
    /// The hash of its pass.
    pub tag: Tag,
}

impl Knock {
    pub(crate) const BYTES: usize = MAGIC.len() + 1 + 32;

    pub(crate) fn decode(bytes: &[u8]) -> Option<Knock> {
        let (&door, tag) = bytes.strip_prefix(MAGIC)?.split_first()?;
        Some(Knock { door: Door(door), tag: Tag(tag.try_into().ok()?) })
    }

    fn encode(&self) -> Vec<u8> {
        [&MAGIC[..], &[self.door.0], &self.tag.0].concat()
    }
}

enum Cipher {
    Shaking(Box<HandshakeState>),
    Open(TransportState),
    Broken,
}

/// One end of a connection.
pub struct Link {
    socket: OwnedFd,
    cipher: Cipher,
    /// The hash of the pass that the caller has yet to show.
    expected: Option<Tag>,
    max_message_bytes: usize,
    sealed_in: Vec<u8>,
    sealed_out: Vec<u8>,
    pub(crate) plain_in: Vec<u8>,
    /// How much of `plain_in` has been received as messages.
    pub(crate) consumed_bytes: usize,
    pub(crate) plain_out: Vec<u8>,
}

impl Link {
    /// Starts to call the party named `callee`. The pass is not sent before the first flush after
    /// that has proved itself.
    pub fn call(
        address: SocketAddr,
        door: Door,
        callee: &str,
        credential: &Credential,
    ) -> Result<Link, Error> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(family, SocketType::STREAM, flags, None)?;
        match net::connect(&socket, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(errno) => return Err(errno.into()),
        }
        let knock = Knock { door, tag: credential.tag() };
        let mut handshake = handshake(knock, callee, &credential.secret, true);
        let mut sealed_out = knock.encode();
        write_handshake(&mut handshake, &mut sealed_out)?;
        let mut link = Link { sealed_out, ..Link::new(socket, handshake, MAX_ANSWER_BYTES) };
        frame(credential.pass.as_bytes(), &mut link.plain_out);
        Ok(link)
    }

    /// Takes over a socket whose `knock` has been read. `own_name` is what the caller must have asked for.
    pub fn answer(socket: OwnedFd, knock: Knock, own_name: &str, secret: &Key) -> Link {
        let handshake = handshake(knock, own_name, secret, false);
        Link { expected: Some(knock.tag), ..Link::new(socket, handshake, MAX_PASS_BYTES) }
    }

    fn new(socket: OwnedFd, handshake: HandshakeState, max_message_bytes: usize) -> Link {
        // It fails only on a socket that has failed, as the next read will say.
        let _ = sockopt::set_tcp_nodelay(&socket, true);
        Link {
            socket,
            cipher: Cipher::Shaking(Box::new(handshake)),
            expected: None,
            max_message_bytes,
            sealed_in: Vec::new(),
            sealed_out: Vec::new(),
            plain_in: Vec::new(),
            consumed_bytes: 0,
            plain_out: Vec::new(),
        }
    }

    /// Whether the other end has proved itself.
    pub fn is_proved(&self) -> bool {
        matches!(self.cipher, Cipher::Open(_)) && self.expected.is_none()
    }

    /// Has the kernel give up on a machine that acknowledges nothing for this long, even if idle.
    pub fn expect_life_within(&self, patience: Duration) -> io::Result<()> {
        let pause = (patience / 3).clamp(Duration::from_secs(1), Duration::from_secs(600));
        sockopt::set_socket_keepalive(self, true)?;
        sockopt::set_tcp_keepidle(self, pause)?;
        sockopt::set_tcp_keepintvl(self, pause)?;
        let milliseconds = patience.as_millis().min(i32::MAX as u128) as u32;
        Ok(sockopt::set_tcp_user_timeout(self, milliseconds)?)
    }

    /// Queues a message.
    pub fn send(&mut self, message: &impl Serialize) {
        queue(message, &mut self.plain_out);
    }

    /// How many bytes wait for the socket.
    pub fn backlog_bytes(&self) -> usize {
        self.sealed_out.len() + if self.is_proved() { self.plain_out.len() } else { 0 }
    }

    /// How many bytes it keeps, of both directions.
    pub(crate) fn held_bytes(&self) -> usize {
        self.sealed_in.len() + self.plain_in.len() + self.sealed_out.len() + self.plain_out.len()
    }

    /// Writes as much as the socket takes now.
    pub fn flush(&mut self) -> Result<(), Error> {
        if let (Cipher::Open(cipher), None) = (&mut self.cipher, self.expected) {
            for plain in std::mem::take(&mut self.plain_out).chunks(MAX_RECORD_BYTES - CHECK_BYTES)
            {
                let record = add_record(&mut self.sealed_out, plain.len() + CHECK_BYTES);
                cipher.write_message(plain, record).or(Err(Error::Damaged))?;
            }
        }
        if !self.sealed_out.is_empty() {
            let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
            match net::send(&self.socket, &self.sealed_out, flags) {
                Ok(count) => discard(&mut self.sealed_out, count),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(errno) => return Err(self.explain(errno)),
            }
        }
        Ok(())
    }

    /// Reads some of what has arrived. Once, it gives the pass that a caller has just proved.
    pub fn fill(&mut self) -> Result<Option<Vec<u8>>, Error> {
        // Each page of stack costs a short command a fault, so only bulk gets many.
        let outcome = match self.sealed_in.is_empty() {
            true => self.read::<FIRST_READ_BYTES>(),
            false => self.read::<{ 2 * MAX_RECORD_BYTES }>(),
        };
        match outcome {
            Ok(0) => return Err(self.explain(Errno::PIPE)),
            Ok(_) => {}
            Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
            Err(errno) => return Err(self.explain(errno)),
        }
        discard(&mut self.plain_in, std::mem::take(&mut self.consumed_bytes));
        let mut sealed = std::mem::take(&mut self.sealed_in);
        let mut rest = &sealed[..];
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = u16::from_be_bytes(*length).into();
            if length != HANDSHAKE_BYTES && !matches!(self.cipher, Cipher::Open(_)) {
                return Err(Error::Stranger);
            }
            let Some((record, after)) = after.split_at_checked(length) else { break };
            self.open(record)?;
            rest = after;
        }
        let opened_bytes = sealed.len() - rest.len();
        discard(&mut sealed, opened_bytes);
        self.sealed_in = sealed;
        self.take_pass()
    }

    #[inline(never)]
    fn read<const ROOM: usize>(&mut self) -> Result<usize, Errno> {
        let mut space = [MaybeUninit::uninit(); ROOM];
        let ((bytes, _), count) = net::recv(&self.socket, &mut space, RecvFlags::DONTWAIT)?;
        self.sealed_in.extend_from_slice(bytes);
        Ok(count)
    }

    /// The JSON of the next message that has arrived whole.
    pub fn receive(&mut self) -> Result<Option<&[u8]>, Error> {
        let unread = &self.plain_in[self.consumed_bytes..];
        let Some((length, after)) = unread.split_first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        if length > self.max_message_bytes {
            return Err(Error::Damaged);
        }
        let message = after.get(..length);
        self.consumed_bytes += message.map_or(0, |it| size_of::<u32>() + it.len());
        Ok(message)
    }

    /// Frees the memory of the messages that have been received.
    pub(crate) fn tidy(&mut self) {
        discard(&mut self.plain_in, std::mem::take(&mut self.consumed_bytes));
    }

    fn take_pass(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let Some(expected) = self.expected else { return Ok(None) };
        let Some(pass) = self.receive()?.map(<[u8]>::to_vec) else { return Ok(None) };
        if Tag::of(&pass) != expected {
            return Err(Error::Stranger);
        }
        (self.expected, self.max_message_bytes) = (None, MAX_REQUEST_BYTES);
        Ok(Some(pass))
    }

    fn open(&mut self, record: &[u8]) -> Result<(), Error> {
        self.cipher = match std::mem::replace(&mut self.cipher, Cipher::Broken) {
            Cipher::Shaking(mut handshake) => {
                handshake.read_message(record, &mut []).or(Err(Error::Stranger))?;
                if !handshake.is_initiator() {
                    write_handshake(&mut handshake, &mut self.sealed_out)?;
                }
                Cipher::Open(handshake.into_transport_mode().or(Err(Error::Stranger))?)
            }
            Cipher::Open(mut cipher) => {
                let start = self.plain_in.len();
                self.plain_in.resize(start + record.len(), 0);
                let opened = cipher.read_message(record, &mut self.plain_in[start..]);
                self.plain_in.truncate(start + opened.as_ref().map_or(0, |&count| count));
                opened.or(Err(Error::Damaged))?;
                Cipher::Open(cipher)
            }
            Cipher::Broken => return Err(Error::Damaged),
        };
        Ok(())
    }

    /// Whoever cannot follow a handshake hangs up without a word.
    fn explain(&self, errno: Errno) -> Error {
        match errno {
            Errno::PIPE | Errno::CONNRESET if self.is_proved() => Error::Closed,
            Errno::PIPE | Errno::CONNRESET => Error::Stranger,
            Errno::TIMEDOUT => Error::Silent,
            _ => errno.into(),
        }
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// The prologue binds the door and the callee's name, so a call cannot be led to another of the pool.
fn handshake(knock: Knock, callee: &str, secret: &Key, is_caller: bool) -> HandshakeState {
    let prologue = [&knock.encode(), callee.as_bytes()].concat();
    let build = || {
        let builder =
            snow::Builder::new(PROTOCOL.parse()?).prologue(&prologue)?.psk(0, &secret.0)?;
        if is_caller { builder.build_initiator() } else { builder.build_responder() }
    };
    build().expect("the protocol's parts are compiled in")
}

fn write_handshake(handshake: &mut HandshakeState, sealed: &mut Vec<u8>) -> Result<(), Error> {
    // The library wants room for a check on the key too, which this pattern does not send.
    let mut message = [0; 2 * HANDSHAKE_BYTES];
    let length = handshake.write_message(&[], &mut message).or(Err(Error::Stranger))?;
    add_record(sealed, length).copy_from_slice(&message[..length]);
    Ok(())
}

fn add_record(sealed: &mut Vec<u8>, length: usize) -> &mut [u8] {
    sealed.extend((length as u16).to_be_bytes());
    let start = sealed.len();
    sealed.resize(start + length, 0);
    &mut sealed[start..]
}

pub(crate) fn queue(message: &impl Serialize, plain: &mut Vec<u8>) {
    frame(&serde_json::to_vec(message).expect("a message is plain data"), plain);
}

fn frame(body: &[u8], plain: &mut Vec<u8>) {
    plain.extend((body.len() as u32).to_be_bytes());
    plain.extend(body);
}

/// An idle link holds no buffer, since a manager has thousands.
pub(crate) fn discard(buffer: &mut Vec<u8>, count: usize) {
    match count == buffer.len() {
        true => *buffer = Vec::new(),
        false => drop(buffer.drain(..count)),
    }
}
