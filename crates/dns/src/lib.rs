//! Fetches a pool's definition from TXT records. Whatever comes back is untrusted until the caller
//! has checked its seal.

#![forbid(unsafe_code)]

mod query;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use muster_cluster::zone::{self, Head, Sealed};

/// How long one server has for one question.
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// How long all parts of a definition may take together.
const FETCH_TIME: Duration = Duration::from_secs(120);
const RESOLVER_FILE: &str = "/etc/resolv.conf";
/// As many as the C library uses.
const MAX_SERVERS: usize = 3;

/// Why there are no records.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("{0:?} is not a name in DNS")]
    Name(String),
    #[error("cannot read {RESOLVER_FILE}: {0}; name a DNS server")]
    ResolverFile(std::io::Error),
    #[error("{RESOLVER_FILE} has no nameserver line: name a DNS server")]
    NoServer,
    #[error("the DNS server {server} says that {name} does not exist (NXDOMAIN): is it published?")]
    NoSuchName { name: String, server: SocketAddr },
    #[error("cannot look up {name}: {causes}")]
    Unanswered { name: String, causes: String },
    #[error("the definition did not arrive within {FETCH_TIME:?}: name a nearer DNS server")]
    Slow,
    #[error(transparent)]
    Zone(#[from] muster_cluster::Error),
}

/// The TXT records of `name`, each with its strings joined. Without a `server` it asks those of
/// `/etc/resolv.conf` in turn.
pub fn text_records(name: &str, server: Option<SocketAddr>) -> Result<Vec<Vec<u8>>, Error> {
    Resolver::new(server)?.text_records(name)
}

/// The definition that is published under `domain`, and its seal.
pub fn fetch(domain: &str, server: Option<SocketAddr>) -> Result<Sealed, Error> {
    let deadline = Instant::now() + FETCH_TIME;
    let name = zone::head_name(domain)?;
    let mut resolver = Resolver::new(server)?;
    let head = Head::read(domain, &resolver.text_records(&name)?)?;
    let mut records = Vec::new();
    for name in head.part_names() {
        if Instant::now() > deadline {
            return Err(Error::Slow);
        }
        records.extend(resolver.text_records(&name)?);
    }
    Ok(zone::read(&head, &records)?)
}

struct Resolver {
    servers: Vec<SocketAddr>,
    answer_time: Duration,
}

impl Resolver {
    fn new(server: Option<SocketAddr>) -> Result<Resolver, Error> {
        let servers = match server {
            Some(server) => vec![server],
            None => {
                let bytes = std::fs::read(RESOLVER_FILE).map_err(Error::ResolverFile)?;
                listed_servers(&String::from_utf8_lossy(&bytes))
            }
        };
        if servers.is_empty() {
            return Err(Error::NoServer);
        }
        Ok(Resolver { servers, answer_time: ANSWER_TIME })
    }

    fn text_records(&mut self, name: &str) -> Result<Vec<Vec<u8>>, Error> {
        let question = query::Question::new(name).ok_or_else(|| Error::Name(name.to_owned()))?;
        let mut causes = Vec::new();
        for _ in 0..self.servers.len() {
            let server = self.servers[0];
            match question.ask(server, self.answer_time) {
                Ok(Some(records)) => return Ok(records),
                Ok(None) => return Err(Error::NoSuchName { name: name.to_owned(), server }),
                Err(failure) => causes.push(format!("the DNS server {server} {failure}")),
            }
            // The next name is not kept waiting by the same server.
            self.servers.rotate_left(1);
        }
        Err(Error::Unanswered { name: name.to_owned(), causes: causes.join("; ") })
    }
}

/// The servers in the text of a resolv.conf. One with an interface's name after it is left out.
fn listed_servers(text: &str) -> Vec<SocketAddr> {
    let addresses = text.lines().filter_map(|line| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        (words.next()? == "nameserver").then(|| words.next()?.parse().ok())?
    });
    addresses.map(|address| SocketAddr::new(address, 53)).take(MAX_SERVERS).collect()
}
