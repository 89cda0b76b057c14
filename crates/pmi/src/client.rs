//! The rank's side of the conversation.

mod dynamic;
mod helper;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::str::FromStr;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{SendFlags, send, sockopt};

use crate::JOB_NAME_PREFIX;
use crate::line::{Line, MAX_LINE_BYTES, escape};

/// Why a conversation with the launcher failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The launcher's variables are incomplete.
    #[error("PMI_FD is set, but {0} is missing or wrong; unset PMI_FD to run as a job of one rank")]
    Variable(&'static str),
    /// Something between the launcher and this program closed the socket.
    #[error(
        "descriptor {0}, which PMI_FD names, is not the launcher's socket; a wrapper must leave \
         it open (in Python, pass close_fds=False), or unset PMI_FD to run a job of one rank"
    )]
    Descriptor(RawFd),
    /// The launcher has gone.
    #[error("the connection to the launcher was lost: {0}")]
    Lost(#[from] io::Error),
    /// The launcher refused a request, or answered something else.
    #[error("the launcher answered {request:?} with {reply:?}")]
    Refused {
        /// What was asked.
        request: String,
        /// What came back.
        reply: String,
    },
    /// A job could not be spawned, or a name published or withdrawn. The conversation goes on.
    #[error("{0}")]
    Denied(String),
    /// A key or a value that the protocol cannot carry.
    #[error("{text:?} cannot be stored: PMI takes 1 to {limit_bytes} printable bytes, no blanks")]
    Unfit {
        /// The key or value.
        text: String,
        /// The launcher's limit on its length.
        limit_bytes: usize,
    },
}

/// A rank's connection to its launcher.
#[derive(Debug)]
pub struct Client {
    socket: BufReader<UnixStream>,
    rank: u32,
    size: u32,
    job_name: String,
    max_key_bytes: usize,
    max_value_bytes: usize,
    is_spawned: bool,
    /// The launcher, if this process has started it.
    helper: Option<Child>,
}

impl Client {
    /// Connects to the launcher that started this process, or returns `None` if none did.
    ///
    /// The connection is this process's alone: `PMI_FD` leaves the environment and the socket
    /// closes on `exec`, so an MPI program that this one starts is a job of its own. Like
    /// `MPI_Init` in other libraries, it must not run while another thread uses the environment.
    pub fn from_environment() -> Result<Option<Client>, Error> {
        if std::env::var_os("PMI_FD").is_none() {
            return Ok(None);
        }
        let descriptor =
            variable::<u32>("PMI_FD")?.try_into().or(Err(Error::Variable("PMI_FD")))?;
        let (rank, size) = (variable("PMI_RANK")?, variable("PMI_SIZE")?);
        if rank >= size {
            return Err(Error::Variable("PMI_RANK"));
        }
        let client = Client::connect(claim_socket(descriptor)?, rank, size)?;
        Ok(Some(Client { is_spawned: dynamic::is_marked_as_spawned(), ..client }))
    }

    /// The size of the job that [`Self::from_environment`] would join, found without connecting.
    pub fn announced_size() -> Option<u32> {
        std::env::var_os("PMI_FD").and_then(|_| variable("PMI_SIZE").ok())
    }

    /// Shakes hands over a socket whose other end is a launcher's.
    pub fn connect(socket: UnixStream, rank: u32, size: u32) -> Result<Client, Error> {
        let mut client = Client {
            socket: BufReader::with_capacity(2048, socket),
            rank,
            size,
            job_name: String::new(),
            max_key_bytes: 0,
            max_value_bytes: 0,
            is_spawned: false,
            helper: None,
        };
        client.ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init")?.success()?;
        let limits = client.ask("cmd=get_maxes", "maxes")?;
        // The limits count a C string's terminator.
        client.max_key_bytes = limits.parse::<usize>("keylen_max")?.saturating_sub(1);
        client.max_value_bytes = limits.parse::<usize>("vallen_max")?.saturating_sub(1);
        client.job_name = client.ask("cmd=get_my_kvsname", "my_kvsname")?.parse("kvsname")?;
        Ok(client)
    }

    /// This process's rank in the job.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// How many ranks the job has.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// A name that all ranks of the job share. It is no secret.
    pub fn job_name(&self) -> &str {
        &self.job_name
    }

    /// Which program of `mpiexec a : b` this is, if the launcher says.
    pub fn app_number(&mut self) -> Result<Option<u32>, Error> {
        let number: i64 = self.ask("cmd=get_appnum", "appnum")?.parse("appnum")?;
        Ok(number.try_into().ok())
    }

    /// How many ranks the job could usefully have, if the launcher says.
    pub fn universe_size(&mut self) -> Result<Option<u32>, Error> {
        let size: i64 = self.ask("cmd=get_universe_size", "universe_size")?.parse("size")?;
        Ok(size.try_into().ok().filter(|&size| size > 0))
    }

