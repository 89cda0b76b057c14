//! Gives a world its processes' steps, in an order that makes them cheap to follow.
//!
//! The processes take short turns, and one that is ahead waits, which keeps what is unpaired in the processor's cache.
//! And a loop is followed only until the world comes back to a state that it has had. The same steps would bring it
//! there again and find nothing, so while every process repeats them they are only counted.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use crate::ledger::Ledger;
use crate::process::Process;
use crate::world::World;

const TURN_BYTES: usize = 2048;
/// A turn is made up to this much longer, to end where the steps look as they did at its start.
const STRETCH_BYTES: usize = 8192;
const LOOK_BYTES: usize = 32;
/// A rank with more waits that the replay has not passed is ahead.
const LEAD_WAITS: usize = 256;
/// The steps that are put off, of all ranks together, and of each at least.
const PUT_OFF_BYTES: usize = 8 << 20;
const MIN_PUT_OFF_BYTES: usize = 256 << 10;
/// A state is awaited for so many passes. Each time that is in vain, the next try comes twice as late.
const TRIAL_PASSES: u32 = 24;
const MAX_REST_PASSES: u32 = 1024;

#[derive(Default)]
pub struct Stream {
    pub process: Process,
    /// What lies past `taken` is yet to be followed.
    bytes: Vec<u8>,
    taken: usize,
    /// Whether its last piece was long, so that more will soon come.
    is_busy: bool,
    /// What has been followed since the trial began.
    lap: Vec<u8>,
}

impl Stream {
    pub fn add(&mut self, bytes: &[u8]) {
        if 2 * self.taken >= self.bytes.len() {
            self.bytes.drain(..std::mem::take(&mut self.taken));
        }
        self.bytes.extend(bytes);
        self.is_busy = bytes.len() > STRETCH_BYTES;
    }

    pub fn ahead(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    /// Leaves only the last so many bytes ahead.
    pub fn leave(&mut self, length: usize) {
        self.taken = self.bytes.len() - length;
    }

    /// Whether its steps begin another lap, as far as they have come.
    fn may_repeat(&self) -> bool {
        let length = self.lap.len().min(self.ahead().len());
        self.lap[..length] == self.ahead()[..length]
    }

    fn turn_length(&self, least: usize) -> usize {
        let ahead = self.ahead();
        let look = ahead.first_chunk::<LOOK_BYTES>();
        let mut ends = (least..ahead.len().min(least + STRETCH_BYTES)).step_by(4);
        ends.find(|&end| ahead[end..].first_chunk() == look).unwrap_or(least)
    }
}

enum Phase {
    /// So many passes are left until the next trial.
    Resting(u32),
    Trying {
        state: u64,
        operation_count: u64,
        passes_left: u32,
    },
    /// The streams' laps lead from the present state back to it, and have so many operations.
    Lapping(u64),
}

pub struct Feed {
    pub world: World,
    /// In the order in which they joined.
    streams: Vec<Stream>,
    /// Each rank's position there, while it lives.
    positions: Vec<Option<usize>>,
    phase: Phase,
    rest_passes: u32,
    /// Since it last had the chance to catch up.
    recent_bytes: usize,
    operation_count: u64,
}

impl Feed {
    pub fn new(job: u32, size: u32) -> Feed {
        let (world, positions) = (World::new(job, size), vec![None; size as usize]);
        Feed {
            world,
            streams: Vec::new(),
            positions,
            phase: Phase::Resting(1),
            rest_passes: 1,
            recent_bytes: 0,
            operation_count: 0,
        }
    }

    pub fn join(&mut self, stream: Stream) {
        self.positions[stream.process.rank as usize] = Some(self.streams.len());
        self.streams.push(stream);
    }

    pub fn stream(&mut self, rank: u32) -> Option<&mut Stream> {
        self.streams.get_mut(self.positions[rank as usize]?)
    }

    /// For a process that has ended. Says whether it was the last.
    pub fn bury(&mut self, rank: u32, ledger: &mut Ledger) -> bool {
        self.follow(true, ledger);
        let stream = self.stream(rank).map(std::mem::take);
        self.positions[rank as usize] = None;
        stream.is_some_and(|it| self.world.bury(it.process, ledger))
    }

    /// For each stream that has got more.
    pub fn take_news(&mut self, bytes: usize, ledger: &mut Ledger) {
        self.recent_bytes += bytes;
        self.follow(false, ledger);
    }

    /// Unless steps come so fast that none is put off for long.
    pub fn catch_up(&mut self, ledger: &mut Ledger) {
        let is_quiet = std::mem::take(&mut self.recent_bytes) < self.put_off_bytes();
        self.follow(is_quiet, ledger);
    }

