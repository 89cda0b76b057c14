//! One rank's own access to the blocks of its view.
//!
//! A write touches only its own bytes, with a call for each block. Rewriting the holes between them
//! would be quicker, but could undo what anyone else writes there meanwhile. A read may take the
//! holes along.

use super::disk::{Direction, Disk};
use super::hints::Switch;
use super::view::{SAMPLE_BYTES, View, blocks};
use crate::Result;
use crate::region::Region;
use std::ops::Range;

/// Reading this many bytes costs about as much as one more call.
const CALL_BYTES: u64 = 4096;

/// The most that is read at once to pick blocks from, or packed at once from scattered memory.
const STAGE_BYTES: usize = SAMPLE_BYTES as usize;

pub struct Direct<'a> {
    pub disk: &'a Disk,
    pub view: &'a View,
    pub sieving: Switch,
}

impl Direct<'_> {
    /// Moves `memory` to or from the stream at `position`. Returns how many bytes moved, which is
    /// fewer only at the end of the file.
    pub fn transfer(&self, direction: Direction, position: u64, memory: &Region) -> Result<usize> {
        let step = if memory.is_contiguous() { memory.len().max(1) } else { STAGE_BYTES };
        for done in (0..memory.len()).step_by(step) {
            let mut piece = memory.slice(done..memory.len().min(done + step));
            let (position, length) = (position + done as u64, piece.len());
            if direction == Direction::Write {
                self.write(position, piece.packed().bytes().expect("it is packed"))?;
                continue;
            }
            let read = match piece.bytes_mut() {
                Some(room) => self.read(position, room)?,
                None => {
                    let mut stage = vec![0; length];
                    let read = self.read(position, &mut stage)?;
                    piece.write(0, &stage[..read]);
                    read
                }
            };
            if read < length {
                return Ok(done + read);
            }
        }
        Ok(memory.len())
    }

    fn write(&self, position: u64, data: &[u8]) -> Result<()> {
        let write = |offset, part: Range<usize>| {
            self.disk.write(offset, &data[part.clone()]).map(|()| part.len())
        };
        self.block_by_block(position, data.len(), &mut { write }).map(drop)
    }

    fn read(&self, position: u64, room: &mut [u8]) -> Result<usize> {
        let (end, mut sieve, mut done) = (position + room.len() as u64, Vec::new(), 0);
        while done < room.len() {
            let (start, room) = (position + done as u64, &mut room[done..]);
            let length =
                if self.view.is_contiguous() { room.len() } else { room.len().min(STAGE_BYTES) };
            let (wanted, read) = match self.part_to_sieve(start..end.min(start + length as u64))? {
                Some(part) => {
                    ((part.end - start) as usize, self.read_through(&mut sieve, &part, room)?)
                }
                None => (
                    length,
                    self.block_by_block(start, length, &mut |offset, part| {
                        self.disk.read(offset, &mut room[part])
                    })?,
                ),
            };
            done += read;
            if read < wanted {
                break;
            }
        }
        Ok(done)
    }

    /// The start of `part`, if that is best read at once with its holes.
    fn part_to_sieve(&self, part: Range<u64>) -> Result<Option<Range<u64>>> {
        let view = self.view;
        if self.sieving == Switch::Disable || view.is_contiguous() || !view.is_ascending(&part) {
            return Ok(None);
        }
        let first = view.span(&part)?.start;
        let part = part.start..view.first_from(first + STAGE_BYTES as u64, &part);
        let calls_saved = view.blocks_in(&part).saturating_sub(1);
        let pays = view.span(&part)?.end - first <= calls_saved * CALL_BYTES;
        Ok((pays || self.sieving == Switch::Enable).then_some(part))
    }

    fn read_through(
        &self,
        sieve: &mut Vec<u8>,
        part: &Range<u64>,
        room: &mut [u8],
    ) -> Result<usize> {
        let span = self.view.span(part)?;
        sieve.resize((span.end - span.start) as usize, 0);
        let end_of_file = span.start + self.disk.read(span.start, sieve)? as u64;
        let mut done = 0;
        self.view.for_each_run(
            &(part.start..self.view.first_from(end_of_file, part)),
            span.start,
            &mut |run| {
                for block in blocks(run) {
                    room[done..done + run.length].copy_from_slice(&sieve[block]);
                    done += run.length;
                }
            },
        );
        Ok(done)
    }

    /// Calls `access` with each block's offset and its place among the `length` bytes, until one
    /// falls short. Blocks that touch are one. Returns the sum of what it returned.
    fn block_by_block(
        &self,
        position: u64,
        length: usize,
        access: &mut dyn FnMut(u64, Range<usize>) -> Result<usize>,
    ) -> Result<usize> {
        let part = position..position + length as u64;
        let origin = self.view.span(&part)?.start;
        // The outcome is an error, or a total that fell short.
        let (mut pending, mut done, mut outcome) = (0..0, 0, None);
        let mut flush = |block: Range<usize>| {
            if outcome.is_none() && !block.is_empty() {
                match access(origin + block.start as u64, done..done + block.len()) {
                    Ok(moved) if moved == block.len() => done += moved,
                    other => outcome = Some(other.map(|moved| done + moved)),
                }
            }
            outcome.is_none()
        };
        self.view.for_each_run(&part, origin, &mut |run| {
            for block in blocks(run) {
                if block.start == pending.end {
                    pending.end = block.end;
                } else if !flush(std::mem::replace(&mut pending, block)) {
                    return;
                }
            }
        });
        flush(pending);
        outcome.unwrap_or(Ok(length))
    }
}
