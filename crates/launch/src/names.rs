//! The name service. The run's own names are in memory, and each is also posted on the user's
//! `board`, where other runs find it.

mod board;

use std::collections::HashMap;
use std::io;

use board::{Board, Posting};

/// Each takes one of the controller's descriptors.
const MAX_NAMES: usize = 256;

struct Entry {
    port: String,
    job: u32,
    _posting: Option<Posting>,
}

#[derive(Default)]
pub struct Names {
    own: HashMap<String, Entry>,
    /// It is opened on first use, and holds `None` if that failed.
    board: Option<Option<Board>>,
    warning: Option<String>,
}

impl Names {
    /// The name lasts until it is withdrawn, or `job` is over.
    pub fn publish(&mut self, name: String, port: String, job: u32) -> Result<(), String> {
        if self.own.contains_key(&name) {
            return Err(format!("the name {name:?} is published already"));
        }
        if self.own.len() == MAX_NAMES {
            return Err(format!("a run can publish at most {MAX_NAMES} names at a time"));
        }
        let _posting = match self.board().map(|board| board.post(&name, &port)) {
            Some(Ok(None)) => return Err(format!("another run of yours has published {name:?}")),
            Some(Err(error)) => self.warn(&error),
            Some(Ok(posting)) => posting,
            None => None,
        };
        self.own.insert(name, Entry { port, job, _posting });
        Ok(())
    }

    pub fn lookup(&mut self, name: &str) -> Result<String, String> {
        // The board must not be asked for this run's own: closing any copy of a file drops its lock.
        let port = match self.own.get(name) {
            Some(entry) => Some(entry.port.clone()),
            None => self
                .board()
                .map(|it| it.read(name))
                .and_then(|outcome| outcome.unwrap_or_else(|error| self.warn(&error))),
        };
        port.ok_or_else(|| format!("the name {name:?} is not published"))
    }

    pub fn unpublish(&mut self, name: &str) -> Result<(), String> {
        self.own
            .remove(name)
            .map(drop)
            .ok_or_else(|| format!("this run has not published {name:?}"))
    }

    pub fn withdraw_all_of(&mut self, job: u32) {
        self.own.retain(|_, entry| entry.job != job);
    }

    /// What to tell the user if the board has turned out to be of no use.
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    fn board(&mut self) -> Option<&Board> {
        if self.board.is_none() {
            self.board = Some(Board::of_this_user().map_or_else(|error| self.warn(&error), Some));
        }
        self.board.as_ref()?.as_ref()
    }

    fn warn<T>(&mut self, error: &io::Error) -> Option<T> {
        self.board = Some(None);
        self.warning = Some(format!(
            "muster: published names are not shared with other runs: {error}\n  \
             set MUSTER_HOME to a folder that you can write and lock files in\n"
        ));
        None
    }
}
