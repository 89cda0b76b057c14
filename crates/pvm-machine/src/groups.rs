//! Groups, their barriers, and freezing them. A group exists while it has a member.

use std::collections::{BTreeMap, BTreeSet};

use muster_pvm_talk::{Answer, Code, GroupRequest, Rank, Tid, Word};

use crate::{Machine, Outcome, number};

#[derive(Default)]
pub struct Group {
    /// By their instances, with 0 for one that is free.
    members: Vec<Tid>,
    instances: BTreeMap<Tid, i32>,
    barrier: Meeting,
    freezing: Meeting,
    is_frozen: bool,
    /// Whether a member has left since it was frozen.
    is_broken: bool,
}

/// Those who wait until there are so many.
#[derive(Default)]
struct Meeting {
    count: usize,
    /// Each with whether it wants to know the others.
    present: Vec<(Tid, bool)>,
}

impl Meeting {
    /// A `count` of -1 is that of those present, or else `size`.
    fn enter(&mut self, tid: Tid, is_curious: bool, count: i32, size: usize) -> Result<(), Code> {
        match usize::try_from(count) {
            _ if self.present.is_empty() => self.count = usize::try_from(count).unwrap_or(size),
            Ok(count) if count != self.count => return Err(Code::Mismatch),
            _ => {}
        }
        self.present.push((tid, is_curious));
        Ok(())
    }

    fn take_if(&mut self, is_due: bool) -> Vec<(Tid, bool)> {
        if is_due { std::mem::take(&mut self.present) } else { Vec::new() }
    }
}

impl Machine {
    pub(crate) fn serve_group(
        &mut self,
        caller: Tid,
        name: Vec<u8>,
        request: GroupRequest,
    ) -> Outcome {
        let group = match request {
            GroupRequest::Join => self.groups.entry(name.clone()).or_default(),
            _ => self.groups.get_mut(&name).ok_or(Code::NoGroup)?,
        };
        let (own, size) =
            (group.instances.get(&caller).ok_or(Code::NotInGroup), group.instances.len());
        let outcome = match request {
            GroupRequest::Join if own.is_ok() => Err(Code::DupGroup),
            GroupRequest::Join if group.is_frozen => Err(Code::NotInGroup),
            GroupRequest::Join => {
                let has_gap = size < group.members.len();
                let gap = has_gap.then(|| group.members.iter().position(|&it| it == 0)).flatten();
                let instance = gap.unwrap_or(size);
                group.members.resize(group.members.len().max(instance + 1), 0);
                group.members[instance] = caller;
                group.instances.insert(caller, instance as i32);
                number(instance as i32)
            }
            GroupRequest::Leave => {
                own?;
                self.leave(caller, &name);
                number(0)
            }
            GroupRequest::Size => number(size as i32),
            GroupRequest::TidOf(instance) => number(
                *group.members.get(instance as usize).filter(|&&it| it != 0).ok_or(Code::NoInst)?,
            ),
            GroupRequest::InstanceOf(tid) => {
                number(*group.instances.get(&tid).ok_or(Code::NotInGroup)?)
            }
            GroupRequest::Members => Ok(Some(Answer::Numbers(group.members.clone()))),
            GroupRequest::Barrier(..) if group.is_broken => Err(Code::NoGroup),
            GroupRequest::Barrier(count, is_curious) => {
                own?;
                group.barrier.enter(caller, is_curious, count, size).map(|()| None)
            }
            GroupRequest::Freeze(_) if own.is_ok() && group.is_frozen => Err(Code::DupGroup),
            GroupRequest::Freeze(count) => {
                own?;
                group.freezing.enter(caller, false, count, size).map(|()| None)
            }
        };
        self.release(&name);
        outcome
    }

    pub(crate) fn leave_groups(&mut self, tid: Tid) {
        let joined = self.groups.iter().filter(|(_, group)| group.instances.contains_key(&tid));
        Vec::from_iter(joined.map(|it| it.0.clone())).iter().for_each(|name| self.leave(tid, name));
    }

    fn leave(&mut self, tid: Tid, name: &[u8]) {
        let group = self.groups.get_mut(name).expect("the task is in it");
        let instance = group.instances.remove(&tid).expect("the task is in it");
        group.members[instance as usize] = 0;
        while group.members.pop_if(|it| *it == 0).is_some() {}
        group.barrier.present.retain(|it| it.0 != tid);
        group.freezing.present.retain(|it| it.0 != tid);
        group.is_broken = group.is_frozen;
        let stranded = group.barrier.take_if(group.is_broken);
        if group.members.is_empty() {
            self.groups.remove(name);
        }
        stranded.into_iter().for_each(|(tid, _)| self.tell(tid, Word::Release(Err(Code::NoGroup))));
    }

    fn release(&mut self, name: &[u8]) {
        let Some(Group { barrier, freezing, members, is_frozen, .. }) = self.groups.get_mut(name)
        else {
            return;
        };
        let met = barrier.take_if(barrier.present.len() >= barrier.count);
        let frozen = freezing.take_if(freezing.present.len() >= freezing.count);
        *is_frozen |= !frozen.is_empty();
        let members = if frozen.is_empty() { Vec::new() } else { members.clone() };
        for (tid, _) in frozen {
            self.tell(tid, Word::Release(Ok(Answer::Numbers(members.clone()))));
        }
        let ranks =
            BTreeSet::from_iter(met.iter().filter(|it| it.1).map(|it| self.tasks[&it.0].rank));
        for (tid, is_curious) in met {
            let known = ranks.iter().copied().take(if is_curious { ranks.len() } else { 0 });
            self.tell(tid, Word::Release(Ok(Answer::Met(known.collect()))));
        }
    }

    /// Each barrier that is not complete: its group, how many it takes, how many have come, and the members that have not.
    pub fn open_barriers(&self) -> impl Iterator<Item = (&[u8], usize, usize, Vec<Rank>)> {
        let meetings = self.groups.iter().flat_map(|(name, group)| {
            [&group.barrier, &group.freezing].map(|meeting| (name, group, meeting))
        });
        meetings.filter(|it| !it.2.present.is_empty()).map(|(name, group, meeting)| {
            let present = BTreeSet::from_iter(meeting.present.iter().map(|it| it.0));
            let absent = group.instances.keys().filter(|tid| !present.contains(tid));
            (
                &name[..],
                meeting.count,
                present.len(),
                absent.map(|it| self.tasks[it].rank).collect(),
            )
        })
    }
}
