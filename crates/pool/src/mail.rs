//! Sends word of batch tasks, on a thread of its own, since a mailer may be slow.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{SyncSender, sync_channel};

use muster_batch::TaskState;
use muster_sched::Letter;

use crate::log;

/// Past this many that wait, a letter is dropped, and the log says so.
const MAX_WAITING_LETTERS: usize = 10_000;
const SENDMAIL: &str = "PATH=$PATH:/usr/sbin:/usr/lib exec sendmail -i -t";

#[derive(Default)]
pub struct Mailer(Option<SyncSender<(Letter, Option<String>)>>);

impl Mailer {
    /// `command` takes the place of `sendmail`.
    pub fn post(&mut self, letter: Letter, command: Option<String>) {
        let sender = self.0.get_or_insert_with(|| {
            let (sender, letters) = sync_channel::<(Letter, Option<String>)>(MAX_WAITING_LETTERS);
            let _ = std::thread::Builder::new().spawn(move || {
                for (letter, command) in letters {
                    let complain =
                        |error| log(format!("no mail of job {}: {error}", letter.view.id));
                    send(&letter, command.as_deref().unwrap_or(SENDMAIL)).unwrap_or_else(complain);
                }
            });
            sender
        });
        let id = letter.view.id;
        sender
            .try_send((letter, command))
            .unwrap_or_else(|_| log(format!("no mail of job {id}: too much waits")));
    }
}

fn send(Letter { address, view }: &Letter, command: &str) -> io::Result<()> {
    // A mailer that root runs would take a file or a program for an address.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "@._+-=, ".contains(letter);
    if !address.chars().all(is_plain) || !address.starts_with(|it: char| it.is_ascii_alphanumeric())
    {
        return Err(io::Error::other(format!("{address:?} is not a plain address")));
    }
    let news = match (view.state, &view.reason) {
        (TaskState::Running, _) => "has started".to_owned(),
        (_, Some(reason)) => reason.replace(char::is_control, " "),
        _ => format!("has ended with status {}", view.status.unwrap_or_default()),
    };
    let subject = format!("muster: job {} ({}) {news}", view.id, view.name);
    let message = format!(
        "To: {address}\nSubject: {subject}\nContent-Type: text/plain; charset=utf-8\nAuto-Submitted: auto-generated\n\n\
         Job {} {news}.\n\nuser: {}\nclass: {}\nnodes: {}\n",
        view.id,
        view.user,
        view.class,
        view.nodes.join(" ")
    );
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).env("MUSTER_MAIL_TO", address).env("MUSTER_MAIL_SUBJECT", subject);
    let mut child =
        shell.env(muster_job::JOB_VARIABLE, view.id.to_string()).stdin(Stdio::piped()).spawn()?;
    // A command may have no use for the text.
    let _ = child.stdin.take().expect("it is piped").write_all(message.as_bytes());
    let status = child.wait()?;
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("the mailer ended with {status}")))
    }
}
