//! Joining jobs that are already running: through a port, or a socket of the program's.

use super::{Hints, Jobs, hint, of_class};
use crate::error::refuse;
use crate::{Comm, Error, ErrorClass, Rank, Result};
use muster_transport::{Conversation, Port, PortError, connect};
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

impl Jobs {
    /// Opens a port, and returns its name. The hints `ip_address` and `ip_port` say where it listens.
    pub fn open_port(&self, hints: &Hints) -> Result<String> {
        let port = self.listen(hints, false)?;
        self.ports.borrow_mut().push(port.clone());
        Ok(port.name().to_owned())
    }

    /// Closes a port that this process has opened.
    pub fn close_port(&self, name: &str) -> Result<()> {
        let port = self.port_named(name)?;
        port.close();
        self.ports.borrow_mut().retain(|other| !Arc::ptr_eq(other, &port));
        Ok(())
    }

    /// An intercommunicator with the next group that connects to a port of the `root`'s. Collective.
    /// Only the root's `port` and `hints` are read.
    pub fn accept(
        &self,
        comm: &Comm,
        root: Rank,
        port: &str,
        hints: Result<&Hints>,
    ) -> Result<Comm> {
        self.meet(comm, root, &mut || {
            self.answer(self.port_named(port)?, patience(hints.clone()?)?)
        })
    }

    /// The other half of [`Self::accept`]. It fails if the root is not accepted within its `timeout` hint.
    pub fn connect(
        &self,
        comm: &Comm,
        root: Rank,
        port: &str,
        hints: Result<&Hints>,
    ) -> Result<Comm> {
        self.meet(comm, root, &mut || self.call(port, patience(hints.clone()?)?))
    }

    /// An intercommunicator between `alone` and the process at the other end of a connected stream
    /// socket, which makes the same call. Nothing is left unread in the socket.
    pub fn join(&self, alone: &Comm, socket: OwnedFd) -> Result<Comm> {
        let mut socket = Some(socket);
        self.meet(alone, 0, &mut || {
            let socket = socket.take().expect("a conversation is opened once");
            Ok(self.runtime.run_errand(|| Conversation::open(socket))??)
        })
    }

    /// A port listens beyond loopback only if the job, its settings or the program involve other hosts.
    pub(super) fn listen(&self, hints: &Hints, expects_other_hosts: bool) -> Result<Arc<Port>> {
        let (mut settings, roster) =
            (self.runtime.engine().endpoint.settings()?, &self.runtime.roster);
        let is_anywhere = matches!(hint(hints, "ip_address"), Some("0.0.0.0" | "::"));
        let network =
            if is_anywhere { Some(Default::default()) } else { parsed(hints, "ip_address")? };
        let is_public = expects_other_hosts
            || network.is_some()
            || settings.is_network_named
            || !roster.is_job_on_this_machine(roster.own());
        settings.network = network.unwrap_or(settings.network);
        // The range in the settings is a hole in a firewall, and may be narrow.
        let usual = if is_public { settings.ports } else { Default::default() };
        settings.ports = parsed(hints, "ip_port")?.unwrap_or(usual);
        Ok(Arc::new(Port::open(&settings, is_public).map_err(of_class(ErrorClass::Port))?))
    }

    pub(super) fn answer(
        &self,
        port: Arc<Port>,
        patience: Option<Duration>,
    ) -> Result<Conversation> {
        self.runtime.run_errand(move || port.accept(patience))?.map_err(refusal)
    }

    pub(super) fn call(&self, name: &str, patience: Option<Duration>) -> Result<Conversation> {
        let (name, settings) = (name.to_owned(), self.runtime.engine().endpoint.settings()?);
        let patience = patience.unwrap_or(settings.port_patience);
        self.runtime.run_errand(move || connect(&name, &settings, patience))?.map_err(refusal)
    }

    /// Joins `comm` with the group whose root is at the other end of what this group's root can `open`.
    pub(super) fn meet(
        &self,
        comm: &Comm,
        root: Rank,
        open: &mut dyn FnMut() -> Result<Conversation>,
    ) -> Result<Comm> {
        if !(0..comm.size()).contains(&root) {
            refuse!(
                Root,
                "the root is rank {root}, but the communicator's size is {}",
                comm.size()
            );
        }
        let mut opened = None;
        comm.bridge(root, |letter| {
            let conversation = match &opened {
                Some(conversation) => Arc::clone(conversation),
                None => Arc::clone(opened.insert(Arc::new(open()?))),
            };
            let letter = letter.to_vec();
            Ok(self.runtime.run_errand(move || conversation.exchange(&letter))??)
        })
    }

    fn port_named(&self, name: &str) -> Result<Arc<Port>> {
        match self.ports.borrow().iter().find(|port| port.is_named(name)) {
            Some(port) => Ok(port.clone()),
            None => refuse!(
                Port,
                "this process has no open port of that name; a port belongs to the process that called MPI_Open_port"
            ),
        }
    }
}

fn refusal(error: PortError) -> Error {
    Error::new(ErrorClass::Port, error)
}

fn parsed<T: FromStr<Err: Display>>(hints: &Hints, key: &str) -> Result<Option<T>> {
    let parse = |text: &str| {
        text.parse().map_err(|problem| {
            Error::new(
                ErrorClass::InfoValue,
                format_args!("the info key `{key}` is {text:?}: {problem}"),
            )
        })
    };
    hint(hints, key).map(parse).transpose()
}

fn patience(hints: &Hints) -> Result<Option<Duration>> {
    match parsed::<f64>(hints, "timeout")? {
        None => Ok(None),
        Some(seconds @ 0.0..) => {
            Ok(Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
        }
        Some(seconds) => refuse!(
            InfoValue,
            "the info key `timeout` is {seconds}, but must be a number of seconds"
        ),
    }
}
