//! The talk with `login.sh`, from ssh's start until a relay runs on the host.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;

use muster_wire::Channel;
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio, read, write};

use crate::build_id::OWN_BINARY;

use crate::ssh::MARK;

const PIECE_BYTES: usize = 64 << 10;

/// The script's lines are shorter, so only chatter is cut.
const LONGEST_LINE_BYTES: usize = 8192;

/// What a turn of the login has come to.
#[derive(PartialEq, Eq)]
pub enum Step {
    Nothing,
    /// The script is at work.
    Progress,
    Ready,
    /// The login has ended, after printing this line.
    Closed(String),
    /// The script has given up, as the sentence says.
    Failed(String),
}

pub struct Login {
    reader: OwnedFd,
    writer: OwnedFd,
    unread: Vec<u8>,
    unsent: Vec<u8>,
    /// The last line before the script's first, which may say why there is no shell.
    last_chatter: Option<String>,
    /// The rest of this binary, while the host wants it.
    binary: Option<File>,
    _known_keys: Option<File>,
}

impl Login {
    pub fn new(
        reader: OwnedFd,
        writer: OwnedFd,
        script: Vec<u8>,
        known_keys: Option<File>,
    ) -> io::Result<Login> {
        ioctl_fionbio(&reader, true)?;
        ioctl_fionbio(&writer, true)?;
        let (unread, unsent) = (Vec::new(), script);
        Ok(Login {
            reader,
            writer,
            unread,
            unsent,
            last_chatter: Some(String::new()),
            binary: None,
            _known_keys: known_keys,
        })
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let has_more = !self.unsent.is_empty() || self.binary.is_some();
        let writing = has_more.then(|| PollFd::new(&self.writer, PollFlags::OUT));
        writing.into_iter().chain([PollFd::new(&self.reader, PollFlags::IN)])
    }

    /// Writes what the pipe takes, and says whether that was some of the binary.
    pub fn flush(&mut self) -> bool {
        if self.unsent.is_empty()
            && let Some(binary) = &self.binary
            && !matches!(binary.take(PIECE_BYTES as u64).read_to_end(&mut self.unsent), Ok(1..))
        {
            self.binary = None;
        }
        match write(&self.writer, &self.unsent) {
            Ok(count) => return self.unsent.drain(..count).len() > 0 && self.binary.is_some(),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => (self.unsent, self.binary) = (Vec::new(), None),
        }
        false
    }

    pub fn hear(&mut self) -> Step {
        self.unread.reserve(PIECE_BYTES);
        match read(&self.reader, spare_capacity(&mut self.unread)) {
            Err(Errno::AGAIN | Errno::INTR) => return Step::Nothing,
            Ok(0) | Err(_) => return Step::Closed(self.last_chatter.take().unwrap_or_default()),
            Ok(_) => {}
        }
        let (mut step, mut taken_bytes) = (Step::Nothing, 0);
        for line in self.unread.split_inclusive(|&byte| byte == b'\n') {
            let Some(text) = line.strip_suffix(b"\n") else { break };
            taken_bytes += line.len();
            let Some(words) = text.strip_prefix(MARK.as_bytes()) else {
                self.last_chatter
                    .iter_mut()
                    .for_each(|it| *it = String::from_utf8_lossy(text).into());
                continue;
            };
            self.last_chatter = None;
            let words = String::from_utf8_lossy(words.trim_ascii());

            step = match (&*words, words.strip_prefix("failed ")) {
                (_, Some(sentence)) => Step::Failed(sentence.to_owned()),
                ("ready", _) => Step::Ready,
                ("send", _) => match File::open(OWN_BINARY).map(|it| self.binary = Some(it)) {
                    Ok(()) => Step::Progress,
                    Err(error) => Step::Failed(format!("cannot read muster's own binary: {error}")),
                },
                _ => Step::Progress,
            };
            if step != Step::Progress {
                break;
            }
        }
        let is_chatter =
            step != Step::Ready && self.unread.len() - taken_bytes > LONGEST_LINE_BYTES;
        self.unread.drain(..if is_chatter { self.unread.len() } else { taken_bytes });
        step
    }

    /// The connection to the relay, after [`Step::Ready`].
    pub fn into_channel(self) -> io::Result<Channel<(), ()>> {
        Channel::over_pipes(self.reader, self.writer, self.unread)
            .map(Channel::reading_amid_chatter)
    }
}
