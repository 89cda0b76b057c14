//! `mpif.h`, and the constants that the modules share with it.

use super::{HANDLES, routines};
use crate::{Constant, Target, constants};

/// The text of `mpif.h`. Every line suits both the fixed and the free form.
pub fn fortran_header(target: Target) -> String {
    let mut text = declarations(target) + "\n! Functions\n";
    for function in routines() {
        let Some(result) = function.returns else { continue };
        let result =
            if result.c_type == "double" { "REAL(8)" } else { "INTEGER(MPI_ADDRESS_KIND)" };
        let name = function.name.to_uppercase();
        text += &format!("      {result} {name}, P{name}\n      EXTERNAL {name}, P{name}\n");
    }
    text
}

/// All of `mpif.h` but its functions.
pub fn declarations(target: Target) -> String {
    let constants = parameters(target, false);
    include_str!("../../table/fortran/mpif.h.in").replace("@CONSTANTS@", &constants)
}

/// Every constant, with handles as integers or as `mpi_f08`'s types.
///
/// The kind is spelled out, since a program may be compiled with 8-byte default integers.
pub fn parameters(target: Target, has_typed_handles: bool) -> String {
    let own = [
        ("VERSION", 4),
        ("SUBVERSION", 1),
        ("INTEGER_KIND", 4),
        ("ADDRESS_KIND", target.pointer_bytes),
        ("OFFSET_KIND", 8),
        ("COUNT_KIND", 8),
        ("STATUS_SIZE", 5),
        ("SOURCE", 3),
        ("TAG", 4),
        ("ERROR", 5),
    ];
    let line = |kind: &str, name: &str, value: String| {
        format!("      {kind}, PARAMETER :: MPI_{name} = {value}\n")
    };
    let mut text: String =
        own.iter().map(|(name, value)| line("INTEGER(4)", name, value.to_string())).collect();
    for constant in constants(target) {
        let Constant { name, c_type, section, .. } = &constant;
        let is_handle = HANDLES.contains(&c_type.trim_start_matches("MPI_"));
        let (kind, value) = match c_type.as_str() {
            _ if *section == "The tool interface" || name.starts_with("F_") => continue,
            _ if is_handle && has_typed_handles => {
                (format!("TYPE({c_type})"), format!("{c_type}({})", value(&constant)))
            }
            "MPI_Offset" => ("INTEGER(8)".into(), value(&constant).to_string()),
            _ if is_handle || c_type == "int" => {
                ("INTEGER(4)".into(), value(&constant).to_string())
            }
            _ => continue,
        };
        text += &line(&kind, name, value);
    }
    text
}

fn value(Constant { name, value, section, .. }: &Constant) -> i32 {
    let in_c = match value.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).map(|bits| bits as i32),
        None => value.parse(),
    };
    let in_c = in_c.unwrap_or_else(|error| panic!("MPI_{name} is `{value}`: {error}"));
    match *section {
        // A string has no null at its end.
        "Sizes" if name.starts_with("MAX_") => in_c - 1,
        // MPICH gives Fortran a key of its own for each predefined attribute.
        "Attribute keys" if name != "KEYVAL_INVALID" => in_c + 1,
        _ => in_c,
    }
}
