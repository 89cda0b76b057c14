//! OTF2, written by the system's library.
//!
//! That keeps a file and megabytes for each thread that is open, so the events are put aside, and then given to it
//! one thread at a time.

#[allow(unsafe_code)]
mod library;
mod target;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::Result;
use muster_analysis::{Run, SiteKind};
use muster_trace::{Act, Pattern};

use crate::operation::Operation;
use crate::requests::Requests;
use crate::spill::Spill;
use library::{Collective, Definition, Event, Library, Message, UNDEFINED};
use muster_analysis::timeline::{Call, Deed, Happening, Timeline, numbers_within_ranks};
use target::Target;

mod paradigm {
    pub const USER: u8 = 1;
    pub const MPI: u8 = 4;
}

mod role {
    pub const FUNCTION: u8 = 1;
    pub const CODE: u8 = 4;
    pub const BARRIER: u8 = 15;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const ONE_SIDED: u8 = 29;
}

pub fn write(run: &Run, input: &Path, output: &Path) -> Result<()> {
    let (target, library) = (Target::prepare(input, output)?, Library::load()?);
    let known_groups = run.groups.iter().map(|it| it.iter().all(Option::is_some)).collect();
    let ranks = run.threads.iter().map(|it| it.rank);
    let threads = ranks.zip(numbers_within_ranks(run));
    // Each member of a communicator needs one, even if it has no events.
    let silent = (0..run.ranks.len() as u32)
        .filter(|rank| run.threads.binary_search_by_key(rank, |it| it.rank).is_err());
    let locations = threads.chain(silent.map(|rank| (rank, 0)));
    let locations =
        Vec::from_iter(locations.map(|(rank, number)| Location { rank, number, event_count: 0 }));
    let mut events = Events {
        run,
        spill: Spill::new(target.workplace(), locations.len())?,
        locations,
        requests: Requests::default(),
        operations: run.sites.iter().map(|it| Operation::of(&it.name)).collect(),
        roles: vec![role::FUNCTION; run.sites.len()],
        known_groups,
        communicators: BTreeMap::new(),
        last_ns: 0,
    };
    Timeline::of(run).play(&mut |thread, happening| events.happen(thread, happening))?;
    let definitions = events.definitions();
    library.write(target.workplace(), target.name(), events.spill, definitions)?;
    target.commit()
}

/// A thread.
struct Location {
    rank: u32,
    number: usize,
    event_count: u64,
}

struct Events<'a> {
    run: &'a Run<'a>,
    spill: Spill,
    locations: Vec<Location>,
    requests: Requests,
    /// These two are by site.
    operations: Vec<Option<&'static Operation>>,
    roles: Vec<u8>,
    /// Whether all members of each are in the trace.
    known_groups: Vec<bool>,
    /// OTF2's number for each that is used.
    communicators: BTreeMap<u32, u32>,
    last_ns: u64,
}

