//! The agent's part in explaining a run: it passes questions to the inspector, and its evidence on.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;

use muster_inspector::Inspector;
use muster_wire::{Evidence, Inquiry, Report, Survey};
use rustix::event::{PollFd, PollFlags};
use rustix::process::Pid;

use crate::{Uplink, descendants};

/// Evidence waits while the controller is this far behind.
const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// The job goes on without it if its thread cannot be had.
pub struct Inspection(Option<Inspector>);

impl Inspection {
    pub fn open() -> io::Result<Inspection> {
        Ok(Inspection(Some(Inspector::open(RandomState::new().hash_one(()))?)))
    }

    /// What leads a rank here.
    pub fn setting(&self) -> String {
        self.0.as_ref().map(Inspector::name).unwrap_or_default().to_owned()
    }

    pub fn interest(&self, uplink: &Uplink) -> Option<PollFd<'_>> {
        let inspector = self.0.as_ref().filter(|_| uplink.backlog_bytes() < MAX_BACKLOG_BYTES)?;
        Some(PollFd::new(inspector, PollFlags::IN))
    }

    pub fn relay(&mut self, uplink: &mut Uplink) {
        match self.0.as_mut().map(Inspector::take) {
            Some(Ok(all)) => all.into_iter().for_each(|it| uplink.send(&Report::Evidence(it))),
            _ => self.0 = None,
        }
    }

    /// `ranks` are those that run, each with its process.
    pub fn ask(
        &mut self,
        round: u64,
        inquiry: Inquiry,
        ranks: impl Iterator<Item = (u32, Pid)>,
        uplink: &mut Uplink,
    ) {
        let is_count = matches!(inquiry, Inquiry::Count(_));
        let children = if is_count { HashMap::new() } else { descendants::children() };
        let family = |(rank, process)| {
            let (mut family, mut position) = (vec![process], 0);
            while let Some(parent) = family.get(position) {
                family.extend(children.get(parent).into_iter().flatten());
                position += 1;
            }
            (rank, family)
        };
        let families = ranks.map(family).collect();
        if self.0.as_mut().is_none_or(|it| it.ask(round, inquiry, families).is_err()) {
            uplink.send(&Report::Evidence(Evidence::Done(round, Survey::default())));
        }
    }

    /// The ranks must be gone.
    pub fn finish(self, uplink: &mut Uplink) {
        let crashes = self.0.into_iter().flat_map(Inspector::finish);
        crashes.for_each(|crash| uplink.send(&Report::Evidence(crash)));
    }
}
