//! One recorded process: its socket and its rings.

use std::collections::VecDeque;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use muster_trace::{Decoder, LaneKind, Members, Notice, RingReader, SourceLine, now_ns};
use muster_trace_file::{Counter, Frame, LaneEnd, Marker, Place, Record};
use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use crate::collection::Collection;
use crate::mappings::Mappings;

const READ_BYTES: usize = 16 << 10;
const MAX_NOTICE_BYTES: usize = 16 << 20;
/// A process that talks without a break leaves room for the others after so many reads.
const MAX_READS: usize = 256;
/// And one that writes as fast as it is drained.
const MAX_CHUNKS: usize = 32;

pub struct Process {
    socket: UnixStream,
    incoming: Vec<u8>,
    files: VecDeque<OwnedFd>,
    rank: u32,
    /// It gets one with its first site, so a shell has none.
    number: Option<u32>,
    mappings: Mappings,
    site_names: Vec<String>,
    lanes: Vec<Lane>,
    has_called: bool,
}

struct Lane {
    kind: LaneKind,
    ring: RingReader,
    /// In the trace.
    number: Option<u32>,
    /// For the profile.
    sums: Option<(Decoder, Counter)>,
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Process {
    /// Only this user's.
    pub fn admit(socket: UnixStream) -> Option<Process> {
        let caller =
            socket_peercred(&socket).ok().filter(|it| it.uid == rustix::process::geteuid())?;
        let (incoming, files, rank, number, site_names, lanes, has_called) = Default::default();
        let mappings = Mappings::of(caller.pid);
        Some(Process {
            socket,
            incoming,
            files,
            rank,
            number,
            mappings,
            site_names,
            lanes,
            has_called,
        })
    }

    /// Hears it, drains it if that is wanted, and says whether it is still there.
    pub fn attend(&mut self, all: &mut Collection, is_due: bool, is_over: bool) -> bool {
        let has_ended = !self.hear(all) || is_over;
        if !(std::mem::take(&mut self.has_called) || is_due || has_ended) {
            return true;
        }
        let (now_ns, mut lanes) = (now_ns(), std::mem::take(&mut self.lanes));
        self.mappings.may_look_again();
        lanes.retain_mut(|lane| {
            let ended_ns = lane.ring.ended_ns().or(has_ended.then_some(now_ns));
            self.drain(lane, all);
            ended_ns.map(|ended_ns| self.close(lane, ended_ns, all)).is_none()
        });
        self.lanes.append(&mut lanes);
        !has_ended
    }

    /// Says whether the socket is still open.
    fn hear(&mut self, all: &mut Collection) -> bool {
        let mut piece = [0; READ_BYTES];
        for _ in 0..MAX_READS {
            let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let (mut control, flags) = (
                RecvAncillaryBuffer::new(&mut room),
                RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC,
            );
            match recvmsg(&self.socket, &mut [IoSliceMut::new(&mut piece)], &mut control, flags) {
                Ok(message) if message.bytes > 0 => self.incoming.extend(&piece[..message.bytes]),
                outcome => return matches!(outcome, Err(Errno::AGAIN)),
            }
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(files) = message {
                    self.files.extend(files);
                }
            }
            let incoming = std::mem::take(&mut self.incoming);
            let mut rest = &incoming[..];
            while let Some(notice) = Notice::decode(&mut rest) {
                let Ok(notice) = notice else { return false };
                self.heed(notice, all);
            }
            self.incoming = rest.to_vec();
            if self.incoming.len() > MAX_NOTICE_BYTES {
                return false;
            }
        }
        true
    }

    fn heed(&mut self, notice: Notice, all: &mut Collection) {
        let record = match notice {
            Notice::Hello { rank } => return self.rank = rank,
            Notice::Wake => return self.has_called = true,
            Notice::Mappings(text) => {
                return self.mappings.replace(muster_symbols::Maps::parse(&text));
            }
            Notice::Lane { kind, thread } => return self.open(kind, thread, all),
            Notice::Site { name, address, source } => {
                let place = match source {
                    Some(SourceLine { function, file, line }) => Some(all.places.number(Place {
                        module: file.clone(),
                        frames: vec![Frame { function, file, line }],
                    })),
                    None => {
                        (address != 0).then(|| self.mappings.place_of(address, &mut all.places))
                    }
                };
                self.site_names.push(name.clone());
                Record::Site { process: self.number(all), name, place }
            }
            Notice::Communicator { .. } if !all.mode.traces => return,
            Notice::Communicator { local, remote } => {
                let plain = |members: Members| {
                    members.iter().map(|it| (it.job, it.first, it.count, it.stride)).collect()
                };
                Record::Communicator {
                    process: self.number(all),
                    local: plain(local),
                    remote: plain(remote),
                }
            }
            Notice::JobKey(key) => Record::JobKey(key),
            Notice::Marker { time_ns, light, colour, text } => {
                Record::Marker(Marker { rank: self.rank, time_ns, light, colour, text })
            }
        };
        all.outbox.send(record);
    }

    fn number(&mut self, all: &mut Collection) -> u32 {
        *self.number.get_or_insert_with(|| {
            all.outbox.send(Record::Process { rank: self.rank });
            all.process_count += 1;
            all.process_count - 1
        })
    }

    fn open(&mut self, kind: LaneKind, thread: u32, all: &mut Collection) {
        let Some(Ok(ring)) = self.files.pop_front().map(|file| RingReader::open(&file)) else {
            return;
        };
        let number = (kind == LaneKind::Calls && all.mode.traces).then(|| {
            let process = self.number(all);
            all.outbox.send(Record::Lane { process, thread });
            all.lane_count += 1;
            all.lane_count - 1
        });
        let has_events = matches!(kind, LaneKind::Calls | LaneKind::Routines);
        let sums = (has_events && all.mode.profiles).then(Default::default);
        self.lanes.push(Lane { kind, ring, number, sums });
    }

    fn drain(&mut self, lane: &mut Lane, all: &mut Collection) {
        for (bytes, starts_segment) in std::iter::from_fn(|| lane.ring.take()).take(MAX_CHUNKS) {
            if lane.kind == LaneKind::Steps {
                // The sites that they name go first.
                self.hear(all);
                all.outbox.send(Record::Steps { process: self.number(all), bytes });
                continue;
            }
            if lane.kind == LaneKind::Samples {
                all.samples.add(
                    self.rank,
                    &bytes,
                    &self.site_names,
                    &mut self.mappings,
                    &mut all.places,
                );
            }
            if let Some((decoder, counter)) = &mut lane.sums {
                if starts_segment {
                    decoder.restart();
                }
                let mut rest = &bytes[..];
                while let Ok(event) = decoder.decode(&mut rest) {
                    counter.add(&event);
                }
            }
            if let Some(lane) = lane.number {
                all.outbox.send(Record::Events { lane, starts_segment, bytes });
            }
        }
    }

    fn close(&mut self, lane: &mut Lane, ended_ns: u64, all: &mut Collection) {
        if lane.kind == LaneKind::Steps {
            all.outbox.send(Record::Steps { process: self.number(all), bytes: Vec::new() });
        }
        let end = LaneEnd { ended_ns, open_call: lane.ring.open_call() };
        lane.number.into_iter().for_each(|number| all.outbox.send(Record::LaneEnd(number, end)));
        if let Some((_, counter)) = lane.sums.take() {
            let (process, tally) = (self.number(all), Box::new(counter.finish(Some(end))));
            all.outbox.send(Record::Tally { process, tally });
        }
    }
}
