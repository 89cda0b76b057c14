//! What the recorder in a checked rank and the controller's checker share.
//!
//! A process writes one stream of [`Step`]s. It describes each different call once, in an entry of a small table
//! that the checker copies, so a call in a loop takes two words. The stream is never stored.
#![forbid(unsafe_code)]

mod encoding;
mod footprint;
mod signature;
mod step;

pub use encoding::{Damaged, ENTRY_COUNT, TICKET_COUNT};
pub use footprint::Footprint;
pub use signature::{Difference, Pattern, Signature, Stretch};
pub use step::{
    ANY, Amounts, Collective, Direction, Ending, Message, OPERATIONS, Payload, Remark, Seat, Step,
};
