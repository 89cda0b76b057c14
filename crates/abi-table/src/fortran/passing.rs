//! How `libmpifort` is to pass each argument to C. The names are those of its `Step` and `Role`.

use super::{is_choice, is_from_mpi_1, is_omitted};
use crate::{Direction, Function, Parameter};

/// The step for the parameter at `position`.
pub fn step(function: &Function, position: usize) -> &'static str {
    let parameter = &function.parameters[position];
    let (kind, name) = (parameter.kind.name.as_str(), parameter.name.as_str());
    let is_input = parameter.direction == Direction::In;
    let by_age = |old, new| if is_from_mpi_1(function) { old } else { new };
    let has = |kind: &str| function.parameters.iter().any(|other| other.kind.name == kind);
    match (kind, name) {
        _ if is_omitted(function, parameter) => "Omitted",
        _ if is_choice(parameter) => buffer_step(function, position),
        ("status" | "f08_status", _) => "Status",
        ("file", _) if is_input => "File",
        ("file", _) => "FileOut",
        ("request", _) if parameter.is_array => "Requests",
        ("index", _) if parameter.is_array => "Indices",
        ("index", _) => "Index",
        (_, "weights" | "sourceweights" | "destweights") => "Weights",
        (_, "errcodes") => "ErrorCodes",
        (_, "buffer_addr") => "Detached",

        ("string", _) if !is_input => "TextOut",
        ("string", "name" | "string") => "Name",
        ("string", _) => "Text",
        ("length", _) if parameter.direction == Direction::InOut => "Capacity",
        ("strings", "commands") => "Commands",
        ("strings", _) => "Arguments",
        ("string_lists", _) => "ArgumentLists",

        ("keyval", _) if is_input => "Keyval",
        (_, "attribute_val") if is_input => by_age("IntegerAttribute", "Attribute"),
        (_, "attribute_val") => by_age("IntegerAttributeOut", "AttributeOut"),
        (_, "extra_state") if has("keyval") => by_age("IntegerKeyvalState", "KeyvalState"),
        (_, "extra_state") if has("request") => "RequestState",
        (_, "extra_state") => "DatarepState",
        _ if kind.ends_with("_copy_fn") => "CopyCallback",
        _ if kind.ends_with("_delete_fn") => "DeleteCallback",
        ("query_fn", _) => "QueryCallback",
        ("free_fn", _) => "FreeCallback",
        ("cancel_fn", _) => "CancelCallback",
        ("conversion_fn", _) if function.is_large => "LargeConversionCallback",
        ("conversion_fn", _) => "ConversionCallback",
        ("extent_fn", _) => "ExtentCallback",
        _ => number_step(function, parameter),
    }
}

fn number_step(function: &Function, parameter: &Parameter) -> &'static str {
    match function.c_type_of(parameter) {
        "MPI_Aint" if is_from_mpi_1(function) && parameter.is_array => "IntegersAsAddresses",
        "MPI_Aint" if is_from_mpi_1(function) && parameter.is_by_address() => "AddressAsInteger",
        // That leaves the callbacks that C and Fortran call alike, and arrays of arrays.
        c_type if parameter.is_by_address() || c_type.contains('*') => "Reference",
        "MPI_Aint" if !is_from_mpi_1(function) => "Address",
        "MPI_Count" | "MPI_Offset" => "Wide",
        _ => "Integer",
    }
}

fn buffer_step(function: &Function, position: usize) -> &'static str {
    let parameter = &function.parameters[position];
    let kind_after = |distance: usize| {
        function.parameters.get(position + distance).map(|next| next.kind.name.as_str())
    };
    // In most collectives the count is for each rank, or the datatype must stay a predefined one.
    let is_counted = (kind_after(1), kind_after(2)) == (Some("count"), Some("datatype"))
        && (function.section != "Collective communication" || parameter.name == "buffer");
    let has_size = function
        .parameters
        .iter()
        .any(|other| other.name == "size" || ["count", "wide"].contains(&other.kind.name.as_str()));
    match (is_counted, parameter.direction == Direction::In) {
        _ if !has_size => "Location",
        (true, true) => "CountedSource",
        (true, false) => "CountedTarget",
        (false, true) => "Source",
        (false, false) => "Target",
    }
}

/// How long a function uses its buffers, or what it does to those of a request.
pub fn role(function: &Function) -> &'static str {
    let name = function.name.trim_start_matches("MPI_").trim_end_matches("_c");
    let request = function.parameters.iter().find(|parameter| parameter.kind.name == "request");
    let keeps_memory = function.section == "One-sided communication"
        || name.contains("attach")
        || name.ends_with("_begin");
    match (name, request.map(|request| request.direction)) {
        ("Start" | "Startall", _) => "Starts",
        ("Request_free", _) => "Frees",
        ("Psend_init" | "Precv_init", _) => "Lasting",
        (_, Some(Direction::Out)) if name.ends_with("_init") => "Persistent",
        (_, Some(Direction::Out)) => "Nonblocking",
        (_, Some(_)) if ["Wait", "Test", "Request_"].iter().any(|it| name.starts_with(it)) => {
            "Completes"
        }
        _ if keeps_memory => "Lasting",
        _ => "Blocking",
    }
}
