//! The program's own MPI: its functions, and the values in which the binary interfaces differ.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::exports::HOOKS;
use crate::hook::{Holder, Words};

/// Where to look when an interpreter has loaded MPI for one module alone. The first may load the second.
const FILES: [&CStr; 5] =
    [c"libmpi_abi.so.1", c"libmpi.so.12", c"libmpich.so.12", c"libmpi.so.40", c"libmpi_abi.so.0"];
/// As the loader's, when a program calls what no library has.
const EXIT_STATUS: i32 = 127;

/// As many words as the largest status has.
pub type Status = [u64; 4];

/// What lies behind one of this library's names, or null.
pub fn find(name: &CStr) -> *mut c_void {
    let in_file = |file: &&CStr| {
        // SAFETY: both are C strings, and nothing is loaded that is not there.
        unsafe {
            let library = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            (!library.is_null()).then(|| libc::dlsym(library, name.as_ptr()))
        }
    };
    // SAFETY: the name is a C string.
    let next =
        Some(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }).filter(|it| !it.is_null());
    next.or_else(|| FILES.iter().find_map(in_file)).unwrap_or(std::ptr::null_mut())
}

/// The address of one of Open MPI's predefined objects, or 0. A program may have its own copy, which the library then uses too.
pub fn object(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    let first = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (if first.is_null() { find(name) } else { first }) as usize
}

/// That of the function that the hook of this `key` stands in for.
#[inline(always)]
pub fn address_behind(key: usize) -> usize {
    static ADDRESSES: [AtomicUsize; 2 * HOOKS.len()] =
        [const { AtomicUsize::new(0) }; 2 * HOOKS.len()];
    match ADDRESSES[key].load(Relaxed) {
        0 => resolve(key, &ADDRESSES[key]),
        address => address,
    }
}

/// Calls that function.
#[inline(always)]
pub unsafe fn pass_on(key: usize, words: &Words) -> i32 {
    let address = address_behind(key);
    macro_rules! call {
        (@type $index:literal) => { usize };
        ($($index:literal)*) => {{
            type Function = unsafe extern "C-unwind" fn($(call!(@type $index)),*) -> i32;
            // SAFETY: these are the words that the program passed, or statuses in their place. Each is loaded
            // alone, as it was stored.
            unsafe { transmute::<usize, Function>(address)($(std::ptr::read_volatile(&words[$index])),*) }
        }};
    }
    call!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
}

#[cold]
fn resolve(key: usize, place: &AtomicUsize) -> usize {
    let hook = &HOOKS[key / 2];
    let address = find(if key.is_multiple_of(2) { hook.name() } else { hook.twin }) as usize;
    if address == 0 {
        eprintln!("error: the program's MPI library lacks {}", hook.name().to_string_lossy());
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit(EXIT_STATUS) }
    }
    place.store(address, Relaxed);
    address
}

/// Calls one of MPI's functions for the recorder's own sake, and says whether it worked.
macro_rules! ask {
    ($name:literal $(, $word:expr)*) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| $crate::library::find($name) as usize);
        type Function = unsafe extern "C" fn($($crate::library::ask!(@type $word)),*) -> i32;
        address != 0 && std::mem::transmute::<usize, Function>(address)($($word as usize),*) == 0
    }};
    (@type $word:expr) => { usize };
}
pub(crate) use ask;

/// Of a status. Only the standard one's header hides where the length is.
#[derive(PartialEq)]
pub enum Layout {
    Mpich,
    OpenMpi,
    Standard,
}

pub const MPICH_BYTE: usize = 0x4c00_010d;
pub const STANDARD_BYTE: usize = 0x247;

/// One of the three interfaces. Handles are words here, and MPICH's are extended by their sign.
pub struct Abi {
    pub has_narrow_handles: bool,
    pub world: usize,
    pub null_communicator: usize,
    pub null_datatype: usize,
    pub in_place: usize,
    pub no_status: usize,
    pub any_source: i32,
    /// `MPI_ERR_TRUNCATE` and `MPI_ERR_IN_STATUS`.
    late_errors: [i32; 2],
    pub status_bytes: usize,
    pub layout: Layout,
}

