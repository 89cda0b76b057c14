//! Goes through all threads' events once, in the order of time.
//!
//! A call takes two turns. At its start it sends, and arrives at collectives. At its end it takes what it has
//! waited for. If that has not begun yet, the clocks are wrong: the thread is held up until it has, the call is
//! stretched that far, and all the thread's later times move along. This is Rabenseifner's controlled logical clock,
//! and leaves every other interval as it was.

mod channels;
mod gatherings;
mod observer;
mod order;

use muster_trace::{Act, EventKind, Part, Pattern};
use muster_trace_file::{Counter, Cursor, Tally};

use crate::{Clock, Process, Run};
use channels::{Channels, Found, Key};
use gatherings::Gatherings;
pub use observer::{Message, Observer, Repairs, Step, Wait, WaitKind};
use order::{NEVER, Order};

/// With several clocks, what has not begun so long after a call's end is taken to be missing from the file.
const PATIENCE_NS: i64 = 2_000_000_000;
/// A send that was quicker has not waited for its receiver.
const EAGER_NS: i64 = 10_000;

/// A thread's coming to a call that others wait for.
#[derive(Clone, Copy)]
struct Arrival {
    thread: u32,
    site: u32,
    time_ns: i64,
    delay: Delay,
}

/// A recent wait, and the thread and the site that it goes back to.
#[derive(Clone, Copy, Default)]
struct Delay {
    from_ns: i64,
    until_ns: i64,
    cause: (u32, u32),
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Start,
    End,
    /// If its turn comes before it is woken, it goes on without.
    HeldUp,
}

/// A thread's place in its events.
struct Walker<'a> {
    cursor: Cursor<'a>,
    counter: Counter,
    state: State<'a>,
}

struct State<'a> {
    thread: usize,
    process: &'a Process<'a>,
    clock: Clock,
    /// What stretching has added to its times.
    shift_ns: i64,
    turn: Turn,
    site: u32,
    start_ns: i64,
    end_ns: i64,
    /// How many of the call's parts have had their end.
    ended_count: usize,
    /// The last that the call has waited for.
    latest: Option<(WaitKind, Arrival)>,
    received: Vec<Message>,
    polled_ns: u64,
    delay: Delay,
}

/// What the threads have left for each other.
struct Exchange<'a> {
    run: &'a Run<'a>,
    order: Order,
    channels: Channels,
    gatherings: Gatherings,
    /// Each rank's latest call that was ready to receive.
    receivers: Vec<Option<Arrival>>,
    woken: Vec<usize>,
    message_count: u64,
    /// How long a call is held up for what must come before its end, and for what may.
    patience_ns: (i64, i64),
    repairs: Repairs,
}

/// Gives each thread's sums.
pub fn replay<'a>(run: &'a Run<'a>, observer: &mut impl Observer) -> (Vec<Tally>, Repairs) {
    let is_one_clock = run.trace.agents.windows(2).all(|it| it[0].info.clock == it[1].info.clock);
    let error_ns =
        run.clocks.iter().map(|it| it.error_ns).max().unwrap_or(0).min(PATIENCE_NS as u64) as i64;
    let mut exchange = Exchange {
        run,
        order: Order::new(run.threads.len()),
        channels: Channels::default(),
        gatherings: Gatherings::default(),
        receivers: vec![None; run.ranks.len()],
        woken: Vec::new(),
        message_count: 0,
        patience_ns: if is_one_clock { (0, 0) } else { (PATIENCE_NS, 2 * error_ns) },
        repairs: Repairs::default(),
    };
    let mut walkers = Vec::from_iter((0..run.threads.len()).map(|thread| Walker::new(run, thread)));
    walkers.iter_mut().for_each(|walker| walker.advance(&mut exchange, observer));
    while let Some(thread) = exchange.order.first() {
        walkers[thread].take_turn(&mut exchange, observer);
        while let Some(state) = exchange.woken.pop().map(|thread| &mut walkers[thread].state) {
            if state.turn == Turn::HeldUp {
                state.wait_for(Turn::End, &mut exchange.order);
            }
        }
    }
    let tally = |(walker, thread): (Walker, &crate::Thread)| walker.counter.finish(thread.lane.end);
    (walkers.into_iter().zip(&run.threads).map(tally).collect(), exchange.repairs)
}

