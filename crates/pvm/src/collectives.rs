//! Groups' members, and the calls in which they all take part. As in PVM, each member sends to the root.

use std::ffi::{c_int, c_void};

use muster_pvm_talk::{Code, GroupRequest, Request, Tid};

use crate::buffers::Values;
use crate::sending::{self, Content};
use crate::{Result, library, receiving, waiting};

/// It takes the type, the two arrays, of which the first gets the result, their length and a place for an error.
pub type Operation =
    unsafe extern "C-unwind" fn(*mut c_int, *mut c_void, *mut c_void, *mut c_int, *mut c_int);

/// Answers from the task's own copy if the group is frozen.
pub fn inquire(name: &[u8], request: GroupRequest) -> Result<c_int> {
    let Some(members) = frozen(name)? else {
        return waiting::ask_number(Request::Group(name.into(), request));
    };
    match request {
        GroupRequest::TidOf(instance) => at(&members, instance),
        GroupRequest::InstanceOf(tid) => {
            members.iter().position(|&it| it == tid).map(|it| it as c_int).ok_or(Code::NotInGroup)
        }
        _ => Ok(members.iter().filter(|&&tid| tid != 0).count() as c_int),
    }
}

/// By their instances, with 0 for one that is free.
pub fn members(name: &[u8]) -> Result<Vec<Tid>> {
    frozen(name)?.map_or_else(
        || waiting::ask_numbers(Request::Group(name.into(), GroupRequest::Members)),
        Ok,
    )
}

fn frozen(name: &[u8]) -> Result<Option<Vec<Tid>>> {
    library::with(|library| {
        Ok(library.frozen.iter().find(|it| it.0 == name).map(|it| it.1.clone()))
    })
}

fn at(members: &[Tid], instance: c_int) -> Result<Tid> {
    members.get(instance as usize).copied().filter(|&tid| tid != 0).ok_or(Code::NoInst)
}

/// One call, as the caller sees it.
pub struct Round {
    /// In the order of their instances.
    members: Vec<Tid>,
    own: Tid,
    root: Tid,
    tag: c_int,
}

impl Round {
    pub fn new(name: &[u8], root: c_int, tag: c_int) -> Result<Round> {
        (tag >= 0).then_some(()).ok_or(Code::BadParam)?;
        let (mut members, own) = (members(name)?, library::with(|it| Ok(it.task()?.own.tid))?);
        members.contains(&own).then_some(()).ok_or(Code::NotInGroup)?;
        let root = at(&members, root)?;
        members.retain(|&tid| tid != 0);
        Ok(Round { members, own, root, tag })
    }

    pub fn is_root(&self) -> bool {
        self.own == self.root
    }

    /// What a member other than the root does to reduce or gather.
    pub fn give(&self, data: Values) -> Result<()> {
        sending::send(self.root, self.tag, Content::Values(data))
    }

    /// And to scatter.
    pub fn take(&self, result: Values) -> Result<()> {
        receiving::receive_into(self.root, self.tag, result).map(drop)
    }

    /// Returns the operation's own error, or 0. Members are combined in the order of their instances, so that the result does not vary.
    ///
    /// # Safety
    /// The operation must take such values.
    pub unsafe fn reduce(
        &self,
        operation: Operation,
        mut type_number: c_int,
        data: Values,
    ) -> Result<c_int> {
        let mut room = vec![0_u64; (data.count * data.kind.bytes()).div_ceil(8)];
        let (mut count, mut error) = (data.count as c_int, 0);
        // SAFETY: there is room for them, and it is aligned for any.
        let other = unsafe { Values::new(data.kind, room.as_mut_ptr(), count, 1) }?;
        for &member in self.members.iter().filter(|&&it| it != self.own) {
            receiving::receive_into(member, self.tag, other)?;
            if error >= 0 {
                // SAFETY: the caller vouches for it.
                unsafe {
                    operation(
                        &mut type_number,
                        data.start().cast(),
                        other.start().cast(),
                        &mut count,
                        &mut error,
                    )
                };
            }
        }
        Ok(error.min(0))
    }

    /// # Safety
    /// `first` must be followed by room for every member's share.
    pub unsafe fn gather(&self, first: Values, data: Values) -> Result<()> {
        self.members.iter().enumerate().try_for_each(|(position, &member)| {
            // SAFETY: the caller vouches for it.
            let share = unsafe { first.shifted(position * first.count) };
            if member == self.own {
                copy(data, share);
                Ok(())
            } else {
                receiving::receive_into(member, self.tag, share).map(drop)
            }
        })
    }

    /// # Safety
    /// `first` must be followed by every member's share.
    pub unsafe fn scatter(&self, result: Values, first: Values) -> Result<()> {
        // SAFETY: the caller vouches for it.
        let share = |position: usize| unsafe { first.shifted(position * first.count) };
        for (position, &member) in self.members.iter().enumerate().filter(|it| *it.1 != self.own) {
            sending::send(member, self.tag, Content::Values(share(position)))?;
        }
        // Last, since the result may lie among the shares.
        self.members
            .iter()
            .position(|&it| it == self.own)
            .into_iter()
            .for_each(|it| copy(share(it), result));
        Ok(())
    }
}

fn copy(from: Values, to: Values) {
    // SAFETY: both are contiguous, and equally long.
    unsafe { std::ptr::copy(from.start(), to.start(), from.count * from.kind.bytes()) };
}
