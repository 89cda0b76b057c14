//! Takes the calls on the offer's socket, and joins those of ranks to the library's port.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

/// How many callers beyond the ranks may stay silent before the oldest is hung up on.
const SPARE_CALLERS: usize = 256;

/// A client opens with one short write, which names its job.
const GREETING_BYTES: usize = 1024;

const RELAY_STACK_BYTES: usize = 128 * 1024;

pub struct Entrance {
    listener: TcpListener,
    namespace: String,
    silent: VecDeque<TcpStream>,
    max_silent: usize,
}

impl Entrance {
    pub fn new(listener: TcpListener, namespace: &str, rank_count: usize) -> Entrance {
        let (namespace, max_silent) = (namespace.to_owned(), rank_count + SPARE_CALLERS);
        Entrance { listener, namespace, silent: VecDeque::new(), max_silent }
    }

    /// Waits for a caller who knows the job's name. What it sent is left unread.
    pub fn next_rank(&mut self) -> io::Result<TcpStream> {
        loop {
            let mut interests: Vec<_> =
                self.silent.iter().map(|caller| PollFd::new(caller, PollFlags::IN)).collect();
            interests.push(PollFd::new(&self.listener, PollFlags::IN));
            retry_on_intr(|| poll(&mut interests, None))?;
            let ready = interests.iter().position(|interest| !interest.revents().is_empty());
            match ready.and_then(|position| self.silent.remove(position)) {
                Some(caller) if self.is_rank(&caller) => return Ok(caller),
                Some(_) => {}
                None => {
                    match self.listener.accept() {
                        Ok((caller, _)) => self.silent.push_back(caller),
                        // Silent callers may be holding the last descriptors.
                        Err(error) => drop(self.silent.pop_front().ok_or(error)?),
                    }
                    self.silent.drain(..self.silent.len().saturating_sub(self.max_silent));
                }
            }
        }
    }

    fn is_rank(&self, caller: &TcpStream) -> bool {
        let (mut greeting, name) = ([0; GREETING_BYTES], self.namespace.as_bytes());
        let length = caller.peek(&mut greeting).unwrap_or(0);
        greeting[..length].windows(name.len()).any(|window| window == name)
    }
}

/// Copies bytes both ways between `rank` and the server, on two threads.
pub fn relay(rank: TcpStream, server: SocketAddr) -> io::Result<()> {
    let ends = [rank, TcpStream::connect(server)?].map(Arc::new);
    for (from, to) in [(0, 1), (1, 0)].map(|(from, to)| (ends[from].clone(), ends[to].clone())) {
        to.set_nodelay(true)?;
        std::thread::Builder::new().stack_size(RELAY_STACK_BYTES).spawn(move || {
            // Not `io::copy`, whose splicing would take a pipe for each direction.
            let mut buffer = [0; 16 * 1024];
            while let Ok(length @ 1..) = (&*from).read(&mut buffer)
                && (&*to).write_all(&buffer[..length]).is_ok()
            {}
            let _ = to.shutdown(Shutdown::Both);
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silent_and_garbled_callers_neither_pass_nor_hold_up_a_rank() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let callers = ["", "GET / HTTP/1.0\r\n", "\0\0job-7\0"].map(|greeting| {
            let mut caller = TcpStream::connect(address).unwrap();
            caller.write_all(greeting.as_bytes()).unwrap();
            caller
        });
        let rank = Entrance::new(listener, "job-7", 1).next_rank().unwrap();
        assert_eq!(rank.peer_addr().unwrap(), callers[2].local_addr().unwrap());
    }
}
