//! Perfetto's track events. The fields' numbers are those of its `perfetto_trace.proto`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use muster_analysis::{Run, SiteKind};
use muster_trace_file::Vitals;

use crate::destination::Out;
use crate::protobuf::Message;
use muster_analysis::timeline::{Call, Deed, Happening, Timeline, numbers_within_ranks};

mod packet {
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE: u32 = 10;
    pub const EVENT: u32 = 11;
    pub const INTERNED: u32 = 12;
    pub const FLAGS: u32 = 13;
    pub const TRACK: u32 = 60;
    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

mod event {
    pub const CATEGORY_ID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_ID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const NAME: u32 = 23;
    pub const SOURCE_ID: u32 = 34;
    pub const COUNTER_VALUE: u32 = 44;
    pub const FLOW: u32 = 47;
    pub const ENDING_FLOW: u32 = 48;
}

mod track {
    pub const ID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;
}

mod annotation {
    pub const NAME_ID: u32 = 1;
    pub const UNSIGNED: u32 = 3;
    pub const SIGNED: u32 = 4;
    pub const TEXT: u32 = 6;
    pub const ENTRY: u32 = 11;
    pub const ELEMENT: u32 = 12;
}

/// Each of these has its id in field 1, and its text in field 2.
mod interned {
    pub const CATEGORY: u32 = 1;
    pub const NAME: u32 = 2;
    pub const ANNOTATION_NAME: u32 = 3;
    pub const SOURCE: u32 = 4;
}

#[derive(Clone, Copy)]
enum Type {
    Begin = 1,
    End = 2,
    Instant = 3,
    Counter = 4,
}

/// Both lists are interned, with ids from 1. The category of calls comes before these, and is named for the library.
const CATEGORIES: [&str; 3] = ["region", "message", "marker"];
const KEYS: [&str; 10] = [
    "action",
    "communicator",
    "peer",
    "tag",
    "bytes",
    "parts",
    "waited_ns",
    "waited_for",
    "light",
    "colour",
];

/// After the first, in the order of [`CATEGORIES`].
enum Category {
    Call = 1,
    Region,
    Message,
    Marker,
}

/// In the order of [`KEYS`].
#[derive(Clone, Copy)]
enum Key {
    Action = 1,
    Communicator,
    Peer,
    Tag,
    Bytes,
    Parts,
    Waited,
    WaitedFor,
    Light,
    Colour,
}

/// Each one's value between two samples.
type Gauge = fn(&Vitals, &Vitals) -> f64;
const GAUGES: [(&str, Gauge); 10] = [
    ("CPU, user %", |old, new| share(old, new, |it| it.user_ms)),
    ("CPU, system %", |old, new| share(old, new, |it| it.system_ms)),
    ("memory used, bytes", |old, _| old.used_memory_bytes as f64),
    ("page faults/s", |old, new| rate(old, new, |it| it.page_faults)),
    ("major page faults/s", |old, new| rate(old, new, |it| it.major_page_faults)),
    ("context switches/s", |old, new| rate(old, new, |it| it.context_switches)),
    ("network received, bytes/s", |old, new| rate(old, new, |it| it.received_bytes)),
    ("network sent, bytes/s", |old, new| rate(old, new, |it| it.sent_bytes)),
    ("disk read, bytes/s", |old, new| rate(old, new, |it| it.read_bytes)),
    ("disk written, bytes/s", |old, new| rate(old, new, |it| it.written_bytes)),
];

fn growth(old: &Vitals, new: &Vitals, count: fn(&Vitals) -> u64) -> f64 {
    count(new).saturating_sub(count(old)) as f64
}

fn rate(old: &Vitals, new: &Vitals, count: fn(&Vitals) -> u64) -> f64 {
    1e9 * growth(old, new, count) / growth(old, new, |it| it.time_ns).max(1.0)
}

fn share(old: &Vitals, new: &Vitals, time: fn(&Vitals) -> u64) -> f64 {
    let all = |it: &Vitals| it.user_ms.wrapping_add(it.system_ms).wrapping_add(it.idle_ms);
    100.0 * growth(old, new, time) / growth(old, new, all).max(1.0)
}

pub fn write(run: &Run, out: &mut Out) -> io::Result<()> {
    let timeline = Timeline::of(run);
    let ranks = Vec::from_iter(run.ranks.iter().map(ToString::to_string));
    let mut writer = Writer { run, ranks: &ranks, out, buffer: Message::default() };
    writer.names()?;
    writer.tracks()?;
    writer.hosts(&timeline)?;
    for (time_ns, rank, marker) in timeline.markers() {
        writer.event(Type::Instant, rank_track(rank), time_ns, |it| {
            let text = if marker.text.is_empty() { "marker" } else { &marker.text };
            it.text(event::NAME, text).number(event::CATEGORY_ID, Category::Marker as u64);
            for (key, value) in [(Key::Light, marker.light), (Key::Colour, marker.colour)] {
                annotate(it, event::ANNOTATION, key, |it| {
                    it.number(annotation::SIGNED, value as u64)
                });
            }
        })?;
    }
    timeline.play(&mut |thread, happening| writer.happen(thread, happening))
}

/// It is the id of the process too. The threads' follow, and then the hosts'.
fn rank_track(rank: u32) -> u64 {
    u64::from(rank) + 1
}

struct Writer<'a> {
    run: &'a Run<'a>,
    ranks: &'a [String],
    out: &'a mut Out,
    buffer: Message,
}

