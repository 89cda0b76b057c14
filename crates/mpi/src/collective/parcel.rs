//! Blocks that travel together and say whose they are, so that a rank can pass them on without
//! knowing the call's counts. A bundle is one message: for each parcel a label, and then its bytes.

use crate::region::Region;

/// A label is three little-endian words: the sender, the receiver and the length.
pub const LABEL_BYTES: usize = 12;

/// In place of a length.
const NOT_ENCLOSED: u32 = u32::MAX;

pub struct Parcel {
    pub from: usize,
    pub to: usize,
    /// With none, the block is too long to be passed on, and comes straight from its sender.
    pub contents: Option<Region>,
}

impl Parcel {
    pub fn new(from: usize, to: usize, block: Region, longest_bytes: usize) -> Self {
        Self { from, to, contents: (block.len() <= longest_bytes).then_some(block) }
    }

    fn bytes(&self) -> usize {
        LABEL_BYTES + self.contents.as_ref().map_or(0, Region::len)
    }
}

pub fn bundle(parcels: &[Parcel]) -> Region {
    let bundle = Region::scratch(parcels.iter().map(Parcel::bytes).sum());
    let mut start = 0;
    for parcel in parcels {
        let length = parcel.contents.as_ref().map_or(NOT_ENCLOSED, |block| block.len() as u32);
        let label = [parcel.from as u32, parcel.to as u32, length].map(u32::to_le_bytes);
        bundle.write(start, label.as_flattened());
        if let Some(block) = &parcel.contents {
            bundle.slice(start + LABEL_BYTES..bundle.len()).copy_from(block);
        }
        start += parcel.bytes();
    }
    bundle
}

/// The parcels of a message, unless it is no bundle among so many ranks.
pub fn unbundle(bundle: &Region, ranks: usize) -> Option<Vec<Parcel>> {
    let (mut parcels, mut start) = (Vec::new(), 0);
    while start < bundle.len() {
        let rest = bundle.len().checked_sub(start + LABEL_BYTES)?;
        let mut label = [[0; 4]; 3];
        bundle.read(start, label.as_flattened_mut());
        start += LABEL_BYTES;
        let [from, to, length] = label.map(|word| u32::from_le_bytes(word) as usize);
        let length = (length != NOT_ENCLOSED as usize).then_some(length);
        if from.max(to) >= ranks || length > Some(rest) {
            return None;
        }
        parcels.push(Parcel {
            from,
            to,
            contents: length.map(|length| bundle.slice(start..start + length)),
        });
        start += length.unwrap_or(0);
    }
    Some(parcels)
}
