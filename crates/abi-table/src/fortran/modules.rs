//! The source of the modules `mpi` and `mpi_f08`.

use super::declaration::{Dialect, declare, keyword, scalar_type};
use super::{
    HANDLES, has_error_argument, has_pointer_form, include, is_from_mpi_1, is_omitted, routines,
    specific_name,
};
use crate::{Function, Kind, Parameter, Target};

/// The large-count forms that differ only in a callback, and so keep names of their own.
const NOT_GENERIC: [&str; 2] = ["MPI_Op_create_c", "MPI_Register_datarep_c"];

/// One free-form file that declares the modules. It yields no code, so nothing is to be linked.
///
/// With `takes_descriptors`, `mpi_f08` passes buffers as gfortran's array descriptors.
pub fn fortran_modules(target: Target, takes_descriptors: bool) -> String {
    let mut routines = routines();
    routines.push(sync_register());
    let classic: String =
        routines.iter().filter(|routine| !routine.name.ends_with("_c")).map(in_mpi).collect();
    let mut modern = String::new();
    for function in routines.iter().filter(|function| !is_from_mpi_1(function)) {
        let small = routines.iter().find(|it| function.name.strip_suffix("_c") == Some(&it.name));
        modern += &match small {
            Some(_) if NOT_GENERIC.contains(&function.name.as_str()) => {
                in_f08(function, &function.name, takes_descriptors)
            }
            Some(small) if widths(small, target) == widths(function, target) => continue,
            _ => in_f08(function, &small.unwrap_or(function).name, takes_descriptors),
        };
    }
    include_str!("../../table/fortran/modules.f90.in")
        .replace("@HANDLE_TYPES@", &HANDLES.map(handle_type).concat())
        .replace("@DECLARATIONS@", &include::declarations(target))
        .replace("@F08_CONSTANTS@", &include::parameters(target, true))
        .replace("@SECTIONS@", &takes_descriptors.to_string())
        .replace("@CALLBACKS@", &callbacks())
        .replace("@INTERFACES@", &classic)
        .replace("@F08_INTERFACES@", &modern)
}

/// `MPI_F_sync_reg`, which C lacks. Like `MPI_Pcontrol` it has no `ierror`.
fn sync_register() -> Function {
    let pcontrol = routines().into_iter().find(|function| function.is_variadic).unwrap();
    let parameters = vec![Parameter::parse("inout buf: buffer")];
    Function { name: "MPI_F_sync_reg".into(), parameters, ..pcontrol }
}

/// What lets a generic name choose between two forms.
fn widths(function: &Function, target: Target) -> Vec<usize> {
    let width = |parameter| match function.c_type_of(parameter) {
        "MPI_Aint" => target.pointer_bytes,
        "MPI_Count" => 8,
        _ => 4,
    };
    function.parameters.iter().map(width).collect()
}

fn handle_type(handle: &str) -> String {
    let operator = |(sign, word)| {
        format!(
            "interface operator({sign})\n\
             elemental logical function MPI_{handle}_{word}(left, right)\nimport\n\
             type(MPI_{handle}), intent(in) :: left, right\nend function\nend interface\n\
             private :: MPI_{handle}_{word}\n"
        )
    };
    let operators = [("==", "eq"), ("/=", "neq")].map(operator).concat();
    format!("type, bind(C) :: MPI_{handle}\ninteger(c_int) :: MPI_VAL\nend type\n{operators}")
}

fn callbacks() -> String {
    let declare = |Parameter { name, kind, .. }: &Parameter| match kind.name.as_str() {
        "pointer" => format!("type(c_ptr), value :: {name}\n"),
        other => format!("{} :: {name}\n", scalar_type(other, &kind.c_type, true)),
    };
    let interface = |(_, entry): (_, String)| {
        let (name, list) = entry.trim_end_matches(')').split_once(" (").expect("NAME (PARAMETERS)");
        let parameters: Vec<_> = list.split(',').map(str::trim).map(Parameter::parse).collect();
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let declarations: String = parameters.iter().map(declare).collect();
        procedure(&format!("MPI_{name}"), &names, &declarations, None)
    };
    let entries = crate::entries(include_str!("../../table/fortran/callbacks.txt"));
    entries.into_iter().map(interface).collect()
}

fn in_mpi(function: &Function) -> String {
    let name = &function.name;
    let plain = body(function, name, Dialect::Mpi { has_pointers: false });
    if !has_pointer_form(function) {
        return format!("interface\n{plain}end interface\nprocedure({name}) :: P{name}\n");
    }
    let generic = |name: String| {
        let forms = [(name.clone(), false), (format!("{name}_cptr"), true)];
        let bodies =
            forms.map(|(it, has_pointers)| body(function, &it, Dialect::Mpi { has_pointers }));
        format!("interface {name}\n{}end interface\n", bodies.concat())
    };
    generic(name.clone()) + &generic(format!("P{name}"))
}

fn in_f08(function: &Function, generic: &str, takes_descriptors: bool) -> String {
    let name = specific_name(function, takes_descriptors);
    let body = body(function, &name, Dialect::F08 { takes_descriptors });
    format!(
        "interface {generic}\n{body}end interface\nprocedure({name}) :: P{name}\n\
         interface P{generic}\nprocedure P{name}\nend interface\n"
    )
}

fn body(function: &Function, name: &str, dialect: Dialect) -> String {
    let parameters = function.parameters.iter().filter(|it| !is_omitted(function, it));
    let mut names: Vec<_> = parameters.clone().map(|it| keyword(function, it)).collect();
    let mut declarations: String = parameters.map(|it| declare(function, it, dialect)).collect();
    if has_error_argument(function) {
        names.push("ierror");
        declarations += match dialect {
            Dialect::Mpi { .. } => "integer :: ierror\n",
            Dialect::F08 { .. } => "integer, optional, intent(out) :: ierror\n",
        };
    }
    procedure(name, &names, &declarations, function.returns)
}

fn procedure(name: &str, names: &[&str], declarations: &str, result: Option<&Kind>) -> String {
    // A line may have 132 characters.
    let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
    let names = lines.join(", &\n");
    let (word, result) = match result {
        Some(kind) => {
            ("function", format!("{} :: {name}\n", scalar_type(&kind.name, &kind.c_type, false)))
        }
        None => ("subroutine", String::new()),
    };
    format!("{word} {name}({names})\nimport\n{declarations}{result}end {word}\n")
}
