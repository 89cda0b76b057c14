//! `muster pools`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use muster_pool::{Error, Home, Pool};
use muster_sched::Ask;
use serde::Serialize;

use super::wording::or_dash;
use crate::table::{self, print_json, print_lines};
use crate::transfer::summary::tell;

#[derive(Args)]
pub struct Pools {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    pools: &'a [PoolEntry],
}

/// Scripts depend on this, so a field may be added but never renamed or taken away.
#[derive(Serialize)]
struct PoolEntry {
    name: String,
    is_usual: bool,
    is_shared: bool,
    state: &'static str,
    manager: Option<String>,
    problem: Option<String>,
}

impl Pools {
    pub fn run(self) -> Result<ExitCode> {
        match self.json {
            true => print_json(&Listing { pools: &survey() }),
            false => print_table(),
        }
    }
}

pub fn print_table() -> Result<ExitCode> {
    let pools = survey();
    if pools.is_empty() {
        tell("muster: this machine knows no pool; `muster up` starts one\n");
    }
    let row = |pool: PoolEntry| {
        vec![
            pool.name,
            if pool.is_usual { "yes" } else { "no" }.to_owned(),
            if pool.is_shared { "shared" } else { "personal" }.to_owned(),
            pool.state.to_owned(),
            or_dash(pool.manager),
            pool.problem.unwrap_or_default(),
        ]
    };
    let headings = ["pool", "usual", "kind", "state", "manager", "note"];
    print_lines(table::lines(&headings, pools.into_iter().map(row)))
}

/// All are called at once, so that the silent ones are waited for together.
fn survey() -> Vec<PoolEntry> {
    let usual = Pool::choose(None).ok().flatten().map(|pool| pool.home);
    let describe = |home: Home| {
        let (state, problem) = call(&home).unwrap_or_else(|error| {
            let state = if matches!(error, Error::Unreachable(_)) { "silent" } else { "unusable" };
            (state, error.to_string().lines().next().map(str::to_owned))
        });
        PoolEntry {
            is_usual: usual.as_ref() == Some(&home),
            is_shared: home.is_shared,
            state,
            manager: home.card().ok().flatten().map(|card| card.manager.name),
            problem,
            name: home.name,
        }
    };
    std::thread::scope(|scope| {
        let start = |home| scope.spawn(move || describe(home));
        let calls = Vec::from_iter(Home::all().into_iter().map(start));
        calls.into_iter().map(|call| call.join().expect("a call does not panic")).collect()
    })
}

fn call(home: &Home) -> Result<(&'static str, Option<String>), Error> {
    let Some(pool) = Pool::at(home.clone())? else { return Ok(("stopped", None)) };
    let mut connection = pool.connect()?;
    // Only a question shows whether the pool admits this user.
    connection.ask(&Ask::Definition)?;
    Ok(match connection.is_manager {
        true => ("up", None),
        false => ("manager-away", Some(format!("the load server on {} answers", connection.desk))),
    })
}