impl Events<'_> {
    fn put(&mut self, thread: usize, time_ns: u64, event: Event) -> io::Result<()> {
        self.last_ns = self.last_ns.max(time_ns);
        self.locations[thread].event_count += 1;
        self.spill.push(thread, &(time_ns, event))
    }

    fn happen(&mut self, thread: usize, happening: Happening) -> io::Result<()> {
        match happening {
            Happening::Call(call) => self.call(thread, call),
            Happening::Begin { site, time_ns } => self.put(thread, time_ns, Event::Enter(site)),
            Happening::End { site, time_ns, .. } => self.put(thread, time_ns, Event::Leave(site)),
            Happening::Pause { time_ns } => self.put(thread, time_ns, Event::Measuring(false)),
            Happening::Resume { time_ns } => self.put(thread, time_ns, Event::Measuring(true)),
        }
    }

    fn call(&mut self, thread: usize, call: Call) -> io::Result<()> {
        self.put(thread, call.start_ns, Event::Enter(call.site))?;
        for deed in call.deeds {
            self.note_role(call.site, deed);
            if let Some(event) = self.at_start(thread, call.site, deed) {
                self.put(thread, call.start_ns, event)?;
            }
        }
        for deed in call.deeds {
            if let Some(event) = self.at_end(thread, call.site, deed) {
                self.put(thread, call.end_ns, event)?;
            }
        }
        self.put(thread, call.end_ns, Event::Leave(call.site))
    }

    fn note_role(&mut self, site: u32, deed: &Deed) {
        self.roles[site as usize] = match (deed.part.act, self.operations[site as usize]) {
            (_, Some(operation)) => match operation.pattern {
                _ if operation.name == "barrier" => role::BARRIER,
                Pattern::FromRoot => role::ONE_TO_ALL,
                Pattern::ToRoot => role::ALL_TO_ONE,
                Pattern::All => role::ALL_TO_ALL,
                Pattern::Loose => role::OTHER_COLLECTIVE,
            },
            (Act::Access, _) => role::ONE_SIDED,
            (Act::Transfer, _) => role::FILE,
            (Act::Send | Act::StartSend | Act::Receive | Act::StartReceive, _) => {
                role::POINT_TO_POINT
            }
            _ => return,
        };
    }

    fn at_start(&mut self, thread: usize, site: u32, deed: &Deed) -> Option<Event> {
        let part = &deed.part;
        Some(match part.act {
            Act::Send => Event::Send(self.message(deed)?),
            Act::StartSend => {
                Event::StartSend(self.message(deed)?, self.requests.start(thread, site, part))
            }
            Act::StartReceive => {
                self.communicator(deed)?;
                Event::StartReceive(self.requests.start(thread, site, part))
            }
            Act::Collective => self.collective(site, deed).map(|_| Event::BeginCollective)?,
            Act::StartCollective => {
                self.collective(site, deed)?;
                Event::StartCollective(self.requests.start(thread, site, part))
            }
            _ => return None,
        })
    }

    fn at_end(&mut self, thread: usize, site: u32, deed: &Deed) -> Option<Event> {
        let part = &deed.part;
        Some(match part.act {
            Act::FinishSend => Event::FinishSend(self.requests.finish(thread, part)?.id),
            Act::Receive => Event::Receive(self.message(deed)?),
            Act::FinishReceive => match (self.requests.finish(thread, part), self.message(deed)?) {
                (Some(request), message) => Event::FinishReceive(message, request.id),
                (None, message) => Event::Receive(message),
            },
            Act::Collective => Event::EndCollective(self.collective(site, deed)?),
            Act::FinishCollective => {
                let request = self.requests.finish(thread, part)?;
                Event::FinishCollective(self.collective(request.site, deed)?, request.id)
            }
            _ => return None,
        })
    }

    fn communicator(&mut self, deed: &Deed) -> Option<u32> {
        let (own, next) = (deed.communicator?, self.communicators.len() as u32);
        let groups = self.run.communicators[own as usize].groups;
        let is_known = groups.iter().all(|&it| self.known_groups[it as usize]);
        is_known.then(|| *self.communicators.entry(own).or_insert(next))
    }

    /// There is none for a receive whose send is not in the trace, as it would be paired with a later one.
    fn message(&mut self, deed: &Deed) -> Option<Message> {
        let communicator = deed.message.and_then(|_| self.communicator(deed))?;
        let part = &deed.part;
        Some(Message {
            peer: part.peer as u32,
            communicator,
            tag: part.tag as u32,
            bytes: part.bytes,
        })
    }

    fn collective(&mut self, site: u32, deed: &Deed) -> Option<Collective> {
        let (operation, bytes) = (self.operations[site as usize]?, deed.part.bytes);
        let is_received = operation.pattern == Pattern::FromRoot;
        Some(Collective {
            operation: operation.otf2,
            communicator: self.communicator(deed)?,
            root: deed.peer.map_or(UNDEFINED, |_| deed.part.peer as u32),
            sent_bytes: if is_received { 0 } else { bytes },
            received_bytes: if is_received { bytes } else { 0 },
        })
    }

    /// Each kind is numbered from 0, in this order.
    fn definitions(&self) -> Vec<Definition> {
        let (run, started_ms) = (self.run, self.run.trace.run.started_unix_ms);
        let started_unix_ns = started_ms.checked_mul(1_000_000).filter(|&it| it > 0);
        let mut all = vec![
            Definition::Clock { length_ns: self.last_ns, started_unix_ns },
            Definition::Node { name: "hosts".into(), class: "machine", parent: UNDEFINED },
        ];
        let mut hosts = BTreeMap::new();
        for (number, rank) in (0..).zip(&run.ranks) {
            let next = hosts.len() as u32 + 1;
            let node = *hosts.entry(run.host_of(number)).or_insert_with_key(|&name| {
                all.push(Definition::Node { name: name.into(), class: "node", parent: 0 });
                next
            });
            all.push(Definition::Process { name: format!("rank {rank}"), node });
        }
        let mut first_locations = vec![0; run.ranks.len()];
        for (id, &Location { rank: process, number, event_count }) in (0..).zip(&self.locations) {
            all.push(Definition::Thread { name: format!("thread {number}"), event_count, process });
            if number == 0 {
                first_locations[process as usize] = id;
            }
        }
        all.extend(run.sites.iter().zip(&self.roles).map(|(site, &role)| {
            let (role, paradigm) = match site.kind {
                SiteKind::Call => (role, paradigm::MPI),
                _ => (role::CODE, paradigm::USER),
            };
            Definition::Region {
                name: site.name.clone(),
                frame: site.frame.clone(),
                role,
                paradigm,
            }
        }));
        all.push(Definition::Ranks(first_locations));
        let mut communicators = Vec::from_iter(&self.communicators);
        communicators.sort_by_key(|it| it.1);
        let mut numbers = BTreeMap::new();
        for (&own, _) in communicators {
            let groups = run.communicators[own as usize].groups.map(|group| {
                let next = numbers.len() as u32 + 1;
                *numbers.entry(group).or_insert_with(|| {
                    let members = run.groups[group as usize].iter().flatten();
                    all.push(Definition::Group(members.map(|&it| it.into()).collect()));
                    next
                })
            });
            all.push(Definition::Communicator { name: format!("communicator {own}"), groups });
        }
        all
    }
}
