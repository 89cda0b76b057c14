//! What each request stands for, from its making until it has finished.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use foldhash::HashMap;
use muster_trace::Part;

use crate::communicators::Communicator;

#[derive(Clone)]
pub struct Request {
    /// What starting it does. Only an exchange has two.
    pub starts: [Option<Part>; 2],
    /// For a collective, its communicator and that one's count once it had begun.
    pub collective: Option<(Arc<Communicator>, u32)>,
    pub is_persistent: bool,
    pub is_active: bool,
    pub may_be_cancelled: bool,
}

/// A handle may stand for several. Libraries have one for all sends that finish at once, and another
/// thread may get a handle again before its last use has been noted.
#[derive(Default)]
pub struct Requests(HashMap<usize, (Request, VecDeque<Request>)>);

impl Requests {
    pub fn lock() -> MutexGuard<'static, Requests> {
        static ALL: LazyLock<Mutex<Requests>> = LazyLock::new(Mutex::default);
        crate::lock(&ALL)
    }

    pub fn add(&mut self, handle: usize, request: Request) {
        match self.0.entry(handle) {
            Entry::Occupied(entry) => entry.into_mut().1.push_back(request),
            Entry::Vacant(entry) => drop(entry.insert((request, VecDeque::new()))),
        }
    }

    pub fn get(&mut self, handle: usize) -> Option<&mut Request> {
        self.0.get_mut(&handle).map(|(oldest, _)| oldest)
    }

    pub fn remove(&mut self, handle: usize) -> Option<Request> {
        let (oldest, mut others) = self.0.remove(&handle)?;
        self.0.extend(others.pop_front().map(|next| (handle, (next, others))));
        Some(oldest)
    }

    /// What has ended, if it was under way.
    pub fn finish(&mut self, handle: usize) -> Option<Request> {
        match self.get(handle)? {
            request if request.is_persistent => {
                let ended = request.is_active.then(|| request.clone());
                (request.is_active, request.may_be_cancelled) = (false, false);
                ended
            }
            _ => self.remove(handle),
        }
    }
}