impl<'a> Walker<'a> {
    fn new(run: &'a Run<'a>, thread: usize) -> Walker<'a> {
        let own = &run.threads[thread];
        let state = State {
            thread,
            process: &run.processes[own.process],
            clock: *run.clock_of(own.rank),
            shift_ns: 0,
            turn: Turn::Start,
            site: 0,
            start_ns: i64::MIN,
            end_ns: i64::MIN,
            ended_count: 0,
            latest: None,
            received: Vec::new(),
            polled_ns: 0,
            delay: Delay::default(),
        };
        Walker { cursor: run.trace.events(own.lane, 0), counter: Counter::default(), state }
    }

    /// Goes on to the next event that others have a part in.
    #[inline(always)]
    fn advance(&mut self, exchange: &mut Exchange, observer: &mut impl Observer) {
        let state = &mut self.state;
        while self.cursor.advance() {
            let event = self.cursor.event();
            self.counter.add(&event);
            state.set(event.site, event.start_ns, event.end_ns);
            match event.parts {
                [] => {}
                [Part { act: Act::Miss, .. }] => state.polled_ns += event.end_ns - event.start_ns,
                _ => return state.wait_for(Turn::Start, &mut exchange.order),
            }
            observer.step(&state.step(event.kind, event.parts));
        }
        exchange.order.set(state.thread, NEVER);
        let end = exchange.run.threads[state.thread].lane.end;
        if let Some((end, (site, start_ns))) = end.zip(end.and_then(|it| it.open_call)) {
            let last_ns = state.end_ns;
            state.set(site, start_ns, end.ended_ns.max(start_ns));
            if state.start_ns >= last_ns {
                observer.step(&state.step(EventKind::Call, &[]));
            }
        }
    }

    #[inline(always)]
    fn take_turn(&mut self, exchange: &mut Exchange, observer: &mut impl Observer) {
        let (state, event) = (&mut self.state, self.cursor.event());
        if state.turn == Turn::Start {
            let mut may_wait = false;
            event.parts.iter().for_each(|part| may_wait |= exchange.start(state, part, observer));
            if may_wait {
                return state.wait_for(Turn::End, &mut exchange.order);
            }
        } else {
            // Each part that is missing would take as long again.
            let is_final = state.turn == Turn::HeldUp;
            while let Some(part) = event.parts.get(state.ended_count) {
                if let Err(patience_ns) = exchange.end(state, part, is_final) {
                    state.turn = Turn::HeldUp;
                    return exchange.order.set(state.thread, 2 * (state.end_ns + patience_ns) + 2);
                }
                state.ended_count += 1;
            }
            state.conclude(observer);
        }
        observer.step(&state.step(event.kind, event.parts));
        self.advance(exchange, observer);
    }
}

