//! The types of `mpi.h`, under the names that the generated code uses.
#![allow(non_camel_case_types)]

use std::ffi::{c_int, c_void};

use super::handle::{FileHandle, Handle};
use super::number::Aint;
use super::untyped::ToolHandle;
use crate::objects::comm::CommObject;
use crate::objects::datatype::TypeObject;
use crate::objects::errhandler::Errhandler;
use crate::objects::info::Info;
use crate::objects::message::MessageObject;
use crate::objects::op::OpObject;
use crate::objects::request::RequestObject;
use crate::objects::session::SessionObject;
use crate::objects::window::WinObject;
use crate::status::CStatus;

pub type int = c_int;
pub type double = f64;
pub type void = c_void;
pub type MPI_Aint = Aint;
pub type MPI_Fint = c_int;
pub type MPI_Count = i64;
pub type MPI_Offset = i64;
pub type MPI_Status = CStatus;
pub type MPI_F08_status = CStatus;

pub type MPI_Comm = Handle<CommObject>;
pub type MPI_Datatype = Handle<TypeObject>;
pub type MPI_Errhandler = Handle<Errhandler>;
pub type MPI_File = FileHandle;
pub type MPI_Group = Handle<muster_mpi::Group>;
pub type MPI_Info = Handle<Info>;
pub type MPI_Message = Handle<MessageObject>;
pub type MPI_Op = Handle<OpObject>;
pub type MPI_Request = Handle<RequestObject>;
pub type MPI_Session = Handle<SessionObject>;
pub type MPI_Win = Handle<WinObject>;

pub type MPI_T_enum = ToolHandle;
pub type MPI_T_cvar_handle = ToolHandle;
pub type MPI_T_pvar_handle = ToolHandle;
pub type MPI_T_pvar_session = ToolHandle;

pub type MPI_User_function =
    Option<unsafe extern "C" fn(*const void, *mut void, *mut int, *mut MPI_Datatype)>;
pub type MPI_User_function_c =
    Option<unsafe extern "C" fn(*const void, *mut void, *mut MPI_Count, *mut MPI_Datatype)>;
pub type MPI_Comm_copy_attr_function =
    Option<unsafe extern "C" fn(int, int, *mut void, *mut void, *mut *mut void, *mut int) -> int>;
pub type MPI_Comm_delete_attr_function =
    Option<unsafe extern "C" fn(int, int, *mut void, *mut void) -> int>;
pub type MPI_Type_copy_attr_function = MPI_Comm_copy_attr_function;
pub type MPI_Type_delete_attr_function = MPI_Comm_delete_attr_function;
pub type MPI_Win_copy_attr_function = MPI_Comm_copy_attr_function;
pub type MPI_Win_delete_attr_function = MPI_Comm_delete_attr_function;
pub type MPI_Grequest_query_function =
    Option<unsafe extern "C" fn(*mut void, *mut MPI_Status) -> int>;
pub type MPI_Grequest_free_function = Option<unsafe extern "C" fn(*mut void) -> int>;
pub type MPI_Grequest_cancel_function = Option<unsafe extern "C" fn(*mut void, int) -> int>;
/// C++ programs throw from their error handlers.
pub type MPI_Comm_errhandler_function =
    Option<unsafe extern "C-unwind" fn(*mut void, *mut int, ...)>;
pub type MPI_File_errhandler_function = MPI_Comm_errhandler_function;
pub type MPI_Session_errhandler_function = MPI_Comm_errhandler_function;
pub type MPI_Win_errhandler_function = MPI_Comm_errhandler_function;
type Conversion<Count> = Option<
    unsafe extern "C" fn(*mut void, MPI_Datatype, Count, *mut void, MPI_Offset, *mut void) -> int,
>;
pub type MPI_Datarep_conversion_function = Conversion<int>;
pub type MPI_Datarep_conversion_function_c = Conversion<MPI_Count>;
pub type MPI_Datarep_extent_function =
    Option<unsafe extern "C" fn(MPI_Datatype, *mut MPI_Aint, *mut void) -> int>;
