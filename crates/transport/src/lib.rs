//! Bytes between endpoints. Knows nothing of MPI.
//!
//! An [`Endpoint`] sends frames to a [`Peer`]: 16 bytes of head and up to [`MAX_PAYLOAD`] bytes.
//! Frames between two endpoints arrive whole and in order. Sending never blocks: a full queue
//! refuses the frame, and the caller tries again after [`Endpoint::idle`].
//!
//! The endpoints of one host share an arena, which `memory` carries frames through. To the others,
//! `remote` puts frames into streams of bytes, which a carrier such as `tcp` moves. `foreign` adds the
//! peers of other jobs. A [`Roamer`] is an endpoint that belongs to no job, as PVM's tasks do.

mod arena;
mod copy;
mod doorbell;
mod endpoint;
mod fabric;
mod fastest;
mod foreign;
mod formats;
mod frame;
mod handout;
mod heap;
mod idle;
mod joining;
mod memory;
mod payloads;
mod pool;
mod process_memory;
mod release;
mod remote;
mod ring;
mod roaming;
mod roster;
mod secret;
mod settings;
mod shuttles;
mod spread;
mod station;
mod sync;
mod tcp;

pub use arena::MAX_ENDPOINTS;
pub use copy::copy;
pub use doorbell::Nap;
pub use endpoint::Endpoint;
pub use foreign::{CARD_BYTES, Conversation, Port, PortError, Tie, connect, own_machine};
pub use formats::Formats;
pub use frame::{FRAGMENT_UNIT, Flow, Frame, Head, MAX_PAYLOAD, Receiver};
pub use heap::{Heap, View};
pub use idle::{Idle, Woken};
pub use joining::Launcher;
pub use process_memory::ProcessMemory;
pub use roaming::{Body, Label, Name, Parcel, Reach, Roamer, Spares};
pub use roster::Roster;
pub use settings::{Settings, Transport};
pub use tcp::{Nudger, own_host_name, spawn_prompt_thread};

/// Changes whenever the arena's layout, a stream's, or the meaning of any frame does.
const FORMAT_VERSION: u32 = 5;

/// An endpoint's number for a (job, rank) pair. The ranks of its own job are numbered as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Peer(pub u32);

impl Peer {
    /// The number, for indexing a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Why an endpoint could not be set up. Once it is, a fault of the network ends the job.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kernel refused a step.
    #[error("cannot {action}: {cause}")]
    System {
        /// What was being done.
        action: &'static str,
        /// The kernel's answer.
        cause: std::io::Error,
    },
    /// More endpoints than one arena holds.
    #[error("{0} ranks on one host are too many; the limit is {MAX_ENDPOINTS}")]
    TooMany(u32),
    /// A resource limit of the process is below the arena's size.
    #[error(
        "the job's shared memory spans {bytes} bytes, which `ulimit {flag}` forbids; raise that limit"
    )]
    Limited {
        /// The arena's size, most of which is never touched.
        bytes: u64,
        /// The shell's flag for the limit.
        flag: &'static str,
    },
    /// Another rank runs another release.
    #[error(
        "the ranks of this job load different releases of muster's library; start them all with one `muster run`"
    )]
    OtherRelease,
    /// The same, where that rank has said which.
    #[error(
        "this rank has muster {own}, but {other} has muster {theirs}, and their libraries cannot work \
         together; install one release on both"
    )]
    NamedRelease {
        /// This rank's version and host.
        own: String,
        /// Who the other is.
        other: &'static str,
        /// Its version and host.
        theirs: String,
    },
    /// The handout's socket belongs to someone else.
    #[error("the job's shared memory is offered by another user; run all ranks as one user")]
    OtherUser,
    /// A rank has put nothing of muster's in the launcher's store.
    #[error(
        "rank {} runs on another MPI library than this rank; give `muster run` the flag `--mpi muster`",
        .0.0
    )]
    OtherLibrary(Peer),
    /// Rank 0 was told to use another transport.
    #[error("MUSTER_TRANSPORT differs between this rank and rank 0; give all ranks the same")]
    OtherTransport,
    /// A variable holds something that makes no sense.
    #[error("{name} is {value:?}: {problem}")]
    Variable {
        /// Its name.
        name: &'static str,
        /// What it holds.
        value: String,
        /// What was expected.
        problem: String,
    },
    /// There is no address or port to use.
    #[error(transparent)]
    Network(#[from] muster_network::Error),
    /// The launcher or the network is out of reach, as the sentence says.
    #[error("{0}")]
    Unreachable(String),
}

/// For `map_err`: names the step that a system call belonged to.
fn while_trying<E: Into<std::io::Error>>(action: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::System { action, cause: cause.into() }
}
