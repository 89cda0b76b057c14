//! The definition as TOML.

mod read;
mod write;

pub use write::quoted;

impl crate::Definition {
    /// A text to start from: every key, as a comment. It gives the defaults.
    pub const TEMPLATE: &str = include_str!("template.toml");
}
