//! Child processes that cannot hang a test or outlive it.

use std::io::Read;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{DEADLINE, holds_within};

/// Ways to run a command under the deadline.
pub trait Run {
    /// Starts it, collecting each output that is piped.
    fn start(&mut self) -> Running;

    /// Runs it to its end.
    #[track_caller]
    fn finish(&mut self) -> Finished {
        self.start().finish()
    }

    /// Runs it, insists on status 0, and returns its standard output.
    #[track_caller]
    fn succeed(&mut self) -> String {
        let finished = self.finish();
        assert!(finished.status.success(), "{finished:?}");
        finished.text()
    }
}

impl Run for Command {
    #[track_caller]
    fn start(&mut self) -> Running {
        let description = format!("{self:?}");
        let mut child = match self.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {description}: {error}"),
        };
        let stdout = Collector::start(child.stdout.take());
        let stderr = Collector::start(child.stderr.take());
        Running { child, description, stdout, stderr }
    }
}

/// A process that is killed when this is dropped.
pub struct Running {
    /// For its id and its standard input.
    pub child: Child,
    description: String,
    stdout: Collector,
    stderr: Collector,
}

impl Running {
    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Returns once its standard output contains `text`.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        if !holds_within(DEADLINE, || self.stdout().contains(text)) {
            self.give_up(&format!("did not print {text:?}"));
        }
    }

    /// Closes its input, then waits until it has ended and its outputs have closed.
    #[track_caller]
    pub fn finish(self) -> Finished {
        self.finish_within(DEADLINE)
    }

    /// As [`finish`](Self::finish), for work that takes minutes when all is well.
    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Finished {
        drop(self.child.stdin.take());
        if !holds_within(limit, || self.child.try_wait().unwrap().is_some()) {
            self.give_up("did not end");
        }
        if !holds_within(DEADLINE, || {
            self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
        }) {
            self.give_up("ended, but left a process that holds its output open");
        }
        Finished {
            status: self.child.wait().unwrap(),
            stdout: std::mem::take(&mut self.stdout.bytes.lock().unwrap()),
            stderr: self.stderr(),
            description: std::mem::take(&mut self.description),
        }
    }

    #[track_caller]
    fn give_up(&self, problem: &str) -> ! {
        panic!("{} {problem}\n{}", self.description, outputs(&self.stdout(), &self.stderr()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail harmlessly when the process has been waited for already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a process left. Its `Debug` form suits an assertion's message.
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
    description: String,
}

impl Finished {
    /// Its standard output as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Its exit code, or `None` if a signal ended it.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }
}

impl std::fmt::Debug for Finished {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let outputs = outputs(&self.text(), &self.stderr);
        write!(formatter, "{}\n{}\n{outputs}", self.description, self.status)
    }
}

/// The ends of both outputs, since a flood would bury the test's own message.
fn outputs(stdout: &str, stderr: &str) -> String {
    let end = |text: &str| {
        String::from_utf8_lossy(&text.as_bytes()[text.len().saturating_sub(4000)..]).into_owned()
    };
    format!("--- stdout\n{}\n--- stderr\n{}", end(stdout), end(stderr))
}

/// Drains a pipe on a thread, so that the writer never blocks.
struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Collector {
    fn start(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let collected = Arc::clone(&bytes);
        let reader = std::thread::spawn(move || {
            let Some(mut pipe) = pipe else { return };
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                collected.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}
