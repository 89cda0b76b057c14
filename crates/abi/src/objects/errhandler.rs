//! Error handlers.

use std::cell::Cell;

use super::file::FileObject;
use crate::boundary::c_types::{MPI_Comm, MPI_Errhandler, MPI_File, MPI_Session, MPI_Win};
use crate::boundary::callback::ErrorCallback;
use crate::boundary::handle::Handle;
use crate::boundary::state::{state, universe};
use crate::constants::{COMM_SELF, COMM_WORLD, ERRORS_ABORT, ERRORS_ARE_FATAL, ERRORS_RETURN};
use crate::fault::Result;

/// The kinds of object that have an error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Comm,
    File,
    Session,
    Window,
}

/// An object that has an error handler, by a handle that may be null or invalid.
#[derive(Clone, Copy, Debug)]
pub struct Holder(Kind, i32);

macro_rules! holders {
    ($($handle:ty: $kind:ident),*) => {$(
        impl From<$handle> for Holder {
            #[inline(always)]
            fn from(handle: $handle) -> Self {
                Self(Kind::$kind, handle.value())
            }
        }
    )*};
}

holders!(MPI_Comm: Comm, Handle<FileObject>: File, MPI_Session: Session, MPI_Win: Window);

impl From<MPI_File> for Holder {
    fn from(file: MPI_File) -> Self {
        file.handle().into()
    }
}

impl Holder {
    pub fn kind(self) -> Kind {
        self.0
    }

    pub fn value(self) -> i32 {
        self.1
    }

    /// The object whose handler gets an error about this one, and that handler.
    ///
    /// Without a valid object, MPI 4 says `MPI_COMM_SELF` and earlier versions said
    /// `MPI_COMM_WORLD`. Programs of both kinds get what they expect: the one that they changed.
    pub fn handler(self) -> (Self, Policy) {
        let handler = |holder: Self| Some((holder, holder.policy()?));
        handler(self)
            .or_else(|| handler(COMM_SELF.into()).filter(|(_, policy)| !policy.is_default()))
            .or_else(|| handler(COMM_WORLD.into()))
            .unwrap_or((self, Policy::FATAL))
    }

    fn policy(self) -> Option<Policy> {
        let (state, Self(kind, value)) = (universe().ok().map(|_| state())?, self);
        let policy = match kind {
            Kind::Comm => &state.comms.find(Handle::new(value))?.policy,
            Kind::Session => &state.sessions.find(Handle::new(value))?.policy,
            Kind::Window => &state.windows.find(Handle::new(value))?.policy,
            Kind::File => {
                state.files.find(Handle::new(value)).map_or(&state.file_policy, |file| &file.policy)
            }
        };
        Some(policy.get())
    }
}

/// A program's own error handler. Its handle is counted, since its holder gives it out again.
pub struct Errhandler {
    kind: Kind,
    callback: ErrorCallback,
    references: Cell<usize>,
}

impl Errhandler {
    pub fn create(kind: Kind, callback: ErrorCallback) -> Result<MPI_Errhandler> {
        state().errhandlers.insert(Self { kind, callback, references: Cell::new(1) })
    }

    /// Gives up one of the program's references.
    pub fn release(handle: MPI_Errhandler) -> Result {
        if !PREDEFINED.contains(&handle) {
            let references = &state().errhandlers.get(handle, "errhandler")?.references;
            references.set(references.get() - 1);
            if references.get() == 0 {
                state().errhandlers.remove(handle);
            }
        }
        Ok(())
    }
}

const PREDEFINED: [MPI_Errhandler; 3] = [ERRORS_ARE_FATAL, ERRORS_ABORT, ERRORS_RETURN];

/// What an object does with an error. It stays in force after its handle is freed.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    handle: MPI_Errhandler,
    pub callback: Option<ErrorCallback>,
}

impl Policy {
    pub const FATAL: Self = Self { handle: ERRORS_ARE_FATAL, callback: None };
    pub const RETURN: Self = Self { handle: ERRORS_RETURN, callback: None };

    pub fn of(handle: MPI_Errhandler, kind: Kind) -> Result<Self> {
        if PREDEFINED.contains(&handle) {
            return Ok(Self { handle, callback: None });
        }
        let handler = state().errhandlers.get(handle, "errhandler")?;
        ensure!(
            handler.kind == kind,
            ERR_ARG,
            "errhandler was made for another kind of object; communicators, windows, files and \
             sessions each have their own call to create one"
        );
        Ok(Self { handle, callback: Some(handler.callback) })
    }

    /// [`Self::of`] for a new object, which gets the default if the handle is null.
    pub fn given(handle: MPI_Errhandler, kind: Kind) -> Result<Self> {
        if handle.is_null() { Ok(Self::FATAL) } else { Self::of(handle, kind) }
    }

    pub fn is_default(self) -> bool {
        self.handle == ERRORS_ARE_FATAL
    }

    pub fn ends_the_job(self) -> bool {
        self.is_default() || self.handle == ERRORS_ABORT
    }

    /// A new reference for the program to free.
    pub fn to_handle(self, kind: Kind) -> Result<MPI_Errhandler> {
        let Some(callback) = self.callback else { return Ok(self.handle) };
        match state().errhandlers.find(self.handle) {
            Some(handler) if handler.callback.is(callback) => {
                handler.references.set(handler.references.get() + 1);
                Ok(self.handle)
            }
            _ => Errhandler::create(kind, callback),
        }
    }
}
