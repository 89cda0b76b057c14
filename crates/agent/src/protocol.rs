//! The user's choice among the start-up protocols.

use std::ffi::OsStr;

/// Names the protocol: `auto`, `pmi1` or `pmix`.
pub const PROTOCOL_VARIABLE: &str = "MUSTER_PMI";

/// What the ranks are offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// Both, so that each library takes its own.
    Auto,
    /// PMI-1 alone, which muster's library, MPICH and Intel MPI speak.
    Pmi1,
    /// PMIx alone, which Open MPI speaks.
    Pmix,
}

impl Protocol {
    /// Reads the value of [`PROTOCOL_VARIABLE`].
    pub fn from_setting(setting: Option<&OsStr>) -> Result<Protocol, String> {
        match setting.unwrap_or_default().to_string_lossy().to_ascii_lowercase().trim() {
            "" | "auto" => Ok(Protocol::Auto),
            "pmi1" => Ok(Protocol::Pmi1),
            "pmix" => Ok(Protocol::Pmix),
            other => Err(format!("{PROTOCOL_VARIABLE} is {other:?}; expected auto, pmi1 or pmix")),
        }
    }
}
