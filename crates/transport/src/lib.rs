//! Bytes between endpoints. Knows nothing of MPI.
//!
//! An [`Endpoint`] sends frames to a [`Peer`]: 16 bytes of head and up to [`MAX_PAYLOAD`] bytes.
//! Frames between two endpoints arrive whole and in order. Sending never blocks: a full queue
//! refuses the frame, and the caller tries again after [`Endpoint::idle`].
//!
//! The endpoints of one job on one host share an [`Arena`]. One of them creates it, and the others
//! get it through a [`Handout`].

mod arena;
mod copy;
mod doorbell;
mod endpoint;
mod handout;
mod idle;
mod payloads;
mod pool;
mod ring;
mod shuttles;
mod spread;
mod station;
mod sync;

pub use arena::{Arena, MAX_ENDPOINTS};
pub use copy::copy;
pub use endpoint::{Endpoint, FRAGMENT_UNIT, Flow, Frame, MAX_PAYLOAD};
pub use handout::Handout;
pub use idle::{Idle, Woken};
pub use station::MAX_NOTICE;

/// The bits that go before a frame's payload. Their meaning is the caller's.
pub type Head = u128;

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

/// Why an endpoint could not be set up. Once it is, nothing fails.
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
    /// The arena was laid out by another release.
    #[error(
        "the ranks of this job load different releases of muster's library; start them all with one `muster run`"
    )]
    OtherRelease,
    /// The arena's creator stores numbers differently.
    #[error(
        "this rank's byte order or word size differs from rank 0's, and mixed jobs are not supported"
    )]
    OtherFormat,
    /// The handout's socket belongs to someone else.
    #[error("the job's shared memory is offered by another user; run all ranks as one user")]
    OtherUser,
}

/// For `map_err`: names the step that a system call belonged to.
fn while_trying<E: Into<std::io::Error>>(action: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::System { action, cause: cause.into() }
}
