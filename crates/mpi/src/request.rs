//! A transfer that runs while the program goes on.

use crate::engine::{Route, Selector};
use crate::error::refuse;
use crate::region::Region;
use crate::runtime::Runtime;
use crate::{Result, SendMode, Status};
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
    Running(u32),
}

/// What a persistent request does each time it starts. With no route or selector, nothing.
pub(crate) enum Plan {
    Send(Option<Route>, Region, SendMode),
    Receive(Option<Selector>, Region),
}

impl State {
    #[inline(always)]
    pub fn of_send(
        runtime: &Runtime,
        route: Option<Route>,
        region: &Region,
        mode: SendMode,
    ) -> Result<Self> {
        let Some(route) = route else { return Ok(Self::Sent) };
        if mode == SendMode::Buffered {
            return runtime.attached.borrow_mut().send(runtime, route, region).map(|()| Self::Sent);
        }
        let send =
            runtime.engine().send(route, region, mode == SendMode::Synchronous, runtime.site());
        Ok(send.map_or(Self::Sent, Self::Running))
    }

    #[inline(always)]
    pub fn of_receive(runtime: &Runtime, selector: Option<Selector>, region: Region) -> Self {
        match selector {
            Some(selector) => {
                Self::Running(runtime.engine().receive(selector, region, None, runtime.site()))
            }
            None => Self::ReceivedFromNobody,
        }
    }

    /// Waits for the end, and collects the transfer.
    #[inline(always)]
    pub fn complete(self, runtime: &Runtime) -> Result<Status> {
        match self {
            Self::Running(transfer) => runtime.complete(transfer),
            Self::ReceivedFromNobody => Ok(Status::FROM_NOBODY),
            Self::Inactive | Self::Sent => Ok(Status::EMPTY),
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

    /// Whether it can be started again after it has been waited for.
    #[inline(always)]
    pub fn is_persistent(&self) -> bool {
        self.plan.is_some()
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
            State::Running(transfer) => self.runtime.is_over(transfer),
            _ => true,
        }
    }

    /// Waits for the transfer to end, which leaves the request inactive.
    #[inline(always)]
    pub fn wait(&mut self) -> Result<Status> {
        std::mem::replace(&mut self.state, State::Inactive).complete(&self.runtime)
    }

    /// [`Self::wait`], if the transfer can end without waiting.
    #[inline]
    pub fn test(&mut self) -> Option<Result<Status>> {
        self.runtime.poll(|| self.is_complete()).then(|| self.wait())
    }

    /// What [`Self::wait`] would return, if the request is complete. It stays as it is.
    pub fn peek(&self) -> Option<Result<Status>> {
        match self.state {
            State::Running(transfer) => {
                self.is_complete().then(|| self.runtime.engine().transfer(transfer).outcome())
            }
            over => Some(over.complete(&self.runtime)),
        }
    }

    /// Cancels the transfer unless it has matched or left. Wait for it to learn which.
    pub fn cancel(&mut self) {
        if let State::Running(transfer) = self.state {
            self.runtime.engine().cancel(transfer);
        }
    }

    /// Starts a persistent request that is inactive.
    pub fn start(&mut self) -> Result<()> {
        let Some(plan) = &self.plan else {
            refuse!(
                Request,
                "only a persistent request, such as MPI_Send_init makes, can be started"
            );
        };
        if self.is_active() {
            refuse!(Request, "the request is still active; wait for it before starting it again");
        }
        self.state = match &**plan {
            Plan::Send(route, region, mode) => {
                State::of_send(&self.runtime, *route, region, *mode)?
            }
            Plan::Receive(selector, region) => {
                State::of_receive(&self.runtime, *selector, region.clone())
            }
        };
        Ok(())
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        if let State::Running(transfer) = self.state {
            self.runtime.engine().abandon(transfer);
        }
    }
}
