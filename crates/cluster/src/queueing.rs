//! What a definition says of batch jobs. Names that are keys here are in lower case.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Access;

/// The class that every pool has until it defines others.
pub const DEFAULT_CLASS: &str = "default";
/// The class that `muster run` counts under, whether or not it is defined.
pub const INTERACTIVE_CLASS: &str = "interactive";

/// The rules of a pool's queue.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Queueing {
    /// Where a job goes that names no class. It is one of `classes`.
    pub default_class: Option<String>,
    /// By name.
    pub classes: BTreeMap<String, Class>,
    /// What holds for every user.
    pub caps: Caps,
    /// What replaces some of that, by an account's exact name.
    pub user_caps: BTreeMap<String, Caps>,
    /// Times at which nodes are kept free.
    pub reservations: Vec<Reservation>,
    /// Consumable resources of the whole pool, such as licences.
    pub resources: BTreeMap<String, u64>,
    /// What old names of architectures stand for. `*` is any.
    pub architecture_aliases: BTreeMap<String, String>,
    /// The same for systems.
    pub system_aliases: BTreeMap<String, String>,
    /// The same for network adapters, each of which stands for a feature, or `*` for any node.
    pub adapter_aliases: BTreeMap<String, String>,
    /// A shell command that a job's first node runs before it.
    pub before_job: Option<String>,
    /// And after.
    pub after_job: Option<String>,
    /// A shell command that the manager gives each notification to, in place of `sendmail`.
    pub mail_command: Option<String>,
}

/// A kind of job.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Class {
    /// What it is for.
    pub description: String,
    /// Its jobs go before those of classes with less.
    pub priority: i32,
    /// Who may use it.
    pub access: Access,
    /// Where its jobs go, if not to the pool's default.
    pub partition: Option<String>,
    /// The longest time limit that a job may have.
    pub max_time: Option<Duration>,
    /// The limit of a job that gives none. Without this it is `max_time`.
    pub default_time: Option<Duration>,
    /// The most slots of one job.
    pub max_slots: Option<u32>,
    /// The most jobs that run at once.
    pub max_running: Option<u32>,
    /// The most slots that its jobs have together on one node.
    pub node_slots: Option<u32>,
}

/// The most that one user has at a time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Caps {
    /// Jobs that run.
    pub jobs: Option<u32>,
    /// Their slots.
    pub slots: Option<u32>,
    /// Their GPUs.
    pub gpus: Option<u32>,
    /// Tasks that wait or run.
    pub queued: Option<u32>,
}

/// No job runs on some nodes for some time, but those of whom it names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reservation {
    /// What it is called.
    pub name: String,
    /// Sorted. With none it is for all.
    pub nodes: Vec<String>,
    /// In milliseconds since 1970.
    pub from_ms: u64,
    /// The same.
    pub until_ms: u64,
    /// Who may run then. Here an empty list names nobody.
    pub access: Access,
}

impl Queueing {
    /// All classes: those defined, [`INTERACTIVE_CLASS`], and [`DEFAULT_CLASS`] if no other is the default.
    pub fn all_classes(&self) -> BTreeMap<String, Class> {
        let mut classes = self.classes.clone();
        for name in [self.default_class(), INTERACTIVE_CLASS] {
            classes.entry(name.to_owned()).or_default();
        }
        classes
    }

    /// The name of the class of a job that names none.
    pub fn default_class(&self) -> &str {
        self.default_class.as_deref().unwrap_or(DEFAULT_CLASS)
    }

    /// Those of one user.
    pub fn caps_of(&self, user: &str) -> Caps {
        let (own, all) = (self.user_caps.get(user).copied().unwrap_or_default(), self.caps);
        Caps {
            jobs: own.jobs.or(all.jobs),
            slots: own.slots.or(all.slots),
            gpus: own.gpus.or(all.gpus),
            queued: own.queued.or(all.queued),
        }
    }
}
