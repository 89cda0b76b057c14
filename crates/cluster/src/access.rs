//! Who may do what.

use serde::{Deserialize, Serialize};

/// Someone who has proved who they are. Machines agree on names, and need not on numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// The account's name.
    pub name: String,
    /// The names of its groups.
    pub groups: Vec<String>,
    /// Whether they can read the pool's key: root, or the one user of a personal pool.
    pub owns_pool: bool,
}

/// Some users and groups. A name after `!` is left out, whatever else would let it in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// Accounts' names.
    pub users: Vec<String>,
    /// Groups' names.
    pub groups: Vec<String>,
}

impl Access {
    /// Whether `caller` is named, and not left out.
    pub fn names(&self, caller: &Caller) -> bool {
        self.mentions(caller, "") && !self.mentions(caller, "!")
    }

    /// The same, but a list that names nobody admits all whom it does not leave out.
    pub fn admits(&self, caller: &Caller) -> bool {
        let is_open = self.users.iter().chain(&self.groups).all(|name| name.starts_with('!'));
        (is_open || self.mentions(caller, "")) && !self.mentions(caller, "!")
    }

    fn mentions(&self, caller: &Caller, sign: &str) -> bool {
        let has = |list: &[String], name: &str| {
            list.iter().any(|entry| entry.strip_prefix(sign) == Some(name))
        };
        has(&self.users, &caller.name) || caller.groups.iter().any(|it| has(&self.groups, it))
    }
}
