//! A terminal's end of a seat: a line editor with history, and text that may come at any time.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use muster_agent::signals::{self, SignalQueue};
use muster_wire::Channel;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::{ColorMode, CompletionType, Config, Context, Editor};
use serde::{Deserialize, Serialize};

const HISTORY_LINES: usize = 1000;
const COMPLETION_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub enum ToConsole {
    /// The file of the history. It is the first.
    History(OsString),
    Show(Vec<u8>),
    Prompt(String),
    Completions(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub enum FromConsole {
    /// A pane's number. It is the first.
    Seat(usize),
    Line(String),
    /// Ctrl-C, and whether it has ended a prompt.
    Interrupt(bool),
    Complete(String),
    End,
}

/// What the editor's thread and the listener's share.
struct Screen {
    hub: Channel<FromConsole, ToConsole>,
    /// The prompt that is up, what has been typed at it, and where the cursor is in that.
    draft: Option<(String, String, usize)>,
    is_mid_line: bool,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Screen>>);

struct Assistant {
    shared: Shared,
    completions: Receiver<Vec<String>>,
}

/// Serves the terminal until the hub hangs up. The process must exit soon after, since the editor cannot be stopped.
///
/// A pane has a `seat`, and hears of Ctrl-C through `interrupts`.
pub fn run(socket: UnixStream, seat: Option<usize>, interrupts: Option<SignalQueue>) -> Result<()> {
    let mut hub = Channel::<FromConsole, ToConsole>::new(socket.try_clone()?.into());
    let screen =
        Screen { hub: Channel::new(socket.try_clone()?.into()), draft: None, is_mid_line: false };
    let (shared, modes) = (Shared(Arc::new(Mutex::new(screen))), tcgetattr(stdin()));
    seat.into_iter().for_each(|seat| shared.send(&FromConsole::Seat(seat)));
    let ((prompter, prompts), (completer, completions)) = (sync_channel(1), sync_channel(1));
    let mut editing = Some((Assistant { shared: shared.clone(), completions }, prompts));
    let mut is_open = true;
    while is_open {
        let mut interests = vec![PollFd::new(&socket, PollFlags::IN)];
        interests.extend(interrupts.iter().map(|it| PollFd::new(it, PollFlags::IN)));
        let _ = poll(&mut interests, None);
        if interrupts.as_ref().and_then(SignalQueue::take).is_some() {
            shared.send(&FromConsole::Interrupt(false));
        }
        is_open = hub.fill().is_ok();
        while let Some(message) = hub.receive()? {
            match message {
                ToConsole::History(file) => {
                    let Some((assistant, prompts)) = editing.take() else { continue };
                    let shared = shared.clone();
                    std::thread::spawn(move || {
                        let _ = edit(assistant, &prompts, &file);
                        shared.send(&FromConsole::End);
                    });
                    leave_suspension_to_editor();
                }
                ToConsole::Show(bytes) => shared.lock().show(&bytes),
                ToConsole::Prompt(prompt) => drop(prompter.try_send(prompt)),
                ToConsole::Completions(lines) => drop(completer.try_send(lines)),
            }
        }
    }
    let mut screen = shared.lock();
    write(screen.erasure().as_bytes());
    screen.draft = None;
    modes.iter().try_for_each(|modes| tcsetattr(stdin(), OptionalActions::Now, modes))?;
    Ok(())
}

fn edit(
    assistant: Assistant,
    prompts: &Receiver<String>,
    history: &OsString,
) -> rustyline::Result<()> {
    let config = Config::builder().max_history_size(HISTORY_LINES)?.bracketed_paste(false);
    // Only an editor that may colour its line tells of every change to it.
    let config = config.color_mode(ColorMode::Forced).completion_type(CompletionType::List);
    let (mut editor, shared) = (Editor::with_config(config.build())?, assistant.shared.clone());
    editor.set_helper(Some(assistant));
    // A session is of use without a history.
    let _ = editor.load_history(history);
    for prompt in prompts {
        let mut screen = shared.lock();
        write(if std::mem::take(&mut screen.is_mid_line) { b"\n" } else { b"" });
        screen.draft = Some((prompt.clone(), String::new(), 0));
        drop(screen);
        let outcome = editor.readline(&prompt);
        shared.lock().draft = None;
        shared.send(&match outcome {
            Err(ReadlineError::Interrupted) => FromConsole::Interrupt(true),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                write(b"error: that line was not UTF-8\n");
                FromConsole::Line("#".to_owned())
            }
            outcome => {
                let line = outcome?;
                let _ =
                    editor.add_history_entry(&line).and_then(|_| editor.append_history(history));
                FromConsole::Line(line)
            }
        });
    }
    Ok(())
}

/// The editor takes the terminal back once its own SIGTSTP returns, which is too soon if another thread gets that.
pub fn leave_suspension_to_editor() {
    signals::block(&[libc::SIGTSTP]);
}

fn write(bytes: &[u8]) {
    let _ = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Screen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, message: &FromConsole) {
        let hub = &mut self.lock().hub;
        hub.send(message);
        while let Some(interest) = hub.write_interest() {
            let _ = poll(&mut [interest], None);
            hub.flush();
        }
    }
}

