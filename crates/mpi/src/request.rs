//! A transfer that runs while the program goes on.

use crate::engine::{Route, Selector};
use crate::error::refuse;
use crate::region::Region;
use crate::runtime::Runtime;
use crate::testimony::Awaited;
use crate::{Comm, Datatype, Encoding, Result, SendMode, Status};
use std::cell::RefCell;
use std::rc::Rc;

/// A nonblocking or persistent transfer.
///
/// Dropping one that is active lets it run to its end unobserved, as `MPI_Request_free` does.
pub struct Request {
    state: State,
    runtime: Rc<Runtime>,
    plan: Option<Box<Plan>>,
}

#[derive(Clone, Copy)]
pub(crate) enum State {
    Inactive,
    Sent,
    ReceivedFromNobody,
    /// A transfer's number. In half a word, the state would be stored in halves and loaded whole, and
    /// such a load waits until the message just sent has won its cache line.
    Running(usize),
    /// Someone else does the work, and keeps the plan's promise.
    Delegated,
}

/// What a persistent request does each time it starts, which with no route or selector is nothing.
pub(crate) enum Plan {
    Send(Comm, Option<Route>, Region, Datatype, SendMode),
    Receive(Comm, Option<Selector>, Region, Datatype),
    /// Work that is not one transfer, and how to begin it if it recurs.
    Delegate(Promise, Option<Begin>),
}

type Begin = Box<dyn FnMut(Promise)>;

/// The other end of a request whose work is done outside it.
#[derive(Clone)]
pub struct Promise {
    runtime: Rc<Runtime>,
    outcome: Rc<RefCell<Option<Result<Status>>>>,
    keeper: Awaited,
}

impl Promise {
    pub(crate) fn new(runtime: &Rc<Runtime>, keeper: Awaited) -> Self {
        Self { runtime: runtime.clone(), outcome: Rc::default(), keeper }
    }

    /// Completes the request.
    pub fn keep(&self, outcome: Result<Status>) {
        self.outcome.replace(Some(outcome));
        self.runtime.stir();
    }

    /// Whether the request is complete, and has not been waited for.
    pub fn is_kept(&self) -> bool {
        self.outcome.borrow().is_some()
    }

    /// [`Self::is_kept`], as a wait's condition.
    fn is_met(&self) -> bool {
        if !self.is_kept() && self.runtime.listeners.get() > 0 {
            self.runtime.note(self.keeper);
        }
        self.is_kept()
    }

    fn keep_with(self, work: impl Future<Output = Result<Status>> + 'static) {
        self.runtime.clone().spawn(async move { self.keep(work.await) });
    }
}

impl State {
    #[inline(always)]
    pub fn running(transfer: u32) -> Self {
        Self::Running(transfer as usize)
    }

    #[inline(always)]
    pub fn of_send(
        comm: &Comm,
        route: Option<Route>,
        region: &Region,
        datatype: &Datatype,
        mode: SendMode,
    ) -> Result<Self> {
        let Some(route) = route else { return Ok(Self::Sent) };
        if comm.mix().is_some() {
            return Self::of_send_in_mix(comm, route, region, datatype, mode);
        }
        Self::of_encoded_send(comm, route, region, Encoding::NONE, mode)
    }

    #[cold]
    #[inline(never)]
    fn of_send_in_mix(
        comm: &Comm,
        route: Route,
        region: &Region,
        datatype: &Datatype,
        mode: SendMode,
    ) -> Result<Self> {
        let region = comm.outgoing(region, datatype);
        Self::of_encoded_send(comm, route, &region, comm.encoding_of(datatype), mode)
    }

    #[inline(always)]
    fn of_encoded_send(
        comm: &Comm,
        route: Route,
        region: &Region,
        encoding: Encoding,
        mode: SendMode,
    ) -> Result<Self> {
        if mode == SendMode::Buffered {
            return comm.send_buffered(route, region, encoding).map(|()| Self::Sent);
        }
        let (runtime, synchronous) = (comm.runtime(), mode == SendMode::Synchronous);
        let send =
            runtime.engine().send_encoded(route, region, encoding, synchronous, runtime.site());
        Ok(send.map_or(Self::Sent, Self::running))
    }

    #[inline(always)]
    pub fn of_receive(
        comm: &Comm,
        selector: Option<Selector>,
        region: Region,
        datatype: &Datatype,
    ) -> Self {
        let Some(selector) = selector else { return Self::ReceivedFromNobody };
        let (runtime, treatment) =
            (comm.runtime(), comm.treatment(selector.pattern.source, datatype, 0));
        Self::running(runtime.engine().receive(selector, region, treatment, runtime.site()))
    }

    /// [`Self::complete`] within a task.
    pub async fn ended(self, runtime: &Runtime) -> Result<Status> {
        match self {
            Self::Running(transfer) => runtime.ended(transfer as u32).await,
            over => over.complete(runtime),
        }
    }

    /// Waits for the end, and collects the transfer.
    #[inline(always)]
    pub fn complete(self, runtime: &Runtime) -> Result<Status> {
        match self {
            Self::Running(transfer) => runtime.complete(transfer as u32),
            Self::ReceivedFromNobody => Ok(Status::FROM_NOBODY),
            Self::Inactive | Self::Sent | Self::Delegated => Ok(Status::EMPTY),
        }
    }
}

impl Request {
    #[inline(always)]
    pub(crate) fn started(runtime: &Rc<Runtime>, state: State) -> Self {
        Self { state, runtime: Rc::clone(runtime), plan: None }
    }

    pub(crate) fn persistent(runtime: &Rc<Runtime>, plan: Plan) -> Self {
        Self { state: State::Inactive, runtime: Rc::clone(runtime), plan: Some(Box::new(plan)) }
    }

