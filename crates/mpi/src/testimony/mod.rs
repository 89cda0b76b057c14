//! Telling the agent of a wait that has lasted, and answering its questions. `docs/hangs.md` says what follows.

mod needs;
mod statement;

use crate::runtime::{Call, Runtime};
use muster_witness::{Line, State};
use std::cell::{Cell, RefCell};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// A wait is reported once nothing has come of it for so long. A sleeper's third nap ends just after.
const PATIENCE: Duration = Duration::from_millis(250);
/// Messages for later may keep a wait from ever sleeping, so it also looks at the clock after so many rounds.
const ROUNDS_PER_LOOK: u32 = 256;
/// A program that polls looks for questions no more often.
const POLLERS_PERIOD: Duration = Duration::from_millis(20);

/// Something whose absence keeps a wait from ending.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    Transfer(u32),
    Probe(crate::engine::Selector),
    /// The end of a task.
    Task,
    /// A request that the program completes by itself.
    Program,
}

/// All that one call lacks.
#[derive(Clone)]
pub(crate) struct Lack {
    call: Call,
    awaited: Vec<Awaited>,
    needs_all: bool,
}

/// One wait, however many rounds it takes. Start each with the default.
#[derive(Default)]
pub(crate) struct Vigil {
    rounds: u32,
    is_counted: bool,
}

impl Vigil {
    /// Counts a round, and says whether it is time for [`Runtime::keep_vigil`].
    #[inline(always)]
    pub fn is_due(&mut self) -> bool {
        self.rounds = self.rounds.wrapping_add(1);
        self.rounds.is_multiple_of(ROUNDS_PER_LOOK)
    }
}

/// A stretch of time in which no transfer has ended, and no wait has begun.
#[derive(Clone, Copy)]
struct Lull {
    events: u64,
    since: Instant,
    looked_at: Instant,
    /// What the agent has last been told in it.
    told: Option<State>,
}

#[derive(Default)]
pub(crate) struct Testimony {
    /// Whether muster's agent has started this rank, and is still there.
    pub has_agent: Cell<bool>,
    /// Whether several of the program's threads may call at once.
    pub has_threads: Cell<bool>,
    pub is_finished: Cell<bool>,
    line: RefCell<Option<Line>>,
    vigils: Cell<u64>,
    lull: Cell<Option<Lull>>,
    /// Present while a wait's condition is run to learn what it lacks.
    noting: RefCell<Option<Lack>>,
    most_awaited: Cell<usize>,
}

impl Runtime {
    /// A step of a wait that is about to sleep. Returns whether `is_ready` was found to hold.
    #[cold]
    pub(crate) fn keep_vigil(&self, vigil: &mut Vigil, is_ready: &mut dyn FnMut() -> bool) -> bool {
        self.count_vigil(vigil);
        self.testimony.has_agent.get() && self.testify(is_ready, true)
    }

    /// The same for a program that has polled in vain many times.
    #[cold]
    pub(crate) fn note_polling(&self, is_ready: &mut dyn FnMut() -> bool) -> bool {
        let is_due = |lull: Lull| lull.looked_at.elapsed() >= POLLERS_PERIOD;
        self.testimony.has_agent.get()
            && self.testimony.lull.get().is_none_or(is_due)
            && self.testify(is_ready, false)
    }

    pub(crate) fn count_vigil(&self, vigil: &mut Vigil) {
        if !std::mem::replace(&mut vigil.is_counted, true) {
            self.testimony.vigils.update(|count| count + 1);
        }
    }

    /// Runs a condition to learn what it lacks, unless it holds. Of many things that it needs, it names `most`.
    pub(crate) fn lack_of(&self, is_ready: &mut dyn FnMut() -> bool, most: usize) -> Option<Lack> {
        self.testimony.most_awaited.set(most);
        let fresh = Lack { call: self.call.get(), awaited: Vec::new(), needs_all: false };
        let outer = self.testimony.noting.replace(Some(fresh.clone()));
        self.listeners.update(|count| count + 1);
        let changes = self.engine().changes();
        let was_ready = is_ready();
        self.listeners.update(|count| count - 1);
        let lack = self.testimony.noting.replace(outer);
        // A condition that has got on may have called the program, or let another thread in.
        let is_sure = changes == self.engine().changes();
        (!was_ready).then(|| lack.filter(|_| is_sure).unwrap_or(fresh))
    }

    /// Tells whoever listens that the running condition lacks this.
    #[cold]
    pub(crate) fn note(&self, lacking: Awaited) {
        match lacking {
            Awaited::Transfer(transfer) => crate::tasks::note_transfer(self, transfer),
            Awaited::Probe(_) => crate::tasks::note_condition(),
            Awaited::Task | Awaited::Program => {}
        }
        self.testimony.noting.borrow_mut().iter_mut().for_each(|lack| lack.awaited.push(lacking));
    }

    /// Has a condition that needs all of several things name the rest, if anyone wants to know.
    #[cold]
    pub(crate) fn note_need_of_all(&self, ask_about_rest: &dyn Fn(usize)) {
        let noted = self.testimony.noting.borrow_mut().as_mut().map(|lack| lack.needs_all = true);
        noted.into_iter().for_each(|()| ask_about_rest(self.testimony.most_awaited.get()));
    }

    pub(crate) fn fall_silent(&self) {
        self.testimony.has_agent.set(false);
        self.testimony.line.take();
        self.engine().endpoint.wake_for(None);
    }

    fn events(&self) -> u64 {
        self.engine().ended_count() + self.testimony.vigils.get()
    }

    fn testify(&self, is_ready: &mut dyn FnMut() -> bool, waits: bool) -> bool {
        let (testimony, now, events) = (&self.testimony, Instant::now(), self.events());
        let fresh = Lull { events, since: now, looked_at: now, told: None };
        let mut lull = testimony.lull.get().filter(|it| it.events == events).unwrap_or(fresh);
        let query = testimony.line.borrow_mut().as_mut().map_or(Ok(None), Line::query);
        let Ok(query) = query else {
            self.fall_silent();
            return false;
        };
        let is_long = now - lull.since >= PATIENCE;
        // What kept it free, such as another thread, may have ended without a sign.
        let is_due = match lull.told {
            None => is_long,
            Some(State::Free) => waits && is_long && now - lull.looked_at >= PATIENCE,
            Some(_) => false,
        };
        lull.looked_at = if is_due || !waits { now } else { lull.looked_at };
        testimony.lull.set(Some(lull));
        if query.is_none() && !is_due {
            return false;
        }
        let Some(lack) = self.lack_of(is_ready, usize::MAX) else {
            // The agent asks no more until it has an answer.
            query.iter().for_each(|query| self.say(&self.statement(None, false, Some(query))));
            return true;
        };
        let has_lasted = waits && is_long && self.events() == events;
        let statement = self.statement(Some(lack), has_lasted, query.as_ref());
        if query.is_some() || lull.told != Some(statement.state) {
            self.say(&statement);
        }
        testimony.lull.set(Some(Lull { told: Some(statement.state), ..lull }));
        false
    }

    fn say(&self, statement: &muster_witness::Statement) {
        let mut line = self.testimony.line.borrow_mut();
        if line.is_none() {
            *line = Line::open();
            let copy = line.as_ref().and_then(|line| line.as_fd().try_clone_to_owned().ok());
            self.testimony.has_agent.set(line.is_some());
            self.engine().endpoint.wake_for(copy);
        }
        line.iter().for_each(|line| line.state(statement));
    }
}
