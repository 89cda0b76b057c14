//! PSE's `farmd` and `pse_remote_install`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use muster_pool::Pool;

use super::up::{Up, parse_slots};
use super::{crew, join};
use crate::shell::print;

const FARMD_USAGE: &str = "usage: farmd [-farm NAME] [-slots N]\n\
    Starts this machine's node daemon, with N job slots, in the pool that -farm or PSE_FARM names.";
const INSTALL_USAGE: &str = "usage: pse_remote_install [-farm NAME] [-slots N] HOST...\n\
    Puts muster on the hosts, and them into the pool that -farm or PSE_FARM names.";

#[derive(Default)]
struct Words {
    farm: Option<String>,
    slots: Option<u32>,
    hosts: Vec<String>,
}

/// `None` if they ask for help.
fn parse(arguments: &[OsString], usage: &str) -> Result<Option<Words>> {
    let (mut words, mut rest) = (Words::default(), arguments.iter().map(|it| it.to_string_lossy()));
    while let Some(word) = rest.next() {
        let mut value = || rest.next().with_context(|| format!("{word} needs a value\n{usage}"));
        match &*word {
            "-h" | "-help" | "--help" => return Ok(None),
            "-farm" => words.farm = Some(value()?.into_owned()),
            "-slots" => {
                words.slots = Some(parse_slots(&value()?).map_err(|it| anyhow!("-slots: {it}"))?)
            }
            flag if flag.starts_with('-') => bail!("there is no flag {flag:?}\n{usage}"),
            host => words.hosts.push(host.to_owned()),
        }
    }
    Ok(Some(words))
}

pub fn farmd(arguments: &[OsString]) -> Result<ExitCode> {
    let Some(Words { farm, slots, hosts }) = parse(arguments, FARMD_USAGE)? else {
        return print(format!("{FARMD_USAGE}\n").as_bytes());
    };
    ensure!(hosts.is_empty(), "{:?} is not a flag\n{FARMD_USAGE}", hosts[0]);
    let pool = Pool::needed(farm.as_deref()).map_err(|error| {
        anyhow!("{error}\n  to enter a pool that is up elsewhere, use `muster join` here or `pse_remote_install` there")
    })?;
    let _lock = crew::lock(&pool.home)?;
    join::start_node(&pool, &pool.home.needed_key()?, None, slots)
}

pub fn pse_remote_install(arguments: &[OsString]) -> Result<ExitCode> {
    let Some(Words { farm, slots, hosts }) = parse(arguments, INSTALL_USAGE)? else {
        return print(format!("{INSTALL_USAGE}\n").as_bytes());
    };
    ensure!(!hosts.is_empty(), "no host is named\n{INSTALL_USAGE}");
    let shared =
        Pool::choose(farm.as_deref()).is_ok_and(|it| it.is_some_and(|it| it.home.is_shared));
    Up { hosts: Some(hosts.join(",")), slots, pool: farm, shared, ..Up::default() }.run()
}
