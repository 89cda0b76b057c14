//! HTTP on loopback, for one user.
//!
//! Every path starts with a token that is new for each server. It is in no cookie, since a browser would send that
//! to any other user's port too, and the pages give no referrer. So another user cannot call, and nor can another page.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use constant_time_eq::constant_time_eq;

use crate::{Answer, Refusal, Request, Response};

const MAX_CALLERS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 100;
const MAX_BODY_BYTES: usize = 4 << 20;
/// For a caller that has yet to show the token, and for one that has.
const STRANGERS_TIME: Duration = Duration::from_secs(5);
const FRIENDS_TIME: Duration = Duration::from_secs(120);

const COMMON_HEADERS: &str = "Cache-Control: no-store\r\n\
    Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
    Cross-Origin-Opener-Policy: same-origin\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    Referrer-Policy: no-referrer\r\n\
    X-Content-Type-Options: nosniff\r\n";

/// A port on loopback, and its token.
pub struct Server {
    listener: TcpListener,
    /// A slash, the token and a slash.
    root: String,
}

type Routes<'a> = &'a (dyn Fn(Request) -> Answer + Sync);

impl Server {
    /// With a `port` of 0, the system picks one.
    pub fn bind(port: u16) -> io::Result<Server> {
        let mut secret = [0; 16];
        rustix::rand::getrandom(&mut secret, rustix::rand::GetRandomFlags::empty())?;
        let root = format!("/{:032x}/", u128::from_ne_bytes(secret));
        Ok(Server { listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, root })
    }

    /// The one that it has.
    pub fn port(&self) -> io::Result<u16> {
        Ok(self.listener.local_addr()?.port())
    }

    /// That of the first page, token and all.
    pub fn address(&self) -> io::Result<String> {
        Ok(format!("http://{}{}", self.listener.local_addr()?, self.root))
    }

    /// Answers for ever, with a thread for each connection.
    pub fn serve(&self, routes: Routes) -> ! {
        let caller_count = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            loop {
                let has_room = caller_count.load(Relaxed) < MAX_CALLERS;
                let Some((socket, _)) = has_room.then(|| self.listener.accept().ok()).flatten()
                else {
                    std::thread::sleep(Duration::from_millis(20));
                    continue;
                };
                let caller_count = &caller_count;
                let converse = move || {
                    caller_count.fetch_add(1, Relaxed);
                    let _ = self.converse(&socket, routes);
                    caller_count.fetch_sub(1, Relaxed);
                };
                let _ = std::thread::Builder::new().spawn_scoped(scope, converse);
            }
        })
    }

    fn converse(&self, mut socket: &TcpStream, routes: Routes) -> io::Result<()> {
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(FRIENDS_TIME))?;
        let (mut reader, mut patience) = (BufReader::new(socket), STRANGERS_TIME);
        loop {
            let head = read_head(&mut reader, Instant::now() + patience)?;
            let (answer, goes_on) = match self.admit(&head) {
                Ok((request, length)) => {
                    let mut body = vec![0; length];
                    reader.read_exact(&mut body)?;
                    let answer = catch_unwind(AssertUnwindSafe(|| {
                        routes(Request { body: &body, ..request })
                    }));
                    (
                        answer.unwrap_or_else(|_| {
                            Err(Refusal(500, "muster has failed; see its terminal".into()))
                        }),
                        true,
                    )
                }
                Err(refusal) => (Err(refusal), false),
            };
            let Response { status, content_type, body } = answer.unwrap_or_else(Response::from);
            let closing = if goes_on { "" } else { "Connection: close\r\n" };
            let head = format!(
                "HTTP/1.1 {status} \r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n{COMMON_HEADERS}{closing}\r\n",
                body.len()
            );
            socket.write_all(&[head.as_bytes(), &body].concat())?;
            if !goes_on {
                return Ok(());
            }
            patience = FRIENDS_TIME;
        }
    }

    /// The request, and the length of its body.
    fn admit<'a>(&self, head: &'a [u8]) -> Result<(Request<'a>, usize), Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).map_err(Refusal::bad)?;
        let forbidden = |reason: &str| Refusal(403, reason.to_owned());
        let target = parsed.path.and_then(|it| it.split_at_checked(self.root.len()));
        let target =
            target.filter(|(root, _)| constant_time_eq(root.as_bytes(), self.root.as_bytes()));
        let (_, target) =
            target.ok_or_else(|| forbidden("open the whole address that muster has printed"))?;

        let header = |name: &str| {
            let found = parsed.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name))?;
            Some(str::from_utf8(found.value).unwrap_or_default())
        };
        // The port may differ, through `ssh -L`.
        let host = header("Host").unwrap_or_default();
        let name =
            host.trim_end_matches(|it: char| it.is_ascii_digit()).strip_suffix(':').unwrap_or(host);
        if !["127.0.0.1", "localhost", "[::1]"].iter().any(|it| it.eq_ignore_ascii_case(name)) {
            return Err(forbidden("call it as 127.0.0.1 or localhost"));
        }
        // A page that gives no referrer may call its own origin `null`. No other could send JSON unasked.
        if header("Origin")
            .is_some_and(|it| it != "null" && it.strip_prefix("http://") != Some(host))
        {
            return Err(forbidden("another page may not call it"));
        }
        let is_post = match parsed.method {
            Some("GET") => false,
            Some("POST")
                if header("Content-Type").is_some_and(|it| it.starts_with("application/json")) =>
            {
                true
            }
            Some("POST") => return Err(Refusal(415, "send application/json".to_owned())),
            _ => return Err(Refusal(405, "only GET and POST are taken".to_owned())),
        };
        let length = header("Content-Length").map_or(Ok(0), str::parse).map_err(Refusal::bad)?;
        if length > MAX_BODY_BYTES || header("Transfer-Encoding").is_some() {
            return Err(Refusal(
                413,
                format!("send at most {} MiB, with its length", MAX_BODY_BYTES >> 20),
            ));
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Ok((Request { is_post, path, query, body: &[] }, length))
    }
}

/// All up to the first empty line.
fn read_head(reader: &mut BufReader<&TcpStream>, deadline: Instant) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
        // A limit of no time at all is refused, which ends the call.
        reader
            .get_ref()
            .set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        let come = reader.fill_buf()?;
        let count = come.iter().position(|&byte| byte == b'\n').map_or(come.len(), |end| end + 1);
        if count == 0 || head.len() > MAX_HEAD_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        head.extend_from_slice(&come[..count]);
        reader.consume(count);
    }
    Ok(head)
}
