//! Where the seats' lines come from, and where their text goes.

use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;

use anyhow::Result;
use muster_prefix::Folders;
use muster_wire::Channel;
use rustix::event::{PollFd, PollFlags, poll};

use crate::console::{self, FromConsole, ToConsole};
use crate::session::MAIN;
use crate::windows::Windows;
use crate::{Options, script_lines};

const HISTORY_FILE: &str = "debug-history";
/// Nothing more is read for a console that is this far behind.
const MAX_BACKLOG_BYTES: usize = 1 << 20;
/// The most of the main pane's text that is shown again when the panes have closed.
const TAIL_BYTES: usize = 4 << 10;
const READ_BYTES: usize = 64 << 10;

/// What follows the commands that were given at the start.
#[derive(PartialEq)]
enum Sequel {
    Nothing,
    /// Standard input, of which these bytes are the start of a line.
    Piped(Vec<u8>),
    Console,
}

pub struct Desk {
    commands: VecDeque<String>,
    sequel: Sequel,
    /// The main seat's prompt, while it waits for a line that is not typed.
    prompt: Option<String>,
    consoles: Vec<Option<Channel<ToConsole, FromConsole>>>,
    thread: Option<JoinHandle<Result<()>>>,
    windows: Option<Windows>,
    /// What the main pane has shown since its last line.
    tail: Vec<u8>,
    is_reader_gone: bool,
}

pub enum Input {
    Scripted(String),
    Console(usize, FromConsole),
}

/// Whether a person types the commands.
pub fn is_attended(options: &Options) -> bool {
    options.has_windows || (!options.is_unattended && io::stdin().is_terminal())
}

impl Desk {
    pub fn open(options: &Options, ranks: &[u32]) -> Result<Desk> {
        let (mut consoles, mut thread, mut windows) = (Vec::new(), None, None);
        if options.has_windows {
            let opened = Windows::open(ranks)?;
            (windows, consoles) = (Some(opened.0), opened.1);
        } else if is_attended(options) {
            let (near, far) = UnixStream::pair()?;
            thread = Some(std::thread::spawn(|| console::run(far, None, None)));
            console::leave_suspension_to_editor();
            consoles.push(Channel::new(near.into()));
        }
        for console in &mut consoles {
            let folder = Folders::from_environment().map(|folders| folders.data).ok();
            let folder = folder.filter(|it| std::fs::create_dir_all(it).is_ok());
            console.send(&ToConsole::History(
                folder.map(|it| it.join(HISTORY_FILE)).unwrap_or_default().into(),
            ));
        }
        Ok(Desk {
            commands: options.commands.iter().cloned().collect(),
            sequel: match consoles.is_empty() {
                false => Sequel::Console,
                true if options.is_unattended => Sequel::Nothing,
                true => Sequel::Piped(Vec::new()),
            },
            prompt: None,
            consoles: consoles.into_iter().map(Some).collect(),
            thread,
            windows,
            tail: Vec::new(),
            is_reader_gone: false,
        })
    }

    pub fn has_room(&self) -> bool {
        self.consoles.iter().flatten().all(|console| console.backlog_bytes() < MAX_BACKLOG_BYTES)
    }

    /// Whether [`take`](Self::take) has something that no descriptor announces.
    pub fn has_input(&self) -> bool {
        self.is_reader_gone
            || (self.prompt.is_some()
                && (!self.commands.is_empty() || self.sequel == Sequel::Nothing))
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let consoles = self.consoles.iter().flatten().map(Channel::interest);
        consoles.chain(self.wants_piped().then(piped_interest))
    }

    pub fn show(&mut self, seat: usize, bytes: Vec<u8>) {
        if self.consoles.is_empty() {
            let outcome = io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush());
            self.is_reader_gone |= outcome.is_err();
        } else if !bytes.is_empty() {
            if seat == MAIN {
                self.tail.extend(&bytes);
                self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
            }
            self.send(seat, &ToConsole::Show(bytes));
        }
    }

    pub fn send(&mut self, seat: usize, message: &ToConsole) {
        if let Some(Some(console)) = self.consoles.get_mut(seat) {
            console.send(message);
            console.flush();
        }
    }

    pub fn prompt(&mut self, seat: usize, prompt: String) {
        match seat == MAIN && (self.sequel != Sequel::Console || !self.commands.is_empty()) {
            true => self.prompt = Some(prompt),
            false => self.send(seat, &ToConsole::Prompt(prompt)),
        }
    }

    /// Drops the commands that were given at the start.
    pub fn cancel_commands(&mut self) {
        self.commands.clear();
        self.prompt.take().into_iter().for_each(|prompt| self.prompt(MAIN, prompt));
    }

    pub fn take(&mut self) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for (seat, place) in self.consoles.iter_mut().enumerate() {
            let Some(console) = place else { continue };
            console.flush();
            let is_open = console.fill().is_ok();
            while let Some(message) = console.receive()? {
                if matches!((seat, &message), (MAIN, FromConsole::Line(_))) {
                    self.tail.clear();
                }
                inputs.push(Input::Console(seat, message));
            }
            inputs.extend((!is_open).then_some(Input::Console(seat, FromConsole::End)));
            place.take_if(|_| !is_open);
        }
        if self.wants_piped() && poll(&mut [piped_interest()], Some(&Default::default())) == Ok(1) {
            self.read_piped()?;
        }
        let line = self.prompt.as_ref().and_then(|_| self.commands.pop_front());
        if let Some(line) = line {
            let prompt = self.prompt.take().unwrap_or_default();
            if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
                self.show(MAIN, format!("{prompt}{line}\n").into());
            }
            inputs.push(Input::Scripted(line));
        } else if self.has_input() {
            inputs.push(Input::Console(MAIN, FromConsole::End));
        }
        Ok(inputs)
    }

    /// Ends a pane.
    pub fn close(&mut self, seat: usize) {
        self.consoles[seat] = None;
    }

    fn wants_piped(&self) -> bool {
        matches!(self.sequel, Sequel::Piped(_)) && self.prompt.is_some() && self.commands.is_empty()
    }

    fn read_piped(&mut self) -> Result<()> {
        let Sequel::Piped(unread) = &mut self.sequel else { return Ok(()) };
        let mut bytes = vec![0; READ_BYTES];
        let count = rustix::io::read(io::stdin(), &mut bytes[..]).unwrap_or(0);
        unread.extend(&bytes[..count]);
        // A line of such a length is refused, whatever follows.
        let is_whole = count == 0 || unread.len() > 2 * READ_BYTES;
        let end = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let lines =
            script_lines(unread.drain(..if is_whole { unread.len() } else { end }).as_slice());
        self.commands.extend(
            lines.map_err(|cause| anyhow::anyhow!("standard input holds no commands: {cause}"))?,
        );
        if count == 0 {
            self.sequel = Sequel::Nothing;
        }
        Ok(())
    }
}

/// Gives the terminal back, with all that was to be shown.
impl Drop for Desk {
    fn drop(&mut self) {
        if let Some(windows) = self.windows.take() {
            drop(windows);
            let _ = io::stdout().write_all(&self.tail).and_then(|()| io::stdout().flush());
        } else if let Some(Some(console)) = self.consoles.first_mut() {
            while let Some(interest) = console.write_interest() {
                let _ = poll(&mut [interest], None);
                console.flush();
            }
            console.hang_up();
        }
        self.thread.take().map(JoinHandle::join);
    }
}

fn piped_interest() -> PollFd<'static> {
    PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::IN)
}
