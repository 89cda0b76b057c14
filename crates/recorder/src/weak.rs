//! Programs ask whether there is an MPI, and mpi4py whether it has MPI 4's functions, by weak references. This
//! library's symbols have satisfied them all, so those that would have been null are made so again.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;

use crate::library;

const RTLD_DL_LINKMAP: i32 = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const STB_WEAK: u8 = 2;

/// The start of the loader's record of a file.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    /// Tags and values, up to a tag of 0.
    dynamic: *const [usize; 2],
    next: *const LinkMap,
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    if library::find(c"PMPI_Init").is_null() {
        // SAFETY: the program's handle is the first of the loader's records, and nothing is being unloaded.
        unsafe {
            let first = libc::dlopen(std::ptr::null(), libc::RTLD_LAZY).cast::<LinkMap>().as_ref();
            std::iter::successors(first, |map| map.next.as_ref()).for_each(|map| _ = clear_in(map));
        }
    }
}

/// For the file whose code at `caller` is about to start MPI.
#[cold]
pub fn clear_missing(caller: usize) -> Option<()> {
    let (mut info, mut map) = (MaybeUninit::uninit(), std::ptr::null_mut::<c_void>());
    // SAFETY: the loader gives its own record.
    unsafe {
        libc::dladdr1(caller as *const _, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP);
        clear_in(map.cast::<LinkMap>().as_ref()?)
    }
}

/// Only the 64-bit layout is known here.
unsafe fn clear_in(map: &LinkMap) -> Option<()> {
    (cfg!(target_pointer_width = "64") && !map.dynamic.is_null()).then_some(())?;
    // SAFETY: the loader has made the addresses in that file's tables absolute.
    unsafe {
        let entries = (0..).map(|position| *map.dynamic.add(position)).take_while(|it| it[0] != 0);
        let value = |tag| entries.clone().find(|it| it[0] == tag).map(|it| it[1]);
        let (names, symbols) =
            (value(DT_STRTAB)? as *const c_char, value(DT_SYMTAB)? as *const libc::Elf64_Sym);
        let first = value(DT_RELA).filter(|&it| it > map.bias)? as *const [u64; 3];
        for &[offset, kind, _] in
            std::slice::from_raw_parts(first, value(DT_RELASZ)? / size_of::<[u64; 3]>())
        {
            let symbol = &*symbols.add((kind >> 32) as usize);
            let name = CStr::from_ptr(names.add(symbol.st_name as usize));
            let is_asked = symbol.st_info >> 4 == STB_WEAK && symbol.st_shndx == 0;
            let is_mpis =
                name.to_bytes().starts_with(b"MPI_") || name.to_bytes().starts_with(b"PMPI_");
            if is_asked && is_mpis && library::find(name).is_null() {
                // The loader has made that page read-only, which this file overlooks.
                let memory = File::options().write(true).open("/proc/self/mem").ok()?;
                memory.write_all_at(&[0; 8], map.bias as u64 + offset).ok()?;
            }
        }
    }
    Some(())
}
