//! `mpi.h`, and a C program that prints what a header says.

use crate::{Constant, Direction, Function, Parameter, Target, constants, functions};

/// The text of `mpi-ext.h`.
pub const C_EXTENSIONS_HEADER: &str = include_str!("../table/mpi-ext.h");

/// The text of `mpi.h` for a target with these sizes.
pub fn c_header(pointer_bytes: usize, long_double_bytes: usize) -> String {
    let constants = constants(Target { pointer_bytes, long_double_bytes });
    let mut functions = functions();
    functions.retain(|function| !function.name.ends_with("_enqueue"));
    let address = if pointer_bytes == 4 { "int" } else { "long" };
    fill(&include_str!("../table/mpi.h.in").replace("@ADDRESS@", address), &constants, &functions)
}

/// A header, from what both ABIs share and a `template` of the rest: a title, `@FRAME@`, the types,
/// `@CALLBACKS@`, and the constants that the table does not hold.
pub(crate) fn fill(template: &str, constants: &[Constant], functions: &[Function]) -> String {
    let (title, rest) = template.split_once("@FRAME@\n").expect("a template has a title");
    let (types, specials) = rest.split_once("@CALLBACKS@\n").expect("a template has types");
    format!("{title}{}", include_str!("../table/frame.h.in"))
        .replace("@TYPES@", types)
        .replace("@SPECIALS@", specials)
        .replace("@CONSTANTS@", &in_sections(constants, |constant| constant.section, definition))
        .replace("@FUNCTIONS@", &in_sections(functions, |function| function.section, declarations))
}

fn in_sections<T>(items: &[T], section: fn(&T) -> &'static str, text: fn(&T) -> String) -> String {
    let titled = |items: &[T]| {
        format!("\n/* {} */\n{}", section(&items[0]), items.iter().map(text).collect::<String>())
    };
    items.chunk_by(|left, right| section(left) == section(right)).map(titled).collect()
}

fn definition(Constant { name, c_type, value, .. }: &Constant) -> String {
    match c_type.as_str() {
        // Without a cast the preprocessor can compare it.
        "int" if value.starts_with('-') => format!("#define MPI_{name} ({value})\n"),
        "int" => format!("#define MPI_{name} {value}\n"),
        _ => format!("#define MPI_{name} (({c_type}){value})\n"),
    }
}

fn declarations(function: &Function) -> String {
    let mut parameters: Vec<_> =
        function.parameters.iter().map(|parameter| declarator(function, parameter)).collect();
    if function.is_variadic {
        parameters.push("...".to_owned());
    } else if parameters.is_empty() {
        parameters.push("void".to_owned());
    }
    let parameters = parameters.join(", ");
    let result = function.returns.map_or("int", |kind| &kind.c_type);
    let declare = |name: String| {
        let prototype = format!("{result} {name}({parameters});\n");
        if function.is_cast {
            // MPICH 4 has these only as macros, so a program that called them would not load there.
            format!("{prototype}#define {name}(handle) (({result})(handle))\n")
        } else {
            prototype
        }
    };
    declare(function.name.clone()) + &declare(format!("P{}", function.name))
}

/// Arrays are declared as pointers: given `[]`, GCC warns of `MPI_STATUSES_IGNORE` and its like.
fn declarator(function: &Function, parameter: &Parameter) -> String {
    let (c_type, name) = (function.c_type_of(parameter), &parameter.name);
    if c_type.contains('@') {
        return c_type.replace('@', name);
    }
    let is_indirect = parameter.is_by_address() && parameter.kind.name != "pointer";
    let constant = if is_indirect && parameter.direction == Direction::In { "const " } else { "" };
    let blank = if c_type.ends_with('*') { "" } else { " " };
    format!("{constant}{c_type}{blank}{}{name}", if is_indirect { "*" } else { "" })
}

/// A C program that prints every constant of the table and every type's layout, as the `mpi.h`
/// that it is compiled against has them. It needs no library.
pub fn c_probe() -> String {
    let names = constants(Target::new("x86_64", 64)).into_iter().map(|constant| constant.name);
    probe(names, &["Fint"], &["Status", "F08_status"])
}

/// A probe of these constants and statuses, of the types that both ABIs have, and of `other_types`.
pub(crate) fn probe(
    constants: impl Iterator<Item = String>,
    other_types: &[&str],
    statuses: &[&str],
) -> String {
    const SCALARS: &str = "Aint Count Offset Comm Datatype Errhandler File Group Info Message \
        Op Request Session Win T_enum T_cvar_handle T_pvar_handle T_pvar_session \
        T_event_registration T_event_instance T_cb_safety T_source_order";
    let values = constants.map(|name| format!("MPI_{name}"));
    let types = SCALARS.split(' ').chain(other_types.iter().chain(statuses).copied());
    let sizes = types.map(|name| format!("sizeof(MPI_{name})"));
    let offsets = statuses.iter().flat_map(|status| {
        ["SOURCE", "TAG", "ERROR"].map(|field| format!("offsetof(MPI_{status}, MPI_{field})"))
    });
    let print = |value| format!("  printf(\"{value} %ld\\n\", (long)({value}));\n");
    let lines: String = values.chain(sizes).chain(offsets).map(print).collect();
    format!(
        "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\n\n\
         int main(void) {{\n{lines}  return 0;\n}}\n"
    )
}
