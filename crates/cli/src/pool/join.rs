//! `muster token` and `muster join`.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueHint};
use muster_cluster::counted;
use muster_job::{parse_host_list, parse_timeout};
use muster_pool::{Daemon, Errand, Error, Home, Pool, Task, Token, own_host_name};
use muster_sched::{Answer, Ask, Stop};
use muster_seal::Key;
use muster_tree::Settings;

use super::PoolFlag;
use super::crew::{self, Crew, Place};
use super::roll_call::find;
use super::up::{Recruit, Up, enlist, parse_slots};
use crate::shell::print;

const MAX_TOKEN_BYTES: usize = 64 << 10;

#[derive(Args)]
pub struct NewToken {
    /// How long machines can join with it, such as 10m or 7days
    #[arg(long, value_name = "TIME", value_parser = parse_timeout, default_value = "1h")]
    life: Duration,

    #[command(flatten)]
    pool: PoolFlag,
}

#[derive(Args)]
pub struct Join {
    /// Read the token from this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    token_file: Option<PathBuf>,

    /// Run this many ranks or threads at once; with 0 this machine only sends runs [default: its processors]
    #[arg(long, value_name = "N", value_parser = parse_slots)]
    slots: Option<u32>,

    /// What the pool calls this machine [default: its host name]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    name: Option<String>,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let hosts = parse_host_list(text).ok().filter(|it| it.len() == 1 && it[0].name == text);
    hosts.map(|_| text.to_ascii_lowercase()).ok_or("expected a name such as a host has")
}

impl NewToken {
    pub fn run(self) -> Result<ExitCode> {
        let mut pool = self.pool.find()?;
        let mut manager = pool.connect_to_manager()?;
        let Answer::Token(credential) = manager.ask(&Ask::Token { life: self.life })? else {
            return Err(manager.unexpected().into());
        };
        let Home { name, is_shared, .. } = pool.home.clone();
        if pool.card.is_local {
            let up =
                Up { pool: Some(name.clone()), shared: is_shared, opens: true, ..Up::default() };
            pool = up.bring_up()?.pool;
            eprintln!("muster: the pool {name} now listens on this machine's networks");
        }
        let token = Token { pool: name, is_shared, card: pool.card, credential };
        print(format!("{token}\n").as_bytes())
    }
}

impl Join {
    pub fn run(self) -> Result<ExitCode> {
        let source = self.token_file.as_ref().map(|file| file.display().to_string());
        let source = source.unwrap_or_else(|| "standard input".to_owned());
        let token = self.read().and_then(|bytes| Ok(Token::parse(&bytes)?));
        let token = token.with_context(|| format!("cannot use {source}"))?;
        let home = Home::new(&token.pool, token.is_shared)?;
        let _lock = crew::lock(&home)?;
        let outcome = token.redeem(&home).map_err(Into::into).and_then(|key| {
            let pool = Pool { home: home.clone(), card: token.card };
            start_node(&pool, &key, self.name, self.slots)
        });
        if outcome.is_err() && home.key()?.is_none() {
            home.tidy(false)?;
        }
        outcome
    }

    fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match &self.token_file {
            Some(file) => bytes = muster_agent::read_start(file, MAX_TOKEN_BYTES + 1)?,
            None if std::io::stdin().is_terminal() => {
                eprint!("paste the line that `muster token` printed: ");
                bytes.extend(
                    std::io::stdin().lines().next().transpose()?.unwrap_or_default().bytes(),
                );
            }
            None => {
                std::io::stdin().take(MAX_TOKEN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            }
        }
        ensure!(bytes.len() <= MAX_TOKEN_BYTES, "it is far too long for a token");
        Ok(bytes)
    }
}

/// Makes this machine a node of `pool`, or else leaves it as it was.
pub fn start_node(
    pool: &Pool,
    key: &Key,
    name: Option<String>,
    slots: Option<u32>,
) -> Result<ExitCode> {
    let (home, mut crew) = (&pool.home, Crew::new(&pool.home, key, Settings::default()));
    let old_name = home.setup(Daemon::Node)?.map(|setup| setup.name);
    if let (Some(old), Some(new)) = (&old_name, &name) {
        ensure!(
            old == new,
            "this machine is in a pool {} as {old}; `muster down --hosts {old}` takes it out",
            home.name
        );
    }
    let name = old_name.clone().or(name).unwrap_or_else(own_host_name);
    let task = Task::RunNode { card: pool.card.clone(), name: name.clone(), login: None, slots };
    let errand =
        Errand { pool: home.name.clone(), is_shared: home.is_shared, key: key.clone(), task };
    let card = match errand.run() {
        Err(Error::Occupied { pool, manager }) => bail!(
            "this machine is in another pool called {pool}, whose manager is on {manager}\n  \
             `muster down --pool {pool}` stops that one, and with `--hosts {name}` only leaves it; \
             then join again"
        ),
        outcome => outcome?.card,
    };
    let pool = &Pool { home: home.clone(), card };
    let mut await_report = || {
        let recruit = Recruit { place: Place::Here, name: name.clone(), login: None, slots };
        let summary = enlist(&mut crew, pool, &mut pool.connect_to_manager()?, vec![recruit])?;
        match find(&summary.nodes, &name).filter(|_| summary.failures.is_empty()) {
            Some(node) => Ok(node.member.standing.slots),
            None => Err(summary.into_error()),
        }
    };
    let outcome = await_report();
    if outcome.is_err() && old_name.is_none() {
        crew.run_one(
            &Place::Here,
            Task::Clear(Stop { by: super::down::own_name(), is_for_all: false }),
        )?;
    }
    let slots = counted(outcome?, "slot");
    print(format!("{name} is in the pool {}, with {slots}\n", home.name).as_bytes())
}
