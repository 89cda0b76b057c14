//! Keys, and the encrypted connections on which a pool's processes prove who they are.
//!
//! A *pass* is a text that says who its bearer is. Whoever has the pool's [`Key`] can issue one, with
//! a secret that follows from the key and the text's hash. A caller sends that hash in the clear,
//! both sides run Noise's `NNpsk0` handshake on the secret, and the pass is the first encrypted
//! message. So a replayed handshake proves nothing, and each side knows the other when that has come.

#![forbid(unsafe_code)]

mod dialing;
mod key;
mod link;
mod pump;
mod switchboard;

pub use dialing::Number;
pub use key::{Credential, Key, Tag, random_number};
pub use link::{Door, Error, Knock, Link};
pub use pump::Pump;
pub use switchboard::{Event, Line, Switchboard};
