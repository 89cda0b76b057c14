//! Numbers in as few bytes as they need: seven bits to a byte, lowest first.
#![allow(missing_docs)]

/// Bytes that no writer of this release made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Damaged;

/// Fills room that is known to be enough.
pub struct Output<'a>(&'a mut [u8], usize);

impl Output<'_> {
    #[inline(always)]
    pub fn new(room: &mut [u8]) -> Output<'_> {
        Output(room, 0)
    }

    #[inline(always)]
    pub fn put(&mut self, mut number: u64) {
        while number >= 0x80 {
            (self.0[self.1], self.1) = (number as u8 | 0x80, self.1 + 1);
            number >>= 7;
        }
        (self.0[self.1], self.1) = (number as u8, self.1 + 1);
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.1
    }
}

pub fn put(bytes: &mut Vec<u8>, number: u64) {
    let mut room = [0; 10];
    let mut output = Output::new(&mut room);
    output.put(number);
    bytes.extend(&output.0[..output.1]);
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
