//! Publishes a definition in DNS, and takes it from there if the pool's own seal is on it.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use muster_cluster::zone::{self, Sealed};
use muster_pool::Pool;
use muster_sched::{Answer, Ask};

use super::text::Checked;
use super::{Manager, PoolFlag, warn};
use crate::shell::print;

const SEAL_PURPOSE: &str = "zone";
const DNS_PORT: u16 = 53;

#[derive(Args)]
pub struct Published {
    /// Read the definition that is published in DNS under this domain
    #[arg(long, value_name = "DOMAIN")]
    pub dns: Option<String>,

    /// Ask this DNS server, as HOST or HOST:PORT [default: those of /etc/resolv.conf]
    #[arg(long, value_name = "ADDRESS", requires = "dns", value_parser = parse_server)]
    server: Option<SocketAddr>,
}

#[derive(Args)]
pub struct Zone {
    /// The domain under which the records go, such as pool.example.org
    domain: String,

    /// Seal this definition, which `apply --dns` can then take [default: the one in force]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// Print a whole zone, which this server serves
    #[arg(long, value_name = "NS")]
    name_server: Option<String>,

    #[command(flatten)]
    pub pool: PoolFlag,
}

/// What DNS says, which anyone may have written.
pub struct Found {
    domain: String,
    sealed: Sealed,
}

fn parse_server(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().or_else(|_| (text, DNS_PORT).to_socket_addrs());
    addresses.ok().and_then(|mut it| it.next()).ok_or("expected an address or a known host's name")
}

impl Published {
    pub fn fetch(&self) -> Result<Option<Found>> {
        let Some(domain) = self.dns.clone() else { return Ok(None) };
        Ok(Some(Found { sealed: muster_dns::fetch(&domain, self.server)?, domain }))
    }
}

impl Found {
    pub fn revision(&self) -> u64 {
        self.sealed.revision
    }

    /// For a person to look at.
    pub fn unproved(&self) -> Result<Checked> {
        warn("the seal was not checked, so anyone may have written this");
        let steers_a_terminal = |it: char| it.is_control() && !"\t\r\n".contains(it);
        let tamed = self.sealed.text.replace(steers_a_terminal, "\u{fffd}");
        Checked::new(tamed.as_bytes()).context(self.domain.clone())
    }

    pub fn apply(&self, pool: &Pool, is_forced: bool) -> Result<ExitCode> {
        let (Found { domain, sealed }, name) = (self, &pool.home.name);
        let mut manager = Manager::of(pool)?;
        ensure!(
            manager.seal(sealed.text.clone(), sealed.revision)? == *sealed,
            "the definition at {domain} does not have the seal of the pool {name}: it was changed \
             in DNS, or is another pool's\n  \
             `muster config show --dns {domain}` prints it, to be read and applied as a file"
        );
        let checked = Checked::new(sealed.text.as_bytes()).context(domain.clone())?;
        ensure!(
            is_forced || sealed.revision > manager.revision || checked.text == manager.current.text,
            "the definition at {domain} was sealed before the pool's last change, which it would \
             undo\n  `muster config zone {domain}` writes new records; --force takes the old ones"
        );
        // Any administrator can seal a text, and root may be the one who applies it.
        ensure!(
            !pool.home.is_shared
                || !manager.current.definition.runs_as_owner_differs(&checked.definition),
            "the definition at {domain} has another health check, scratch folder, before_job, \
             after_job or mail_command, which a shared pool does not take from DNS\n  \
             root can apply it as a file"
        );
        manager.apply(&checked, Some(manager.revision))
    }
}

impl Zone {
    pub fn run(self) -> Result<ExitCode> {
        let next = self.file.as_deref().map(Checked::read).transpose()?;
        let mut manager = Manager::of(&self.pool.find()?)?;
        let sealed = match next {
            Some(next) => {
                next.warnings.iter().for_each(warn);
                manager.warn_of_strangers(&next.definition)?;
                manager.seal(next.text, manager.revision + 1)?
            }
            None => manager.seal(manager.current.text.clone(), manager.revision)?,
        };
        let records = match &self.name_server {
            // Secondary servers fetch a zone when its serial has grown.
            Some(server) => {
                let serial = (muster_pool::wall_ms() / 1000) as u32;
                zone::write_whole(&sealed, &self.domain, server, serial)
            }
            None => zone::write(&sealed, &self.domain),
        };
        print(records?.as_bytes())
    }
}

impl Manager {
    fn seal(&mut self, text: String, revision: u64) -> Result<Sealed> {
        let ask = Ask::Sign { purpose: SEAL_PURPOSE.into(), text: format!("{revision}\n{text}") };
        match self.line.ask(&ask)? {
            Answer::Signature(seal) => Ok(Sealed { text, revision, seal }),
            _ => Err(self.line.unexpected().into()),
        }
    }
}
