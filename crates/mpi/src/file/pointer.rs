//! The shared pointer. It lives in rank 0's memory, so it needs no file and outlasts no process.
//!
//! Where all ranks share memory, they move it there. Otherwise the others ask for it by message, and
//! rank 0 answers even while its program computes, which takes a thread and slows its other calls.

use super::agree::agree;
use super::mapped_word::MappedWord;
use crate::comm::Channel;
use crate::company::Demand;
use crate::region::Region;
use crate::{Comm, Error, Result, Source};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// Tags on the file's own communicator. A question is a number to add, and the answer the former value.
const QUESTION: i32 = 0;
const ANSWER: i32 = 1;

pub struct SharedPointer {
    comm: Comm,
    mapped: RefCell<Option<MappedWord>>,
    /// Where it is unless it is mapped.
    home: Rc<Home>,
    demand: Cell<Option<Demand>>,
}

#[derive(Default)]
struct Home {
    value: AtomicU64,
    /// The receive that waits for the next question.
    listening: Cell<Option<u32>>,
}

/// Stops at the largest value, where every access fails, and does not wrap round to the file's start.
fn add(value: &AtomicU64, units: u64) -> u64 {
    value
        .fetch_update(SeqCst, SeqCst, |value| Some(value.saturating_add(units)))
        .unwrap_or_else(|value| value)
}

fn number_in(message: &Region) -> u64 {
    let mut bytes = [0; size_of::<u64>()];
    message.read(0, &mut bytes);
    u64::from_le_bytes(bytes)
}

/// Sends a number, with no need to wait.
fn tell(comm: &Comm, rank: usize, tag: i32, number: u64) {
    let (mut engine, message) = (comm.runtime().engine(), Region::holding(&number.to_le_bytes()));
    if let Some(transfer) = engine.send(comm.route(Channel::User, rank, tag), &message, false, 0) {
        engine.abandon(transfer);
    }
}

/// Starts to receive a number.
fn listen(comm: &Comm, rank: Option<usize>, tag: i32) -> (u32, Region) {
    let (room, runtime) = (Region::scratch(size_of::<u64>()), comm.runtime());
    (
        runtime.engine().receive(
            comm.selector(Channel::User, rank, tag),
            room.clone(),
            None,
            runtime.site(),
        ),
        room,
    )
}

async fn serve(comm: Comm, home: Rc<Home>) {
    loop {
        let (transfer, question) = listen(&comm, None, QUESTION);
        home.listening.set(Some(transfer));
        let status = comm.runtime().ended(transfer).await;
        home.listening.set(None);
        let Ok(Source::Rank(rank)) =
            status.map(|status| if status.cancelled { Source::Nobody } else { status.source })
        else {
            return;
        };
        tell(&comm, rank as usize, ANSWER, add(&home.value, number_in(&question)));
    }
}

impl SharedPointer {
    /// Collective.
    pub fn new(comm: &Comm, start: u64) -> Result<Self> {
        let (runtime, mapped) = (comm.runtime(), MappedWord::among(comm)?);
        let is_server = mapped.is_none() && comm.rank() == 0 && comm.size() > 1;
        let pointer = Self {
            comm: comm.clone(),
            mapped: RefCell::new(mapped),
            home: Rc::default(),
            demand: Cell::new(None),
        };
        pointer.set(start);
        let demand = is_server.then(|| runtime.demand_progress()).transpose();
        runtime.block_on(agree(&comm.team(), demand.as_ref().map(drop).map_err(Error::clone)))?;
        pointer.demand.set(demand?);
        if is_server {
            runtime.serve(serve(comm.clone(), Rc::clone(&pointer.home)));
        }
        Ok(pointer)
    }

    /// Moves it on, and says where it was.
    pub fn advance(&self, units: u64) -> Result<u64> {
        if let Some(mapped) = &*self.mapped.borrow() {
            return Ok(add(mapped.get(), units));
        }
        if self.comm.rank() == 0 {
            return Ok(add(&self.home.value, units));
        }
        let (transfer, answer) = listen(&self.comm, Some(0), ANSWER);
        tell(&self.comm, 0, QUESTION, units);
        self.comm.runtime().complete(transfer).map(|_| number_in(&answer))
    }

    /// For when no rank uses it. Only rank 0's call counts.
    pub fn set(&self, value: u64) {
        if self.comm.rank() == 0 {
            self.mapped
                .borrow()
                .as_ref()
                .map_or(&self.home.value, MappedWord::get)
                .store(value, SeqCst);
        }
    }

    /// For when no rank uses it any more.
    pub fn close(&self) {
        self.mapped.take();
        self.demand.take();
        if let Some(transfer) = self.home.listening.take() {
            self.comm.runtime().engine().cancel(transfer);
        }
    }
}
