//! LoadLeveler's commands: their arguments, and their output as scripts parse it.

mod arguments;
pub mod classes;
mod ids;
mod layout;
pub mod machines;
pub mod steps;
#[cfg(test)]
mod tests;

pub use arguments::{Action, Call, Request, Selection, Tool};
pub use ids::{Name, step_id, submitted};
pub use layout::{Clock, Column, Format, LocalTime};
