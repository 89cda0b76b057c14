//! The database of Digital's Parallel Software Environment: lines of a section, a token and values.

mod read;
mod words;
mod write;

pub use read::from_pse;
pub use write::to_pse;

use crate::names::POOL_SECTION;
use crate::queue_tables::Table;

/// The tokens that stand for a key of the TOML form.
const TOKENS: [(&str, &str); 20] = [
    ("PSE_DEFAULT_PARTITION", "default_partition"),
    ("PSE_LOADSERVERS", "load_servers"),
    ("PSE_UPDATE_PERIOD", "report_period"),
    ("PSE_WHICH_LOADAVG", "load_average"),
    ("PSE_USERS", "users"),
    ("PSE_GROUPS", "groups"),
    ("PSE_MEMBERS", "members"),
    ("MUSTER_FORMAT", "format"),
    ("MUSTER_ADMINISTRATORS", "administrators"),
    ("MUSTER_ADMINISTRATOR_GROUPS", "administrator_groups"),
    ("MUSTER_KEEP_HISTORY", "keep_history"),
    ("MUSTER_HEALTH_CHECK", "health_check"),
    ("MUSTER_HEALTH_PERIOD", "health_period"),
    ("MUSTER_METRICS_PORT", "metrics_port"),
    ("MUSTER_EXCLUSIVE", "exclusive"),
    ("MUSTER_ISLAND", "island"),
    ("MUSTER_DEFAULT_CLASS", "default_class"),
    ("MUSTER_BEFORE_JOB", "before_job"),
    ("MUSTER_AFTER_JOB", "after_job"),
    ("MUSTER_MAIL_COMMAND", "mail_command"),
];
/// The tokens that stand for a table of the queue's rules: its name if it has one, then `key=value`.
const TABLE_TOKENS: [(&str, Table); 6] = [
    ("MUSTER_CLASS", Table::Class),
    ("MUSTER_CAPS", Table::Caps),
    ("MUSTER_USER_CAPS", Table::UserCaps),
    ("MUSTER_RESERVATION", Table::Reservation),
    ("MUSTER_RESOURCES", Table::Resources),
    ("MUSTER_ALIASES", Table::Aliases),
];
const PARTITIONS_TOKEN: &str = "PSE_PARTITIONS";
const NODES_TOKEN: &str = "MUSTER_NODES";

fn is_token(word: &str) -> bool {
    let word = word.to_ascii_uppercase();
    (word.starts_with("PSE_") || word.starts_with("MUSTER_"))
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether a file that starts with this line is meant as a database.
pub fn is_its_line(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let section = words.next().unwrap_or_default();
    section.starts_with([';', '$'])
        || section.eq_ignore_ascii_case(POOL_SECTION)
        || !section.contains(['=', '[']) && words.next().is_some_and(is_token)
}
