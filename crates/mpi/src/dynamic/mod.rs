//! Jobs that start, find and join each other. `docs/spawn.md` is the manual.

mod errand;
mod introduction;
mod pairing;
mod parting;
mod ports;
mod services;
mod spawn;

pub(crate) use introduction::Connection;
pub use muster_pmi::SpawnCommand;
pub use spawn::Spawned;

use crate::startup::Membership;
use crate::{Comm, Error, ErrorClass, runtime::Runtime};
use muster_transport::Port;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

/// The keys and values of an `MPI_Info`.
pub type Hints = [(String, String)];

/// A process's means of meeting other jobs: [`crate::Universe::jobs`].
pub struct Jobs {
    runtime: Rc<Runtime>,
    launcher: Rc<Membership>,
    ports: RefCell<Vec<Arc<Port>>>,
    parent: Cell<Option<Comm>>,
}

impl Jobs {
    pub(crate) fn new(runtime: Rc<Runtime>, launcher: Rc<Membership>) -> Self {
        Self { runtime, launcher, ports: RefCell::default(), parent: Cell::new(None) }
    }
}

fn hint<'a>(hints: &'a Hints, key: &str) -> Option<&'a str> {
    hints.iter().find(|(known, _)| known == key).map(|(_, value)| value.trim())
}

/// For `map_err`.
fn of_class<E: std::fmt::Display>(class: ErrorClass) -> impl Fn(E) -> Error {
    move |error| Error::new(class, error)
}
