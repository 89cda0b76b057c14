//! One question to one server, over TCP: a part is too long for a plain datagram, and every server
//! must take TCP (RFC 7766).

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, RCODE, TYPE};

/// Each question has a connection to itself, so its id has nothing to tell apart.
const ID: u16 = 1;

/// What a server did in place of answering. It follows the server's name in a sentence.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("is silent: does a firewall stop TCP to it?")]
    Silent,
    #[error("cannot be reached over TCP ({0})")]
    Unreachable(io::Error),
    #[error("closed the connection without an answer")]
    Closed,
    #[error("refused the question: it may not serve this domain, or this machine")]
    Refused,
    #[error("failed to find the answer (SERVFAIL): check the zone's own servers")]
    Unresolved,
    #[error("answered with the error {0:?}")]
    Code(RCODE),
    #[error("sent something that is not a whole answer")]
    Garbled,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::TimedOut | ErrorKind::WouldBlock => Failure::Silent,
            ErrorKind::ConnectionReset => Failure::Closed,
            _ => Failure::Unreachable(error),
        }
    }
}

/// A request for a name's TXT records, with its length in front.
pub struct Question(Vec<u8>);

impl Question {
    pub fn new(name: &str) -> Option<Question> {
        let name = Name::new(name).ok()?;
        let mut packet = Packet::new_query(ID);
        packet.set_flags(PacketFlag::RECURSION_DESIRED);
        let question = simple_dns::Question::new(name, TYPE::TXT.into(), CLASS::IN.into(), false);
        packet.questions.push(question);
        let bytes = packet.build_bytes_vec().ok()?;
        Some(Question([&u16::try_from(bytes.len()).ok()?.to_be_bytes()[..], &bytes].concat()))
    }

    /// The records, or none if the name does not exist.
    pub fn ask(&self, server: SocketAddr, time: Duration) -> Result<Option<Vec<Vec<u8>>>, Failure> {
        let deadline = Instant::now() + time;
        let mut stream = TcpStream::connect_timeout(&server, time)?;
        stream.write_all(&self.0)?;
        let length = receive(&mut stream, 2, deadline)?;
        let length = u16::from_be_bytes([length[0], length[1]]);
        records(&receive(&mut stream, length.into(), deadline)?)
    }
}

/// Unlike `read_exact`, this is not kept waiting by a server that sends a byte now and then.
fn receive(stream: &mut TcpStream, length: usize, deadline: Instant) -> Result<Vec<u8>, Failure> {
    let mut bytes = vec![0; length];
    let mut filled = 0;
    while filled < length {
        let left = deadline.checked_duration_since(Instant::now()).filter(|it| !it.is_zero());
        stream.set_read_timeout(Some(left.ok_or(Failure::Silent)?))?;
        match stream.read(&mut bytes[filled..]) {
            Ok(0) => return Err(Failure::Closed),
            Ok(count) => filled += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(bytes)
}

fn records(answer: &[u8]) -> Result<Option<Vec<Vec<u8>>>, Failure> {
    let packet = Packet::parse(answer).map_err(|_| Failure::Garbled)?;
    let is_whole =
        packet.has_flags(PacketFlag::RESPONSE) && !packet.has_flags(PacketFlag::TRUNCATION);
    match packet.rcode() {
        _ if packet.id() != ID || !is_whole => return Err(Failure::Garbled),
        RCODE::NoError => {}
        RCODE::NameError => return Ok(None),
        RCODE::Refused => return Err(Failure::Refused),
        RCODE::ServerFailure => return Err(Failure::Unresolved),
        other => return Err(Failure::Code(other)),
    }
    // The records' own names are not compared: after an alias they differ from the question's.
    let texts = packet.answers.into_iter().filter_map(|record| match record.rdata {
        RData::TXT(strings) => Some(String::try_from(strings)),
        _ => None,
    });
    let bytes = texts.map(|text| text.map_or_else(|raw| raw.into_bytes(), String::into_bytes));
    Ok(Some(bytes.collect()))
}
