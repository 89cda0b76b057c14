//! Buffered sends. The attached buffer sets how much may be on its way; the copies are the library's.

use crate::Result;
use crate::engine::Route;
use crate::error::refuse;
use crate::region::Region;
use crate::runtime::Runtime;
use std::collections::VecDeque;

/// What each buffered message takes of the attached size beside its own bytes: `MPI_BSEND_OVERHEAD`.
pub const BUFFERED_OVERHEAD: usize = 96;

#[derive(Default)]
pub(crate) struct AttachedBuffer {
    capacity: Option<usize>,
    used_bytes: usize,
    /// Each unfinished send, and what it takes.
    sends: VecDeque<(u32, usize)>,
}

impl AttachedBuffer {
    pub fn attach(&mut self, bytes: usize) -> Result<()> {
        if let Some(capacity) = self.capacity {
            refuse!(Buffer, "a buffer of {capacity} bytes is already attached; detach it first");
        }
        self.capacity = Some(bytes);
        Ok(())
    }

    /// Waits for every buffered message to leave.
    pub fn detach(&mut self, runtime: &Runtime) -> Option<usize> {
        for (send, _) in self.sends.drain(..) {
            runtime.wait_until(|| runtime.is_over(send));
            runtime.engine().abandon(send);
        }
        self.used_bytes = 0;
        self.capacity.take()
    }

    #[inline(never)]
    pub fn send(&mut self, runtime: &Runtime, route: Route, region: &Region) -> Result<()> {
        let needed = region.len() + BUFFERED_OVERHEAD;
        let Some(capacity) = self.capacity else {
            refuse!(
                Buffer,
                "a buffered send needs an attached buffer; call MPI_Buffer_attach with at least {needed} bytes"
            );
        };
        // A program that only makes buffered sends would otherwise never move the earlier ones.
        if let Some(&(oldest, _)) = self.sends.front() {
            runtime.poll(|| runtime.is_over(oldest));
        }
        while self.sends.front().is_some_and(|&oldest| reap(runtime, oldest, &mut self.used_bytes))
        {
            self.sends.pop_front();
        }
        let has_room = runtime.poll(|| {
            if needed > capacity - self.used_bytes {
                self.sends.retain(|&send| !reap(runtime, send, &mut self.used_bytes));
            }
            needed <= capacity - self.used_bytes
        });
        if !has_room {
            refuse!(
                Buffer,
                "this buffered send needs {needed} bytes, but only {} of the attached buffer's {capacity} are free; \
                 attach a larger one, with MPI_BSEND_OVERHEAD for each message",
                capacity - self.used_bytes
            );
        }
        if let Some(send) = runtime.engine().send(route, &region.duplicate(), false, runtime.site())
        {
            self.used_bytes += needed;
            self.sends.push_back((send, needed));
        }
        Ok(())
    }
}

/// Frees a send's share if it is over.
fn reap(runtime: &Runtime, (send, bytes): (u32, usize), used_bytes: &mut usize) -> bool {
    let is_over = runtime.is_over(send);
    if is_over {
        runtime.engine().abandon(send);
        *used_bytes -= bytes;
    }
    is_over
}
