//! TCP links to the roamers of other hosts. Each has a secret of its own, which is on its card.

use super::Name;
use super::parcel::{Assembly, Tray};
use crate::remote::Carrier;
use crate::secret::Secret;
use crate::tcp::{self, Callee, Directory, Entrance, Identity, Shared};
use crate::{Error, Peer, Settings, while_trying};
use muster_network::{Address, candidates, local_addresses};
use std::cell::RefCell;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The rest of a body is read straight into it from this length on.
const DIRECT_BYTES: usize = 8 << 10;

/// The news of a peer's end may come so much later than the failure of its link.
const LOSS_PATIENCE: Duration = Duration::from_secs(2);

struct Entry {
    assembly: Assembly,
    /// Until it is called.
    callee: Option<Callee>,
    title: String,
}

/// Any caller that has proved itself gets an entry.
#[derive(Default)]
struct Book {
    peers: HashMap<Name, Peer>,
    entries: Vec<Entry>,
    vacant: Vec<Peer>,
    losses: Vec<(Name, String, Instant)>,
}

impl Book {
    fn enter(&mut self, name: Name) -> Peer {
        *self.peers.entry(name).or_insert_with(|| {
            let title = "a process of another host".to_owned();
            let entry = Entry { assembly: Assembly::new(name), callee: None, title };
            let peer = self.vacant.pop().unwrap_or(Peer(self.entries.len() as u32));
            match self.entries.get_mut(peer.index()) {
                Some(vacant) => *vacant = entry,
                None => self.entries.push(entry),
            }
            tcp::make_room_for_connections(2 * self.entries.len() as u32);
            peer
        })
    }
}

impl Directory for Rc<RefCell<Book>> {
    fn is_of_other_jobs(&self) -> bool {
        true
    }

    fn name_of(&self, peer: Peer) -> u64 {
        self.borrow().entries[peer.index()].assembly.from.0
    }

    fn peer_named(&self, name: u64) -> Option<Peer> {
        Some(self.borrow_mut().enter(Name(name)))
    }

    fn callee(&mut self, peer: Peer) -> Result<Callee, Error> {
        let callee = self.borrow_mut().entries[peer.index()].callee.take();
        callee.ok_or_else(|| Error::Unreachable(format!("{} has no address", self.title(peer))))
    }

    fn title(&mut self, peer: Peer) -> String {
        self.borrow().entries[peer.index()].title.clone()
    }

    fn bear_loss(&mut self, peer: Peer, sentence: &str) -> bool {
        let name = Name(self.name_of(peer));
        self.borrow_mut().losses.push((name, sentence.to_owned(), Instant::now()));
        true
    }
}

pub struct Far {
    pub carrier: Box<dyn Carrier>,
    pub card: String,
    book: Rc<RefCell<Book>>,
    addresses: Vec<Address>,
    readable: Vec<Peer>,
}

impl Far {
    pub fn open(own: Name, settings: &Settings, abort: fn(&str) -> !) -> Result<Far, Error> {
        let (addresses, secret) = (local_addresses(&settings.network)?, Secret::fresh()?);
        let entrance = Entrance::open(&addresses, settings.ports)?;
        let places = String::from_iter(addresses.iter().map(|address| format!(",{address}")));
        let (card, book) =
            (format!("{secret},{}{places}", entrance.port), Rc::<RefCell<Book>>::default());
        let shared = Arc::new(Shared::new().map_err(while_trying("set up for TCP"))?);
        let rank = std::env::var("MUSTER_RANK").ok().and_then(|it| it.parse().ok()).unwrap_or(0);
        let (identity, directory) =
            (Identity { name: own.0, rank, secret }, Box::new(book.clone()));
        let abort: tcp::Abort = Box::new(move |sentence| abort(sentence));
        let carrier = tcp::start(shared, identity, entrance, directory, abort, settings.timeout)?;
        Ok(Far { carrier, card, book, addresses, readable: Vec::new() })
    }

    pub fn introduce(&mut self, name: Name, card: &str, title: String) -> Option<Peer> {
        let mut fields = card.split(',');
        let (secret, port) = (Secret::parse(fields.next()?)?, fields.next()?.parse().ok()?);
        let theirs = fields.map(|it| it.parse().ok()).collect::<Option<Vec<_>>>()?;
        let ips = candidates(&theirs, &self.addresses).into_iter();
        let places = ips.map(|ip| SocketAddr::new(ip, port)).collect();
        let mut book = self.book.borrow_mut();
        let peer = book.enter(name);
        let entry = &mut book.entries[peer.index()];
        (entry.callee, entry.title) =
            (Some(Callee { title: title.clone(), secret, places }), title);
        Some(peer)
    }

    /// Adds the peers whose streams have ended to `ended`.
    pub fn receive(&mut self, scratch: &mut [u8], tray: &mut Tray, ended: &mut Vec<Name>) -> bool {
        self.carrier.flush();
        self.carrier.find_readable(&mut self.readable);
        let mut any = false;
        while let Some(peer) = self.readable.pop() {
            let count = self.read(peer, scratch, tray);
            ended.extend(count.is_none().then(|| Name(self.book.name_of(peer))));
            any |= count != Some(0);
        }
        any
    }

    /// Reads what has come from a peer, and drops its link.
    pub fn forget(&mut self, name: Name, scratch: &mut [u8], tray: &mut Tray) {
        self.carrier.flush();
        let Some(peer) = self.book.borrow().peers.get(&name).copied() else { return };
        while self.read(peer, scratch, tray).is_some_and(|count| count > 0) {}
        self.carrier.forget(peer);
        let mut book = self.book.borrow_mut();
        book.peers.remove(&name);
        book.losses.retain(|it| it.0 != name);
        book.entries[peer.index()].assembly = Assembly::new(name);
        book.vacant.push(peer);
    }

    pub fn take_loss(&mut self) -> Option<(Name, String)> {
        let loss = self.book.borrow_mut().losses.pop_if(|it| it.2.elapsed() > LOSS_PATIENCE);
        loss.map(|(name, sentence, _)| (name, sentence))
    }

    /// `None` means that the stream has ended.
    fn read(&mut self, peer: Peer, scratch: &mut [u8], tray: &mut Tray) -> Option<usize> {
        // The carrier looks in the book when a stream ends, so it cannot stay borrowed.
        let mut assembly = Assembly::new(Name(self.book.name_of(peer)));
        std::mem::swap(&mut assembly, &mut self.book.borrow_mut().entries[peer.index()].assembly);
        let count = self.read_into(&mut assembly, peer, scratch, tray);
        self.book.borrow_mut().entries[peer.index()].assembly = assembly;
        count
    }

    fn read_into(
        &mut self,
        assembly: &mut Assembly,
        peer: Peer,
        scratch: &mut [u8],
        tray: &mut Tray,
    ) -> Option<usize> {
        let room = assembly.room();
        if room.len() >= DIRECT_BYTES {
            let count = self.carrier.read(peer, [room, &mut []]).ok()?;
            assembly.advance(count, tray);
            return Some(count);
        }
        let count = self.carrier.read(peer, [scratch, &mut []]).ok()?;
        assembly.take(&scratch[..count], tray);
        Some(count)
    }
}
