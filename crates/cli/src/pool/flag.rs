//! `--pool`, for the commands that need a pool which is up.

use clap::Args;
use muster_pool::{Error, Pool};

#[derive(Args)]
pub struct PoolFlag {
    /// Use this pool [default: MUSTER_POOL, or else the one that is up]
    #[arg(id = "pool", long = "pool", value_name = "NAME")]
    pub name: Option<String>,
}

impl PoolFlag {
    pub fn find(&self) -> Result<Pool, Error> {
        Pool::needed(self.name.as_deref())
    }
}
