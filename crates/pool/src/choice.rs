//! Which of the pools that a user knows is meant.

use std::sync::Once;

use crate::{DEFAULT_NAME, Daemon, Error, Home, Pool};

/// The variables that name a pool. The first that is set counts.
pub const POOL_VARIABLES: [&str; 3] = ["MUSTER_POOL", "PSE_FARM", "SP_NAME"];

/// What one of those says, in the place of a name, to keep a command out of every pool.
pub const NO_POOL: &str = "none";

impl Pool {
    /// The pools that are up, as far as this machine knows: first the user's own, then shared ones.
    ///
    /// One whose card is of no use is an error if `flag` or a variable means it, and else a warning.
    pub fn all(flag: Option<&str>) -> Result<Vec<Pool>, Error> {
        static WARNING: Once = Once::new();
        let (wanted, mut pools, mut warnings) = (Pool::wanted_name(flag), Vec::new(), Vec::new());
        for home in Home::all() {
            let (name, is_shared) = (home.name.clone(), home.is_shared);
            let is_meant =
                wanted.as_ref().map_or(name == DEFAULT_NAME && !is_shared, |it| *it == name);
            match Pool::at(home) {
                Ok(pool) => pools.extend(pool),
                Err(error) => {
                    let who = if is_shared { "root's " } else { "" };
                    let message = format!(
                        "{error}\n  {who}`muster down --pool {name}` clears a damaged pool away, \
                         and keeps its definition and history"
                    );
                    match is_meant {
                        true => return Err(Error::Refused(message)),
                        false => warnings.push(message),
                    }
                }
            }
        }
        WARNING.call_once(|| warnings.iter().for_each(|message| eprintln!("warning: {message}")));
        pools.retain(|pool| !pool.is_anothers_alone());
        Ok(pools)
    }

    /// Whether it is on the loopback of another host, which has the same home.
    pub fn is_anothers_alone(&self) -> bool {
        let Pool { home, card } = self;
        card.is_local && !home.is_shared && !home.setup_file(Daemon::Manager).exists()
    }

    /// The name that `flag` gives, or else a variable.
    pub fn wanted_name(flag: Option<&str>) -> Option<String> {
        let variable = |name| std::env::var(name).ok().filter(|text| !text.trim().is_empty());
        let name =
            flag.map(str::to_owned).or_else(|| POOL_VARIABLES.into_iter().find_map(variable));
        name.map(|name| name.trim().to_ascii_lowercase())
    }

    /// The pool of the [wanted name](Self::wanted_name), which must be up, or else the usual one, if any is.
    ///
    /// The usual one is the only one, or that called `default`. The user's own come before shared ones.
    pub fn choose(flag: Option<&str>) -> Result<Option<Pool>, Error> {
        Pool::choose_among(flag, |_| true)
    }

    /// The same for a run, whose usual pool is one that a person has started.
    pub fn choose_for_run(flag: Option<&str>) -> Result<Option<Pool>, Error> {
        Pool::choose_among(flag, |pool| !pool.card.is_only_for_queue)
    }

    fn choose_among(
        flag: Option<&str>,
        may_be_usual: fn(&Pool) -> bool,
    ) -> Result<Option<Pool>, Error> {
        if Pool::wanted_name(flag).is_some_and(|name| name == NO_POOL) {
            return Ok(None);
        }
        let mut pools = Pool::all(flag)?;
        let names = Vec::from_iter(pools.iter().map(|pool| pool.home.name.as_str())).join(", ");
        if let Some(name) = Pool::wanted_name(flag) {
            let pool = pools.into_iter().find(|pool| pool.home.name == name);
            let is_set =
                |it: &&str| flag.is_none() && std::env::var(it).is_ok_and(|it| !it.is_empty());
            let source = POOL_VARIABLES.into_iter().find(is_set);
            let source = source.map(|it| format!(", which {it} names")).unwrap_or_default();
            let advice = match names.is_empty() {
                true => format!("`muster up --pool {name}` starts one"),
                false => format!("these are up: {names}"),
            };
            let refusal = format!("no pool {name} is up{source}\n  {advice}");
            return pool.map(Some).ok_or(Error::Refused(refusal));
        }
        pools.retain(may_be_usual);
        if pools.iter().any(|pool| !pool.home.is_shared) {
            pools.retain(|pool| !pool.home.is_shared);
        }
        match pools.iter().position(|pool| pool.home.name == DEFAULT_NAME) {
            Some(position) => Ok(Some(pools.swap_remove(position))),
            None if pools.len() <= 1 => Ok(pools.pop()),
            None => Err(Pool::ambiguity(&pools)),
        }
    }

    /// The error for a command that could mean any of `pools`.
    pub fn ambiguity(pools: &[Pool]) -> Error {
        let names = Vec::from_iter(pools.iter().map(|pool| pool.home.name.as_str())).join(", ");
        let variable = POOL_VARIABLES[0];
        Error::Refused(format!(
            "several pools are up: {names}\n  pick one with --pool or {variable}"
        ))
    }

    /// The [chosen](Self::choose) one, for a command that can do nothing without it.
    pub fn needed(flag: Option<&str>) -> Result<Pool, Error> {
        let refusal = "no pool is up\n  `muster up` starts one of this machine, \
                       and `muster up --hosts a,b,c` one of several";
        Pool::choose(flag)?.ok_or_else(|| {
            Error::Refused(match Pool::wanted_name(flag) {
                Some(_) => format!(
                    "this needs a pool, and the name {NO_POOL} keeps it out of all\n  \
                     name one that is up, or unset {}",
                    POOL_VARIABLES[0]
                ),
                None => refusal.to_owned(),
            })
        })
    }
}
