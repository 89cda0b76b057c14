//! Tells this build from all others, without reading the whole binary.

use std::fs::File;
use std::io::{self, Read};

/// This process's binary, even after an upgrade has replaced the file.
pub const OWN_BINARY: &str = "/proc/self/exe";

/// Linkers put the notes right after the program headers.
const SEARCHED_BYTES: u64 = 4096;

/// `NT_GNU_BUILD_ID` in elf(5).
const NOTE_TYPE: u32 = 3;

/// The hash that the linker made of this binary, and its length, which also tells a copy that was
/// cut short or changed afterwards.
pub fn read() -> io::Result<String> {
    let mut start = Vec::with_capacity(SEARCHED_BYTES as usize);
    let binary = File::open(OWN_BINARY)?;
    (&binary).take(SEARCHED_BYTES).read_to_end(&mut start)?;
    let id = find(&start).ok_or_else(|| io::Error::other("this binary has no build id"))?;
    let hash: String = id.iter().take(10).map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{hash}-{}", binary.metadata()?.len()))
}

/// A note is the lengths of its name and its content, its type, the name and the content.
fn find(start: &[u8]) -> Option<&[u8]> {
    let type_and_name = [NOTE_TYPE.to_ne_bytes(), *b"GNU\0"].concat();
    let (before, note) = start.split_at(memchr::memmem::find(start, &type_and_name)?);
    let length = u32::from_ne_bytes(*before.last_chunk()?);
    note[type_and_name.len()..].get(..length as usize)
}
