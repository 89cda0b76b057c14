//! Goes through all threads' events once, in the order of time.
//!
//! A call takes two turns. At its start it sends, and arrives at collectives. At its end it takes what it has
//! waited for. If that has not begun yet, the clocks are wrong: the thread is held up until it has, the call is
//! stretched that far, and all the thread's later times move along. This is Rabenseifner's controlled logical clock,
//! and leaves every other interval as it was.

mod channels;
mod exchange;
mod gatherings;
mod observer;
mod order;
mod state;

use muster_trace::{Act, EventKind, Part};
use muster_trace_file::{Counter, Cursor, Tally};

use crate::Run;
use channels::Channels;
use exchange::Exchange;
use gatherings::Gatherings;
pub use observer::{Message, Observer, Repairs, Step, Wait, WaitKind};
use order::{NEVER, Order};
use state::{Arrival, Delay, State, Turn};

/// With several clocks, what has not begun so long after a call's end is taken to be missing from the file.
const PATIENCE_NS: i64 = 2_000_000_000;
/// Threads of one host differ by less, since each works out the time between two readings for itself.
const OWN_ERROR_NS: i64 = 100_000;
/// Calls that start so soon after a thread's turn are taken in that turn, which saves half of them.
const PROMPT_NS: i64 = 5_000;

/// A thread's place in its events.
struct Walker<'a> {
    cursor: Cursor<'a>,
    counter: Counter,
    state: State<'a>,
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
        patience_ns: if is_one_clock { (OWN_ERROR_NS, 0) } else { (PATIENCE_NS, 2 * error_ns) },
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
            polled_site: 0,
            delay: Delay::default(),
        };
        Walker { cursor: run.trace.events(own.lane, 0), counter: Counter::default(), state }
    }

    /// Goes on to the next event that others have a part in.
    #[inline(always)]
    fn advance(&mut self, exchange: &mut Exchange, observer: &mut impl Observer) {
        let state = &mut self.state;
        let prompt_until_ns = state.end_ns + PROMPT_NS;
        while self.cursor.advance() {
            let event = self.cursor.event();
            self.counter.add(&event);
            state.set(event.site, event.start_ns, event.end_ns);
            match event.parts {
                [] => {}
                [Part { act: Act::Miss, .. }] => {
                    state.polled_ns += event.end_ns - event.start_ns;
                    state.polled_site = state.site;
                }
                _ if state.start_ns > prompt_until_ns => {
                    return state.wait_for(Turn::Start, &mut exchange.order);
                }
                parts if exchange.start_all(state, parts, observer) => {
                    return state.wait_for(Turn::End, &mut exchange.order);
                }
                _ => {}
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
            if exchange.start_all(state, event.parts, observer) {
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
