//! The controller's side of shipping.
//!
//! Each parcel goes twice: first with checksums in place of contents, and then with the contents
//! that a host found neither in place nor in its cache.

mod includes;
mod products;
pub mod returns;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use muster_tree::Tree;

pub use products::collect_products;
pub use returns::{Returned, collect_written};

use crate::Error;
use crate::peers::Hosts;
use crate::protocol::{Answer, Ask, Checksum, Purpose};
use crate::report::Report;
use crate::session::{Observer, Session, by_share};
use crate::source::{Item, Stream, Walk, checksum_of};

/// All that a job takes along.
#[derive(Default)]
pub struct Shipment {
    parcels: Vec<Parcel>,
}

struct Parcel {
    purpose: Purpose,
    walk: Walk,
    /// Where in it the program is, or the ranks start.
    entry: PathBuf,
    /// The hosts that get it, if not all.
    takers: Option<Vec<usize>>,
}

/// Stands for a program or a folder of a shipment.
#[derive(Debug, Clone, Copy)]
pub struct Receipt(usize);

impl Shipment {
    /// Whether there is nothing to ship.
    pub fn is_empty(&self) -> bool {
        self.parcels.is_empty()
    }

    /// Adds a program.
    pub fn add_program(&mut self, file: &Path) -> Result<Receipt, Error> {
        self.add_files(vec![Item::named(file)?])
    }

    /// Adds a program, which is to have the relative path `name` in its parcel.
    pub fn add_program_as(&mut self, file: &Path, name: PathBuf) -> Result<Receipt, Error> {
        self.add_files(vec![Item { name, ..Item::named(file)? }])
    }

    /// Adds what `products` holds to the folder that the hosts have been sent. It does not count as
    /// written by the job.
    pub fn add_to_folder(&mut self, products: &Path) -> Result<Receipt, Error> {
        Ok(self.add(Purpose::Addition, Walk::new(Item::inside(products)?), PathBuf::new()))
    }

    /// Has only these hosts get one thing.
    pub fn restrict(&mut self, receipt: Receipt, hosts: &[usize]) {
        self.parcels[receipt.0].takers = Some(hosts.to_vec());
    }

    /// Leaves the `unwanted` folders out of one thing.
    pub fn leave_out_folders(&mut self, receipt: Receipt, unwanted: fn(&Path) -> bool) {
        let walk = &mut self.parcels[receipt.0].walk;
        *walk = walk.clone().only(move |path, found| !(found.is_dir() && unwanted(path)));
    }

    /// Adds a source file, with the headers that lie with it.
    pub fn add_source(&mut self, source: &Path) -> Result<Receipt, Error> {
        self.add_files(includes::with_headers(source)?)
    }

    fn add(&mut self, purpose: Purpose, walk: Walk, entry: PathBuf) -> Receipt {
        self.parcels.push(Parcel { purpose, walk, entry, takers: None });
        Receipt(self.parcels.len() - 1)
    }

    fn add_files(&mut self, items: Vec<Item>) -> Result<Receipt, Error> {
        let mut key = blake3::Hasher::new();
        for item in &items {
            let checksum = std::fs::File::open(&item.path).and_then(|file| checksum_of(&file));
            key.update(&checksum.map_err(Error::reading(&item.path))?);
            key.update(&item.attributes().mode.to_le_bytes());
            key.update(item.name.as_os_str().as_bytes()).update(&[0]);
        }
        let entry = items[0].name.clone();
        Ok(self.add(Purpose::Program(key.finalize().into()), Walk::new(items), entry))
    }

    /// Adds the folder that ranks are to work in, or only its `part` and the way there. They start
    /// at the relative path `start` in it.
    ///
    /// muster's `own` folders are left out, since the copy may be growing in one of them.
    pub fn add_folder(
        &mut self,
        folder: &Path,
        part: PathBuf,
        start: &Path,
        own: Vec<PathBuf>,
    ) -> Result<Receipt, Error> {
        let walk = Walk::new(vec![Item::named(folder)?]);
        let walk = walk.only(move |path, _| path.starts_with(&part) || part.starts_with(path));
        Ok(self.add(Purpose::Folder, without_muster(walk, own), start.to_owned()))
    }

