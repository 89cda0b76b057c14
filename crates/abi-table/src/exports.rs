//! The Rust side of the table: the exported functions, and the constants that their bodies use.

use crate::{
    Bodies, Constant, Direction, Function, Parameter, Target, constants, functions, standard,
};

/// The constants that are an `int` in C, handles included, as Rust items without `MPI_`.
pub fn rust_constants(target: Target) -> String {
    let item = |Constant { name, c_type, value, .. }: Constant| {
        let name = name.strip_prefix('2').map_or(name.clone(), |rest| format!("TWO_{rest}"));
        let value = if value.starts_with("0x") { format!("{value}_u32 as i32") } else { value };
        match c_type.trim_start_matches("MPI_") {
            "int" => Some(format!("pub const {name}: i32 = {value};\n")),
            "Offset" => Some(format!("pub const {name}: i64 = {value};\n")),
            "Comm" | "Datatype" | "Errhandler" | "Group" | "Info" | "Message" | "Op"
            | "Request" | "Session" | "Win" => {
                Some(format!("pub const {name}: {c_type} = Handle::new({value});\n"))
            }
            "File" => Some(format!("pub const {name}: {c_type} = FileHandle::new({value});\n")),
            _ => None,
        }
    };
    let all = constants(target);
    let classes = all.iter().filter(|constant| constant.section == "Error classes");
    let classes: String =
        classes.map(|Constant { name, .. }| format!("({name}, \"MPI_{name}\"), ")).collect();
    let items: String = all.into_iter().filter_map(item).collect();
    format!("{items}pub const CLASS_NAMES: &[(i32, &str)] = &[{classes}];\n")
}

/// One `export!` for every function. The macro and the names that it uses are `muster-abi`'s.
///
/// Each argument reaches the body through `FromC`, so the body's parameter types choose the checks.
/// A buffer and the counts and datatype that describe it arrive as one argument.
pub fn rust_exports(bodies: &Bodies) -> String {
    let exports: String = functions().iter().map(|function| export(function, bodies)).collect();
    let shared = standard::functions();
    let addresses: String = shared.iter().map(|it| format!("{}::body as _, ", it.name)).collect();
    let (symbol, count) = (standard::bodies_symbol(), shared.len());
    format!(
        "{exports}#[unsafe(export_name = \"{symbol}\")]\n\
         static BODIES: Bodies<{count}> = Bodies([{addresses}]);\n"
    )
}

fn export(function: &Function, bodies: &Bodies) -> String {
    let is_built = bodies.is_built(function);
    let declare = |parameter: &Parameter| {
        let rust_type = if is_built && !function.is_unread { rust_type } else { opaque_type };
        format!("{}: {}", parameter.name, rust_type(function, parameter))
    };
    let parameters = function.parameters.iter().map(declare).collect::<Vec<_>>().join(", ");
    let result = match function.returns {
        Some(_) if !is_built => "usize",
        Some(kind) if !function.is_cast => &kind.c_type,
        _ => "int",
    };
    let (name, work) = (&function.name, work(function, bodies));
    format!("export!({name}, P{name}, ({parameters}) -> {result}, |site| {work});\n")
}

