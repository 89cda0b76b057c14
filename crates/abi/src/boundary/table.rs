//! The objects of one kind, by handle.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::fmt::Display;
use std::rc::Rc;

use super::FromC;
use super::handle::{FIRST_FREE_SLOT, Handle, Object};
use crate::fault::Result;

/// An object that lives in a [`Table`].
pub trait Stored: Object {
    fn table() -> &'static Table<Self>;
}

struct Slot<T> {
    handle: Handle<T>,
    object: Option<Rc<Entry<T>>>,
}

#[repr(C)]
struct Entry<T> {
    object: T,
    /// The clock when it was made.
    birth: u64,
}

/// The objects of one kind. A look-up writes nothing and touches no reference count.
///
/// A callback or another thread may free an object that a call is using. So removal only retires
/// an object, and references to it stay good until [`Table::sweep`].
pub struct Table<T> {
    slots: UnsafeCell<Vec<Slot<T>>>,
    vacant: RefCell<Vec<Handle<T>>>,
    /// Each with the clock when it was freed.
    retired: RefCell<Vec<(Rc<Entry<T>>, u64)>>,
    /// How many the last sweep kept.
    kept: Cell<usize>,
}

impl<T: Object> Table<T> {
    pub const fn new() -> Self {
        Self {
            slots: UnsafeCell::new(Vec::new()),
            vacant: RefCell::new(Vec::new()),
            retired: RefCell::new(Vec::new()),
            kept: Cell::new(0),
        }
    }

    #[inline(always)]
    fn slots(&self) -> &[Slot<T>] {
        // SAFETY: only `replace` borrows the slots mutably, and no borrow of them leaves this type.
        unsafe { &*self.slots.get() }
    }

    fn replace(&self, handle: Handle<T>, object: Option<T>) {
        let clock = &super::state::state().clock;
        let now = clock.replace(clock.get() + 1);
        let object = object.map(|object| Rc::new(Entry { object, birth: now }));
        // SAFETY: no other borrow of the slots is alive, and this one calls no code of `T`'s.
        // Objects are allocations of their own, so references to them survive the move.
        let slots = unsafe { &mut *self.slots.get() };
        let length = slots.len().max(handle.slot() + 1);
        slots.resize_with(length, || Slot { handle: T::NULL, object: None });
        let earlier = std::mem::replace(&mut slots[handle.slot()], Slot { handle, object }).object;
        self.retired.borrow_mut().extend(earlier.map(|entry| (entry, now)));
    }

    /// Puts in an object whose handle `mpi.h` defines.
    pub fn predefine(&self, handle: Handle<T>, object: T) {
        self.replace(handle, Some(object));
    }

    /// Puts in the object that `make` returns, given its handle.
    pub fn insert_with(&self, make: impl FnOnce(Handle<T>) -> T) -> Result<Handle<T>> {
        let vacant = self.vacant.borrow_mut().pop();
        let handle = match vacant {
            Some(handle) => handle,
            None => Handle::first_in(self.slots().len().max(FIRST_FREE_SLOT))?,
        };
        self.replace(handle, Some(make(handle)));
        Ok(handle)
    }

    pub fn insert(&self, object: T) -> Result<Handle<T>> {
        self.insert_with(|_| object)
    }

    #[inline(always)]
    pub fn find(&self, handle: Handle<T>) -> Option<&T> {
        let slot = self.slots().get(handle.slot()).filter(|slot| slot.handle == handle)?;
        Some(&slot.object.as_deref()?.object)
    }

    /// The object, or a fault that calls the handle `what`.
    #[inline(always)]
    pub fn get(&self, handle: Handle<T>, what: impl Display) -> Result<&T> {
        self.find(handle).ok_or_else(|| handle.fault(what, self.slots().len()))
    }

    /// Makes the handle invalid, if it is valid.
    pub fn remove(&self, handle: Handle<T>) {
        if self.find(handle).is_some() {
            self.replace(handle, None);
            self.vacant.borrow_mut().push(handle.successor());
        }
    }

    /// Drops the objects that were removed, but for those that lived when one of the running `calls` began.
    ///
    /// # Safety
    ///
    /// No reference to any other is alive.
    pub unsafe fn sweep(&self, calls: &[u64]) {
        let mut retired = self.retired.borrow_mut();
        // One long call can keep many, and they are not to be gone through for each one that is freed.
        if calls.is_empty() || retired.len() >= 2 * self.kept.get() {
            retired.retain(|(entry, freed)| {
                calls.iter().any(|began| (entry.birth + 1..=*freed).contains(began))
            });
            self.kept.set(retired.len());
        }
    }
}

