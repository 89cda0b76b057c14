//! Fortran's side of the table: `mpif.h`, the modules, and the exports of `libmpifort`.

mod declaration;
mod exports;
mod include;
mod modules;
mod passing;

pub use exports::fortran_exports;
pub use include::fortran_header;
pub use modules::fortran_modules;

use crate::{Function, Parameter, functions};

/// The kinds of handle, by the name of their type less `MPI_`.
const HANDLES: [&str; 11] = [
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
];

/// The functions that Fortran has.
fn routines() -> Vec<Function> {
    let is_only_for_c = |function: &Function| {
        ["The tool interface", "The standard ABI", "Extensions"].contains(&function.section)
            || ["c2f", "2c", "c2f08"].iter().any(|end| function.name.ends_with(end))
    };
    functions().into_iter().filter(|function| !is_only_for_c(function)).collect()
}

/// Whether it is one of MPI-1's, whose addresses and attributes are plain integers in Fortran.
/// `mpi_f08` has none of them.
fn is_from_mpi_1(function: &Function) -> bool {
    ["Deprecated names", "Removed names"].contains(&function.section)
}

/// Whether it also has a form that yields a `c_ptr` in the module `mpi`.
fn has_pointer_form(function: &Function) -> bool {
    !function.is_large && function.parameters.iter().any(|parameter| parameter.name == "baseptr")
}

/// Whether Fortran may pass any type and rank for it.
fn is_choice(parameter: &Parameter) -> bool {
    parameter.kind.name == "buffer"
        || parameter.kind.name == "pointer"
            && ["base", "buffer", "location"].contains(&parameter.name.as_str())
}

/// Whether Fortran leaves it out: C's own arguments.
fn is_omitted(function: &Function, parameter: &Parameter) -> bool {
    let has_argc = function.parameters.iter().any(|parameter| parameter.name == "argc");
    has_argc && ["argc", "argv"].contains(&parameter.name.as_str())
}

fn has_error_argument(function: &Function) -> bool {
    function.returns.is_none() && !function.is_variadic
}

/// The name of a function's specific procedure in `mpi_f08`.
fn specific_name(function: &Function, takes_descriptors: bool) -> String {
    let has_descriptor = takes_descriptors && function.parameters.iter().any(is_choice);
    format!("{}_f08{}", function.name, if has_descriptor { "ts" } else { "" })
}
