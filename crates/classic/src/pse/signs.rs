//! What shows that a command is meant for PSE. The start-up object looks for the same.
//!
//! The binary's build script reads this file too, so it imports nothing.

/// The flag beside which PSE's other words count.
pub const PEERS_FLAG: &str = "-peers";

/// What that flag beats.
pub const PEERS_VARIABLE: &str = "PSE_PEERS";

/// While one of these is set, PSE's words count without that flag.
pub const VARIABLES: [&str; 7] = [
    PEERS_VARIABLE,
    "PSE_FARM",
    "PSE_PARTITION",
    "PSE_EXCLUDE",
    "PSE_LOADSERVER",
    "PSE_LOCAL",
    "PSE_LOGIN",
];
