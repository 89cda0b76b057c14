//! The commands of the batch queue.

mod changes;
mod classes;
pub mod clock;
mod entries;
mod listings;
pub mod loadleveler;
mod logs;
pub mod queue;
mod slurm;
pub mod staging;
pub mod submit;
mod target;
mod wait;

pub use changes::{Cancel, Extend, Holding};
pub use classes::Classes;
pub use listings::{History, Selection, Why};
pub use logs::{Logs, serve as serve_logs};
pub use submit::Submit;
pub use target::Target;
pub use wait::Wait;
