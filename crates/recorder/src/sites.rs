//! Numbers for call sites, regions and routines.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use muster_trace::{Notice, SourceLine};

use crate::exports::HOOKS;
use crate::memo::Memo;
use crate::{agent, lock, python, stack};

/// Regions of further names all count as one.
const MAX_REGION_NAMES: usize = 65_536;
const MAX_NAME_BYTES: usize = 256;
/// How the name of mpi4py's file starts.
const PYTHON_BINDING: &str = "MPI.";
/// The Fortran module's code lies in the program, and has this in its names.
const ARRAYS_MODULE: &str = "hpf_library_";
const MAX_BINDING_STACK_BYTES: usize = 16 << 10;
/// Frames that lie further apart are taken to be of different stacks, as coroutines have.
const MAX_STACK_BYTES: usize = 8 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// A hook's number or a name's address, and an address or Python's code and line.
    Call(usize, usize, u32),
    Region(Box<[u8]>),
    Routine(usize),
}

#[derive(Default)]
struct Registry {
    numbers: HashMap<Key, u32>,
    /// The code that the agent has been told of.
    mapped: Vec<Range<usize>>,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

fn register(
    key: Key,
    name: &str,
    address: usize,
    source: impl FnOnce() -> Option<SourceLine>,
) -> u32 {
    if let Some(&number) = lock(&REGISTRY).numbers.get(&key) {
        return number;
    }
    // Python may let another thread run, so no lock is held.
    let source = source();
    let mut registry = lock(&REGISTRY);
    if address != 0 && !registry.mapped.iter().any(|range| range.contains(&address)) {
        registry.mapped = tell_mappings();
    }
    let next = registry.numbers.len() as u32;
    *registry.numbers.entry(key).or_insert_with(|| {
        agent::tell(&Notice::Site { name: name.to_owned(), address: address as u64, source });
        next
    })
}

/// The agent could look for itself, but the process may be gone by then.
pub fn tell_mappings() -> Vec<Range<usize>> {
    let text = crate::undisturbed(|| std::fs::read("/proc/self/maps")).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    // An emulator may not show which part of a file is code.
    let code = Vec::from_iter(text.lines().filter(|line| line.contains(['/', '['])));
    agent::tell(&Notice::Mappings(code.join("\n")));
    let range = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    code.into_iter().filter_map(range).collect()
}

/// What a return address stands for.
#[derive(Clone, Copy)]
enum Caller {
    Site(u32),
    /// It is in a binding. The program's own was last found this many words up the stack.
    Further(usize),
    Python,
}

/// One thread's copy of what it has looked up.
#[derive(Default)]
pub struct SiteCache {
    callers: Memo<Caller>,
    /// The highest frame that a walk has come to. The stack may end just above it.
    stack_top: usize,
    others: HashMap<Key, u32>,
    regions: HashMap<Box<[u8]>, u32>,
}

impl SiteCache {
    /// `stack` lies at the same depth in each call. An `address` of 0 is not known.
    #[inline(always)]
    pub fn of_call(&mut self, hook: usize, address: usize, stack: *const usize) -> u32 {
        match self.callers.get((address, hook), || None) {
            Some(&Caller::Site(site)) => site,
            _ => self.of_indirect_call(hook, address, stack),
        }
    }

