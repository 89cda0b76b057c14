//! A desk inside a node daemon, on a thread of its own and behind the node's port.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::thread::JoinHandle;

use muster_seal::{Key, Knock};
use rustix::event::{PollFd, PollFlags};

use crate::counter::Counter;
use crate::{Daemon, Error, Home, log};

enum Mail {
    Caller(OwnedFd, Knock),
    Definition(String),
}

/// Dropping it ends the desk.
pub struct LoadServer {
    mailbox: Option<(Sender<Mail>, UnixStream)>,
    thread: Option<JoinHandle<()>>,
}

impl LoadServer {
    pub fn start(home: &Home, name: &str, key: Key) -> Result<LoadServer, Error> {
        crate::allow_many_sockets();
        let counter = Counter::open(name, key.clone(), &home.store_file(Daemon::Node), None)?;
        let ((sender, mail), (button, bell)) = (channel(), UnixStream::pair()?);
        button.set_nonblocking(true).and(bell.set_nonblocking(true))?;
        let name = name.to_owned();
        let thread =
            std::thread::Builder::new().spawn(move || serve(counter, &name, &key, &mail, bell))?;
        Ok(LoadServer { mailbox: Some((sender, button)), thread: Some(thread) })
    }

    /// It ends on a definition that it cannot read.
    pub fn is_running(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    pub fn hand_over(&self, socket: OwnedFd, knock: Knock) {
        self.post(Mail::Caller(socket, knock));
    }

    pub fn define(&self, definition: String) {
        self.post(Mail::Definition(definition));
    }

    fn post(&self, mail: Mail) {
        if let Some((sender, button)) = &self.mailbox {
            // A bell that takes no more is ringing already.
            let _ = (sender.send(mail), (&*button).write(&[0]));
        }
    }
}

impl Drop for LoadServer {
    fn drop(&mut self) {
        self.mailbox = None;
        self.thread.take().map(JoinHandle::join);
    }
}

fn serve(mut counter: Counter, name: &str, key: &Key, mail: &Receiver<Mail>, mut bell: UnixStream) {
    loop {
        match mail.try_recv() {
            Ok(Mail::Caller(socket, knock)) => {
                counter.board.adopt(socket, knock, name, &key.secret_for(knock.tag));
                // The caller says no more until it has the answer, so nothing would end the next wait.
                counter.board.flush();
            }
            // With rules that it cannot read, it would let in whom the manager would not.
            Ok(Mail::Definition(text)) => match counter.desk.handle_definition(text) {
                Ok(()) => {}
                Err(error) => return log(format!("cannot be a load server: {error}")),
            },
            Err(TryRecvError::Empty) => {
                counter.turn(vec![PollFd::new(&bell, PollFlags::IN)]);
                let _ = bell.read(&mut [0; 4096]);
            }
            Err(TryRecvError::Disconnected) => return counter.close().unwrap_or_else(log),
        }
    }
}
