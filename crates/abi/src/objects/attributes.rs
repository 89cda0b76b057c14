//! The name and the attributes that a program attaches to a communicator, a datatype or a window.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use crate::boundary::callback::{CopyCallback, DeleteCallback};
use crate::boundary::handle::Handle;
use crate::boundary::state::state;
use crate::constants::{MAX_OBJECT_NAME, TAG_UB, WIN_MODEL};
use crate::fault::Result;

/// What a key's attributes are attached to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Comm,
    Datatype,
    Window,
}

/// An attribute key. A freed key lasts as long as any attribute has it.
pub struct Keyval {
    handle: Handle<Keyval>,
    owner: Owner,
    copy: CopyCallback,
    delete: DeleteCallback,
    extra_state: *mut c_void,
    attributes: Cell<usize>,
    is_freed: Cell<bool>,
}

impl Keyval {
    pub fn create(
        owner: Owner,
        copy: CopyCallback,
        delete: DeleteCallback,
        extra_state: *mut c_void,
    ) -> Result<i32> {
        let (attributes, is_freed) = (Cell::new(0), Cell::new(false));
        let make = |handle| Self { handle, owner, copy, delete, extra_state, attributes, is_freed };
        Ok(state().keyvals.insert_with(make)?.value())
    }

    pub fn get(keyval: i32, owner: Owner) -> Result<&'static Self> {
        ensure!(
            !(TAG_UB..=WIN_MODEL).contains(&keyval),
            ERR_KEYVAL,
            "keyval is a predefined key, which can only be read, and only on its own kind of object"
        );
        let key = state().keyvals.get(Handle::new(keyval), "keyval")?;
        let made_for = match key.owner {
            Owner::Comm => "communicators",
            Owner::Datatype => "datatypes",
            Owner::Window => "windows",
        };
        ensure!(key.owner == owner, ERR_KEYVAL, "keyval was made for attributes of {made_for}");
        Ok(key)
    }

    pub fn free(&self) {
        self.is_freed.set(true);
        self.count_attributes(0);
    }

    fn count_attributes(&self, change: isize) {
        self.attributes.set(self.attributes.get().saturating_add_signed(change));
        if self.is_freed.get() && self.attributes.get() == 0 {
            state().keyvals.remove(self.handle);
        }
    }
}

/// One object's name and attributes. No borrow is held during a callback, which may change them.
pub struct Attributes {
    /// The object's handle, which callbacks are given.
    object: i32,
    owner: Owner,
    name: RefCell<Vec<u8>>,
    /// In the order in which they were set.
    values: RefCell<Vec<(i32, *mut c_void)>>,
}

impl Attributes {
    pub fn new(object: i32, owner: Owner, name: &str) -> Self {
        Self { object, owner, name: RefCell::new(name.into()), values: RefCell::default() }
    }

    pub fn name(&self) -> Vec<u8> {
        self.name.borrow().clone()
    }

    /// MPI cuts a long name short, and drops blanks at its end.
    pub fn set_name(&self, name: &[u8]) -> Result {
        let kept = &name[..name.len().min(MAX_OBJECT_NAME as usize - 1)];
        self.name.replace(kept.trim_ascii_end().to_vec());
        Ok(())
    }

    pub fn get(&self, keyval: i32) -> Result<Option<*mut c_void>> {
        Keyval::get(keyval, self.owner)?;
        Ok(self.values.borrow().iter().find(|(key, _)| *key == keyval).map(|(_, value)| *value))
    }

    pub fn set(&self, keyval: i32, value: *mut c_void) -> Result {
        let key = Keyval::get(keyval, self.owner)?;
        // Counted first, so that a freed key outlasts the deletion of the old value.
        key.count_attributes(1);
        self.delete(keyval).inspect_err(|_| key.count_attributes(-1))?;
        self.values.borrow_mut().push((keyval, value));
        Ok(())
    }

    /// Deletes the attribute if there is one. It stays if its callback fails.
    pub fn delete(&self, keyval: i32) -> Result {
        let key = Keyval::get(keyval, self.owner)?;
        if let Some(value) = self.get(keyval)? {
            key.delete.call(self.object, keyval, value, key.extra_state)?;
            self.forget(key);
        }
        Ok(())
    }

    fn forget(&self, key: &Keyval) {
        let mut values = self.values.borrow_mut();
        if let Some(index) = values.iter().position(|(keyval, _)| *keyval == key.handle.value()) {
            values.remove(index);
            key.count_attributes(-1);
        }
    }

    /// Deletes every attribute, the latest first.
    pub fn delete_all(&self) -> Result {
        let latest = || self.values.borrow().last().map(|(keyval, _)| *keyval);
        while let Some(keyval) = latest() {
            self.delete(keyval)?;
        }
        Ok(())
    }

    /// Gives a new duplicate what the copy callbacks choose. If one fails it is left with nothing.
    pub fn copy_to(&self, duplicate: &Self) -> Result {
        let keyvals: Vec<_> = self.values.borrow().iter().map(|(keyval, _)| *keyval).collect();
        let copy = |keyval| {
            // An earlier callback may have deleted it.
            let Ok(Some(value)) = self.get(keyval) else { return Ok(()) };
            let key = Keyval::get(keyval, self.owner)?;
            let copy = key.copy.call(self.object, keyval, key.extra_state, value)?;
            copy.map_or(Ok(()), |value| duplicate.set(keyval, value))
        };
        // The first failure is the one to report.
        keyvals.into_iter().try_for_each(copy).inspect_err(|_| drop(duplicate.delete_all()))
    }
}