impl Abi {
    /// The program's. It must have loaded its MPI.
    #[inline]
    pub fn get() -> &'static Abi {
        static ABI: OnceLock<Abi> = OnceLock::new();
        ABI.get_or_init(Abi::find)
    }

    fn find() -> Abi {
        let standard = Abi {
            has_narrow_handles: false,
            world: 0x101,
            null_communicator: 0x100,
            null_datatype: 0x200,
            in_place: 1,
            no_status: 0,
            any_source: -1,
            late_errors: [15, 19],
            status_bytes: 32,
            layout: Layout::Standard,
        };
        let [mut major, mut minor] = [-1; 2];
        // SAFETY: it takes two places for an `int`, at any time.
        if unsafe { ask!(c"PMPI_Abi_get_version", &raw mut major, &raw mut minor) } && major > 0 {
            return standard;
        }
        match object(c"ompi_mpi_comm_world") {
            0 => Abi {
                has_narrow_handles: true,
                world: 0x4400_0000,
                null_communicator: 0x0400_0000,
                null_datatype: 0x0c00_0000,
                in_place: usize::MAX,
                no_status: 1,
                any_source: -2,
                late_errors: [14, 17],
                status_bytes: 20,
                layout: Layout::Mpich,
            },
            world => Abi {
                world,
                null_communicator: object(c"ompi_mpi_comm_null"),
                null_datatype: object(c"ompi_mpi_datatype_null"),
                late_errors: [15, 18],
                layout: Layout::OpenMpi,
                status_bytes: 16 + size_of::<usize>(),
                ..standard
            },
        }
    }

    /// Whether a call that has failed so has taken its message all the same.
    #[cold]
    pub fn has_taken_message(&self, code: i32) -> bool {
        let mut class = 0;
        // SAFETY: it takes a code and a place for an `int`.
        (unsafe { ask!(c"PMPI_Error_class", code, &raw mut class) })
            && self.late_errors.contains(&class)
    }

    /// One that was passed by value.
    #[inline(always)]
    pub fn handle(&self, word: usize) -> usize {
        if self.has_narrow_handles { word as i32 as usize } else { word }
    }

    /// One from an array.
    #[inline(always)]
    pub unsafe fn handle_at(&self, array: usize, position: usize) -> usize {
        // SAFETY: the array has it.
        unsafe {
            match self.has_narrow_handles {
                true => *(array as *const i32).add(position) as usize,
                false => *(array as *const usize).add(position),
            }
        }
    }

    /// A file is a pointer in every interface.
    #[inline(always)]
    pub fn holder(&self, kind: Holder, word: usize) -> usize {
        if kind == Holder::File { word } else { self.handle(word) }
    }

    /// One that is passed by address.
    pub unsafe fn holder_at(&self, kind: Holder, place: usize) -> usize {
        // SAFETY: there is one of that kind.
        unsafe {
            if kind == Holder::File { *(place as *const usize) } else { self.handle_at(place, 0) }
        }
    }

    /// The handle that `create` writes to the address that it gets.
    pub fn created(&self, create: impl FnOnce(usize) -> bool) -> Option<usize> {
        let mut place = 0_usize;
        // SAFETY: a word has room for any handle.
        create(&raw mut place as usize)
            .then(|| unsafe { self.handle_at(&raw const place as usize, 0) })
    }

    /// Gives `action` the address of a copy of the handle.
    pub fn by_address(&self, mut handle: usize, action: impl FnOnce(usize) -> bool) {
        let mut narrow = handle as i32;
        action(if self.has_narrow_handles {
            &raw mut narrow as usize
        } else {
            &raw mut handle as usize
        });
    }

    pub unsafe fn free_group(&self, group: usize) {
        // SAFETY: it is the recorder's own.
        self.by_address(group, |place| unsafe { ask!(c"PMPI_Group_free", place) });
    }

    #[inline(always)]
    pub fn handle_bytes(&self) -> usize {
        if self.has_narrow_handles { 4 } else { size_of::<usize>() }
    }

    /// The source and the tag of the message that a status tells of.
    #[inline(always)]
    pub unsafe fn envelope(&self, status: usize) -> (i32, i32) {
        // SAFETY: MPI has filled it in.
        unsafe {
            let words =
                (status as *const i32).add(if self.layout == Layout::Mpich { 2 } else { 0 });
            (*words, *words.add(1))
        }
    }

    /// The source, the tag and the bytes of the message that a status tells of.
    #[inline(always)]
    pub unsafe fn message(&self, status: usize) -> (i32, i32, u64) {
        // SAFETY: MPI has filled it in.
        unsafe {
            let words = status as *const i32;
            let ask_bytes = |byte: usize| {
                let mut bytes = 0_i64;
                let _ = ask!(c"PMPI_Get_elements_x", status, byte, &raw mut bytes);
                bytes.max(0) as u64
            };
            let bytes = match self.layout {
                // Libraries keep more than the length's upper half in the second word.
                Layout::Mpich if *words.add(1) != 0 => ask_bytes(MPICH_BYTE),
                Layout::Mpich => u64::from(*words as u32),
                Layout::OpenMpi => *words.add(4).cast::<usize>() as u64,
                Layout::Standard => ask_bytes(STANDARD_BYTE),
            };
            let (source, tag) = self.envelope(status);
            (source, tag, bytes)
        }
    }
}
