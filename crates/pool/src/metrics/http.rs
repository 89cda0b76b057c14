//! Answers one request of HTTP on each connection. It never waits, and all that it keeps is bounded.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{SendAncillaryBuffer, SendFlags, sendmsg};

/// One more takes the place of the oldest that is not being answered.
const MAX_CALLERS: usize = 64;
const MAX_REQUEST_BYTES: usize = 8192;
const MAX_HEADERS: usize = 64;
/// For the request and the answer together.
const CALL_PATIENCE: Duration = Duration::from_secs(10);
const FAILURE_PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    listener: TcpListener,
    /// A listener that has run out of descriptors stays ready, and would keep the manager spinning.
    accepts_from: Instant,
    /// The oldest is first.
    callers: VecDeque<Caller>,
}

struct Caller {
    socket: TcpStream,
    came_at: Instant,
    request: Vec<u8>,
    reply: Option<Reply>,
}

struct Reply {
    head: String,
    body: Arc<str>,
    sent_bytes: usize,
}

impl Server {
    pub fn open(address: SocketAddr) -> io::Result<Server> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok(Server { listener, accepts_from: Instant::now(), callers: VecDeque::new() })
    }

    /// The listener's is last.
    pub fn interests(&self) -> Vec<PollFd<'_>> {
        let callers = self.callers.iter().map(|caller| {
            let flags = if caller.reply.is_some() { PollFlags::OUT } else { PollFlags::IN };
            PollFd::new(&caller.socket, flags)
        });
        let accepts = self.accepts_from <= Instant::now();
        callers.chain(accepts.then(|| PollFd::new(&self.listener, PollFlags::IN))).collect()
    }

    /// `page_for` gives the page to a bearer token that is right.
    pub fn turn(&mut self, mut page_for: impl FnMut(&str) -> Option<Arc<str>>) {
        let mut interests = self.interests();
        let _ = poll(&mut interests, Some(&Timespec::default()));
        let mut ready =
            Vec::from_iter(interests.iter().map(|it| !it.revents().is_empty())).into_iter();
        self.callers.retain_mut(|caller| {
            let stays = ready.next() != Some(true)
                || caller.advance(&mut page_for).unwrap_or_else(|error| must_wait(&error));
            stays && caller.came_at.elapsed() < CALL_PATIENCE
        });
        if ready.next() == Some(true) {
            self.accept();
        }
    }

    /// It takes few at once, so that each is heard before a flood pushes it out.
    fn accept(&mut self) {
        for _ in 0..MAX_CALLERS / 8 {
            let accepted = self.listener.accept();
            let socket = match accepted.and_then(|(it, _)| it.set_nonblocking(true).map(|()| it)) {
                Ok(socket) => socket,
                Err(error) if must_wait(&error) => return,
                Err(_) => return self.accepts_from = Instant::now() + FAILURE_PAUSE,
            };
            let came_at = Instant::now();
            self.callers.push_back(Caller { socket, came_at, request: Vec::new(), reply: None });
            if self.callers.len() > MAX_CALLERS {
                let oldest = self.callers.iter().position(|caller| caller.reply.is_none());
                self.callers.remove(oldest.expect("the newest has no reply"));
            }
        }
    }
}

fn must_wait(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

impl Caller {
    /// Says whether there is more to do.
    fn advance(&mut self, page_for: impl FnMut(&str) -> Option<Arc<str>>) -> io::Result<bool> {
        if self.reply.is_none() {
            let mut bytes = [0; MAX_REQUEST_BYTES];
            let count = self.socket.read(&mut bytes[self.request.len()..])?;
            if count == 0 {
                return Ok(false);
            }
            self.request.extend(&bytes[self.request.len()..][..count]);
            self.reply = reply_to(&self.request, page_for);
        }
        let Some(Reply { head, body, sent_bytes }) = &mut self.reply else { return Ok(true) };
        let mut rest = &mut [head.as_bytes(), body.as_bytes()].map(IoSlice::new)[..];
        IoSlice::advance_slices(&mut rest, *sent_bytes);
        let mut nothing_else = SendAncillaryBuffer::default();
        *sent_bytes += sendmsg(&self.socket, rest, &mut nothing_else, SendFlags::NOSIGNAL)?;
        Ok(*sent_bytes < head.len() + body.len())
    }
}

/// `None` while the request is not whole.
fn reply_to(bytes: &[u8], page_for: impl FnMut(&str) -> Option<Arc<str>>) -> Option<Reply> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(bytes) {
        Ok(httparse::Status::Complete(_)) => {}
        Ok(httparse::Status::Partial) if bytes.len() < MAX_REQUEST_BYTES => return None,
        _ => return Some(Reply::new("400 Bad Request", "", "expected GET /metrics\n".into())),
    }
    let Some(page) = bearer_token(&request).and_then(page_for) else {
        let advice = "this needs the bearer token that `muster metrics --token` prints\n";
        return Some(Reply::new("401 Unauthorized", "WWW-Authenticate: Bearer\r\n", advice.into()));
    };
    Some(match (request.method, request.path.and_then(|path| path.split('?').next())) {
        (Some("GET"), Some("/metrics")) => Reply::new("200 OK", "", page),
        (Some("GET"), _) => Reply::new("404 Not Found", "", "there is only /metrics\n".into()),
        _ => Reply::new("405 Method Not Allowed", "Allow: GET\r\n", "".into()),
    })
}

fn bearer_token<'a>(request: &httparse::Request<'_, 'a>) -> Option<&'a str> {
    let header = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case("authorization"))?;
    let (scheme, token) = std::str::from_utf8(header.value).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl Reply {
    fn new(status: &str, more_headers: &str, body: Arc<str>) -> Reply {
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
             Content-Length: {}\r\nConnection: close\r\n{more_headers}\r\n",
            body.len()
        );
        Reply { head, body, sent_bytes: 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_large_page_arrives_whole_while_another_caller_reads_nothing() {
        let mut server = Server::open(([127, 0, 0, 1], 0).into()).unwrap();
        let page: Arc<str> = "0123456789abcdef".repeat(1 << 20).into();
        let [_idle, mut reader] = [(); 2].map(|()| {
            let mut socket = TcpStream::connect(server.listener.local_addr().unwrap()).unwrap();
            socket.write_all(b"GET /metrics HTTP/1.1\r\nAuthorization: Bearer x\r\n\r\n").unwrap();
            socket
        });
        let reading = std::thread::spawn(move || io::read_to_string(&mut reader).unwrap());
        while !reading.is_finished() {
            let _ =
                poll(&mut server.interests(), Some(&Timespec { tv_sec: 0, tv_nsec: 1_000_000 }));
            server.turn(|_| Some(Arc::clone(&page)));
        }
        assert!(reading.join().unwrap().split_once("\r\n\r\n").unwrap().1 == &*page);
        assert_eq!(server.callers.len(), 1);
    }
}