impl State<'_> {
    #[inline(always)]
    fn set(&mut self, site: u32, start_ns: u64, end_ns: u64) {
        self.site = self.process.site(site);
        self.start_ns = self.clock.run_time(start_ns) + self.shift_ns;
        self.end_ns = self.clock.run_time(end_ns) + self.shift_ns;
    }

    /// At one time, starts come before ends.
    #[inline(always)]
    fn wait_for(&mut self, turn: Turn, order: &mut Order) {
        self.turn = turn;
        order.set(
            self.thread,
            if turn == Turn::Start { 2 * self.start_ns } else { 2 * self.end_ns + 1 },
        );
    }

    #[inline(always)]
    fn step<'a>(&self, kind: EventKind, parts: &'a [Part]) -> Step<'a> {
        Step {
            thread: self.thread,
            kind,
            site: self.site,
            start_ns: self.start_ns,
            end_ns: self.end_ns,
            parts,
        }
    }

    #[inline(always)]
    fn arrival(&self) -> Arrival {
        Arrival {
            thread: self.thread as u32,
            site: self.site,
            time_ns: self.start_ns,
            delay: self.delay,
        }
    }

    /// The call has waited for `other`, if that came late.
    #[inline(always)]
    fn note(&mut self, kind: WaitKind, other: Arrival) {
        if other.thread as usize != self.thread
            && self.latest.is_none_or(|(_, it)| it.time_ns < other.time_ns)
        {
            self.latest = Some((kind, other));
        }
    }

    /// And cannot have ended before.
    #[inline(always)]
    fn follow(&mut self, kind: WaitKind, other: Arrival, repairs: &mut Repairs) {
        self.note(kind, other);
        if other.time_ns > self.end_ns {
            let stretch_ns = other.time_ns - std::mem::replace(&mut self.end_ns, other.time_ns);
            self.shift_ns += stretch_ns;
            repairs.stretched_count += 1;
            repairs.longest_stretch_ns = repairs.longest_stretch_ns.max(stretch_ns as u64);
        }
    }

    #[inline(always)]
    fn conclude(&mut self, observer: &mut impl Observer) {
        self.ended_count = 0;
        for message in self.received.drain(..) {
            observer.received(&Message { received_ns: self.end_ns, ..message });
        }
        let polled_ns = std::mem::take(&mut self.polled_ns);
        let Some((kind, other)) = self.latest.take() else { return };
        let until_ns = other.time_ns.min(self.end_ns);
        let length_ns = (until_ns - self.start_ns).max(0);
        if length_ns == 0 && polled_ns == 0 {
            return;
        }
        let (from_ns, theirs) = (until_ns - length_ns - polled_ns as i64, other.delay);
        let overlap_ns = theirs.until_ns.min(until_ns) - theirs.from_ns.max(from_ns);
        let is_passed_on =
            2 * overlap_ns > until_ns - from_ns && theirs.cause.0 as usize != self.thread;
        let root = if is_passed_on { theirs.cause } else { (other.thread, other.site) };
        // A long wait is not forgotten for a short one that follows at once.
        let Delay { from_ns: old_from_ns, until_ns: old_until_ns, .. } = self.delay;
        if until_ns - old_until_ns > (old_until_ns - old_from_ns) / 2 {
            self.delay = Delay { from_ns, until_ns, cause: root };
        }
        observer.wait(&Wait {
            kind,
            thread: self.thread,
            site: self.site,
            length_ns: length_ns as u64,
            polled_ns,
            until_ns,
            cause: (other.thread as usize, other.site),
            root_cause: (root.0 as usize, root.1),
        });
    }
}