    #[inline(never)]
    fn of_indirect_call(&mut self, hook: usize, address: usize, stack: *const usize) -> u32 {
        let room =
            Some(self.stack_top.saturating_sub(stack as usize)).filter(|&it| it < MAX_STACK_BYTES);
        // SAFETY: each position lies between this call's frame and one that a walk has found.
        let word_at = |position| unsafe { stack.wrapping_add(position).read_volatile() };
        let known = match self.callers.get((address, hook), || None).copied() {
            // If the binding's frame has another size this time, the word is no caller's.
            Some(Caller::Further(position)) if room > Some(position * size_of::<usize>()) => {
                self.callers.get((word_at(position), hook), || None).copied()
            }
            known => known,
        };
        let name = || HOOKS[hook].name().to_string_lossy();
        let caller = known.filter(|it| !matches!(it, Caller::Further(_))).unwrap_or_else(|| {
            let (own, stack_pointer) = match is_binding(address) {
                true => first_outside_bindings(),
                false => (address, 0),
            };
            let caller = match names_of(own).0.starts_with(PYTHON_BINDING) {
                true => Caller::Python,
                // A call ends just before the address that it returns to.
                false => Caller::Site(register(
                    Key::Call(hook, own, 0),
                    &name(),
                    own.saturating_sub(1),
                    || None,
                )),
            };
            self.callers.insert((own, hook), caller);
            if stack_pointer > self.stack_top || (stack_pointer != 0 && room.is_none()) {
                self.stack_top = stack_pointer;
            }
            let depth = stack_pointer.saturating_sub(stack as usize).min(MAX_BINDING_STACK_BYTES);
            let position = (0..depth / size_of::<usize>()).rfind(|&it| word_at(it) == own);
            if let Some(position) = position.filter(|_| address != 0) {
                self.callers.insert((address, hook), Caller::Further(position));
            }
            caller
        });
        let Caller::Site(site) = caller else {
            return python::with_frame(|frame| {
                let (code, line) = frame.map_or((0, 0), python::Frame::position);
                self.number(Key::Call(hook, code, line), |key| {
                    register(key, &name(), 0, || frame.map(python::Frame::source))
                })
            });
        };
        site
    }

    /// For a call that has no hook. Its name must last.
    pub fn of_named_call(&mut self, name: &[u8], address: usize) -> u32 {
        let own = if address == 0 { first_outside_bindings().0 } else { address };
        self.number(Key::Call(name.as_ptr() as usize, own, 0), |key| {
            register(key, &String::from_utf8_lossy(name), own.saturating_sub(1), || None)
        })
    }

    pub fn of_region(&mut self, name: &[u8]) -> u32 {
        let name = &name[..name.len().min(MAX_NAME_BYTES)];
        if let Some(&site) = self.regions.get(name) {
            return site;
        }
        let name = if self.regions.len() < MAX_REGION_NAMES { name } else { b"(further regions)" };
        let site = register(Key::Region(name.into()), &String::from_utf8_lossy(name), 0, || None);
        self.regions.insert(name.into(), site);
        site
    }

    pub fn of_routine(&mut self, address: usize) -> u32 {
        self.number(Key::Routine(address), |key| register(key, "", address, || None))
    }

    fn number(&mut self, key: Key, register: impl FnOnce(Key) -> u32) -> u32 {
        *self.others.entry(key).or_insert_with_key(|key| register(key.clone()))
    }
}

/// Its return address and its stack pointer.
fn first_outside_bindings() -> (usize, usize) {
    let mut found = (0, 0);
    stack::walk(&mut |frame| {
        found = (frame.address, frame.stack_pointer);
        is_binding(frame.address)
    });
    found
}

fn is_binding(address: usize) -> bool {
    let (file, function) = names_of(address);
    address == 0
        || (stack::is_mpi_library(&file) && !file.starts_with(PYTHON_BINDING))
        || function.contains(ARRAYS_MODULE)
}

/// The name of the file that has this code, and of its function if that is exported.
fn names_of(address: usize) -> (String, String) {
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the loader fills it in with C strings, or leaves them null.
    let [path, function] = unsafe {
        libc::dladdr(address as *const _, found.as_mut_ptr());
        let found = found.assume_init();
        [found.dli_fname, found.dli_sname]
            .map(|it| if it.is_null() { c"" } else { CStr::from_ptr(it) }.to_string_lossy())
    };
    (path.rsplit('/').next().unwrap_or_default().to_owned(), function.into_owned())
}
