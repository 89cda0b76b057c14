//! The start of the file.

pub const MAGIC: &[u8; 16] = b"muster trace\n\0\0\0";
/// Any change to a record or to the events' encoding takes a new one, and a way to read the old.
pub const VERSION: u32 = 1;
pub const BYTES: usize = 56;

/// Why a file lacks the later events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// They would have passed its limit.
    Limit = 1,
    /// They could not be written, as on a full disk.
    Disk = 2,
}

/// How the recording ended. Times count from the run's start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Ending {
    /// The run's, unless it was never known.
    pub status: Option<u8>,
    pub ended_ns: u64,
    pub cut: Option<Cut>,
    pub cut_at_ns: u64,
    pub dropped_bytes: u64,
}

/// An `index_offset` of 0 is none.
pub fn encode(ending: &Ending, index_offset: u64) -> Vec<u8> {
    let (cut, status) =
        (ending.cut.map_or(0, |it| it as u16), ending.status.map_or(0, |it| u16::from(it) + 1));
    let words = [index_offset, ending.ended_ns, ending.dropped_bytes, ending.cut_at_ns]
        .map(u64::to_le_bytes);
    [
        &MAGIC[..],
        &VERSION.to_le_bytes(),
        &cut.to_le_bytes(),
        &status.to_le_bytes(),
        words.as_flattened(),
    ]
    .concat()
}

/// The version, the ending and the index's offset.
pub fn decode(bytes: &[u8; BYTES]) -> (u32, Ending, u64) {
    let [small, index_offset, ended_ns, dropped_bytes, cut_at_ns] =
        std::array::from_fn(|word| u64::from_le_bytes(bytes[MAGIC.len()..].as_chunks().0[word]));
    let cut = [Cut::Limit, Cut::Disk].into_iter().find(|&it| it as u16 == (small >> 32) as u16);
    let status = (small >> 48).checked_sub(1).map(|it| it as u8);
    (small as u32, Ending { status, ended_ns, cut, cut_at_ns, dropped_bytes }, index_offset)
}
