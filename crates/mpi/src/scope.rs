//! Nonblocking transfers with borrowed buffers.

use crate::{
    Buffer, BufferMut, Comm, Destination, Request, Result, SendMode, Source, Status, TagFilter,
};
use std::cell::RefCell;
use std::marker::PhantomData;

/// Starts transfers whose buffers are borrowed until [`Comm::scope`] returns.
pub struct Scope<'buffers> {
    comm: Comm,
    requests: RefCell<Vec<Request>>,
    /// Invariant, so that no shorter borrow can pass for this one.
    borrowed: PhantomData<&'buffers mut &'buffers ()>,
}

/// A transfer of a [`Scope`]. Any that is not waited for ends with the scope.
pub struct ScopedRequest<'scope> {
    requests: &'scope RefCell<Vec<Request>>,
    index: usize,
}

impl Comm {
    /// Runs `body`, and then waits for every transfer that it started.
    ///
    /// ```
    /// # use muster_mpi::Universe;
    /// Universe::run_on_threads(2, |universe| {
    ///     let world = universe.world();
    ///     let other = 1 - world.rank();
    ///     let (mine, mut theirs) = ([world.rank(); 3], [0; 3]);
    ///     world.scope(|scope| {
    ///         scope.receive(&mut theirs, other, 0)?;
    ///         scope.send(&mine, other, 0)?;
    ///         Ok(())
    ///     })?;
    ///     assert_eq!(theirs, [other; 3]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), muster_mpi::Error>(())
    /// ```
    pub fn scope<'buffers, T>(
        &self,
        body: impl FnOnce(&Scope<'buffers>) -> Result<T>,
    ) -> Result<T> {
        let scope =
            Scope { comm: self.clone(), requests: RefCell::default(), borrowed: PhantomData };
        let value = body(&scope)?;
        for request in scope.requests.borrow_mut().iter_mut() {
            request.wait()?;
        }
        Ok(value)
    }
}

impl<'buffers> Scope<'buffers> {
    /// Starts a standard send.
    pub fn send(
        &self,
        data: impl Into<Buffer<'buffers>>,
        to: impl Into<Destination>,
        tag: i32,
    ) -> Result<ScopedRequest<'_>> {
        self.send_with(SendMode::Standard, data, to, tag)
    }

    /// Starts a send in any mode.
    pub fn send_with(
        &self,
        mode: SendMode,
        data: impl Into<Buffer<'buffers>>,
        to: impl Into<Destination>,
        tag: i32,
    ) -> Result<ScopedRequest<'_>> {
        // SAFETY: the buffer outlives the scope, which ends its transfers when it is dropped.
        Ok(self.keep(unsafe { self.comm.start_send(mode, data.into(), to.into(), tag) }?))
    }

    /// Starts a receive.
    pub fn receive(
        &self,
        room: impl Into<BufferMut<'buffers>>,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<ScopedRequest<'_>> {
        // SAFETY: the buffer outlives the scope, which ends its transfers when it is dropped.
        Ok(self.keep(unsafe { self.comm.start_receive(room.into(), from.into(), tag.into()) }?))
    }

    fn keep(&self, request: Request) -> ScopedRequest<'_> {
        let mut requests = self.requests.borrow_mut();
        requests.push(request);
        ScopedRequest { requests: &self.requests, index: requests.len() - 1 }
    }
}

impl Drop for Scope<'_> {
    /// After an error or a panic, the transfers that are left must still let go of their buffers.
    fn drop(&mut self) {
        let requests = self.requests.get_mut();
        requests.iter_mut().for_each(Request::cancel);
        for request in requests {
            let _ = request.wait();
        }
    }
}

impl ScopedRequest<'_> {
    /// Waits for the transfer to end.
    pub fn wait(self) -> Result<Status> {
        self.requests.borrow_mut()[self.index].wait()
    }

    /// The outcome, if the transfer can end without waiting. Later calls give [`Status::EMPTY`].
    pub fn test(&self) -> Option<Result<Status>> {
        self.requests.borrow_mut()[self.index].test()
    }

    /// Cancels the transfer unless it has matched or left. Wait for it to learn which.
    pub fn cancel(&self) {
        self.requests.borrow_mut()[self.index].cancel();
    }
}