/// The expression that does a function's work, given its parameters and the call's `site`.
fn work(function: &Function, bodies: &Bodies) -> String {
    let Function { name, parameters, .. } = function;
    let holder = match parameters.iter().find(|parameter| has_error_handler(parameter)) {
        Some(parameter) if parameter.kind.name != "comm" || function.body != "file_open" => {
            &parameter.name
        }
        _ if name.starts_with("MPI_File_") || function.body == "register_datarep" => "FILE_NULL",
        _ => "COMM_NULL",
    };
    let call = format!("Call {{ name: \"{name}\", site, errors_to: {holder}.into() }}");
    let Some(body) = bodies.path_of(function) else {
        return match function.returns {
            Some(_) if function.is_cast => parameters[0].name.clone(),
            Some(_) => format!("{{ {call}.refuse(); 0 }}"),
            None => format!("{call}.refuse()"),
        };
    };
    if function.returns.is_some() {
        return format!("calls::{body}({})", names(parameters));
    }
    let mut arguments = match function.form {
        Some(form) => arguments_with_form(parameters, form),
        None if function.is_unread => Vec::new(),
        None => arguments(parameters),
    };
    arguments.extend(function.send_mode.map(|mode| format!("SendMode::{mode}")));
    let arguments = arguments.join(", ");
    // The tool interface reports by return value alone.
    if name.starts_with("MPI_T_") {
        return format!("answer({call}, &|| calls::{body}({arguments}))");
    }
    let method = if function.is_anytime { "run_anytime" } else { "run" };
    let run = format!("{call}.{method}(#[inline(always)] move || calls::{body}({arguments}))");
    let frees = ["free", "close", "disconnect", "session_finalize", "mrecv"];
    if frees.iter().any(|word| function.body.contains(word)) {
        format!("after_freeing({run})")
    } else {
        run
    }
}

fn names(parameters: &[Parameter]) -> String {
    parameters.iter().map(|parameter| parameter.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn arguments(mut parameters: &[Parameter]) -> Vec<String> {
    let mut arguments = Vec::new();
    while let Some(first) = parameters.first() {
        let (group, rest) = parameters.split_at(group_length(parameters));
        let raw = if group.len() == 1 { names(group) } else { format!("({})", names(group)) };
        arguments.push(format!("FromC::from_c({raw}, \"{}\")?", first.name));
        parameters = rest;
    }
    arguments
}

/// A collective's arguments, with one `Form` for all that follow its communicator.
fn arguments_with_form(parameters: &[Parameter], form: &str) -> Vec<String> {
    let shared = parameters
        .iter()
        .position(|parameter| parameter.kind.name == "comm")
        .expect("a communicator")
        + 1;
    let added = arguments(&parameters[shared..]).join(", ");
    let mut arguments = arguments(&parameters[..shared]);
    arguments.push(format!("Form::{}({added})", form.to_lowercase()));
    arguments
}

/// How many of the leading parameters make one argument.
fn group_length(parameters: &[Parameter]) -> usize {
    let describes_memory = |parameter: &&Parameter| match parameter.kind.name.as_str() {
        "buffer" => true,
        "count" | "displacement" | "address" => parameter.direction == Direction::In,
        "int" | "wide" => parameters.get(1).is_some_and(|second| second.name == "partitions"),
        _ => false,
    };
    let length = parameters.iter().take_while(describes_memory).count();
    let ends_in_datatype = parameters.get(length).is_some_and(|last| last.kind.name == "datatype");
    if parameters[0].kind.name == "buffer" && ends_in_datatype { length + 1 } else { 1 }
}

fn has_error_handler(parameter: &Parameter) -> bool {
    ["comm", "file", "session", "win"].contains(&parameter.kind.name.as_str())
        && !parameter.is_by_address()
}

fn rust_type(function: &Function, parameter: &Parameter) -> String {
    let value = match function.c_type_of(parameter) {
        _ if function.is_cast => "int",
        "void *" => "*mut void",
        "char **" => "*const *const c_char",
        "char ***" => "*const *const *const c_char",
        "char" => "c_char",
        "int (*@)[3]" => "*const [int; 3]",
        // The name of a callback's type stands for a pointer to it.
        other => other.trim_end_matches(" *"),
    };
    match parameter.direction {
        _ if !parameter.is_by_address() => value.to_owned(),
        Direction::In => format!("*const {value}"),
        Direction::Out | Direction::InOut => format!("*mut {value}"),
    }
}

/// A missing function reads only the holder of its error handler, so the other parameters need only their width.
fn opaque_type(function: &Function, parameter: &Parameter) -> String {
    let c_type = function.c_type_of(parameter);
    let is_wide = ["MPI_Count", "MPI_Offset"].contains(&c_type) && !parameter.is_by_address();
    if is_wide || has_error_handler(parameter) { c_type } else { "usize" }.to_owned()
}
