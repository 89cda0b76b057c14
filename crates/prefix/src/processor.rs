//! Which processor a file was built for.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use elf::abi;
use muster_job::Architecture;

/// What `uname -m` calls the processor that this binary is for. A 64-bit kernel may say another.
pub(crate) const OWN_NAME: &str = if cfg!(target_arch = "x86") {
    "i686"
} else if cfg!(target_arch = "arm") {
    "armv7l"
} else if cfg!(target_arch = "powerpc64") {
    if cfg!(target_endian = "little") { "ppc64le" } else { "ppc64" }
} else {
    std::env::consts::ARCH
};

/// Where an ELF header has its `e_machine`.
const MACHINE_OFFSET: usize = 18;

/// The one that this binary and its libraries were built for.
pub fn own_architecture() -> Architecture {
    Architecture::named(OWN_NAME)
}

/// The one that `file` was built for, if it is an ELF file.
pub fn architecture_of(file: &Path) -> Option<Architecture> {
    Processor::of(file).map(Processor::architecture)
}

/// The one that `file` was built for, if it is an ELF file and that is not this binary's.
pub fn foreign_architecture(file: &Path) -> Option<Architecture> {
    let processor = Processor::of(file)?;
    (processor != Processor::of(crate::OWN_BINARY.as_ref())?).then(|| processor.architecture())
}

/// What an ELF header says of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Processor {
    machine: u16,
    is_wide: bool,
    pub is_big_endian: bool,
}

impl Processor {
    pub fn of(file: &Path) -> Option<Processor> {
        let mut head = [0; MACHINE_OFFSET + 2];
        // Opening a pipe would wait for a writer.
        File::open(Some(file).filter(|file| file.is_file())?).ok()?.read_exact(&mut head).ok()?;
        Processor::in_header(&head)
    }

    pub fn in_header(head: &[u8]) -> Option<Processor> {
        let machine = *head.get(MACHINE_OFFSET..)?.first_chunk()?;
        let is_big_endian = head[abi::EI_DATA] == abi::ELFDATA2MSB;
        let read = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let is_wide = head[abi::EI_CLASS] == abi::ELFCLASS64;
        let processor = Processor { machine: read(machine), is_wide, is_big_endian };
        head.starts_with(&abi::ELFMAGIC).then_some(processor)
    }

    pub fn architecture(self) -> Architecture {
        Architecture::named(match (self.machine, self.is_wide, self.is_big_endian) {
            (abi::EM_X86_64, true, _) => "x86_64",
            (abi::EM_386, ..) => "i686",
            (abi::EM_AARCH64, true, false) => "aarch64",
            (abi::EM_ARM, _, false) => "armv7l",
            (abi::EM_S390, true, _) => "s390x",
            (abi::EM_PPC64, _, true) => "ppc64",
            (abi::EM_PPC64, _, false) => "ppc64le",
            (abi::EM_RISCV, true, _) => "riscv64",
            (number, ..) => return Architecture::named(&format!("ELF machine {number}")),
        })
    }
}
