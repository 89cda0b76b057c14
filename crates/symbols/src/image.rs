//! What is read alike of a program or a library, whether for its lines or for its frames.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::Range;
use std::rc::Rc;

use elf::ElfStream;
use elf::abi::PT_LOAD;
use elf::endian::{AnyEndian, EndianParse};
use gimli::{EndianRcSlice, RunTimeEndian};

pub type Bytes = EndianRcSlice<RunTimeEndian>;

pub trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

pub struct Image(pub ElfStream<AnyEndian, Box<dyn Source>>);

/// The offsets in a file that are loaded, each with the address of its first.
pub struct Segments(Vec<(Range<u64>, u64)>);

impl Image {
    /// Opening a device that a process has mapped could do anything.
    pub fn open(path: &str) -> Option<Image> {
        std::fs::metadata(path).ok().filter(|it| path.starts_with('/') && it.is_file())?;
        Image::read(Box::new(File::open(path).ok()?))
    }

    pub fn read(source: Box<dyn Source>) -> Option<Image> {
        ElfStream::open_stream(source).ok().map(Image)
    }

    pub fn segments(&self) -> Segments {
        let loaded = self.0.segments().iter().filter(|it| it.p_type == PT_LOAD);
        let range = |it: &elf::segment::ProgramHeader| {
            (it.p_offset..it.p_offset.saturating_add(it.p_filesz), it.p_vaddr)
        };
        Segments(loaded.map(range).collect())
    }

    /// A section's address and its contents. One that is missing or compressed is empty.
    pub fn section(&mut self, name: &str) -> (u64, Bytes) {
        let is_big = self.0.ehdr.endianness.is_big();
        let mut read = || {
            let header = *self.0.section_header_by_name(name).ok()??;
            let (bytes, compression) = self.0.section_data(&header).ok()?;
            compression.is_none().then(|| (header.sh_addr, Rc::from(bytes)))
        };
        let (address, bytes) = read().unwrap_or_default();
        (
            address,
            Bytes::new(bytes, if is_big { RunTimeEndian::Big } else { RunTimeEndian::Little }),
        )
    }
}

impl Segments {
    /// The address that the file's own tables use for this offset.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let (range, first) = self.0.iter().find(|(range, _)| range.contains(&offset))?;
        Some(first.wrapping_add(offset - range.start))
    }
}
