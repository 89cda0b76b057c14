//! Fills the shadows, corners included. A shadow may be wider than its neighbour's part.

use std::collections::BTreeMap;

use crate::copying::Selection;
use crate::network::Transfers;
use crate::runs::Runs;
use crate::store::Store;
use crate::trace::region;
use crate::{Array, Axis, Layout, Result};

/// The plan, which is made once, with its buffers.
pub struct Halo {
    sends: Vec<Message>,
    receives: Vec<Message>,
    transfers: Option<Transfers>,
}

struct Message {
    rank: u32,
    boxes: Vec<Selection<Runs>>,
    bytes: Store,
}

/// Successive elements along one dimension, which go from one place to another. Positions count from the shadow on.
#[derive(Clone, Copy)]
struct Strip {
    owner: u32,
    from: usize,
    taker: u32,
    to: usize,
    length: usize,
    is_shadow: bool,
}

impl Drop for Halo {
    fn drop(&mut self) {
        let _ = self.transfers.take().map(|wait| wait());
    }
}

impl Array {
    /// Sends this rank's edges as they are now. It may then compute, even on those.
    pub fn start_halo(&mut self) -> Result<()> {
        let _region = region("HALO_START");
        let Array { halo, layout, store, team, kind, serial, .. } = self;
        let halo = halo.get_or_insert_with(|| Halo::plan(layout, team.rank(), kind.bytes()));
        if halo.transfers.is_some() {
            return Err("HALO_START: the array's last exchange has not been waited for".into());
        }
        for Message { boxes, bytes, .. } in &mut halo.sends {
            let mut rest = &mut **bytes;
            boxes.iter().for_each(|it| {
                it.gather(
                    store,
                    *kind,
                    rest.split_off_mut(..it.count() * kind.bytes()).expect("it has room"),
                )
            });
        }
        let sends = Vec::from_iter(
            halo.sends.iter().filter(|it| it.rank != team.rank()).map(|it| (it.rank, &*it.bytes)),
        );
        let mut receives = Vec::from_iter(
            halo.receives
                .iter_mut()
                .filter(|it| it.rank != team.rank())
                .map(|it| (it.rank, &mut *it.bytes)),
        );
        // Ranks do not compare this call, so each array's edges travel under a tag of their own.
        let tag = (*serial % i16::MAX as u64) as u16 + 1;
        // SAFETY: the buffers are the plan's, which waits before it uses them again or frees them.
        halo.transfers = Some(unsafe { team.start(*kind, tag, &sends, &mut receives) }?);
        Ok(())
    }

    /// Waits for the neighbours' edges, and puts them into the shadows.
    pub fn finish_halo(&mut self) -> Result<()> {
        let _region = region("HALO_WAIT");
        let Array { halo, store, team, kind, .. } = self;
        let wait = halo.as_mut().and_then(|halo| halo.transfers.take());
        wait.ok_or("HALO_WAIT: no exchange of the array has been started")?()?;
        let Some(Halo { sends, receives, .. }) = halo else { return Ok(()) };
        for Message { rank, boxes, bytes } in receives.iter() {
            let own = sends.iter().find(|it| it.rank == *rank && *rank == team.rank());
            let mut rest = &**own.map_or(bytes, |it| &it.bytes);
            boxes.iter().for_each(|it| {
                it.scatter(
                    rest.split_off(..it.count() * kind.bytes()).expect("it holds all"),
                    *kind,
                    store,
                )
            });
        }
        Ok(())
    }
}

impl Halo {
    fn plan(layout: &Layout, rank: u32, element_bytes: usize) -> Halo {
        let messages = |is_sent: bool| {
            let choices = layout.axes.iter().filter(|_| layout.is_held_by(rank)).map(|axis| {
                let own = axis.place_of(rank);
                let takers =
                    if is_sent && axis.shadow != [0, 0] { 0..axis.ranks } else { own..own + 1 };
                Vec::from_iter(
                    takers
                        .flat_map(|taker| strips(axis, taker))
                        .filter(|it| !is_sent || it.owner == own),
                )
            });
            let combinations = choices.fold(vec![Vec::new()], |earlier, strips| {
                earlier
                    .iter()
                    .flat_map(|start: &Vec<Strip>| {
                        strips.iter().map(move |&it| [&start[..], &[it]].concat())
                    })
                    .collect()
            });
            let (mut boxes, (strides, _)) = (BTreeMap::<u32, Vec<_>>::new(), layout.strides(rank));
            for strips in combinations.iter().filter(|strips| strips.iter().any(|it| it.is_shadow))
            {
                let ends = strips.iter().map(|it| {
                    if is_sent {
                        (it.taker, it.from, it.length)
                    } else {
                        (it.owner, it.to, it.length)
                    }
                });
                let other = ends.clone().zip(&layout.axes).fold(rank, |other, (it, axis)| {
                    other - axis.place_of(rank) * axis.step + it.0 * axis.step
                });
                let dimensions =
                    ends.map(|it| Runs::of(it.1, it.2)).zip(strides.iter().copied()).collect();
                boxes.entry(other).or_default().push(Selection { dimensions, first: 0 });
            }
            let message = |(rank, boxes): (u32, Vec<Selection<Runs>>)| Message {
                rank,
                bytes: Store::new(
                    boxes.iter().map(Selection::count).sum::<usize>() * element_bytes,
                ),
                boxes,
            };
            boxes.into_iter().map(message).collect()
        };
        Halo { sends: messages(true), receives: messages(false), transfers: None }
    }
}

/// All that a place stores along an axis, but for shadows beyond ends that are not joined. One with no element has none.
fn strips(axis: &Axis, taker: u32) -> Vec<Strip> {
    let (count, [below, above]) = (axis.count(taker), axis.shadow.map(|width| width as i64));
    if count == 0 {
        return Vec::new();
    }
    let own = Strip {
        owner: taker,
        from: below as usize,
        taker,
        to: below as usize,
        length: count as usize,
        is_shadow: false,
    };
    let (first, extent, mut strips) = (axis.global(0, taker) as i64, axis.extent as i64, vec![own]);
    for range in [first - below..first, first + count as i64..first + count as i64 + above] {
        let (mut index, end) = if axis.is_periodic {
            (range.start, range.end)
        } else {
            (range.start.max(0), range.end.min(extent))
        };
        while index < end {
            let start = index.rem_euclid(extent) as u64;
            let stretch = axis
                .stretches(start..axis.extent.min(start + (end - index) as u64))
                .next()
                .expect("it is not empty");
            let (from, to) =
                ((axis.local(start) as i64 + below) as usize, (index - first + below) as usize);
            strips.push(Strip {
                owner: stretch.place,
                from,
                taker,
                to,
                length: stretch.length as usize,
                is_shadow: true,
            });
            index += stretch.length as i64;
        }
    }
    strips
}