    /// A request that is complete once its promise is kept.
    pub(crate) fn promised(promise: Promise) -> (Self, Promise) {
        let mut request = Self::persistent(&promise.runtime, Plan::Delegate(promise.clone(), None));
        request.state = State::Delegated;
        (request, promise)
    }

    /// A request that is complete already.
    pub(crate) fn finished(runtime: &Rc<Runtime>, outcome: Result<Status>) -> Self {
        let (request, promise) = Self::promised(Promise::new(runtime, Awaited::Task));
        promise.keep(outcome);
        request
    }

    /// Starts a task. If the request is dropped, that runs to its end unobserved.
    pub(crate) fn of_task(
        runtime: &Rc<Runtime>,
        work: impl Future<Output = Result<Status>> + 'static,
    ) -> Self {
        let (request, promise) = Self::promised(Promise::new(runtime, Awaited::Task));
        promise.keep_with(work);
        request
    }

    /// A persistent request, which each start gives a new task.
    pub(crate) fn recurring<Work: Future<Output = Result<Status>> + 'static>(
        runtime: &Rc<Runtime>,
        mut make: impl FnMut() -> Work + 'static,
    ) -> Self {
        let begin = Box::new(move |promise: Promise| promise.keep_with(make()));
        Self::persistent(runtime, Plan::Delegate(Promise::new(runtime, Awaited::Task), Some(begin)))
    }

    /// Whether it can be started again after it has been waited for.
    #[inline(always)]
    pub fn is_persistent(&self) -> bool {
        self.plan.as_deref().is_some_and(|plan| !matches!(plan, Plan::Delegate(_, None)))
    }

    /// Whether it has been started, and not yet waited for.
    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !matches!(self.state, State::Inactive)
    }

    /// Whether [`Self::wait`] would return at once. This moves no messages; see [`crate::Universe::poll`].
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        match self.state {
            State::Running(transfer) => self.runtime.is_over(transfer as u32),
            State::Delegated => self.promise().is_met(),
            _ => true,
        }
    }

    /// Waits for the transfer to end, which leaves the request inactive.
    #[inline(always)]
    pub fn wait(&mut self) -> Result<Status> {
        match std::mem::replace(&mut self.state, State::Inactive) {
            State::Delegated => self.await_promise(),
            state => state.complete(&self.runtime),
        }
    }

    #[inline(never)]
    fn await_promise(&self) -> Result<Status> {
        self.runtime.wait_until(|| self.promise().is_met());
        self.promise().outcome.take().expect("the wait has ended")
    }

    #[inline(never)]
    fn promise(&self) -> &Promise {
        match self.plan.as_deref() {
            Some(Plan::Delegate(promise, _)) => promise,
            _ => unreachable!("only such a plan delegates"),
        }
    }

    /// A wait for it to be complete, which does not borrow it: meanwhile another thread may cancel it.
    ///
    /// If the caller will go on to wait for more requests, `ask_about_rest` should ask up to so many of those
    /// whether they are complete. A deadlock among them can then be found.
    #[inline(always)]
    pub fn completion<Ask: Fn(usize)>(&self, ask_about_rest: Ask) -> impl FnOnce() + use<Ask> {
        let (runtime, state) = (self.runtime.clone(), self.state);
        let promise = matches!(state, State::Delegated).then(|| self.promise().clone());
        move || {
            let or_note_rest = |is_complete: bool| {
                if !is_complete && runtime.listeners.get() > 0 {
                    runtime.note_need_of_all(&ask_about_rest);
                }
                is_complete
            };
            match state {
                State::Running(id) => {
                    runtime.await_end(id as u32, || or_note_rest(runtime.is_over(id as u32)))
                }
                _ => runtime
                    .wait_until(|| or_note_rest(promise.as_ref().is_none_or(Promise::is_met))),
            }
        }
    }

    /// [`Self::wait`], if the transfer can end without waiting.
    #[inline]
    pub fn test(&mut self) -> Option<Result<Status>> {
        self.runtime.poll(|| self.is_complete()).then(|| self.wait())
    }

    /// What [`Self::wait`] would return, if the request is complete. It stays as it is.
    pub fn peek(&self) -> Option<Result<Status>> {
        match self.state {
            State::Running(transfer) => self
                .is_complete()
                .then(|| self.runtime.engine().transfer(transfer as u32).outcome()),
            State::Delegated => self.promise().outcome.borrow().clone(),
            over => Some(over.complete(&self.runtime)),
        }
    }

    /// Cancels the transfer unless it has matched or left. Wait for it to learn which.
    pub fn cancel(&mut self) {
        if let State::Running(transfer) = self.state {
            self.runtime.engine().cancel(transfer as u32);
        }
    }

    /// Starts a persistent request that is inactive.
    pub fn start(&mut self) -> Result<()> {
        let is_active = self.is_active();
        let plan = self.plan.as_deref_mut().filter(|plan| !matches!(plan, Plan::Delegate(_, None)));
        let Some(plan) = plan else {
            refuse!(
                Request,
                "only a persistent request, such as MPI_Send_init makes, can be started"
            );
        };
        if is_active {
            refuse!(Request, "the request is still active; wait for it before starting it again");
        }
        self.state = match plan {
            Plan::Send(comm, route, region, datatype, mode) => {
                State::of_send(comm, *route, region, datatype, *mode)?
            }
            Plan::Receive(comm, selector, region, datatype) => {
                State::of_receive(comm, *selector, region.clone(), datatype)
            }
            Plan::Delegate(promise, begin) => {
                begin.iter_mut().for_each(|begin| begin(promise.clone()));
                State::Delegated
            }
        };
        Ok(())
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        if let State::Running(transfer) = self.state {
            self.runtime.engine().abandon(transfer as u32);
        }
    }
}
