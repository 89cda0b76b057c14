//! Finds the processes of one test's job, wherever they went, by a variable that they inherit.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Running, wait_until};

/// The marked processes. Any that a failing test leaves are killed when this is dropped.
pub struct Marked {
    variable: String,
}

pub struct Process {
    pub id: Pid,
    pub name: String,
    pub state: char,
}

impl Marked {
    /// Marks `command` and all that it will start.
    pub fn new(command: &mut Command) -> Marked {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mark = format!("{}-{}.", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        command.env("TEST_MARK", &mark);
        Marked { variable: format!("TEST_MARK={mark}") }
    }

    pub fn living(&self) -> Vec<Process> {
        let read = |entry: std::fs::DirEntry| {
            let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let environment = std::fs::read(entry.path().join("environ")).ok()?;
            String::from_utf8_lossy(&environment).find(&self.variable)?;
            let record = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let (name, rest) = record.split_once('(')?.1.rsplit_once(") ")?;
            Some(Process { id, name: name.to_owned(), state: rest.chars().next()? })
        };
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect()
    }

    pub fn named(&self, name: &str) -> Vec<Process> {
        self.living().into_iter().filter(|process| process.name == name).collect()
    }

    #[track_caller]
    pub fn assert_none_left(&self) {
        let names: Vec<_> = self.living().into_iter().map(|process| process.name).collect();
        assert!(names.is_empty(), "still running: {names:?}");
    }

    #[track_caller]
    pub fn wait_until_none_left(&self) {
        wait_until("the job's processes are gone", || self.living().is_empty());
    }

    /// Waits until exactly `count` of the processes called `name` are stopped.
    #[track_caller]
    pub fn wait_until_stopped(&self, name: &str, count: usize) {
        wait_until(&format!("{count} of {name} are stopped"), || {
            self.named(name).iter().filter(|process| process.state == 'T').count() == count
        });
    }
}

impl Drop for Marked {
    fn drop(&mut self) {
        for process in self.living() {
            let _ = kill_process(process.id, Signal::KILL);
        }
    }
}

pub fn send(job: &Running, signal: Signal) {
    kill_process(Pid::from_child(&job.child), signal).unwrap();
}

/// Waits until the job has printed `text` as many times as it has ranks.
#[track_caller]
pub fn wait_for_all(job: &Running, rank_count: usize, text: &str) {
    wait_until(&format!("all print {text:?}"), || job.stdout().matches(text).count() >= rank_count);
}
