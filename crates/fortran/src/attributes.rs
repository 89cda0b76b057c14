//! Attributes, which are integers in Fortran and pointers in C.
//!
//! MPI says that C sees an attribute set by Fortran as a pointer to the integer, and Fortran sees one
//! set by C as the address. So the C library is given the address of a cell, and what comes back is
//! Fortran's if it is the address of a cell.

use std::collections::BTreeMap;
use std::mem::transmute;
use std::sync::{Mutex, MutexGuard};

use crate::call::Call;
use crate::constants::{SUCCESS, TAG_UB, WIN_BASE, WIN_MODEL, WIN_SIZE};
use crate::word::Word;

/// The size of an attribute in Fortran. MPI-1's functions have the smaller.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Integer,
    Address,
}

impl Width {
    unsafe fn read(self, variable: Word) -> Word {
        // SAFETY: the caller knows that the variable has this width.
        unsafe { if self == Self::Integer { variable.get::<i32>().into() } else { variable.get() } }
    }

    unsafe fn write(self, variable: Word, value: Word) {
        // SAFETY: the caller knows that the variable has this width.
        unsafe {
            if self == Self::Integer { variable.set(value.0 as i32) } else { variable.set(value) }
        }
    }

    /// A word that starts with `value` at this width.
    fn hold(self, value: Word) -> Word {
        let mut variable = Word::NULL;
        // SAFETY: a word has room for either width.
        unsafe { self.write(Word::at(&raw mut variable), value) };
        variable
    }
}

/// A key that Fortran made.
#[derive(Clone, Copy)]
struct Key {
    copy: Word,
    delete: Word,
    extra_state: Word,
    width: Width,
}

struct Registry {
    /// A key's record is replaced when the C library gives out its number again.
    keys: BTreeMap<i32, Key>,
    /// By their addresses, each with its value.
    cells: BTreeMap<Word, (Box<Word>, Word)>,
    /// Nothing tells when the attribute of a key that C made is deleted, so its cell stays, and
    /// serves all such attributes that have the same value.
    lasting_cells: BTreeMap<(Word, Width), Word>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        keys: BTreeMap::new(),
        cells: BTreeMap::new(),
        lasting_cells: BTreeMap::new(),
    });
    REGISTRY.lock().unwrap()
}

impl Registry {
    fn new_cell(&mut self, value: Word, width: Width) -> Word {
        let mut cell = Box::new(width.hold(value));
        let address = Word::at(&raw mut *cell);
        self.cells.insert(address, (cell, value));
        address
    }

    fn lasting_cell(&mut self, value: Word, width: Width) -> Word {
        let found = self.lasting_cells.get(&(value, width)).copied();
        let cell = found.unwrap_or_else(|| self.new_cell(value, width));
        self.lasting_cells.insert((value, width), cell);
        cell
    }

    fn seen_by_fortran(&self, attribute: Word) -> Word {
        self.cells.get(&attribute).map_or(attribute, |(_, value)| *value)
    }
}

fn is_predefined(keyval: i32) -> bool {
    (TAG_UB..=WIN_MODEL + 1).contains(&keyval)
}

/// Each predefined key is odd in C, and one more in Fortran.
pub fn key_for_c(keyval: i32) -> i32 {
    if is_predefined(keyval) { (keyval - 1) | 1 } else { keyval }
}

/// C's `extra_state`, for `(copy, delete, keyval, extra_state)`.
pub unsafe fn create_key(call: &mut Call, width: Width) -> Word {
    let [copy, delete, keyval, extra_state, ..] = call.words;
    // SAFETY: those are the arguments, and they outlast the call.
    unsafe {
        let key = Key { copy, delete, extra_state: width.read(extra_state), width };
        call.afterwards(move |code| {
            if code == SUCCESS {
                registry().keys.insert(keyval.get(), key);
            }
        });
    }
    Word::NULL
}

/// C's value, for `(object, keyval, value)`.
pub unsafe fn store(call: &mut Call, width: Width) -> Word {
    // SAFETY: those are the arguments.
    let (keyval, value) = unsafe { (call.words[1].get(), width.read(call.words[2])) };
    let mut all = registry();
    if !all.keys.contains_key(&keyval) {
        return all.lasting_cell(value, width);
    }
    let cell = all.new_cell(value, width);
    call.afterwards(move |code| {
        if code != SUCCESS {
            registry().cells.remove(&cell);
        }
    });
    cell
}

/// The place for C's value, for `(object, keyval, value, flag)`.
pub unsafe fn fetch(call: &mut Call, width: Width) -> Word {
    let [_, keyval, value, flag, ..] = call.words;
    // SAFETY: those are the arguments, and MPI says what each predefined attribute points to.
    call.lend(vec![Word::NULL], move |found, code| unsafe {
        if code != SUCCESS || flag.get::<i32>() == 0 {
            return;
        }
        let seen = match key_for_c(keyval.get()) {
            WIN_BASE => found[0],
            WIN_SIZE => found[0].get(),
            keyval if is_predefined(keyval) => found[0].get::<i32>().into(),
            _ => registry().seen_by_fortran(found[0]),
        };
        width.write(value, seen);
    })
}

/// A key, and its state and an attribute as its callbacks take them.
fn for_callback(keyval: i32, attribute: Word) -> (Key, Word, Word) {
    let all = registry();
    let key = all.keys[&keyval];
    (key, key.width.hold(key.extra_state), key.width.hold(all.seen_by_fortran(attribute)))
}

/// The copy callback that C has for every key of Fortran's.
pub unsafe extern "C" fn copy(
    mut object: i32,
    keyval: i32,
    _: Word,
    attribute: Word,
    duplicate: &mut Word,
    keeps: &mut i32,
) -> i32 {
    type Callback =
        extern "C" fn(&mut i32, &mut i32, &mut Word, &mut Word, &mut Word, &mut i32, &mut i32);
    let (key, mut state, mut old) = for_callback(keyval, attribute);
    let (mut new, mut flag, mut code) = (Word::NULL, 0, SUCCESS);
    // SAFETY: the program gave this procedure for this use.
    let callback = unsafe { transmute::<*mut (), Callback>(key.copy.pointer()) };
    callback(&mut object, &mut { keyval }, &mut state, &mut old, &mut new, &mut flag, &mut code);
    *keeps = i32::from(flag != 0 && code == SUCCESS);
    if *keeps != 0 {
        // SAFETY: a word has room for either width.
        let value = unsafe { key.width.read(Word::at(&raw const new)) };
        *duplicate = registry().new_cell(value, key.width);
    }
    code
}

/// The delete callback that C has for every key of Fortran's.
pub unsafe extern "C" fn delete(mut object: i32, keyval: i32, attribute: Word, _: Word) -> i32 {
    type Callback = extern "C" fn(&mut i32, &mut i32, &mut Word, &mut Word, &mut i32);
    let (key, mut state, mut value) = for_callback(keyval, attribute);
    let mut code = SUCCESS;
    // SAFETY: the program gave this procedure for this use.
    let callback = unsafe { transmute::<*mut (), Callback>(key.delete.pointer()) };
    callback(&mut object, &mut { keyval }, &mut value, &mut state, &mut code);
    if code == SUCCESS {
        registry().cells.remove(&attribute);
    }
    code
}
