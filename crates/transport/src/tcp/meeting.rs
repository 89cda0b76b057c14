//! A connection on its way through the handshake.

use super::handshake::{ANSWER_BYTES, CALL_BYTES, CHOSEN, Call};
use super::link::LinkId;
use super::system;
use crate::secret::{Secret, random_bytes};
use rustix::event::{PollFd, PollFlags};
use rustix::net::{SendFlags, send};
use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// Who this rank is to those who call it.
pub struct Identity {
    pub name: u64,
    pub rank: u32,
    pub secret: Secret,
}

pub struct Meeting {
    pub socket: TcpStream,
    /// Whom this rank called, and where, unless the call came in.
    pub dialled: Option<(LinkId, SocketAddr)>,
    stage: Stage,
    heard: Vec<u8>,
}

enum Stage {
    Connecting(Call, Secret),
    AwaitingAnswer(Call, Secret),
    AwaitingCall { since: Duration },
    AwaitingChoice(LinkId),
}

pub enum Progress {
    None,
    /// Something has accepted this rank's call.
    Accepted,
    /// The other end is this peer, and this rank decides whether the connection is kept.
    Proven(LinkId),
    /// The other end is this peer, which has decided to keep the connection.
    Chosen(LinkId),
}

impl Meeting {
    pub fn call(caller: u64, link: LinkId, secret: Secret, place: SocketAddr) -> io::Result<Self> {
        let LinkId { name: callee, round } = link;
        let stage = Stage::Connecting(
            Call { caller, callee, round, place, nonce: random_bytes()? },
            secret,
        );
        let socket = system::connect(place)?;
        Ok(Self { socket, dialled: Some((link, place)), stage, heard: Vec::new() })
    }

    pub fn answer(socket: TcpStream, now: Duration) -> Self {
        Self { socket, dialled: None, stage: Stage::AwaitingCall { since: now }, heard: Vec::new() }
    }

    /// When the call came in, if its maker has yet to prove itself.
    pub fn stranger_since(&self) -> Option<Duration> {
        match self.stage {
            Stage::AwaitingCall { since } => Some(since),
            _ => None,
        }
    }

    pub fn interest(&self) -> PollFd<'_> {
        let is_connecting = matches!(self.stage, Stage::Connecting(..));
        PollFd::new(&self.socket, if is_connecting { PollFlags::OUT } else { PollFlags::IN })
    }

    /// Takes the step that the socket has become ready for.
    pub fn advance(&mut self, identity: &Identity) -> io::Result<Progress> {
        let wrong_party = || io::Error::other("something else answers there");
        let expected = match self.stage {
            Stage::Connecting(..) => 0,
            Stage::AwaitingAnswer(..) => ANSWER_BYTES,
            Stage::AwaitingCall { .. } => CALL_BYTES,
            Stage::AwaitingChoice(_) => CHOSEN.len(),
        };
        let Some(heard) = self.hear(expected)? else { return Ok(Progress::None) };
        let peer = match self.stage {
            Stage::Connecting(call, secret) => {
                self.socket.take_error()?.map_or(Ok(()), Err)?;
                self.say(&call.encode(&secret))?;
                self.stage = Stage::AwaitingAnswer(call, secret);
                return Ok(Progress::Accepted);
            }
            Stage::AwaitingAnswer(call, secret) if call.is_answered_by(&heard, &secret) => {
                LinkId { name: call.callee, round: call.round }
            }
            Stage::AwaitingCall { .. } => {
                let place = self.socket.local_addr()?;
                let call = Call::verify(&heard, &identity.secret, identity.name, place)
                    .ok_or_else(wrong_party)?;
                self.say(&call.answer(&identity.secret))?;
                LinkId { name: call.caller, round: call.round }
            }
            Stage::AwaitingChoice(peer) if heard == CHOSEN => return Ok(Progress::Chosen(peer)),
            _ => return Err(wrong_party()),
        };
        self.stage = Stage::AwaitingChoice(peer);
        Ok(if identity.name < peer.name { Progress::Proven(peer) } else { Progress::None })
    }

    /// Tells the other end that this connection is the one to keep.
    pub fn choose(&self) -> io::Result<()> {
        self.say(&CHOSEN)
    }

    /// Reads no further than `length` bytes, since frames may follow, and returns them once all are there.
    fn hear(&mut self, length: usize) -> io::Result<Option<Vec<u8>>> {
        let lacking = (length - self.heard.len()) as u64;
        match (&self.socket).take(lacking).read_to_end(&mut self.heard) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
            Ok(_) if self.heard.len() < length => Err(io::Error::other("it hung up")),
            Ok(_) => Ok(Some(std::mem::take(&mut self.heard))),
        }
    }

    /// A fresh connection always has room for these few bytes.
    fn say(&self, bytes: &[u8]) -> io::Result<()> {
        Ok(send(&self.socket, bytes, SendFlags::NOSIGNAL).map(drop)?)
    }
}