impl Writer<'_> {
    fn thread_track(&self, thread: usize) -> u64 {
        (self.run.ranks.len() + thread) as u64 + 1
    }

    fn packet(&mut self, fill: impl FnOnce(&mut Message)) -> io::Result<()> {
        self.buffer.0.clear();
        self.buffer.nested(1, |it| fill(it.number(packet::SEQUENCE, 1)));
        self.out.write_all(&self.buffer.0)
    }

    fn track(&mut self, id: u64, fill: impl FnOnce(&mut Message)) -> io::Result<()> {
        self.packet(|it| _ = it.nested(packet::TRACK, |it| fill(it.number(track::ID, id))))
    }

    fn event(
        &mut self,
        kind: Type,
        track: u64,
        time_ns: u64,
        fill: impl FnOnce(&mut Message),
    ) -> io::Result<()> {
        self.packet(|it| {
            it.number(packet::TIMESTAMP, time_ns).number(packet::FLAGS, packet::NEEDS_STATE);
            it.nested(packet::EVENT, |it| {
                fill(it.number(event::TYPE, kind as u64).number(event::TRACK, track))
            });
        })
    }

    fn names(&mut self) -> io::Result<()> {
        let sites = &self.run.sites;
        let names = Vec::from_iter(sites.iter().map(|it| &*it.name));
        let library = self.run.library.name().to_ascii_lowercase();
        let categories = Vec::from_iter([&*library].into_iter().chain(CATEGORIES));
        let lists = [
            (interned::CATEGORY, &categories[..]),
            (interned::ANNOTATION_NAME, &KEYS),
            (interned::NAME, &names),
        ];
        self.packet(|it| {
            it.number(packet::FLAGS, packet::STATE_CLEARED).nested(packet::INTERNED, |it| {
                for (field, texts) in lists {
                    for (id, text) in (1..).zip(texts) {
                        it.nested(field, |it| _ = it.number(1, id).text(2, text));
                    }
                }
                for (id, frame) in (1..).zip(sites.iter().map(|it| &it.frame)) {
                    it.nested(interned::SOURCE, |it| {
                        it.number(1, id).text(2, &frame.file);
                        it.text(3, &frame.function).number(4, frame.line.into());
                    });
                }
            });
        })
    }

    fn tracks(&mut self) -> io::Result<()> {
        let run = self.run;
        for (number, rank) in (0..).zip(&run.ranks) {
            let (id, name) =
                (rank_track(number), format!("rank {rank} on {}", run.host_of(number)));
            self.track(id, |it| {
                it.nested(track::PROCESS, |it| _ = it.number(1, id).text(6, &name));
            })?;
        }
        for (thread, number) in numbers_within_ranks(run).into_iter().enumerate() {
            let (id, process) = (self.thread_track(thread), rank_track(run.threads[thread].rank));
            self.track(id, |it| {
                it.nested(track::THREAD, |it| {
                    it.number(1, process).number(2, id).text(5, &format!("thread {number}"));
                });
            })?;
        }
        Ok(())
    }

    fn hosts(&mut self, timeline: &Timeline) -> io::Result<()> {
        // A spawned job has an agent of its own, which samples the same host for part of the time.
        let mut hosts = BTreeMap::<&str, Vec<(u64, &Vitals)>>::new();
        for (number, agent) in self.run.trace.agents.iter().enumerate() {
            let samples = hosts.entry(&agent.info.host).or_default();
            let covered_ns = samples.last().map(|it| it.0);
            let more = agent.vitals.iter().map(|it| (timeline.time(number, it.time_ns), it));
            samples.extend(more.filter(|it| Some(it.0) > covered_ns));
        }
        let mut id = self.thread_track(self.run.threads.len());
        for (host, samples) in hosts.into_iter().filter(|it| it.1.len() > 1) {
            let parent = id;
            self.track(parent, |it| _ = it.text(track::NAME, &format!("host {host}")))?;
            for (name, gauge) in GAUGES {
                id += 1;
                self.track(id, |it| {
                    it.number(track::PARENT, parent).text(track::NAME, name);
                    it.nested(track::COUNTER, |_| {});
                })?;
                for pair in samples.windows(2) {
                    let bits = gauge(pair[0].1, pair[1].1).to_bits();
                    self.event(Type::Counter, id, pair[0].0, |it| {
                        it.fixed(event::COUNTER_VALUE, bits);
                    })?;
                }
            }
            id += 1;
        }
        Ok(())
    }

    fn happen(&mut self, thread: usize, happening: Happening) -> io::Result<()> {
        let (run, track) = (self.run, self.thread_track(thread));
        let named = |name| move |it: &mut Message| _ = it.text(event::NAME, name);
        match happening {
            Happening::Call(call) => self.call(track, call),
            Happening::Begin { site, time_ns } => {
                self.event(Type::Begin, track, time_ns, |it| name_site(it, run, site))
            }
            Happening::End { time_ns, .. } => self.event(Type::End, track, time_ns, |_| {}),
            Happening::Pause { time_ns } => {
                self.event(Type::Instant, track, time_ns, named("recording paused"))
            }
            Happening::Resume { time_ns } => {
                self.event(Type::Instant, track, time_ns, named("recording resumed"))
            }
        }
    }

    fn call(&mut self, track: u64, call: Call) -> io::Result<()> {
        let (run, ranks) = (self.run, self.ranks);
        let deeds = || call.deeds.iter().filter(|it| it.action().is_some());
        self.event(Type::Begin, track, call.start_ns, |it| {
            name_site(it, run, call.site);
            if deeds().count() > 1 {
                annotate(it, event::ANNOTATION, Key::Parts, |it| {
                    deeds().fold(it, |it, deed| {
                        it.nested(annotation::ELEMENT, |it| {
                            describe(it, annotation::ENTRY, deed, ranks)
                        })
                    })
                });
            } else if let Some(deed) = deeds().next() {
                describe(it, event::ANNOTATION, deed, ranks);
            }
            if let Some((length_ns, cause)) = call.wait {
                annotate(it, event::ANNOTATION, Key::Waited, |it| {
                    it.number(annotation::UNSIGNED, length_ns)
                });
                annotate(it, event::ANNOTATION, Key::WaitedFor, |it| {
                    it.text(annotation::TEXT, &ranks[cause as usize])
                });
            }
        })?;
        // Perfetto turns an arrow to point at the slice that starts later, and with a late sender that is the
        // send. So each end of a message is an instant within its call.
        let ends = [
            (Deed::sends as fn(&Deed) -> bool, "sent", event::FLOW, call.start_ns),
            (Deed::receives, "received", event::ENDING_FLOW, call.end_ns),
        ];
        for (is_wanted, name, field, time_ns) in ends {
            for (id, _) in deeds().filter(|it| is_wanted(it)).filter_map(|it| it.message) {
                self.event(Type::Instant, track, time_ns, |it| {
                    it.text(event::NAME, name).fixed(field, id + 1);
                    it.number(event::CATEGORY_ID, Category::Message as u64);
                })?;
            }
        }
        self.event(Type::End, track, call.end_ns, |_| {})
    }
}

