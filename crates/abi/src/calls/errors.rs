//! Error codes and error handlers.

use super::prelude::*;
use crate::boundary::callback::ErrorCallback;
use crate::boundary::handle::Handle;
use crate::codes::codes;
use crate::objects::errhandler::{Errhandler, Kind, Policy};

pub fn error_class(code: i32, class: Out<i32>) -> Result {
    class.set(codes().class_of(code)?)
}

pub fn error_string(code: i32, text: TextOut, length: Out<i32>) -> Result {
    length.set(text.set(&codes().text_of(code)?, MAX_ERROR_STRING as usize)?)
}

pub fn add_error_class(class: Out<i32>) -> Result {
    class.set(codes().add(None)?)
}

pub fn add_error_code(class: i32, code: Out<i32>) -> Result {
    code.set(codes().add(Some(class))?)
}

pub fn add_error_string(code: i32, text: &CStr) -> Result {
    let (length, limit) = (text.count_bytes(), MAX_ERROR_STRING as usize - 1);
    ensure!(
        length <= limit,
        ERR_ARG,
        "the string has {length} characters, but the limit is {limit}"
    );
    *codes().added_text(code)? = text.to_bytes().to_vec();
    Ok(())
}

pub fn remove_error_class(class: i32) -> Result {
    codes().remove(class, true)
}

pub fn remove_error_code(code: i32) -> Result {
    codes().remove(code, false)
}

pub fn remove_error_string(code: i32) -> Result {
    codes().added_text(code).map(Vec::clear)
}

pub fn comm_create_errhandler(callback: ErrorCallback, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(Errhandler::create(Kind::Comm, callback)?)
}

pub fn comm_set_errhandler(of: &CommObject, handler: MPI_Errhandler) -> Result {
    Policy::of(handler, Kind::Comm).map(|policy| of.policy.set(policy))
}

pub fn comm_get_errhandler(of: &CommObject, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(of.policy.get().to_handle(Kind::Comm)?)
}

pub fn comm_call_errhandler(_: &CommObject, code: i32) -> Result {
    Err(Fault::raised_by_the_program(code))
}

pub fn win_create_errhandler(callback: ErrorCallback, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(Errhandler::create(Kind::Window, callback)?)
}

pub fn win_set_errhandler(of: &WinObject, handler: MPI_Errhandler) -> Result {
    Policy::of(handler, Kind::Window).map(|policy| of.policy.set(policy))
}

pub fn win_get_errhandler(of: &WinObject, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(of.policy.get().to_handle(Kind::Window)?)
}

pub fn win_call_errhandler(_: &WinObject, code: i32) -> Result {
    Err(Fault::raised_by_the_program(code))
}

pub fn session_create_errhandler(callback: ErrorCallback, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(Errhandler::create(Kind::Session, callback)?)
}

pub fn session_set_errhandler(of: &SessionObject, handler: MPI_Errhandler) -> Result {
    Policy::of(handler, Kind::Session).map(|policy| of.policy.set(policy))
}

pub fn session_get_errhandler(of: &SessionObject, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(of.policy.get().to_handle(Kind::Session)?)
}

pub fn session_call_errhandler(_: &SessionObject, code: i32) -> Result {
    Err(Fault::raised_by_the_program(code))
}

pub fn file_create_errhandler(callback: ErrorCallback, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(Errhandler::create(Kind::File, callback)?)
}

pub fn file_set_errhandler(file: Handle<FileObject>, handler: MPI_Errhandler) -> Result {
    Policy::of(handler, Kind::File)
        .and_then(|policy| policy_of(file).map(|place| place.set(policy)))
}

pub fn file_get_errhandler(file: Handle<FileObject>, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(policy_of(file)?.get().to_handle(Kind::File)?)
}

pub fn file_call_errhandler(file: Handle<FileObject>, code: i32) -> Result {
    policy_of(file)?;
    Err(Fault::raised_by_the_program(code))
}

fn policy_of(file: Handle<FileObject>) -> Result<&'static Cell<Policy>> {
    Ok(if file.is_null() { &state().file_policy } else { &state().files.get(file, "file")?.policy })
}

pub fn file_c2f(file: MPI_File) -> MPI_Fint {
    file.handle().value()
}

pub fn file_f2c(file: MPI_Fint) -> MPI_File {
    MPI_File::new(file)
}

pub fn errhandler_free(handler: Out<MPI_Errhandler>) -> Result {
    Errhandler::release(handler.get())?;
    handler.set(ERRHANDLER_NULL)
}