    /// Sends it to the hosts of `tree`, which must be serving files.
    pub fn deliver(&self, tree: &mut Tree, observer: Observer) -> Result<Delivered, Error> {
        self.deliver_to(tree, observer)
    }

    /// The same, where only `hosts` are serving files, and get it.
    pub fn deliver_among(
        &self,
        tree: &mut Tree,
        hosts: &[usize],
        observer: Observer,
    ) -> Result<Delivered, Error> {
        self.deliver_in(Session::among(tree, hosts, observer))
    }

    pub(crate) fn deliver_to(
        &self,
        hosts: &mut dyn Hosts,
        observer: Observer,
    ) -> Result<Delivered, Error> {
        self.deliver_in(Session::new(hosts, observer))
    }

    fn deliver_in(&self, mut session: Session) -> Result<Delivered, Error> {
        let mut places = Vec::new();
        for parcel in &self.parcels {
            if session.report.succeeded() {
                places.push(deliver_parcel(&mut session, parcel)?);
            }
        }
        Ok(Delivered { report: session.close(), places })
    }
}

/// Leaves out muster's `own` folders, and what earlier jobs brought back.
pub fn without_muster(walk: Walk, own: Vec<PathBuf>) -> Walk {
    let walk = walk.only(move |path, _| own.iter().all(|own| own != path));
    walk.only(|path, found| !(found.is_dir() && path.ends_with(returns::FOLDER)))
}

/// A shipment that has been sent.
pub struct Delivered {
    /// Unless this has succeeded, the job cannot start and there are no paths.
    pub report: Report,
    places: Vec<Place>,
}

/// Where a parcel lies.
#[derive(Default)]
struct Place {
    folders: BTreeMap<usize, OsString>,
    entry: PathBuf,
    fingerprint: Checksum,
}

impl Delivered {
    /// The program to run, or the folder to start in, on the host at this position.
    pub fn path(&self, receipt: Receipt, host: usize) -> PathBuf {
        self.folder(receipt, host).join(&self.places[receipt.0].entry).components().collect()
    }

    /// The folder that holds all of a parcel.
    pub fn folder(&self, receipt: Receipt, host: usize) -> &Path {
        self.places[receipt.0].folders[&host].as_ref()
    }

    /// Changes with anything in a parcel but its times.
    pub fn fingerprint(&self, receipt: Receipt) -> [u8; 32] {
        self.places[receipt.0].fingerprint
    }
}

fn deliver_parcel(session: &mut Session, parcel: &Parcel) -> Result<Place, Error> {
    let Parcel { purpose, walk, entry, takers } = parcel;
    let everyone = takers.clone().unwrap_or_else(|| session.working());
    session.tell(&everyone, &Ask::Ship(purpose.clone()));
    let listing = session.push(vec![(everyone.clone(), Stream::of_checksums(walk.clone()))])?;
    let known = listing[0].known();
    let answers = session.ask(&everyone, &Ask::ListMissing, |answer| match answer {
        Answer::Missing(missing, place) => Some((missing, place)),
        _ => None,
    })?;
    if !session.report.succeeded() {
        return Ok(Place::default());
    }

    let shares = answers.iter().map(|(&host, (missing, _))| (host, missing));
    let mut streams = Vec::new();
    for (missing, hosts) in by_share(shares.filter(|(_, missing)| !missing.is_empty())) {
        let files = missing.iter().filter_map(|&index| known.get(index as usize));
        let expected: HashMap<_, _> = files.cloned().collect();
        let stream = Stream::of_exactly(walk.clone(), expected);
        session.progress.total.add(stream.total());
        streams.push((hosts, stream));
    }
    session.push(streams)?;
    session.conclude(&everyone, &Ask::Finish)?;
    let folders = answers.into_iter().map(|(host, (_, place))| (host, place)).collect();
    Ok(Place { folders, entry: entry.clone(), fingerprint: listing[0].outline() })
}