    /// If it `is_urgent`, no step is put off.
    pub fn follow(&mut self, is_urgent: bool, ledger: &mut Ledger) {
        let count_before = self.operation_count;
        loop {
            if let Phase::Lapping(operation_count) = self.phase {
                if self.skip_laps(operation_count) && !is_urgent {
                    break;
                }
                self.rest();
            }
            if !self.pass(is_urgent, ledger) {
                break;
            }
            self.look_for_lap(ledger);
        }
        if is_urgent {
            self.rest();
        }
        ledger.operation_count += self.operation_count - count_before;
    }

    fn put_off_bytes(&self) -> usize {
        (PUT_OFF_BYTES / self.positions.len()).max(MIN_PUT_OFF_BYTES)
    }

    /// Gives each a turn that is due one, and says whether any has moved.
    fn pass(&mut self, is_urgent: bool, ledger: &mut Ledger) -> bool {
        // What follows a turn takes a look at every rank.
        let (least, limit) = (TURN_BYTES + 16 * self.positions.len(), self.put_off_bytes());
        let mut has_moved = false;
        for stream in &mut self.streams {
            let length = stream.ahead().len();
            let is_early = self.world.replay.backlog_of(stream.process.rank) > LEAD_WAITS
                || (stream.is_busy && length < least + STRETCH_BYTES);
            if length == 0 || (is_early && length < limit && !is_urgent) {
                continue;
            }
            let (turn, mut rest) = (stream.turn_length(least), &stream.bytes[stream.taken..]);
            self.operation_count += self.world.follow(&mut stream.process, &mut rest, turn, ledger);
            let end = stream.bytes.len() - rest.len();
            if let Phase::Trying { .. } = self.phase {
                stream.lap.extend(&stream.bytes[stream.taken..end]);
            }
            has_moved |= std::mem::replace(&mut stream.taken, end) < end;
        }
        has_moved
    }

    fn look_for_lap(&mut self, ledger: &Ledger) {
        let World { messages, rounds, replay, .. } = &self.world;
        // A digest would take longer than a pass.
        let is_crowded = || {
            messages.backlog() + rounds.backlog() + replay.backlog()
                > 16 * LEAD_WAITS * self.positions.len()
        };
        match self.phase {
            Phase::Resting(0) | Phase::Trying { .. } if is_crowded() => self.rest(),
            Phase::Resting(0) => {
                let (state, operation_count) = (self.state(ledger), self.operation_count);
                self.phase = Phase::Trying { state, operation_count, passes_left: TRIAL_PASSES };
            }
            Phase::Trying { state, operation_count, .. }
                if self.streams.iter().all(Stream::may_repeat) && self.state(ledger) == state =>
            {
                self.phase = Phase::Lapping(self.operation_count - operation_count);
            }
            Phase::Trying { passes_left: 0, .. } => self.rest(),
            Phase::Resting(ref mut left) | Phase::Trying { passes_left: ref mut left, .. } => {
                *left -= 1
            }
            Phase::Lapping(_) => {}
        }
    }

    /// Says whether there may be more, once more steps have come.
    fn skip_laps(&mut self, operation_count: u64) -> bool {
        while self.streams.iter().all(|it| it.ahead().starts_with(&it.lap)) {
            self.streams.iter_mut().for_each(|it| it.taken += it.lap.len());
            (self.operation_count, self.rest_passes) = (self.operation_count + operation_count, 1);
        }
        self.streams.iter().all(|it| it.may_repeat() && it.ahead().len() < self.put_off_bytes())
    }

    fn rest(&mut self) {
        if !matches!(self.phase, Phase::Resting(_)) {
            self.streams.iter_mut().for_each(|it| it.lap.clear());
            self.rest_passes = (2 * self.rest_passes).min(MAX_REST_PASSES);
            self.phase = Phase::Resting(self.rest_passes);
        }
    }

    /// A digest of all that decides what further steps lead to. Counts that only rise are taken from their present values.
    fn state(&self, ledger: &Ledger) -> u64 {
        let (mut hasher, World { messages, rounds, replay, .. }) =
            (FixedState::default().build_hasher(), &self.world);
        hasher.write_u64(ledger.note_count);
        self.streams.iter().for_each(|it| it.process.digest(&self.world, &mut hasher));
        messages.digest(replay, &mut hasher);
        rounds.digest(replay, &mut hasher);
        replay.digest(rounds, &mut hasher);
        hasher.finish()
    }
}
