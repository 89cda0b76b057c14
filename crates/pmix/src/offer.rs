//! The socket and the variables that stand in for a server until a rank needs one.

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use muster_wire::Channel;

use crate::{Event, HELPER_NAME, Job, Request};

/// The name under which the ranks know the server.
pub const SERVER_NAME: &str = "muster-server";

/// Each generation of clients reads the server's address from a variable of its own.
const ADDRESS_VARIABLES: [&str; 5] = [
    "PMIX_SERVER_URI41",
    "PMIX_SERVER_URI4",
    "PMIX_SERVER_URI3",
    "PMIX_SERVER_URI21",
    "PMIX_SERVER_URI2",
];

/// What the ranks were promised before the server existed, and maps that are plain C strings.
const SERVER_SETTINGS: [(&str, &str); 3] =
    [("PMIX_MCA_gds", "hash"), ("PMIX_MCA_psec", "native"), ("PMIX_MCA_preg", "^compress")];

/// The kernel cuts this to its limit. All ranks may call before the helper has started.
const BACKLOG: i32 = i32::MAX;

/// A promise to serve PMIx, which is readable once somebody takes it up.
pub struct Offer {
    listener: TcpListener,
    address: SocketAddr,
}

impl Offer {
    /// Listens on a free port of the loopback interface, the only kind of socket that PMIx has.
    pub fn new() -> io::Result<Offer> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        rustix::net::listen(&listener, BACKLOG)?;
        Ok(Offer { address: listener.local_addr()?, listener })
    }

    /// What every rank needs in its environment, besides its own `PMIX_RANK`.
    pub fn variables(&self, job: &Job) -> Vec<(&'static str, String)> {
        let address = format!("{SERVER_NAME}.0;tcp4://{}", self.address);
        let mut variables = vec![
            ("PMIX_NAMESPACE", job.namespace.clone()),
            ("PMIX_SECURITY_MODE", "native".to_owned()),
            ("PMIX_GDS_MODULE", "hash".to_owned()),
            ("PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC".to_owned()),
        ];
        variables.extend(ADDRESS_VARIABLES.map(|name| (name, address.clone())));
        variables
    }

    /// Starts the helper, which takes the socket over. The caller must collect the process.
    pub fn start_helper(self, job: Job) -> io::Result<Channel<Request, Event>> {
        let (near, far) = UnixStream::pair()?;
        let mut helper = Command::new("/proc/self/exe");
        helper.arg0(HELPER_NAME).stdin(OwnedFd::from(far)).stdout(OwnedFd::from(self.listener));
        for (name, _) in std::env::vars_os().filter(|(name, _)| describes_a_job(name)) {
            helper.env_remove(name);
        }
        helper.envs(SERVER_SETTINGS).spawn()?;
        let mut channel = Channel::new(near.into());
        channel.send(&Request::Serve(job));
        Ok(channel)
    }
}

impl AsFd for Offer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

/// Whether a variable is one that a PMIx launcher sets for its ranks, and not a user's setting.
pub fn describes_a_job(name: &OsStr) -> bool {
    name.as_bytes().strip_prefix(b"PMIX_").is_some_and(|rest| {
        !rest.starts_with(b"MCA_") && rest != b"INSTALL_PREFIX" && rest != b"PREFIX"
    })
}
