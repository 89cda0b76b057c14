//! Where the ranks of other jobs call this process, and where it calls them.
//!
//! A door has a secret of its own, so a job's secret never leaves that job.

use super::own_machine;
use crate::remote::Carrier;
use crate::secret::Secret;
use crate::tcp::{self, Callee, Directory, Entrance, Identity, Nudger, Shared};
use crate::{Error, Launcher, Peer, Roster, Settings, while_trying};
use muster_network::{Address, PortRange, candidates, local_addresses};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;

/// No card is longer.
pub const CARD_BYTES: usize = 1024;

/// All that it takes to call a door.
struct Card {
    secret: Secret,
    machine: u64,
    host_name: String,
    loopback_port: u16,
    /// For callers on other machines: 0 and none, until there are such.
    port: u16,
    addresses: Vec<Address>,
}

impl Card {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        Some(Self {
            secret: Secret::parse(fields.next()?)?,
            machine: fields.next()?.parse().ok()?,
            host_name: fields.next()?.to_owned(),
            loopback_port: fields.next()?.parse().ok()?,
            port: fields.next()?.parse().ok()?,
            addresses: fields.map(|address| address.parse().ok()).collect::<Option<_>>()?,
        })
    }
}

pub struct Door {
    roster: Rc<Roster>,
    settings: Settings,
    shared: Arc<Shared>,
    secret: Secret,
    loopback_port: u16,
    far: OnceCell<(u16, Vec<Address>)>,
    cards: RefCell<HashMap<Peer, Card>>,
}

impl Door {
    pub fn open(
        roster: Rc<Roster>,
        settings: Settings,
        launcher: Rc<dyn Launcher>,
    ) -> Result<(Rc<Self>, Box<dyn Carrier>), Error> {
        let entrance = Entrance::open(&[tcp::loopback()], PortRange::default())?;
        let (own, timeout) = (roster.member(roster.own()), settings.timeout);
        let door = Rc::new(Self {
            roster,
            settings,
            shared: Arc::new(Shared::new().map_err(while_trying("set up for TCP"))?),
            secret: Secret::fresh()?,
            loopback_port: entrance.port,
            far: OnceCell::new(),
            cards: RefCell::default(),
        });
        let identity = Identity { name: own.name(), rank: own.rank, secret: door.secret };
        let (shared, directory) = (door.shared.clone(), Box::new(door.clone()));
        let abort: tcp::Abort = Box::new(move |sentence| launcher.abort(sentence));
        Ok((door, tcp::start(shared, identity, entrance, directory, abort, timeout)?))
    }

    pub fn card(&self, are_far: bool) -> Result<String, Error> {
        if are_far && self.far.get().is_none() {
            let addresses = local_addresses(&self.settings.network)?;
            let entrance = Entrance::open(&addresses, self.settings.ports)?;
            self.far.get_or_init(|| (entrance.port, addresses));
            self.shared.add_entrance(entrance);
        }
        let (port, addresses) = self.far.get().cloned().unwrap_or_default();
        let addresses: String = addresses.iter().map(|address| format!(",{address}")).collect();
        let (Self { secret, loopback_port, .. }, host_name) = (self, tcp::own_host_name());
        Ok(format!("{secret},{},{host_name},{loopback_port},{port}{addresses}", own_machine()))
    }

    pub fn accept_card(&self, peer: Peer, text: &str) -> Result<(), Error> {
        let garbled = || Error::Unreachable("another job's address is garbled".to_owned());
        let card = Card::parse(text).ok_or_else(garbled)?;
        let mut cards = self.cards.borrow_mut();
        // Two threads can bring an older card after a newer one.
        if card.port != 0 || !cards.contains_key(&peer) {
            cards.insert(peer, card);
        }
        Ok(())
    }

    pub fn nudger(&self) -> Nudger {
        Nudger::new(self.shared.clone())
    }
}

impl Directory for Rc<Door> {
    fn is_of_other_jobs(&self) -> bool {
        true
    }

    fn name_of(&self, peer: Peer) -> u64 {
        self.roster.member(peer).name()
    }

    fn peer_named(&self, name: u64) -> Option<Peer> {
        self.roster.others.borrow().named(name)
    }

    fn callee(&mut self, peer: Peer) -> Result<Callee, Error> {
        let (title, cards) = (self.title(peer), self.cards.borrow());
        let Some(card) = cards.get(&peer) else {
            return Err(Error::Unreachable(format!(
                "{title} has never been connected to this one"
            )));
        };
        let places = if card.machine == own_machine() {
            vec![(Ipv4Addr::LOCALHOST, card.loopback_port).into()]
        } else {
            let own = self.far.get().map_or(&[][..], |(_, addresses)| addresses);
            let ips = candidates(&card.addresses, own).into_iter();
            ips.map(|ip| SocketAddr::new(ip, card.port)).collect()
        };
        Ok(Callee { title, secret: card.secret, places })
    }

    fn title(&mut self, peer: Peer) -> String {
        let cards = self.cards.borrow();
        let host = cards.get(&peer).map_or("some host", |card| &card.host_name);
        format!("rank {} of another job on {host}", self.roster.rank_of(peer))
    }
}
