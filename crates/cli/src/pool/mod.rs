//! The commands of pools, and the way from a run's flags to a pool's nodes.

mod backup;
mod booking;
mod config;
mod crew;
mod down;
mod drain;
mod farmd;
mod flag;
mod foreground;
mod join;
mod kill;
mod lease;
mod metrics;
mod replacement;
mod roll_call;
mod up;
pub mod views;

pub use backup::Backup;
pub use booking::{Booking, advise, node_name};
pub use config::{Config, psedbedit};
pub use crew::serve_errand;
pub use down::{Down, own_name};
pub use drain::{Drain, Resume};
pub use farmd::{farmd, pse_remote_install};
use flag::PoolFlag;
pub use foreground::Foreground;
pub use join::{Join, NewToken};
pub use kill::Kill;
pub use lease::{Choice, Needs, lease, visit};
pub use metrics::Metrics;
pub use up::Up;
pub use views::{Nodes, Pools, Ps, Top, lspart, pspart};
