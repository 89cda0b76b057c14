//! `muster run --check`, in a rank. It watches the buffers itself, and tells the controller's checker of all that has
//! another side. What may never return is told before MPI is called.

mod allowance;
mod buffers;
mod collectives;
mod communicators;
mod datatypes;
mod decoding;
mod dialect;
pub mod duty;
mod messages;
mod requests;
mod routes;
mod state;
mod stream;
mod tickets;

use std::cell::{Cell, RefCell, RefMut};
use std::sync::atomic::Ordering::Relaxed;

use muster_check_steps::{Direction, Ending};
use muster_trace::Mode;

use crate::calls;
use crate::exports::{BYPASSES, DUTIES, HOOKS};
use crate::hook::{Form, Holder, Role, Words};
use crate::library::{Abi, Status, address_behind, pass_on};
use crate::sites::SiteCache;
use crate::thread::Thread;
use collectives::Begun;
use duty::{Call, Flow, Task};
use messages::Exchange;
use state::{NEEDS_STATUSES, State};
use tickets::Plan;

/// What each thread has for itself.
#[derive(Default)]
pub struct Bench {
    /// It is borrowed during a call, so that those which the library makes within it are only passed on.
    room: RefCell<Room>,
    /// The hook of a call within which the program's own may come.
    calling_back: Cell<Option<usize>>,
}

#[derive(Default)]
struct Room {
    sites: SiteCache,
    /// For a program that wants none.
    statuses: Vec<Status>,
    /// The requests as they were, since MPI clears those that finish.
    handles: Vec<usize>,
}

/// One call on its way through.
struct Passage<'a> {
    key: usize,
    words: &'a mut Words,
    caller: usize,
    thread: &'static Thread,
    is_recorded: bool,
}

/// Stands before [`calls::record`].
#[inline(always)]
pub unsafe fn run(key: usize, words: &mut Words, caller: usize, mode: Mode) -> i32 {
    let is_recorded = mode.traces || mode.profiles;
    let (thread, duty) = (Thread::current(), &DUTIES[key / 2]);
    let (bench, mut passage) = (&thread.bench, Passage { key, words, caller, thread, is_recorded });
    // SAFETY: these are the call's own words.
    unsafe {
        // A profiling tool may stand between the recorder and the library, and call the twin.
        let is_twin = || key % 2 == 1 && bench.calling_back.get() == Some(key / 2);
        let Some(mut room) = bench.room.try_borrow_mut().ok().filter(|_| !is_twin()) else {
            return passage.pass_on();
        };
        match duty.task {
            Task::Message(direction) if HOOKS[key / 2].form == Form::Blocking => {
                passage.exchange(&mut room, direction)
            }
            Task::Message(direction) => passage.post(&mut room, direction),
            Task::Complete => passage.complete(&mut room),
            Task::Collective(flow) => passage.collective(room, flow),
            Task::None => {
                // Another library's file calls are made of public ones, which must not be taken for the program's.
                let hook = &HOOKS[key / 2];
                if !is_recorded
                    && hook.role != Role::Control
                    && !matches!(hook.holder, Some((Holder::File, _)))
                {
                    BYPASSES[key].store(address_behind(key), Relaxed);
                }
                passage.pass_on_lending(room).0
            }
            _ => passage.other(room),
        }
    }
}

