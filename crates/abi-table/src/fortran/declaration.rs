//! How the modules declare one parameter.

use std::sync::LazyLock;

use super::passing::role;
use super::{HANDLES, is_choice, is_from_mpi_1};
use crate::{Direction, Function, Parameter};

/// The directives by which compilers let an argument have any type, kind and rank.
const ANY_TYPE: [&str; 3] =
    ["!GCC$ ATTRIBUTES NO_ARG_CHECK ::", "!DEC$ ATTRIBUTES NO_ARG_CHECK ::", "!DIR$ IGNORE_TKR"];

static NAMES: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    let lines = crate::entries(include_str!("../../table/fortran/names.txt"));
    lines.iter().map(|(_, line)| line.split_whitespace().map(Into::into).collect()).collect()
});

/// The module that a declaration is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `mpi`, where the memory that MPI allocates has an integer for its address, or else a `c_ptr`.
    Mpi { has_pointers: bool },
    /// `mpi_f08`, where buffers are passed as addresses, or else as descriptors.
    F08 { takes_descriptors: bool },
}

/// The name by which Fortran knows a parameter.
pub fn keyword<'a>(function: &Function, parameter: &'a Parameter) -> &'a str {
    let applies = |start: &String| function.name["MPI_".len()..].starts_with(start);
    let fits = |line: &&Vec<String>| {
        line[0] == parameter.name && (line.len() == 2 || line[2..].iter().any(applies))
    };
    NAMES.iter().find(fits).map_or(&parameter.name, |line| &line[1])
}

/// The lines that declare it.
pub fn declare(function: &Function, parameter: &Parameter, dialect: Dialect) -> String {
    let name = keyword(function, parameter);
    let is_f08 = matches!(dialect, Dialect::F08 { .. });
    let (kind, c_type) = (parameter.kind.name.as_str(), function.c_type_of(parameter));
    // Without `target`, the compiler may assume that no later call touches the variable.
    if is_choice(parameter) || parameter.name == "buffer_addr" && !is_f08 {
        if dialect != (Dialect::F08 { takes_descriptors: true }) {
            let directives = ANY_TYPE.map(|directive| format!("{directive} {name}\n")).concat();
            return format!("{directives}type(*), target :: {name}(*)\n");
        }
        let is_read = parameter.kind.name == "buffer" && parameter.direction == Direction::In;
        let intent = if is_read { ", intent(in)" } else { "" };
        let lasts = if role(function) == "Blocking" { "" } else { ", asynchronous" };
        return format!("type(*), target{intent}{lasts} :: {name}(..)\n");
    }
    if kind.ends_with("_fn") {
        let interface = c_type.trim_end_matches(" *");
        let declared = if is_f08 { format!("procedure({interface})") } else { "external".into() };
        return format!("{declared} :: {name}\n");
    }

    let is_allocated = kind == "pointer" && !["attribute_val", "extra_state"].contains(&name);
    let base = match kind {
        _ if is_allocated && dialect != (Dialect::Mpi { has_pointers: false }) => {
            "type(c_ptr)".into()
        }
        "pointer" | "address" | "bytes" if is_from_mpi_1(function) => "integer".into(),
        _ => scalar_type(kind, c_type, is_f08),
    };
    let shape = match kind {
        "status" if !is_f08 && parameter.is_array => "(MPI_STATUS_SIZE, *)",
        "status" if !is_f08 => "(MPI_STATUS_SIZE)",
        "ranges" => "(3, *)",
        "string_lists" => "(count, *)",
        _ if parameter.is_array || kind == "strings" => "(*)",
        _ => "",
    };
    // MPI leaves some results alone, which `intent(out)` would let the compiler discard.
    let attribute = match parameter.direction {
        _ if name == "extra_state" => ", target, intent(in)",
        _ if function.name == "MPI_Cancel" => ", intent(in)",
        Direction::In => ", intent(in)",
        _ if function.name.starts_with("MPI_Comm_idup") => ", target",
        _ if !is_f08 || !shape.is_empty() || kind == "status" => "",
        _ => ", intent(inout)",
    };
    format!("{base}{attribute} :: {name}{shape}\n")
}

/// The Fortran type of a kind of parameter whose C type is `c_type`.
pub fn scalar_type(kind: &str, c_type: &str, has_typed_handles: bool) -> String {
    let is_handle = HANDLES.contains(&c_type.trim_start_matches("MPI_"));
    match (kind, c_type) {
        ("flag", _) => "logical".into(),
        ("string" | "strings" | "string_lists", _) => "character(len=*)".into(),
        ("f08_status", _) => "type(MPI_Status)".into(),
        (_, "double") => "real(8)".into(),
        (_, "MPI_Aint" | "void *") => "integer(MPI_ADDRESS_KIND)".into(),
        (_, "MPI_Count") => "integer(MPI_COUNT_KIND)".into(),
        (_, "MPI_Offset") => "integer(MPI_OFFSET_KIND)".into(),
        _ if has_typed_handles && (is_handle || kind == "status") => format!("type({c_type})"),
        _ => "integer".into(),
    }
}
