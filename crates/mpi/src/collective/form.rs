//! The three forms of a collective call. They share one check of the arguments and one algorithm, which
//! a blocking call polls on the stack and the others keep on the heap.

use super::Team;
use crate::comm::Channel;
use crate::{Comm, Request, Result, Status};
use std::pin::Pin;
use std::rc::Rc;

/// When a collective's work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Within the call, which gives no request.
    Blocking,
    /// From the call until its request is complete.
    Nonblocking,
    /// Each time that its request is started. Ranks may start their requests in different orders.
    Persistent,
}

/// A communicator's collectives in one [`Form`]. Each means what the method of [`Comm`] of that name does.
#[derive(Clone, Copy)]
pub struct Collectives<'a> {
    pub(super) comm: &'a Comm,
    form: Form,
}

/// The request of a call that is not blocking.
pub type Begun = Result<Option<Request>>;

impl Comm {
    /// Its collectives in any form. A request keeps the communicator, the datatypes and the operation.
    ///
    /// # Safety
    /// The buffers of a call must stay valid, and be left alone, while its request is active, and
    /// whatever its operation borrows must outlive the request and the work that it began.
    #[inline(always)]
    pub unsafe fn collectives(&self, form: Form) -> Collectives<'_> {
        Collectives { comm: self, form }
    }

    #[inline(always)]
    pub(super) fn blocking(&self) -> Collectives<'_> {
        Collectives { comm: self, form: Form::Blocking }
    }
}

/// An algorithm with its arguments, which can be run any number of times.
trait Algorithm {
    fn begin<'a>(&'a self, team: &'a Team<'a>) -> Pin<Box<dyn Future<Output = ()> + 'a>>;
}

impl<F: AsyncFn(&Team<'_>)> Algorithm for F {
    fn begin<'a>(&'a self, team: &'a Team<'a>) -> Pin<Box<dyn Future<Output = ()> + 'a>> {
        Box::pin(self(team))
    }
}

impl Collectives<'_> {
    /// `algorithm` must own all that it uses, but for the memory of buffers and operations.
    #[inline(always)]
    pub(super) fn launch(self, algorithm: impl AsyncFn(&Team<'_>)) -> Begun {
        if self.form != Form::Blocking {
            return Ok(Some(self.defer(Rc::new(algorithm))));
        }
        let team = self.comm.team();
        team.run(algorithm(&team)).map(|()| None)
    }

    #[inline(never)]
    fn defer(self, algorithm: Rc<dyn Algorithm + '_>) -> Request {
        // SAFETY: only `Comm::collectives` gives such a form, and its caller vouches for what is borrowed.
        let algorithm: Rc<dyn Algorithm> = unsafe { std::mem::transmute(algorithm) };
        let (comm, runtime) = (self.comm.clone(), self.comm.runtime());
        let tag = comm.next_deferred_tag();
        if self.form == Form::Nonblocking {
            return Request::of_task(runtime, perform(comm, tag, algorithm));
        }
        // Every start has the one tag. Its messages keep their order, so the starts cannot mix.
        // It lies below the wildcard, where the tags of other calls never come round to.
        let tag = i32::MIN + tag % i32::MAX;
        Request::recurring(runtime, move || perform(comm.clone(), tag, algorithm.clone()))
    }
}

async fn perform(comm: Comm, tag: i32, algorithm: Rc<dyn Algorithm>) -> Result<Status> {
    let team = Team::of_all(&comm, Channel::Collective, tag);
    team.finish(algorithm.begin(&team)).await.map(|()| Status::EMPTY)
}
