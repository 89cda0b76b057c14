//! Matched probes, which set a message aside for one receive.

use super::Comm;
use crate::engine::{ANY, Claim};
use crate::request::State;
use crate::{BufferMut, Request, Result, Source, Status, TagFilter};

/// A message that a probe has claimed, and that no other receive can take.
#[must_use = "its sender may wait until it is received"]
pub struct Message {
    comm: Comm,
    /// None for the message from nobody.
    claim: Option<Claim>,
    status: Status,
}

impl Comm {
    /// Waits for a message, and claims it.
    pub fn claim(&self, from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<Message> {
        let (from, tag) = (from.into(), tag.into());
        let status = self.probe(from, tag)?;
        self.claim_found(from, tag, status)
    }

    /// [`Self::claim`] without waiting.
    pub fn try_claim(
        &self,
        from: impl Into<Source>,
        tag: impl Into<TagFilter>,
    ) -> Result<Option<Message>> {
        let (from, tag) = (from.into(), tag.into());
        self.try_probe(from, tag)?.map(|status| self.claim_found(from, tag, status)).transpose()
    }

    /// No other thread runs between a probe's success and this.
    fn claim_found(&self, from: Source, tag: TagFilter, status: Status) -> Result<Message> {
        let selector = self.checked_selector(from, tag)?;
        let claim = selector.and_then(|selector| self.runtime().engine().claim(selector.pattern));
        Ok(Message { comm: self.clone(), claim, status })
    }
}

impl Message {
    /// Its sender, tag and length.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Receives it.
    pub fn receive<'a>(self, room: impl Into<BufferMut<'a>>) -> Result<Status> {
        // SAFETY: the transfer ends here.
        unsafe { self.start_receive(room.into()) }.wait()
    }

    /// Starts to receive it.
    ///
    /// # Safety
    /// As for [`Comm::start_receive`].
    pub unsafe fn start_receive(self, room: BufferMut<'_>) -> Request {
        let runtime = self.comm.runtime();
        let receive = |claim| {
            let treatment = self.comm.treatment(ANY, room.datatype(), 0);
            runtime.engine().receive_claimed(claim, room.region(), treatment, runtime.site())
        };
        Request::started(
            runtime,
            self.claim.map(receive).map_or(State::ReceivedFromNobody, State::running),
        )
    }
}
