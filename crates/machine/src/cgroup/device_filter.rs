//! Denies devices to a cgroup of version 2, where a BPF program is asked about each use of one.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

// From <linux/bpf.h>.
const PROG_LOAD: libc::c_long = 5;
const PROG_ATTACH: libc::c_long = 8;
const PROG_TYPE_CGROUP_DEVICE: u32 = 15;
const ATTACH_CGROUP_DEVICE: u32 = 6;
/// The programs of the cgroups above still apply, and none below can replace this one.
const ALLOW_MULTI: u32 = 2;
const CHARACTER_DEVICE: u32 = 2;

const LOAD_WORD: u8 = 0x61;
const AND: u8 = 0x57;
const SET: u8 = 0xb7;
const SKIP_UNLESS_EQUAL: u8 = 0x55;
const EXIT: u8 = 0x95;

/// A character device's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Device {
    pub major: u32,
    pub minor: u32,
}

impl Device {
    /// The one that `file` stands for.
    pub fn at(file: impl AsRef<Path>) -> Option<Device> {
        let file = file.as_ref().metadata().ok().filter(|it| it.file_type().is_char_device())?;
        Some(Device {
            major: rustix::fs::major(file.rdev()),
            minor: rustix::fs::minor(file.rdev()),
        })
    }
}

#[repr(C)]
struct Instruction {
    operation: u8,
    registers: u8,
    offset: i16,
    constant: u32,
}

/// The start of `union bpf_attr`, as `BPF_PROG_LOAD` reads it.
#[repr(C)]
struct Loading {
    kind: u32,
    instruction_count: u32,
    instructions: u64,
    licence: u64,
}

/// Keeps the members of the cgroup from opening or making `devices`, for as long as it exists.
pub fn attach(cgroup: &Path, devices: &[Device]) -> io::Result<()> {
    let (cgroup, instructions) = (File::open(cgroup)?, assemble(devices));
    let loading = Loading {
        kind: PROG_TYPE_CGROUP_DEVICE,
        instruction_count: instructions.len() as u32,
        instructions: instructions.as_ptr() as usize as u64,
        licence: c"MIT".as_ptr() as usize as u64,
    };
    // SAFETY: both addresses are of live data of the stated length, and the call makes a
    // descriptor that nothing else owns.
    let program = unsafe { OwnedFd::from_raw_fd(call(PROG_LOAD, &loading)?) };
    let [cgroup_number, program_number] =
        [cgroup.as_raw_fd(), program.as_raw_fd()].map(|it| it as u32);
    // SAFETY: these are the command's first four words, and none is an address.
    unsafe {
        call(PROG_ATTACH, &[cgroup_number, program_number, ATTACH_CGROUP_DEVICE, ALLOW_MULTI])
    }?;
    Ok(())
}

/// The program gets the address of three words in register 1, and leaves 1 in register 0 to allow.
fn assemble(devices: &[Device]) -> Vec<Instruction> {
    let instruction = |operation, target: u8, source: u8, offset, constant| {
        let is_little = cfg!(target_endian = "little");
        let registers = if is_little { source << 4 | target } else { target << 4 | source };
        Instruction { operation, registers, offset, constant }
    };
    let answer = |verdict| [instruction(SET, 0, 0, 0, verdict), instruction(EXIT, 0, 0, 0, 0)];
    let [kind, major, minor] = [2, 3, 4];
    let mut program = vec![
        instruction(LOAD_WORD, kind, 1, 0, 0),
        // The upper half says what kind of access is wanted.
        instruction(AND, kind, 0, 0, 0xffff),
        instruction(LOAD_WORD, major, 1, 4, 0),
        instruction(LOAD_WORD, minor, 1, 8, 0),
    ];
    for device in devices {
        program.push(instruction(SKIP_UNLESS_EQUAL, kind, 0, 4, CHARACTER_DEVICE));
        program.push(instruction(SKIP_UNLESS_EQUAL, major, 0, 3, device.major));
        program.push(instruction(SKIP_UNLESS_EQUAL, minor, 0, 2, device.minor));
        program.extend(answer(0));
    }
    program.extend(answer(1));
    program
}

/// # Safety
///
/// `attributes` must be laid out as bpf(2) says for `command`, with valid addresses.
unsafe fn call<T>(command: libc::c_long, attributes: &T) -> io::Result<i32> {
    // SAFETY: the caller vouches for it, and the kernel takes the fields left out as zero.
    match unsafe { libc::syscall(libc::SYS_bpf, command, &raw const *attributes, size_of::<T>()) } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}
