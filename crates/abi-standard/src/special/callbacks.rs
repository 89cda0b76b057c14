//! Reductions, error handlers, generalized requests and data representations.
//!
//! The engine calls a function of this module, which calls the program's. The last two have a word
//! of state in which to find it. The first two have none, so the engine keeps an adapter for them.

use std::ptr;

use super::callback;
use crate::constants::SUCCESS;
use crate::engine::with_adapter;
use crate::kinds::{self, EngineStatus, Kind, Object, datatype, errorcode, status};
use crate::translated;
use crate::types::*;

unsafe extern "C-unwind" fn reduce<Count: From<int>>(
    function: *const void,
    handle: int,
    count: int,
    input: *const void,
    output: *mut void,
) {
    type Function<Count> = unsafe extern "C" fn(*const void, *mut void, *mut Count, *mut Handle);
    let (mut count, mut handle) = (Count::from(count), datatype::of(handle));
    // SAFETY: the program gave this function for arrays of this type.
    unsafe {
        callback::<Function<Count>>(function).map(|it| it(input, output, &mut count, &mut handle))
    };
}

macro_rules! op_create {
    ($($name:ident: $count:ty),*) => {$(
        pub unsafe extern "C-unwind" fn $name(
            function: *mut void,
            commutes: int,
            op: *mut Handle,
            site: Site,
        ) -> int {
            // SAFETY: the same promise.
            with_adapter(reduce::<$count>, || unsafe { translated::$name(function, commutes, op, site) })
        }
    )*};
}

op_create!(MPI_Op_create: int, MPI_Op_create_c: i64);

unsafe extern "C-unwind" fn handle_error<K: Object>(
    function: *const void,
    handle: int,
    code: int,
    _: *const void,
    _: *mut void,
) {
    /// C++ programs throw from their error handlers.
    type Function = unsafe extern "C-unwind" fn(*mut Handle, *mut int, ...);
    let (mut handle, mut code) = (K::of(handle), errorcode::outward(code));
    // SAFETY: the program gave this function for objects of this kind.
    unsafe { callback::<Function>(function).map(|it| it(&mut handle, &mut code)) };
}

macro_rules! create_errhandler {
    ($($name:ident: $kind:ident),*) => {$(
        pub unsafe extern "C-unwind" fn $name(function: *mut void, new: *mut Handle, site: Site) -> int {
            // SAFETY: the same promise.
            with_adapter(handle_error::<kinds::$kind>, || unsafe { translated::$name(function, new, site) })
        }
    )*};
}

create_errhandler! {
    MPI_Comm_create_errhandler: comm, MPI_File_create_errhandler: file,
    MPI_Session_create_errhandler: session, MPI_Win_create_errhandler: win
}

/// Three of the program's callbacks, and the state that they take.
#[derive(Clone, Copy)]
struct Wrapped {
    functions: [*mut void; 3],
    state: *mut void,
}

impl Wrapped {
    /// Calls the function at `index`, whose type is `F`, if there is one.
    unsafe fn call<F: Copy>(
        this: *mut Self,
        index: usize,
        call: impl FnOnce(F, *mut void) -> int,
    ) -> int {
        // SAFETY: `register` gave the engine this address.
        let Self { functions, state } = unsafe { *this };
        // SAFETY: the caller names the type.
        let function = unsafe { callback(functions[index]) };
        errorcode::inward(function.map_or(SUCCESS, |function| call(function, state)))
    }

    /// Gives `register` this as the state, and `own` in place of each function that is not null.
    fn register(
        self,
        own: [*mut void; 3],
        register: impl FnOnce([*mut void; 3], *mut void) -> int,
    ) -> int {
        let own = [0, 1, 2]
            .map(|at| if self.functions[at].is_null() { ptr::null_mut() } else { own[at] });
        let this = Box::into_raw(Box::new(self));
        let code = register(own, this.cast());
        if code != SUCCESS {
            // SAFETY: the engine has not kept it.
            drop(unsafe { Box::from_raw(this) });
        }
        code
    }
}

unsafe extern "C" fn query(this: *mut Wrapped, outcome: *mut EngineStatus) -> int {
    type Function = unsafe extern "C" fn(*mut void, *mut Status) -> int;
    // SAFETY: the engine passes a real status, and the program gave this function for the request.
    unsafe {
        let mut standard = status::outward(*outcome);
        let code = Wrapped::call(this, 0, |query: Function, state| query(state, &mut standard));
        *outcome = status::inward(standard);
        code
    }
}

unsafe extern "C" fn free(this: *mut Wrapped) -> int {
    type Function = unsafe extern "C" fn(*mut void) -> int;
    // SAFETY: this is the last of a request's callbacks.
    unsafe {
        let code = Wrapped::call(this, 1, |free: Function, state| free(state));
        drop(Box::from_raw(this));
        code
    }
}

unsafe extern "C" fn cancel(this: *mut Wrapped, is_complete: int) -> int {
    type Function = unsafe extern "C" fn(*mut void, int) -> int;
    // SAFETY: the program gave this function for the request.
    unsafe { Wrapped::call(this, 2, |cancel: Function, state| cancel(state, is_complete)) }
}

pub unsafe extern "C-unwind" fn MPI_Grequest_start(
    query_fn: *mut void,
    free_fn: *mut void,
    cancel_fn: *mut void,
    state: *mut void,
    request: *mut Handle,
    site: Site,
) -> int {
    let wrapped = Wrapped { functions: [query_fn, free_fn, cancel_fn], state };
    // SAFETY: the same promise. `free` is always given, since it frees the wrapping.
    wrapped.register([query as _, free as _, cancel as _], |[query, _, cancel], this| unsafe {
        translated::MPI_Grequest_start(query, free as _, cancel, this, request, site)
    })
}

unsafe extern "C" fn convert<Count, const INDEX: usize>(
    memory: *mut void,
    handle: int,
    count: Count,
    file: *mut void,
    position: i64,
    this: *mut Wrapped,
) -> int {
    type Function<Count> =
        unsafe extern "C" fn(*mut void, Handle, Count, *mut void, i64, *mut void) -> int;
    // SAFETY: the program gave this function for the representation.
    unsafe {
        Wrapped::call(this, INDEX, |convert: Function<Count>, state| {
            convert(memory, datatype::of(handle), count, file, position, state)
        })
    }
}

unsafe extern "C" fn extent(handle: int, bytes: *mut isize, this: *mut Wrapped) -> int {
    type Function = unsafe extern "C" fn(Handle, *mut isize, *mut void) -> int;
    // SAFETY: the program gave this function for the representation.
    unsafe {
        Wrapped::call(this, 2, |extent: Function, state| extent(datatype::of(handle), bytes, state))
    }
}

macro_rules! register_datarep {
    ($($name:ident: $count:ty),*) => {$(
        pub unsafe extern "C-unwind" fn $name(
            name: *mut char,
            read_fn: *mut void,
            write_fn: *mut void,
            extent_fn: *mut void,
            state: *mut void,
            site: Site,
        ) -> int {
            let own = [convert::<$count, 0> as _, convert::<$count, 1> as _, extent as _];
            let wrapped = Wrapped { functions: [read_fn, write_fn, extent_fn], state };
            // SAFETY: the same promise.
            wrapped.register(own, |[read, write, extent], this| unsafe {
                translated::$name(name, read, write, extent, this, site)
            })
        }
    )*};
}

register_datarep!(MPI_Register_datarep: int, MPI_Register_datarep_c: i64);
