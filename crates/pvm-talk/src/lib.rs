//! What a PVM task and its run's controller say to each other, through the task's agent.
//!
//! A task opens with an [`Opening`]. It then makes one [`Request`] at a time, and hears [`Word`]s at any time.
//! Messages between tasks do not come this way, unless their receiver cannot be called yet.
#![forbid(unsafe_code)]

mod code;
mod messages;

pub use code::Code;
pub use messages::*;

/// Holds the name under which a rank's agent listens for tasks.
pub const SOCKET_VARIABLE: &str = "MUSTER_PVM";
/// The first argument of a muster that is to be the launcher of a program that was started without one.
pub const HELPER_WORD: &str = "--pvm-helper";
/// It changes with any of the types here, or the form of messages between tasks.
pub const VERSION: u32 = 1;

/// The longest message that a mailbox takes, or that waits for a task to enrol.
pub const MAX_LETTER_BYTES: usize = 8 << 20;

/// A task's number, or a host's. Its high bits count the hosts from 1, and the low ones each host's tasks.
pub type Tid = i32;

/// How many bits a host has for its tasks.
pub const LOCAL_BITS: u32 = 18;
/// How many hosts there is room for.
pub const MAX_HOSTS: usize = (1 << 12) - 1;

/// The number of the host that a task is on.
pub fn host_tid(tid: Tid) -> Tid {
    tid & (MAX_HOSTS as Tid) << LOCAL_BITS
}

/// Whether it has the form of a task's.
pub fn is_task(tid: Tid) -> bool {
    tid >> 30 == 0 && host_tid(tid) != 0 && host_tid(tid) != tid
}

/// Who the machine's own messages come from.
pub const DAEMON_TID: Tid = Tid::MIN;

/// In the place of a [`signature`], for `PvmDataDefault`.
pub const XDR: u32 = 0x1000_0000;

/// PVM's number for a machine's formats. It packs the size and the byte order of each kind of number.
pub const fn signature(is_big_endian: bool, long_bytes: usize) -> u32 {
    let sizes = 1 | 2 << 5 | long_bytes.ilog2() << 10 | 1 << 15 | 2 << 21;
    sizes | if is_big_endian { 3 << 3 | 3 << 8 | 3 << 13 | 3 << 19 | 3 << 25 } else { 0 }
}

/// The reverse of [`signature`].
pub const fn read_signature(signature: u32) -> (bool, usize) {
    (signature >> 3 & 1 == 1, if signature >> 10 & 7 == 3 { 8 } else { 4 })
}