impl Screen {
    /// Puts text above the prompt. The editor's own printer can block for good when a line is entered under it.
    fn show(&mut self, bytes: &[u8]) {
        let is_mid_line = !bytes.ends_with(b"\n");
        let Some((prompt, line, cursor)) = &self.draft else {
            self.is_mid_line = is_mid_line;
            return write(bytes);
        };
        let (before, after) = line.split_at(*cursor);
        let after = if after.is_empty() { String::new() } else { format!("\x1b7{after}\x1b8") };
        let again = format!("{}{prompt}{before}{after}", if is_mid_line { "\n" } else { "" });
        write(&[self.erasure().as_bytes(), bytes, again.as_bytes()].concat());
    }

    /// What takes the prompt off the screen. A terminal that the editor cannot drive only gets a new line.
    fn erasure(&self) -> String {
        let Some((prompt, line, cursor)) = &self.draft else { return String::new() };
        if tcgetattr(stdout()).map_or(true, |it| it.local_modes.contains(LocalModes::ICANON)) {
            return "\n".to_owned();
        }
        let columns =
            tcgetwinsize(stdout()).ok().map(|it| it.ws_col).filter(|&it| it > 0).unwrap_or(80);
        let rows = (prompt.len() + line[..*cursor].chars().count()) / usize::from(columns);
        format!("\r{}\x1b[J", "\x1b[A".repeat(rows))
    }
}

impl Highlighter for Assistant {
    fn highlight<'a>(&self, line: &'a str, cursor: usize) -> Cow<'a, str> {
        self.highlight_char(line, cursor, CmdKind::Other);
        line.into()
    }

    fn highlight_char(&self, line: &str, cursor: usize, _: CmdKind) -> bool {
        if let Some(draft) =
            self.shared.lock().draft.as_mut().filter(|_| line.is_char_boundary(cursor))
        {
            (draft.1, draft.2) = (line.to_owned(), cursor);
        }
        false
    }
}

impl Completer for Assistant {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = crate::command::without_ranks(&line[..cursor]);
        // The answer to an earlier question may have come late.
        let _ = self.completions.try_recv();
        self.shared.send(&FromConsole::Complete(start.to_owned()));
        let lines = self.completions.recv_timeout(COMPLETION_PATIENCE).unwrap_or_default();
        let word = start.rfind(' ').map_or(0, |blank| blank + 1);
        let words = lines.iter().filter_map(|line| Some(line.get(word..)?.to_owned()));
        Ok((cursor - start.len() + word, words.collect()))
    }
}

impl rustyline::hint::Hinter for Assistant {
    type Hint = String;
}

impl rustyline::validate::Validator for Assistant {}

impl rustyline::Helper for Assistant {}
