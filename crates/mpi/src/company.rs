//! Waiting in company: while there are tasks to move on, or other threads that take [`turns`].
//!
//! Of the threads that wait, one watches the transport, and the others follow: they sleep until there
//! is news for them. The deputy is a thread of the library's, which watches while the program computes.

use crate::runtime::{Runtime, end_if_orphaned};
use crate::tasks::Among;
use crate::testimony::{Lack, Vigil};
use crate::{Error, ErrorClass, Result, turns};
use muster_transport::{Idle, Woken};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::{self, Thread};
use std::time::Duration;

/// Another thread can open a connection that a sleeper does not watch, so none sleeps for longer.
const LONGEST_SHARED_NAP: Duration = Duration::from_millis(20);

/// A follower notes what it lacks each time that it lies down, so it notes no more than this.
const FOLLOWERS_NEEDS: usize = 32;

/// The deputy keeps out of the way while the program looks for messages at least this often.
const DEPUTY_TICK: Duration = Duration::from_millis(1);

/// Naps of a wait that no message will end: short ones at first, and so many of those.
const WATCH_NAPS: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(1)];
const SHORT_WATCH_NAPS: u32 = 1000;

/// How often the program has looked for messages, and whether it is waiting for one. The deputy reads
/// these without a turn.
static LOOKS: AtomicU32 = AtomicU32::new(0);
static HAS_WATCHER: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub(crate) struct Company {
    /// Whether every use of the runtime takes a turn once that is asked for.
    pub is_guarded: Cell<bool>,
    /// How many threads sleep on the transport, and whether they have been roused since the last lay down.
    sleepers: Cell<u32>,
    are_roused: Cell<bool>,
    /// The engine's count of changes when the waiters were last told.
    told: Cell<u64>,
    followers: RefCell<Vec<Follower>>,
    /// How many followers have been woken, and have yet to get their turn.
    summoned: Cell<u32>,
    demands: Cell<usize>,
    has_deputy: Cell<bool>,
}

struct Follower {
    thread: Thread,
    /// All that it waits for, if that is one transfer.
    transfer: Option<u32>,
    lack: Lack,
}

impl Company {
    /// What each follower lacks, unless one is about to go on.
    pub fn lacks(&self) -> Option<Vec<Lack>> {
        let followers = self.followers.borrow();
        (self.summoned.get() == 0).then(|| followers.iter().map(|it| it.lack.clone()).collect())
    }
}

/// While one of these lives, services run even if the program makes no call.
pub(crate) struct Demand(Rc<Runtime>);

impl Drop for Demand {
    fn drop(&mut self) {
        self.0.company.demands.update(|count| count.saturating_sub(1));
    }
}

impl Runtime {
    /// [`Runtime::wait_until`]'s step: returns once something has changed, or, with true, if `is_ready` holds.
    #[inline(never)]
    pub(crate) fn await_in_company(
        &self,
        is_ready: &mut dyn FnMut() -> bool,
        transfer: Option<u32>,
        vigil: &mut Vigil,
    ) -> bool {
        let seen = self.engine().changes();
        if self.engine().onlookers > 0 {
            self.run_tasks(Among::All);
            if is_ready() {
                return true;
            }
        }
        if self.engine().changes() != seen {
            return false;
        }
        if !turns::are_taken() {
            return self.watch(is_ready, seen, vigil);
        }
        note_look();
        if HAS_WATCHER.load(Relaxed) {
            return self.follow(is_ready, transfer, vigil);
        }
        HAS_WATCHER.store(true, Relaxed);
        self.engine().onlookers += 1;
        let was_ready = self.watch(is_ready, seen, vigil);
        self.engine().onlookers -= 1;
        HAS_WATCHER.store(false, Relaxed);
        was_ready
    }

    fn follow(
        &self,
        is_ready: &mut dyn FnMut() -> bool,
        transfer: Option<u32>,
        vigil: &mut Vigil,
    ) -> bool {
        let seen = self.engine().changes();
        let Some(lack) = self.lack_of(is_ready, FOLLOWERS_NEEDS) else { return true };
        if self.engine().changes() != seen {
            return false;
        }
        self.count_vigil(vigil);
        let (company, thread, call) = (&self.company, thread::current(), self.call.get());
        let id = thread.id();
        self.spread_news();
        company.followers.borrow_mut().push(Follower { thread, transfer, lack });
        while company.followers.borrow().iter().any(|follower| follower.thread.id() == id) {
            turns::end();
            thread::park();
            turns::take();
        }
        company.summoned.update(|count| count - 1);
        self.call.set(call);
        false
    }

    fn watch(&self, is_ready: &mut dyn FnMut() -> bool, seen: u64, vigil: &mut Vigil) -> bool {
        let (mut idle, mut was_ready) = (Idle::default(), false);
        self.spread_news();
        self.let_others_go_first();
        while !was_ready && !self.engine().progress() && self.engine().changes() == seen {
            was_ready = idle.is_about_to_sleep() && self.keep_vigil(vigil, is_ready);
            self.pause(&mut idle);
        }
        self.engine().endpoint.resume(&mut idle);
        was_ready
    }

    /// One step of idling, which lets other threads in.
    fn pause(&self, idle: &mut Idle) {
        let wants_room = self.engine().has_backlog();
        let nap = self.engine().endpoint.idle_apart(idle, wants_room);
        let Some(nap) = nap else { return self.let_others_go_first() };
        if !turns::are_taken() {
            return end_if_orphaned(nap.take(Duration::MAX));
        }
        self.spread_news();
        self.company.sleepers.update(|count| count + 1);
        self.company.are_roused.set(false);
        let call = self.call.get();
        turns::end();
        let woken = nap.undisturbed().take(LONGEST_SHARED_NAP);
        turns::take();
        self.call.set(call);
        self.company.sleepers.update(|count| count - 1);
        if self.company.sleepers.get() > 0 && woken == Woken::LookAgain {
            // This thread may have answered a bell that was meant for the other.
            self.engine().endpoint.rouse();
        }
        end_if_orphaned(woken);
    }