impl<T: Stored> FromC<Handle<T>> for &'static T {
    #[inline(always)]
    unsafe fn from_c(raw: Handle<T>, name: &'static str) -> Result<Self> {
        T::table().get(raw, name)
    }
}

/// For a handle that may be null.
impl<T: Stored> FromC<Handle<T>> for Option<&'static T> {
    unsafe fn from_c(raw: Handle<T>, name: &'static str) -> Result<Self> {
        (!raw.is_null()).then(|| T::table().get(raw, name)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::constants::{COMM_WORLD, DOUBLE_INT, ERR_TYPE, INT, UNSIGNED_CHAR};

    struct Thing(Rc<u32>);

    impl Object for Thing {
        const NULL: Handle<Self> = Handle::new(crate::constants::DATATYPE_NULL.value());
        const NULL_NAME: &str = "MPI_DATATYPE_NULL";
        const CLASS: i32 = ERR_TYPE;
    }

    fn thing(number: u32) -> Thing {
        Thing(Rc::new(number))
    }

    fn complaint(table: &Table<Thing>, value: i32) -> String {
        let fault = table.get(Handle::new(value), "oldtype").err().expect("a bad handle");
        assert_eq!(fault.class(), ERR_TYPE);
        fault.sentence().to_owned()
    }

    #[test]
    fn predefined_and_new_handles_keep_their_own_objects() {
        let table = Table::new();
        let mut handles = vec![table.insert(thing(0)).unwrap()];
        for (number, predefined) in (1..).zip([INT, UNSIGNED_CHAR, DOUBLE_INT]) {
            handles.push(Handle::new(predefined.value()));
            table.predefine(Handle::new(predefined.value()), thing(number));
        }
        handles.extend((4..1000).map(|number| table.insert(thing(number)).unwrap()));
        for (number, handle) in (0..).zip(handles) {
            assert_eq!(*table.find(handle).unwrap().0, number);
        }
    }

    #[test]
    fn a_freed_handle_stays_invalid_while_its_slot_is_reused() {
        let table = Table::new();
        let freed = table.insert(thing(0)).unwrap();
        table.remove(freed);
        for number in 1..16 {
            let next = table.insert(thing(number)).unwrap();
            assert_eq!(next.slot(), freed.slot());
            assert!(complaint(&table, freed.value()).contains("has been freed"));
            table.remove(next);
        }
    }

    #[test]
    fn each_sort_of_bad_handle_has_its_own_sentence() {
        let table = Table::new();
        table.predefine(Handle::new(INT.value()), thing(0));
        assert!(complaint(&table, Thing::NULL.value()).contains("oldtype is MPI_DATATYPE_NULL"));
        assert!(complaint(&table, COMM_WORLD.value()).contains("'communicator'"));
        for garbage in [0, 5, -1, i32::MIN, i32::MAX, INT.value() ^ 0x100] {
            assert!(complaint(&table, garbage).contains("not a valid datatype;"));
        }
    }

    #[test]
    fn a_removed_object_lives_until_the_sweep() {
        let table = Table::new();
        let number = Rc::new(7);
        let handle = table.insert(Thing(number.clone())).unwrap();
        let in_use = table.find(handle).unwrap();
        table.remove(handle);
        assert_eq!((*in_use.0, Rc::strong_count(&number)), (7, 2));
        // SAFETY: `in_use` is not used again.
        unsafe { table.sweep(&[]) };
        assert_eq!(Rc::strong_count(&number), 1);
    }

    #[test]
    fn a_running_call_keeps_only_what_lived_when_it_began() {
        let (table, number) = (Table::new(), Rc::new(7));
        for (birth, freed) in [(0, 4), (1, 5), (4, 9), (5, 6)] {
            let entry = Rc::new(Entry { object: Thing(number.clone()), birth });
            table.retired.borrow_mut().push((entry, freed));
        }
        // SAFETY: nothing refers to them.
        unsafe { table.sweep(&[5]) };
        let kept = Vec::from_iter(table.retired.borrow().iter().map(|(entry, _)| entry.birth));
        assert_eq!((kept, Rc::strong_count(&number)), (vec![1, 4], 3));
    }

    #[test]
    fn running_out_of_slots_is_an_error() {
        assert!(Handle::<Thing>::first_in((1 << 22) - 1).is_ok());
        assert!(Handle::<Thing>::first_in(1 << 22).unwrap_err().sentence().contains("the limit"));
    }
}
