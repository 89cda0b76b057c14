//! The commands of the batch queue.

mod changes;
pub mod classes;
pub mod clock;
pub mod entries;
pub mod listings;
pub mod loadleveler;
pub mod logs;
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
