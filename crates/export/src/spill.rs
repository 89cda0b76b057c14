//! Keeps many streams of entries in one temporary file, so that they can be read back in another order.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// About so much of each stream is in memory.
const CHUNK_BYTES: usize = 32 << 10;

pub struct Spill {
    file: File,
    length: u64,
    streams: Vec<Stream>,
}

#[derive(Clone, Default)]
struct Stream {
    /// Each one's offset and length.
    chunks: Vec<(u64, usize)>,
    rest: Vec<u8>,
}

impl Spill {
    pub fn new(folder: &Path, stream_count: usize) -> io::Result<Spill> {
        let streams = vec![Stream::default(); stream_count];
        Ok(Spill { file: tempfile::tempfile_in(folder)?, length: 0, streams })
    }

    pub fn push(&mut self, stream: usize, entry: &impl Serialize) -> io::Result<()> {
        let Stream { chunks, rest } = &mut self.streams[stream];
        *rest = postcard::to_extend(entry, std::mem::take(rest)).map_err(io::Error::other)?;
        if rest.len() >= CHUNK_BYTES {
            self.file.write_all(rest)?;
            chunks.push((self.length, rest.len()));
            self.length += rest.len() as u64;
            rest.clear();
        }
        Ok(())
    }

    pub fn stream_count(&self) -> usize {
        self.streams.len()
    }

    pub fn read(&self, stream: usize) -> Reader<'_> {
        let Stream { chunks, rest } = &self.streams[stream];
        Reader { file: &self.file, chunks, rest, bytes: Vec::new(), position: 0 }
    }
}

pub struct Reader<'a> {
    file: &'a File,
    chunks: &'a [(u64, usize)],
    rest: &'a [u8],
    bytes: Vec<u8>,
    position: usize,
}

impl Reader<'_> {
    pub fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        if self.position == self.bytes.len() {
            self.position = 0;
            match self.chunks.split_off_first() {
                Some(&(offset, length)) => {
                    self.bytes.resize(length, 0);
                    self.file.read_exact_at(&mut self.bytes, offset)?;
                }
                None => self.bytes = std::mem::take(&mut self.rest).to_vec(),
            }
            if self.bytes.is_empty() {
                return Ok(None);
            }
        }
        let (entry, rest) =
            postcard::take_from_bytes(&self.bytes[self.position..]).map_err(io::Error::other)?;
        self.position = self.bytes.len() - rest.len();
        Ok(Some(entry))
    }
}
