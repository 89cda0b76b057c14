//! A process's connection to its launcher, which the universe and the transport both use.

use muster_pmi::Client;
use muster_transport::{Error, Launcher};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The status of a job that ends for a fault of the network or of its launcher.
pub(crate) const OWN_FAILURE: i32 = 125;

/// Empty in a process that was started directly, and after it has left the job.
/// A clone can ask for a spawn from another thread.
#[derive(Clone, Default)]
pub(crate) struct Membership(Arc<Mutex<Option<Client>>>);

impl Membership {
    pub fn new(client: Client) -> Self {
        Self(Arc::new(Mutex::new(Some(client))))
    }

    pub fn client(&self) -> MutexGuard<'_, Option<Client>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a launcher for a process that has none, and returns the socket whose closing tells of its end.
    pub fn start_helper(&self) -> Result<Option<OwnedFd>, muster_pmi::Error> {
        // It is held only during a spawn, so there is a launcher.
        let Ok(mut client) = self.0.try_lock() else { return Ok(None) };
        if client.is_some() {
            return Ok(None);
        }
        let helper = Client::start_helper(&Vec::from_iter(super::binary::beside_library()))?;
        Ok(Some(client.insert(helper).as_fd().try_clone_to_owned()?))
    }

    /// Ends the whole job with `code`. The launcher shows `message`, which may be empty.
    pub fn end_job(&self, code: i32, message: &str) -> ! {
        // SAFETY: a null stream flushes all. What the program has printed should precede the report.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        match self.client().as_mut() {
            Some(launcher) => launcher.abort(code, message),
            None if message.is_empty() => eprintln!("error: the program aborted with code {code}"),
            None => eprintln!("error: {message}"),
        }
        // Only eight bits of a status survive, and a failure must not turn into success.
        let status = if code != 0 && code % 256 == 0 { 1 } else { code };
        // SAFETY: `_exit` has no preconditions. Exit handlers could call into MPI and wait for ever.
        unsafe { libc::_exit(status) }
    }

    pub fn ask<T>(
        &self,
        request: impl FnOnce(&mut Client) -> Result<T, muster_pmi::Error>,
    ) -> Result<T, Error> {
        let mut client = self.client();
        let client = client.as_mut().ok_or(Error::Unreachable("the job has ended".to_owned()))?;
        request(client).map_err(|error| Error::Unreachable(error.to_string()))
    }
}

impl Launcher for Membership {
    fn put(&self, key: &str, value: &str) -> Result<(), Error> {
        self.ask(|client| client.put(key, value))
    }

    fn get(&self, key: &str) -> Result<Option<String>, Error> {
        self.ask(|client| client.get(key))
    }

    fn barrier(&self) -> Result<(), Error> {
        self.ask(Client::barrier)
    }

    fn abort(&self, message: &str) -> ! {
        self.end_job(OWN_FAILURE, message)
    }
}