fn name_site(it: &mut Message, run: &Run, number: u32) {
    let (site, id) = (&run.sites[number as usize], u64::from(number) + 1);
    it.number(event::NAME_ID, id);
    let category = if site.kind == SiteKind::Call { Category::Call } else { Category::Region };
    it.number(event::CATEGORY_ID, category as u64);
    if site.frame != Default::default() {
        it.number(event::SOURCE_ID, id);
    }
}

fn describe(it: &mut Message, field: u32, deed: &Deed, ranks: &[String]) {
    let peer = deed.peer.map(|rank| &*ranks[rank as usize]);
    for (key, text) in [(Key::Action, deed.action()), (Key::Peer, peer)] {
        if let Some(text) = text {
            annotate(it, field, key, |it| it.text(annotation::TEXT, text));
        }
    }
    for (key, number) in [
        (Key::Communicator, deed.communicator.map(u64::from)),
        (Key::Tag, deed.tag().map(u64::from)),
        (Key::Bytes, Some(deed.part.bytes)),
    ] {
        if let Some(number) = number {
            annotate(it, field, key, |it| it.number(annotation::UNSIGNED, number));
        }
    }
}

fn annotate(
    it: &mut Message,
    field: u32,
    key: Key,
    value: impl FnOnce(&mut Message) -> &mut Message,
) {
    it.nested(field, |it| _ = value(it.number(annotation::NAME_ID, key as u64)));
}