    /// A step of a test, which does not wait. Returns whether anything changed.
    #[inline(never)]
    pub(crate) fn advance_in_company(&self) -> bool {
        note_look();
        self.let_others_go_first();
        self.step(Among::All)
    }

    fn step(&self, among: Among) -> bool {
        let seen = self.engine().changes();
        self.engine().progress();
        self.run_tasks(among);
        self.engine().changes() != seen
    }

    #[inline]
    fn let_others_go_first(&self) {
        if turns::are_taken() && turns::is_wanted() {
            self.spread_news();
            let call = self.call.get();
            turns::pass();
            self.call.set(call);
        }
    }

    /// Says that something has changed which a wait or a task may depend on, though no message has moved.
    pub fn stir(&self) {
        self.engine().note_change();
    }

    /// Wakes the threads that wait, if they have missed something.
    fn spread_news(&self) {
        let (company, engine) = (&self.company, self.engine());
        let is_news = company.told.replace(engine.changes()) != engine.changes();
        let mut followers = company.followers.borrow_mut();
        let summon = |follower: Follower| {
            company.summoned.update(|count| count + 1);
            follower.thread.unpark();
        };
        if is_news {
            let is_concerned = |follower: &mut Follower| {
                follower.transfer.is_none_or(|id| engine.transfer(id).is_over())
            };
            followers.extract_if(.., is_concerned).for_each(summon);
        }
        if company.summoned.get() == 0 && !HAS_WATCHER.load(Relaxed) {
            // Someone has to watch for the rest.
            followers.pop().into_iter().for_each(summon);
        }
        if company.sleepers.get() > 0
            && (is_news || engine.has_backlog())
            && !company.are_roused.replace(true)
        {
            engine.endpoint.rouse();
        }
    }

    /// Ends this thread's turn, and returns whether it had one.
    pub fn end_turn(&self) -> bool {
        if turns::are_taken() {
            self.spread_news();
        }
        turns::end()
    }

    /// Runs something slow with other threads let in. It must touch nothing that they share.
    pub fn apart<T>(&self, slow: impl FnOnce() -> T) -> T {
        let call = self.call.get();
        let had_turn = self.end_turn();
        let value = slow();
        if had_turn {
            turns::take();
            self.call.set(call);
        }
        value
    }

    /// Moves messages until `is_ready`, which may come to hold without any.
    #[inline]
    pub fn watch_until(&self, mut is_ready: impl FnMut() -> bool) {
        if !is_ready() {
            self.watch_slowly(&mut is_ready);
        }
    }

    #[inline(never)]
    fn watch_slowly(&self, is_ready: &mut dyn FnMut() -> bool) {
        let (mut idle, mut naps) = (Idle::default(), 0);
        while !is_ready() {
            if self.advance() {
                (idle, naps) = (Idle::default(), 0);
            } else if idle.is_drowsy() {
                let nap = WATCH_NAPS[usize::from(naps == SHORT_WATCH_NAPS)];
                naps = SHORT_WATCH_NAPS.min(naps + 1);
                self.apart(|| thread::sleep(nap));
            } else {
                end_if_orphaned(self.engine().endpoint.idle(&mut idle, false));
            }
        }
    }

    /// Has services run while the program computes. A program in Rust gets no deputy, since it takes no turns.
    pub fn demand_progress(self: &Rc<Self>) -> Result<Demand> {
        struct Shared(&'static Runtime);
        // SAFETY: the deputy uses the runtime only in its turn, and so does a guarded runtime's owner.
        unsafe impl Send for Shared {}

        if self.company.is_guarded.get() && !self.company.has_deputy.get() {
            turns::begin();
            let shared = Shared(Box::leak(Box::new(self.clone())));
            muster_transport::spawn_prompt_thread(move || { shared }.0.deputise()).map_err(
                |cause| {
                    let message =
                        format_args!("cannot start the thread that serves other hosts: {cause}");
                    Error::new(ErrorClass::Other, message)
                },
            )?;
            self.company.has_deputy.set(true);
        }
        self.company.demands.update(|count| count + 1);
        Ok(Demand(self.clone()))
    }

    /// Makes the deputy leave, whatever is still demanded.
    pub(crate) fn dismiss_deputy(&self) {
        self.company.demands.set(0);
    }

    fn deputise(&self) {
        let mut looks = LOOKS.load(Relaxed);
        loop {
            thread::sleep(DEPUTY_TICK);
            let is_attended = |looks| HAS_WATCHER.load(Relaxed) || LOOKS.load(Relaxed) != looks;
            if !is_attended(looks) {
                turns::take();
                let mut idle = Idle::sleepy();
                while self.company.demands.get() > 0 && !is_attended(looks) {
                    if self.step(Among::Services) {
                        idle = Idle::sleepy();
                        self.spread_news();
                        self.let_others_go_first();
                    } else {
                        self.pause(&mut idle);
                    }
                }
                let is_wanted = self.company.demands.get() > 0;
                self.company.has_deputy.set(is_wanted);
                self.end_turn();
                if !is_wanted {
                    return;
                }
            }
            looks = LOOKS.load(Relaxed);
        }
    }
}

/// Only the thread whose turn it is counts.
fn note_look() {
    LOOKS.store(LOOKS.load(Relaxed).wrapping_add(1), Relaxed);
}
