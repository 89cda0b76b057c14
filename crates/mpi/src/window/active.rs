//! Synchronisation in which the target takes part: fences, and post, start, complete and wait.

use super::wire::Tag;
use super::{Epoch, Right, Window};
use crate::error::refuse;
use crate::region::Region;
use crate::{Group, Result};

impl Window {
    /// Completes all operations of every rank, and opens an epoch for more unless it `is_last`. Collective.
    pub fn fence(&self, is_last: bool) -> Result<()> {
        self.check_no_epoch()?;
        self.check_unexposed()?;
        let outcome = self.confirm_all();
        // Even the first fence needs this: an origin does not ask a target whether it has arrived.
        self.comm.barrier()?;
        self.epoch.set(if is_last { Epoch::None } else { Epoch::Fence });
        outcome
    }

    /// Lets `origins` start. Without `checks`, they must know by other means that this has been called.
    pub fn post(&self, origins: &Group, checks: bool) -> Result<()> {
        self.check_unfreed()?;
        self.check_unexposed()?;
        let origins = self.ranks_of(origins)?;
        let expect = |&origin| self.start_receive(origin, Tag::Completed, Region::EMPTY);
        self.exposure.replace(Some(origins.iter().map(expect).collect()));
        if checks {
            origins.iter().for_each(|&origin| self.notify(origin, Tag::Posted, &Region::EMPTY));
        }
        Ok(())
    }

    /// Opens an epoch for operations on `targets`. If it `checks`, it waits until they have posted.
    pub fn start(&self, targets: &Group, checks: bool) -> Result<()> {
        self.check_no_epoch()?;
        let targets = self.ranks_of(targets)?;
        self.epoch.set(Epoch::Started);
        for &rank in &targets {
            if checks {
                self.runtime().complete(self.start_receive(rank, Tag::Posted, Region::EMPTY))?;
            }
            self.targets[rank].right.set(Right::Granted);
        }
        self.started.replace(targets);
        Ok(())
    }

    /// Completes the operations since [`Self::start`], and tells their targets.
    pub fn complete(&self) -> Result<()> {
        if self.epoch.get() != Epoch::Started {
            refuse!(RmaSync, "there is no epoch to complete; MPI_Win_start opens one");
        }
        let outcome = self.confirm_all();
        self.epoch.set(Epoch::None);
        let mut sends = Vec::new();
        for rank in self.started.take() {
            self.targets[rank].right.set(Right::None);
            sends.extend(self.start_send(rank, Tag::Completed, &Region::EMPTY));
        }
        sends.into_iter().try_for_each(|send| self.runtime().complete(send).map(drop))?;
        outcome
    }

    /// Waits until the origins of [`Self::post`] have completed.
    pub fn wait(&self) -> Result<()> {
        self.check_posted()?;
        self.runtime().wait_until(|| self.end_exposure());
        Ok(())
    }

    /// [`Self::wait`], if that would not have to wait. Returns whether it was so.
    pub fn test(&self) -> Result<bool> {
        self.check_posted()?;
        Ok(self.runtime().poll(|| self.end_exposure()))
    }

    /// Ends the exposure if every origin has completed.
    fn end_exposure(&self) -> bool {
        let mut exposure = self.exposure.borrow_mut();
        let Some(receives) = &mut *exposure else { return true };
        while let Some(receive) = receives.pop_if(|receive| self.runtime().is_over(*receive)) {
            self.runtime().engine().abandon(receive);
        }
        exposure.take_if(|receives| receives.is_empty()).is_some()
    }

    fn check_posted(&self) -> Result<()> {
        if self.exposure.borrow().is_none() {
            refuse!(RmaSync, "there is no epoch to wait for; MPI_Win_post opens one");
        }
        Ok(())
    }

    pub(super) fn check_unexposed(&self) -> Result<()> {
        if self.exposure.borrow().is_some() {
            refuse!(RmaSync, "the epoch of MPI_Win_post is still open; call MPI_Win_wait first");
        }
        Ok(())
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        match group.peers().map(|peer| self.group().rank_of(peer)).collect() {
            Some(ranks) => Ok(ranks),
            None => refuse!(
                Group,
                "the group has a member that is not in the window; build it from MPI_Win_get_group's"
            ),
        }
    }
}