impl Exchange<'_> {
    /// Says whether the part has anything to do at the call's end.
    #[inline(always)]
    fn start(&mut self, state: &State, part: &Part, observer: &mut impl Observer) -> bool {
        let Some((communicator, peer)) = self.run.ends_of(state.process, part) else {
            return false;
        };
        let (own, is_slow) = (state.process.rank, state.end_ns - state.start_ns > EAGER_NS);
        match (part.act, peer) {
            (Act::Send | Act::StartSend | Act::SkippedSends, Some(peer)) => {
                let channel = self.channels.get(Key::new(communicator, own, peer, part.tag));
                if part.act == Act::SkippedSends {
                    channel.sent_count = channel.sent_count.wrapping_add(part.bytes);
                } else {
                    channel.send(state.arrival(), part.bytes, self.message_count);
                    observer.sent(state.thread, self.message_count);
                    self.message_count += 1;
                }
                if !channel.waiters.is_empty() {
                    self.woken.append(&mut channel.waiters);
                }
                part.act == Act::Send && is_slow
            }
            (Act::FinishSend, Some(_)) => is_slow || state.polled_ns > 0,
            (Act::Receive | Act::StartReceive, _) => {
                self.receivers[own as usize] = Some(state.arrival());
                part.act == Act::Receive
            }
            (Act::SkippedReceives, Some(peer)) => {
                let channel = self.channels.get(Key::new(communicator, peer, own, part.tag));
                channel.received_count = channel.received_count.wrapping_add(part.bytes);
                false
            }
            (Act::Collective | Act::StartCollective, root) => {
                let [one, other] =
                    self.run.communicators[communicator as usize].groups.map(|it| it as usize);
                let member_count = self.run.groups[one].len()
                    + if one == other { 0 } else { self.run.groups[other].len() };
                let (key, is_root) = (
                    (communicator, self.gatherings.count(communicator, own, 1)),
                    root == Some(own),
                );
                let gathering = self.gatherings.arrive(key, member_count, state.arrival(), is_root);
                if is_root || gathering.missing_count == 0 {
                    self.woken.append(&mut gathering.waiters);
                }
                part.act == Act::Collective
            }
            (Act::SkippedCollectives, _) => {
                self.gatherings.count(communicator, own, part.bytes);
                false
            }
            (act, _) => matches!(act, Act::FinishReceive | Act::Probe | Act::FinishCollective),
        }
    }

    /// An error is how long the thread is to be held up.
    #[inline(always)]
    fn end(&mut self, state: &mut State, part: &Part, is_final: bool) -> Result<(), i64> {
        let Some((communicator, peer)) = self.run.ends_of(state.process, part) else {
            return Ok(());
        };
        let own = state.process.rank;
        match (part.act, peer) {
            (Act::Send | Act::FinishSend, Some(peer)) => {
                let receiver =
                    self.receivers[peer as usize].filter(|it| it.time_ns <= state.end_ns);
                let is_slow = state.end_ns - state.start_ns > EAGER_NS || state.polled_ns > 0;
                receiver
                    .filter(|_| is_slow)
                    .into_iter()
                    .for_each(|it| state.note(WaitKind::LateReceiver, it));
            }
            (Act::Receive | Act::FinishReceive | Act::Probe, Some(peer)) => {
                let (channel, takes) = (
                    self.channels.get(Key::new(communicator, peer, own, part.tag)),
                    part.act != Act::Probe,
                );
                match channel.next() {
                    Found::NotYet if !is_final => {
                        channel.waiters.push(state.thread);
                        return Err(self.patience_ns.0);
                    }
                    Found::Sent(sent) => {
                        state.follow(WaitKind::LateSender, sent.arrival, &mut self.repairs);
                        state.received.extend(takes.then_some(Message {
                            id: sent.id,
                            sender: sent.arrival.thread as usize,
                            receiver: state.thread,
                            communicator,
                            tag: part.tag,
                            bytes: sent.bytes,
                            sent_ns: sent.arrival.time_ns,
                            received_ns: 0,
                        }));
                    }
                    Found::NotYet | Found::Unrecorded => {
                        channel.waiters.retain(|&it| it != state.thread);
                        self.repairs.unpaired_count += u64::from(takes);
                    }
                }
                channel.received_count = channel.received_count.wrapping_add(takes.into());
            }
            (Act::Collective | Act::FinishCollective, root) => {
                let age = u64::from(part.tag as u32 >> 2);
                let key = (
                    communicator,
                    self.gatherings.count(communicator, own, 0).wrapping_sub(age + 1),
                );
                let Some(gathering) = self.gatherings.get(key) else { return Ok(()) };
                let all = (gathering.missing_count == 0).then_some(gathering.latest);
                let (awaited, must) = match part.pattern() {
                    Pattern::FromRoot => (gathering.root, true),
                    Pattern::ToRoot => (all, root == Some(own)),
                    pattern => (all, pattern == Pattern::All),
                };
                match awaited {
                    None if !is_final => {
                        gathering.waiters.push(state.thread);
                        return Err(if must { self.patience_ns.0 } else { self.patience_ns.1 });
                    }
                    Some(other) if must => {
                        state.follow(WaitKind::Collective, other, &mut self.repairs)
                    }
                    // Who has come after its end, even by the clocks' error, did not keep it.
                    _ if gathering.latest.time_ns > state.end_ns + self.patience_ns.1 => {}
                    _ => state.note(WaitKind::Collective, gathering.latest),
                }
                self.gatherings.leave(key);
            }
            _ => {}
        }
        Ok(())
    }
}
