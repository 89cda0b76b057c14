//! Reading, writing and accumulating into a window's memory, here or through the kernel.

use super::control::Control;
use super::piece::{Action, Piece, blocks_of};
use crate::region::{Region, Side};
use crate::{Error, ErrorClass, Result};
use muster_datatype::{Datatype, Kernel, Run};
use muster_transport::{ProcessMemory, copy};
use std::time::Duration;

/// One piece of a target's memory.
pub struct Spot<'a> {
    /// Absent if the memory is mapped here.
    process: Option<ProcessMemory>,
    base: *mut u8,
    piece: &'a Piece,
}

impl<'a> Spot<'a> {
    /// # Safety
    /// The piece's runs, counted from `base`, must be memory that a window exposes.
    pub unsafe fn new(process: Option<ProcessMemory>, base: *mut u8, piece: &'a Piece) -> Self {
        Self { process, base, piece }
    }

    /// The memory itself, if it is one block of this process.
    pub fn region(&self) -> Option<Region> {
        let (None, &[Run { offset, length, repeats: 1, .. }]) = (self.process, &*self.piece.runs)
        else {
            return None;
        };
        // SAFETY: the constructor's promise.
        Some(unsafe { Region::new(self.base.wrapping_offset(offset), length, Datatype::byte()) })
    }

    /// `operand` and `result` are as long as the action needs.
    pub fn apply(
        &self,
        control: &Control,
        action: Action,
        operand: &Region,
        result: &Region,
    ) -> Result<()> {
        let operand = operand.packed();
        let operand_bytes = operand.bytes().expect("it is packed");
        let kernel = match action {
            Action::Put => return self.write(operand_bytes),
            Action::Get if result.is_contiguous() => return self.read(result.clone()),
            Action::Get => return self.contents().map(|values| result.copy_from(&values)),
            Action::Swap => None,
            Action::Accumulate(operation) | Action::Fetch(operation) => {
                Some(Kernel::for_basic(operation, self.piece.contents[0].0)?)
            }
        };
        let _guard = control.guard();
        let values = self.contents()?;
        let (new, expected) = operand_bytes.split_at(operand_bytes.len().min(values.len()));
        if action.has_result() {
            result.copy_from(&values);
        }
        match kernel {
            Some(kernel) if !new.is_empty() => values.fold(0, kernel, &values, new, Side::Right),
            None if values.bytes() == Some(expected) => values.write(0, new),
            _ => return Ok(()),
        }
        if self.region().is_some() {
            Ok(())
        } else {
            self.write(values.bytes().expect("it is packed"))
        }
    }

    /// The memory itself, or else a packed copy.
    fn contents(&self) -> Result<Region> {
        if let Some(region) = self.region() {
            return Ok(region);
        }
        let copy = Region::scratch(self.piece.bytes);
        self.read(copy.clone()).map(|()| copy)
    }

    fn read(&self, mut out: Region) -> Result<()> {
        let mut out = out.bytes_mut().expect("it is packed");
        if let Some(process) = self.process {
            return process.read(self.addresses(), out).map_err(refused);
        }
        self.blocks().for_each(|(memory, length)| {
            let room = out.split_off_mut(..length).expect("the runs add up to the piece");
            // SAFETY: the constructor's promise.
            unsafe { copy(memory, room.as_mut_ptr(), length) };
        });
        Ok(())
    }

    fn write(&self, mut bytes: &[u8]) -> Result<()> {
        if let Some(process) = self.process {
            // SAFETY: the constructor's promise.
            return unsafe { process.write(self.addresses(), bytes) }.map_err(refused);
        }
        self.blocks().for_each(|(memory, length)| {
            let block = bytes.split_off(..length).expect("the runs add up to the piece");
            // SAFETY: the constructor's promise.
            unsafe { copy(block.as_ptr(), memory, length) };
        });
        Ok(())
    }

    fn blocks(&self) -> impl Iterator<Item = (*mut u8, usize)> {
        let blocks = self.piece.runs.iter().copied().flat_map(blocks_of);
        blocks.map(|(offset, length)| (self.base.wrapping_offset(offset), length))
    }

    fn addresses(&self) -> impl Iterator<Item = (usize, usize)> {
        self.blocks().map(|(memory, length)| (memory.addr(), length))
    }
}

#[cold]
fn refused(cause: std::io::Error) -> Error {
    /// The launcher ends the job for a rank that has died, and should name that rank and not this one.
    const LAUNCHERS_TIME: Duration = Duration::from_secs(10);
    if cause.raw_os_error() == Some(libc::ESRCH) {
        std::thread::sleep(LAUNCHERS_TIME);
        return Error::new(
            ErrorClass::Other,
            "the target's process has ended with the window open",
        );
    }
    let message = format_args!(
        "cannot copy between the buffer and the target's memory ({cause}); \
         check that the target has not freed the memory that it gave to the window"
    );
    Error::new(ErrorClass::RmaRange, message)
}
