//! Error codes and error handlers.

use super::prelude::*;
use crate::boundary::callback::ErrorCallback;
use crate::codes::codes;
use crate::objects::errhandler::{Errhandler, Policy};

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
    handler.set(Errhandler::create(callback)?)
}

pub fn comm_set_errhandler(comm: &CommObject, handler: MPI_Errhandler) -> Result {
    comm.policy.set(Policy::of(handler)?);
    Ok(())
}

pub fn comm_get_errhandler(comm: &CommObject, handler: Out<MPI_Errhandler>) -> Result {
    handler.set(comm.policy.get().to_handle()?)
}

pub fn comm_call_errhandler(_: &CommObject, code: i32) -> Result {
    Err(Fault::raised_by_the_program(code))
}

pub fn errhandler_free(handler: Out<MPI_Errhandler>) -> Result {
    Errhandler::release(handler.get())?;
    handler.set(ERRHANDLER_NULL)
}
