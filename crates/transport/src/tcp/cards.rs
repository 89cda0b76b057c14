//! What ranks put in the launcher's store so that they can be called: a port for each rank, and a
//! name and addresses for each host.

use super::directory::{Callee, Directory};
use crate::joining::Membership;
use crate::secret::Secret;
use crate::{Error, Peer};
use muster_network::{Address, candidates};
use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

struct Host {
    name: String,
    /// In the order in which this host tries them.
    addresses: Vec<IpAddr>,
}

pub struct Cards {
    membership: Membership,
    secret: Secret,
    own_addresses: Vec<Address>,
    hosts: HashMap<u32, Host>,
}

impl Cards {
    pub fn put(membership: &Membership, own_addresses: &[Address], port: u16) -> Result<(), Error> {
        let Membership { roster, launcher, .. } = membership;
        if membership.is_first_on_host {
            let fields =
                [own_host_name()].into_iter().chain(own_addresses.iter().map(Address::to_string));
            launcher
                .put(&host_key(roster.host_of(roster.own())), &Vec::from_iter(fields).join(","))?;
        }
        launcher.put(&port_key(roster.own()), &port.to_string())
    }

    pub fn new(membership: Membership, secret: Secret, own_addresses: Vec<Address>) -> Self {
        Self { membership, secret, own_addresses, hosts: HashMap::new() }
    }

    fn host_of(&mut self, peer: Peer) -> Result<&Host, Error> {
        let number = self.membership.roster.host_of(peer);
        if !self.hosts.contains_key(&number) {
            let card = self.membership.launcher.get(&host_key(number))?;
            let card = card.ok_or(Error::OtherLibrary(peer))?;
            let mut fields = card.split(',');
            let name = fields.next().unwrap_or_default().to_owned();
            let theirs = fields.map(str::parse).collect::<Result<Vec<_>, _>>()?;
            self.hosts
                .insert(number, Host { name, addresses: candidates(&theirs, &self.own_addresses) });
        }
        Ok(&self.hosts[&number])
    }
}

impl Directory for Cards {
    fn is_of_other_jobs(&self) -> bool {
        false
    }

    fn name_of(&self, peer: Peer) -> u64 {
        peer.0.into()
    }

    fn peer_named(&self, name: u64) -> Option<Peer> {
        (name < self.membership.roster.size().into()).then_some(Peer(name as u32))
    }

    fn callee(&mut self, peer: Peer) -> Result<Callee, Error> {
        let port = self.membership.launcher.get(&port_key(peer))?;
        let port = port.and_then(|port| port.parse().ok()).ok_or(Error::OtherLibrary(peer))?;
        let ips = self.host_of(peer)?.addresses.iter();
        let places = ips.map(|&ip| SocketAddr::new(ip, port)).collect();
        Ok(Callee { title: self.title(peer), secret: self.secret, places })
    }

    fn title(&mut self, peer: Peer) -> String {
        format!(
            "rank {} on {}",
            peer.0,
            self.host_of(peer).map_or("another host", |host| &host.name)
        )
    }
}

/// The kernel allows any bytes in a name, and a launcher's store does not.
pub fn own_host_name() -> String {
    let is_unfit = |letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter);
    rustix::system::uname().nodename().to_string_lossy().replace(is_unfit, "_")
}

fn host_key(host: u32) -> String {
    format!("muster-host-{host}")
}

fn port_key(peer: Peer) -> String {
    format!("muster-port-{}", peer.0)
}