    /// Stores a value, which every rank can read after the next [`barrier`](Self::barrier).
    pub fn put(&mut self, key: &str, value: &str) -> Result<(), Error> {
        check_fit(key, self.max_key_bytes)?;
        check_fit(value, self.max_value_bytes)?;
        let request = format!("cmd=put kvsname={} key={key} value={value}", self.job_name);
        self.ask(&request, "put_result")?.success()
    }

    /// Reads a value, without waiting for one that is absent.
    pub fn get(&mut self, key: &str) -> Result<Option<String>, Error> {
        check_fit(key, self.max_key_bytes)?;
        let request = format!("cmd=get kvsname={} key={key}", self.job_name);
        let answer = self.ask(&request, "get_result")?;
        answer.succeeded().then(|| answer.parse("value")).transpose()
    }

    /// Waits until every rank of the job has called this.
    pub fn barrier(&mut self) -> Result<(), Error> {
        self.ask("cmd=barrier_in", "barrier_out")?.success()
    }

    /// Tells the launcher that no other rank needs this one any more.
    pub fn finalize(mut self) -> Result<(), Error> {
        self.ask("cmd=finalize", "finalize_ack")?.success()?;
        if let Some(mut helper) = self.helper {
            // Closing would not do, since the caller may still watch a copy of the descriptor.
            self.socket.get_ref().shutdown(std::net::Shutdown::Both)?;
            // It fails if the program has collected the helper itself.
            if helper.wait().is_ok_and(|status| !status.success()) {
                return Err(Error::Denied("a process that this one spawned has failed".to_owned()));
            }
        }
        Ok(())
    }

    /// Asks the launcher to end the job with `code`; the caller should then exit.
    ///
    /// muster's launcher shows `message` in its report. Others may not, so it goes to stderr.
    pub fn abort(&mut self, code: i32, message: &str) {
        let request = format!("cmd=abort exitcode={code}");
        if self.is_ours() && self.send(&format!("{request} reason={}", escape(message))).is_ok() {
            return;
        }
        // The process is about to exit with `code`, which is all that is left to say if these fail.
        if !message.is_empty() {
            let _ = io::stderr().write_all(format!("rank {}: {message}\n", self.rank).as_bytes());
        }
        let _ = self.send(&request);
    }

    /// Whether the launcher is muster's own.
    pub fn is_ours(&self) -> bool {
        self.job_name.starts_with(JOB_NAME_PREFIX)
    }

    fn send(&self, request: &str) -> io::Result<()> {
        self.send_bytes(format!("{request}\n").as_bytes())
    }

    fn send_bytes(&self, mut rest: &[u8]) -> io::Result<()> {
        while !rest.is_empty() {
            rest = &rest[retry_on_intr(|| send(self.as_fd(), rest, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    fn ask<'a>(&mut self, request: &'a str, expected: &str) -> Result<Answer<'a>, Error> {
        self.send(request)?;
        self.receive(request, expected)
    }

    fn receive<'a>(&mut self, request: &'a str, expected: &str) -> Result<Answer<'a>, Error> {
        let mut reply = String::new();
        (&mut self.socket).take(MAX_LINE_BYTES as u64).read_line(&mut reply)?;
        if reply.pop() != Some('\n') {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let answer = Answer { request, reply };
        if answer.field("cmd") == Some(expected) { Ok(answer) } else { Err(answer.refusal()) }
    }
}

impl AsFd for Client {
    /// The socket. It becomes readable between requests only when the launcher has gone.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.get_ref().as_fd()
    }
}

struct Answer<'a> {
    request: &'a str,
    reply: String,
}

impl Answer<'_> {
    fn field(&self, name: &str) -> Option<&str> {
        Line(&self.reply).field(name)
    }

    fn parse<T: FromStr>(&self, name: &str) -> Result<T, Error> {
        self.field(name).and_then(|text| text.parse().ok()).ok_or_else(|| self.refusal())
    }

    fn succeeded(&self) -> bool {
        self.field("rc").is_none_or(|code| code == "0")
    }

    fn success(&self) -> Result<(), Error> {
        if self.succeeded() { Ok(()) } else { Err(self.refusal()) }
    }

    fn refusal(&self) -> Error {
        Error::Refused { request: self.request.to_owned(), reply: self.reply.clone() }
    }
}

fn variable<T: FromStr>(name: &'static str) -> Result<T, Error> {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).ok_or(Error::Variable(name))
}

fn check_fit(text: &str, limit_bytes: usize) -> Result<(), Error> {
    if (1..=limit_bytes).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::Unfit { text: text.to_owned(), limit_bytes })
}

fn claim_socket(descriptor: RawFd) -> Result<UnixStream, Error> {
    // SAFETY: the number is not negative, and these calls merely fail if it is not an open socket.
    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
    sockopt::socket_type(borrowed)
        .and_then(|_| fcntl_setfd(borrowed, FdFlags::CLOEXEC))
        .or(Err(Error::Descriptor(descriptor)))?;
    // SAFETY: `from_environment` tells its caller to keep other threads off the environment.
    unsafe { std::env::remove_var("PMI_FD") };
    // SAFETY: the launcher opened it for this client, and with the variable gone no other claims it.
    Ok(unsafe { UnixStream::from_raw_fd(descriptor) })
}