impl Passage<'_> {
    #[inline(always)]
    fn site(&self, room: &mut Room) -> u32 {
        room.sites.of_call(self.key / 2, self.caller, self.words.as_ptr())
    }

    #[inline(always)]
    fn with<Value>(
        &self,
        site: u32,
        action: impl FnOnce(&mut State, Call) -> Value,
    ) -> Option<Value> {
        State::with(
            self.thread.number,
            #[inline(always)]
            |state| action(state, self.call(site)),
        )
    }

    #[inline(always)]
    fn call(&self, site: u32) -> Call<'_> {
        let (hook, duty) = (&HOOKS[self.key / 2], &DUTIES[self.key / 2]);
        Call { hook, duty, words: self.words, abi: Abi::get(), site }
    }

    #[inline(always)]
    unsafe fn pass_on(&mut self) -> i32 {
        // SAFETY: only statuses have been put in, where the program wanted none.
        unsafe {
            match self.is_recorded {
                true => calls::record(self.key, self.words, self.caller),
                false => pass_on(self.key, self.words),
            }
        }
    }

    /// Lets the program's callbacks have the room meanwhile.
    #[inline(always)]
    unsafe fn pass_on_lending(
        &mut self,
        room: RefMut<'static, Room>,
    ) -> (i32, RefMut<'static, Room>) {
        let bench = &self.thread.bench;
        if !DUTIES[self.key / 2].calls_back {
            // SAFETY: as for `pass_on`.
            return (unsafe { self.pass_on() }, room);
        }
        drop(room);
        let outer = bench.calling_back.replace(Some(self.key / 2));
        // SAFETY: likewise.
        let code = unsafe { self.pass_on() };
        bench.calling_back.set(outer);
        (code, bench.room.borrow_mut())
    }

    /// Gives the call so many statuses, if it has none.
    #[inline(always)]
    fn lend_statuses(&mut self, room: &mut Room, count: usize) {
        if let Some(word) = HOOKS[self.key / 2].status.map(|it| &mut self.words[usize::from(it)])
            && *word == Abi::get().no_status
        {
            room.statuses.resize(room.statuses.len().max(count).max(1), Status::default());
            *word = room.statuses.as_mut_ptr() as usize;
        }
    }

    #[inline(always)]
    unsafe fn keep_handles(&self, room: &mut Room) {
        let call = self.call(0);
        room.handles.clear();
        if let Some(array) = call.address(call.hook.requests) {
            let count = call.number(call.hook.length).unwrap_or(1).max(0) as usize;
            // SAFETY: the array has so many.
            unsafe {
                match call.abi.has_narrow_handles {
                    true => {
                        let handles = std::slice::from_raw_parts(array as *const i32, count);
                        room.handles.extend(handles.iter().map(|&it| it as usize));
                    }
                    false => room
                        .handles
                        .extend(std::slice::from_raw_parts(array as *const usize, count)),
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn exchange(&mut self, room: &mut Room, direction: Direction) -> i32 {
        let (site, exchange) = (self.site(room), &mut Exchange::default());
        // SAFETY: it is a blocking send or receive.
        unsafe {
            self.with(
                site,
                #[inline(always)]
                |state, call| state.begin_exchange(call, direction, exchange),
            );
            if exchange.open.is_some() {
                self.lend_statuses(room, 1);
            }
            let code = self.pass_on();
            self.with(
                site,
                #[inline(always)]
                |state, call| state.end_exchange(call, exchange, code),
            );
            code
        }
    }

    #[inline(never)]
    unsafe fn post(&mut self, room: &mut Room, direction: Direction) -> i32 {
        // SAFETY: it is a send or a receive that yields a request.
        unsafe {
            let code = self.pass_on();
            if code == 0 {
                self.with(
                    self.site(room),
                    #[inline(always)]
                    |state, call| state.post(call, direction),
                );
            }
            code
        }
    }

    #[inline(never)]
    unsafe fn complete(&mut self, room: &mut Room) -> i32 {
        // SAFETY: it is a wait or a test.
        unsafe {
            self.keep_handles(room);
            if NEEDS_STATUSES.load(Relaxed) {
                self.lend_statuses(room, room.handles.len());
            }
            let code = self.pass_on();
            if code != 0 || self.has_found() {
                let site = self.site(room);
                self.with(
                    site,
                    #[inline(always)]
                    |state, call| state.complete(call, &mut room.handles, code),
                );
            }
            code
        }
    }

    /// Whether a call that has worked was no poll in vain.
    #[inline(always)]
    unsafe fn has_found(&self) -> bool {
        let call = self.call(0);
        // SAFETY: the call has written it.
        unsafe { call.output(call.hook.flag.or(call.hook.finished_count), 0) != Some(0) }
    }

    #[inline(never)]
    unsafe fn collective(&mut self, mut room: RefMut<'static, Room>, flow: Flow) -> i32 {
        let (site, begun) = (self.site(&mut room), &mut Begun::default());
        // SAFETY: it is a collective.
        unsafe {
            self.with(
                site,
                #[inline(always)]
                |state, call| state.begin_collective(call, flow, begun),
            );
            let (code, _room) = self.pass_on_lending(room);
            self.with(
                site,
                #[inline(always)]
                |state, call| state.end_collective(call, flow, begun, code),
            );
            code
        }
    }

    /// A delete callback may still use the communicator, and another thread may get its handle before this call returns.
    unsafe fn free(&mut self, room: RefMut<'static, Room>) -> i32 {
        // SAFETY: it takes a communicator by address.
        unsafe {
            let closing = self.with(0, |state, call| state.closing(call)).flatten();
            let (code, _room) = self.pass_on_lending(room);
            self.with(0, |state, _| closing.filter(|_| code == 0).map(|it| state.close(it)));
            code
        }
    }

    /// The calls that few loops spend their time in.
    #[inline(never)]
    unsafe fn other(&mut self, mut room: RefMut<'static, Room>) -> i32 {
        let task = DUTIES[self.key / 2].task;
        // SAFETY: the duty says what each word is.
        unsafe {
            let mut claimed = None;
            match task {
                Task::Probe => self.lend_statuses(&mut room, 1),
                Task::Start => self.keep_handles(&mut room),
                Task::Inspect if HOOKS[self.key / 2].length.is_some() => {
                    self.keep_handles(&mut room)
                }
                Task::Inspect => {
                    let handle = Abi::get().handle(self.words[0]);
                    room.handles.splice(.., [handle]);
                }
                Task::Claim => {
                    claimed = self.with(self.site(&mut room), |it, call| it.claim(call)).flatten()
                }
                Task::FreeRequest => {
                    self.with(self.site(&mut room), |it, call| it.free_request(call));
                }
                Task::Finalize => {
                    self.with(self.site(&mut room), |it, call| it.finalize(call.site));
                }
                Task::Free => return self.free(room),
                Task::FreeDatatype => drop(self.with(0, |state, call| {
                    state.era += 1;
                    call.handle_behind(call.duty.subject).map(|it| state.datatypes.forget(it.0))
                })),
                _ => {}
            }
            let (code, mut room) = self.pass_on_lending(room);
            if let Some((ticket, buffer)) = claimed {
                let has_request = code == 0 || HOOKS[self.key / 2].form == Form::Blocking;
                let ending = if has_request { Ending::Awaited } else { Ending::Withdrawn };
                self.with(self.site(&mut room), |state, call| {
                    state.stream.complete_at(call.site);
                    state.conclude(call, ticket, [None, buffer], ending);
                });
            } else if code == 0
                && (!matches!(task, Task::Probe | Task::Inspect) || self.has_found())
            {
                self.after_other(&mut room, task);
            }
            code
        }
    }

    /// For one that has worked.
    unsafe fn after_other(&self, room: &mut Room, task: Task) -> Option<()> {
        // SAFETY: the duty says what each word is.
        unsafe {
            match task {
                Task::Init => State::begin(self.call(0), self.thread.number),
                Task::Create => self.with(0, |state, call| state.create(call, None))?,
                Task::Commit => self.with(0, |state, call| {
                    state.era += 1;
                    call.handle_behind(call.duty.subject).map(|it| state.datatypes.commit(it.0))
                })?,
                Task::Probe => self.with(self.site(room), |state, call| state.probe(call))?,
                Task::Start => {
                    self.with(self.site(room), |it, call| it.start_all(call, &room.handles))
                }
                Task::Inspect => {
                    self.with(self.site(room), |it, call| it.inspect(call, &room.handles))
                }
                Task::Cancel => self.with(self.site(room), |state, call| state.cancel(call))?,
                Task::Request | Task::Claim => self.with(self.site(room), |state, call| {
                    let plan =
                        Plan { site: call.site, message: None, open: None, buffers: [None, None] };
                    state.adopt(call, plan);
                }),
                _ => None,
            }
        }
    }
}
