//! The short cut for atomic calls on one integer, which programs use for counters and locks.

use super::Window;
use crate::Destination;
use muster_datatype::{Datatype, Primitive};

/// The size of an integer that has the short cut. Its bits travel in the low end of a `u64`.
#[derive(Clone, Copy)]
pub enum Word {
    /// 32 bits.
    Narrow,
    /// 64 bits.
    Wide,
}

impl Word {
    /// Gives nothing for any other type.
    #[inline(always)]
    pub fn of(datatype: &Datatype) -> Option<Self> {
        use Primitive::*;
        match datatype.as_primitive()? {
            I32 | U32 => Some(Self::Narrow),
            I64 | U64 => Some(Self::Wide),
            Long | UnsignedLong | Address => {
                Some(if size_of::<usize>() == 8 { Self::Wide } else { Self::Narrow })
            }
            _ => None,
        }
    }

    /// # Safety
    /// Such an integer must be readable there, at any alignment.
    #[inline(always)]
    pub unsafe fn read(self, from: *const u8) -> u64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Narrow => from.cast::<u32>().read_unaligned().into(),
                Self::Wide => from.cast::<u64>().read_unaligned(),
            }
        }
    }

    /// # Safety
    /// Such an integer must be writable there, at any alignment.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut u8, bits: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Narrow => to.cast::<u32>().write_unaligned(bits as u32),
                Self::Wide => to.cast::<u64>().write_unaligned(bits),
            }
        }
    }

    #[inline(always)]
    fn bytes(self) -> usize {
        match self {
            Self::Narrow => 4,
            Self::Wide => 8,
        }
    }
}

impl Window {
    /// Atomically replaces a target's integer, unless `change` declines, and returns its former value.
    /// It does nothing, and gives nothing, unless that memory is at hand and open to the caller.
    #[inline(always)]
    pub fn update_word(
        &self,
        rank: Destination,
        displacement: isize,
        word: Word,
        change: impl FnOnce(u64) -> Option<u64>,
    ) -> Option<u64> {
        let Some((target, memory)) = self.mapped_bytes(rank, displacement, 0, word.bytes()) else {
            return self.update_private_word(rank, displacement, word, change);
        };
        let _guard = target.control()?.guard();
        // SAFETY: it is that long, and the guard keeps other accumulations out.
        let former = unsafe { word.read(memory) };
        if let Some(new) = change(former) {
            // SAFETY: as above.
            unsafe { word.write(memory, new) };
        }
        Some(former)
    }

    #[inline(never)]
    fn update_private_word(
        &self,
        rank: Destination,
        displacement: isize,
        word: Word,
        change: impl FnOnce(u64) -> Option<u64>,
    ) -> Option<u64> {
        let (control, address) = self.private_bytes(rank, displacement, 0, word.bytes())?;
        let (_guard, mut bytes) = (control.guard(), [0; 8]);
        let bytes = &mut bytes[..word.bytes()];
        // SAFETY: the window exposes the integer, and `bytes` is as long.
        unsafe {
            control.desk.read(self.runtime(), address, bytes).then_some(())?;
            let former = word.read(bytes.as_ptr());
            let Some(new) = change(former) else { return Some(former) };
            word.write(bytes.as_mut_ptr(), new);
            control.desk.write(self.runtime(), address, bytes).then_some(former)
        }
    }
}
