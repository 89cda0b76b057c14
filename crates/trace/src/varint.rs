//! Numbers in as few bytes as they need: seven bits to a byte, lowest first.

/// Bytes that no writer of this release made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Damaged;

#[inline(always)]
pub fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline(always)]
pub fn take(bytes: &mut &[u8]) -> Result<u64, Damaged> {
    let mut number = 0;
    for (position, &byte) in bytes.iter().take(10).enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            *bytes = &bytes[position + 1..];
            return Ok(number);
        }
    }
    Err(Damaged)
}

pub fn put_bytes(bytes: &mut Vec<u8>, contents: &[u8]) {
    put(bytes, contents.len() as u64);
    bytes.extend(contents);
}

pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Damaged> {
    let length = usize::try_from(take(bytes)?).or(Err(Damaged))?;
    bytes.split_off(..length).ok_or(Damaged)
}
