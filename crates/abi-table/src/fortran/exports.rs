//! The generated part of `libmpifort`. The macros and the names that they use are `muster-fortran`'s.

use std::fmt::Write;

use super::passing::{role, step};
use super::{has_error_argument, has_pointer_form, is_from_mpi_1, routines, specific_name};
use crate::{Constant, Function, Target, constants};

/// The C constants, a table that describes every routine, and the symbols that lead into that table.
pub fn fortran_exports(target: Target) -> String {
    let (mut table, mut symbols, mut count) = (String::new(), String::new(), 0);
    for function in routines() {
        let name = &function.name;
        if let Some(result) = function.returns {
            let parameters = function.parameters.iter().map(|parameter| parameter.name.as_str());
            let parameters = parameters.collect::<Vec<_>>().join(", ");
            let result = if result.c_type == "double" { "f64" } else { "isize" };
            for (symbol, _) in spellings(&function) {
                let twin = if symbol.starts_with('p') { "P" } else { "" };
                writeln!(symbols, "function!({symbol}, {twin}{name}({parameters}) -> {result});")
                    .unwrap();
            }
            continue;
        }
        let steps: Vec<_> = (0..function.parameters.len()).map(|at| step(&function, at)).collect();
        let (role, reports) = (role(&function), has_error_argument(&function));
        writeln!(table, "routine!({name}, P{name}, {role}, {reports}, {}),", steps.join(" "))
            .unwrap();
        for (symbol, style) in spellings(&function) {
            let is_twin = symbol.starts_with('p');
            writeln!(symbols, "subroutine!({symbol}, {count}, {style}, {is_twin});").unwrap();
        }
        count += 1;
    }
    let constants: String = constants(target).iter().filter_map(rust_constant).collect();
    format!(
        "#[allow(dead_code)]\npub mod constants {{\n{constants}}}\n\
         pub static ROUTINES: [Routine; {count}] = [\n{table}];\n{symbols}"
    )
}

fn rust_constant(Constant { name, c_type, value, .. }: &Constant) -> Option<String> {
    let is_wanted = ["int", "MPI_Comm", "MPI_Request", "void *", "MPI_Status *"];
    let rust_type = if c_type.ends_with('*') { "isize" } else { "i32" };
    is_wanted
        .contains(&c_type.as_str())
        .then(|| format!("pub const {name}: {rust_type} = {value}_i64 as {rust_type};\n"))
}

/// A routine's symbols, each with its `Style`.
fn spellings(function: &Function) -> Vec<(String, &'static str)> {
    let mut names = Vec::new();
    if !function.name.ends_with("_c") {
        names.push((function.name.clone(), "Classic"));
    }
    if has_pointer_form(function) {
        names.push((format!("{}_cptr", function.name), "Classic"));
    }
    let (plain, described) = (specific_name(function, false), specific_name(function, true));
    let style = if described == plain { "Modern" } else { "Described" };
    if !is_from_mpi_1(function) {
        names.extend((described != plain).then_some((plain, "Modern")));
        names.push((described.clone(), style));
    }
    let twins: Vec<_> = names.iter().map(|(name, style)| (format!("P{name}"), *style)).collect();
    names.extend(twins);
    // Programs built with MPICH's `mpi_f08` have other names for the twins, and in version 4.0 for
    // the large-count forms.
    let twin = |name: &str| (name.replacen("MPI", "PMPIR", 1), style);
    names.extend((!is_from_mpi_1(function)).then(|| twin(&described)));
    if function.name.ends_with("_c") {
        let large = described.replace("_c_f08", "_f08") + "_large";
        names.extend([twin(&large), (large, style)]);
    }
    names.into_iter().map(|(name, style)| (name.to_lowercase() + "_", style)).collect()
}
