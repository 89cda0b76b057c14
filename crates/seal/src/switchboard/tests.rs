use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::*;
use crate::Door;

const DEADLINE: Duration = Duration::from_secs(20);

/// A party named `a`, which echoes what it is sent.
struct Server {
    board: Switchboard,
    address: SocketAddr,
    key: Key,
    passes: Vec<String>,
    closed_count: usize,
}

impl Server {
    fn new() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let board = Switchboard::new(Some(listener)).unwrap();
        Server { board, address, key: Key::random(), passes: Vec::new(), closed_count: 0 }
    }

    fn turn(&mut self) {
        self.board.wait(Vec::new(), Some(Duration::from_millis(1)));
        for event in self.board.events() {
            match event {
                Event::Knocked(line, knock) => {
                    self.board.admit(line, knock, "a", &self.key.secret_for(knock.tag))
                }
                Event::Proved(_, pass) => self.passes.push(String::from_utf8(pass).unwrap()),
                Event::Heard(line) => {
                    while let Some(message) = self.board.receive::<String>(line) {
                        self.board.send(line, &message.unwrap());
                    }
                }
                Event::Closed(..) => self.closed_count += 1,
                Event::Answered(..) => unreachable!(),
            }
        }
        self.board.flush();
    }

    fn turn_until(&mut self, mut is_done: impl FnMut(&Server) -> bool) {
        let started = Instant::now();
        while !is_done(self) {
            assert!(started.elapsed() < DEADLINE);
            self.turn();
        }
    }

    fn echo(
        &mut self,
        numbers: Vec<Number>,
        pass: Credential,
        text: &str,
    ) -> Result<String, Error> {
        let mut board = Switchboard::new(None).unwrap();
        let line = board.dial(numbers, pass, DEADLINE);
        board.send(line, &text);
        let mut outcome = None;
        self.turn_until(|_| {
            for event in board.events() {
                match event {
                    Event::Heard(_) => outcome = board.receive(line).map(|it| Ok(it.unwrap())),
                    Event::Closed(_, error) => outcome = Some(Err(error)),
                    _ => {}
                }
            }
            board.flush();
            outcome.is_some()
        });
        outcome.unwrap()
    }
}

fn number(address: SocketAddr, callee: &str) -> Number {
    Number { address, door: Door(1), callee: callee.to_owned(), head_start: Duration::ZERO }
}

#[test]
fn a_long_message_goes_there_and_back_past_an_address_that_says_nothing() {
    let (mut server, mute) = (Server::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let numbers = vec![number(mute.local_addr().unwrap(), "a"), number(server.address, "a")];
    let (pass, text) = (server.key.issue(&"alice"), "x".repeat(300_000));
    assert!(server.echo(numbers, pass, &text).unwrap() == text);
    assert_eq!(server.passes, ["\"alice\""]);
}

#[test]
fn another_key_another_callee_or_an_altered_pass_gets_nowhere() {
    let mut server = Server::new();
    let own = server.key.issue(&"alice");
    let altered = Credential { pass: "\"root\"".to_owned(), ..own.clone() };
    for (callee, pass) in [("a", Key::random().issue(&"alice")), ("b", own), ("a", altered)] {
        let outcome = server.echo(vec![number(server.address, callee)], pass, "hello");
        assert!(matches!(outcome, Err(Error::Stranger)), "{outcome:?}");
    }
    assert!(server.passes.is_empty());
}

#[test]
fn a_bearer_cannot_show_a_pass_other_than_the_one_it_knocked_with() {
    let mut server = Server::new();
    let mut link = Link::call(server.address, Door(1), "a", &server.key.issue(&"alice")).unwrap();
    link.plain_out.clear();
    link.send(&"root");
    server.turn_until(|server| {
        let _ = link.flush().and_then(|()| link.fill());
        server.closed_count == 1
    });
    assert!(server.passes.is_empty());
}

#[test]
fn a_recorded_call_shows_nothing_and_proves_nothing_when_replayed() {
    let (mut server, tap) = (Server::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (numbers, address) = (vec![number(tap.local_addr().unwrap(), "a")], server.address);
    let recorder = std::thread::spawn(move || {
        let (mut near, mut far) = (tap.accept().unwrap().0, TcpStream::connect(address).unwrap());
        let (mut from, mut to) = (far.try_clone().unwrap(), near.try_clone().unwrap());
        std::thread::spawn(move || io::copy(&mut from, &mut to));
        let (mut recording, mut space) = (Vec::new(), [0; 1024]);
        while let Ok(count @ 1..) = near.read(&mut space) {
            far.write_all(&space[..count]).unwrap();
            recording.extend_from_slice(&space[..count]);
        }
        recording
    });
    assert_eq!(server.echo(numbers, server.key.issue(&"alice"), "hello").unwrap(), "hello");
    let recording = recorder.join().unwrap();
    assert!(!recording.windows(5).any(|part| part == b"alice" || part == b"hello"));

    let mut replay = TcpStream::connect(address).unwrap();
    replay.write_all(&recording).unwrap();
    server.turn_until(|server| server.closed_count == 1);
    assert_eq!(server.passes.len(), 1);
}

#[test]
fn garbage_is_cut_off_and_the_next_caller_is_served() {
    let mut server = Server::new();
    let after_magic = [&b"muster\x00\x01"[..], &[7; 200]].concat();
    let _strangers = [&[0xff; 64][..], &after_magic].map(|bytes| {
        let mut stream = TcpStream::connect(server.address).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    });
    server.turn_until(|server| server.closed_count == 2);
    let (numbers, pass) = (vec![number(server.address, "a")], server.key.issue(&"alice"));
    assert_eq!(server.echo(numbers, pass, "hello").unwrap(), "hello");
}

#[test]
fn callers_who_leave_messages_half_sent_cannot_fill_the_memory_together() {
    let mut server = Server::new();
    server.board.max_laden_bytes = 3 * LIGHT_BYTES;
    let mut links = [(); 3].map(|()| {
        let pass = server.key.issue(&"bob");
        let mut link = Link::call(server.address, Door(1), "a", &pass).unwrap();
        link.send(&"x".repeat(2 * LIGHT_BYTES));
        link.plain_out.pop();
        link
    });
    server.turn_until(|server| {
        links.iter_mut().for_each(|link| drop(link.flush().and_then(|()| link.fill())));
        server.closed_count == 2
    });
    let (numbers, pass) = (vec![number(server.address, "a")], server.key.issue(&"alice"));
    assert_eq!(server.echo(numbers, pass, "hello").unwrap(), "hello");
}
