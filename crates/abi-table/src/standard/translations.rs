//! The functions that turn a call in the standard ABI into one in MPICH's.

use std::collections::BTreeMap;

use super::functions;
use super::values::{Family, families};
use crate::{Direction, Function, Parameter, Target};

type Families = BTreeMap<String, Family>;

/// One `export!` for every function.
pub fn rust_exports() -> String {
    let export = |function: &Function| {
        let (name, parameters, result) = (&function.name, parameters(function), result(function));
        format!("export!({name}, P{name}, ({}) -> {result});\n", parameters.join(", "))
    };
    functions().iter().map(export).collect()
}

/// Every function, with the call's `site` as its last parameter.
pub fn rust_translations() -> String {
    let families = families(Target::new("x86_64", 64));
    let define = |(index, function): (usize, &Function)| {
        let (name, result) = (&function.name, result(function));
        let parameters: String = parameters(function).iter().map(|it| format!("{it}, ")).collect();
        let (site, work) = match function.parameters.first() {
            Some(only) if name.ends_with("_toint") => ("_", format!("{} as int", only.name)),
            Some(only) if name.ends_with("_fromint") => ("_", format!("{} as u32 as _", only.name)),
            _ => ("site", work(function, index, &families)),
        };
        format!(
            "pub unsafe extern \"C-unwind\" fn {name}({parameters}{site}: Site) -> {result} {{ {work} }}\n"
        )
    };
    functions().iter().enumerate().map(define).collect()
}

fn parameters(function: &Function) -> Vec<String> {
    let declare = |parameter: &Parameter| {
        let pointer = if parameter.is_by_address() { "*mut " } else { "" };
        format!("{}: {pointer}{}", parameter.name, rust_type(function.c_type_of(parameter)))
    };
    function.parameters.iter().map(declare).collect()
}

fn result(function: &Function) -> &'static str {
    function.returns.map_or("int", |kind| rust_type(&kind.c_type))
}

fn rust_type(c_type: &'static str) -> &'static str {
    match c_type {
        "int" | "char" | "void" => c_type,
        "double" => "f64",
        "MPI_Aint" => "isize",
        "MPI_Count" | "MPI_Offset" => "i64",
        "MPI_Status" => "Status",
        "MPI_T_cb_safety" | "MPI_T_source_order" => "int",
        _ if c_type.contains('*') => "*mut void",
        _ => "Handle",
    }
}

/// The statements that go before and after the engine's call.
#[derive(Default)]
struct Steps {
    before: String,
    after: String,
}

fn work(function: &Function, index: usize, families: &Families) -> String {
    let mut steps = Steps::default();
    let argument = |parameter| steps.argument(function, parameter, families) + ", ";
    let arguments: String = function.parameters.iter().map(argument).collect();
    let (types, result) = ("_, ".repeat(function.parameters.len()), result(function));
    let call = format!(
        "body::<unsafe extern \"C-unwind\" fn({types}Site) -> {result}>({index})({arguments}site)"
    );
    let Steps { before, after } = steps;
    if function.returns.is_some() {
        call
    } else {
        format!("{before}let returned = {call}; {after}code(returned)")
    }
}

/// The name under which `parameter`'s values are translated, if they differ between the ABIs.
fn translation<'a>(
    function: &Function,
    parameter: &'a Parameter,
    families: &Families,
) -> Option<&'a str> {
    let has_datatype = function.parameters.iter().any(|other| other.kind.name == "datatype");
    match parameter.kind.name.as_str() {
        "buffer" if has_datatype => Some("buffer"),
        "pointer" if parameter.name.starts_with("buffer") => Some("buffer"),
        kind @ ("status" | "pvar") => Some(kind),
        kind => families.contains_key(kind).then_some(kind),
    }
}

impl Steps {
    /// What the engine is given for `parameter`.
    fn argument(
        &mut self,
        function: &Function,
        parameter: &Parameter,
        families: &Families,
    ) -> String {
        let Parameter { name, direction, .. } = parameter;
        if parameter.kind.name == "weight" {
            return format!("kinds::weights({name})");
        }
        let Some(kind) = translation(function, parameter, families) else { return name.clone() };
        if parameter.kind.name == "buffer" || !parameter.is_by_address() {
            return format!("kinds::{kind}::inward({name})");
        }
        let (place, fill, finish) = match (&parameter.length, direction) {
            (None, _) if parameter.is_array => {
                // Ranks that are never special, issued codes, and the types of events, of which there are none.
                let is_alike = ["rank", "errorcode"].contains(&kind);
                assert!(
                    is_alike || function.is_unread,
                    "{} gives no length for {name}",
                    function.name
                );
                return name.clone();
            }
            (None, Direction::In) => ("InOut", "", ""),
            (None, Direction::InOut) => ("InOut", "", "finish"),
            (None, Direction::Out) => ("Out", "", "finish"),
            (Some(_), Direction::In) => ("Array", "load", ""),
            (Some(_), Direction::InOut) => ("Array", "load", "update"),
            (Some(_), Direction::Out) => ("Array", "clear", "finish"),
        };
        self.before += &format!("let mut {name} = {place}::<kinds::{kind}>::new({name}); ");
        if let Some(length) = &parameter.length {
            self.before += &format!("{name}.{fill}({}); ", length_of(function, name, length));
        }
        if !finish.is_empty() {
            self.after += &format!("{name}.{finish}(); ");
        }
        format!("{name}.pointer()")
    }
}

/// An expression for the length of `array`, which the table gives as `length`.
fn length_of(function: &Function, array: &str, length: &str) -> String {
    if function.parameters.iter().any(|parameter| parameter.name == length) {
        return format!("{length} as _");
    }
    let arguments = if length == "commands_at_root" { "count, root, comm" } else { "comm" };
    let asked = format!(
        "match lengths::{length}({arguments}, site) {{ Ok(length) => length.into(), Err(code) => return code }}"
    );
    if array == "sendtypes" {
        return format!(
            "if sendbuf.addr() == crate::constants::IN_PLACE {{ 0 }} else {{ {asked} }}"
        );
    }
    asked
}
